//! What a spoke's counters and histograms have counted.

use std::sync::Arc;

use imbl::OrdMap;

use super::Entry;
use crate::model::{Health, InternedString, Kind, Object, Operation, Time};

/// Upper bounds, in seconds: from a quick deletion to an upgrade that takes a day.
pub const DURATION_BUCKETS: [u32; 12] = [
    60, 120, 300, 600, 900, 1200, 1800, 2700, 3600, 10_800, 21_600, 86_400,
];

/// Types are free text, and their series live as long as the spoke.
const MAX_CONDITION_TYPES: usize = 680;

pub const STATUSES: [&str; 3] = ["True", "False", "Unknown"];

#[derive(Clone, Debug)]
pub struct Counters {
    /// For each of [`STATUSES`].
    pub transitions: OrdMap<(Kind, InternedString), [u64; STATUSES.len()]>,
    pub durations: OrdMap<(Kind, Operation), Histogram>,
}

#[derive(Clone, Debug, Default)]
pub struct Histogram {
    /// Cumulative, for each of [`DURATION_BUCKETS`].
    pub buckets: [u64; DURATION_BUCKETS.len()],
    pub count: u64,
    pub sum: f64,
}

impl Default for Counters {
    fn default() -> Self {
        // Every series starts at zero, or `increase` would miss its first step.
        let transitions = Kind::ALL.into_iter().map(|kind| {
            (
                (kind, InternedString::from(kind.headline())),
                [0; STATUSES.len()],
            )
        });
        let operations = Kind::ALL
            .into_iter()
            .flat_map(|kind| Operation::ALL.map(|operation| (kind, operation)));
        Self {
            transitions: transitions.collect(),
            durations: operations.map(|key| (key, Histogram::default())).collect(),
        }
    }
}

impl Counters {
    /// Starts the series of an object's types of condition, unless they exist.
    pub(super) fn start_series(self: &mut Arc<Self>, object: &Object) {
        for series in object
            .conditions
            .iter()
            .map(|condition| (object.kind(), condition.type_.clone()))
        {
            if self.transitions.len() < MAX_CONDITION_TYPES
                && !self.transitions.contains_key(&series)
            {
                Arc::make_mut(self)
                    .transitions
                    .insert(series, [0; STATUSES.len()]);
            }
        }
    }

    /// Counts what changed between two states of one object.
    pub(super) fn count(&mut self, before: &Entry, after: Option<&Entry>, now: Time) {
        let kind = before.object.kind();
        if let Some(operation) = finished(before, after) {
            let seconds = now.since(operation.since).as_secs_f64();
            self.durations
                .entry((kind, operation.operation))
                .or_default()
                .observe(seconds);
        }
        let Some(after) = after.filter(|_| before.object.unreadable.is_none()) else {
            return;
        };
        for (condition, old) in after.object.conditions.beside(&before.object.conditions) {
            if old.is_some_and(|old| old.status == condition.status) {
                continue;
            }
            if let Some(counts) = self.transitions.get_mut(&(kind, condition.type_.clone())) {
                counts[condition.truth().map_or(2, |truth| usize::from(!truth))] += 1;
            }
        }
    }
}

/// The operation that has just run to its end. One that a deletion cut short does not count.
fn finished(before: &Entry, after: Option<&Entry>) -> Option<crate::health::Underway> {
    let underway = before.verdict.underway.filter(|underway| underway.timed)?;
    let done = match after {
        None => underway.operation == Operation::Delete,
        Some(after) => {
            !matches!(after.verdict.health, Health::Deleting | Health::Unknown)
                && after
                    .verdict
                    .underway
                    .is_none_or(|next| next.operation != underway.operation)
        }
    };
    done.then_some(underway)
}

impl Histogram {
    fn observe(&mut self, seconds: f64) {
        for (count, bound) in self.buckets.iter_mut().zip(DURATION_BUCKETS) {
            *count += u64::from(seconds <= f64::from(bound));
        }
        self.count += 1;
        self.sum += seconds;
    }
}
