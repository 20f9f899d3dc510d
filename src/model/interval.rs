//! Intervals of time.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Time;

/// From the first time up to the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Interval(pub Time, pub Time);

impl Interval {
    pub fn length(self) -> Duration {
        self.1.since(self.0)
    }

    pub fn is_empty(self) -> bool {
        self.0 >= self.1
    }

    /// Empty if the two do not overlap.
    pub fn within(self, other: Self) -> Self {
        Self(self.0.max(other.0), self.1.min(other.1))
    }

    /// The one of `sorted` whose interval holds `time`.
    pub fn find<T>(sorted: &[T], time: Time, interval: impl Fn(&T) -> Self) -> Option<&T> {
        sorted[..sorted.partition_point(|item| interval(item).0 <= time)]
            .last()
            .filter(|item| time < interval(item).1)
    }
}
