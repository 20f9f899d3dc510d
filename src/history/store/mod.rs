//! Where history is kept. A store only reads and writes rows, and migrates them when it opens.

pub mod postgres;
pub mod sqlite;

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;

use super::{
    Error, IntervalQuery, Lifetimes, Progress, Serial,
    duplicates::{Evidence, EvidenceQuery},
    heartbeat::Heartbeat,
    planner::Planner,
    query::{EventPage, EventQuery},
    rows::Commit,
    slices::IntervalRows,
};
use crate::{
    analysis::Incident,
    index::LastKnown,
    model::{InternedString, SpokeName, Time},
    report::ObjectName,
    shard::Index,
};

/// Who can read what a store is given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    /// It ends with the process, so it need not keep last known objects or incidents.
    Process,
    /// This shard, and its later processes.
    Shard,
    /// All shards.
    Fleet,
}

/// In each read, `only` is the one writer whose rows are wanted. A store of one shard is always given it.
#[async_trait]
pub trait Store: Send + Sync {
    /// What it is called in messages, after "the".
    fn name(&self) -> &'static str;

    fn reach(&self) -> Reach;

    /// Does no I/O. The writer beats `heartbeat` while a long call is getting on.
    fn writer(&self, index: Index, heartbeat: Heartbeat) -> Box<dyn StoreWriter>;

    /// Set while there is nothing to read from, so that reads find no rows.
    fn why_closed(&self) -> Option<String> {
        None
    }

    async fn events(&self, query: &EventQuery, only: Option<Index>) -> Result<StoredEvents, Error>;

    async fn evidence(&self, query: &EvidenceQuery, only: Option<Index>)
    -> Result<Evidence, Error>;

    async fn spokes_of_cluster(
        &self,
        namespace: Option<&InternedString>,
        name: &InternedString,
    ) -> Result<BTreeSet<SpokeName>, Error>;

    async fn intervals(
        &self,
        query: &IntervalQuery,
        only: Option<Index>,
    ) -> Result<IntervalRows, Error>;

    /// Where [`Self::intervals`] of all writers will most likely end. `None` if reading ahead would gain nothing.
    async fn slice_end(&self, _: &IntervalQuery) -> Result<Option<ObjectName>, Error> {
        Ok(None)
    }

    /// From the writer that watched the spoke last. `None` if none has its objects.
    async fn last_known(&self, spoke: &SpokeName) -> Result<Option<LastKnown>, Error>;

    /// How far each shard has written to a store that they share.
    async fn progress(&self) -> Result<Progress, Error> {
        Ok(Progress::default())
    }

    /// Deletes what ended before the cutoffs, in steps that hold up no write.
    async fn prune(&self, cutoffs: Cutoffs) -> anyhow::Result<()>;
}

/// After any error, the writer begins again with [`Self::open`].
#[async_trait]
pub trait StoreWriter: Send {
    /// A new store's history begins at `began`.
    async fn open(&mut self, began: Time) -> anyhow::Result<()>;

    /// Makes this process the one that writes as its shard. `committed` is the last commit that it knows to have worked.
    async fn claim(&mut self, committed: i64) -> anyhow::Result<Claim>;

    /// One transaction.
    async fn commit(&mut self, commit: Commit) -> anyhow::Result<()>;

    /// All stored incidents the first time, and again after another program has added some.
    async fn new_incidents(&mut self) -> anyhow::Result<Vec<Incident>>;

    /// The last contact of any writer with a spoke, in an observed interval that began before `time`.
    async fn last_contact(&mut self, spoke: &SpokeName, time: Time)
    -> anyhow::Result<Option<Time>>;

    /// Says how many shards may want to write to a store that they share.
    fn expect_writers(&self, _shards: u32) {}

    /// False if it must be opened again, although nothing has failed.
    fn is_open(&self) -> bool {
        true
    }

    async fn close(&mut self);
}

pub enum Claim {
    /// The store has this process's commits, up to this one. It is one beyond the known ones if an answer was lost.
    Resumed { committed: i64 },
    /// The store has another process's commits, or only some of this one's.
    TookOver(Box<Takeover>),
    /// Another process is writing as this shard.
    Taken,
}

/// What the previous process left. The spokes that it was watching count as observed for as long as it wrote.
pub struct Takeover {
    pub written_through: Time,
    /// Its latest contact with any spoke.
    pub last_contact: Option<Time>,
    pub planner: Planner,
    /// The spokes that it had not released, and when each was last observed.
    pub spokes: BTreeMap<SpokeName, Time>,
    pub lifetimes: Lifetimes,
}

#[derive(Default)]
pub struct StoredEvents {
    /// One for each filter of the query.
    pub pages: Vec<EventPage>,
    pub began: Serial,
    /// The last event that was pruned.
    pub pruned: Serial,
    /// As of the same moment as the pages.
    pub progress: Progress,
}

#[derive(Clone, Copy, Debug)]
pub struct Cutoffs {
    pub events: Time,
    pub intervals: Time,
}
