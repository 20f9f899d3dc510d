//! When to run a credential plugin again.

use std::time::Duration;

use crate::k8s::timing::exponential;

/// A plugin is slow and its identity provider may be rate-limited, so a failing plugin ends up running this rarely.
const MAX_BACKOFF: Duration = Duration::from_mins(5);
/// Keeps a plugin that returns expired credentials out of a hot loop.
const MIN_LIFETIME: Duration = Duration::from_secs(5);

/// Counts the runs in a row that gave no credential that the server accepted.
#[derive(Default)]
pub struct PluginBackoff {
    failures: u32,
}

impl PluginBackoff {
    pub fn is_failing(&self) -> bool {
        self.failures > 0
    }

    pub fn reset(&mut self) {
        self.failures = 0;
    }

    /// Counts a failed run, and returns the least time from that run to the next.
    pub fn fail(&mut self) -> Duration {
        self.failures += 1;
        exponential(Duration::from_secs(1), self.failures, MAX_BACKOFF)
    }
}

/// A credential is renewed with a fifth of its lifetime left.
pub fn renew_after(lifetime: Duration) -> Duration {
    (lifetime / 5 * 4).max(MIN_LIFETIME)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plugin_that_keeps_failing_runs_about_twenty_times_in_its_first_hour() {
        let mut backoff = PluginBackoff::default();
        let mut waited = Duration::ZERO;
        let runs = (0..).take_while(|_| {
            waited += backoff.fail();
            waited < Duration::from_hours(1)
        });
        assert!((18..=32).contains(&runs.count()));
        backoff.reset();
        assert!(backoff.fail() <= Duration::from_secs(2));
    }
}
