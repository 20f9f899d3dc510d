//! How spokes and readers talk to the writer thread. No lock here is ever held during I/O.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, mpsc},
};

use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};

use super::BATCH;
use crate::{
    analysis::{Incident, IncidentStore},
    clock::now,
    history::{
        Lifetimes,
        heartbeat::Heartbeat,
        queue::{ChangeQueue, QueueOffset},
        sqlite::{pool::ReadPool, store::Store},
    },
    index::{Change, LastKnown},
    model::{Interval, SpokeName, Time},
};

/// What the writer publishes after each write.
pub struct WriterStatus {
    /// Every message before this point has been written.
    pub written: QueueOffset,
    /// Every spoke of which this shard may have history.
    pub spokes: BTreeSet<SpokeName>,
    /// The observed intervals that have not ended.
    pub ongoing: BTreeMap<SpokeName, Interval>,
    pub lifetimes: Lifetimes,
    /// The file, if it is open. A file on a full disk can still be read.
    pub file: Option<Arc<ReadPool>>,
    /// Set while the state directory cannot be written: what came after this time is only in memory.
    pub unsaved_since: Option<Time>,
}

pub enum WriterRequest {
    ReadMemory(Box<dyn FnOnce(&mut Store) + Send>),
    LastKnown(SpokeName, oneshot::Sender<Option<LastKnown>>),
    Incidents(oneshot::Sender<Vec<Incident>>),
    /// A reader got this error from the file.
    FileFailed(anyhow::Error),
    Close(oneshot::Sender<()>),
}

pub struct WriterHandle {
    pub heartbeat: Heartbeat,
    pub(super) queue: Arc<Mutex<ChangeQueue>>,
    /// The latest incident store, until it has been written.
    pub unsaved_incidents: Arc<Mutex<Option<Arc<IncidentStore>>>>,
    /// Bounded by its senders: a read holds a permit until it is answered, and a spoke asks once.
    pub(super) requests: mpsc::Sender<WriterRequest>,
    /// Holds one signal, so any number of wake-ups cost the writer one round.
    pub(super) wake: mpsc::SyncSender<()>,
    /// `None` until the stores have been opened.
    pub(super) status: watch::Receiver<Option<Arc<WriterStatus>>>,
}

impl WriterHandle {
    pub fn push(&self, changes: Vec<Change>) {
        let mut queue = self.queue.lock();
        changes.into_iter().for_each(|change| queue.push(change));
        if queue.len() >= BATCH {
            self.wake();
        }
    }

    pub fn size_queue_for(&self, spoke: &SpokeName, objects: usize) {
        self.queue.lock().size_for(spoke, objects);
    }

    /// Asks for everything queued to be written, and returns the point that the writer must reach for that.
    pub fn flush(&self) -> QueueOffset {
        let end = self.queue.lock().end(now());
        self.wake();
        end
    }

    /// If the writer has stopped, the request is dropped, which closes its reply channel.
    pub fn send(&self, request: WriterRequest) {
        _ = self.requests.send(request);
        self.wake();
    }

    pub fn status(&self) -> Option<Arc<WriterStatus>> {
        self.status.borrow().clone()
    }

    /// `None` if the writer stops first.
    pub async fn wait_for(
        &self,
        accept: impl Fn(&WriterStatus) -> bool,
    ) -> Option<Arc<WriterStatus>> {
        let mut status = self.status.clone();
        status
            .wait_for(|status| status.as_deref().is_some_and(&accept))
            .await
            .ok()?
            .clone()
    }

    fn wake(&self) {
        _ = self.wake.try_send(());
    }
}
