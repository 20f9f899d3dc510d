//! A shard's own history in SQLite: in memory, and in the state directory if there is one.
//!
//! ```text
//! spokes ──▶ queue ──▶ writer thread: journal ──▶ memory store ◀── readers, through the writer thread
//!                                        └──────▶ file store ◀──── readers, on connections of their own
//! ```
//!
//! Only the [`writer`] writes, and only the writer and a few [`reader`]s ever wait for the disk.

mod disk;
mod file;
mod pool;
mod reader;
pub(super) mod store;
mod writer;

use std::{
    collections::BTreeSet,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use self::{
    reader::{ReadContext, Readers},
    store::Store,
    writer::{HistoryWriter, WriterHandle, WriterRequest},
};
use super::{
    Error, History, IntervalQuery, Lifetimes, Retention, STALL_TIMEOUT, Serial,
    query::{DuplicateCheck, EventQuery, EventSlice, Extent},
};
use crate::{
    analysis::{Incident, IncidentStore},
    index::{Change, LastKnown, recorded::RecordedSlice},
    model::SpokeName,
    shard::Index,
    state::SharedState,
    supervise,
};

/// A writer that makes no progress for this long has a failing disk, though no error may ever come.
const HUNG_AFTER: Duration = Duration::from_secs(15);

pub struct Settings {
    pub directory: Option<PathBuf>,
    pub retention: Retention,
    pub size: u64,
    pub has_peers: bool,
}

pub struct SqliteHistory {
    retention: Retention,
    writer: WriterHandle,
    unstarted: Mutex<Option<HistoryWriter>>,
    readers: Readers,
    /// The spokes whose last known objects were asked for, and until when others may ask. `None` with no directory.
    claims: Option<(Mutex<BTreeSet<SpokeName>>, Instant)>,
}

impl SqliteHistory {
    /// A state directory that cannot be used is logged once the writer runs, and is no error.
    pub fn open(settings: Settings) -> Result<Self> {
        let claims = settings
            .directory
            .as_ref()
            .map(|_| (Mutex::default(), Instant::now() + writer::CLAIM_PERIOD));
        let retention = settings.retention;
        let (unstarted, writer) = HistoryWriter::new(settings)?;
        Ok(Self {
            retention,
            writer,
            unstarted: Mutex::new(Some(unstarted)),
            readers: Readers::default(),
            claims,
        })
    }

    async fn ask<T>(&self, request: impl FnOnce(oneshot::Sender<T>) -> WriterRequest) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        self.writer.send(request(reply));
        tokio::select! {
            biased;
            answer = answer => answer.ok(),
            () = self.writer.heartbeat.stalled(STALL_TIMEOUT) => None,
        }
    }
}

#[async_trait]
impl History for SqliteHistory {
    fn retention(&self) -> Retention {
        self.retention
    }

    /// Starts the writer thread, which opens the state directory.
    fn start(&self, state: Arc<SharedState>) -> Result<()> {
        let writer = self
            .unstarted
            .lock()
            .take()
            .context("the history writer is already running")?;
        supervise::thread("history", move || writer.run(&state))?;
        Ok(())
    }

    fn observe(&self, changes: Vec<Change>) {
        self.writer.push(changes);
    }

    fn is_up(&self) -> bool {
        let failing = self
            .writer
            .status()
            .is_some_and(|status| status.unsaved_since.is_some());
        !failing && self.writer.heartbeat.age() < HUNG_AFTER
    }

    fn lifetimes(&self) -> Option<Lifetimes> {
        Some(
            self.writer
                .status()
                .map(|status| status.lifetimes.clone())
                .unwrap_or_default(),
        )
    }

    /// What the previous process knew of a spoke. It is given out once, and only soon after the start.
    async fn last_known(&self, spoke: &SpokeName) -> Option<LastKnown> {
        let (claimed, until) = self.claims.as_ref()?;
        if Instant::now() > *until || claimed.lock().contains(spoke) {
            return None;
        }
        let answer = self
            .ask(|reply| WriterRequest::LastKnown(spoke.clone(), reply))
            .await;
        // Claimed only at the end, so that a caller that is cancelled can ask again.
        claimed.lock().insert(spoke.clone());
        if answer.is_none() {
            tracing::warn!(%spoke, "the state volume does not answer; the spoke starts without its last known objects");
        }
        // The first list may differ in every object.
        answer
            .flatten()
            .inspect(|last_known| self.writer.size_queue_for(spoke, last_known.objects.len()))
    }

    async fn incidents(&self) -> Vec<Incident> {
        if self.claims.is_none() {
            Vec::new()
        } else {
            self.ask(WriterRequest::Incidents).await.unwrap_or_default()
        }
    }

    fn save_incidents(&self, incident_store: Arc<IncidentStore>) {
        *self.writer.unsaved_incidents.lock() = Some(incident_store);
    }

    /// Writes what is queued, and closes the file. It waits only for as long as the writer makes progress.
    async fn close(&self) {
        if self.ask(WriterRequest::Close).await.is_none() {
            tracing::warn!("the state volume does not answer; the latest history was not saved");
        }
    }

    async fn events(&self, query: &EventQuery, index: Index) -> Result<Vec<EventSlice>, Error> {
        let query = query.clone();
        let read = self.readers.read(&self.writer, move |store, context| {
            let slice = store.events(&query, index)?;
            let extent = Extent {
                pruned: Some(slice.extent.pruned)
                    .filter(|&pruned| pruned > context.in_file)
                    .unwrap_or_default(),
                settled: Serial::at(context.status.written.time),
                behind: context.behind,
                ..slice.extent
            };
            Ok(EventSlice {
                extent,
                spokes: context.status.spokes.clone(),
                ..slice
            })
        });
        read.await
    }

    async fn duplicates(
        &self,
        DuplicateCheck(probes): &DuplicateCheck,
    ) -> Result<Vec<bool>, Error> {
        let count = probes.len();
        let probes = probes.clone();
        let read = self.readers.read(&self.writer, move |store, _| {
            probes
                .iter()
                .map(|probe| store.has_duplicate(probe))
                .collect::<Result<Vec<_>>>()
        });
        let answers = read.await?;
        Ok((0..count)
            .map(|probe| answers.iter().any(|answer| answer[probe]))
            .collect())
    }

    async fn intervals(&self, query: IntervalQuery) -> Result<Vec<RecordedSlice>, Error> {
        let read = move |store: &Store, context: &ReadContext| {
            store.intervals(&query, &context.ongoing(query.range.1))
        };
        self.readers.read(&self.writer, read).await
    }
}

#[cfg(test)]
mod tests;
