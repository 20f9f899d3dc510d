//! The state directory: a store that may fail, and come back.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    os::unix::fs::MetadataExt,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;

use super::store::{self, Store};
use crate::{
    clock::now,
    index::{LastKnown, View},
    model::{SpokeName, Time},
};

const FILE: &str = "history.db";
const LOG: &str = "history.db-wal";
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Every spoke that the file has history of, and what it knows of those that were still held.
type Past = (BTreeSet<SpokeName>, BTreeMap<SpokeName, LastKnown>);

pub struct Disk {
    directory: PathBuf,
    cap: u64,
    open: Option<Open>,
    trouble: Option<Trouble>,
    /// Everything before this is in the file.
    saved: Time,
}

struct Open {
    /// A connection of its own, so that a long query holds up no write. It closes first, so that the writer can fold
    /// the log into the file.
    reader: Arc<Mutex<Store>>,
    writer: Store,
    inode: u64,
    _lock: File,
}

struct Trouble {
    message: String,
    /// The file itself is at fault, and is not touched again.
    lasting: bool,
    pause: Duration,
    retry_at: Instant,
}

impl Disk {
    /// Never fails: without its file it is down, and remembers nothing.
    pub fn new(directory: PathBuf, cap: u64, now: Time) -> (Self, Past) {
        let mut disk = Self { directory, cap, open: None, trouble: None, saved: now };
        let last_known = disk
            .writer()
            .and_then(|store| Ok((store.spokes()?, store.last_known()?)))
            .map_err(|error| disk.fail(&error));
        (disk, last_known.unwrap_or_default())
    }

    pub fn is_up(&self) -> bool {
        self.trouble.is_none()
    }

    /// A full disk can still be read.
    pub fn reader(&self) -> Option<Arc<Mutex<Store>>> {
        self.open.as_ref().map(|open| open.reader.clone())
    }

    /// Does nothing while the disk is down. If it works, the file has everything before `settled`.
    pub fn write(&mut self, settled: Time, act: impl FnOnce(&mut Store) -> Result<()>) {
        if self.is_up() {
            match self.writer().and_then(act) {
                Ok(()) => self.saved = settled,
                Err(error) => self.fail(&error),
            }
        }
    }

    /// Writes to a file that was deleted succeed, and are lost.
    pub fn look_for_file(&mut self) {
        let there = || self.directory.join(FILE).metadata().map(|file| file.ino()).ok();
        if self.open.as_ref().is_some_and(|open| there() != Some(open.inode)) {
            self.open = None;
            self.fail(&anyhow!("the file was moved or deleted"));
        }
    }

    pub fn is_due_a_retry(&self) -> bool {
        let gone = || !self.directory.join(FILE).exists();
        self.trouble.as_ref().is_some_and(|trouble| Instant::now() >= trouble.retry_at && (!trouble.lasting || gone()))
    }

    pub fn retry(&mut self, memory: &Store, views: &[(SpokeName, Arc<View>)]) {
        let saved = self.saved;
        match self.writer().and_then(|store| store.catch_up(memory, saved, views)) {
            Ok(()) => {
                self.trouble = None;
                tracing::info!(directory = %self.directory.display(), "history is being saved again");
            }
            Err(error) => self.fail(&error),
        }
    }

    pub fn fail(&mut self, error: &anyhow::Error) {
        let (message, lasting) = (error.to_string(), store::is_lasting(error));
        if self.trouble.as_ref().is_none_or(|earlier| earlier.message != message) {
            let fix = if lasting {
                "it is left untouched; move history.db* away to start afresh"
            } else {
                "it will be retried"
            };
            let file = self.directory.join(FILE);
            tracing::error!(file = %file.display(), error = message, fix, "history is kept in memory only");
        }
        if lasting {
            self.open = None;
        }
        let pause = self.trouble.as_ref().map_or(FIRST_PAUSE, |earlier| (earlier.pause * 2).min(LONGEST_PAUSE));
        self.trouble = Some(Trouble { message, lasting, pause, retry_at: Instant::now() + pause });
    }

    fn writer(&mut self) -> Result<&mut Store> {
        let open = match self.open.take() {
            Some(open) => open,
            None => self.connect()?,
        };
        Ok(&mut self.open.insert(open).writer)
    }

    /// A database that has filled its volume cannot even be pruned, as deleting needs room in the log.
    fn cap_on_volume(&self) -> u64 {
        let volume = rustix::fs::statvfs(&self.directory).map(|volume| volume.f_blocks.saturating_mul(volume.f_frsize));
        let room = |size: u64| (size / 10 * 8).saturating_sub(2 << 20).max(size / 4);
        volume.ok().filter(|&size| size > 0).map_or(self.cap, |size| self.cap.min(room(size)))
    }

    fn connect(&self) -> Result<Open> {
        fs::create_dir_all(&self.directory)?;
        let lock = File::open(&self.directory)?;
        // Some network file systems have no locks, which is no reason to keep no history.
        let taken = matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock));
        let lock = (!taken).then_some(lock).context("another fleetwatch uses this directory; give each its own")?;
        let file = self.directory.join(FILE);
        let log = self.directory.join(LOG);
        if !file.try_exists()? && log.metadata().is_ok_and(|log| log.len() > 0) {
            // It holds the last writes of a file that was moved away without it, and a new file would overwrite it.
            fs::rename(&log, self.directory.join(format!("left-{}.db-wal", now().millis())))?;
        }
        let writer = Store::open(&file, self.cap_on_volume(), self.saved)?;
        Ok(Open {
            reader: Arc::new(Mutex::new(Store::read_only(&file)?)),
            writer,
            inode: file.metadata()?.ino(),
            _lock: lock,
        })
    }
}
