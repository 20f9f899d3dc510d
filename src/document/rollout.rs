//! Rollouts, and the gate's answer.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Coverage, GroupKey, IncidentCauseDoc};
use crate::{
    analysis::rollout::{CauseCount, Decision, FailureShare, Rollout, TimelinePoint},
    index::Upgrade,
    model::{
        Health, InternedString, RolloutKind, SpokeName, Time, UpgradeCounts, UpgradeFailure,
        UpgradeState,
    },
};

/// All objects of one kind that are going to one version, or have reached it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Rollout)]
pub struct RolloutDoc {
    pub kind: RolloutKind,
    /// A release, the digest of an image whose version no object reports, or the operator's version.
    pub target_version: InternedString,
    /// An upgrade is unfinished, or one began or ended in the last day.
    pub active: bool,
    /// When its first upgrade began.
    pub since: Option<Time>,
    /// How many spokes have a targeted object.
    pub spokes: u64,
    #[serde(flatten)]
    pub counts: UpgradeCountsDoc,
    /// `failed` over `targeted`.
    pub failure_rate: Option<f64>,
    pub untouched: UntouchedDoc,
    /// Of the completed upgrades whose start and end are known. An install is no upgrade.
    pub median_seconds: Option<u32>,
    pub p95_seconds: Option<u32>,
    /// Why objects failed, most common first.
    pub causes: Vec<RolloutCauseDoc>,
    /// The factor of the incident that has most of the failures. Empty if none is in an incident.
    pub shared: BTreeMap<String, String>,
    /// With `by`: the counts for each combination of values, ordered by those values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub groups: Option<Vec<RolloutGroupDoc>>,
}

/// `targeted` is the sum of the six counts from `inProgress` to `unknown`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = UpgradeCounts)]
pub struct UpgradeCountsDoc {
    pub targeted: u64,
    pub in_progress: u64,
    pub soaking: u64,
    pub done: u64,
    pub failed: u64,
    /// They have a newer fault, in an incident that another factor explains.
    pub inconclusive: u64,
    /// Their spoke is not live, or their health is unknown.
    pub unknown: u64,
    /// A part of `failed`.
    pub refused: u64,
    /// A part of `failed`.
    pub stuck: u64,
    /// They have gone back from this version to a lower one, so they are not targeted.
    pub rolled_back: u64,
}

/// The objects within the filters that target another version.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Untouched)]
pub struct UntouchedDoc {
    pub total: u64,
    /// Those with a fault that began after the rollout did, and is in no incident.
    pub failed: u64,
    pub failure_rate: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = RolloutCause)]
pub struct RolloutCauseDoc {
    pub failure: UpgradeFailure,
    /// Null for an upgrade that is stuck with no fault.
    pub cause: Option<IncidentCauseDoc>,
    pub count: u64,
    /// The open incident that these objects are members of.
    pub incident: Option<InternedString>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = RolloutGroup)]
pub struct RolloutGroupDoc {
    #[schema(value_type = BTreeMap<String, String>)]
    pub key: GroupKey,
    #[serde(flatten)]
    pub counts: UpgradeCountsDoc,
}

/// One rollout in full.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = RolloutDetail)]
pub struct RolloutDetailDoc {
    #[serde(flatten)]
    pub rollout: RolloutDoc,
    /// From the first upgrade's start until now, by the objects' own timestamps.
    pub timeline: Vec<TimelinePointDoc>,
    /// Objects that are not done, are in a grace period or have an older fault, worst first, and 100 of each state at most.
    pub objects: Vec<UpgradeDoc>,
    #[serde(flatten)]
    pub coverage: Coverage,
}

/// Of the objects that are targeted now, how many had got how far by this time.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = RolloutTimelinePoint)]
pub struct TimelinePointDoc {
    pub time: Time,
    pub started: u64,
    pub completed: u64,
    /// An object that has recovered is not counted.
    pub failed: u64,
}

/// One object's part in a rollout.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Upgrade)]
pub struct UpgradeDoc {
    pub spoke: SpokeName,
    pub namespace: InternedString,
    pub name: InternedString,
    pub state: UpgradeState,
    /// Set in the state `failed`.
    pub failure: Option<UpgradeFailure>,
    pub started: Option<Time>,
    pub completed: Option<Time>,
    pub health: Health,
    pub paused: bool,
    pub cause: Option<IncidentCauseDoc>,
    pub incident: Option<InternedString>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Gate)]
pub struct GateDoc {
    pub decision: Decision,
    /// Sentences for a person, the deciding one first.
    pub reasons: Vec<String>,
    /// Null if nothing targets the version.
    pub rollout: Option<RolloutDoc>,
    #[serde(flatten)]
    pub coverage: Coverage,
}

impl From<UpgradeCounts> for UpgradeCountsDoc {
    fn from(counts: UpgradeCounts) -> Self {
        Self {
            targeted: counts.targeted(),
            in_progress: counts[UpgradeState::InProgress],
            soaking: counts[UpgradeState::Soaking],
            done: counts[UpgradeState::Done],
            failed: counts[UpgradeState::Failed],
            inconclusive: counts[UpgradeState::Inconclusive],
            unknown: counts[UpgradeState::Unknown],
            refused: counts.failed_by(UpgradeFailure::Refused),
            stuck: counts.failed_by(UpgradeFailure::Stuck),
            rolled_back: counts[UpgradeState::RolledBack],
        }
    }
}

impl From<&Rollout> for RolloutDoc {
    fn from(rollout: &Rollout) -> Self {
        let untouched @ FailureShare { failed, total } = rollout.untouched;
        let cause = |CauseCount {
                         failure,
                         cause,
                         incident,
                         count,
                     }| RolloutCauseDoc {
            failure,
            cause: cause.map(Into::into),
            count,
            incident,
        };
        let group = |(values, &counts): (&Vec<InternedString>, &UpgradeCounts)| RolloutGroupDoc {
            key: GroupKey::new(&rollout.by, values.iter().cloned()),
            counts: counts.into(),
        };
        Self {
            kind: rollout.kind,
            target_version: rollout.version.clone(),
            active: rollout.is_active(),
            since: rollout.totals.first_start,
            spokes: rollout.spokes,
            counts: rollout.totals.counts.into(),
            failure_rate: rollout.failures().rate(),
            untouched: UntouchedDoc {
                total,
                failed,
                failure_rate: untouched.rate(),
            },
            median_seconds: rollout.duration_percentile(50),
            p95_seconds: rollout.duration_percentile(95),
            causes: rollout.causes().into_iter().map(cause).collect(),
            shared: rollout.shared().to_map(),
            groups: (!rollout.by.is_empty())
                .then(|| rollout.totals.groups.iter().map(group).collect()),
        }
    }
}

impl RolloutDetailDoc {
    pub fn new(rollout: &Rollout, coverage: Coverage) -> Self {
        let point = |TimelinePoint {
                         time,
                         started,
                         completed,
                         failed,
                     }| TimelinePointDoc {
            time,
            started,
            completed,
            failed,
        };
        let object = |Upgrade {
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
                      }| UpgradeDoc {
            spoke,
            namespace: key.namespace,
            name: key.name,
            state,
            failure: failure.map(|(failure, _)| failure),
            started,
            completed,
            health,
            paused,
            cause: cause.map(Into::into),
            incident,
        };
        Self {
            rollout: rollout.into(),
            timeline: rollout.timeline().into_iter().map(point).collect(),
            objects: rollout.examples().cloned().map(object).collect(),
            coverage,
        }
    }
}
