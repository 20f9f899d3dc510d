//! One connection to a database of history.

use std::{ops::Deref, path::Path, time::Duration};

use anyhow::{Result, ensure};
use rusqlite::{ErrorCode, OpenFlags, Params, Row, types::FromSql};
use tokio_util::sync::CancellationToken;

use crate::history::heartbeat::Heartbeat;

/// How long to wait for another program's lock on the file.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
/// How many SQLite instructions run between two calls of a progress handler.
const PROGRESS_INTERVAL: i32 = 1000;
/// Pruning pauses while readers keep a write-ahead log of this size from being reset.
const MAX_WAL_BYTES: u64 = 8 << 20;

/// A file that must be left as it is.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UnusableFile(pub String);

/// Whether `error` is the file's own fault, so that trying again cannot help and writing could harm.
pub fn is_permanent(error: &anyhow::Error) -> bool {
    use rusqlite::Error::{FromSqlConversionFailure, InvalidColumnType, Utf8Error};
    error.is::<UnusableFile>()
        || error.downcast_ref().is_some_and(|error: &rusqlite::Error| {
            matches!(
                error,
                FromSqlConversionFailure(..) | InvalidColumnType(..) | Utf8Error(..)
            ) || matches!(
                error.sqlite_error_code(),
                Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
            )
        })
}

pub struct Connection(pub(super) rusqlite::Connection);

impl Deref for Connection {
    type Target = rusqlite::Connection;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Connection {
    pub fn open(path: impl AsRef<Path>, flags: OpenFlags) -> Result<Self> {
        let connection = rusqlite::Connection::open_with_flags(path, flags)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        // Room for every statement that writes or prunes.
        connection.set_prepared_statement_cache_capacity(64);
        Ok(Self(connection))
    }

    pub fn read_only(path: &Path) -> Result<Self> {
        let connection = Self::open(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        // In KiB. Every write empties a reader's cache, so a larger one would gain little.
        connection.pragma_update(None, "cache_size", -512)?;
        Ok(connection)
    }

    /// A long statement that is getting on must not be taken for a hung volume.
    pub fn report_to(&mut self, heartbeat: &Heartbeat) -> Result<()> {
        let heartbeat = heartbeat.clone();
        let beat = move || {
            heartbeat.beat();
            false
        };
        Ok(self.0.progress_handler(PROGRESS_INTERVAL, Some(beat))?)
    }

    /// Runs `read` on one snapshot, and fails it as soon as `cancel` is cancelled.
    pub fn read<T>(
        &mut self,
        cancel: CancellationToken,
        read: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        ensure!(!cancel.is_cancelled(), "the reader has gone");
        self.execute_batch("BEGIN")?;
        self.0
            .progress_handler(PROGRESS_INTERVAL, Some(move || cancel.is_cancelled()))?;
        let answer = read(self);
        self.0.progress_handler(0, None::<fn() -> bool>)?;
        if !self.is_autocommit() {
            self.execute_batch("COMMIT")?;
        }
        answer
    }

    pub fn transact<T>(&self, act: impl FnOnce() -> Result<T>) -> Result<T> {
        let transaction = self.unchecked_transaction()?;
        let outcome = act()?;
        transaction.commit()?;
        Ok(outcome)
    }

    /// Returns how many rows it changed.
    pub fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.prepare_cached(sql)?.execute(params)?)
    }

    pub fn exists(&self, sql: &str, params: impl Params) -> Result<bool> {
        Ok(self.prepare_cached(sql)?.exists(params)?)
    }

    /// The first column of the first row.
    pub fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<T> {
        Ok(self
            .prepare_cached(sql)?
            .query_row(params, |row| row.get(0))?)
    }

    pub fn number(&self, sql: &str) -> Result<u64> {
        Ok(self.value::<i64>(sql, [])?.try_into()?)
    }

    pub fn rows<T, C: FromIterator<T>>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<C> {
        Ok(self
            .prepare_cached(sql)?
            .query_map(params, read)?
            .collect::<Result<_, _>>()?)
    }

    /// Empties a large write-ahead log. False if a reader still needs it.
    pub fn trim_wal(&self) -> Result<bool> {
        let file = self.path().filter(|path| !path.is_empty());
        let wal = file.and_then(|path| std::fs::metadata(format!("{path}-wal")).ok());
        if wal.is_none_or(|wal| wal.len() <= MAX_WAL_BYTES) {
            return Ok(true);
        }
        // The writer must not wait for that reader.
        self.busy_timeout(Duration::ZERO)?;
        let busy = self.number("PRAGMA wal_checkpoint(TRUNCATE)");
        self.busy_timeout(BUSY_TIMEOUT)?;
        Ok(busy? == 0)
    }
}
