use serde_json::{Value, json};

use super::{WorkloadKind::*, *};

const NOW: &str = "2026-03-04T10:00:00Z";
const JUST_NOW: &str = "2026-03-04T09:58:00Z";
const YESTERDAY: &str = "2026-03-03T10:00:00Z";

fn reading(objects: &[(WorkloadKind, Value)]) -> Vec<Component> {
    let mut reading = ControlPlaneReading::default();
    for (resource, object) in objects {
        reading
            .add(*resource, &object.to_string(), Time::parse(NOW).unwrap())
            .unwrap();
    }
    reading.finish()
}

/// Each component as its name, the flags that stand out, and its reason.
fn lines(objects: &[(WorkloadKind, Value)]) -> Vec<String> {
    let line = |each: &Component| {
        let flags = [
            (!each.available, " down"),
            (each.progressing, " rolling"),
            (each.degraded, " degraded"),
        ];
        let flags: String = flags
            .into_iter()
            .filter_map(|(set, flag)| set.then_some(flag))
            .collect();
        format!("{}/{}{flags}: {}", each.kind, each.name, each.reason)
    };
    reading(objects).iter().map(line).collect()
}

fn condition(type_: &str, status: &str, reason: &str) -> Value {
    json!({"type": type_, "status": status, "reason": reason, "lastProbeTime": null})
}

/// A workload that wants three pods, and has them unless `changes` to its status say otherwise.
fn workload(resource: WorkloadKind, name: &str, changes: Value) -> (WorkloadKind, Value) {
    let mut status =
        json!({"observedGeneration": 2, "replicas": 3, "readyReplicas": 3, "updatedReplicas": 3});
    status
        .as_object_mut()
        .unwrap()
        .extend(changes.as_object().cloned().unwrap());
    (
        resource,
        json!({"metadata": {"name": name, "generation": 2}, "spec": {"replicas": 3}, "status": status}),
    )
}

fn pod(owner: &str, created: &str, status: Value) -> (WorkloadKind, Value) {
    let owners = owner
        .split_once('/')
        .map(|(kind, name)| json!({"kind": kind, "name": name, "controller": true}));
    let metadata = json!({"name": "pod", "creationTimestamp": created, "ownerReferences": owners.into_iter().collect::<Vec<_>>()});
    (Pod, json!({"metadata": metadata, "status": status}))
}

fn exit(code: i32, reason: &str, index: &str) -> Value {
    json!({"terminated": {"exitCode": code, "reason": reason, "finishedAt": index, "startedAt": null}})
}

fn waiting(reason: &str) -> Value {
    json!({"waiting": {"reason": reason}})
}

fn crashing() -> Value {
    json!({"containerStatuses": [{"name": "main", "state": waiting("CrashLoopBackOff")}]})
}

#[test]
fn dots_in_a_name_become_dashes() {
    assert_eq!(
        namespace(&Key {
            namespace: "clusters".into(),
            name: "oak.eu.1".into()
        }),
        "clusters-oak-eu-1"
    );
}

#[test]
fn a_container_is_judged_by_its_state_and_its_last_exit_whether_or_not_it_is_an_init_container() {
    use PodProblem::*;
    let running = json!({"running": {}});
    let none = json!({});
    for (state, last, ready, expected) in [
        (
            waiting("CrashLoopBackOff"),
            exit(1, "Error", JUST_NOW),
            false,
            Some(CrashLoop),
        ),
        (
            waiting("CrashLoopBackOff"),
            exit(137, "OOMKilled", JUST_NOW),
            false,
            Some(OomKilled),
        ),
        (
            waiting("ImagePullBackOff"),
            exit(137, "OOMKilled", YESTERDAY),
            false,
            Some(ImagePull),
        ),
        (
            waiting("ImageInspectError"),
            none.clone(),
            false,
            Some(ImagePull),
        ),
        (
            waiting("CreateContainerConfigError"),
            none.clone(),
            false,
            Some(CannotStart),
        ),
        (waiting("ContainerCreating"), none.clone(), false, None),
        (
            exit(137, "OOMKilled", JUST_NOW),
            none.clone(),
            false,
            Some(OomKilled),
        ),
        (
            exit(2, "Error", JUST_NOW),
            none.clone(),
            false,
            Some(CrashLoop),
        ),
        (
            exit(0, "Completed", JUST_NOW),
            exit(137, "OOMKilled", JUST_NOW),
            true,
            None,
        ),
        (
            running.clone(),
            exit(137, "OOMKilled", JUST_NOW),
            true,
            Some(OomKilled),
        ),
        (
            running.clone(),
            exit(137, "OOMKilled", YESTERDAY),
            true,
            None,
        ),
        (
            running.clone(),
            exit(1, "Error", JUST_NOW),
            false,
            Some(CrashLoop),
        ),
        (running.clone(), exit(1, "Error", JUST_NOW), true, None),
    ] {
        for list in ["containerStatuses", "initContainerStatuses"] {
            let container = json!({"name": "c", "state": state, "lastState": last, "ready": ready, "restartCount": 4});
            let found = reading(&[pod("", YESTERDAY, json!({list: [container]}))]);
            let seen = found
                .first()
                .map(|each| (each.pods[0].problem, each.pods[0].restarts));
            assert_eq!(seen, expected.map(|problem| (problem, 4)), "{container}");
        }
    }
}

#[test]
fn a_workload_is_judged_by_its_own_status() {
    let said = |type_, status, reason| json!({"readyReplicas": 2, "conditions": [condition(type_, status, reason)]});
    for (resource, name, changes, expected) in [
        (Deployment, "a", json!({}), None),
        (
            Deployment,
            "a",
            json!({"observedGeneration": 1}),
            Some(" rolling: RollingOut"),
        ),
        (
            Deployment,
            "a",
            json!({"replicas": 4}),
            Some(" rolling: RollingOut"),
        ),
        (
            Deployment,
            "a",
            said("Progressing", "True", "ReplicaSetUpdated"),
            Some(" rolling: RollingOut"),
        ),
        (
            Deployment,
            "a",
            said("Progressing", "True", "NewReplicaSetAvailable"),
            Some(" degraded: PodsNotReady"),
        ),
        (
            Deployment,
            "a",
            said("Progressing", "False", "TimedOut"),
            Some(" degraded: TimedOut"),
        ),
        (
            Deployment,
            "a",
            said("ReplicaFailure", "True", "FailedCreate"),
            Some(" degraded: FailedCreate"),
        ),
        (
            Deployment,
            "a",
            said("Available", "False", "TooFew"),
            Some(" down degraded: TooFew"),
        ),
        (
            StatefulSet,
            "a",
            json!({"readyReplicas": 2, "updateRevision": "b"}),
            Some(" rolling: RollingOut"),
        ),
        (
            StatefulSet,
            "a",
            json!({"readyReplicas": 1}),
            Some(" degraded: PodsNotReady"),
        ),
        (
            StatefulSet,
            "etcd",
            json!({"readyReplicas": 1}),
            Some(" down degraded: PodsNotReady"),
        ),
    ] {
        let expected: Vec<_> = expected
            .map(|rest| format!("{resource:?}/{name}{rest}"))
            .into_iter()
            .collect();
        assert_eq!(
            lines(&[workload(resource, name, changes.clone())]),
            expected,
            "{changes}"
        );
    }
}

#[test]
fn a_workload_that_wants_no_pods_is_healthy_and_a_daemon_set_counts_nodes() {
    let status = json!({"observedGeneration": 1, "desiredNumberScheduled": 4, "currentNumberScheduled": 4,
        "updatedNumberScheduled": 4, "numberReady": 3});
    let found = reading(&[
        (
            Deployment,
            json!({"metadata": {"name": "idle"}, "spec": {"replicas": 0}, "status": {}}),
        ),
        (
            DaemonSet,
            json!({"metadata": {"name": "agent", "generation": 1}, "status": status}),
        ),
    ]);
    let [agent] = &found[..] else {
        panic!("{found:?}")
    };
    assert_eq!(
        (agent.replicas, agent.ready_replicas, agent.degraded),
        (Some(4), Some(3), true)
    );
}

#[test]
fn a_control_plane_component_tells_waiting_from_failing() {
    for (available, rollout, expected) in [
        ("True", ("True", "AsExpected"), None),
        (
            "True",
            ("False", "WaitingForRolloutComplete"),
            Some(" rolling: WaitingForRolloutComplete"),
        ),
        (
            "True",
            ("False", "ReconciliationError"),
            Some(" degraded: ReconciliationError"),
        ),
        (
            "False",
            ("False", "WaitingForDependencies"),
            Some(" down rolling: WaitingForDependencies"),
        ),
        (
            "False",
            ("False", "WaitingForRolloutComplete"),
            Some(" down rolling: Why"),
        ),
    ] {
        let conditions = [
            condition("Available", available, "Why"),
            condition("RolloutComplete", rollout.0, rollout.1),
        ];
        let found = lines(&[workload(
            ControlPlaneComponent,
            "a",
            json!({"conditions": conditions}),
        )]);
        assert_eq!(
            found,
            expected
                .map(|rest| format!("ControlPlaneComponent/a{rest}"))
                .into_iter()
                .collect::<Vec<_>>()
        );
    }
}

#[test]
fn a_cron_job_shows_its_jobs_failed_pods_until_a_later_run_succeeds() {
    let failed = json!({"phase": "Failed", "containerStatuses": [{"name": "c", "state": exit(1, "Error", YESTERDAY)}]});
    let with = |status| {
        [
            workload(CronJob, "tidy", status),
            pod("Job/tidy-29540760", YESTERDAY, failed.clone()),
        ]
    };
    let found = reading(&with(json!({"lastScheduleTime": YESTERDAY})));
    assert_eq!(
        (found[0].reason.as_str(), found[0].pods[0].problem),
        ("LastRunFailed", PodProblem::Failed)
    );
    assert_eq!(
        lines(&with(
            json!({"lastScheduleTime": JUST_NOW, "lastSuccessfulTime": NOW})
        )),
        [""; 0]
    );

    let running = workload(
        CronJob,
        "tidy",
        json!({"lastScheduleTime": JUST_NOW, "active": [{"name": "tidy-1"}]}),
    );
    assert_eq!(lines(std::slice::from_ref(&running)), [""; 0]);
    assert_eq!(
        lines(&[running, pod("Job/tidy-1", NOW, crashing())]),
        ["CronJob/tidy degraded: CrashLoopBackOff"]
    );

    let retried = [
        pod("Job/once", YESTERDAY, failed),
        pod("Job/once", JUST_NOW, json!({"phase": "Succeeded"})),
    ];
    assert_eq!(lines(&retried[..1]), ["Job/once down degraded: Error"]);
    assert_eq!(lines(&retried), [""; 0]);
}

#[test]
fn an_evicted_or_unready_pod_explains_a_shortage_but_does_not_cause_one() {
    let evicted = json!({"phase": "Failed", "reason": "Evicted"});
    let unready = json!({"conditions": [condition("Ready", "False", "ContainersNotReady")]});
    for (status, problem) in [
        (evicted, PodProblem::Failed),
        (unready, PodProblem::NotReady),
    ] {
        let pod = pod("ReplicaSet/a-b-7d9f", YESTERDAY, status);
        assert_eq!(
            lines(&[pod.clone(), workload(Deployment, "a-b", json!({}))]),
            [""; 0]
        );
        let found = reading(&[
            pod,
            workload(Deployment, "a-b", json!({"readyReplicas": 2})),
        ]);
        assert_eq!(found[0].pods[0].problem, problem);
    }
}

#[test]
fn the_worst_come_first_and_a_pod_with_no_known_owner_is_shown() {
    let down = json!({"readyReplicas": 0});
    let found = lines(&[
        workload(Deployment, "a-rolling", json!({"updatedReplicas": 1})),
        workload(Deployment, "b-short", json!({"readyReplicas": 2})),
        workload(Deployment, "kube-apiserver", down.clone()),
        workload(StatefulSet, "etcd", down),
        pod("ReplicaSet/gone-7d9f", NOW, crashing()),
        pod(
            "",
            NOW,
            json!({"conditions": [condition("PodScheduled", "False", "Unschedulable")]}),
        ),
    ]);
    let expected = [
        "StatefulSet/etcd down degraded: PodsNotReady",
        "Deployment/kube-apiserver down degraded: PodsNotReady",
        "ReplicaSet/gone-7d9f down degraded: CrashLoopBackOff",
        "Pod/pod down degraded: Unschedulable",
        "Deployment/b-short degraded: PodsNotReady",
        "Deployment/a-rolling rolling: RollingOut",
    ];
    assert_eq!(found, expected);
}

#[test]
fn what_is_kept_of_a_namespace_is_bounded() {
    let status = json!({"phase": "Failed", "reason": "Evicted", "message": "é".repeat(5000)});
    let pods: Vec<_> = (0..3000)
        .map(|n| pod(&format!("Job/job{}", n % 150), NOW, status.clone()))
        .collect();
    let ControlPlane {
        components, error, ..
    } = ControlPlane::new(String::new(), Time::from_millis(1), None, reading(&pods));
    assert_eq!((components.len(), components[0].pods.len()), (100, 10));
    assert_eq!(
        error.unwrap().message,
        "only the worst 100 of 150 components are shown"
    );
    assert_eq!(
        components[0].message,
        format!("{}… (10 more pod problems are not shown)", "é".repeat(1024)).as_str()
    );
}

#[test]
fn an_api_server_scaled_to_zero_and_pods_that_are_never_made_stand_out() {
    let (resource, mut server) =
        workload(Deployment, "kube-apiserver", json!({"readyReplicas": 0}));
    server["spec"]["replicas"] = json!(0);
    let short = json!({"replicas": 1, "readyReplicas": 1, "updatedReplicas": 1, "currentRevision": "a", "updateRevision": "a"});
    let expected = [
        "StatefulSet/etcd down degraded: PodsNotReady",
        "Deployment/kube-apiserver down: ScaledToZero",
    ];
    assert_eq!(
        lines(&[(resource, server), workload(StatefulSet, "etcd", short)]),
        expected
    );
}
