//! The bundle's Deployments make a working fleet, installed and configured as `docs/olm.md` says.

use serde_json::{Value, json};

use super::{
    Bundle, IMAGE,
    contents::most_values,
    installer::{Installer, NAMESPACE},
    list,
};
use crate::{
    chart::{
        kubelet::{Kubelet, index, variables},
        manual::{Shell, blocks},
        render::{objects as documents, only, render},
    },
    support::{
        ApiServer, Daemon, Http, Postgres, eventually, eventually_eq, eventually_some, finish,
        objects,
    },
};

const PAGE: &str = include_str!("../../../../docs/olm.md");
const SHARDS: [usize; 3] = [0, 1, 2];
const SPOKES: [&str; 6] = ["s0", "s1", "s2", "s3", "s4", "s5"];

/// Two nodes that pods can be scheduled on. Nothing runs there.
fn add_nodes(hub: &ApiServer) {
    for name in ["a", "b"] {
        let labels = json!({"kubernetes.io/os": "linux", "kubernetes.io/hostname": name});
        let status = json!({"allocatable": {"cpu": "8", "memory": "8Gi", "pods": "20"}});
        let metadata = json!({"name": name, "labels": labels});
        hub.apply(
            &json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status}),
        );
        let untainted = r#"{"spec": {"taints": null}}"#;
        hub.send(
            "PATCH",
            &format!("/api/v1/nodes/{name}"),
            "application/merge-patch+json",
            untainted,
        )
        .ok();
    }
}

/// The objects of a core resource that have these labels.
fn select(hub: &ApiServer, resource: &str, labels: &Value) -> Vec<Value> {
    let pair = |(key, value): (&String, &Value)| format!("{key}%3D{}", value.as_str().unwrap());
    let selector = labels
        .as_object()
        .unwrap()
        .iter()
        .map(pair)
        .collect::<Vec<_>>()
        .join(",");
    let path = format!("/api/v1/namespaces/{NAMESPACE}/{resource}?labelSelector={selector}");
    list(&hub.get(&path).ok().json()["items"]).to_vec()
}

fn service(hub: &ApiServer, name: &str) -> Value {
    hub.get(&format!("/api/v1/namespaces/{NAMESPACE}/services/{name}"))
        .ok()
        .json()["spec"]
        .take()
}

/// The pods behind a shard's Service.
fn pods(hub: &ApiServer, shard: usize) -> Vec<Value> {
    select(
        hub,
        "pods",
        &service(hub, &format!("fleetwatch-{shard}"))["selector"],
    )
}

fn scheduled_pod(hub: &ApiServer, shard: usize) -> Value {
    eventually_some(
        "the shard's one pod is admitted and has a node",
        || match &pods(hub, shard)[..] {
            [pod]
                if pod["spec"]["nodeName"].is_string()
                    && pod["metadata"]["deletionTimestamp"].is_null() =>
            {
                Some(pod.clone())
            }
            _ => None,
        },
    )
}

/// With `gracePeriodSeconds=0`, this is what a kubelet does once the container has ended.
fn delete(hub: &ApiServer, pod: &Value, query: &str) {
    let path = format!(
        "/api/v1/namespaces/{NAMESPACE}/pods/{}?{query}",
        pod["metadata"]["name"].as_str().unwrap()
    );
    hub.send("DELETE", &path, "application/json", "").ok();
}

#[track_caller]
fn await_whole(shards: &[Daemon], spokes: &[&str]) {
    for shard in shards {
        eventually_eq(|| shard.metrics().sum("peer_up", &[]), 2.0);
        eventually_eq(|| shard.column("/api/v1/spokes", "name"), spokes);
        for spoke in spokes {
            shard.await_live(spoke);
        }
        eventually_eq(|| shard.metrics().value("history_up", &[]), Some(1.0));
        eventually_eq(|| shard.json("/api/v1/fleet")["complete"].take(), true);
        assert_eq!(shard.json("/api/v1/fleet")["totals"], 3);
    }
    let live = |shard: &Daemon| shard.metrics().sum("spoke_holder_up", &[]);
    eventually_eq(
        || shards.iter().map(live).sum::<f64>(),
        2.0 * spokes.len() as f64,
    );
}

/// Waits until each of these shards has a complete history, in which each spoke's cluster got this health once.
#[track_caller]
fn await_recorded(shards: &[Daemon], spokes: &[&str], health: &str) {
    for shard in shards {
        let recorded = || {
            let page = shard.json("/api/v1/events?name=oak&change=health");
            let events = list(&page["items"])
                .iter()
                .filter(|event| event["to"] == health);
            let mut spokes: Vec<_> = events
                .map(|event| event["spoke"].as_str().unwrap())
                .collect();
            spokes.sort();
            json!({"complete": page["complete"], "spokes": spokes})
        };
        eventually_eq(recorded, json!({"complete": true, "spokes": spokes}));
    }
}

/// The stand-in for the kubelet replaces these addresses with loopback, so they are followed here by hand.
fn peer_addresses_lead_to_each_shards_pod(hub: &ApiServer, pods: &[Value; 3]) {
    for (shard, pod) in pods.iter().enumerate() {
        assert_eq!(index(pod), shard.to_string());
        let mut elsewhere = pod.clone();
        elsewhere["metadata"]["namespace"] = json!("elsewhere");
        assert_eq!(
            variables(&elsewhere)["FLEETWATCH_PEER_URL"],
            "http://fleetwatch-{index}.elsewhere.svc:8080"
        );
        let service = service(hub, &format!("fleetwatch-{shard}"));
        let port = &pod["spec"]["containers"][0]["ports"][0];
        assert_eq!(service["publishNotReadyAddresses"], true);
        assert_eq!(
            (
                &service["ports"][0]["port"],
                &service["ports"][0]["targetPort"]
            ),
            (&json!(8080), &port["name"])
        );
        let spec = pod["spec"].to_string();
        assert!(
            !spec.contains("runAsUser") && !spec.contains("fsGroup"),
            "{spec}"
        );
    }
    assert_eq!(
        select(hub, "pods", &service(hub, "fleetwatch")["selector"]).len(),
        3
    );

    let monitor = only(
        "ServiceMonitor",
        &render(
            crate::chart::CHART,
            &json!({"serviceMonitor": {"enabled": true}}),
        ),
    );
    let scraped = select(hub, "services", &monitor["spec"]["selector"]["matchLabels"]);
    let names: Vec<_> = scraped
        .iter()
        .map(|service| service["metadata"]["name"].clone())
        .collect();
    assert_eq!(names, ["fleetwatch-0", "fleetwatch-1", "fleetwatch-2"]);
}

#[test]
fn a_bundle_with_other_values_is_valid_too() {
    let hub = ApiServer::without_crds();
    hub.install_crd("clusterserviceversions");
    let create = [
        "-n",
        "default",
        "create",
        "--validate=strict",
        "--dry-run=server",
        "-f",
        "-",
    ];
    finish(
        &mut hub.kubectl(&create),
        Bundle::with_values(&most_values()).csv().to_string(),
    )
    .success();
}

/// The documented `config`, with a handover that a test can wait for.
fn configure(hub: &ApiServer, shell: &Shell) -> Value {
    let metadata = json!({"namespace": NAMESPACE, "name": "spokes"});
    let keys: Value = SPOKES
        .into_iter()
        .map(|spoke| (spoke, hub.kubeconfig(&[spoke])))
        .collect();
    hub.apply(
        &json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": keys}),
    );
    shell.run(&blocks(PAGE, "### Permissions", "sh")[..2].concat());
    let mut config = documents(blocks(PAGE, "## Configure", "yaml")[0])[0]["spec"]["config"].take();
    config["env"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "FLEETWATCH_HANDOVER", "value": "500ms"}));
    config
}

#[test]
fn the_deployments_make_a_fleet_that_outlives_a_new_config_and_an_eviction() {
    let hub = &ApiServer::start();
    let _controllers = hub.controllers("deployment,replicaset");
    let _scheduler = hub.scheduler();
    let postgres = Postgres::start();
    let shell = Shell::new(hub);
    let kubelet = Kubelet::new(hub);
    let oak = objects::cluster("clusters", "oak");
    hub.apply(&oak);
    hub.install_crd("clusterserviceversions");
    add_nodes(hub);
    let rbac = || shell.objects("clusterroles,clusterrolebindings,rolebindings");
    let rbac_at_first = rbac();

    shell
        .directory
        .write("url", postgres.create_database("history"));
    shell.run(blocks(PAGE, "## Install", "sh")[0]);
    shell.run("kubectl label namespace fleetwatch pod-security.kubernetes.io/enforce=restricted");
    let olm = Installer::new(hub, &Bundle::new(IMAGE));
    olm.deploy(&json!({}));
    let first_pods = SHARDS.map(|shard| scheduled_pod(hub, shard));
    peer_addresses_lead_to_each_shards_pod(hub, &first_pods);
    let mut shards = first_pods
        .each_ref()
        .map(|pod| kubelet.run(pod))
        .map(Daemon::ready);
    await_whole(&shards, &["local"]);
    hub.set_status(&objects::broken(oak.clone()));
    await_recorded(&shards, &["local"], "unavailable");
    eventually_eq(
        || postgres.sql("history", "SELECT count(*) FROM recorders WHERE active"),
        "3",
    );

    // A new config, like an upgrade, stops all shards at once. None has a second pod meanwhile.
    for shard in &shards {
        shard.signal("TERM");
    }
    olm.deploy(&configure(hub, &shell));
    for shard in SHARDS {
        eventually("the pod is terminating", || {
            pods(hub, shard)[0]["metadata"]["deletionTimestamp"].is_string()
        });
        assert!(shards[shard].wait().success());
        assert_eq!(pods(hub, shard).len(), 1);
        delete(hub, &first_pods[shard], "gracePeriodSeconds=0");
    }
    let reader = Http::new().bearer(
        shell
            .run("kubectl -n fleetwatch create token fleetwatch")
            .trim(),
    );
    let start = |shard| {
        let mut daemon = kubelet.run(&scheduled_pod(hub, shard));
        daemon.http = reader.clone();
        daemon
    };
    let mut shards = SHARDS.map(start).map(Daemon::ready);
    await_whole(&shards, &SPOKES);
    assert_eq!(Http::new().get(&shards[0].url("/api/v1/fleet")).status, 401);
    await_recorded(&shards, &["local"], "unavailable");

    // An evicted pod's replacement gets no node until that pod is gone.
    let evicted = scheduled_pod(hub, 0);
    delete(hub, &evicted, "");
    let is_held_back = |pod: &Value| {
        pod["status"]["conditions"]
            .to_string()
            .contains("anti-affinity")
    };
    eventually("the replacement is held back", || {
        pods(hub, 0).iter().any(is_held_back)
    });
    shards[0].signal("TERM");
    hub.set_status(&oak);
    assert!(shards[0].wait().success());
    await_recorded(&shards[1..], &SPOKES, "healthy");
    delete(hub, &evicted, "gracePeriodSeconds=0");
    shards[0] = start(0).ready();
    await_whole(&shards, &SPOKES);
    await_recorded(&shards, &SPOKES, "healthy");

    // Only what OLM itself made and deletes is left.
    shell.run(blocks(PAGE, "## Remove", "sh")[0]);
    let own = ["ClusterRole", "ClusterRoleBinding"]
        .map(|kind| format!("{kind} /fleetwatch.v{}", env!("CARGO_PKG_VERSION")));
    assert_eq!(
        (&rbac() - &rbac_at_first).into_iter().collect::<Vec<_>>(),
        own
    );
}
