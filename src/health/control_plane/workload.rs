//! A workload's health from its own status, without looking at its pods.

use super::{
    Component, WorkloadKind, truncate,
    wire::{WorkloadCondition, WorkloadJson},
};

pub fn judge(resource: WorkloadKind, workload: &WorkloadJson) -> Component {
    let healthy = Component {
        kind: resource.kind().into(),
        name: workload.metadata.name.as_str().into(),
        available: true,
        ..Component::default()
    };
    match resource {
        WorkloadKind::CronJob => cron_job(workload, healthy),
        WorkloadKind::ControlPlaneComponent => control_plane_component(workload, healthy),
        _ => replicated(resource, workload, healthy),
    }
}

impl Component {
    /// A placeholder for a namespace with no workloads, so that it is not mistaken for a healthy one.
    pub fn nothing_in(namespace: &str) -> Self {
        Self {
            kind: "Namespace".into(),
            name: namespace.into(),
            ..Self::default()
        }
        .with_reason("NoWorkloads", "it does not exist, or holds no workload")
    }

    fn with_reason(self, reason: &str, message: &str) -> Self {
        Self {
            reason: truncate(reason),
            message: truncate(message),
            ..self
        }
    }

    fn with_condition(self, condition: &WorkloadCondition) -> Self {
        self.with_reason(&condition.reason, &condition.message)
    }
}

fn replicated(resource: WorkloadKind, workload: &WorkloadJson, healthy: Component) -> Component {
    let WorkloadJson { spec, status, .. } = workload;
    let wanted = status
        .desired_number_scheduled
        .or(spec.replicas)
        .unwrap_or(1);
    let ready = status.ready_replicas;
    if wanted == 0 && ["etcd", "kube-apiserver"].contains(&&*healthy.name) {
        return Component {
            available: false,
            replicas: Some(0),
            ready_replicas: Some(ready),
            ..healthy
        }
        .with_reason("ScaledToZero", "it wants no pods");
    }
    // etcd serves only with a quorum, which is how HyperShift sets EtcdAvailable.
    let is_etcd = resource == WorkloadKind::StatefulSet
        && (healthy.name == "etcd" || healthy.name.starts_with("etcd-"));
    let needed = wanted.min(if is_etcd { wanted / 2 + 1 } else { 1 });
    let available = status
        .conditions
        .get("Available")
        .map_or(ready >= needed, |condition| condition.status == "True");
    let timed_out = status.conditions.with("Progressing", "False");
    let fault = status
        .conditions
        .with("ReplicaFailure", "True")
        .or(timed_out);
    let progressing = timed_out.is_none() && is_rolling(workload, wanted);
    let degraded = fault.is_some() || (ready < wanted && !progressing);
    let component = Component {
        available,
        progressing,
        degraded,
        replicas: Some(wanted),
        ready_replicas: Some(ready),
        ..healthy
    };
    let counts = format!("{ready} of {wanted} pods are ready");
    match fault.or(status.conditions.with("Available", "False")) {
        Some(condition) => component.with_condition(condition),
        None if progressing => component.with_reason(
            "RollingOut",
            &format!("{counts}, and {} updated", status.updated_replicas),
        ),
        None if degraded => component.with_reason("PodsNotReady", &counts),
        None => component,
    }
}

/// Too few ready pods alone does not mean a rollout: pods can also fail long after a rollout.
fn is_rolling(
    WorkloadJson {
        metadata, status, ..
    }: &WorkloadJson,
    wanted: u32,
) -> bool {
    let Some(observed) = status.observed_generation else {
        return wanted > 0 && status.replicas == 0;
    };
    let progress = status.conditions.with("Progressing", "True");
    // A StatefulSet that has one revision and lacks pods is failing to make them.
    let has_one_revision =
        !status.update_revision.is_empty() && status.current_revision == status.update_revision;
    observed < metadata.generation
        || (status.updated_replicas < wanted.max(status.replicas) && !has_one_revision)
        // The last new pod is not ready yet.
        || (status.ready_replicas < wanted
            && (status.current_revision != status.update_revision
                || progress.is_some_and(|progress| progress.reason != "NewReplicaSetAvailable")))
}

/// Nothing depends on a CronJob, so HyperShift counts one as always available.
fn cron_job(WorkloadJson { spec, status, .. }: &WorkloadJson, healthy: Component) -> Component {
    let without_success = status
        .last_schedule_time
        .filter(|&at| Some(at) > status.last_successful_time);
    match without_success.filter(|_| status.active.is_empty() && !spec.suspend) {
        Some(at) => Component {
            degraded: true,
            ..healthy
        }
        .with_reason(
            "LastRunFailed",
            &format!("the run that was due at {at} did not succeed"),
        ),
        None => healthy,
    }
}

/// It has two conditions, and reports an error in reconciling as a rollout that is not complete.
fn control_plane_component(
    WorkloadJson { status, .. }: &WorkloadJson,
    healthy: Component,
) -> Component {
    let available = status.conditions.get("Available");
    let rollout = status.conditions.get("RolloutComplete");
    if available.is_none() && rollout.is_none() {
        return Component {
            available: false,
            progressing: true,
            ..healthy
        }
        .with_reason("NoStatus", "the operator has not reported on it yet");
    }
    let [down, unfinished] = [available, rollout]
        .map(|condition| condition.filter(|condition| condition.status != "True"));
    let degraded = unfinished.is_some_and(|condition| condition.reason == "ReconciliationError");
    let component = Component {
        available: down.is_none(),
        progressing: unfinished.is_some() && !degraded,
        degraded,
        ..healthy
    };
    // These two say why the workload is missing; Available only says that it is.
    let root =
        unfinished.filter(|condition| degraded || condition.reason == "WaitingForDependencies");
    match root.or(down).or(unfinished) {
        Some(condition) => component.with_condition(condition),
        None => component,
    }
}
