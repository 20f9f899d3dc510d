//! Says in words when much of a report's time was not observed.

use crate::{
    document::report::AvailabilityDoc,
    model::list_of,
    report::{Piece, Topic},
};

/// With less of its time observed than this, a ratio gets a warning.
const LOW_COVERAGE: f64 = 0.99;
/// How many rows the warning names.
const NAMED_ROWS: usize = 3;

/// The rows of an availability report that were little observed.
#[derive(Default)]
pub struct LowCoverage {
    count: u64,
    /// The coverage and the name of the lowest few, in order.
    lowest: Vec<(f64, String)>,
}

impl LowCoverage {
    pub fn add(&mut self, row: &AvailabilityDoc) {
        // An install or a deletion that was watched is no gap.
        let gaps =
            row.unobserved_seconds - row.absent_seconds - row.provisioning_or_deleting_seconds;
        let all = gaps + row.available_seconds + row.unavailable_seconds;
        let is_low = gaps > (1.0 - LOW_COVERAGE) * all.max(1.0);
        let Some(coverage) = row.coverage.filter(|_| is_low) else {
            return;
        };
        self.count += 1;
        let place = self.lowest.partition_point(|&(lower, _)| lower <= coverage);
        if place < NAMED_ROWS {
            self.lowest.insert(place, (coverage, name(row)));
            self.lowest.truncate(NAMED_ROWS);
        }
    }

    pub fn warning(&self) -> Option<String> {
        let lowest = self.lowest.iter();
        let names: Vec<_> = lowest
            .map(|(coverage, name)| format!("{name} ({}%)", percent(*coverage)))
            .collect();
        (self.count > 0).then(|| {
            format!(
                "low coverage: only a part of the time was observed for {}, and a ratio says nothing of the rest",
                list_of(&names, self.count)
            )
        })
    }
}

fn name(row: &AvailabilityDoc) -> String {
    let Some(key) = &row.key else {
        let path = [
            row.spoke.as_deref(),
            row.namespace.as_deref(),
            row.name.as_deref(),
        ];
        return path.map(Option::unwrap_or_default).join("/");
    };
    let values = key.iter().map(|(key, value)| match value {
        "" => format!("{key}=<none>"),
        value => format!("{key}={value}"),
    });
    values.collect::<Vec<_>>().join(",")
}

fn percent(ratio: f64) -> f64 {
    (ratio * 1000.0).floor() / 10.0
}

/// For how long the objects of a report existed, and how much of that nobody watched, in milliseconds.
#[derive(Default)]
pub struct Gaps {
    present: u128,
    unobserved: u128,
}

impl Gaps {
    pub fn add(&mut self, pieces: &[Piece]) {
        for piece in pieces {
            if piece.state.is_some_and(|state| state.group.is_some()) {
                let length = piece.interval.length().as_millis();
                self.present += length;
                self.unobserved += if piece.is_observed { 0 } else { length };
            }
        }
    }

    pub fn has_objects(&self) -> bool {
        self.present > 0
    }

    pub fn warning(&self, topic: Topic) -> Option<String> {
        let coverage = 1.0 - self.unobserved as f64 / self.present.max(1) as f64;
        (coverage < LOW_COVERAGE).then(|| {
            format!(
                "low coverage: only {}% of the time was observed, so {topic} may be missing",
                percent(coverage)
            )
        })
    }
}
