//! How long the reflector waits after a failure, and when failures have become a pattern.

use std::time::Duration;

use crate::{k8s::Timing, model::Moment};

/// How often in a row watches may open and soon fail before the next probe makes them prove themselves.
const FLAP_LIMIT: u32 = 4;
/// How often in a row a 410 or an early end of a watch passes without being reported.
const UNREPORTED_LIMIT: u32 = 2;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);

pub struct Backoff {
    timing: Timing,
    /// Attempts since the watches were last stable.
    failures: u32,
    /// Those attempts in which the watches opened.
    flaps: u32,
    /// When stable watches last stopped.
    outage_began: Option<Moment>,
}

impl Backoff {
    pub fn new(timing: Timing) -> Self {
        Self {
            timing,
            failures: 0,
            flaps: 0,
            outage_began: None,
        }
    }

    /// Each list makes a spoke live, so a spoke whose watches never last must not be listed again and again.
    pub fn is_flapping(&self) -> bool {
        self.flaps >= FLAP_LIMIT
    }

    pub fn is_persistent(&self) -> bool {
        self.failures >= UNREPORTED_LIMIT
    }

    pub fn watches_stopped(&mut self, were_stable: bool, now: Moment) {
        if were_stable {
            *self = Self {
                outage_began: Some(now),
                ..Self::new(self.timing)
            };
        } else {
            self.flaps += 1;
        }
    }

    pub fn count_failure(&mut self) {
        self.failures = self.failures.saturating_add(1);
    }

    /// Counts a failure. `retry_after` is what the server asked for.
    pub fn next_delay(&mut self, retry_after: Option<Duration>, now: Moment) -> Duration {
        let delay = self.timing.backoff(
            self.failures,
            self.outage_began.map(|began| now.since(began)),
        );
        self.count_failure();
        delay + retry_after.unwrap_or_default().min(MAX_RETRY_AFTER)
    }
}
