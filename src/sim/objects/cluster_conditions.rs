//! What a HostedCluster reports in each phase of its life.

use super::conditions::ConditionRow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClusterPhase {
    /// Installing: there is no load balancer yet.
    AwaitingInfrastructure,
    /// Installing: etcd is starting.
    AwaitingEtcd,
    /// Installing: the control plane serves, and the first workers are joining.
    AwaitingWorkers,
    Ready,
    /// Entering this phase moves the cluster to the next release.
    Upgrading,
    EtcdDown,
    ApiServerDown,
    ReplicasMissing,
    OperatorFailing,
    Deleting,
}

impl ClusterPhase {
    pub const FAULTS: [Self; 4] = [
        Self::EtcdDown,
        Self::ApiServerDown,
        Self::ReplicasMissing,
        Self::OperatorFailing,
    ];

    pub const ALL: [Self; 10] = [
        Self::AwaitingInfrastructure,
        Self::AwaitingEtcd,
        Self::AwaitingWorkers,
        Self::Ready,
        Self::Upgrading,
        Self::EtcdDown,
        Self::ApiServerDown,
        Self::ReplicasMissing,
        Self::OperatorFailing,
        Self::Deleting,
    ];

    pub(super) fn has_served(self) -> bool {
        !matches!(self, Self::AwaitingInfrastructure | Self::AwaitingEtcd)
    }

    pub(super) fn is_installing(self) -> bool {
        !self.has_served() || self == Self::AwaitingWorkers
    }

    pub(super) fn overrides(self) -> [&'static [ConditionRow]; 3] {
        match self {
            Self::AwaitingInfrastructure => [NO_INFRASTRUCTURE, NO_CONTROL_PLANE, NO_WORKERS],
            Self::AwaitingEtcd => [&[], NO_CONTROL_PLANE, NO_WORKERS],
            Self::AwaitingWorkers => [&[], &[], NO_WORKERS],
            Self::Ready | Self::Deleting => [&[], &[], &[]],
            Self::Upgrading => [UPGRADING, &[], &[]],
            Self::EtcdDown => [ETCD_DOWN, API_SERVER_DOWN, &[]],
            Self::ApiServerDown => [API_SERVER_DOWN, &[], &[]],
            Self::ReplicasMissing => [REPLICAS_MISSING, &[], &[]],
            Self::OperatorFailing => [OPERATOR_FAILING, &[], &[]],
        }
    }
}

#[rustfmt::skip]
pub const HEALTHY: [ConditionRow; 30] = [
    ("ClusterVersionAvailable", "True", "FromClusterVersion", "The release is applied"),
    ("ClusterVersionSucceeding", "True", "FromClusterVersion", ""),
    ("ClusterVersionProgressing", "False", "FromClusterVersion", "At the desired release"),
    ("ClusterVersionReleaseAccepted", "True", "PayloadLoaded", "The payload is loaded"),
    ("ClusterVersionUpgradeable", "True", "FromClusterVersion", ""),
    ("Degraded", "False", "AsExpected", "Nothing is degraded"),
    ("EtcdAvailable", "True", "QuorumAvailable", ""),
    ("KubeAPIServerAvailable", "True", "AsExpected", "The deployment is available"),
    ("InfrastructureReady", "True", "AsExpected", "All is well"),
    ("ExternalDNSReachable", "True", "AsExpected", "All is well"),
    ("ValidHostedControlPlaneConfiguration", "True", "AsExpected", "The configuration is valid"),
    ("ValidReleaseInfo", "True", "AsExpected", "All is well"),
    ("ValidIDPConfiguration", "True", "IDPConfigurationValid", "The providers are valid"),
    ("HostedClusterRestoredFromBackup", "Unknown", "StatusUnknown", "Not reported"),
    ("DataPlaneConnectionAvailable", "True", "AsExpected", "All is well"),
    ("ControlPlaneConnectionAvailable", "True", "AsExpected", "All is well"),
    ("EtcdBackupSucceeded", "Unknown", "StatusUnknown", "Not reported"),
    ("ConfigOperatorReconciliationSucceeded", "True", "AsExpected", "All is well"),
    ("AutoNodeEnabled", "False", "AutoNodeNotConfigured", "Not configured"),
    ("Available", "True", "AsExpected", "The control plane is available"),
    ("ValidConfiguration", "True", "AsExpected", "The configuration is valid"),
    ("SupportedHostedCluster", "True", "AsExpected", "The operator supports it"),
    ("ValidProxyConfiguration", "True", "AsExpected", "No proxy is configured"),
    ("IgnitionEndpointAvailable", "True", "AsExpected", "The deployment is available"),
    ("ReconciliationActive", "True", "AsExpected", "Reconciling"),
    ("ValidReleaseImage", "True", "AsExpected", "The image is valid"),
    ("Progressing", "False", "AsExpected", "At the expected version"),
    ("PlatformCredentialsFound", "True", "AsExpected", "The credentials are present"),
    ("ReconciliationSucceeded", "True", "ReconciliatonSucceeded", "The last pass succeeded"),
    ("ClusterVersionRetrievedUpdates", "True", "AsExpected", ""),
];

#[rustfmt::skip]
pub const PAUSED: &[ConditionRow] = &[
    ("ReconciliationActive", "False", "ReconciliationPaused", "Paused until pausedUntil is removed"),
    ("Progressing", "False", "Blocked", "Reconciliation is paused"),
];

#[rustfmt::skip]
const NO_INFRASTRUCTURE: &[ConditionRow] = &[
    ("InfrastructureReady", "False", "WaitingOnInfrastructureReady", "Load balancer lb-{} has no address yet"),
    ("EtcdAvailable", "Unknown", "StatusUnknown", ""),
    ("Available", "False", "WaitingOnInfrastructureReady", "The infrastructure is not ready"),
];

#[rustfmt::skip]
const NO_CONTROL_PLANE: &[ConditionRow] = &[
    ("EtcdAvailable", "False", "EtcdWaitingForQuorum", "0 of 3 members are ready"),
    ("KubeAPIServerAvailable", "False", "NotFound", "The deployment does not exist yet"),
    ("Available", "False", "KubeconfigWaitingForCreate", "There is no kubeconfig yet"),
    ("IgnitionEndpointAvailable", "False", "NotFound", "The deployment does not exist yet"),
    ("ClusterVersionAvailable", "Unknown", "StatusUnknown", "Not reported"),
    ("ClusterVersionSucceeding", "Unknown", "StatusUnknown", "Not reported"),
    ("ClusterVersionProgressing", "Unknown", "StatusUnknown", "Not reported"),
];

#[rustfmt::skip]
const NO_WORKERS: &[ConditionRow] = &[
    ("ClusterVersionAvailable", "False", "FromClusterVersion", ""),
    ("ClusterVersionSucceeding", "False", "ClusterOperatorsNotAvailable", "console, dns, ingress and monitoring are not available"),
    ("ClusterVersionProgressing", "True", "ClusterOperatorsNotAvailable", "Applying the first release"),
    ("DataPlaneConnectionAvailable", "Unknown", "NoWorkerNodesAvailable", "There are no workers"),
    ("ControlPlaneConnectionAvailable", "Unknown", "NoWorkerNodesAvailable", "There are no workers"),
];

#[rustfmt::skip]
const UPGRADING: &[ConditionRow] = &[
    ("ClusterVersionProgressing", "True", "FromClusterVersion", "Applying the new release: waiting on kube-apiserver-{}"),
    ("ClusterVersionUpgradeable", "False", "UpdateInProgress", "An update is under way"),
    ("Degraded", "True", "UnavailableReplicas", "kube-apiserver lacks a replica"),
];

#[rustfmt::skip]
const ETCD_DOWN: &[ConditionRow] = &[
    ("EtcdAvailable", "False", "EtcdWaitingForQuorum", "1 of 3 members is ready: volume pvc-{} cannot be attached"),
];

#[rustfmt::skip]
const API_SERVER_DOWN: &[ConditionRow] = &[
    ("KubeAPIServerAvailable", "False", "WaitingForAvailable", "No replica is ready: pod kube-apiserver-{} fails its probe"),
    ("Available", "False", "WaitingForAvailable", "The API server is not available"),
    ("Degraded", "True", "UnavailableReplicas", "kube-apiserver lacks 3 replicas"),
];

#[rustfmt::skip]
const REPLICAS_MISSING: &[ConditionRow] = &[
    ("Degraded", "True", "UnavailableReplicas", "oauth-openshift lacks a replica: pod oauth-openshift-{} cannot be scheduled"),
];

#[rustfmt::skip]
const OPERATOR_FAILING: &[ConditionRow] = &[
    ("ClusterVersionSucceeding", "False", "ClusterOperatorDegraded", "The ingress operator is degraded: pod ingress-operator-{} does not start"),
];
