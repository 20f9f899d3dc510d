//! The one thread that writes to SQLite, so that a hung volume holds up nothing else. Between jobs it does the upkeep.

use std::{
    path::Path,
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, bail};
use tokio::sync::{oneshot, watch};

use super::{
    Settings,
    connection::is_permanent,
    database::Database,
    file::{self, HistoryFile, ReadPool},
};
use crate::{
    history::{heartbeat::Heartbeat, store::Cutoffs},
    model::Time,
    supervise,
};

const MIN_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// The longest rest between two steps of upkeep.
const MAX_REST: Duration = Duration::from_millis(250);

/// How the history can be read.
#[derive(Clone)]
pub enum Access {
    Opening,
    /// A database in memory has only one connection, so the worker runs each read between two writes.
    ThroughWorker,
    File(Arc<ReadPool>),
    Closed(String),
}

type Job = Box<dyn FnOnce(&mut Worker) + Send>;

/// The thread ends when the last clone is dropped.
#[derive(Clone)]
pub struct WorkerHandle {
    /// Bounded by its senders: each waits for its answer, and a read holds a permit until it has run.
    jobs: mpsc::Sender<Job>,
    pub access: watch::Receiver<Access>,
}

impl WorkerHandle {
    pub fn start(settings: Settings) -> std::io::Result<Self> {
        let (jobs, received) = mpsc::channel();
        let (sender, access) = watch::channel(Access::Opening);
        let worker = Worker {
            settings,
            access: sender,
            open: None,
            cutoffs: None,
            pruning: None,
            failure: None,
            backoff: MIN_BACKOFF,
            next_upkeep: None,
        };
        supervise::thread("sqlite", move || worker.run(&received))?;
        Ok(Self { jobs, access })
    }

    async fn ask<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Worker) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        // If the worker has stopped, the job is dropped, which closes the channel.
        self.jobs
            .send(Box::new(move |worker| drop(reply.send(job(worker)))))
            .ok();
        answer
            .await
            .context("the thread that writes it has stopped")?
    }

    pub async fn open(&self, began: Time, heartbeat: Heartbeat) -> Result<()> {
        self.ask(move |worker| worker.open(began, &heartbeat)).await
    }

    /// Any error makes the database a failing one, until it is opened again.
    pub async fn with<T: Send + 'static>(
        &self,
        act: impl FnOnce(&mut Database) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.ask(|worker| worker.with(act)).await
    }

    /// Runs a read on the writing connection. An error is the reader's alone.
    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&mut Database) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.ask(|worker| read(worker.open.as_mut().context("it is closed")?.database()))
            .await
    }

    /// The upkeep does the work, once the database is open.
    pub async fn prune(&self, cutoffs: Cutoffs) -> Result<()> {
        let (done, is_done) = oneshot::channel();
        let begin = move |worker: &mut Worker| {
            worker.cutoffs = Some(cutoffs);
            worker.pruning = Some(done);
            Ok(())
        };
        self.ask(begin).await?;
        Ok(is_done.await?)
    }

    /// A reader found the file damaged.
    pub fn report_damage(&self, error: anyhow::Error) {
        let report = move |worker: &mut Worker| {
            // An error from a file that has since been closed says nothing new.
            if worker.open.is_some() {
                worker.fail(&error);
            }
        };
        self.jobs.send(Box::new(report)).ok();
    }

    pub async fn close(&self) {
        let close = |worker: &mut Worker| {
            worker.close("the shard is stopping".into());
            Ok(())
        };
        self.ask(close).await.ok();
    }

    pub fn why_closed(&self) -> Option<String> {
        match &*self.access.borrow() {
            Access::Closed(cause) => Some(cause.clone()),
            _ => None,
        }
    }
}

enum Open {
    Memory(Database),
    File(HistoryFile),
}

impl Open {
    fn database(&mut self) -> &mut Database {
        match self {
            Self::Memory(database) | Self::File(HistoryFile { database, .. }) => database,
        }
    }
}

struct Failure {
    message: String,
    /// The file itself is at fault, and is not touched again.
    is_permanent: bool,
    /// Finding a fault again can take a read of the whole file.
    retry_at: Instant,
}

struct Worker {
    settings: Settings,
    access: watch::Sender<Access>,
    /// A file that cannot be written stays open, since it can still be read.
    open: Option<Open>,
    /// The latest cutoffs, until the upkeep takes them.
    cutoffs: Option<Cutoffs>,
    /// Told when the upkeep has nothing left to do.
    pruning: Option<oneshot::Sender<()>>,
    failure: Option<Failure>,
    backoff: Duration,
    /// `None` while the upkeep has nothing to do.
    next_upkeep: Option<Instant>,
}

impl Worker {
    fn run(mut self, jobs: &mpsc::Receiver<Job>) {
        loop {
            let rest = self.next_upkeep.map_or(Duration::MAX, |at| {
                at.saturating_duration_since(Instant::now())
            });
            match jobs.recv_timeout(rest) {
                Ok(job) => job(&mut self),
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
            }
            let began = Instant::now();
            if self.next_upkeep.is_none_or(|at| at <= began) {
                // Resting for as long as a step took leaves half of the time to writes, and to other users of the CPU.
                let is_busy = self.upkeep();
                self.next_upkeep = is_busy.then(|| Instant::now() + began.elapsed().min(MAX_REST));
            }
        }
    }

    fn upkeep(&mut self) -> bool {
        let Some(open) = self.open.as_mut().filter(|_| self.failure.is_none()) else {
            return false;
        };
        if let Some(cutoffs) = self.cutoffs.take() {
            open.database().expire(cutoffs);
        }
        match open.database().upkeep() {
            Ok(true) => return true,
            Ok(false) => {
                if let Some(done) = self.pruning.take() {
                    done.send(()).ok();
                }
            }
            Err(error) => drop(self.fail(&error)),
        }
        false
    }

    fn open(&mut self, began: Time, heartbeat: &Heartbeat) -> Result<()> {
        if let Some(failure) = &self.failure {
            let is_still_there = |directory: &Path| directory.join(file::NAME).exists();
            if Instant::now() < failure.retry_at
                || (failure.is_permanent
                    && self
                        .settings
                        .directory
                        .as_deref()
                        .is_some_and(is_still_there))
            {
                bail!("{}", failure.message);
            }
        }
        self.failure = None;
        if self.open.is_some() {
            return Ok(());
        }
        self.access.send_replace(Access::Opening);
        let Settings {
            directory,
            max_bytes,
            has_peers,
        } = &self.settings;
        let opened = match directory {
            Some(directory) => {
                HistoryFile::open(directory, *max_bytes, began, heartbeat).map(Open::File)
            }
            None => Database::in_memory(*max_bytes, *has_peers, began).map(Open::Memory),
        };
        let opened = opened.map_err(|error| self.fail(&error))?;
        self.access.send_replace(match &opened {
            Open::Memory(_) => Access::ThroughWorker,
            Open::File(file) => Access::File(file.read_pool.clone()),
        });
        self.open = Some(opened);
        Ok(())
    }

    fn with<T>(&mut self, act: impl FnOnce(&mut Database) -> Result<T>) -> Result<T> {
        // Writes to a deleted file succeed, and are lost.
        if matches!(&self.open, Some(Open::File(file)) if !file.is_in_place()) {
            self.open = None;
            return Err(self.fail(&anyhow!("the file was moved or deleted")));
        }
        if let Some(failure) = &self.failure {
            bail!("{}", failure.message);
        }
        let database = self.open.as_mut().context("it is closed")?.database();
        let changes = database.connection().total_changes();
        match act(database) {
            Ok(answer) => {
                if database.connection().total_changes() > changes {
                    self.backoff = MIN_BACKOFF;
                }
                Ok(answer)
            }
            Err(error) => Err(self.fail(&error)),
        }
    }

    /// Returns the error as the user is to see it.
    fn fail(&mut self, error: &anyhow::Error) -> anyhow::Error {
        let is_permanent = is_permanent(error);
        let fix = if is_permanent {
            "it is left untouched; move history.db* away to start afresh"
        } else {
            "it will be retried"
        };
        let message = match &self.settings.directory {
            Some(directory) => {
                format!("{}: {error:#}; {fix}", directory.join(file::NAME).display())
            }
            None => error.to_string(),
        };
        if is_permanent || self.open.is_none() {
            self.close(message.clone());
        }
        let error = anyhow!("{message}");
        self.failure = Some(Failure {
            message,
            is_permanent,
            retry_at: Instant::now() + self.backoff,
        });
        self.backoff = (self.backoff * 2).min(MAX_BACKOFF);
        error
    }

    fn close(&mut self, cause: String) {
        self.access.send_replace(Access::Closed(cause));
        self.open = None;
    }
}
