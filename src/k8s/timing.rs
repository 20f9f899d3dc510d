//! Deadlines and pauses, most of them fractions of `--stale-after`.
//!
//! A break of a third of it must pass unnoticed. The last proof may be a whole watch old when the break begins (3/10),
//! and the attempt in flight when it ends may run to its deadline (1/6) before a pause (1/10): 9/10 in all.

use std::time::Duration;

const LONGEST_PAUSE: Duration = Duration::from_secs(6);
const LONGEST_ANSWER: Duration = Duration::from_secs(6);

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub stale_after: Duration,
    /// Whether even the first probe waits for its watches to settle.
    pub thorough: bool,
}

impl Timing {
    pub fn new(stale_after: Duration) -> Self {
        Self { stale_after, thorough: false }
    }

    /// Watches that last this long show that the trouble is over, and the pauses start small again.
    pub fn settled(self) -> Duration {
        Duration::from_secs((self.stale_after.as_secs() / 10).clamp(1, 3))
    }

    /// How long a watch asks to last. The server ending it on time is what proves a quiet spoke alive.
    pub fn watch_seconds(self) -> u64 {
        // No jitter: watches that end together share one wake-up, which is most of what a quiet spoke costs.
        (self.stale_after.as_secs() * 3 / 10).clamp(1, 240)
    }

    /// How long a small answer may take. While the view still stands, a second try is worth more than patience.
    pub fn answer(self, broken_for: Option<Duration>) -> Duration {
        match broken_for {
            Some(span) if span < self.stale_after / 2 => {
                (self.stale_after / 6).clamp(Duration::from_secs(1), LONGEST_ANSWER)
            }
            _ => LONGEST_ANSWER,
        }
    }

    /// The pause after `failures` in a row: doubling, with jitter.
    pub fn pause(self, failures: u32, broken_for: Option<Duration>) -> Duration {
        let longest = match broken_for {
            Some(span) if span < self.stale_after / 2 => (self.stale_after / 10).min(LONGEST_PAUSE),
            _ => LONGEST_PAUSE,
        };
        let doubled = Duration::from_millis(250) * (1 << failures.min(8));
        doubled.min(longest).mul_f64(0.5 + fastrand::f64() / 2.0)
    }

    /// How often to ask whether resource versions have gone backwards.
    pub fn rewind_check(self) -> Duration {
        self.stale_after.mul_f64(3.0 + fastrand::f64() / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repairs_and_restores_are_noticed_as_soon_as_promised() {
        for stale_after in [2, 3, 30, 600].map(Duration::from_secs) {
            let timing = Timing::new(stale_after);
            for failures in 0..100 {
                // The attempt in flight runs to its deadline, and a pause follows.
                assert!(timing.answer(None) + timing.pause(failures, None) < Duration::from_secs(15));
                // The check waits for the end of a watch.
                assert!(timing.rewind_check() + Duration::from_secs(timing.watch_seconds()) < stale_after * 5);
            }
        }
    }
}
