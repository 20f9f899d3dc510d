//! Cluster API, Argo CD and ClusterProfiles. One server is both the hub and, behind a relay, the spoke.

use std::{path::Path, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::{NAMESPACE, Release, knows, skipping};
use crate::support::{
    ApiServer, Daemon, Mode, Relay, eventually, eventually_eq, kubeconfig, objects, throughout,
};

fn secret(name: &str, labels: Value, keys: &[(&str, &str)]) -> Value {
    let data: Value = keys
        .iter()
        .map(|&(key, value)| (key, STANDARD.encode(value)))
        .collect();
    let metadata = json!({"namespace": NAMESPACE, "name": name, "labels": labels});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data})
}

pub fn capi(name: &str, cluster: Value, user: Value) -> Value {
    let labels = json!({"cluster.x-k8s.io/cluster-name": name});
    let value = kubeconfig(&[("admin", cluster, user)]);
    let mut secret = secret(&format!("{name}-kubeconfig"), labels, &[("value", &value)]);
    secret["type"] = json!("cluster.x-k8s.io/secret");
    secret
}

fn argocd(cluster: &Value, token: &str, namespaces: &str) -> Value {
    let config = json!({"bearerToken": token, "tlsClientConfig": {"caData": cluster["certificate-authority-data"]}});
    argocd_secret(
        "cluster-1",
        "east",
        cluster["server"].as_str().unwrap(),
        &config,
        namespaces,
    )
}

pub fn argocd_secret(
    name: &str,
    spoke: &str,
    server: &str,
    config: &Value,
    namespaces: &str,
) -> Value {
    let config = config.to_string();
    let keys = [
        ("name", spoke),
        ("server", server),
        ("config", &config),
        ("namespaces", namespaces),
    ];
    secret(
        name,
        json!({"argocd.argoproj.io/secret-type": "cluster"}),
        &keys,
    )
}

pub fn profile(cluster: Value) -> Value {
    json!({
        "apiVersion": "multicluster.x-k8s.io/v1alpha1", "kind": "ClusterProfile",
        "metadata": {"namespace": NAMESPACE, "name": "east"},
        "spec": {"clusterManager": {"name": "test"}},
        "status": {"accessProviders": [{"name": "test", "cluster": cluster}]},
    })
}

#[test]
fn for_each_source_a_spoke_comes_changes_credentials_and_goes_and_only_its_holder_connects() {
    let server = ApiServer::start();
    server.install_crd("clusterprofiles");
    server.apply(&objects::cluster("clusters", "oak"));
    for source in ["capi", "argocd", "clusterprofile"] {
        let mut release = Release::install(&server, &server.url(), source);
        let define = |relay: &Relay, token| {
            let cluster = server.authority.cluster(&relay.url());
            release.plugin(token);
            server.apply(&match source {
                "capi" => capi("east", cluster, json!({"token": token})),
                "argocd" => argocd(&cluster, token, ""),
                _ => profile(cluster),
            })
        };
        let [first, second, third] = [(); 3].map(|()| Relay::to(server.port));
        // Watches now last minutes, so nothing but a watch event can bring these changes in time.
        let shard = |index| release.run(&["--stale-after=1h", "--totals=2", index]);
        let object = define(&first, "watcher-token");
        let [holder, other] = release.holder_and_other();
        let other = shard(other);
        assert!(knows(&other, "east"));
        throughout(Duration::from_millis(500), || {
            assert_eq!(first.accepted(), 0);
        });
        server.delete(&object);
        eventually("the spoke is forgotten", || !knows(&other, "east"));

        let holder = shard(holder);
        define(&second, "revoked-token");
        holder.await_lost("east", "auth");
        define(&third, "second-watcher-token");
        holder.await_health("east/clusters/oak", "healthy");
        assert_eq!(holder.spoke("east")["source"], source);
        release.check();
        // With this --stale-after, a refusal that was ridden out would show only after twenty minutes.
        define(&second, "revoked-token");
        holder.await_lost("east", "auth");
        server.delete(&object);
        eventually_eq(|| holder.spoke("east"), Value::Null);
        assert!(!holder.logs().contains("-token"), "{}", holder.logs());

        drop((holder, other));
        match source {
            "capi" => skipping::cluster_api(&server, &release),
            "argocd" => skipping::argo_cd(&server, &release),
            _ => skipping::cluster_profiles(&server, &mut release),
        }
    }
}

#[test]
fn a_bad_secret_loses_one_spoke_and_a_hub_outage_loses_none() {
    let server = ApiServer::start();
    server.apply(&objects::cluster("clusters", "oak"));
    server.apply(&objects::cluster("elsewhere", "elm"));
    let mut hub = Relay::to(server.port);
    let release = Release::install(&server, &hub.url(), "capi");
    let define = |name, user| server.apply(&capi(name, server.cluster(), user));
    let good = json!({"token": "watcher-token"});
    define("east", good.clone());
    define("west", good.clone());
    server.apply(&argocd(&server.cluster(), "watcher-token", "elsewhere"));
    // Of another type, and no AKS control plane owns it.
    let mut opaque = capi("opaque", server.cluster(), good.clone());
    opaque["type"] = json!("Opaque");
    server.apply(&opaque);

    let file = format!(
        "--spoke-kubeconfig={}",
        release.files.write("file", server.kubeconfig(&["north"]))
    );
    let daemon = release.run(&["--stale-after=4s", &file]);
    assert_eq!(
        daemon.column("/api/v1/spokes", "name"),
        ["east", "north", "west"]
    );

    let token = release.files.write("token", "watcher-token");
    let mark = release.files.join("ran");
    release.plugin("watcher-token");
    let script = format!("touch {mark}; cat {}", release.files.join("credential"));
    daemon.await_live("west");
    define("west", json!({"tokenFile": token}));
    assert!(
        daemon
            .await_lost("west", "config")
            .contains("Secret inventory/west-kubeconfig: it names a local file")
    );
    define(
        "west",
        json!({"exec": {"command": "sh", "args": ["-c", script]}}),
    );
    eventually("the plugin is refused", || {
        daemon.await_lost("west", "config").contains("--allow-exec")
    });
    assert_eq!(daemon.cluster("west/clusters/oak")["health"], "unknown");
    daemon.await_live("east");
    assert!(!Path::new(&mark).exists());
    release.command("check", &["--allow-exec"]).success();
    assert!(Path::new(&mark).exists());
    define("west", good.clone());
    daemon.await_live("west");

    hub.set(Mode::Drop);
    await_source(&daemon, "lost", 0.0);
    let late = release.run(&[]);
    let fleet = late.json("/api/v1/fleet");
    assert_eq!(
        [&fleet["complete"], &fleet["sources"][0]["listed"]],
        [false; 2]
    );
    server.delete(&capi("west", server.cluster(), good));
    eventually_eq(|| daemon.column("/api/v1/spokes", "state"), ["live"; 3]);
    hub.set(Mode::Pass);
    await_source(&daemon, "live", 1.0);
    eventually_eq(
        || daemon.column("/api/v1/spokes", "name"),
        ["east", "north"],
    );

    let argocd = Release::install(&server, &server.url(), "argocd");
    assert_eq!(
        argocd.run(&[]).column("/api/v1/hostedclusters", "name"),
        ["elm"]
    );
    let disjoint = argocd.command("check", &["--namespace=clusters"]).json();
    assert_eq!(disjoint["items"][0]["error"]["stage"], "config");
}

#[track_caller]
fn await_source(daemon: &Daemon, state: &str, up: f64) {
    eventually_eq(
        || daemon.json("/api/v1/fleet")["sources"][1]["state"].take(),
        state,
    );
    assert_eq!(
        daemon
            .metrics()
            .value("discovery_up", &[("source", "capi")]),
        Some(up)
    );
}
