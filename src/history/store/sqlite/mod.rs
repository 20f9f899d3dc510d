//! A shard's own history in SQLite: in its state directory, or else in memory.
//!
//! One thread, the [`worker`], owns the connection that writes. A file is read on connections of the [`readers`].

mod check;
mod columns;
mod connection;
mod database;
mod export;
mod file;
mod migrate;
mod prune;
mod read_events;
mod read_intervals;
mod readers;
mod restore;
mod size_limit;
mod sweep;
#[cfg(test)]
mod tests;
mod worker;
mod write;

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::Result;
use async_trait::async_trait;

pub use self::export::Export;
use self::{readers::Readers, worker::WorkerHandle};
use super::{Claim, Cutoffs, Reach, Store, StoreWriter, StoredEvents};
use crate::{
    analysis::Incident,
    history::{
        Error, IntervalQuery,
        duplicates::{Evidence, EvidenceQuery},
        heartbeat::Heartbeat,
        query::EventQuery,
        rows::Commit,
        slices::IntervalRows,
    },
    index::LastKnown,
    model::{InternedString, SpokeName, Time},
    shard::Index,
};

/// How many rows one step of checking or pruning takes.
const STEP_ROWS: u32 = 2000;

#[derive(Clone)]
pub struct Settings {
    /// Without one, the history is kept in memory.
    pub directory: Option<PathBuf>,
    pub max_bytes: u64,
    /// Only copies look events up by their subject, and in memory that index is left out unless there can be some.
    pub has_peers: bool,
}

pub struct SqliteStore {
    settings: Settings,
    worker: WorkerHandle,
    readers: Readers,
}

impl SqliteStore {
    /// Starts the worker's thread, and touches no file.
    pub fn new(settings: Settings) -> std::io::Result<Self> {
        let worker = WorkerHandle::start(settings.clone())?;
        Ok(Self {
            settings,
            readers: Readers::new(worker.clone()),
            worker,
        })
    }
}

#[async_trait]
impl Store for SqliteStore {
    fn name(&self) -> &'static str {
        "state directory"
    }

    fn reach(&self) -> Reach {
        if self.settings.directory.is_some() {
            Reach::Shard
        } else {
            Reach::Process
        }
    }

    fn writer(&self, _: Index, heartbeat: Heartbeat) -> Box<dyn StoreWriter> {
        Box::new(SqliteWriter {
            worker: self.worker.clone(),
            heartbeat,
        })
    }

    fn why_closed(&self) -> Option<String> {
        self.worker.why_closed()
    }

    async fn events(&self, query: &EventQuery, only: Option<Index>) -> Result<StoredEvents, Error> {
        let query = query.clone();
        let writer = only.unwrap_or_default();
        let read = self
            .readers
            .read(move |db| read_events::events(db, &query, writer));
        Ok(read.await?.unwrap_or_default())
    }

    async fn evidence(
        &self,
        query: &EvidenceQuery,
        only: Option<Index>,
    ) -> Result<Evidence, Error> {
        let query = query.clone();
        let writer = only.unwrap_or_default();
        let read = self
            .readers
            .read(move |db| read_events::evidence(db, &query, writer));
        Ok(read.await?.unwrap_or_default())
    }

    async fn spokes_of_cluster(
        &self,
        namespace: Option<&InternedString>,
        name: &InternedString,
    ) -> Result<BTreeSet<SpokeName>, Error> {
        let namespace = namespace.cloned();
        let name = name.clone();
        let read = self
            .readers
            .read(move |db| read_events::spokes_of_cluster(db, namespace.as_ref(), &name));
        Ok(read.await?.unwrap_or_default())
    }

    async fn intervals(
        &self,
        query: &IntervalQuery,
        only: Option<Index>,
    ) -> Result<IntervalRows, Error> {
        let empty = IntervalRows::empty(query.range, query.with_attributes);
        let query = query.clone();
        let writer = only.unwrap_or_default().into();
        let read = self
            .readers
            .read(move |db| read_intervals::intervals(db, &query, writer));
        Ok(read.await?.unwrap_or(empty))
    }

    async fn last_known(&self, spoke: &SpokeName) -> Result<Option<LastKnown>, Error> {
        let spoke = spoke.clone();
        let read = self.readers.read(move |db| restore::last_known(db, &spoke));
        Ok(read.await?.flatten())
    }

    async fn prune(&self, cutoffs: Cutoffs) -> Result<()> {
        self.worker.prune(cutoffs).await
    }
}

struct SqliteWriter {
    worker: WorkerHandle,
    heartbeat: Heartbeat,
}

#[async_trait]
impl StoreWriter for SqliteWriter {
    async fn open(&mut self, began: Time) -> Result<()> {
        self.worker.open(began, self.heartbeat.clone()).await
    }

    async fn claim(&mut self, _: i64) -> Result<Claim> {
        self.worker.with(|database| database.claim()).await
    }

    async fn commit(&mut self, commit: Commit) -> Result<()> {
        self.worker
            .with(move |database| database.commit(&commit))
            .await
    }

    async fn new_incidents(&mut self) -> Result<Vec<Incident>> {
        self.worker.with(|database| database.new_incidents()).await
    }

    async fn last_contact(&mut self, spoke: &SpokeName, time: Time) -> Result<Option<Time>> {
        let spoke = spoke.clone();
        self.worker
            .with(move |database| restore::last_contact(database.connection(), &spoke, time))
            .await
    }

    async fn close(&mut self) {
        self.worker.close().await;
    }
}
