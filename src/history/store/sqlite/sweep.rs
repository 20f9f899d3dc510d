//! Deletes the intervals that ended before a cutoff, and what only they referred to, in short steps.

use anyhow::Result;
use rusqlite::{OptionalExtension, params_from_iter};

use super::{STEP_ROWS, connection::Connection};
use crate::model::Time;

/// What it costs to visit one object, in rows.
const VISIT_ROWS: usize = 10;

/// No index has the intervals' ends, so a sweep visits every object.
pub struct Sweep {
    cutoff: Time,
    /// The key in `names` of the last object that is done. `None` once all are.
    after: Option<[String; 4]>,
}

impl Sweep {
    pub fn new(cutoff: Time) -> Self {
        Self {
            cutoff,
            after: Some(Default::default()),
        }
    }

    /// Returns what is left of it.
    pub fn step(self, db: &Connection) -> Result<Option<Self>> {
        let Self { cutoff, after } = self;
        Ok(match after {
            Some(after) => Some(Self {
                cutoff,
                after: db.transact(|| sweep_objects(db, after, cutoff))?,
            }),
            None => sweep_others(db, cutoff)?.then_some(Self {
                cutoff,
                after: None,
            }),
        })
    }
}

/// Returns the last object that is done, unless it is the last of all.
fn sweep_objects(
    db: &Connection,
    mut after: [String; 4],
    cutoff: Time,
) -> Result<Option<[String; 4]>> {
    const KEY: &str = "kind, spoke, namespace, name";
    let next = format!(
        "SELECT {KEY}, object FROM names WHERE ({KEY}) > (?, ?, ?, ?) ORDER BY {KEY} LIMIT 1"
    );
    let delete = "DELETE FROM intervals WHERE object = ?1 AND start IN
            (SELECT start FROM intervals WHERE object = ?1 AND start < ?2 AND finish < ?2 LIMIT ?3)";
    // What is left from before the cutoff is one interval that lasts beyond it, and still needs its documents.
    let keep = "UPDATE documents SET used = max(?2, coalesce(finish, (SELECT max(finish) FROM sights WHERE spoke = ?3), 0))
            FROM intervals WHERE object = ?1 AND start < ?2 AND id IN (status, attributes, identity) AND used < ?2";
    let forget = format!(
        "DELETE FROM names WHERE ({KEY}) = (?, ?, ?, ?) AND NOT EXISTS (SELECT 1 FROM intervals WHERE object = names.object)"
    );
    let mut budget = STEP_ROWS as usize;
    while budget > 0 {
        let read = |row: &rusqlite::Row| {
            Ok((
                [row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?],
                row.get(4)?,
            ))
        };
        let found = db
            .prepare_cached(&next)?
            .query_row(params_from_iter(&after), read)
            .optional()?;
        let Some::<([String; 4], i64)>((key, object)) = found else {
            return Ok(None);
        };
        budget -= db.run(delete, (object, cutoff, budget as i64))?;
        if budget > 0 {
            db.run(keep, (object, cutoff, &key[1]))?;
            db.run(&forget, params_from_iter(&key))?;
            (after, budget) = (key, budget.saturating_sub(VISIT_ROWS));
        }
    }
    Ok(Some(after))
}

/// These tables are far smaller, so each step can search all of one. False if nothing is left.
fn sweep_others(db: &Connection, cutoff: Time) -> Result<bool> {
    let deletions = [
            "DELETE FROM documents WHERE id IN (SELECT id FROM documents WHERE used < ? LIMIT ?)",
            "DELETE FROM sights WHERE (spoke, start) IN (SELECT spoke, start FROM sights WHERE ifnull(counted, finish) < ? LIMIT ?)",
            "DELETE FROM spoke_attributes WHERE (spoke, start) IN (SELECT spoke, start FROM spoke_attributes AS old
                WHERE start < (SELECT max(start) FROM spoke_attributes WHERE spoke = old.spoke AND start < ?) LIMIT ?)",
"DELETE FROM spoke_attributes WHERE (spoke, start) IN (SELECT spoke, start FROM spoke_attributes AS old
         WHERE start < ? AND spoke NOT IN (SELECT spoke FROM listed UNION SELECT spoke FROM sights) LIMIT ?)",
];
    for delete in deletions {
        if db.run(delete, (cutoff, STEP_ROWS))? == STEP_ROWS as usize {
            return Ok(true);
        }
    }
    Ok(false)
}
