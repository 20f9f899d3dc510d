//! What one stream has sent lately.
//!
//! A stream cannot take an event back. If the copy whose record it sent then freezes, or had not yet written what would
//! have hidden it, the history no longer shows the other copy's record to be a duplicate. So the stream checks for itself.

use foldhash::HashMap;

use super::COPY_LAG;
use crate::{
    history::{Cursor, EventRecord, Fingerprint},
    model::Time,
    shard::Index,
};

/// At least this many events are remembered, and twice as many at most.
const GENERATION: usize = 2048;

#[derive(Default)]
pub struct Sent {
    newer: Generation,
    older: Generation,
}

#[derive(Default)]
struct Generation {
    /// The writer of each watch event, by its identity.
    watched: HashMap<i64, Index>,
    /// The last event on each subject.
    latest: HashMap<i64, Latest>,
}

#[derive(Clone, Copy)]
struct Latest {
    writer: Index,
    time: Time,
    outcome: i64,
    watched: bool,
}

impl Sent {
    /// False if another copy's record of this event has been sent. Otherwise the event counts as sent.
    pub fn admit(&mut self, cursor: Cursor, record: &EventRecord) -> bool {
        if record.event.kind.is_none() {
            return true;
        }
        let Fingerprint {
            subject,
            outcome,
            identity,
            watched,
            ..
        } = record.fingerprint;
        let generations = [&self.newer, &self.older];
        let twin = generations
            .iter()
            .find_map(|sent| sent.watched.get(&identity));
        let latest = generations
            .iter()
            .find_map(|sent| sent.latest.get(&subject));
        // A list and a watch can find the same change.
        let says_the_same = |latest: &Latest| {
            latest.writer != cursor.shard
                && latest.outcome == outcome
                && !(latest.watched && watched)
                && record.event.time.since(latest.time) < COPY_LAG
        };
        if twin.is_some_and(|&writer| writer != cursor.shard) || latest.is_some_and(says_the_same) {
            return false;
        }
        if self.newer.watched.len().max(self.newer.latest.len()) >= GENERATION {
            self.older = std::mem::take(&mut self.newer);
        }
        if watched {
            self.newer.watched.insert(identity, cursor.shard);
        }
        self.newer.latest.insert(
            subject,
            Latest {
                writer: cursor.shard,
                time: record.event.time,
                outcome,
                watched,
            },
        );
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        history::{ChangeKind, Event, Serial},
        model::Kind,
        testing::at,
    };

    /// A writer, a second, the new health, and the resourceVersion if a watch delivered it.
    fn admitted(records: &[(Index, u64, &str, Option<&str>)]) -> Vec<bool> {
        let mut sent = Sent::default();
        let admit = |&(writer, second, to, version): &(Index, u64, &str, Option<&str>)| {
            let event = Event {
                kind: Some(Kind::HostedCluster),
                to: Some(to.into()),
                ..Event::new(ChangeKind::Health, at(second), None)
            };
            let fingerprint = Fingerprint::new(&event, "", version, None);
            let record = EventRecord::new(Serial::at(at(second)), fingerprint, event);
            sent.admit(Cursor::of(writer, &record), &record)
        };
        records.iter().map(admit).collect()
    }

    #[test]
    fn the_other_copys_records_of_sent_events_are_not_sent() {
        let records = [
            (0, 1, "unavailable", Some("1")),
            (0, 1, "healthy", Some("2")),
            (1, 2, "unavailable", Some("1")),
            (1, 90, "healthy", Some("2")),
            (1, 90, "unavailable", Some("3")),
        ];
        assert_eq!(admitted(&records), [true, true, false, false, true]);
    }

    #[test]
    fn a_change_that_a_list_and_a_watch_both_find_is_sent_once() {
        let records = [
            (0, 1, "unavailable", None),
            (1, 2, "unavailable", Some("1")),
            (1, 3, "healthy", Some("2")),
            (1, 4, "unavailable", Some("3")),
            (0, 60, "unavailable", None),
        ];
        assert_eq!(admitted(&records), [true, false, true, true, true]);
    }
}
