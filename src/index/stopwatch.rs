//! Measures the time for which a spoke is live and exported.
//!
//! Each cluster's availability is metered against its spoke's stopwatch, so losing a spoke touches none of its clusters.

use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug, Default)]
pub struct Stopwatch {
    elapsed: Duration,
    running_since: Option<Instant>,
}

impl Stopwatch {
    /// Never less than at the last call of [`Self::set_running`].
    pub fn read(self, now: Instant) -> Duration {
        self.elapsed + self.running_since.map_or(Duration::ZERO, |since| now.saturating_duration_since(since))
    }

    pub fn set_running(&mut self, running: bool, now: Instant) {
        *self = Self { elapsed: self.read(now), running_since: running.then_some(now) };
    }
}
