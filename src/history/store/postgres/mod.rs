//! The history of all shards in one PostgreSQL database.
//!
//! Each shard index, and each imported directory, has rows of its own in every table, so copies never wait for each
//! other. The tables call such a writer a `recorder`.

mod columns;
mod connection;
mod import;
mod migrate;
mod pool;
mod prune;
mod read_events;
mod read_intervals;
mod restore;
#[cfg(test)]
pub mod tests;
mod tls;
mod url;
mod write;
mod writer;

use std::{collections::BTreeSet, sync::Arc};

use async_trait::async_trait;

pub use self::{
    connection::{Connector, UrlSource},
    import::{Imported, import},
};
use self::{pool::Pool, writer::PostgresWriter};
use super::{Cutoffs, Reach, Store, StoreWriter, StoredEvents};
use crate::{
    history::{
        Error, IntervalQuery, Progress,
        duplicates::{Evidence, EvidenceQuery},
        heartbeat::Heartbeat,
        query::EventQuery,
        slices::IntervalRows,
    },
    index::LastKnown,
    model::{InternedString, SpokeName},
    report::ObjectName,
    shard::Index,
};

pub struct PostgresStore {
    pool: Arc<Pool>,
}

impl PostgresStore {
    /// It does not connect.
    pub fn new(connector: Connector) -> Self {
        Self {
            pool: Arc::new(Pool::new(connector)),
        }
    }
}

#[async_trait]
impl Store for PostgresStore {
    fn name(&self) -> &'static str {
        "database"
    }

    fn reach(&self) -> Reach {
        Reach::Fleet
    }

    fn writer(&self, index: Index, _: Heartbeat) -> Box<dyn StoreWriter> {
        Box::new(PostgresWriter::new(self.pool.clone(), index))
    }

    async fn events(&self, query: &EventQuery, only: Option<Index>) -> Result<StoredEvents, Error> {
        self.pool
            .read(async |db| read_events::events(db, query, only).await)
            .await
    }

    async fn evidence(
        &self,
        query: &EvidenceQuery,
        only: Option<Index>,
    ) -> Result<Evidence, Error> {
        self.pool
            .read(async |db| read_events::evidence(db, query, only).await)
            .await
    }

    async fn spokes_of_cluster(
        &self,
        namespace: Option<&InternedString>,
        name: &InternedString,
    ) -> Result<BTreeSet<SpokeName>, Error> {
        self.pool
            .read(async |db| read_events::spokes_of_cluster(db, namespace, name).await)
            .await
    }

    async fn intervals(
        &self,
        query: &IntervalQuery,
        only: Option<Index>,
    ) -> Result<IntervalRows, Error> {
        self.pool
            .read(async |db| read_intervals::intervals(db, query, only).await)
            .await
    }

    async fn slice_end(&self, query: &IntervalQuery) -> Result<Option<ObjectName>, Error> {
        self.pool
            .read(async |db| read_intervals::slice_end(db, query).await)
            .await
    }

    async fn last_known(&self, spoke: &SpokeName) -> Result<Option<LastKnown>, Error> {
        self.pool
            .read(async |db| restore::last_known(db, spoke).await)
            .await
    }

    async fn progress(&self) -> Result<Progress, Error> {
        self.pool
            .read(async |db| read_events::progress(db).await)
            .await
    }

    async fn prune(&self, cutoffs: Cutoffs) -> anyhow::Result<()> {
        // The writer reports a database that cannot be reached.
        if let Ok(connection) = self.pool.connect_beside_writers().await {
            prune::prune(connection, cutoffs).await?;
        }
        Ok(())
    }
}
