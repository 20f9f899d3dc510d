//! Keeps a warning that clients can trigger from filling the log.

use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct LogLimit {
    last_logged: Option<Instant>,
    suppressed: u64,
}

impl LogLimit {
    /// If a warning may be logged now, how many were suppressed since the last one.
    pub fn check(&mut self, now: Instant) -> Option<u64> {
        if self.last_logged.is_some_and(|last| now - last < INTERVAL) {
            self.suppressed += 1;
            return None;
        }
        self.last_logged = Some(now);
        Some(std::mem::take(&mut self.suppressed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_warning_in_ten_seconds_is_logged_with_a_count_of_the_others() {
        let mut limit = LogLimit::default();
        let start = Instant::now();
        let checks =
            [0, 1, 9, 10, 30].map(|second| limit.check(start + Duration::from_secs(second)));
        assert_eq!(checks, [Some(0), None, None, Some(2), Some(0)]);
    }
}
