//! Small healthy objects that the simulator, the minimal CRDs and the real CRDs all accept.

use serde_json::{Value, json};

pub const VERSION: &str = "4.19.7";
const IMAGE: &str = "registry.example.com/ocp-release:4.19.7-multi";
const LONG_AGO: &str = "2025-01-01T00:00:00Z";

pub fn cluster(namespace: &str, name: &str) -> Value {
    let services = ["APIServer", "OAuthServer", "Konnectivity", "Ignition"]
        .map(|service| json!({"service": service, "servicePublishingStrategy": {"type": "Route"}}));
    json!({
        "apiVersion": "hypershift.openshift.io/v1beta1",
        "kind": "HostedCluster",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {
            "platform": {"type": "None"},
            "pullSecret": {"name": "pull-secret"},
            "release": {"image": IMAGE},
            "services": services,
        },
        "status": {
            "conditions": [
                condition("Available", "True", "AsExpected"),
                condition("Degraded", "False", "AsExpected"),
                condition("Progressing", "False", "AsExpected"),
                condition("EtcdAvailable", "True", "QuorumAvailable"),
                condition("KubeAPIServerAvailable", "True", "AsExpected"),
            ],
            "version": {
                "availableUpdates": null,
                "desired": {"image": IMAGE, "version": VERSION},
                "history": [{
                    "state": "Completed", "version": VERSION, "image": IMAGE, "verified": false,
                    "startedTime": LONG_AGO, "completionTime": LONG_AGO,
                }],
                "observedGeneration": 1,
            },
        },
    })
}

/// The same cluster, unavailable because etcd has lost its quorum.
pub fn broken(mut cluster: Value) -> Value {
    set_condition(
        &mut cluster,
        "EtcdAvailable",
        "False",
        "EtcdWaitingForQuorum",
    );
    set_condition(
        &mut cluster,
        "KubeAPIServerAvailable",
        "False",
        "WaitingForAvailable",
    );
    set_condition(&mut cluster, "Available", "False", "WaitingForAvailable");
    cluster
}

/// A pool that has the two nodes it wants.
pub fn pool(namespace: &str, name: &str, cluster: &str) -> Value {
    json!({
        "apiVersion": "hypershift.openshift.io/v1beta1",
        "kind": "NodePool",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {
            "clusterName": cluster,
            "management": {"upgradeType": "Replace"},
            "platform": {"type": "None"},
            "release": {"image": IMAGE},
            "replicas": 2,
        },
        "status": {
            "conditions": [
                condition("Ready", "True", "AsExpected"),
                condition("AllMachinesReady", "True", "AsExpected"),
                condition("AllNodesHealthy", "True", "AsExpected"),
            ],
            "replicas": 2,
            "version": VERSION,
        },
    })
}

pub const HYPERSHIFT_LEASE: &str = "hypershift-operator-leader-elect";
pub const CONTROL_PLANE_LEASE: &str = "control-plane-operator-leader-elect";

/// A Lease that has been renewed this often. Its clock is years behind, which must not matter.
pub fn lease(namespace: &str, name: &str, renewals: u32) -> Value {
    let renewed = LONG_AGO.parse::<jiff::Timestamp>().unwrap()
        + std::time::Duration::from_secs(renewals.into());
    json!({
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"holderIdentity": format!("leader-{}", renewals / 3), "leaseDurationSeconds": 60, "renewTime": format!("{renewed:.6}")},
    })
}

pub fn condition(name: &str, status: &str, reason: &str) -> Value {
    json!({"type": name, "status": status, "reason": reason, "message": "", "lastTransitionTime": LONG_AGO})
}

/// Adds or replaces a condition that changed just now, and returns it for further edits.
pub fn set_condition<'a>(
    object: &'a mut Value,
    name: &str,
    status: &str,
    reason: &str,
) -> &'a mut Value {
    let conditions = object["status"]["conditions"].as_array_mut().unwrap();
    conditions.retain(|condition| condition["type"] != name);
    let condition = conditions.push_mut(condition(name, status, reason));
    condition["lastTransitionTime"] = format!("{:.0}", jiff::Timestamp::now()).into();
    condition
}
