//! Runs reads of the history, a few at a time and each with a deadline.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, oneshot},
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use super::{
    store::Store,
    writer::{WriterHandle, WriterRequest, WriterStatus},
};
use crate::{
    history::{Error, READ_TIMEOUT, Serial},
    limits,
    model::{Interval, SpokeName, Time},
};

/// How long a read waits for earlier changes to be written, before it answers without them.
const BACKLOG_TIMEOUT: Duration = Duration::from_secs(1);

/// What a read must know about the store that it runs on.
pub struct ReadContext {
    pub status: Arc<WriterStatus>,
    /// Changes from before the read were still queued.
    pub behind: bool,
    /// For the memory store: the file answered for every event up to here, so pruning those from memory lost nothing.
    pub in_file: Serial,
    /// False for a file that cannot be written.
    is_current: bool,
}

impl ReadContext {
    /// The observed intervals that have not ended. They count up to `now`, or as far as changes have been written.
    pub fn ongoing(&self, now: Time) -> BTreeMap<SpokeName, Interval> {
        let end = if self.behind {
            now.min(self.status.written.time)
        } else {
            now
        };
        let ongoing = self.status.ongoing.iter().filter(|_| self.is_current);
        ongoing
            .map(|(spoke, &Interval(start, _))| (spoke.clone(), Interval(start, end.max(start))))
            .collect()
    }
}

pub struct Readers {
    /// A permit is held until the blocking work has really ended, so a hung volume costs a fixed number of threads.
    permits: Arc<Semaphore>,
    /// The latest read that ended did so at its deadline.
    timed_out: AtomicBool,
}

impl Default for Readers {
    fn default() -> Self {
        Self {
            permits: Arc::new(Semaphore::new(limits::HISTORY_READERS)),
            timed_out: AtomicBool::new(false),
        }
    }
}

impl Readers {
    /// Runs `read` on the file if there is one, and on the memory store if the file lacks anything.
    pub async fn read<T: Send + 'static>(
        &self,
        writer: &WriterHandle,
        read: impl Fn(&Store, &ReadContext) -> anyhow::Result<T> + Send + Sync + 'static,
    ) -> Result<Vec<T>, Error> {
        // While the volume is known to hang, fail at once. Otherwise requests would queue up for one timeout each, and
        // fill the server's limit of requests in flight.
        if self.timed_out.load(Relaxed)
            && (self.permits.available_permits() == 0 || writer.status().is_none())
        {
            return Err(Error::Timeout);
        }
        let cancel = CancellationToken::new();
        let _interrupt_when_the_caller_is_gone = cancel.clone().drop_guard();
        let read = move |store: &mut Store, context| {
            store.interruptible(&cancel, |store| read(store, &context))
        };
        let answer = timeout(READ_TIMEOUT, self.read_stores(writer, Arc::new(read))).await;
        self.timed_out.store(answer.is_err(), Relaxed);
        answer.unwrap_or(Err(Error::Timeout))
    }

    async fn read_stores<T: Send + 'static>(
        &self,
        writer: &WriterHandle,
        read: Arc<impl Fn(&mut Store, ReadContext) -> anyhow::Result<T> + Send + Sync + 'static>,
    ) -> Result<Vec<T>, Error> {
        let wanted = writer.flush();
        _ = timeout(
            BACKLOG_TIMEOUT,
            writer.wait_for(|status| status.written >= wanted),
        )
        .await;
        let permit = self
            .permits
            .clone()
            .acquire_owned()
            .await
            .map_err(|_| Error::Stopped)?;
        // Until the writer has opened the stores, there is nothing to read.
        let status = writer.wait_for(|_| true).await.ok_or(Error::Stopped)?;
        let behind = status.written < wanted;
        let context = |is_current, in_file| ReadContext {
            status: status.clone(),
            behind,
            in_file,
            is_current,
        };

        let (from_file, permit) = match status.file.clone() {
            Some(pool) => {
                let read = read.clone();
                let context = context(status.unsaved_since.is_none(), Serial::default());
                let task = tokio::task::spawn_blocking(move || {
                    (pool.with(|store| read(store, context)), permit)
                });
                task.await.map_err(|panic| Error::Failed(panic.into()))?
            }
            None => (None, permit),
        };
        let (from_file, in_file) = match (from_file, status.unsaved_since) {
            (Some(Ok(answer)), None) => return Ok(vec![answer]),
            (Some(Ok(answer)), Some(since)) => (Some(answer), Serial::at(since)),
            (Some(Err(error)), _) => {
                writer.send(WriterRequest::FileFailed(error));
                (None, Serial::default())
            }
            (None, _) => (None, Serial::default()),
        };
        let context = context(true, in_file);
        let from_memory = read_memory(writer, permit, move |store| read(store, context)).await?;
        Ok(from_file.into_iter().chain([from_memory]).collect())
    }
}

/// A database in memory has only one connection, so the writer runs the read between two writes.
async fn read_memory<T: Send + 'static>(
    writer: &WriterHandle,
    permit: OwnedSemaphorePermit,
    read: impl FnOnce(&mut Store) -> anyhow::Result<T> + Send + 'static,
) -> Result<T, Error> {
    let (reply, answer) = oneshot::channel();
    writer.send(WriterRequest::ReadMemory(Box::new(move |store| {
        _ = reply.send(read(store));
        drop(permit);
    })));
    answer
        .await
        .map_err(|_| Error::Stopped)?
        .map_err(Error::Failed)
}
