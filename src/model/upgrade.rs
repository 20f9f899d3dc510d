//! How far an object has got towards its target version.

use std::ops::{AddAssign, Index};

use serde::{Deserialize, Serialize};

use super::{Attribute, Kind, string_enum};

string_enum! {
    /// What a rollout upgrades.
    RolloutKind {
        HostedCluster = "HostedCluster",
        NodePool = "NodePool",
        /// HyperShift's operator. It is judged by the clusters on its spoke.
        Operator = "Operator",
    }
}

impl RolloutKind {
    /// The kind of the objects that are counted.
    pub fn objects(self) -> Kind {
        match self {
            Self::HostedCluster | Self::Operator => Kind::HostedCluster,
            Self::NodePool => Kind::NodePool,
        }
    }

    /// The attribute that holds the version.
    pub fn attribute(self) -> Attribute {
        match self {
            Self::HostedCluster | Self::NodePool => Attribute::TargetVersion,
            Self::Operator => Attribute::OperatorVersion,
        }
    }
}

string_enum! {
    /// Worst first.
    UpgradeState {
        Failed = "failed",
        /// It has gone back to a lower version, so the one that it left no longer targets it.
        RolledBack = "rolledBack",
        Unknown = "unknown",
        /// It has a newer fault, in an incident that another factor explains.
        Inconclusive = "inconclusive",
        InProgress = "inProgress",
        Soaking = "soaking",
        Done = "done",
    }
}

string_enum! {
    /// Why an upgrade has failed.
    UpgradeFailure {
        Refused = "refused",
        Stuck = "stuck",
        /// A fault that began after the upgrade did.
        Fault = "fault",
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UpgradeCounts {
    pub states: [u64; UpgradeState::ALL.len()],
    pub failures: [u64; UpgradeFailure::ALL.len()],
}

impl UpgradeCounts {
    pub fn count(&mut self, state: UpgradeState, failure: Option<UpgradeFailure>) {
        self.states[state as usize] += 1;
        if let Some(failure) = failure {
            self.failures[failure as usize] += 1;
        }
    }

    pub fn targeted(&self) -> u64 {
        self.states.iter().sum::<u64>() - self[UpgradeState::RolledBack]
    }

    pub fn failed_by(&self, failure: UpgradeFailure) -> u64 {
        self.failures[failure as usize]
    }
}

impl Index<UpgradeState> for UpgradeCounts {
    type Output = u64;

    fn index(&self, state: UpgradeState) -> &u64 {
        &self.states[state as usize]
    }
}

impl AddAssign for UpgradeCounts {
    fn add_assign(&mut self, other: Self) {
        let sums = self.states.iter_mut().chain(&mut self.failures);
        for (sum, count) in sums.zip(other.states.into_iter().chain(other.failures)) {
            *sum += count;
        }
    }
}
