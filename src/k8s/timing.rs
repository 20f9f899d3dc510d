//! Timeouts and retry delays. Most are fractions of `--stale-after`.
//!
//! An outage shorter than a third of `--stale-after` must not lose a spoke. When the outage begins, the last contact
//! may be a whole watch old (3/10). When it ends, the next request is at most one retry interval away (1/6), and that
//! request's watch proves contact a second later. So the budget is about 5/6. A slow server adds its latency twice:
//! once before the outage, and once to resume.

use std::time::Duration;

const MAX_RETRY_INTERVAL: Duration = Duration::from_secs(6);

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub stale_after: Duration,
    /// Whether even the first probe waits until its watches are stable, as `fleetwatch check` does.
    pub thorough: bool,
}

impl Timing {
    pub fn new(stale_after: Duration) -> Self {
        Self {
            stale_after,
            thorough: false,
        }
    }

    /// Watches that have been open for this long are stable, and the backoff starts again from the beginning.
    pub fn stable_after(self) -> Duration {
        Duration::from_secs((self.stale_after.as_secs() / 10).clamp(1, 3))
    }

    /// A watch's `timeoutSeconds`. When the server ends a watch on time, that proves contact with a quiet spoke.
    pub fn watch_timeout(self) -> Duration {
        // No jitter: watches that end together share one wake-up, which is most of what a quiet spoke costs.
        Duration::from_secs((self.stale_after.as_secs() * 3 / 10).clamp(1, 240))
    }

    /// How long a server may take to begin its response. Priority and Fairness may queue any request for 15 s, and
    /// the API server itself gives up after 60 s.
    pub fn response_timeout(self) -> Duration {
        (self.stale_after / 3 * 2).clamp(Duration::from_secs(20), Duration::from_secs(60))
    }

    /// How long to wait for an overdue response, or an overdue end of a watch, before sending another request.
    pub fn retry_interval(self) -> Duration {
        (self.stale_after / 6).clamp(Duration::from_secs(1), MAX_RETRY_INTERVAL)
    }

    /// The delay after `failures` in a row: exponential, with jitter. It stays short while the outage may still be
    /// brief enough to pass unnoticed.
    pub fn backoff(self, failures: u32, outage: Option<Duration>) -> Duration {
        let longest = match outage {
            Some(outage) if outage < self.stale_after / 3 => {
                (self.stale_after / 6).min(MAX_RETRY_INTERVAL)
            }
            _ => MAX_RETRY_INTERVAL,
        };
        exponential(Duration::from_millis(250), failures, longest)
    }

    /// How often to check whether resourceVersions have gone backwards.
    pub fn restore_check_interval(self) -> Duration {
        self.stale_after.mul_f64(3.0 + fastrand::f64() / 2.0)
    }
}

/// `first`, doubled for each failure up to `longest`. Jitter takes off up to half.
pub fn exponential(first: Duration, failures: u32, longest: Duration) -> Duration {
    (first * (1 << failures.min(16)))
        .min(longest)
        .mul_f64(0.5 + fastrand::f64() / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repairs_and_restores_are_noticed_as_soon_as_the_docs_say() {
        for stale_after in [2, 3, 30, 600].map(Duration::from_secs) {
            let timing = Timing::new(stale_after);
            for failures in 0..100 {
                // The last request was sent just before the repair, and a backoff follows it.
                assert!(
                    timing.retry_interval() + timing.backoff(failures, None)
                        < Duration::from_secs(15)
                );
                // The check waits for the end of a watch.
                assert!(timing.restore_check_interval() + timing.watch_timeout() < stale_after * 5);
            }
        }
    }

    #[test]
    fn a_request_outlasts_the_queue_of_priority_and_fairness_whatever_stale_after_is() {
        for stale_after in [2, 30, 600].map(Duration::from_secs) {
            assert!(Timing::new(stale_after).response_timeout() > Duration::from_secs(15));
        }
    }
}
