//! The history of all shards in one PostgreSQL database.
//!
//! ```text
//! spokes ──▶ queue ──▶ writer thread: journal ──▶ buffer ──▶ this shard's recorder ─┐
//!                                                            the other recorders ───┼──▶ reads, on a pool
//!                                                            imported directories ──┘
//! ```
//!
//! Each shard writes only the rows of its own [`recorder`], so copies never wait for each other.

mod buffer;
mod columns;
mod connection;
mod events;
mod import;
mod insert;
mod intervals;
mod migrate;
mod progress;
mod prune;
mod read_intervals;
mod read_spokes;
mod reads;
mod recorder;
mod restore;
#[cfg(test)]
pub(super) mod tests;
mod tls;
mod url;
mod writer;

use std::{
    collections::BTreeSet,
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::{Result, ensure};
use async_trait::async_trait;
pub use connection::{Connector, UrlSource};
pub use import::{Imported, import};
use parking_lot::Mutex;
pub use progress::Progress;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use self::{
    reads::ReadPool,
    writer::{DatabaseWriter, WriterStatus},
};
use super::{
    Error, History, IntervalQuery, Retention, STALL_TIMEOUT, Serial,
    heartbeat::Heartbeat,
    query::{DuplicateCheck, EventQuery, EventSlice, Extent},
    queue::ChangeQueue,
};
use crate::{
    analysis::{Incident, IncidentStore},
    clock::now,
    index::{Change, ChangeDetail, LastKnown, recorded::RecordedSlice},
    limits,
    model::{SpokeName, Time},
    shard::Index,
    state::SharedState,
    supervise,
};

/// With this many changes in the queue, the writer does not wait for its next round.
const WAKE_AT: usize = 2048;
/// How long the last write may stall before the process exits without it.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

/// What the writer thread shares with everyone else. No lock here is ever held during I/O.
struct Shared {
    connector: Connector,
    queue: Mutex<ChangeQueue>,
    incident_store: Mutex<Option<Arc<IncidentStore>>>,
    /// Those that the writer has read, until they are taken.
    stored_incidents: Mutex<Vec<Incident>>,
    status: watch::Sender<WriterStatus>,
    heartbeat: Heartbeat,
    wake: Notify,
    closing: CancellationToken,
}

pub struct PostgresHistory {
    shared: Arc<Shared>,
    retention: Retention,
    buffer_bytes: usize,
    began: Time,
    state: OnceLock<Arc<SharedState>>,
    pool: ReadPool,
    /// The spokes whose last known objects could not be read, until their first list.
    unrestored: Mutex<BTreeSet<SpokeName>>,
}

impl PostgresHistory {
    /// A database that cannot be used is logged once the writer runs, and is no error.
    pub fn new(connector: Connector, retention: Retention, buffer_bytes: usize) -> Self {
        let began = now();
        let (incident_store, stored_incidents, status, heartbeat, wake, closing) =
            Default::default();
        let queue = Mutex::new(ChangeQueue::new(limits::HISTORY_QUEUE, began));
        let shared = Arc::new(Shared {
            connector,
            queue,
            incident_store,
            stored_incidents,
            status,
            heartbeat,
            wake,
            closing,
        });
        let (state, pool, unrestored) = Default::default();
        Self {
            shared,
            retention,
            buffer_bytes,
            began,
            state,
            pool,
            unrestored,
        }
    }

    fn index(&self) -> Option<Index> {
        Some(self.state.get()?.topology().index)
    }

    /// `None` if the writer stalls first, which means that the database does.
    async fn unless_stalled<T>(
        &self,
        timeout: Duration,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        tokio::select! {
            biased;
            done = work => Some(done),
            () = self.shared.heartbeat.stalled(timeout) => None,
        }
    }
}

#[async_trait]
impl History for PostgresHistory {
    fn retention(&self) -> Retention {
        self.retention
    }

    fn database(&self) -> Option<&PostgresHistory> {
        Some(self)
    }

    fn start(&self, state: Arc<SharedState>) -> Result<()> {
        ensure!(
            self.state.set(state.clone()).is_ok(),
            "the history writer is already running"
        );
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let shared = self.shared.clone();
        let retention = self.retention;
        let buffer_bytes = self.buffer_bytes;
        let began = self.began;
        shared.heartbeat.beat();
        supervise::thread("history", move || {
            runtime.block_on(async {
                supervise::spawn(
                    "history pruning",
                    prune::run(shared.connector.clone(), retention),
                );
                DatabaseWriter::new(shared, state, buffer_bytes, began)
                    .run()
                    .await;
            });
        })?;
        Ok(())
    }

    fn observe(&self, changes: Vec<Change>) {
        let mut queue = self.shared.queue.lock();
        let contact = changes
            .iter()
            .find(|change| matches!(change.what, ChangeDetail::Contact { .. }));
        if let Some(Change { spoke, time, .. }) =
            contact.filter(|it| self.unrestored.lock().remove(&it.spoke))
        {
            queue.start_unrestored(spoke, *time);
        }
        changes.into_iter().for_each(|change| queue.push(change));
        if queue.len() >= WAKE_AT {
            self.shared.wake.notify_one();
        }
    }

    fn save_incidents(&self, incident_store: Arc<IncidentStore>) {
        *self.shared.incident_store.lock() = Some(incident_store);
    }

    fn is_up(&self) -> bool {
        self.write_failure().is_none()
    }

    async fn close(&self) {
        self.shared.closing.cancel();
        self.shared.wake.notify_one();
        let mut status = self.shared.status.subscribe();
        let stopped = async { drop(status.wait_for(|status| status.has_stopped).await) };
        if self.unless_stalled(CLOSE_TIMEOUT, stopped).await.is_none() {
            tracing::warn!("the database does not answer; the latest history was not saved");
        }
    }

    async fn last_known(&self, spoke: &SpokeName) -> Option<LastKnown> {
        let name = spoke.clone();
        let read =
            self.read(|connection| Box::pin(async move { connection.last_known(&name).await }));
        // A writer that is working off a backlog is slow, but the read then gets its chance.
        let answer = tokio::select! {
            answer = read => answer.ok(),
            _ = async { tokio::join!(tokio::time::sleep(STALL_TIMEOUT), self.shared.heartbeat.stalled(STALL_TIMEOUT)) } => None,
        };
        if answer.is_none() {
            tracing::debug!(%spoke, "the database is unavailable; the spoke starts without its last known objects");
            self.unrestored.lock().insert(spoke.clone());
        }
        // The first list may differ in every object.
        answer.flatten().inspect(|last_known| {
            self.shared
                .queue
                .lock()
                .size_for(spoke, last_known.objects.len())
        })
    }

    async fn incidents(&self) -> Vec<Incident> {
        let mut status = self.shared.status.subscribe();
        self.unless_stalled(STALL_TIMEOUT, async {
            drop(status.wait_for(|status| status.has_started).await)
        })
        .await;
        self.later_incidents()
    }

    fn later_incidents(&self) -> Vec<Incident> {
        std::mem::take(&mut self.shared.stored_incidents.lock())
    }

    async fn events(&self, query: &EventQuery, index: Index) -> Result<Vec<EventSlice>, Error> {
        let query = query.clone();
        let time = now();
        let progress = self.progress_beyond(time).await?;
        let read = self.read(|connection| {
            Box::pin(async move {
                Ok((
                    connection.events(&query, Some(index)).await?,
                    connection.spokes_of_recorder(index).await?,
                ))
            })
        });
        let ((records, more), spokes) = read.await?;
        let written_through = progress
            .recorders
            .get(&index)
            .map_or(self.began, |own| own.written_through);
        let extent = Extent {
            settled: Serial::at(written_through),
            behind: written_through <= time,
            ..progress.extent
        };
        Ok(vec![EventSlice {
            records: records.into_iter().map(|(_, record)| record).collect(),
            more,
            extent,
            spokes,
        }])
    }

    async fn duplicates(
        &self,
        DuplicateCheck(probes): &DuplicateCheck,
    ) -> Result<Vec<bool>, Error> {
        let probes = probes.clone();
        let index = self.index().ok_or(Error::Stopped)?;
        self.read(|connection| {
            Box::pin(async move {
                futures::future::try_join_all(
                    probes.iter().map(|it| connection.has_duplicate(index, it)),
                )
                .await
            })
        })
        .await
    }

    async fn intervals(&self, query: IntervalQuery) -> Result<Vec<RecordedSlice>, Error> {
        self.progress_beyond(query.range.1).await?;
        Ok(self
            .intervals_by_recorder(query, self.index())
            .await?
            .into_values()
            .collect())
    }
}
