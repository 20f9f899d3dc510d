//! The survey of rollouts, and its response.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::{BodyV1, convert_all, filter::ObjectFilterV1, objects::KeyV1, same_fields};
use crate::{
    index::{
        FailureKey, Releases, RolloutCounts, RolloutDetail, RolloutQuery, ShardRollouts,
        SpokeRollouts, Upgrade, UpgradeTimes,
    },
    model::{
        AttributeKey, Health, IncidentCause, InternedString, OpenIncident, RolloutKind, SpokeName,
        Time, UpgradeCounts, UpgradeFailure, UpgradeState,
    },
};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RolloutSurveyV1 {
    kinds: Vec<RolloutKind>,
    filter: ObjectFilterV1,
    soak: Duration,
    by: Vec<AttributeKey>,
    version: Option<InternedString>,
    durations: bool,
    times: bool,
    examples: u64,
    incidents: Vec<OpenIncident>,
    releases: Releases,
}

impl From<RolloutQuery> for RolloutSurveyV1 {
    fn from(
        RolloutQuery {
            kinds,
            filter,
            soak,
            by,
            version,
            detail,
            incidents,
            releases,
        }: RolloutQuery,
    ) -> Self {
        let RolloutDetail {
            durations,
            times,
            examples,
        } = detail;
        let incidents = incidents.to_vec();
        Self {
            kinds,
            filter: filter.into(),
            soak,
            by,
            version,
            durations,
            times,
            examples,
            incidents,
            releases,
        }
    }
}

impl From<RolloutSurveyV1> for RolloutQuery {
    fn from(from: RolloutSurveyV1) -> Self {
        let RolloutSurveyV1 {
            kinds,
            filter,
            soak,
            by,
            version,
            durations,
            times,
            examples,
            incidents,
            releases,
        } = from;
        let detail = RolloutDetail {
            durations,
            times,
            examples,
        };
        let incidents = Arc::from(incidents);
        Self {
            kinds,
            filter: filter.into(),
            soak,
            by,
            version,
            detail,
            incidents,
            releases,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct ShardRolloutsV1 {
    releases: Releases,
    spokes: Vec<SpokeRolloutsV1>,
}

impl From<ShardRollouts> for ShardRolloutsV1 {
    fn from(ShardRollouts { releases, spokes }: ShardRollouts) -> Self {
        Self {
            releases,
            spokes: convert_all(spokes),
        }
    }
}

impl From<ShardRolloutsV1> for ShardRollouts {
    fn from(ShardRolloutsV1 { releases, spokes }: ShardRolloutsV1) -> Self {
        Self {
            releases,
            spokes: convert_all(spokes),
        }
    }
}

impl BodyV1 for ShardRolloutsV1 {}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SpokeRolloutsV1 {
    spoke: SpokeName,
    counts_by_version: Vec<(RolloutKind, InternedString, RolloutTallyV1)>,
    unreadable: u64,
    is_operator_unread: bool,
}

impl From<SpokeRollouts> for SpokeRolloutsV1 {
    fn from(
        SpokeRollouts {
            spoke,
            counts_by_version,
            unreadable,
            is_operator_unread,
        }: SpokeRollouts,
    ) -> Self {
        let counts_by_version = counts_by_version
            .into_iter()
            .map(|(kind, version, rollout_counts)| (kind, version, rollout_counts.into()))
            .collect();
        Self {
            spoke,
            counts_by_version,
            unreadable,
            is_operator_unread,
        }
    }
}

impl From<SpokeRolloutsV1> for SpokeRollouts {
    fn from(
        SpokeRolloutsV1 {
            spoke,
            counts_by_version,
            unreadable,
            is_operator_unread,
        }: SpokeRolloutsV1,
    ) -> Self {
        let counts_by_version = counts_by_version
            .into_iter()
            .map(|(kind, version, rollout_counts)| (kind, version, rollout_counts.into()))
            .collect();
        Self {
            spoke,
            counts_by_version,
            unreadable,
            is_operator_unread,
        }
    }
}

/// A fleet has many thousands of these, so they are short. Times are in milliseconds.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RolloutTallyV1 {
    counts: UpgradeCountsV1,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    groups: Vec<(Vec<String>, UpgradeCountsV1)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    causes: Vec<(FailureKey, u64)>,
    in_grace_period: u64,
    older_faults: u64,
    /// The first start, the last start and the last completion.
    span: [Option<u64>; 3],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    durations: Vec<u32>,
    /// The onsets of faults, and then the starts, completions and failures of upgrades.
    times: [Vec<u64>; 4],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    examples: Vec<UpgradeV1>,
}

impl From<RolloutCounts> for RolloutTallyV1 {
    fn from(rollout_counts: RolloutCounts) -> Self {
        let UpgradeTimes {
            started,
            completed,
            failed,
        } = rollout_counts.times;
        Self {
            counts: rollout_counts.counts.into(),
            groups: rollout_counts
                .groups
                .into_iter()
                .map(|(values, counts)| (values, counts.into()))
                .collect(),
            causes: rollout_counts.causes.into_iter().collect(),
            in_grace_period: rollout_counts.in_grace_period,
            older_faults: rollout_counts.older_faults,
            span: [
                rollout_counts.first_start,
                rollout_counts.last_start,
                rollout_counts.last_completion,
            ]
            .map(|time| time.map(Time::millis)),
            durations: rollout_counts.durations,
            times: [rollout_counts.fault_onsets, started, completed, failed]
                .map(|it| it.into_iter().map(Time::millis).collect()),
            examples: convert_all(rollout_counts.examples),
        }
    }
}

impl From<RolloutTallyV1> for RolloutCounts {
    fn from(rollout_counts: RolloutTallyV1) -> Self {
        let [first_start, last_start, last_completion] =
            rollout_counts.span.map(|time| time.map(Time::from_millis));
        let [fault_onsets, started, completed, failed] = rollout_counts
            .times
            .map(|times| times.into_iter().map(Time::from_millis).collect());
        Self {
            counts: rollout_counts.counts.into(),
            groups: rollout_counts
                .groups
                .into_iter()
                .map(|(values, counts)| (values, counts.into()))
                .collect(),
            causes: rollout_counts.causes.into_iter().collect(),
            in_grace_period: rollout_counts.in_grace_period,
            older_faults: rollout_counts.older_faults,
            first_start,
            last_start,
            last_completion,
            durations: rollout_counts.durations,
            fault_onsets,
            times: UpgradeTimes {
                started,
                completed,
                failed,
            },
            examples: convert_all(rollout_counts.examples),
        }
    }
}

/// A state or a failure that a later release adds changes a length, and so is refused instead of being left uncounted.
#[derive(Default, Serialize, Deserialize)]
struct UpgradeCountsV1 {
    states: [u64; 7],
    failures: [u64; 3],
}

same_fields!(UpgradeCounts, UpgradeCountsV1 { states, failures });

#[derive(Serialize, Deserialize)]
struct UpgradeV1 {
    spoke: SpokeName,
    key: KeyV1,
    state: UpgradeState,
    failure: Option<(UpgradeFailure, Time)>,
    started: Option<Time>,
    completed: Option<Time>,
    health: Health,
    paused: bool,
    cause: Option<IncidentCause>,
    incident: Option<InternedString>,
}

impl From<Upgrade> for UpgradeV1 {
    fn from(
        Upgrade {
            spoke,
            key,
            state,
            failure,
            started,
            completed,
            health,
            paused,
            cause,
            incident,
        }: Upgrade,
    ) -> Self {
        Self {
            spoke,
            key: key.into(),
            state,
            failure,
            started,
            completed,
            health,
            paused,
            cause,
            incident,
        }
    }
}

impl From<UpgradeV1> for Upgrade {
    fn from(
        UpgradeV1 {
            spoke,
            key,
            state,
            failure,
            started,
            completed,
            health,
            paused,
            cause,
            incident,
        }: UpgradeV1,
    ) -> Self {
        Self {
            spoke,
            key: key.into(),
            state,
            failure,
            started,
            completed,
            health,
            paused,
            cause,
            incident,
        }
    }
}
