//! What runs in a generated cluster's control-plane namespace. It follows from the cluster's phase, so none is stored.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    COMPASS, Cluster, ClusterPhase as Phase,
    text::{suffix, time},
};
use crate::sim::Resource;

const REPLICAS: usize = 3;
/// How many nodes a spoke spreads its pods over.
const NODES: u64 = 60;

const WORKLOADS: [(Resource, &str); 7] = [
    (Resource::DEPLOYMENTS, "cluster-version-operator"),
    (Resource::STATEFUL_SETS, "etcd"),
    (Resource::DEPLOYMENTS, "ingress-operator"),
    (Resource::DEPLOYMENTS, "kube-apiserver"),
    (Resource::DEPLOYMENTS, "kube-controller-manager"),
    (Resource::DEPLOYMENTS, "oauth-openshift"),
    (Resource::DEPLOYMENTS, "openshift-apiserver"),
];

#[derive(Clone, Copy, PartialEq)]
enum WorkloadFault {
    NotCreated,
    Starting,
    Rolling,
    Crashing,
    OutOfMemory,
    BadImage,
    NoRoom,
}

/// The fault of a workload in a phase, and how many of its pods have it.
fn fault(phase: Phase, name: &str) -> Option<(WorkloadFault, usize)> {
    Some(match (phase, name) {
        (Phase::AwaitingEtcd, "etcd") => (WorkloadFault::Starting, 3),
        (Phase::AwaitingInfrastructure | Phase::AwaitingEtcd, _) => (WorkloadFault::NotCreated, 3),
        (Phase::Upgrading, "kube-apiserver") => (WorkloadFault::Rolling, 1),
        (Phase::EtcdDown, "etcd") => (WorkloadFault::Starting, 2),
        (Phase::EtcdDown, "kube-apiserver") | (Phase::ApiServerDown, "openshift-apiserver") => {
            (WorkloadFault::Crashing, 3)
        }
        (Phase::ApiServerDown, "kube-apiserver") => (WorkloadFault::OutOfMemory, 3),
        (Phase::ReplicasMissing, "oauth-openshift") => (WorkloadFault::NoRoom, 1),
        (Phase::OperatorFailing, "ingress-operator") => (WorkloadFault::BadImage, 1),
        _ => return None,
    })
}

struct SimWorkload<'a> {
    cluster: &'a Cluster,
    resource: Resource,
    name: &'static str,
    fault: Option<WorkloadFault>,
    ready: usize,
}

impl Cluster {
    pub fn control_plane_namespace(&self) -> String {
        format!("{}-{}", self.namespace(), self.name())
    }

    /// The objects of one resource in that namespace, with only the fields that show their health.
    pub fn control_plane(&self, resource: Resource) -> Vec<Value> {
        let workloads = WORKLOADS.map(|(resource, name)| {
            let (fault, ailing) = fault(self.phase(), name).unzip();
            SimWorkload {
                cluster: self,
                resource,
                name,
                fault,
                ready: REPLICAS - ailing.unwrap_or(0),
            }
        });
        let created = workloads
            .iter()
            .filter(|each| each.fault != Some(WorkloadFault::NotCreated));
        let mut objects: Vec<_> = match resource {
            _ if self.phase() == Phase::AwaitingInfrastructure => Vec::new(),
            Resource::COMPONENTS => workloads.iter().map(SimWorkload::component).collect(),
            Resource::PODS => created
                .flat_map(|each| (0..REPLICAS).map(|index| each.pod(index)))
                .collect(),
            _ => created
                .filter(|each| each.resource == resource)
                .map(SimWorkload::object)
                .collect(),
        };
        for object in &mut objects {
            object["apiVersion"] = resource.api_version.into();
            object["kind"] = resource.kind.into();
            object["metadata"]["namespace"] = self.control_plane_namespace().into();
        }
        objects
    }
}

fn condition(type_: &str, holds: bool, reason: &str, message: &str) -> Value {
    json!({"type": type_, "status": if holds { "True" } else { "False" }, "reason": reason, "message": message})
}

impl SimWorkload<'_> {
    fn object(&self) -> Value {
        let updated = if self.fault == Some(WorkloadFault::Rolling) {
            2
        } else {
            REPLICAS
        };
        let mut status = json!({
            "observedGeneration": 1, "replicas": REPLICAS, "readyReplicas": self.ready, "updatedReplicas": updated,
        });
        if self.resource == Resource::DEPLOYMENTS {
            status["conditions"] = json!([match self.ready {
                0 => condition(
                    "Available",
                    false,
                    "MinimumReplicasUnavailable",
                    "Too few replicas are available"
                ),
                _ => condition(
                    "Available",
                    true,
                    "MinimumReplicasAvailable",
                    "Enough replicas are available"
                ),
            }]);
        }
        json!({"metadata": {"name": self.name, "generation": 1}, "spec": {"replicas": REPLICAS}, "status": status})
    }

    fn component(&self) -> Value {
        let (reason, message) = match self.fault {
            None => ("AsExpected", "It is rolled out".into()),
            Some(WorkloadFault::NotCreated) => {
                ("WaitingForDependencies", "It needs etcd first".into())
            }
            Some(_) => (
                "WaitingForRolloutComplete",
                format!("{} of {REPLICAS} replicas are ready", self.ready),
            ),
        };
        let serves = self.ready > 0;
        let conditions = [
            condition(
                "Available",
                serves,
                if serves {
                    "AsExpected"
                } else {
                    "WaitingForAvailable"
                },
                &message,
            ),
            condition("RolloutComplete", self.fault.is_none(), reason, &message),
        ];
        json!({"metadata": {"name": self.name}, "status": {"conditions": conditions}})
    }

    fn pod(&self, index: usize) -> Value {
        let seed = self.cluster.identity.seed;
        let (kind, owner, ending) = match self.resource {
            Resource::STATEFUL_SETS => ("StatefulSet", self.name.to_owned(), index.to_string()),
            _ => (
                "ReplicaSet",
                format!("{}-{}", self.name, suffix(!seed)),
                suffix(seed.wrapping_add(index as u64)).to_string(),
            ),
        };
        let owners = [json!({"kind": kind, "name": owner, "controller": true})];
        let name = format!("{owner}-{ending}");
        let fault = self.fault.filter(|_| index >= self.ready);
        let image = format!(
            "registry.example.com/{}:{}",
            self.name, self.cluster.identity.release
        );
        let mut spec = json!({"containers": [{"name": self.name, "image": image}]});
        if fault != Some(WorkloadFault::NoRoom) {
            let node = Rng::with_seed(
                name.bytes()
                    .fold(seed, |a, b| a.rotate_left(7) ^ u64::from(b)),
            )
            .u64(..NODES);
            spec["nodeName"] =
                format!("{}-node-{node}", COMPASS[self.cluster.identity.region]).into();
        }
        json!({"metadata": {"name": name, "ownerReferences": owners}, "spec": spec, "status": self.pod_status(fault)})
    }

    fn pod_status(&self, fault: Option<WorkloadFault>) -> Value {
        let waiting = |reason: &str, message: &str| json!({"waiting": {"reason": reason, "message": message}});
        let looping = |code: i32, reason: &str, message: &str| {
            let at = time(self.cluster.since).to_string();
            let exit =
                json!({"exitCode": code, "reason": reason, "message": message, "finishedAt": at});
            (
                "Running",
                waiting("CrashLoopBackOff", "back-off 40s"),
                json!({"terminated": exit}),
                3,
            )
        };
        let (phase, state, last, restarts) = match fault {
            Some(WorkloadFault::NoRoom) => {
                let why = condition(
                    "PodScheduled",
                    false,
                    "Unschedulable",
                    "0/9 nodes are available: too little memory",
                );
                return json!({"phase": "Pending", "conditions": [why]});
            }
            Some(WorkloadFault::Crashing) => looping(
                1,
                "Error",
                "cannot reach its storage: context deadline exceeded",
            ),
            Some(WorkloadFault::OutOfMemory) => looping(137, "OOMKilled", ""),
            Some(WorkloadFault::BadImage) => {
                let message = format!(
                    "Back-off pulling image registry.example.com/{}: manifest unknown",
                    self.name
                );
                (
                    "Pending",
                    waiting("ImagePullBackOff", &message),
                    json!({}),
                    0,
                )
            }
            Some(_) => ("Pending", waiting("ContainerCreating", ""), json!({}), 0),
            None => ("Running", json!({"running": {}}), json!({}), 0),
        };
        let ready = fault.is_none();
        let [reason, message] = if ready {
            ["", ""]
        } else {
            ["ContainersNotReady", "A container is not ready"]
        };
        json!({
            "phase": phase,
            "conditions": [condition("Ready", ready, reason, message)],
            "containerStatuses": [
                {"name": self.name, "ready": ready, "restartCount": restarts, "state": state, "lastState": last},
            ],
        })
    }
}
