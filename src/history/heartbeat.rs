//! Tells a writer that is busy from a writer that is stuck in a system call.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

/// When the writer last made progress. Clones share the value.
#[derive(Clone)]
pub struct Heartbeat {
    origin: Instant,
    millis: Arc<AtomicU64>,
}

impl Default for Heartbeat {
    fn default() -> Self {
        Self {
            origin: Instant::now(),
            millis: Arc::default(),
        }
    }
}

impl Heartbeat {
    pub fn beat(&self) {
        self.millis.store(
            self.origin
                .elapsed()
                .as_millis()
                .try_into()
                .unwrap_or(u64::MAX),
            Relaxed,
        );
    }

    /// The time since the last beat.
    pub fn age(&self) -> Duration {
        self.origin
            .elapsed()
            .saturating_sub(Duration::from_millis(self.millis.load(Relaxed)))
    }

    /// Resolves once there has been no beat for `limit`.
    pub async fn stalled(&self, limit: Duration) {
        while let Some(left) = limit.checked_sub(self.age()) {
            tokio::time::sleep(left).await;
        }
    }
}
