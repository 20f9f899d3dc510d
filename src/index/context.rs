//! What an entry means at one moment. While its spoke is not live, nothing current is known of it.

use std::time::Duration;

use super::{Entry, Snapshot, SpokeSnapshot, StuckAfter};
use crate::model::{Health, Operation, Time};

/// The spoke and the time at which entries are read.
#[derive(Clone, Copy)]
pub struct ViewContext<'a> {
    pub spoke: &'a SpokeSnapshot,
    pub stuck_after: &'a StuckAfter,
    pub now: Time,
    /// The reading of the spoke's stopwatch.
    pub stopwatch: Duration,
}

impl<'a> ViewContext<'a> {
    pub fn new(snapshot: &'a Snapshot, spoke: &'a SpokeSnapshot) -> Self {
        Self {
            spoke,
            stuck_after: &snapshot.stuck_after,
            now: snapshot.now.time,
            stopwatch: spoke.stopwatch_at(snapshot.now),
        }
    }

    /// The entry, unless its spoke is not live.
    pub fn current<'e>(&self, entry: &'e Entry) -> Option<&'e Entry> {
        self.spoke.is_live().then_some(entry)
    }

    pub fn health(&self, entry: &Entry) -> Health {
        self.current(entry).map_or(Health::Unknown, |entry| entry.verdict.health)
    }

    pub fn since(&self, entry: &Entry) -> Time {
        self.current(entry).map_or(self.spoke.last_contact.unwrap_or(self.now), |entry| entry.verdict.since)
    }

    pub fn stuck(&self, entry: &Entry) -> Option<Operation> {
        self.current(entry)?.stuck(self.stuck_after, self.now)
    }
}
