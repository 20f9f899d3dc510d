//! Keeps a store within its size by deleting the oldest history, in short steps.

use anyhow::{Result, ensure};

use super::{STEP_ROWS, Store};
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
pub(super) struct Footprint {
    /// The bytes that pruning cannot free: last known objects, and the current interval of every cluster.
    fixed: u64,
    /// The intervals that pruning can delete.
    intervals: u64,
    /// How many more bytes may be written before it is measured again.
    valid_for: u64,
}

impl Store {
    /// The size of the file. In memory, where free pages are only reused, it is the size of the pages in use.
    pub(super) fn size(&self) -> Result<u64> {
        if self.durable {
            self.bytes("PRAGMA page_count")
        } else {
            self.used()
        }
    }

    pub(super) fn used(&self) -> Result<u64> {
        Ok(self
            .bytes("PRAGMA page_count")?
            .saturating_sub(self.bytes("PRAGMA freelist_count")?))
    }

    /// Call this before committing a write that began with `used_before`. It fails if the write must be rolled back.
    pub(super) fn admit(&self, used_before: u64) -> Result<Option<Footprint>> {
        let used = self.used()?;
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
            self.measure().map(Some)
        } else {
            Ok(aged)
        }
    }

    pub(super) fn ensure_objects_fit(&self) -> Result<()> {
        if self.used()? > self.max_bytes {
            self.measure().map(drop)
        } else {
            Ok(())
        }
    }

    /// Frees as much as the write that began with `size_before` has added beyond the limit. So pruning keeps up with
    /// any rate of writes, while a store that is far too large shrinks in [`Self::upkeep`].
    pub(super) fn make_room(&mut self, size_before: u64) -> Result<()> {
        while self.size()? > size_before && self.shrink_step()? {}
        Ok(())
    }

    /// False if the store fits, or nothing more can be deleted.
    pub(super) fn shrink_step(&mut self) -> Result<bool> {
        let size = self.size()?;
        if size <= self.max_bytes {
            return Ok(false);
        }
        if size > self.used()? {
            let pages = (size - self.max_bytes)
                .div_ceil(self.number("PRAGMA page_size")?)
                .min(VACUUM_PAGES);
            let mut vacuum = self
                .db
                .prepare(&format!("PRAGMA incremental_vacuum({pages})"))?;
            vacuum
                .query_map([], |_| Ok(()))?
                .collect::<Result<(), _>>()?;
            return Ok(self.size()? < size);
        }
        let footprint = self.footprint.map_or_else(|| self.measure(), Ok)?;
        self.footprint = Some(footprint);
        // Memory has room for the current intervals on top of its limit, so that a large fleet still has history.
        if !self.durable && size <= self.max_bytes + footprint.fixed {
            return Ok(false);
        }
        self.delete_oldest(footprint.intervals)
    }

    /// Deletes events first, and intervals once only the newest events are left. At most a tenth of either goes at once.
    fn delete_oldest(&mut self, intervals: u64) -> Result<bool> {
        let events = self.number(&format!(
            "SELECT count(*) FROM (SELECT 1 FROM events LIMIT {})",
            10 * STEP_ROWS
        ))?;
        if self.are_events_spare(events)? {
            return self
                .delete_events(Serial::MAX, events.div_ceil(10).try_into()?)
                .map(|_| true);
        }
        if self.sweep.is_none() {
            let ends = "SELECT finish FROM intervals WHERE finish IS NOT NULL UNION ALL SELECT finish FROM sights";
            let cutoff = format!(
                "SELECT max(finish) + 1 FROM ({ends} ORDER BY 1 LIMIT {})",
                intervals / 10 + 1
            );
            let cutoff = self.db.query_row(&cutoff, [], |row| row.get(0))?;
            let Some(cutoff) = cutoff else {
                return self
                    .delete_events(Serial::MAX, STEP_ROWS)
                    .map(|_| events > 0);
            };
            self.begin_sweep(cutoff)?;
        }
        self.sweep_step()
    }

    /// Whether there are more events than are always kept, or their messages make them take more than their share.
    fn are_events_spare(&self, events: u64) -> Result<bool> {
        Ok(
            events > (self.max_bytes / BYTES_PER_KEPT_EVENT).min(STEP_ROWS.into())
                || self.number("SELECT ifnull(sum(octet_length(message)), 0) FROM events")?
                    > self.max_bytes / 10,
        )
    }

    /// Fails for a file that would not fit even with all of its history deleted, so that none is deleted in vain.
    fn measure(&self) -> Result<Footprint> {
        let current = self.number("SELECT count(*) FROM intervals WHERE finish IS NULL")?;
        let intervals = self
            .number("SELECT (SELECT count(*) FROM intervals) + (SELECT count(*) FROM sights)")?
            - current;
        let documents = self.number(
            "WITH current AS (SELECT * FROM intervals INDEXED BY current_intervals WHERE finish IS NULL)
            SELECT ifnull(sum(length(json) + 32), 0) FROM documents
            WHERE id IN (SELECT status FROM current UNION SELECT attributes FROM current UNION SELECT identity FROM current)",
        )?;
        // Pages are not full.
        let mut fixed = current * OBJECT_BYTES + documents * 3 / 2;
        let mut valid_for = self.max_bytes / 10;
        if self.durable {
            let objects = self.number(
                "SELECT sum(pgsize) FROM dbstat WHERE name IN ('objects', 'sqlite_autoindex_objects_1', 'listed', 'incidents')",
            )?;
            // Too high is the safe side: names can be long, and SQLite keeps a map of its pages.
            fixed = fixed * 3 / 2
                + objects
                + objects / 100
                + EMPTY_PAGES * self.number("PRAGMA page_size")?;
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

    fn bytes(&self, pages: &str) -> Result<u64> {
        Ok(self.number(pages)? * self.number("PRAGMA page_size")?)
    }
}
