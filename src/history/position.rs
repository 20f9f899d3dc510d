//! The position of one reader of the event stream, and the gaps that must be reported to it.

use std::collections::BTreeMap;

use super::{ChangeKind, Cursor, Event, Serial, query::Extent};
use crate::{model::Time, shard::Index};

pub struct StreamPosition {
    pub cursor: Cursor,
    /// The reader came with a `Last-Event-ID`. The process that sent that id may be gone, along with its history.
    resuming: bool,
    /// The shards that do not answer, and since when.
    missing: BTreeMap<Index, Time>,
    /// For each shard, or for the database, the end of the lost events that were already reported.
    reported: BTreeMap<Option<Index>, Serial>,
    gaps: u64,
}

impl StreamPosition {
    pub fn new(cursor: Cursor, resuming: bool) -> Self {
        Self {
            cursor,
            resuming,
            missing: BTreeMap::new(),
            reported: BTreeMap::new(),
            gaps: 0,
        }
    }

    /// The gaps ahead of the cursor that have not been reported yet. The database's extent has no shard.
    pub fn gaps(
        &mut self,
        extents: &[(Option<Index>, Extent)],
        missing: &[Index],
        now: Time,
    ) -> Vec<Event> {
        let position = self.cursor.serial.time();
        let mut gaps = Vec::new();
        for &(shard, Extent { began, pruned, .. }) in extents {
            let lost = if self.resuming {
                pruned.max(began)
            } else {
                pruned
            };
            let reported = self.reported.entry(shard).or_default();
            if lost > self.cursor.serial.max(*reported) {
                *reported = lost;
                let keeper = shard.map_or("the database".into(), |shard| format!("shard {shard}"));
                gaps.push((
                    position,
                    Some(lost.time()),
                    format!("{keeper} no longer has the events of this time"),
                ));
            }
        }
        for (shard, since) in self
            .missing
            .extract_if(.., |shard, _| !missing.contains(shard))
        {
            gaps.push((
                since,
                Some(now),
                format!("shard {shard} answers again; its events meanwhile were not sent"),
            ));
        }
        for &shard in missing {
            self.missing.entry(shard).or_insert_with(|| {
                gaps.push((
                    position,
                    None,
                    format!("shard {shard} does not answer, or cannot save its history; events that only it has are not sent"),
                ));
                position
            });
        }
        self.resuming = false;
        let event = |(from, to, message)| {
            self.gaps += 1;
            let gap = Event::new(ChangeKind::Gap, now, None).spanning(Some(from), to, message);
            Event {
                id: format!("{}-{:x}.{}", self.cursor, now.millis(), self.gaps),
                ..gap
            }
        };
        gaps.into_iter().map(event).collect()
    }
}
