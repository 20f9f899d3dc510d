//! Runs reads, a few at a time and each with a deadline.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use anyhow::anyhow;
use tokio::{sync::Semaphore, time::timeout};
use tokio_util::sync::CancellationToken;

use super::{
    connection::{Connection, is_permanent},
    database::Database,
    worker::{Access, WorkerHandle},
};
use crate::{
    history::{Error, READ_TIMEOUT},
    limits,
};

pub struct Readers {
    worker: WorkerHandle,
    /// A permit is held until the blocking work has really ended, so a hung volume costs a fixed number of threads.
    permits: Arc<Semaphore>,
    /// The latest read that ended did so at its deadline.
    timed_out: AtomicBool,
}

impl Readers {
    pub fn new(worker: WorkerHandle) -> Self {
        Self {
            worker,
            permits: Arc::new(Semaphore::new(limits::HISTORY_READERS)),
            timed_out: AtomicBool::new(false),
        }
    }

    /// `None` while the database is closed. The read stops if its caller goes.
    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Connection) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<Option<T>, Error> {
        // While the volume is known to hang, fail at once. Otherwise requests would queue up for one timeout each, and
        // fill the server's limit of requests in flight.
        let is_opening = matches!(*self.worker.access.borrow(), Access::Opening);
        if self.timed_out.load(Relaxed) && (self.permits.available_permits() == 0 || is_opening) {
            return Err(Error::Timeout);
        }
        let cancel = CancellationToken::new();
        let _cancel_on_drop = cancel.clone().drop_guard();
        let read = move |connection: &mut Connection| connection.read(cancel, read);
        let answer = timeout(READ_TIMEOUT, self.run(read)).await;
        self.timed_out.store(answer.is_err(), Relaxed);
        answer.map_err(|_| Error::Timeout)?.map_err(Error::Failed)
    }

    async fn run<T: Send + 'static>(
        &self,
        read: impl FnOnce(&mut Connection) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<Option<T>> {
        let permit = self.permits.clone().acquire_owned().await?;
        let mut access = self.worker.access.clone();
        let access = access
            .wait_for(|access| !matches!(access, Access::Opening))
            .await?
            .clone();
        match access {
            Access::Opening | Access::Closed(_) => Ok(None),
            Access::ThroughWorker => {
                let read = move |database: &mut Database| Ok((read(database.connection()), permit));
                self.worker.read(read).await?.0.map(Some)
            }
            Access::File(pool) => {
                match tokio::task::spawn_blocking(move || (pool.with(read), permit))
                    .await?
                    .0
                    .transpose()
                {
                    Err(error) if is_permanent(&error) => {
                        let told = anyhow!("{error}");
                        self.worker.report_damage(error);
                        Err(told)
                    }
                    outcome => outcome,
                }
            }
        }
    }
}
