//! Measures the time for which a spoke is exported, and proven to be observed. The history counts by the same [`Proof`].
//!
//! Each cluster's availability is measured against its spoke's observed time, so losing a spoke touches none of its clusters.

use std::time::{Duration, Instant};

use super::Proof;
use crate::model::Moment;

#[derive(Clone, Copy, Debug, Default)]
pub struct ObservedTime {
    /// Never goes back.
    pub proven: Duration,
    /// The last proof, while an observed interval goes on.
    proven_until: Option<Instant>,
    exporting: bool,
}

impl ObservedTime {
    /// What it will read if a change at `now` is a proof.
    pub fn reading_at(self, now: Instant) -> Duration {
        let since = self.proven_until.filter(|_| self.exporting);
        self.proven + since.map_or(Duration::ZERO, |since| now.saturating_duration_since(since))
    }

    pub fn note(&mut self, proof: Proof, now: Moment) {
        match proof {
            Proof::Contact(at) => {
                self.proven_until.get_or_insert(now.instant);
                if let Some(at) = now.instant.checked_sub(now.time.since(at)) {
                    self.advance(at);
                }
            }
            Proof::ClusterChanged => self.advance(now.instant),
            Proof::Interrupted => self.proven_until = None,
        }
    }

    fn advance(&mut self, to: Instant) {
        self.proven = self.reading_at(to);
        self.proven_until = self.proven_until.map(|until| until.max(to));
    }

    /// The time before a shard began to export was another shard's to count.
    pub fn set_exporting(&mut self, exporting: bool, now: Instant) {
        if self.exporting != exporting {
            self.exporting = exporting;
            self.proven_until = self.proven_until.map(|_| now);
        }
    }
}
