//! Keeps a database within its size by deleting the oldest history, in short steps.

use anyhow::{Result, ensure};

use super::{
    STEP_ROWS,
    connection::Connection,
    prune::{Pruner, delete_events},
};
use crate::history::Serial;

/// About what an object's name and current interval take, beside its documents.
const OBJECT_BYTES: u64 = 192;
/// The newest events stay although intervals must then go, as streams read them: about a tenth of a small store.
const BYTES_PER_KEPT_EVENT: u64 = 4000;
/// The size of a database with no rows, apart from the tables of last known objects.
const EMPTY_PAGES: u64 = 14;
/// How many free pages one step gives back to the file system.
const VACUUM_PAGES: u64 = 512;

/// What takes the room in a store. Measuring reads whole tables, so a measurement is used until the store has grown by
/// enough to change a decision.
#[derive(Clone, Copy)]
struct Footprint {
    /// The bytes that pruning cannot free: last known objects, and the current interval of every cluster.
    fixed: u64,
    /// The intervals that pruning can delete.
    intervals: u64,
    /// How many more bytes may be written before it is measured again.
    valid_for: u64,
}

pub struct SizeLimit {
    max_bytes: u64,
    is_file: bool,
    footprint: Option<Footprint>,
    /// [`Pruner::sweeps`] as of the footprint, which a sweep outdates.
    sweeps: u64,
}

impl SizeLimit {
    /// A file stays a little under its size, which leaves room for the next write and the write-ahead log.
    pub fn of_file(max_bytes: u64) -> Self {
        Self {
            is_file: true,
            ..Self::of_memory(max_bytes / 10 * 9)
        }
    }

    pub fn of_memory(max_bytes: u64) -> Self {
        Self {
            max_bytes,
            is_file: false,
            footprint: None,
            sweeps: 0,
        }
    }

    /// The size of the file. In memory, where free pages are only reused, it is the size of the pages in use.
    pub fn size(&self, db: &Connection) -> Result<u64> {
        if self.is_file {
            bytes(db, "PRAGMA page_count")
        } else {
            used(db)
        }
    }

    /// Runs `write` as one transaction, which is rolled back if pruning could not make room for it.
    pub fn admit(&mut self, db: &Connection, write: impl FnOnce() -> Result<()>) -> Result<()> {
        let used_before = used(db)?;
        self.footprint = db.transact(|| {
            write()?;
            let used = used(db)?;
            let aged = self.footprint.and_then(|footprint| {
                let valid_for = footprint
                    .valid_for
                    .checked_sub(used.saturating_sub(used_before))?;
                Some(Footprint {
                    valid_for,
                    ..footprint
                })
            });
            // A write that takes no room is always welcome: it may be deleting the objects that do not fit.
            if aged.is_none() && used > self.max_bytes.max(used_before) {
                self.measure(db).map(Some)
            } else {
                Ok(aged)
            }
        })?;
        Ok(())
    }

    pub fn ensure_objects_fit(&self, db: &Connection) -> Result<()> {
        if used(db)? > self.max_bytes {
            self.measure(db)?;
        }
        Ok(())
    }

    /// False if the store fits, or nothing more can be deleted.
    pub fn shrink_step(&mut self, db: &Connection, pruner: &mut Pruner) -> Result<bool> {
        let size = self.size(db)?;
        if size <= self.max_bytes {
            return Ok(false);
        }
        if size > used(db)? {
            let pages = (size - self.max_bytes)
                .div_ceil(db.number("PRAGMA page_size")?)
                .min(VACUUM_PAGES);
            let mut vacuum = db.prepare(&format!("PRAGMA incremental_vacuum({pages})"))?;
            vacuum
                .query_map([], |_| Ok(()))?
                .collect::<Result<(), _>>()?;
            return Ok(self.size(db)? < size);
        }
        if std::mem::replace(&mut self.sweeps, pruner.sweeps) != pruner.sweeps {
            self.footprint = None;
        }
        let footprint = self.footprint.map_or_else(|| self.measure(db), Ok)?;
        self.footprint = Some(footprint);
        // Memory has room for the current intervals on top of its limit, so that a large fleet still has history.
        if !self.is_file && size <= self.max_bytes + footprint.fixed {
            return Ok(false);
        }
        self.delete_oldest(db, pruner, footprint.intervals)
    }

    /// Deletes events first, and intervals once only the newest events are left. At most a tenth of either goes at once.
    fn delete_oldest(&self, db: &Connection, pruner: &mut Pruner, intervals: u64) -> Result<bool> {
        let events = db.number(&format!(
            "SELECT count(*) FROM (SELECT 1 FROM events LIMIT {})",
            10 * STEP_ROWS
        ))?;
        if self.are_events_spare(db, events)? {
            return delete_events(db, Serial::MAX, events.div_ceil(10).try_into()?).map(|_| true);
        }
        if !pruner.is_sweeping() {
            let ends = "SELECT finish FROM intervals WHERE finish IS NOT NULL UNION ALL SELECT ifnull(counted, finish) FROM sights";
            let cutoff = format!(
                "SELECT max(finish) + 1 FROM ({ends} ORDER BY 1 LIMIT {})",
                intervals / 10 + 1
            );
            let cutoff = db.query_row(&cutoff, [], |row| row.get(0))?;
            let Some(cutoff) = cutoff else {
                return delete_events(db, Serial::MAX, STEP_ROWS).map(|_| events > 0);
            };
            pruner.begin_sweep(db, cutoff)?;
        }
        pruner.sweep_step(db)
    }

    /// Whether there are more events than are always kept, or their messages make them take more than their share.
    fn are_events_spare(&self, db: &Connection, events: u64) -> Result<bool> {
        Ok(
            events > (self.max_bytes / BYTES_PER_KEPT_EVENT).min(STEP_ROWS.into())
                || db.number("SELECT ifnull(sum(octet_length(message)), 0) FROM events")?
                    > self.max_bytes / 10,
        )
    }

    /// Fails for a file that would not fit even with all of its history deleted, so that none is deleted in vain.
    fn measure(&self, db: &Connection) -> Result<Footprint> {
        let current = db.number("SELECT count(*) FROM intervals WHERE finish IS NULL")?;
        let intervals = db
            .number("SELECT (SELECT count(*) FROM intervals) + (SELECT count(*) FROM sights)")?
            - current;
        let documents = db.number(
            "WITH current AS (SELECT * FROM intervals INDEXED BY current_intervals WHERE finish IS NULL)
            SELECT ifnull(sum(length(json) + 32), 0) FROM documents
            WHERE id IN (SELECT status FROM current UNION SELECT attributes FROM current UNION SELECT identity FROM current)",
        )?;
        // Pages are not full.
        let mut fixed = current * OBJECT_BYTES + documents * 3 / 2;
        let mut valid_for = self.max_bytes / 10;
        if self.is_file {
            let objects = db.number(
                "SELECT sum(pgsize) FROM dbstat WHERE name IN ('objects', 'sqlite_autoindex_objects_1', 'listed', 'incidents')",
            )?;
            // Too high is the safe side: names can be long, and SQLite keeps a map of its pages.
            fixed = fixed * 3 / 2
                + objects
                + objects / 100
                + EMPTY_PAGES * db.number("PRAGMA page_size")?;
            ensure!(
                fixed <= self.max_bytes,
                "the last known objects alone need more room than --state-size gives"
            );
            valid_for = valid_for.min(self.max_bytes - fixed);
        }
        Ok(Footprint {
            fixed,
            intervals,
            valid_for,
        })
    }
}

fn used(db: &Connection) -> Result<u64> {
    Ok(bytes(db, "PRAGMA page_count")?.saturating_sub(bytes(db, "PRAGMA freelist_count")?))
}

fn bytes(db: &Connection, pages: &str) -> Result<u64> {
    Ok(db.number(pages)? * db.number("PRAGMA page_size")?)
}
