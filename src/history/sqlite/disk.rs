//! The state directory: a store that may fail, and come back. Only the writer thread uses it.

use std::{
    collections::BTreeSet,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};

use super::{
    file::{self, HistoryFile},
    pool::ReadPool,
    store::{self, Store},
};
use crate::{
    analysis::Incident,
    history::{Lifetimes, heartbeat::Heartbeat, journal::Write},
    index::{LastKnown, View},
    model::{SpokeName, Time},
};

const MIN_BACKOFF: Duration = Duration::from_secs(2);
const MAX_BACKOFF: Duration = Duration::from_secs(30);

pub struct Disk {
    directory: PathBuf,
    max_bytes: u64,
    heartbeat: Heartbeat,
    file: Option<HistoryFile>,
    failure: Option<DiskFailure>,
    /// Everything before this time is in the file.
    saved: Time,
}

struct DiskFailure {
    message: String,
    /// The file itself is at fault, and is not touched again.
    permanent: bool,
    backoff: Duration,
    retry_at: Instant,
}

impl Disk {
    /// Touches no file.
    pub fn new(directory: PathBuf, max_bytes: u64, now: Time, heartbeat: Heartbeat) -> Self {
        Self {
            directory,
            max_bytes,
            heartbeat,
            file: None,
            failure: None,
            saved: now,
        }
    }

    /// Opens the file, and returns the spokes that it has history of.
    pub fn open(&mut self) -> Option<BTreeSet<SpokeName>> {
        self.attempt(|store| store.spokes())
    }

    /// `None` while the disk works.
    pub fn unsaved_since(&self) -> Option<Time> {
        self.failure.as_ref().map(|_| self.saved)
    }

    pub fn read_pool(&self) -> Option<Arc<ReadPool>> {
        self.file.as_ref().map(|file| file.read_pool.clone())
    }

    pub fn store(&mut self) -> Option<&mut Store> {
        self.file.as_mut().map(|file| &mut file.store)
    }

    /// A file that cannot be written can still be read.
    pub fn last_known(&mut self, spoke: &SpokeName) -> Option<LastKnown> {
        self.file.as_ref()?;
        self.attempt(|store| store.last_known(spoke))?
    }

    pub fn incidents(&mut self) -> Option<Vec<Incident>> {
        self.file.as_ref()?;
        self.attempt(|store| store.incidents())
    }

    /// Does nothing while the disk is failing. If it works, the file has everything before `settled`.
    pub fn write(&mut self, writes: &[Write], settled: Time) {
        if self.failure.is_none() && self.attempt(|store| store.write(writes)).is_some() {
            self.saved = settled;
        }
    }

    /// Saves the peers of `lifetimes` if the disk works, and adds what the file knows if it can be read.
    pub fn sync_lifetimes(&mut self, lifetimes: &mut Lifetimes) {
        if self.failure.is_none() && !lifetimes.peers.is_empty() {
            self.attempt(|store| store.add_peers(&lifetimes.peers));
        }
        if let Some(stored) = self.store().and_then(|store| store.lifetimes().ok()) {
            lifetimes.began = stored.began;
            lifetimes.add_peers(stored.peers);
        }
    }

    /// See [`Store::upkeep`].
    pub fn upkeep(&mut self) -> bool {
        self.failure.is_none() && self.attempt(Store::upkeep).unwrap_or(false)
    }

    /// Notices a file that is gone, and tries a failing disk again when its backoff is over.
    pub fn recover(&mut self, memory: &Store, views: impl FnOnce() -> Vec<(SpokeName, Arc<View>)>) {
        // Writes to a deleted file succeed, and are lost.
        if self.file.take_if(|file| !file.is_in_place()).is_some() {
            self.fail(&anyhow!("the file was moved or deleted"));
        }
        let is_due = |failure: &DiskFailure| {
            Instant::now() >= failure.retry_at
                && !(failure.permanent && self.directory.join(file::NAME).exists())
        };
        let saved = self.saved;
        if self.failure.as_ref().is_some_and(is_due)
            && self
                .attempt(|store| store.catch_up(memory, saved, &views()))
                .is_some()
        {
            self.failure = None;
            tracing::info!(directory = %self.directory.display(), "history is being saved again");
        }
    }

    /// An error from a file that has since been closed says nothing new.
    pub fn read_failed(&mut self, error: &anyhow::Error) {
        if self.file.is_some() {
            self.fail(error);
        }
    }

    fn fail(&mut self, error: &anyhow::Error) {
        let earlier = self.failure.take();
        let message = error.to_string();
        let permanent = store::is_permanent(error);
        if earlier
            .as_ref()
            .is_none_or(|earlier| earlier.message != message)
        {
            let fix = if permanent {
                "it is left untouched; move history.db* away to start afresh"
            } else {
                "it will be retried"
            };
            let file = self.directory.join(file::NAME);
            tracing::error!(file = %file.display(), error = message, fix, "history is kept in memory only");
        }
        if permanent {
            self.file = None;
        }
        let backoff = earlier.map_or(MIN_BACKOFF, |earlier| {
            (earlier.backoff * 2).min(MAX_BACKOFF)
        });
        self.failure = Some(DiskFailure {
            message,
            permanent,
            backoff,
            retry_at: Instant::now() + backoff,
        });
    }

    /// Opens the file if need be. Any error makes the disk a failing one.
    fn attempt<T>(&mut self, act: impl FnOnce(&mut Store) -> Result<T>) -> Option<T> {
        let open =
            || HistoryFile::open(&self.directory, self.max_bytes, self.saved, &self.heartbeat);
        let outcome = self
            .file
            .take()
            .map_or_else(open, Ok)
            .and_then(|file| act(&mut self.file.insert(file).store));
        outcome.inspect_err(|error| self.fail(error)).ok()
    }
}
