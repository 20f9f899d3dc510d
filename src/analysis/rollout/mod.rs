//! Sums up the spokes' counts into one [`Rollout`] for each target version. The [`Gate`] decides on one.

mod gate;
mod reasons;

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc, time::Duration};

pub use gate::{Decision, Gate, GateInput, MaxFailed};

use crate::{
    index::{RolloutCounts, RolloutQuery, SpokeRollouts, Upgrade},
    limits,
    model::{
        AttributeKey, Factor, IncidentCause, InternedString, OpenIncident, RolloutKind, Time,
        UpgradeFailure, UpgradeState, percentile,
    },
};

/// A rollout stays active for this long after an upgrade last began or ended.
const ACTIVE_FOR: Duration = Duration::from_hours(24);
const TIMELINE_STEPS: u32 = 120;

#[derive(Clone, Debug)]
pub struct Rollout {
    pub kind: RolloutKind,
    pub version: InternedString,
    pub by: Vec<AttributeKey>,
    /// Its durations, times and examples are sorted.
    pub totals: RolloutCounts,
    pub spokes: u64,
    pub untouched: FailureShare,
    pub incidents: Arc<[OpenIncident]>,
    pub now: Time,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FailureShare {
    pub failed: u64,
    pub total: u64,
}

impl FailureShare {
    pub fn rate(self) -> Option<f64> {
        (self.total > 0).then(|| self.failed as f64 / self.total as f64)
    }
}

pub struct CauseCount {
    pub failure: UpgradeFailure,
    pub cause: Option<IncidentCause>,
    pub incident: Option<InternedString>,
    pub count: u64,
}

#[derive(Debug, PartialEq)]
pub struct TimelinePoint {
    pub time: Time,
    pub started: u64,
    pub completed: u64,
    pub failed: u64,
}

/// Every version's rollout: the active ones first, then by kind, and then the highest version first.
///
/// If the query was about one version, the others have only their counts.
pub fn sum_up(query: &RolloutQuery, spokes: Vec<SpokeRollouts>, now: Time) -> Vec<Rollout> {
    let mut sums = BTreeMap::<_, (RolloutCounts, u64)>::new();
    for (kind, version, totals) in spokes.into_iter().flat_map(|spoke| spoke.counts_by_version) {
        let (sum, spokes) = sums.entry((kind, version)).or_default();
        *spokes += u64::from(totals.counts.targeted() > 0);
        sum.add(totals);
    }
    let untouched: Vec<_> = sums
        .iter()
        .map(|(key, (totals, _))| {
            let mut share = FailureShare::default();
            for (_, (other, _)) in sums
                .iter()
                .filter(|(other, _)| other.0 == key.0 && other.1 != key.1)
            {
                share.total += other.counts.targeted() - other.counts[UpgradeState::Unknown];
                share.failed += other
                    .fault_onsets
                    .iter()
                    .filter(|&&began| Some(began) >= totals.first_start)
                    .count() as u64;
            }
            share
        })
        .collect();
    let rollouts = sums.into_iter().zip(untouched).map(
        |(((kind, version), (mut totals, spokes)), untouched)| {
            totals.durations.sort_unstable();
            for times in [
                &mut totals.times.started,
                &mut totals.times.completed,
                &mut totals.times.failed,
            ] {
                times.sort_unstable();
            }
            totals
                .examples
                .sort_by(|a, b| (a.state, &a.spoke, &a.key).cmp(&(b.state, &b.spoke, &b.key)));
            Rollout {
                kind,
                version,
                by: query.by.clone(),
                totals,
                spokes,
                untouched,
                incidents: query.incidents.clone(),
                now,
            }
        },
    );
    let mut rollouts: Vec<_> = rollouts
        .filter(|rollout| !rollout.version.is_empty())
        .collect();
    rollouts.sort_by_cached_key(|rollout| {
        (
            !rollout.is_active(),
            rollout.kind,
            Reverse(semver::Version::parse(&rollout.version).ok()),
        )
    });
    rollouts
}

impl Rollout {
    pub fn count(&self, state: UpgradeState) -> u64 {
        self.totals.counts[state]
    }

    pub fn failures(&self) -> FailureShare {
        FailureShare {
            failed: self.count(UpgradeState::Failed),
            total: self.totals.counts.targeted(),
        }
    }

    pub fn is_active(&self) -> bool {
        let RolloutCounts {
            counts,
            last_start,
            last_completion,
            ..
        } = &self.totals;
        let unfinished = [UpgradeFailure::Refused, UpgradeFailure::Stuck]
            .map(|failure| counts.failed_by(failure));
        counts[UpgradeState::InProgress]
            + counts[UpgradeState::Soaking]
            + unfinished.iter().sum::<u64>()
            > 0
            || last_start
                .max(last_completion)
                .is_some_and(|last| self.now.since(last) < ACTIVE_FOR)
    }

    /// In seconds.
    pub fn duration_percentile(&self, percent: usize) -> Option<u32> {
        percentile(&self.totals.durations, percent)
    }

    /// The most common first.
    pub fn causes(&self) -> Vec<CauseCount> {
        let counted = self.totals.causes.clone().into_iter();
        let mut causes: Vec<_> = counted
            .map(|((failure, cause, incident), count)| CauseCount {
                failure,
                cause,
                incident,
                count,
            })
            .collect();
        causes.sort_by_key(|cause| Reverse(cause.count));
        causes
    }

    /// The incident that has the most of its failures.
    pub fn main_incident(&self) -> Option<InternedString> {
        self.causes().into_iter().find_map(|cause| cause.incident)
    }

    /// That incident's factor.
    pub fn shared(&self) -> Factor {
        let incident = self
            .main_incident()
            .and_then(|id| self.incidents.iter().find(|incident| incident.id == id));
        incident
            .map(|incident| incident.membership.factor.clone())
            .unwrap_or_default()
    }

    /// Worst first.
    pub fn examples(&self) -> impl Iterator<Item = &Upgrade> {
        self.totals
            .examples
            .chunk_by(|a, b| a.state == b.state)
            .flat_map(|same| same.iter().take(limits::NAMED_UPGRADES))
    }

    /// Cumulative counts at even steps from the first start until now. A time in our future counts at the last step.
    pub fn timeline(&self) -> Vec<TimelinePoint> {
        let times = &self.totals.times;
        let Some(first) = times.started.first().map(|&first| first.min(self.now)) else {
            return Vec::new();
        };
        let point = |step| {
            let time = first + self.now.since(first) * step / TIMELINE_STEPS;
            let by_then = |times: &[Time]| {
                times.partition_point(|&moment| moment <= time || step == TIMELINE_STEPS) as u64
            };
            let [started, completed, failed] =
                [&times.started, &times.completed, &times.failed].map(|times| by_then(times));
            TimelinePoint {
                time,
                started,
                completed,
                failed,
            }
        };
        (0..=TIMELINE_STEPS).map(point).collect()
    }
}
