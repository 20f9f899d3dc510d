//! Sums up for how long clusters served, were down and by whose fault, or were not observed.

use std::{collections::BTreeMap, ops::AddAssign, time::Duration};

use super::{Group, ObjectName, Piece};
use crate::model::{Health, InternedString, Interval, Owner, Time};

const MINUTE: Duration = Duration::from_mins(1);
const HOUR: Duration = Duration::from_hours(1);
const DAY: Duration = Duration::from_hours(24);
/// The most periods that a range is split into, unless it takes more weeks.
const PERIODS: u32 = 100;

/// The time of some clusters. All of it is within one range.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TimeSums {
    /// For which they existed and matched, be it observed or not.
    pub present: Duration,
    pub provisioning_or_deleting: Duration,
    pub available: Duration,
    pub unavailable: Duration,
    /// This, `by_owner` and `unattributed` add up to `unavailable`.
    pub silenced: Duration,
    pub by_owner: [Duration; Owner::ALL.len()],
    pub unattributed: Duration,
    /// The part of `unattributed` of which format 1 did not record whether it was silenced.
    pub unrecorded: Duration,
}

impl TimeSums {
    fn of(piece: &Piece, length: Duration) -> Self {
        let mut sums = Self {
            present: length,
            ..Self::default()
        };
        let Some(status) = piece
            .state
            .filter(|_| piece.is_observed)
            .map(|state| &state.status)
        else {
            return sums;
        };
        match status.available {
            Some(true) => sums.available = length,
            Some(false) => {
                sums.unavailable = length;
                match (
                    status.silenced,
                    status.cause.as_ref().and_then(|cause| cause.owner),
                ) {
                    (Some(true), _) => sums.silenced = length,
                    (_, Some(owner)) => sums.by_owner[owner as usize] = length,
                    (Some(false), None) => sums.unattributed = length,
                    (None, None) => {
                        sums.unattributed = length;
                        sums.unrecorded = length;
                    }
                }
            }
            None if matches!(status.health, Some(Health::Provisioning | Health::Deleting)) => {
                sums.provisioning_or_deleting = length;
            }
            None => {}
        }
        sums
    }

    pub fn observed(&self) -> Duration {
        self.available + self.unavailable
    }
}

impl AddAssign for TimeSums {
    fn add_assign(&mut self, other: Self) {
        self.present += other.present;
        self.provisioning_or_deleting += other.provisioning_or_deleting;
        self.available += other.available;
        self.unavailable += other.unavailable;
        self.silenced += other.silenced;
        for (sum, time) in self.by_owner.iter_mut().zip(other.by_owner) {
            *sum += time;
        }
        self.unattributed += other.unattributed;
        self.unrecorded += other.unrecorded;
    }
}

/// One cluster, or a group of them.
#[derive(Clone, Debug, Default)]
pub struct AvailabilityRow {
    pub clusters: u32,
    pub sums: TimeSums,
}

impl AvailabilityRow {
    fn add(&mut self, sums: TimeSums) {
        self.clusters += 1;
        self.sums += sums;
    }
}

#[derive(Default)]
pub struct AvailabilityReport {
    /// Without keys to group by: each cluster with its latest id, in order.
    pub clusters: Vec<(ObjectName, InternedString, AvailabilityRow)>,
    pub groups: BTreeMap<Group, Box<AvailabilityRow>>,
    pub totals: AvailabilityRow,
    /// The totals again, for each hour, day or week.
    pub periods: Vec<(Interval, TimeSums)>,
}

impl AvailabilityReport {
    pub fn with_periods(range: Interval) -> Self {
        let steps = [MINUTE, MINUTE * 10, HOUR, DAY];
        let step = steps
            .into_iter()
            .find(|&step| range.length() <= step * PERIODS)
            .unwrap_or(DAY * 7);
        let grid = step.min(DAY).as_millis() as u64;
        let starts = std::iter::successors(
            Some(Time::from_millis(range.0.millis() / grid * grid)),
            |&start| Some(start + step),
        );
        let periods = starts
            .take_while(|&start| start < range.1)
            .map(|start| Interval(start, start + step).within(range));
        Self {
            periods: periods
                .map(|period| (period, TimeSums::default()))
                .collect(),
            ..Self::default()
        }
    }

    /// A cluster counts in each group that it was in, for the time that it was in it.
    pub fn add(&mut self, name: &ObjectName, pieces: &[Piece]) {
        let mut by_group = BTreeMap::<&Group, TimeSums>::new();
        let mut id = None;
        for (piece, state) in pieces
            .iter()
            .filter_map(|piece| Some((piece, piece.state?)))
        {
            let Some(group) = &state.group else { continue };
            *by_group.entry(group).or_default() += TimeSums::of(piece, piece.interval.length());
            id = state.id.present().or(id);
            let first = self
                .periods
                .partition_point(|(period, _)| period.1 <= piece.interval.0);
            for (period, sums) in self.periods[first..]
                .iter_mut()
                .take_while(|(period, _)| period.0 < piece.interval.1)
            {
                *sums += TimeSums::of(piece, period.within(piece.interval).length());
            }
        }
        self.totals.clusters += u32::from(!by_group.is_empty());
        for (group, sums) in by_group {
            self.totals.sums += sums;
            if group.is_empty() {
                self.clusters.push((
                    name.clone(),
                    id.take().unwrap_or_default(),
                    AvailabilityRow { clusters: 1, sums },
                ));
            } else {
                self.groups.entry(group.clone()).or_default().add(sums);
            }
        }
    }
}
