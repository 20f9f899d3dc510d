//! Where one reader of the stream has got to, and what it must be told that it missed.

use std::collections::BTreeMap;

use super::{ChangeKind, Cursor, Event, Serial, query::Extent};
use crate::{model::Time, shard::Index};

pub struct StreamPosition {
    pub cursor: Cursor,
    /// It has read from a process that may have gone since, with a history that was only in memory.
    resuming: bool,
    /// The shards that do not answer, and since when.
    missing: BTreeMap<Index, Time>,
    /// How far each shard's history was said to be lost.
    told: BTreeMap<Index, Serial>,
    gaps: u64,
}

impl StreamPosition {
    pub fn new(cursor: Cursor, resuming: bool) -> Self {
        Self { cursor, resuming, missing: BTreeMap::new(), told: BTreeMap::new(), gaps: 0 }
    }

    /// The gaps ahead of the cursor that the reader has not been told of.
    pub fn gaps(&mut self, extents: &[(Index, Extent)], missing: &[Index], now: Time) -> Vec<Event> {
        let here = self.cursor.serial.time();
        let mut gaps = Vec::new();
        for &(shard, Extent { began, pruned, .. }) in extents {
            let lost = if self.resuming { pruned.max(began) } else { pruned };
            let told = self.told.entry(shard).or_default();
            if lost > self.cursor.serial.max(*told) {
                *told = lost;
                gaps.push((here, Some(lost.time()), format!("shard {shard} no longer has the events of this time")));
            }
            if let Some(since) = self.missing.remove(&shard) {
                gaps.push((
                    since,
                    Some(now),
                    format!("shard {shard} answers again; its events meanwhile were not sent"),
                ));
            }
        }
        for &shard in missing {
            self.missing.entry(shard).or_insert_with(|| {
                gaps.push((here, None, format!("shard {shard} does not answer; events that only it has are not sent")));
                here
            });
        }
        self.resuming = false;
        let event = |(from, to, message)| {
            self.gaps += 1;
            let gap = Event::new(ChangeKind::Gap, now, None).spanning(Some(from), to, message);
            Event { id: format!("{}-{:x}.{}", self.cursor, now.millis(), self.gaps), ..gap }
        };
        gaps.into_iter().map(event).collect()
    }
}
