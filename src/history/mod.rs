//! What happened: events, the intervals of every object's state, and the last known objects that outlive a restart.
//!
//! Spokes put their changes in a [`queue`], and a [`journal`] turns those into writes. Neither does I/O or reads a clock.
//! A [`History`] stores the writes. Each copy of a spoke records for itself, and the copies are merged when they are read.

mod describe;
mod event;
#[cfg(test)]
mod fixtures;
mod heartbeat;
mod journal;
mod lifetimes;
mod object;

mod position;
pub mod postgres;
pub mod query;
mod queue;
mod rows;
pub mod sqlite;
#[cfg(test)]
mod tests;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
pub use event::{ChangeKind, Cursor, Event, EventRecord, Fingerprint, HealthVersions, Serial};
pub use lifetimes::{Lifetimes, LostHistory};

pub use position::StreamPosition;
pub use query::IntervalQuery;
use query::{DuplicateCheck, EventQuery, EventSlice};

use crate::{
    analysis::{Incident, IncidentStore},
    index::{Change, LastKnown, recorded::RecordedSlice},
    model::SpokeName,
    shard::Index,
    state::SharedState,
};

const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a spoke at its start, or the process at its end, waits for a writer that makes no progress.
const STALL_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
pub struct Retention {
    pub events: Duration,
    /// Also that of resolved incidents. It is no shorter than the events'.
    pub intervals: Duration,
}

/// Why the history could not be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the state volume does not answer within {} s; check the volume, or ask for a shorter time",
        READ_TIMEOUT.as_secs()
    )]
    Timeout,
    #[error("the database is unavailable: {0}")]
    Database(String),
    #[error("the history writer has stopped")]
    Stopped,
    #[error("{0}")]
    Failed(anyhow::Error),
}

/// One shard's history. No method blocks, and no failure of the storage stops the watching.
#[async_trait]
pub trait History: Send + Sync {
    fn retention(&self) -> Retention;

    /// The database that all shards write to, if there is one. It answers for the whole fleet, and no peer is asked.
    fn database(&self) -> Option<&postgres::PostgresHistory> {
        None
    }

    fn start(&self, state: Arc<SharedState>) -> anyhow::Result<()>;

    fn observe(&self, changes: Vec<Change>);

    fn save_incidents(&self, incident_store: Arc<IncidentStore>);

    /// False while history cannot be saved.
    fn is_up(&self) -> bool;

    /// When this shard and its peers ran. `None` for a history that all shards share, since none of it leaves with a shard.
    fn lifetimes(&self) -> Option<Lifetimes> {
        None
    }

    /// Writes what is queued. It waits only for as long as the writer makes progress.
    async fn close(&self);

    /// What an earlier holder knew of a spoke.
    async fn last_known(&self, spoke: &SpokeName) -> Option<LastKnown>;

    /// The incidents that earlier processes knew.
    async fn incidents(&self) -> Vec<Incident>;

    /// Those that have been found since: the database was unavailable at the start, or a directory was imported.
    fn later_incidents(&self) -> Vec<Incident> {
        Vec::new()
    }

    /// The events that this shard recorded: one slice for each store that was read.
    async fn events(&self, query: &EventQuery, index: Index) -> Result<Vec<EventSlice>, Error>;

    /// For each probe, whether this shard recorded that event first.
    async fn duplicates(&self, check: &DuplicateCheck) -> Result<Vec<bool>, Error>;

    /// The intervals that this shard recorded: one slice for each store that was read.
    async fn intervals(&self, query: IntervalQuery) -> Result<Vec<RecordedSlice>, Error>;
}
