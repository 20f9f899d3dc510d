//! The open database of a state directory, with the lock that keeps a second fleetwatch out.

use std::{
    fs::{self, File},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, ensure};

use super::{pool::ReadPool, store::Store};
use crate::{clock::now, history::heartbeat::Heartbeat, model::Time};

pub const NAME: &str = "history.db";
const WAL: &str = "history.db-wal";

pub struct HistoryFile {
    pub store: Store,
    pub read_pool: Arc<ReadPool>,
    path: PathBuf,
    inode: u64,
    _lock: File,
}

impl HistoryFile {
    /// A new file's history begins at `began`.
    pub fn open(
        directory: &Path,
        max_bytes: u64,
        began: Time,
        heartbeat: &Heartbeat,
    ) -> Result<Self> {
        fs::create_dir_all(directory)?;
        let lock = File::open(directory)?;
        // Some network file systems have no locks, which is no reason to keep no history.
        let taken = matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock));
        ensure!(
            !taken,
            "another fleetwatch uses this directory; give each its own"
        );
        let path = directory.join(NAME);
        let wal = directory.join(WAL);
        if !path.try_exists()? && wal.metadata().is_ok_and(|wal| wal.len() > 0) {
            // The database was moved away without its write-ahead log, which a new database would overwrite.
            fs::rename(
                &wal,
                directory.join(format!("left-{}.db-wal", now().millis())),
            )?;
        }
        let store = Store::open(
            &path,
            max_bytes.min(room_on_volume(directory)),
            began,
            heartbeat,
        )?;
        let read_pool = Arc::new(ReadPool::open(&path)?);
        Ok(Self {
            store,
            read_pool,
            inode: path.metadata()?.ino(),
            path,
            _lock: lock,
        })
    }

    /// False once the file was moved, replaced or deleted.
    pub fn is_in_place(&self) -> bool {
        self.path
            .metadata()
            .is_ok_and(|file| file.ino() == self.inode)
    }
}

impl Drop for HistoryFile {
    /// The readers close first, because only the last connection can fold the write-ahead log into the database.
    fn drop(&mut self) {
        self.read_pool.close();
    }
}

/// A database that has filled its volume cannot even be pruned, because deleting needs room in the write-ahead log.
fn room_on_volume(directory: &Path) -> u64 {
    let volume = rustix::fs::statvfs(directory)
        .map(|volume| volume.f_blocks.saturating_mul(volume.f_frsize));
    let room = |size: u64| (size / 10 * 8).saturating_sub(2 << 20).max(size / 4);
    volume.ok().filter(|&size| size > 0).map_or(u64::MAX, room)
}
