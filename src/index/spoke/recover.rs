//! Starts again from a snapshot, when a panic may have left an index half updated.

use super::SpokeIndex;
use crate::{
    health::VerdictState,
    index::{Entry, LastKnown, LastKnownObject, SpokeSnapshot},
    model::{Kind, Moment},
};

impl SpokeIndex {
    /// Makes a new index show what `published` does. The next list is compared with that, as after a restart.
    pub fn recover(&mut self, published: &SpokeSnapshot, now: Moment) {
        if let Some(view) = &published.view {
            let entries = Kind::ALL
                .into_iter()
                .flat_map(|kind| view.entries[kind].values());
            let last_known = LastKnown {
                last_contact: published.last_contact,
                objects: entries.map(|entry| last_known(entry)).collect(),
            };
            self.restore(last_known, now);
        }
        self.connection = published.connection.clone();
        self.counters = published.counters.clone();
        self.installs.counts = published.installs.clone();
        self.errors = published.errors;
        self.events = published.events.clone();
    }
}

fn last_known(
    Entry {
        object, verdict, ..
    }: &Entry,
) -> LastKnownObject {
    LastKnownObject {
        object: object.clone(),
        health: verdict.health,
        since: verdict.since,
        underway: verdict.underway,
        state: VerdictState::clone(&verdict.state),
    }
}
