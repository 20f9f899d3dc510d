//! The fields of workloads and pods that fleetwatch reads. Kubernetes leaves out whatever is zero or empty.

use serde::Deserialize;

use crate::model::Time;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkloadMetadata {
    pub name: String,
    pub generation: i64,
    pub creation_timestamp: Option<Time>,
    pub deletion_timestamp: Option<Time>,
    pub owner_references: Vec<OwnerReference>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct OwnerReference {
    pub kind: String,
    pub name: String,
    pub controller: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WorkloadCondition {
    r#type: String,
    pub status: String,
    pub reason: String,
    pub message: String,
}

#[derive(Default, Deserialize)]
pub struct WorkloadConditions(Option<Vec<WorkloadCondition>>);

impl WorkloadConditions {
    pub fn get(&self, type_: &str) -> Option<&WorkloadCondition> {
        self.0
            .iter()
            .flatten()
            .find(|condition| condition.r#type == type_)
    }

    pub fn with(&self, type_: &str, status: &str) -> Option<&WorkloadCondition> {
        self.get(type_)
            .filter(|condition| condition.status == status)
    }
}

/// A Deployment, StatefulSet, DaemonSet, CronJob or ControlPlaneComponent.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WorkloadJson {
    pub metadata: WorkloadMetadata,
    pub spec: WorkloadSpec,
    pub status: WorkloadStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WorkloadSpec {
    pub replicas: Option<u32>,
    pub suspend: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkloadStatus {
    pub observed_generation: Option<i64>,
    pub conditions: WorkloadConditions,
    pub desired_number_scheduled: Option<u32>,
    #[serde(alias = "currentNumberScheduled")]
    pub replicas: u32,
    #[serde(alias = "numberReady")]
    pub ready_replicas: u32,
    #[serde(alias = "updatedNumberScheduled")]
    pub updated_replicas: u32,
    pub current_revision: String,
    pub update_revision: String,
    pub active: Vec<serde::de::IgnoredAny>,
    pub last_schedule_time: Option<Time>,
    pub last_successful_time: Option<Time>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: WorkloadMetadata,
    pub spec: PodSpec,
    pub status: PodStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    pub node_name: String,
    pub init_containers: Vec<ContainerSpec>,
    pub containers: Vec<ContainerSpec>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ContainerSpec {
    pub name: String,
    pub image: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus {
    pub phase: String,
    pub reason: String,
    pub message: String,
    pub conditions: WorkloadConditions,
    pub init_container_statuses: Vec<Container>,
    pub container_statuses: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: String,
    pub image: String,
    pub ready: bool,
    pub restart_count: u32,
    pub state: ContainerState,
    pub last_state: ContainerState,
}

/// A container that is neither waiting nor terminated is running.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ContainerState {
    pub waiting: Option<Waiting>,
    pub terminated: Option<Terminated>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Waiting {
    pub reason: String,
    pub message: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Terminated {
    pub exit_code: i32,
    pub reason: String,
    pub message: String,
    pub finished_at: Option<Time>,
}
