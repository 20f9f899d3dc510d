//! The open database of a state directory, with the lock that keeps a second fleetwatch out.

use std::{
    fs::{self, File},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, ensure};
use parking_lot::Mutex;

use super::{connection::Connection, database::Database};
use crate::{clock::now, history::heartbeat::Heartbeat, limits, model::Time};

pub const NAME: &str = "history.db";
const WAL: &str = "history.db-wal";

pub struct HistoryFile {
    pub database: Database,
    pub read_pool: Arc<ReadPool>,
    path: PathBuf,
    inode: u64,
    _lock: DirectoryLock,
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
        let lock = DirectoryLock::take(directory)?;
        let path = directory.join(NAME);
        let wal = directory.join(WAL);
        if !path.try_exists()? && wal.metadata().is_ok_and(|wal| wal.len() > 0) {
            // The database was moved away without its write-ahead log, which a new database would overwrite.
            fs::rename(
                &wal,
                directory.join(format!("left-{}.db-wal", now().millis())),
            )?;
        }
        let database = Database::open(
            &path,
            max_bytes.min(room_on_volume(directory)),
            began,
            heartbeat,
        )?;
        let read_pool = Arc::new(ReadPool::open(&path)?);
        Ok(Self {
            database,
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

struct DirectoryLock(File);

impl DirectoryLock {
    fn take(directory: &Path) -> Result<Self> {
        let file = File::open(directory)?;
        // Some network file systems have no locks, which is no reason to keep no history.
        let is_taken = matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock));
        ensure!(
            !is_taken,
            "another fleetwatch uses this directory; give each its own"
        );
        Ok(Self(file))
    }
}

impl Drop for DirectoryLock {
    /// Closing is not enough while a child that is being started has a copy of the descriptor.
    fn drop(&mut self) {
        self.0.unlock().ok();
    }
}

/// Read-only connections to the file. In WAL mode they take no lock that the writer needs. `None` once it is closed.
pub struct ReadPool(Mutex<Option<Vec<Connection>>>);

impl ReadPool {
    /// Opens every connection at once, so that all read the same file even if it is replaced later.
    fn open(file: &Path) -> Result<Self> {
        let connect = |_| {
            let connection = Connection::read_only(file)?;
            connection.number("SELECT count(*) FROM extent")?;
            Ok(connection)
        };
        let idle = (0..limits::HISTORY_READERS)
            .map(connect)
            .collect::<Result<_>>()?;
        Ok(Self(Mutex::new(Some(idle))))
    }

    /// Blocks while `read` runs. `None` if the pool is closed.
    pub fn with<T>(&self, read: impl FnOnce(&mut Connection) -> T) -> Option<T> {
        let mut connection = self.0.lock().as_mut()?.pop()?;
        let answer = read(&mut connection);
        if let Some(idle) = self.0.lock().as_mut() {
            idle.push(connection);
        }
        Some(answer)
    }

    /// Closing a file can block, so it is done here and not by whichever async task drops the pool last.
    fn close(&self) {
        let idle = self.0.lock().take();
        drop(idle);
    }
}

/// A database that has filled its volume cannot even be pruned, because deleting needs room in the write-ahead log.
fn room_on_volume(directory: &Path) -> u64 {
    let volume = rustix::fs::statvfs(directory)
        .map(|volume| volume.f_blocks.saturating_mul(volume.f_frsize));
    let room = |size: u64| (size / 10 * 8).saturating_sub(2 << 20).max(size / 4);
    volume.ok().filter(|&size| size > 0).map_or(u64::MAX, room)
}
