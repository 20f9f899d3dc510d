//! Collects a namespace's objects one at a time, and joins the failing pods to their owners.

use std::collections::BTreeMap;

use super::{
    Component,
    pod::{self, Symptom},
    wire::{Pod, WorkloadJson, WorkloadMetadata},
    workload,
};
use crate::{
    limits,
    model::{InternedString, Time},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WorkloadKind {
    Deployment,
    StatefulSet,
    DaemonSet,
    CronJob,
    Pod,
    ControlPlaneComponent,
}

impl WorkloadKind {
    pub(super) fn kind(self) -> String {
        format!("{self:?}")
    }
}

/// A kind and a name.
type ComponentId = (InternedString, InternedString);

struct PodWithSymptoms {
    owner: ComponentId,
    created: Option<Time>,
    ready: bool,
    /// It will never run again, though it may be kept for days.
    ended: bool,
    symptoms: Vec<Symptom>,
}

#[derive(Default)]
pub struct ControlPlaneReading {
    components: BTreeMap<ComponentId, Component>,
    failing_pods: Vec<PodWithSymptoms>,
    /// When each Job and CronJob last succeeded.
    successes: BTreeMap<ComponentId, Option<Time>>,
}

impl ControlPlaneReading {
    pub fn add(&mut self, resource: WorkloadKind, json: &str, now: Time) -> serde_json::Result<()> {
        if resource == WorkloadKind::Pod {
            self.add_pod(&serde_json::from_str(json)?, now);
            return Ok(());
        }
        let workload: WorkloadJson = serde_json::from_str(json)?;
        let component = workload::judge(resource, &workload);
        let id = (component.kind.clone(), component.name.clone());
        self.succeeded(id.clone(), workload.status.last_successful_time);
        self.components.insert(id, component);
        Ok(())
    }

    fn add_pod(&mut self, pod: &Pod, now: Time) {
        let created = pod.metadata.creation_timestamp;
        let status = &pod.status;
        let symptoms = pod::symptoms(pod, now);
        if status.phase == "Succeeded" {
            self.succeeded(owner(&pod.metadata), created);
        } else if !symptoms.is_empty() {
            let ready = status.conditions.with("Ready", "True").is_some();
            let ended = status.phase == "Failed";
            self.failing_pods.push(PodWithSymptoms {
                owner: owner(&pod.metadata),
                created,
                ready,
                ended,
                symptoms,
            });
        }
    }

    fn succeeded(&mut self, id: ComponentId, index: Option<Time>) {
        let latest = self.successes.entry(id).or_default();
        *latest = index.max(*latest);
    }

    pub fn is_empty(&self) -> bool {
        self.components.is_empty() && self.failing_pods.is_empty()
    }

    /// The components that are failing or rolling, worst first.
    pub fn finish(mut self) -> Vec<Component> {
        for pod in std::mem::take(&mut self.failing_pods) {
            self.assign_to_owner(pod);
        }
        let is_abnormal = |each: &Component| !each.available || each.progressing || each.degraded;
        let mut found: Vec<_> = self
            .components
            .into_values()
            .filter(is_abnormal)
            .map(with_pod_details)
            .collect();
        found.sort_by_cached_key(rank);
        found
    }

    fn assign_to_owner(
        &mut self,
        PodWithSymptoms {
            owner,
            created,
            ready,
            ended,
            symptoms,
        }: PodWithSymptoms,
    ) {
        let parent = parent(&owner).filter(|parent| self.components.contains_key(parent));
        let id = parent.unwrap_or_else(|| owner.clone());
        let succeeded_since = |id| {
            self.successes
                .get(id)
                .is_some_and(|&index| index.is_some() && index >= created)
        };
        if ended && (succeeded_since(&owner) || succeeded_since(&id)) {
            return;
        }
        let unlisted = Component {
            kind: id.0.clone(),
            name: id.1.clone(),
            available: true,
            ..Component::default()
        };
        let component = self.components.entry(id).or_insert(unlisted);
        // A workload with replicas replaces an ended pod, and its own status shows if that fails.
        let counted = component.replicas.is_some();
        let serious = symptoms.iter().any(|symptom| !symptom.minor) && !(ended && counted);
        component.degraded |= serious;
        component.available &= !serious || ready || counted || component.kind == "CronJob";
        component
            .pods
            .extend(symptoms.into_iter().map(|symptom| symptom.pod));
    }
}

/// A pod's controller, or the pod itself.
fn owner(pod: &WorkloadMetadata) -> ComponentId {
    let owners = &pod.owner_references;
    let owner = owners
        .iter()
        .find(|owner| owner.controller)
        .or(owners.first());
    let (kind, name) = owner.map_or(("Pod", &pod.name), |owner| (&owner.kind, &owner.name));
    (kind.into(), name.as_str().into())
}

/// ReplicaSets and Jobs are not listed: each is named after its parent, with a hash or the minute that it was due.
fn parent((kind, name): &ComponentId) -> Option<ComponentId> {
    let (stem, suffix) = name.rsplit_once('-')?;
    match kind.as_str() {
        "ReplicaSet" => Some(("Deployment".into(), stem.into())),
        "Job" if suffix.parse::<u64>().is_ok() => Some(("CronJob".into(), stem.into())),
        _ => None,
    }
}

/// Puts the most informative pods first. A component with no reason of its own takes the first pod's.
fn with_pod_details(mut component: Component) -> Component {
    component
        .pods
        .sort_by_key(|pod| (pod.problem, pod.name.clone()));
    if let Some(pod) = component
        .pods
        .first()
        .filter(|_| component.reason.is_empty())
    {
        component.reason = pod.reason.clone();
        component.message = pod.message.clone();
    }
    if let more @ 1.. = component.pods.len().saturating_sub(limits::COMPONENT_PODS) {
        component.pods = component.pods[..limits::COMPONENT_PODS].to_vec();
        component.message = format!(
            "{} ({more} more pod problems are not shown)",
            component.message
        )
        .into();
    }
    component
}

/// Among equally bad components, etcd and kube-apiserver come first, and a ControlPlaneComponent follows the workloads it reports on.
fn rank(component: &Component) -> impl Ord + use<> {
    let depth = ["etcd", "kube-apiserver"]
        .iter()
        .position(|name| component.name == *name)
        .unwrap_or(usize::MAX);
    (
        component.available,
        component.available && !component.degraded,
        component.kind == "ControlPlaneComponent",
        depth,
        component
            .pods
            .first()
            .map_or(u8::MAX, |pod| pod.problem as u8),
        component.name.clone(),
    )
}
