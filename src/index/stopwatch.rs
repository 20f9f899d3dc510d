use std::time::Duration;

use crate::model::Time;

/// Runs while the spoke is live and exported. Clusters are metered against it, so a lost spoke touches none of them.
#[derive(Debug, Default)]
pub struct Stopwatch {
    elapsed: Duration,
    running_since: Option<Time>,
}

impl Stopwatch {
    pub fn read(&mut self, now: Time) -> Duration {
        if let Some(since) = &mut self.running_since {
            self.elapsed += now.since(*since);
            *since = now;
        }
        self.elapsed
    }

    pub fn run(&mut self, running: bool, now: Time) {
        self.read(now);
        self.running_since = running.then_some(now);
    }

    /// Stops it as of its last reading.
    pub fn abandon(&mut self) {
        self.running_since = None;
    }
}
