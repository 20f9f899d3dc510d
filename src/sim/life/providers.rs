//! The reasons that each platform's machines go through. Model-labelled from Cluster API's and the providers' source.

/// A machine's reason in `AllMachinesReady` and in `AllNodesHealthy`. An empty one means that it is fine there.
pub type MachineStage = (&'static str, &'static str);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Nodes {
    Machines {
        coming: &'static [MachineStage],
        going: &'static [MachineStage],
    },
    /// The user brings them, and the pool never hears of them.
    UserProvisioned,
    /// There is no pool.
    Karpenter,
}

#[derive(Clone, Copy, Debug)]
pub struct Provider {
    #[cfg_attr(not(test), expect(dead_code))]
    pub name: &'static str,
    /// `spec.platform.type`.
    pub platform: &'static str,
    pub nodes: Nodes,
}

const GOING_V1BETA1: &[MachineStage] = &[
    ("Draining", "Deleting"),
    ("Deleting", "NodeConditionsFailed"),
    ("Deleted", "Deleted"),
];
const GOING_V1BETA2: &[MachineStage] = &[
    ("NotReady", ""),
    ("Deleting", "NodeNotHealthy"),
    ("ObjectDeleted", "NodeDeleted"),
];
const NEW: MachineStage = ("WaitingForInfrastructure", "WaitingForNodeRef");
const BOOTING: MachineStage = ("NotReady", "NodeDoesNotExist");
const REGISTERED: MachineStage = ("NotReady", "NodeNotHealthy");

const fn machines(
    platform: &'static str,
    coming: &'static [MachineStage],
    going: &'static [MachineStage],
) -> Provider {
    Provider {
        name: platform,
        platform,
        nodes: Nodes::Machines { coming, going },
    }
}

#[rustfmt::skip]
pub const PROVIDERS: [Provider; 9] = [
    machines("AWS", &[
        NEW, ("InstanceProvisionStarted", "WaitingForNodeRef"), ("InstanceNotFound", "WaitingForNodeRef"),
        ("InstanceNotReady", "NodeProvisioning"), ("", "NodeProvisioning"), ("", "NodeConditionsFailed"),
    ], GOING_V1BETA1),
    machines("Azure", &[NEW, ("Creating", "InspectionFailed"), ("BootstrapInProgress", "NodeDoesNotExist"), REGISTERED], GOING_V1BETA2),
    machines("GCP", &[NEW, ("NotReady", "InspectionFailed"), BOOTING, REGISTERED], GOING_V1BETA2),
    machines("KubeVirt", &[
        NEW, ("DVPending", "WaitingForNodeRef"), ("DVNotReady", "WaitingForNodeRef"), ("VMNotReady", "WaitingForNodeRef"),
        ("BootstrapFailed", "NodeProvisioning"), ("", "NodeConditionsFailed"),
    ], GOING_V1BETA1),
    machines("Agent", &[
        ("AgentNotYetFound", "WaitingForNodeRef"), ("InstallationNotStarted", "WaitingForNodeRef"),
        ("InstallationInProgress", "WaitingForNodeRef"), ("InstallationInProgress", "NodeConditionsFailed"),
    ], &[("Draining", "Deleting"), ("WaitingExternalHook", "NodeConditionsFailed"), ("Deleted", "Deleted")]),
    machines("OpenStack", &[NEW, ("InstanceNotReady", "InspectionFailed"), BOOTING, REGISTERED], GOING_V1BETA2),
    machines("PowerVS", &[
        ("WaitingForIBMPowerVSImage", "WaitingForNodeRef"), ("InstanceStateUnknown", "InspectionFailed"),
        ("InstanceNotReady", "InspectionFailed"), ("WaitingForNetworkAddress", "InspectionFailed"), BOOTING, REGISTERED,
    ], GOING_V1BETA2),
    Provider { name: "None", platform: "None", nodes: Nodes::UserProvisioned },
    Provider { name: "Karpenter", platform: "AWS", nodes: Nodes::Karpenter },
];
