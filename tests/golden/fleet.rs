//! A small fixed fleet that gives every field and series a value.

use std::process::Command;

use fleetwatch::sim::{Fault, Resource, Simulator, Spoke, Target};
use serde_json::{Value, json};

use crate::support::{Build, Daemon, Scratch, eventually, eventually_eq, fixture, objects};

pub const LONG_AGO: &str = "2025-01-01T00:00:00Z";
/// A JWT whose only claim is `"exp": 4102444800`.
const TOKEN: &str = "e30.eyJleHAiOjQxMDI0NDQ4MDB9.x";

/// On the spoke `east`, `oak` has broken, `elm` is stuck and `ash` was deleted. `west` is lost, with `fir` last known.
pub struct Fleet {
    pub daemon: Daemon,
    pub files: Scratch,
    _simulator: Simulator,
}

impl Fleet {
    pub fn start(build: &Build, flags: &[&str]) -> Self {
        let simulator = Simulator::start().unwrap();
        let files = Scratch::new();
        let [east, west] = ["east", "west"].map(|name| simulator.spoke(name));
        put(&west, cluster("fir"));
        put(&east, cluster("oak"));
        put(&east, deleting(cluster("ash")));
        put(&east, deleting(cluster("elm")));
        put(
            &east,
            troubled(deleting(objects::pool("clusters", "elm-a", "elm"))),
        );
        put(&east, troubled(objects::pool("clusters", "oak-b", "oak")));
        put(&east, pool());
        put_control_plane(&east);

        let mut kubeconfig: Value = serde_json::from_str(&simulator.kubeconfig()).unwrap();
        kubeconfig["users"][0]["user"]["token"] = TOKEN.into();
        let mut run = build.command(&[
            "run",
            "--control-planes",
            "--state-dir",
            &files.join("state"),
        ]);
        run.args([
            "--spoke-kubeconfig",
            &files.write("kubeconfig", kubeconfig.to_string()),
        ])
        .args(flags);
        let mut first = start(&mut run);
        first.await_live("west");
        first.signal("TERM");
        assert!(first.wait().success());

        west.inject(Target::All, Fault::Status(403));
        let daemon = start(&mut run);
        daemon.await_lost("west", "access");
        put(&east, troubled(objects::broken(cluster("oak"))));
        east.delete(Resource::HOSTED_CLUSTERS, "clusters", "ash");
        put(&east, cluster("yew"));
        eventually_eq(
            || daemon.column("/api/v1/events?change=created", "name"),
            ["yew"],
        );
        eventually("the control plane is read", || {
            daemon.cluster("east/clusters/oak")["controlPlane"].is_object()
        });
        let operator = || {
            let operator = &daemon.spoke("east")["operator"];
            [operator["state"].clone(), operator["version"].clone()]
        };
        eventually_eq(operator, ["running", "simulated"]);
        eventually("the outage is measured", || {
            daemon.items("/api/v1/availability?name=oak")[0]["unavailableSeconds"] != 0.0
        });
        Self {
            daemon,
            files,
            _simulator: simulator,
        }
    }

    /// Stops the daemon, and opens what it saved.
    pub fn database(&mut self) -> rusqlite::Connection {
        self.daemon.signal("TERM");
        assert!(self.daemon.wait().success());
        rusqlite::Connection::open(self.files.join("state/history.db")).unwrap()
    }
}

fn start(run: &mut Command) -> Daemon {
    let daemon = Daemon::spawn(run).ready();
    daemon.await_live("east");
    daemon
}

/// UIDs identify events and times order conditions, so both are fixed.
pub fn put(spoke: &Spoke, mut object: Value) {
    object["metadata"]["uid"] =
        format!("uid-{}", object["metadata"]["name"].as_str().unwrap()).into();
    object["metadata"]["creationTimestamp"] = LONG_AGO.into();
    for condition in object["status"]["conditions"].as_array_mut().unwrap() {
        condition["lastTransitionTime"] = LONG_AGO.into();
    }
    fixture::put(spoke, object);
}

fn cluster(name: &str) -> Value {
    let mut cluster = objects::cluster("clusters", name);
    cluster["spec"]["clusterID"] = format!("id-{name}").into();
    cluster["spec"]["platform"] =
        json!({"type": "Azure", "azure": {"subscriptionID": "subscription"}});
    cluster["metadata"]["annotations"] =
        json!({"azure.microsoft.com/hcp-cluster-azure-resource-id": "resource"});
    cluster
}

fn pool() -> Value {
    let mut pool = objects::pool("clusters", "oak-a", "oak");
    let nodes = json!({"ocpVersion": objects::VERSION, "readyNodeCount": 2, "unreadyNodeCount": 0});
    pool["status"]["nodesInfo"] = json!({"nodeVersions": [nodes]});
    pool
}

fn deleting(mut object: Value) -> Value {
    object["metadata"]["deletionTimestamp"] = LONG_AGO.into();
    object
}

/// Silenced, paused and degraded.
fn troubled(mut object: Value) -> Value {
    object["metadata"]["labels"] = json!({"hypershift.openshift.io/silence-cluster-alerts": ""});
    object["spec"]["pausedUntil"] = "true".into();
    objects::set_condition(
        &mut object,
        "ReconciliationActive",
        "False",
        "ReconciliationPaused",
    );
    objects::set_condition(&mut object, "ValidReleaseImage", "False", "InvalidImage");
    object
}

fn put_control_plane(spoke: &Spoke) {
    let metadata =
        |name| json!({"namespace": "clusters-oak", "name": name, "labels": {"app": "etcd"}});
    let etcd = json!({
        "metadata": metadata("etcd"),
        "spec": {"replicas": 3, "selector": {"matchLabels": {"app": "etcd"}}},
        "status": {"replicas": 3, "readyReplicas": 0},
    });
    let container = json!({"name": "etcd", "ready": false, "restartCount": 7, "state": {"waiting": {"reason": "CrashLoopBackOff"}}});
    let mut pod = json!({"metadata": metadata("etcd-0"), "status": {"phase": "Running", "containerStatuses": [container]}});
    pod["metadata"]["ownerReferences"] =
        json!([{"kind": "StatefulSet", "name": "etcd", "controller": true}]);
    spoke.install(Resource::DEPLOYMENTS);
    spoke.put_json(Resource::STATEFUL_SETS, etcd);
    spoke.put_json(Resource::PODS, pod);
}
