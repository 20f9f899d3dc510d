//! One SQLite database of history, in memory or in a file.
//!
//! The table `sights` has a name that the code does not use: it holds the observed intervals of spokes.

mod check;
mod columns;
mod duplicates;
mod expire;
mod export;
mod incidents;
mod intervals;
mod last_known;
mod lifetimes;
mod migrate;
mod open;
mod read;
mod read_intervals;
mod shrink;
mod sweep;
#[cfg(test)]
mod tests;
mod write;

use anyhow::Result;
pub use export::Export;
use rusqlite::{Connection, ErrorCode};
use tokio_util::sync::CancellationToken;

use self::{check::IntegrityCheck, expire::Expiry, shrink::Footprint, sweep::IntervalSweep};

/// How many rows one step of checking or pruning takes.
const STEP_ROWS: u32 = 2000;
/// Pruning pauses while readers keep a write-ahead log of this size from being reset.
const MAX_WAL_BYTES: u64 = 8 << 20;
/// How many SQLite instructions run between two calls of a progress handler.
const PROGRESS_INTERVAL: i32 = 1000;

pub struct Store {
    db: Connection,
    /// Only a file outlives the process, so only a file keeps last known objects.
    durable: bool,
    /// The size to stay under.
    max_bytes: u64,
    /// [`Self::take_over`] has not succeeded yet.
    needs_takeover: bool,
    check: Option<IntegrityCheck>,
    expiry: Option<Expiry>,
    sweep: Option<IntervalSweep>,
    footprint: Option<Footprint>,
}

/// A file that must be left as it is.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct UnusableFile(String);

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

impl Store {
    /// Does one short step of checking or pruning. False if there was nothing that could be done.
    pub fn upkeep(&mut self) -> Result<bool> {
        Ok(self.check_step()?
            || (self.trim_wal()?
                && (self.expire_step()? || self.shrink_step()? || self.sweep_step()?)))
    }

    /// Runs `read`, and fails it as soon as `cancel` is cancelled.
    pub fn interruptible<T>(
        &mut self,
        cancel: &CancellationToken,
        read: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        let cancel = cancel.clone();
        self.db
            .progress_handler(PROGRESS_INTERVAL, Some(move || cancel.is_cancelled()))?;
        let answer = read(self);
        self.db.progress_handler(0, None::<fn() -> bool>)?;
        answer
    }

    /// Empties a large write-ahead log. False if a reader still needs it.
    fn trim_wal(&self) -> Result<bool> {
        let wal = self
            .db
            .path()
            .filter(|_| self.durable)
            .and_then(|path| std::fs::metadata(format!("{path}-wal")).ok());
        if wal.is_none_or(|wal| wal.len() <= MAX_WAL_BYTES) {
            return Ok(true);
        }
        // The writer must not wait for that reader.
        self.db.busy_timeout(std::time::Duration::ZERO)?;
        let busy = self.number("PRAGMA wal_checkpoint(TRUNCATE)");
        self.db.busy_timeout(open::BUSY_TIMEOUT)?;
        Ok(busy? == 0)
    }

    fn transaction<T>(&self, act: impl FnOnce() -> Result<T>) -> Result<T> {
        let transaction = self.db.unchecked_transaction()?;
        let outcome = act()?;
        transaction.commit()?;
        Ok(outcome)
    }

    fn run(&self, sql: &str, params: impl rusqlite::Params) -> Result<usize> {
        Ok(self.db.prepare_cached(sql)?.execute(params)?)
    }

    fn exists(&self, sql: &str, params: impl rusqlite::Params) -> Result<bool> {
        Ok(self.db.prepare_cached(sql)?.exists(params)?)
    }

    /// A file of format 1 lacks some until it is migrated. It is checked before that, and on a full disk it is only read.
    fn has_table(&self, name: &str) -> Result<bool> {
        self.exists("SELECT 1 FROM sqlite_schema WHERE name = ?", [name])
    }

    fn number(&self, sql: &str) -> Result<u64> {
        Ok(self
            .db
            .prepare_cached(sql)?
            .query_row([], |row| row.get::<_, i64>(0))?
            .try_into()?)
    }
}
