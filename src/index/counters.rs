//! What a spoke's counters and histograms have counted.

use imbl::OrdMap;

use super::Entry;
use crate::model::{Health, Kind, Operation, Text, Time};

/// Upper bounds, in seconds: from a quick deletion to an upgrade that takes a day.
pub const DURATION_BUCKETS: [u32; 12] = [60, 120, 300, 600, 900, 1200, 1800, 2700, 3600, 10_800, 21_600, 86_400];

/// Types are free text, and their series live as long as the spoke.
const MAX_TRANSITION_SERIES: usize = 2048;

#[derive(Clone, Debug)]
pub struct Counters {
    pub transitions: OrdMap<(Kind, Text, &'static str), u64>,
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
        // These start at zero so that `increase` sees the first outage too.
        let headlines = Kind::ALL.into_iter().map(|kind| (kind, kind.headline()));
        let zeros =
            headlines.flat_map(|(kind, type_)| ["True", "False"].map(|status| ((kind, type_.into(), status), 0_u64)));
        Self { transitions: zeros.collect(), durations: OrdMap::new() }
    }
}

impl Counters {
    /// Counts what changed between two states of one object.
    pub(super) fn count(&mut self, before: &Entry, after: Option<&Entry>, now: Time) {
        let kind = before.object.kind();
        if let Some(operation) = finished(before, after) {
            let seconds = now.since(operation.since).as_secs_f64();
            self.durations.entry((kind, operation.operation)).or_default().observe(seconds);
        }
        let Some(after) = after.filter(|_| before.object.unreadable.is_none()) else { return };
        for condition in after.object.conditions.iter() {
            if before.object.conditions.get(&condition.type_).is_some_and(|old| old.status == condition.status) {
                continue;
            }
            let series = (kind, condition.type_.clone(), condition.status_label());
            if self.transitions.len() < MAX_TRANSITION_SERIES || self.transitions.contains_key(&series) {
                *self.transitions.entry(series).or_default() += 1;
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
                && after.verdict.underway.is_none_or(|next| next.operation != underway.operation)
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
