//! Says in words when much of a report's time was not observed.

use crate::{
    document::report::AvailabilityDoc,
    model::list_at_most,
    report::{Piece, Topic},
};

/// With less of its time observed than this, a ratio gets a warning.
const LOW_COVERAGE: f64 = 0.99;

pub fn low_coverage(rows: &[AvailabilityDoc]) -> Option<String> {
    // An install or a deletion that was watched is no gap.
    let is_low = |row: &&AvailabilityDoc| {
        let gaps =
            row.unobserved_seconds - row.absent_seconds - row.provisioning_or_deleting_seconds;
        gaps > (1.0 - LOW_COVERAGE)
            * (gaps + row.available_seconds + row.unavailable_seconds).max(1.0)
    };
    let mut low: Vec<_> = rows
        .iter()
        .filter(is_low)
        .filter_map(|row| Some((row.coverage?, row)))
        .collect();
    low.sort_by(|a, b| a.0.total_cmp(&b.0));
    let name = |&(coverage, row): &(f64, &AvailabilityDoc)| {
        let values = row.key.iter().flatten().map(|(key, value)| {
            format!("{key}={}", if value.is_empty() { "<none>" } else { value })
        });
        let path: Vec<_> = [
            row.spoke.as_deref(),
            row.namespace.as_deref(),
            row.name.as_deref(),
        ]
        .into_iter()
        .flatten()
        .collect();
        let name = if row.name.is_some() {
            path.join("/")
        } else {
            values.collect::<Vec<_>>().join(",")
        };
        format!("{name} ({}%)", (coverage * 1000.0).floor() / 10.0)
    };
    let names: Vec<_> = low.iter().map(name).collect();
    (!names.is_empty()).then(|| {
        format!(
            "low coverage: only a part of the time was observed for {}, and a ratio says nothing of the rest",
            list_at_most(&names, 3)
        )
    })
}

/// For how long the objects of a report existed, and how much of that nobody watched, in milliseconds.
#[derive(Default)]
pub struct Gaps {
    present: u128,
    unobserved: u128,
}

impl Gaps {
    pub fn count<'p, 's>(&mut self, pieces: &'p [Piece<'s>]) -> &'p [Piece<'s>] {
        for piece in pieces
            .iter()
            .filter(|piece| piece.state.is_some_and(|state| state.group.is_some()))
        {
            let length = piece.interval.length().as_millis();
            self.present += length;
            self.unobserved += if piece.is_observed { 0 } else { length };
        }
        pieces
    }

    pub fn has_objects(&self) -> bool {
        self.present > 0
    }

    pub fn warning(&self, topic: Topic) -> Option<String> {
        let coverage = 1.0 - self.unobserved as f64 / self.present.max(1) as f64;
        let percent = (coverage * 1000.0).floor() / 10.0;
        (coverage < LOW_COVERAGE).then(|| {
            format!(
                "low coverage: only {percent}% of the time was observed, so {topic} may be missing"
            )
        })
    }
}
