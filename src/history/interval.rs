//! Intervals of time.

use std::time::Duration;

use crate::model::Time;

/// From the first time up to the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Interval(pub Time, pub Time);

impl Interval {
    pub fn length(self) -> Duration {
        self.1.since(self.0)
    }

    /// Of no length if the two do not overlap.
    pub fn within(self, other: Self) -> Self {
        Self(self.0.max(other.0), self.1.min(other.1))
    }

    /// The parts of this interval that lie in `intervals`, which are sorted and do not overlap.
    pub fn among(self, intervals: &[Self]) -> impl Iterator<Item = Self> {
        let later = &intervals[intervals.partition_point(|interval| interval.1 <= self.0)..];
        later.iter().take_while(move |interval| interval.0 < self.1).map(move |&interval| self.within(interval))
    }
}

/// How much time lies in at least one of `intervals`.
pub fn united(mut intervals: Vec<Interval>) -> Duration {
    intervals.sort_unstable();
    let mut reached = Time::from_millis(0);
    let fresh = |Interval(start, end)| {
        let part = Interval(start.max(reached), end);
        reached = reached.max(end);
        part.length()
    };
    intervals.into_iter().map(fresh).sum()
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn united_intervals_count_each_moment_once(ends in vec((1..60_u64, 1..60_u64), 0..8)) {
            let intervals = ends.iter().map(|&(start, end)| Interval(Time::from_millis(start), Time::from_millis(end)));
            let covered = (1..60).filter(|moment| ends.iter().any(|&(start, end)| (start..end).contains(moment)));
            prop_assert_eq!(united(intervals.collect()).as_millis(), covered.count() as u128);
        }
    }
}
