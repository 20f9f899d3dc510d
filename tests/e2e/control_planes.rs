//! `--control-planes` on a real API server. No kubelet runs, so the tests write the pods' statuses.

use serde_json::{Value, json};

use crate::support::{
    ApiServer, Daemon, Finished, Scratch, eventually, eventually_eq, eventually_some, finish,
    fleetwatch, kubeconfig,
    objects::{broken, cluster, condition},
};

const NAMESPACE: &str = "clusters-oak";
const OAK: &str = "east/clusters/oak";

fn object(api_version: &str, kind: &str, name: &str, spec: Value, status: Value) -> Value {
    let metadata = json!({"namespace": NAMESPACE, "name": name});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec, "status": status})
}

fn containers() -> Value {
    json!({"initContainers": [{"name": "init", "image": "x"}], "containers": [{"name": "main", "image": "x"}]})
}

fn workload(kind: &str, name: &str, ready: u32) -> Value {
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": containers()});
    let mut spec = json!({"selector": {"matchLabels": labels}, "template": template});
    let status = if kind == "DaemonSet" {
        json!({"observedGeneration": 1, "desiredNumberScheduled": 3, "currentNumberScheduled": 3,
            "updatedNumberScheduled": 3, "numberMisscheduled": 0, "numberReady": ready})
    } else {
        spec["replicas"] = json!(3);
        json!({"observedGeneration": 1, "replicas": 3, "updatedReplicas": 3, "readyReplicas": ready})
    };
    object("apps/v1", kind, name, spec, status)
}

fn pod(name: &str, owner: Option<(&str, &str)>, status: Value) -> Value {
    let mut pod = object("v1", "Pod", name, containers(), status);
    if let Some((kind, name)) = owner {
        pod["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": true}]);
    }
    pod
}

fn waiting(container: &str, reason: &str, last_exit: &str) -> Value {
    let list = if container == "init" {
        "initContainerStatuses"
    } else {
        "containerStatuses"
    };
    json!({list: [{
        "name": container, "image": "x", "imageID": "", "ready": false, "restartCount": 7,
        "state": {"waiting": {"reason": reason, "message": "<b>why</b>"}},
        "lastState": {"terminated": {"exitCode": 137, "reason": last_exit}},
    }]})
}

fn fill_namespace(server: &ApiServer) {
    let mut job = json!({"template": {"spec": containers()}});
    job["template"]["spec"]["restartPolicy"] = json!("Never");
    let cron = json!({"schedule": "0 1 * * *", "jobTemplate": {"spec": job}});
    let unschedulable =
        json!({"conditions": [condition("PodScheduled", "False", "Unschedulable")]});
    for object in [
        workload("StatefulSet", "etcd", 1),
        pod(
            "etcd-1",
            Some(("StatefulSet", "etcd")),
            waiting("main", "CrashLoopBackOff", "OOMKilled"),
        ),
        workload("Deployment", "kube-apiserver", 0),
        pod(
            "kas",
            Some(("ReplicaSet", "kube-apiserver-6d4f")),
            waiting("init", "CrashLoopBackOff", "Error"),
        ),
        workload("Deployment", "well", 3),
        workload("DaemonSet", "agent", 2),
        pod("agent-x", Some(("DaemonSet", "agent")), unschedulable),
        object("batch/v1", "CronJob", "tidy", cron, json!({})),
        pod(
            "tidy-1-x",
            Some(("Job", "tidy-1")),
            waiting("main", "ImagePullBackOff", "Error"),
        ),
        pod(
            "stray",
            None,
            waiting("main", "CreateContainerConfigError", "Error"),
        ),
    ] {
        server.apply(&object);
    }
    // More than a page of them, and ahead of the failing ones.
    for number in 0..55 {
        server.apply(&pod(
            &format!("a-{number}"),
            None,
            json!({"phase": "Running"}),
        ));
    }
}

/// Each component, with its first pod's container and problem.
fn findings(daemon: &Daemon) -> Vec<String> {
    let plane = daemon.cluster(OAK)["controlPlane"].take();
    let line = |each: &Value| {
        let parts = [
            &each["kind"],
            &each["name"],
            &each["pods"][0]["container"],
            &each["pods"][0]["problem"],
        ];
        parts
            .into_iter()
            .filter_map(Value::as_str)
            .collect::<Vec<_>>()
            .join(" ")
    };
    plane["components"]
        .as_array()
        .into_iter()
        .flatten()
        .map(line)
        .collect()
}

/// Applies what `bootstrap rbac` prints, and returns a kubeconfig for its account.
fn bootstrap(server: &ApiServer, flags: &[&str]) -> String {
    let manifests = finish(
        fleetwatch(&["bootstrap", "rbac", "--namespace", "clusters"]).args(flags),
        "",
    )
    .success();
    let mut apply = server.kubectl(&["apply", "-f", "-", "-o", "json"]);
    let applied = finish(&mut apply, manifests).json();
    let account = applied["items"]
        .as_array()
        .unwrap()
        .iter()
        .find(|item| item["kind"] == "ServiceAccount")
        .unwrap();
    let [namespace, name] =
        ["namespace", "name"].map(|part| account["metadata"][part].as_str().unwrap());
    let token = finish(
        &mut server.kubectl(&["create", "token", "-n", namespace, name]),
        "",
    )
    .success();
    kubeconfig(&[("east", server.cluster(), json!({"token": token.trim()}))])
}

/// Kubernetes' own controllers name the pod and write the Deployment's status.
fn follow_real_controllers(server: &ApiServer, daemon: &Daemon) {
    let mut deployment = workload("Deployment", "real-one", 0);
    deployment.as_object_mut().unwrap().remove("status");
    deployment["spec"]["replicas"] = json!(1);
    server.apply(&deployment);
    let _controllers = server.controllers("deployment-controller,replicaset-controller");
    let pods = format!("/api/v1/namespaces/{NAMESPACE}/pods?labelSelector=app%3Dreal-one");
    let made = eventually_some("it has a pod", || {
        server
            .get(&pods)
            .json()
            .pointer("/items/0/metadata/name")
            .cloned()
    });
    let report = |status| server.set_status(&pod(made.as_str().unwrap(), None, status));
    let judged = || {
        let plane = daemon.cluster(OAK)["controlPlane"].take();
        let found = plane["components"]
            .as_array()?
            .iter()
            .find(|each| each["name"] == "real-one");
        Some(found.map(|component| {
            json!([
                component["available"],
                component["progressing"],
                component["degraded"],
                component["pods"][0]["problem"]
            ])
        }))
    };

    report(waiting("main", "ErrImagePull", "Error"));
    eventually_eq(judged, Some(Some(json!([false, true, true, "imagePull"]))));
    report(json!({"phase": "Running", "conditions": [condition("Ready", "True", "")]}));
    eventually_eq(judged, Some(None));
    report(
        json!({"phase": "Running", "conditions": [condition("Ready", "False", "ContainersNotReady")]}),
    );
    eventually_eq(judged, Some(Some(json!([false, false, true, "notReady"]))));
}

#[test]
fn failing_workloads_are_named_while_a_cluster_is_unwell_and_rights_allow() {
    let mut server = ApiServer::start();
    let oak = cluster("clusters", "oak");
    server.apply(&broken(oak.clone()));
    fill_namespace(&server);
    let files = Scratch::new();
    let path = files.write("kubeconfig", bootstrap(&server, &[]));
    let flags = [
        "--spoke-kubeconfig",
        &path,
        "--control-planes",
        "--namespace",
        "clusters",
        "--stale-after",
        "6s",
    ];
    let check = || -> Finished { finish(fleetwatch(&["check", "-o", "json"]).args(flags), "") };

    // Without the permissions, only this part is lost.
    let daemon = Daemon::run(&flags).ready();
    daemon.await_health(OAK, "unavailable");
    eventually_eq(
        || daemon.cluster(OAK)["controlPlane"]["error"]["stage"].take(),
        "access",
    );
    assert!(daemon.logs().contains("cannot read control planes"));
    let refused = check();
    let error = refused.json()["items"][0]["error"].take();
    assert_eq!((refused.code, &error["stage"]), (Some(1), &json!("access")));
    let missing = "cannot list deployments.apps, statefulsets.apps, daemonsets.apps, cronjobs.batch, pods, control";
    assert!(
        error["message"].as_str().unwrap().starts_with(missing),
        "{error}"
    );

    // With them, and with no ControlPlaneComponent CRD.
    bootstrap(&server, &["--control-planes"]);
    let mut expected = vec![
        "StatefulSet etcd main oomKilled",
        "Deployment kube-apiserver init crashLoop",
        "Pod stray main cannotStart",
        "CronJob tidy main imagePull",
        "DaemonSet agent unschedulable",
    ];
    eventually_eq(|| findings(&daemon), expected.clone());
    check().success();
    let plane = daemon.cluster(OAK)["controlPlane"].take();
    assert_eq!(
        (&plane["namespace"], plane.get("error")),
        (&json!(NAMESPACE), Some(&Value::Null))
    );
    let etcd = json!({
        "kind": "StatefulSet", "name": "etcd", "available": false, "progressing": false, "degraded": true,
        "reason": "PodsNotReady", "message": "1 of 3 pods are ready", "replicas": 3, "readyReplicas": 1,
        "pods": [{"name": "etcd-1", "container": "main", "problem": "oomKilled", "reason": "OOMKilled",
            "message": "exited with code 137", "restarts": 7, "node": null, "image": "x"}],
    });
    assert_eq!(plane["components"][0], etcd);

    // Changes in the namespace show, though the cluster itself says nothing new.
    server.install_crd("controlplanecomponents");
    let status =
        json!({"conditions": [condition("RolloutComplete", "False", "WaitingForDependencies")]});
    server.apply(&object(
        "hypershift.openshift.io/v1beta1",
        "ControlPlaneComponent",
        "oauth",
        json!({}),
        status,
    ));
    server.delete(&pod("stray", None, json!({})));
    expected.remove(2);
    expected.push("ControlPlaneComponent oauth");
    eventually_eq(|| findings(&daemon), expected.clone());

    server.set_status(&oak);
    daemon.await_health(OAK, "healthy");
    assert_eq!(daemon.cluster(OAK).get("controlPlane"), Some(&Value::Null));

    server.set_status(&broken(oak));
    eventually("it is read again", || !findings(&daemon).is_empty());
    follow_real_controllers(&server, &daemon);
    server.stop();
    daemon.await_health(OAK, "unknown");
    assert_eq!(daemon.cluster(OAK).get("controlPlane"), Some(&Value::Null));
}
