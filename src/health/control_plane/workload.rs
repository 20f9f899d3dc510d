//! What a workload's own status says of it, before its pods are heard.

use super::{
    Component, WorkloadKind, clipped,
    wire::{Workload, WorkloadCondition},
};

pub fn judge(resource: WorkloadKind, workload: &Workload) -> Component {
    let well = Component {
        kind: resource.kind().into(),
        name: workload.metadata.name.as_str().into(),
        available: true,
        ..Component::default()
    };
    match resource {
        WorkloadKind::CronJob => cron_job(workload, well),
        WorkloadKind::ControlPlaneComponent => control_plane_component(workload, well),
        _ => replicated(resource, workload, well),
    }
}

impl Component {
    /// What stands for a namespace with no workload in it, so that it does not pass for one where all is well.
    pub fn nothing_in(namespace: &str) -> Self {
        Self { kind: "Namespace".into(), name: namespace.into(), ..Self::default() }
            .because("NoWorkloads", "it does not exist, or holds no workload")
    }

    fn because(self, reason: &str, message: &str) -> Self {
        Self { reason: clipped(reason), message: clipped(message), ..self }
    }

    fn quoting(self, condition: &WorkloadCondition) -> Self {
        self.because(&condition.reason, &condition.message)
    }
}

fn replicated(resource: WorkloadKind, workload: &Workload, well: Component) -> Component {
    let Workload { spec, status, .. } = workload;
    let (wanted, ready) = (status.desired_number_scheduled.or(spec.replicas).unwrap_or(1), status.ready_replicas);
    if wanted == 0 && ["etcd", "kube-apiserver"].contains(&&*well.name) {
        return Component { available: false, replicas: Some(0), ready_replicas: Some(ready), ..well }
            .because("ScaledToZero", "it wants no pods");
    }
    // etcd serves only with a quorum, which is how HyperShift sets EtcdAvailable.
    let is_etcd = resource == WorkloadKind::StatefulSet && (well.name == "etcd" || well.name.starts_with("etcd-"));
    let needed = wanted.min(if is_etcd { wanted / 2 + 1 } else { 1 });
    let available = status.conditions.get("Available").map_or(ready >= needed, |said| said.status == "True");
    let timed_out = status.conditions.with("Progressing", "False");
    let fault = status.conditions.with("ReplicaFailure", "True").or(timed_out);
    let progressing = timed_out.is_none() && is_rolling(workload, wanted);
    let degraded = fault.is_some() || (ready < wanted && !progressing);
    let judged =
        Component { available, progressing, degraded, replicas: Some(wanted), ready_replicas: Some(ready), ..well };
    let counts = format!("{ready} of {wanted} pods are ready");
    match fault.or(status.conditions.with("Available", "False")) {
        Some(condition) => judged.quoting(condition),
        None if progressing => {
            judged.because("RollingOut", &format!("{counts}, and {} updated", status.updated_replicas))
        }
        None if degraded => judged.because("PodsNotReady", &counts),
        None => judged,
    }
}

/// A shortage of ready pods alone is no rollout: it looks the same long after one.
fn is_rolling(Workload { metadata, status, .. }: &Workload, wanted: u32) -> bool {
    let Some(observed) = status.observed_generation else { return wanted > 0 && status.replicas == 0 };
    let progress = status.conditions.with("Progressing", "True");
    // A StatefulSet that has one revision and lacks pods is failing to make them.
    let has_one_revision = !status.update_revision.is_empty() && status.current_revision == status.update_revision;
    observed < metadata.generation
        || (status.updated_replicas < wanted.max(status.replicas) && !has_one_revision)
        // The last new pod is not ready yet.
        || (status.ready_replicas < wanted
            && (status.current_revision != status.update_revision
                || progress.is_some_and(|progress| progress.reason != "NewReplicaSetAvailable")))
}

/// Nothing waits on a CronJob, so HyperShift counts one as always available.
fn cron_job(Workload { spec, status, .. }: &Workload, well: Component) -> Component {
    let unanswered = status.last_schedule_time.filter(|&at| Some(at) > status.last_successful_time);
    match unanswered.filter(|_| status.active.is_empty() && !spec.suspend) {
        Some(at) => Component { degraded: true, ..well }
            .because("LastRunFailed", &format!("the run that was due at {at} did not succeed")),
        None => well,
    }
}

/// It has two conditions, and reports an error in reconciling as a rollout that is not complete.
fn control_plane_component(Workload { status, .. }: &Workload, well: Component) -> Component {
    let (available, rollout) = (status.conditions.get("Available"), status.conditions.get("RolloutComplete"));
    if available.is_none() && rollout.is_none() {
        return Component { available: false, progressing: true, ..well }
            .because("NoStatus", "the operator has not reported on it yet");
    }
    let [down, unfinished] = [available, rollout].map(|said| said.filter(|said| said.status != "True"));
    let degraded = unfinished.is_some_and(|said| said.reason == "ReconciliationError");
    let judged =
        Component { available: down.is_none(), progressing: unfinished.is_some() && !degraded, degraded, ..well };
    // These two say why the workload is missing; Available only says that it is.
    let root = unfinished.filter(|said| degraded || said.reason == "WaitingForDependencies");
    match root.or(down).or(unfinished) {
        Some(condition) => judged.quoting(condition),
        None => judged,
    }
}
