//! What happened: events, the intervals of every object's state, and the last known objects that outlive a restart.
//!
//! ```text
//! spokes ──▶ queue ──▶ writer: journal ──▶ buffer ──▶ planner ──▶ store ──▶ reads
//! ```
//!
//! Only the [`writer`] and the [`store`] do I/O or read a clock. Each copy of a spoke records for itself, and
//! [`duplicates`] decides which record of an event is shown.

mod buffer;
mod describe;
pub mod duplicates;
mod event;
#[cfg(test)]
mod fixtures;
mod heartbeat;
mod journal;
mod lifetimes;
mod object;
mod planner;
mod position;
mod progress;
pub mod query;
mod queue;
mod rows;
mod slices;
pub mod store;
#[cfg(test)]
mod tests;
mod writer;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::ensure;
use futures::future::join;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, timeout},
};

use self::{
    duplicates::{Evidence, EvidenceQuery},
    query::{EventQuery, EventSlice, Extent},
    store::Store,
    writer::{Inbox, Writer},
};
pub use self::{
    event::{ChangeKind, Cursor, Event, EventRecord, Fingerprint, HealthVersions, Serial},
    lifetimes::{Lifetimes, LostHistory},
    position::StreamPosition,
    progress::Progress,
    query::IntervalQuery,
    queue::CLOCK_STEP,
};
use crate::{
    analysis::{Incident, IncidentStore},
    clock,
    index::{Change, ChangeDetail, LastKnown, Topology, recorded::RecordedSlice},
    model::{InternedString, SpokeName, Time},
    report::ObjectName,
    shard::Index,
    state::SharedState,
    supervise,
};

const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a spoke at its start, or the process at its end, waits for a writer that makes no progress.
const STALL_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a read waits for earlier changes to be written, before it answers without them.
const BACKLOG_TIMEOUT: Duration = Duration::from_secs(1);
const BACKLOG_POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How many spokes read their last known objects at once. The others' wait does not count against [`READ_TIMEOUT`].
const CONCURRENT_RESTORES: usize = 2;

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
    #[error("it is not being saved: {0}")]
    Unsaved(String),
    #[error("the history writer has stopped")]
    Stopped,
    #[error("{0}")]
    Failed(anyhow::Error),
}

/// Whose records a read covers. The two differ only where all shards write to one store.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Writers {
    Own,
    All,
}

/// What a shard's own history lacks, and what it knows of the other shards' histories.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HistoryStatus {
    pub lifetimes: Lifetimes,
    pub unsaved: Option<Unsaved>,
}

/// The store is down, so reads lack some history.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unsaved {
    /// `None` if nothing at all can be read.
    pub since: Option<Time>,
    pub cause: String,
}

/// One shard's history. No method blocks, and no failure of the store stops the watching.
pub struct History {
    store: Arc<dyn Store>,
    inbox: Arc<Inbox>,
    retention: Retention,
    buffer_bytes: usize,
    state: OnceLock<Arc<SharedState>>,
    restores: Semaphore,
    /// The spokes whose last known objects were asked for.
    restored: Mutex<BTreeSet<SpokeName>>,
    /// Those of them for which that failed, until their first list.
    unrestored: Mutex<BTreeSet<SpokeName>>,
}

impl History {
    /// `buffer_bytes` bounds the writes that wait while the store is down.
    pub fn new(store: Arc<dyn Store>, retention: Retention, buffer_bytes: usize) -> Self {
        Self {
            store,
            inbox: Arc::new(Inbox::new(clock::moment())),
            retention,
            buffer_bytes,
            state: OnceLock::new(),
            restores: Semaphore::new(CONCURRENT_RESTORES),
            restored: Mutex::default(),
            unrestored: Mutex::default(),
        }
    }

    /// Starts the writer's thread. A store that cannot be used is logged there, and is no error.
    pub fn start(&self, state: Arc<SharedState>) -> anyhow::Result<()> {
        ensure!(
            self.state.set(state.clone()).is_ok(),
            "the history writer is already running"
        );
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let writer = Writer::new(
            self.store.clone(),
            self.inbox.clone(),
            state,
            self.buffer_bytes,
        );
        let pruning = writer::prune(self.store.clone(), self.retention);
        self.inbox.heartbeat.beat();
        supervise::thread("history", move || {
            runtime.block_on(async {
                supervise::spawn("history pruning", pruning);
                writer.run().await;
            });
        })?;
        Ok(())
    }

    pub fn retention(&self) -> Retention {
        self.retention
    }

    /// All shards write to this history, so it answers for the fleet and no peer need be asked.
    pub fn is_shared(&self) -> bool {
        self.store.reach() == store::Reach::Fleet
    }

    /// False while history cannot be saved.
    pub fn is_up(&self) -> bool {
        self.inbox.status.borrow().failure.is_none()
    }

    pub fn status(&self) -> HistoryStatus {
        let status = self.inbox.status.borrow();
        let unreadable = self
            .store
            .why_closed()
            .map(|cause| Unsaved { since: None, cause });
        let unwritten = status.failure.clone().map(|cause| Unsaved {
            since: Some(status.written.time),
            cause,
        });
        HistoryStatus {
            lifetimes: status.lifetimes.clone(),
            unsaved: unreadable.or(unwritten),
        }
    }

    pub fn observe(&self, changes: Vec<Change>) {
        let mut queue = self.inbox.queue();
        let contact = changes
            .iter()
            .find(|change| matches!(change.what, ChangeDetail::Contact { .. }));
        if let Some(contact) = contact
            && self.unrestored.lock().remove(&contact.spoke)
        {
            queue.start_unrestored(&contact.spoke, contact.time);
        }
        for change in changes {
            queue.push(change);
        }
        if queue.len() >= writer::WAKE_AT {
            self.inbox.wake.notify_one();
        }
    }

    pub fn save_incidents(&self, incidents: Arc<IncidentStore>) {
        *self.inbox.incidents.lock() = Some(incidents);
    }

    /// Writes what is queued. It waits only for as long as the writer makes progress.
    pub async fn close(&self) {
        self.inbox.closing.cancel();
        self.inbox.wake.notify_one();
        let stopped = self.inbox.wait_for(|status| status.has_stopped);
        if self.unless_stalled(stopped).await.is_none() {
            tracing::warn!(
                "the {} does not answer; the latest history was not saved",
                self.store.name()
            );
        }
    }

    /// What the last holder of a spoke knew of it.
    #[tracing::instrument(level = "debug", skip(self))]
    pub async fn last_known(&self, spoke: &SpokeName) -> Option<LastKnown> {
        if self.store.reach() == store::Reach::Process {
            return None;
        }
        let is_back = !self.restored.lock().insert(spoke.clone());
        let read = async {
            self.inbox.wait_for(|status| status.has_started).await;
            if is_back {
                self.flush(None).await;
            }
            let _permit = self.restores.acquire().await;
            let last_known = self.store.last_known(spoke).await.ok()?;
            self.store.why_closed().is_none().then_some(last_known)
        };
        // A writer that is working off a backlog may seem stalled, and the read still gets its chance.
        let stalled = join(
            sleep(STALL_TIMEOUT),
            self.inbox.heartbeat.stalled(STALL_TIMEOUT),
        );
        let answer = tokio::select! {
            answer = read => answer,
            _ = stalled => None,
        };
        let Some(last_known) = answer else {
            tracing::debug!(
                "the {} is unavailable; the spoke starts without its last known objects",
                self.store.name()
            );
            self.unrestored.lock().insert(spoke.clone());
            return None;
        };
        // The first list may differ in every object.
        self.inbox
            .queue()
            .size_for(spoke, last_known.as_ref()?.objects.len());
        last_known
    }

    /// The incidents that earlier processes knew.
    pub async fn incidents(&self) -> Vec<Incident> {
        self.unless_stalled(self.inbox.wait_for(|status| status.has_started))
            .await;
        self.later_incidents()
    }

    /// Those that have been found since: the store was down at the start, or a directory was imported.
    pub fn later_incidents(&self) -> Vec<Incident> {
        std::mem::take(&mut self.inbox.stored_incidents.lock())
    }

    /// With [`Writers::All`] it waits for no writer: see [`Self::progress_beyond`].
    pub async fn events(&self, query: &EventQuery, writers: Writers) -> Result<EventSlice, Error> {
        let topology = self.topology()?;
        let own = self.writer_filter(writers)?;
        let is_behind = own.is_some() && !self.flush(query.filter.until).await;
        let written = self.inbox.status.borrow().written.time;
        let is_up = self.is_up();
        let stored = self.store.events(query, own).await?;
        let (settled, silent) = match own {
            Some(_) if is_up => (Some(Serial::at(written)), Vec::new()),
            Some(index) => (None, vec![index]),
            None => (stored.progress.settled(), stored.progress.silent(&topology)),
        };
        let extent = Extent {
            began: stored.began,
            pruned: stored.pruned,
            settled,
            behind: is_behind,
        };
        let writers = own.map_or_else(
            || stored.progress.writers.into_keys().collect(),
            |own| vec![own],
        );
        Ok(EventSlice {
            pages: stored.pages,
            extent,
            writers,
            silent,
        })
    }

    /// The rows by which [`duplicates`] decides.
    pub async fn evidence(
        &self,
        query: &EvidenceQuery,
        writers: Writers,
    ) -> Result<Evidence, Error> {
        self.store
            .evidence(query, self.writer_filter(writers)?)
            .await
    }

    /// The spokes that have or had a cluster of this name.
    pub async fn spokes_of_cluster(
        &self,
        namespace: Option<&InternedString>,
        name: &InternedString,
    ) -> Result<BTreeSet<SpokeName>, Error> {
        self.store.spokes_of_cluster(namespace, name).await
    }

    /// One slice for each writer that matters.
    pub async fn intervals(
        &self,
        query: IntervalQuery,
        writers: Writers,
    ) -> Result<BTreeMap<i64, RecordedSlice>, Error> {
        let own = self.writer_filter(writers)?;
        if own.is_some() {
            self.flush(Some(query.range.1)).await;
        }
        let rows = self.store.intervals(&query, own).await?;
        let topology = self.topology()?;
        let knows_fleet = self.is_shared() && topology.sources.iter().all(|source| source.listed);
        let fleet = knows_fleet.then(|| {
            let of_peers = topology.peer_only_spokes.values().flat_map(BTreeMap::keys);
            topology.known.keys().chain(of_peers).cloned().collect()
        });
        let slices = tokio::task::spawn_blocking(move || rows.into_slices(fleet)).await;
        slices
            .map_err(anyhow::Error::from)
            .flatten()
            .map_err(Error::Failed)
    }

    /// The object at which the query's slice of all writers will most likely end, if reading ahead from there pays.
    pub async fn slice_end(&self, query: &IntervalQuery) -> Result<Option<ObjectName>, Error> {
        self.store.slice_end(query).await
    }

    /// How far the shards that share the store have written.
    pub async fn progress(&self) -> Result<Progress, Error> {
        self.store.progress().await
    }

    /// The same, after waiting a little for all to get beyond `time`.
    pub async fn progress_beyond(&self, time: Time) -> Result<Progress, Error> {
        let deadline = Instant::now() + BACKLOG_TIMEOUT;
        self.flush(Some(time)).await;
        loop {
            let progress = self.progress().await?;
            if progress.behind(time).is_empty() || Instant::now() > deadline || !self.is_up() {
                return Ok(progress);
            }
            if self.inbox.status.borrow().written.time <= time {
                self.inbox.wake.notify_one();
            }
            sleep(BACKLOG_POLL_INTERVAL).await;
        }
    }

    /// Waits a little for the changes so far to be written, or for those up to `until`. False if they are not.
    async fn flush(&self, until: Option<Time>) -> bool {
        let end = self.inbox.queue().end();
        let is_written = |status: &writer::Status| {
            status.written >= end || until.is_some_and(|until| status.written.time > until)
        };
        if !is_written(&self.inbox.status.borrow()) {
            self.inbox.wake.notify_one();
            let outcome = self
                .inbox
                .wait_for(|status| is_written(status) || status.failure.is_some());
            timeout(BACKLOG_TIMEOUT, outcome).await.ok();
        }
        is_written(&self.inbox.status.borrow())
    }

    /// `None` if the writer stalls first, which means that the store does.
    async fn unless_stalled<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            done = work => Some(done),
            () = self.inbox.heartbeat.stalled(STALL_TIMEOUT) => None,
        }
    }

    fn topology(&self) -> Result<Arc<Topology>, Error> {
        Ok(self.state.get().ok_or(Error::Stopped)?.topology())
    }

    /// The one writer to read, or `None` for all.
    fn writer_filter(&self, writers: Writers) -> Result<Option<Index>, Error> {
        let is_own = writers == Writers::Own || !self.is_shared();
        Ok(is_own.then_some(self.topology()?.index))
    }
}
