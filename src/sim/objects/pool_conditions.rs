//! What a NodePool reports in each phase of its life.

use super::conditions::ConditionRow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolPhase {
    /// No node has joined yet.
    Creating,
    Ready,
    /// One more node is on its way.
    ScalingUp,
    /// Scaled to zero on purpose.
    Empty,
    /// Nodes are being replaced for a new configuration.
    Rolling,
    MachineLost,
    Deleting,
}

impl PoolPhase {
    pub const ALL: [Self; 7] = [
        Self::Creating,
        Self::Ready,
        Self::ScalingUp,
        Self::Empty,
        Self::Rolling,
        Self::MachineLost,
        Self::Deleting,
    ];

    pub(super) fn overrides(self) -> [&'static [ConditionRow]; 2] {
        match self {
            Self::Creating => [FIRST_BOOT, MACHINES_COMING],
            Self::Ready | Self::Deleting => [&[], &[]],
            Self::ScalingUp => [MACHINES_COMING, &[]],
            Self::Empty => [EMPTY, &[]],
            Self::Rolling => [ROLLING, &[]],
            Self::MachineLost => [MACHINE_LOST, &[]],
        }
    }
}

#[rustfmt::skip]
pub const HEALTHY: [ConditionRow; 18] = [
    ("AutoscalingEnabled", "False", "AsExpected", ""),
    ("UpdateManagementEnabled", "True", "AsExpected", ""),
    ("ValidReleaseImage", "True", "AsExpected", "The release image is valid"),
    ("ValidArchPlatform", "True", "AsExpected", ""),
    ("ReconciliationActive", "True", "ReconciliationActive", "Reconciling"),
    ("SupportedVersionSkew", "True", "AsExpected", "Close enough to the control plane"),
    ("ValidMachineConfig", "True", "AsExpected", ""),
    ("UpdatingConfig", "False", "AsExpected", ""),
    ("UpdatingVersion", "False", "AsExpected", ""),
    ("ValidGeneratedPayload", "True", "AsExpected", "The payload is generated"),
    ("ReachedIgnitionEndpoint", "True", "AsExpected", ""),
    ("AllMachinesReady", "True", "AsExpected", "All is well"),
    ("AllNodesHealthy", "True", "AsExpected", "All is well"),
    ("ValidPlatformConfig", "True", "AsExpected", "All is well"),
    ("ValidTuningConfig", "True", "AsExpected", ""),
    ("UpdatingPlatformMachineTemplate", "False", "AsExpected", ""),
    ("AutorepairEnabled", "True", "AsExpected", ""),
    ("Ready", "True", "AsExpected", ""),
];

#[rustfmt::skip]
const FIRST_BOOT: &[ConditionRow] = &[
    ("UpdatingConfig", "True", "AsExpected", "Moving to configuration {}"),
    ("UpdatingVersion", "True", "AsExpected", "Moving to the first version"),
    ("ReachedIgnitionEndpoint", "False", "ignitionNotReached", ""),
];

#[rustfmt::skip]
const MACHINES_COMING: &[ConditionRow] = &[
    ("AllMachinesReady", "False", "NotReady,WaitingForInfrastructure", "Machine worker-{} is being created"),
    ("AllNodesHealthy", "False", "InspectionFailed,NodeNotHealthy", "Machine worker-{} has no node yet"),
    ("Ready", "False", "WaitingForAvailableMachines", "Fewer machines are available than wanted"),
];

#[rustfmt::skip]
pub const OVER_QUOTA: &[ConditionRow] = &[
    ("AllMachinesReady", "False", "InstanceProvisionFailed", "Machine worker-{} cannot be created: the account's quota of cores is exceeded"),
];

#[rustfmt::skip]
const EMPTY: &[ConditionRow] = &[
    ("AllMachinesReady", "False", "AsExpected", "The pool wants no machines"),
    ("AllNodesHealthy", "False", "AsExpected", "The pool wants no machines"),
];

#[rustfmt::skip]
const ROLLING: &[ConditionRow] = &[
    ("UpdatingConfig", "True", "AsExpected", "Moving to configuration {}"),
    ("ReachedIgnitionEndpoint", "False", "ignitionNotReached", ""),
];

pub const UPDATING_VERSION: &[ConditionRow] = &[(
    "UpdatingVersion",
    "True",
    "AsExpected",
    "Moving to a new version",
)];

#[rustfmt::skip]
const MACHINE_LOST: &[ConditionRow] = &[
    ("AllMachinesReady", "False", "InstanceTerminated", "The instance of machine worker-{} was terminated"),
    ("AllNodesHealthy", "False", "NodeConditionsFailed", "The node of machine worker-{} stopped reporting"),
    ("Ready", "False", "WaitingForAvailableMachines", "Fewer machines are available than wanted"),
];
