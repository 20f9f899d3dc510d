//! Deletes history that is older than a cutoff, in short steps.

use anyhow::Result;
use rusqlite::{OptionalExtension, params_from_iter, types::Value};

use super::{STEP_ROWS, Store};
use crate::{
    history::Serial,
    model::{SpokeName, Time},
};

/// What the retention still has to delete.
pub(super) struct Expiry {
    cutoff: Time,
    held: Option<Vec<SpokeName>>,
    stage: ExpiryStage,
}

#[derive(Clone, Copy)]
enum ExpiryStage {
    Events,
    Intervals,
    Spokes,
}

/// A pass that deletes the intervals that ended before `extent.measured_from`. No index has their ends, so it walks
/// the whole table.
pub(super) struct IntervalSweep {
    /// The primary key of the last availability interval that was looked at.
    after: [Value; 4],
}

impl Store {
    /// Has [`Self::upkeep`] delete what ended before `cutoff`. Given the spokes that are `held`, it also forgets the
    /// other spokes that were last observed before `cutoff`.
    pub fn expire(&mut self, cutoff: Time, held: Option<Vec<SpokeName>>) {
        // An expiry that is under way keeps its stage, so that the later stages are reached on a busy store.
        let stage = self.expiry.as_ref().map_or(ExpiryStage::Events, |expiry| expiry.stage);
        self.expiry = Some(Expiry { cutoff, held, stage });
    }

    /// False if nothing is left to expire.
    pub(super) fn expire_step(&mut self) -> Result<bool> {
        let Some(expiry) = self.expiry.take() else { return Ok(false) };
        let stage = match expiry.stage {
            ExpiryStage::Events if self.delete_events(Serial::at(expiry.cutoff), STEP_ROWS)? => {
                Some(ExpiryStage::Events)
            }
            ExpiryStage::Events => self.begin_sweep(expiry.cutoff).map(|()| Some(ExpiryStage::Intervals))?,
            ExpiryStage::Intervals if self.sweep_step()? => Some(ExpiryStage::Intervals),
            ExpiryStage::Intervals | ExpiryStage::Spokes => match &expiry.held {
                Some(held) => self.forget_a_spoke(held)?.then_some(ExpiryStage::Spokes),
                None => None,
            },
        };
        self.expiry = stage.map(|stage| Expiry { stage, ..expiry });
        Ok(true)
    }

    /// Deletes the oldest events before `cutoff`, at most `limit` of them. True if there were that many.
    pub(super) fn delete_events(&self, cutoff: Serial, limit: u32) -> Result<bool> {
        let last = "SELECT max(serial) FROM (SELECT serial FROM events WHERE serial < ? ORDER BY serial LIMIT ?)";
        let last: Option<Serial> = self.db.prepare_cached(last)?.query_row((cutoff, limit), |row| row.get(0))?;
        let Some(last) = last else { return Ok(false) };
        self.transaction(|| {
            self.run("UPDATE extent SET pruned = max(pruned, ?)", [last])?;
            Ok(self.run("DELETE FROM events WHERE serial <= ?", [last])? == limit as usize)
        })
    }

    /// No time before the cutoff counts from here on. Otherwise a long available interval would outlive the outages
    /// around it, and a sweep that is half done would show in the answers.
    pub(super) fn begin_sweep(&mut self, cutoff: Time) -> Result<()> {
        self.run("UPDATE extent SET measured_from = max(measured_from, ?)", [cutoff])?;
        let text = || Value::Text(String::new());
        self.sweep.get_or_insert(IntervalSweep { after: [text(), text(), text(), Value::Integer(0)] });
        Ok(())
    }

    /// False if no sweep is under way.
    pub(super) fn sweep_step(&mut self) -> Result<bool> {
        const KEY: &str = "spoke, namespace, name, start";
        const EXPIRED: &str = "finish < (SELECT measured_from FROM extent)";
        let Some(IntervalSweep { after }) = self.sweep.take() else { return Ok(false) };
        let (later, order) = (format!("({KEY}) > (?, ?, ?, ?)"), format!("ORDER BY {KEY} LIMIT {STEP_ROWS}"));
        let last = format!(
            "SELECT * FROM (SELECT {KEY} FROM stretches WHERE {later} {order})
             ORDER BY 1 DESC, 2 DESC, 3 DESC, 4 DESC LIMIT 1"
        );
        let key = |row: &rusqlite::Row| Ok([row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?]);
        let last = self.db.prepare_cached(&last)?.query_row(params_from_iter(&after), key).optional()?;
        if let Some(last) = last {
            let delete = format!("DELETE FROM stretches WHERE {later} AND ({KEY}) <= (?, ?, ?, ?) AND {EXPIRED}");
            self.run(&delete, params_from_iter(after.iter().chain(&last)))?;
            self.sweep = Some(IntervalSweep { after: last });
            return Ok(true);
        }
        // There are far fewer observed intervals, so each step can search all of them.
        let expired = format!("SELECT spoke, start FROM sights WHERE {EXPIRED} LIMIT {STEP_ROWS}");
        if self.run(&format!("DELETE FROM sights WHERE (spoke, start) IN ({expired})"), [])? == STEP_ROWS as usize {
            self.sweep = Some(IntervalSweep { after });
        } else {
            self.footprint = None;
        }
        Ok(true)
    }

    /// Forgets one spoke that is not held and has no observed interval left. False if there is none.
    fn forget_a_spoke(&self, held: &[SpokeName]) -> Result<bool> {
        let find = "SELECT spoke FROM listed UNION SELECT spoke FROM objects
            EXCEPT SELECT spoke FROM sights EXCEPT SELECT value FROM json_each(?)";
        let found = self.db.query_row(find, [serde_json::to_string(held)?], |row| row.get::<_, SpokeName>(0));
        let Some(spoke) = found.optional()? else { return Ok(false) };
        self.transaction(|| {
            self.run("DELETE FROM stretches WHERE spoke = ?", [&spoke])?;
            self.delete_objects(&spoke).map(|()| true)
        })
    }
}
