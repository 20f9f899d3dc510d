//! Deletes old history, in short steps.

use anyhow::Result;

use super::{STEP_ROWS, connection::Connection, sweep::Sweep};
use crate::{
    history::{Serial, store::Cutoffs},
    model::Time,
};

#[derive(Default)]
pub struct Pruner {
    /// What the retention still has to delete.
    expiry: Option<Cutoffs>,
    sweep: Option<Sweep>,
    /// How many sweeps have ended.
    pub sweeps: u64,
}

impl Pruner {
    pub fn expire(&mut self, cutoffs: Cutoffs) {
        self.expiry = Some(cutoffs);
    }

    /// Deletes some expired events, or else begins the sweep of expired intervals. False if it has done both.
    pub fn expire_step(&mut self, db: &Connection) -> Result<bool> {
        let Some(cutoffs) = self.expiry else {
            return Ok(false);
        };
        if !delete_events(db, Serial::at(cutoffs.events), STEP_ROWS)? {
            self.expiry = None;
            // A sweep visits every object, which is of no use for as long as the history is younger than its retention.
            if cutoffs.intervals >= db.value::<Serial>("SELECT began FROM extent", [])?.time() {
                self.begin_sweep(db, cutoffs.intervals)?;
            }
        }
        Ok(true)
    }

    pub fn is_sweeping(&self) -> bool {
        self.sweep.is_some()
    }

    /// No time before the cutoff counts from here on. Otherwise a long available interval would outlive the outages
    /// around it, and a sweep that is half done would show in the answers.
    pub fn begin_sweep(&mut self, db: &Connection, cutoff: Time) -> Result<()> {
        db.run(
            "UPDATE extent SET measured_from = max(measured_from, ?)",
            [cutoff],
        )?;
        self.sweep.get_or_insert_with(|| Sweep::new(cutoff));
        Ok(())
    }

    /// False if no sweep is under way.
    pub fn sweep_step(&mut self, db: &Connection) -> Result<bool> {
        let Some(sweep) = self.sweep.take() else {
            return Ok(false);
        };
        self.sweep = sweep.step(db)?;
        self.sweeps += u64::from(self.sweep.is_none());
        Ok(true)
    }
}

/// Deletes the oldest events before `cutoff`, at most `limit` of them. True if there were that many.
pub fn delete_events(db: &Connection, cutoff: Serial, limit: u32) -> Result<bool> {
    let last = "SELECT max(serial) FROM (SELECT serial FROM events WHERE serial < ? ORDER BY serial LIMIT ?)";
    let Some::<Serial>(last) = db.value(last, (cutoff, limit))? else {
        return Ok(false);
    };
    db.transact(|| {
        db.run("UPDATE extent SET pruned = max(pruned, ?)", [last])?;
        Ok(db.run("DELETE FROM events WHERE serial <= ?", [last])? == limit as usize)
    })
}
