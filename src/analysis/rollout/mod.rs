//! Sums up the spokes' tallies into one [`Rollout`] for each target version. The [`Gate`] decides on one.

mod gate;
mod reasons;

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc, time::Duration};

pub use gate::{Decision, Gate, GateInput, MaxFailed};

use crate::{
    index::{RolloutSurvey, RolloutTally, SpokeRollouts, Upgrade},
    limits,
    model::{
        AttributeKey, Factor, IncidentCause, OpenIncident, RolloutKind, Text, Time, UpgradeFailure,
        UpgradeState, percentile,
    },
};

/// A rollout stays active for this long after an upgrade last began or ended.
const ACTIVE_FOR: Duration = Duration::from_hours(24);
const TIMELINE_STEPS: u32 = 120;

#[derive(Clone, Debug)]
pub struct Rollout {
    pub kind: RolloutKind,
    pub version: Text,
    pub by: Vec<AttributeKey>,
    /// Its durations, times and examples are sorted.
    pub tally: RolloutTally,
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
    pub incident: Option<Text>,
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
/// If the survey was about one version, the others have only their counts.
pub fn sum_up(survey: &RolloutSurvey, spokes: Vec<SpokeRollouts>, now: Time) -> Vec<Rollout> {
    let mut sums = BTreeMap::<_, (RolloutTally, u64)>::new();
    for (kind, version, tally) in spokes.into_iter().flat_map(|spoke| spoke.tallies) {
        let (sum, spokes) = sums.entry((kind, version)).or_default();
        *spokes += u64::from(tally.counts.targeted() > 0);
        sum.add(tally);
    }
    let untouched: Vec<_> = sums
        .iter()
        .map(|(key, (tally, _))| {
            let mut share = FailureShare::default();
            for (_, (other, _)) in sums
                .iter()
                .filter(|(other, _)| other.0 == key.0 && other.1 != key.1)
            {
                share.total += other.counts.targeted() - other.counts[UpgradeState::Unknown];
                share.failed += other
                    .fault_onsets
                    .iter()
                    .filter(|&&began| Some(began) >= tally.first_start)
                    .count() as u64;
            }
            share
        })
        .collect();
    let rollouts = sums.into_iter().zip(untouched).map(
        |(((kind, version), (mut tally, spokes)), untouched)| {
            tally.durations.sort_unstable();
            for times in [
                &mut tally.times.started,
                &mut tally.times.completed,
                &mut tally.times.failed,
            ] {
                times.sort_unstable();
            }
            tally
                .examples
                .sort_by(|a, b| (a.state, &a.spoke, &a.key).cmp(&(b.state, &b.spoke, &b.key)));
            Rollout {
                kind,
                version,
                by: survey.by.clone(),
                tally,
                spokes,
                untouched,
                incidents: survey.incidents.clone(),
                now,
            }
        },
    );
    let mut rollouts: Vec<_> = rollouts
        .filter(|rollout| !rollout.version.is_empty())
        .collect();
    rollouts.sort_by_cached_key(|it| {
        (
            !it.is_active(),
            it.kind,
            Reverse(semver::Version::parse(&it.version).ok()),
        )
    });
    rollouts
}

impl Rollout {
    pub fn count(&self, state: UpgradeState) -> u64 {
        self.tally.counts[state]
    }

    pub fn failures(&self) -> FailureShare {
        FailureShare {
            failed: self.count(UpgradeState::Failed),
            total: self.tally.counts.targeted(),
        }
    }

    pub fn is_active(&self) -> bool {
        let RolloutTally {
            counts,
            last_start,
            last_completion,
            ..
        } = &self.tally;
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
        percentile(&self.tally.durations, percent)
    }

    /// The most common first.
    pub fn causes(&self) -> Vec<CauseCount> {
        let counted = self.tally.causes.clone().into_iter();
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
    pub fn main_incident(&self) -> Option<Text> {
        self.causes().into_iter().find_map(|cause| cause.incident)
    }

    /// That incident's factor.
    pub fn shared(&self) -> Factor {
        let incident = self
            .main_incident()
            .and_then(|id| self.incidents.iter().find(|it| it.id == id));
        incident
            .map(|incident| incident.membership.factor.clone())
            .unwrap_or_default()
    }

    /// Worst first.
    pub fn examples(&self) -> impl Iterator<Item = &Upgrade> {
        self.tally
            .examples
            .chunk_by(|a, b| a.state == b.state)
            .flat_map(|same| same.iter().take(limits::NAMED_UPGRADES))
    }

    /// Cumulative counts at even steps from the first start until now. A time in our future counts at the last step.
    pub fn timeline(&self) -> Vec<TimelinePoint> {
        let times = &self.tally.times;
        let Some(first) = times.started.first().map(|&first| first.min(self.now)) else {
            return Vec::new();
        };
        let point = |step| {
            let time = first + self.now.since(first) * step / TIMELINE_STEPS;
            let by_then = |times: &[Time]| {
                times.partition_point(|&it| it <= time || step == TIMELINE_STEPS) as u64
            };
            let [started, completed, failed] =
                [&times.started, &times.completed, &times.failed].map(|it| by_then(it));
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
