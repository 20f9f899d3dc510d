//! Deletes history that is older than a cutoff, in short steps.

use std::time::Duration;

use anyhow::Result;
use rusqlite::OptionalExtension;

use super::{STEP_ROWS, Store};
use crate::{
    history::{Serial, journal::Write},
    model::{SpokeName, Time},
};

/// What the retention still has to delete.
pub(super) struct Expiry {
    events_before: Time,
    intervals_before: Time,
    held: Option<Vec<SpokeName>>,
    stage: ExpiryStage,
}

#[derive(Clone, Copy)]
enum ExpiryStage {
    Events,
    Intervals,
    Spokes,
}

impl Store {
    /// Has [`Self::upkeep`] delete the events and the intervals that ended before these times. Given the spokes that are
    /// `held`, it also forgets the other spokes that have no observed interval left.
    pub fn expire(
        &mut self,
        events_before: Time,
        intervals_before: Time,
        held: Option<Vec<SpokeName>>,
    ) {
        // An expiry that is under way keeps its stage, so that the later stages are reached on a busy store.
        let stage = self
            .expiry
            .as_ref()
            .map_or(ExpiryStage::Events, |expiry| expiry.stage);
        self.expiry = Some(Expiry {
            events_before,
            intervals_before,
            held,
            stage,
        });
    }

    /// False if nothing is left to expire.
    pub(super) fn expire_step(&mut self) -> Result<bool> {
        let Some(expiry) = self.expiry.take() else {
            return Ok(false);
        };
        let stage = match expiry.stage {
            ExpiryStage::Events
                if self.delete_events(Serial::at(expiry.events_before), STEP_ROWS)? =>
            {
                Some(ExpiryStage::Events)
            }
            // A sweep visits every object, which is of no use for as long as the history is younger than its retention.
            ExpiryStage::Events if expiry.intervals_before < self.extent()?.began.time() => {
                Some(ExpiryStage::Spokes)
            }
            ExpiryStage::Events => self
                .begin_sweep(expiry.intervals_before)
                .map(|()| Some(ExpiryStage::Intervals))?,
            ExpiryStage::Intervals if self.sweep_step()? => Some(ExpiryStage::Intervals),
            ExpiryStage::Intervals | ExpiryStage::Spokes => match &expiry.held {
                Some(held) => (self.release_a_spoke(held)? || self.forget_a_spoke(held)?)
                    .then_some(ExpiryStage::Spokes),
                None => None,
            },
        };
        self.expiry = stage.map(|stage| Expiry { stage, ..expiry });
        Ok(true)
    }

    /// Deletes the oldest events before `cutoff`, at most `limit` of them. True if there were that many.
    pub(super) fn delete_events(&self, cutoff: Serial, limit: u32) -> Result<bool> {
        let last = "SELECT max(serial) FROM (SELECT serial FROM events WHERE serial < ? ORDER BY serial LIMIT ?)";
        let last: Option<Serial> = self
            .db
            .prepare_cached(last)?
            .query_row((cutoff, limit), |row| row.get(0))?;
        let Some(last) = last else { return Ok(false) };
        self.transaction(|| {
            self.run("UPDATE extent SET pruned = max(pruned, ?)", [last])?;
            Ok(self.run("DELETE FROM events WHERE serial <= ?", [last])? == limit as usize)
        })
    }

    /// Ends the intervals of one spoke that an earlier process held, and this one does not. False if there is none.
    ///
    /// `held` may be a little old, so a spoke that was observed lately is left alone.
    fn release_a_spoke(&self, held: &[SpokeName]) -> Result<bool> {
        let find = "SELECT spoke, max(ifnull(counted, finish)) AS last FROM sights
            WHERE spoke IN (SELECT spoke FROM listed EXCEPT SELECT value FROM json_each(?))
            GROUP BY spoke HAVING last < (SELECT alive FROM extent) - 300000";
        let found = self
            .db
            .query_row(find, [serde_json::to_string(held)?], |row| row.try_into());
        let Some::<(SpokeName, Time)>((spoke, last)) = found.optional()? else {
            return Ok(false);
        };
        // Just after the last observed moment, as for any release. An interval that ends while observed is a deletion.
        self.transaction(|| self.apply(&Write::Release(spoke, last + Duration::from_millis(1))))
            .map(|()| true)
    }

    /// Forgets one spoke that is not held and has no observed interval left. False if there is none.
    fn forget_a_spoke(&self, held: &[SpokeName]) -> Result<bool> {
        let find = "SELECT spoke FROM listed UNION SELECT spoke FROM objects
            EXCEPT SELECT spoke FROM sights EXCEPT SELECT value FROM json_each(?)";
        let found = self
            .db
            .query_row(find, [serde_json::to_string(held)?], |row| {
                row.get::<_, SpokeName>(0)
            });
        let Some(spoke) = found.optional()? else {
            return Ok(false);
        };
        self.transaction(|| {
            for object in self.objects_of(&spoke)? {
                self.run("DELETE FROM intervals WHERE object = ?", [object])?;
            }
            self.run("DELETE FROM names WHERE spoke = ?", [&spoke])?;
            self.run("DELETE FROM spoke_attributes WHERE spoke = ?", [&spoke])?;
            self.delete_objects(&spoke).map(|()| true)
        })
    }
}
