use serde_json::{Value, json};

use super::{CHART, everything, helm, kubelet::Kubelet, with_values};
use crate::support::{
    ApiServer, Daemon, Http, Postgres, Process, Prometheus, Scratch, eventually_eq,
    eventually_some, finish, objects,
};

/// A hub whose namespace `watch` enforces the restricted profile, and its controllers.
pub fn hub() -> (ApiServer, Process) {
    let hub = ApiServer::start();
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    let metadata = json!({"name": "watch", "labels": labels});
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
    hub.send(
        "POST",
        "/api/v1/namespaces",
        "application/json",
        &namespace.to_string(),
    )
    .ok();
    let careless = ["-n", "watch", "run", "careless", "--image=none"];
    let refusal = finish(&mut hub.kubectl(&careless), "");
    assert!(
        refusal.stderr.contains("violates PodSecurity"),
        "{refusal:?}"
    );
    hub.apply(&objects::cluster("clusters", "oak"));
    let controllers = hub
        .controllers("statefulset,serviceaccount-token,namespace,garbagecollector,pvc-protection");
    (hub, controllers)
}

/// Installs a release, and returns the two pods that the controller makes of it.
fn install(hub: &ApiServer, release: &str, values: &Value) -> [Value; 2] {
    let mut helm = helm(&["install", release, CHART]);
    helm.env("KUBECONFIG", hub.admin_kubeconfig())
        .env("KUBECACHEDIR", Scratch::new().path());
    with_values(&mut helm, values).success();
    ["0", "1"].map(|ordinal| {
        let path = format!("/api/v1/namespaces/watch/pods/{release}-{ordinal}");
        eventually_some("the pod is admitted", || {
            Some(hub.get(&path))
                .filter(|reply| reply.status == 200)
                .map(|reply| reply.json())
        })
    })
}

fn secret(hub: &ApiServer, name: &str, data: &Value) {
    let metadata = json!({"namespace": "watch", "name": name});
    hub.apply(
        &json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}),
    );
}

#[track_caller]
fn await_whole(shards: &[Daemon], spoke: &str) {
    for (shard, peer) in shards.iter().zip(["1", "0"]) {
        shard.await_health(&format!("{spoke}/clusters/oak"), "healthy");
        eventually_eq(
            || shard.metrics().value("peer_up", &[("peer", peer)]),
            Some(1.0),
        );
        let fleet = shard.json("/api/v1/fleet");
        assert_eq!(
            (&fleet["totals"], &fleet["complete"]),
            (&json!(2), &json!(true)),
            "{fleet}"
        );
    }
}

#[test]
fn defaults_watch_their_own_cluster_and_follow_a_rescale() {
    let (hub, _controllers) = &hub();
    let pods = install(hub, "fleetwatch", &json!({}));
    let spec = pods[0]["spec"].to_string();
    assert!(
        !spec.contains("runAsUser") && !spec.contains("fsGroup"),
        "{spec}"
    );
    assert_eq!(pods[0]["spec"]["enableServiceLinks"], false);
    // The name by which the cluster's DNS will know the pod is the one that its peers use.
    let peers = hub
        .get("/api/v1/namespaces/watch/services/fleetwatch-peers")
        .ok()
        .json();
    assert_eq!(peers["spec"]["publishNotReadyAddresses"], true);
    assert_eq!(pods[0]["spec"]["subdomain"], "fleetwatch-peers");
    assert!(
        spec.contains("=http://fleetwatch-{index}.fleetwatch-peers.watch.svc:8080"),
        "{spec}"
    );

    let kubelet = Kubelet::new(hub);
    let shards = pods.map(|pod| kubelet.run(&pod).ready());
    await_whole(&shards, "local");

    let scale = [
        "-n",
        "watch",
        "scale",
        "statefulset",
        "fleetwatch",
        "--replicas=1",
    ];
    finish(&mut hub.kubectl(&scale), "").success();
    eventually_eq(|| shards[0].json("/api/v1/fleet")["totals"].take(), 1);
}

#[test]
fn everything_runs_with_the_rights_given() {
    let (hub, _controllers) = &hub();
    for crd in [
        "servicemonitors",
        "prometheusrules",
        "clusterprofiles",
        "managedclusters",
        "manifestworks",
    ] {
        hub.install_crd(crd);
    }
    hub.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "inventory"}}));
    let identity = hub.authority.issue("fleetwatch");
    let ca = hub.authority.pem();
    secret(
        hub,
        "tls",
        &json!({"tls.crt": identity.certificate, "tls.key": identity.key, "ca.crt": ca}),
    );
    secret(
        hub,
        "spokes",
        &json!({"east.yaml": hub.kubeconfig(&["admin"])}),
    );

    let kubelet = Kubelet::new(hub);
    let shards = install(hub, "fleetwatch-all", &everything()).map(|pod| {
        assert_eq!(
            pod["spec"]["containers"][0]["readinessProbe"]["httpGet"]["scheme"],
            "HTTPS"
        );
        let mut shard = kubelet.run(&pod);
        shard.scheme = "https";
        shard.http = Http::trusting(&ca).bearer("alice-token");
        shard.ready()
    });
    await_whole(&shards, "east");
    for source in ["capi", "argocd", "clusterprofile", "ocm"] {
        eventually_eq(
            || {
                shards[0]
                    .metrics()
                    .value("discovery_up", &[("source", source)])
            },
            Some(1.0),
        );
    }
    assert_eq!(shards[0].metrics().value("history_up", &[]), Some(1.0));
    let stranger = shards[0]
        .http
        .bearer("bob-token")
        .get(&shards[0].url("/metrics"));
    assert_eq!(stranger.status, 403);

    let files = Scratch::new();
    let prometheus = Prometheus::with_config(&json!({"scrape_configs": [{
        "job_name": "fleetwatch", "scrape_interval": "1s", "scheme": "https",
        "authorization": {"credentials": "alice-token"},
        "tls_config": {"ca_file": files.write("ca.crt", &ca)},
        "static_configs": [{"targets": [shards[0].address, shards[1].address]}],
    }]}));
    eventually_eq(
        || prometheus.value("count(fleetwatch_shard_info)"),
        Some(2.0),
    );
}

#[test]
fn the_database_is_reached_with_what_its_secrets_hold() {
    let (hub, _controllers) = &hub();
    let postgres = Postgres::start();
    let url = postgres
        .create_database("history")
        .replace(&format!(":{}", postgres.password), "");
    secret(hub, "database", &json!({"url": url}));
    secret(hub, "role", &json!({"password": postgres.password}));
    let values = json!({"database": {"existingSecret": "database", "passwordSecret": "role"}});
    let kubelet = Kubelet::new(hub);
    let [pod, _] = install(hub, "fleetwatch-database", &values);
    let _shard = kubelet.run(&pod).ready();
    let tables = "SELECT count(*) FROM pg_tables WHERE tablename = 'fleetwatch'";
    eventually_eq(|| postgres.sql("history", tables), "1");
}
