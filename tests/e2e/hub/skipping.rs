//! What a hub lists that is no spoke. Each function goes on with the server and the release of another test.

use std::{fs, time::Duration};

use serde_json::{Value, json};

use super::{
    Release,
    discovery::{argocd_secret, capi, profile},
    server_metric,
    works::{flat, managed_cluster, work},
};
use crate::support::{
    ApiServer, Daemon, Relay, eventually, eventually_eq, finish, fleetwatch, objects::cluster,
    throughout,
};

const HOSTED: &str = "it is a hosted cluster";
const HOSTED_CLAIM: &str = "hostedcluster.hypershift.openshift.io";

fn spokes(daemon: &Daemon) -> Vec<String> {
    daemon.column("/api/v1/spokes", "name")
}

/// `check` passes with just these spokes. It and the daemon's log give the reason for each skipped object, once.
#[track_caller]
fn assert_found(release: &Release, daemon: &Daemon, names: &[&str], skipped: &[(&str, &str)]) {
    eventually_eq(|| spokes(daemon), names);
    let checked = release.command("check", &[]);
    let items = checked.json()["items"].take();
    assert_eq!(
        items
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["name"].as_str().unwrap())
            .collect::<Vec<_>>(),
        names
    );
    assert_eq!(
        checked.stderr.matches("note: skipped").count(),
        skipped.len(),
        "{checked:?}"
    );
    for (object, reason) in skipped {
        assert!(
            checked
                .stderr
                .contains(&format!("note: skipped {object}: {reason}")),
            "{checked:?}"
        );
        let says_why =
            |line: &&str| line.contains(&format!("object=\"{object}\"")) && line.contains(reason);
        eventually_eq(|| daemon.logs().lines().filter(says_why).count(), 1);
    }
    checked.success();
}

/// `object` defines the spoke `east`, which is a spoke only while its label matches.
fn assert_selected(server: &ApiServer, release: &Release, mut object: Value, watched: &str) {
    let mut label = |ring| {
        object["metadata"]["labels"]["ring"] = json!(ring);
        server.apply(&object);
    };
    let daemon = release.run(&[
        "--stale-after=1h",
        "--discover-selector=ring in (canary, main),!retired",
    ]);
    assert_eq!(spokes(&daemon), [""; 0]);
    label("main");
    daemon.await_health(watched, "healthy");
    assert_eq!(spokes(&daemon), ["east"]);
    let mut shards = fleetwatch(&["shards", "-o", "json"]);
    let plan = finish(
        shards
            .args(&release.flags)
            .env("FLEETWATCH_DISCOVER_SELECTOR", "ring=canary"),
        "",
    );
    assert_eq!(plan.json()["items"], json!([]));
    assert!(
        plan.stderr
            .contains("no spokes were found with --discover-selector 'ring=canary'"),
        "{plan:?}"
    );
    label("test");
    eventually_eq(|| spokes(&daemon), [""; 0]);
    eventually("the log says why", || {
        daemon.logs().contains("no longer matches the selector")
    });
}

pub fn cluster_api(server: &ApiServer, release: &Release) {
    let token = json!({"token": "watcher-token"});
    let owned = |name: &str, kind: &str, secret_type: &str, user: &Value| {
        let mut secret = capi(name, server.cluster(), user.clone());
        let owner =
            json!({"apiVersion": "example.com/v1", "kind": kind, "name": name, "uid": name});
        secret["type"] = json!(secret_type);
        secret["metadata"]["ownerReferences"] = json!([owner]);
        server.apply(&secret);
        secret
    };
    let east = owned("east", "AzureManagedControlPlane", "Opaque", &token);
    owned("west", "AzureASOManagedControlPlane", "Opaque", &token);
    owned("oak", "HostedControlPlane", "Opaque", &token);
    let daemon = release.run(&[]);
    owned(
        "eks",
        "AWSManagedControlPlane",
        "cluster.x-k8s.io/secret",
        &token,
    );
    owned(
        "eks-user",
        "AWSManagedControlPlane",
        "cluster.x-k8s.io/secret",
        &json!({"exec": {"command": "false"}}),
    );
    let skipped = [
        ("Secret inventory/oak-kubeconfig", HOSTED),
        ("Secret inventory/eks-user-kubeconfig", "it is an extra"),
    ];
    assert_found(release, &daemon, &["east", "eks", "west"], &skipped);
    assert_selected(server, release, east, "east/clusters/oak");
}

pub fn argo_cd(server: &ApiServer, release: &Release) {
    let in_cluster = |config| {
        argocd_secret(
            "local",
            "in-cluster",
            "https://kubernetes.default.svc",
            &config,
            "",
        )
    };
    let tls = json!({"caData": server.cluster()["certificate-authority-data"], "insecure": false});
    let east = |mut config: Value| {
        config["tlsClientConfig"] = tls.clone();
        argocd_secret("cluster-1", "east", &server.url(), &config, "")
    };
    let with_token = east(json!({"bearerToken": "watcher-token"}));
    server.apply(&with_token);
    let daemon = release.run(&[]);
    server.apply(&in_cluster(json!({"tlsClientConfig": {"insecure": false}})));
    assert_found(
        release,
        &daemon,
        &["east"],
        &[(
            "Secret inventory/local",
            "it stands for Argo CD's own cluster",
        )],
    );
    // The hub's own user may not read HostedClusters, so this is the Secret's token at the hub's address.
    server.apply(&in_cluster(json!({"bearerToken": "watcher-token"})));
    daemon.await_health("in-cluster/clusters/oak", "healthy");
    drop(daemon);
    assert_selected(server, release, with_token, "east/clusters/oak");

    release.plugin("watcher-token");
    let script = release.files.write(
        "plugin.sh",
        r#"printf %s "$KUBERNETES_EXEC_INFO" >"$INFO"; cat "$1""#,
    );
    let api_version = "client.authentication.k8s.io/v1";
    let info = release.files.join("info");
    let config = json!({"clusterName": "east", "audiences": ["a \"b\"", 7]});
    let mut cluster = server.cluster();
    cluster["config"] = config.clone();
    for (provides, spec) in [
        (true, json!({"cluster": cluster, "interactive": false})),
        (false, json!({"interactive": false})),
    ] {
        server.apply(&east(json!({"execProviderConfig": {
            "command": "sh", "args": [script, release.files.join("credential")], "env": {"INFO": info},
            "apiVersion": api_version, "provideClusterInfo": provides, "config": config,
        }})));
        release.command("check", &["--allow-exec"]).success();
        let received: Value = serde_json::from_slice(&fs::read(&info).unwrap()).unwrap();
        assert_eq!(
            received,
            json!({"kind": "ExecCredential", "apiVersion": api_version, "spec": spec})
        );
    }
}

pub fn cluster_profiles(server: &ApiServer, release: &mut Release) {
    release.plugin("watcher-token");
    release.watch_all_namespaces(server);
    let copy = |namespace: &str, cluster: Value| {
        let mut copy = profile(cluster);
        copy["metadata"]["namespace"] = json!(namespace);
        copy
    };
    let first = server.apply(&copy("team-a", server.cluster()));
    let daemon = release.run(&["--stale-after=1h"]);
    daemon.await_health("east/clusters/oak", "healthy");
    let second = copy("team-b", server.cluster());
    server.apply(&second);
    let mut without_status = copy("team-c", Value::Null);
    without_status.as_object_mut().unwrap().remove("status");
    server.apply(&without_status);
    let mut hosted = copy("team-a", server.cluster());
    hosted["metadata"]["name"] = json!("oak");
    hosted["status"]["properties"] = json!([{"name": HOSTED_CLAIM, "value": "true"}]);
    server.apply(&hosted);
    let is_copy = "it is a copy of ClusterProfile team-a/east";
    let skipped = [
        ("ClusterProfile team-a/oak", HOSTED),
        ("ClusterProfile team-b/east", is_copy),
        ("ClusterProfile team-c/east", is_copy),
    ];
    assert_found(release, &daemon, &["east"], &skipped);

    let lists = || {
        server_metric(
            server,
            "apiserver_request_total",
            &[("resource", "hostedclusters"), ("verb", "LIST")],
        )
    };
    let before = lists();
    assert!(before > 0.0);
    server.delete(&first);
    eventually("the next copy is used", || {
        daemon
            .logs()
            .contains("it is a copy of ClusterProfile team-b/east")
    });
    throughout(Duration::from_millis(500), || {
        assert_eq!(
            (daemon.spoke("east")["state"].take(), lists()),
            (json!("live"), before)
        );
    });

    let elsewhere = Relay::to(server.port);
    server.apply(&copy("team-d", server.authority.cluster(&elsewhere.url())));
    eventually_eq(
        || spokes(&daemon),
        ["east", "east (ClusterProfile team-d/east)"],
    );
    assert_selected(server, release, second, "east/clusters/oak");
}

/// The hub has the spoke `east`, whose works have no labels.
pub fn managed_clusters(server: &ApiServer, release: &Release) {
    let mut importing = managed_cluster("elm", "Unknown");
    let mut joined = managed_cluster("oak", "False");
    importing["metadata"]["annotations"] =
        json!({"import.open-cluster-management.io/klusterlet-deploy-mode": "Hosted"});
    joined["status"]["clusterClaims"] = json!([{"name": HOSTED_CLAIM, "value": "true"}]);
    let mut nested = managed_cluster("nested", "True");
    nested["status"]["clusterClaims"] = json!([
        {"name": HOSTED_CLAIM, "value": "true"}, {"name": "hostingcluster.hypershift.openshift.io", "value": "true"},
    ]);
    let daemon = release.run(&[]);
    for object in [
        importing,
        joined,
        nested,
        work("east", "ash", &[cluster("ns", "ash")], flat),
    ] {
        server.apply(&object);
    }
    assert_found(
        release,
        &daemon,
        &["east", "nested"],
        &[
            ("ManagedCluster elm", HOSTED),
            ("ManagedCluster oak", HOSTED),
        ],
    );
    assert_selected(
        server,
        release,
        managed_cluster("east", "True"),
        "east/ns/ash",
    );
}

#[test]
fn a_bad_selector_and_one_without_a_source_are_refused() {
    let cases = [
        (
            &["--discover=ocm", "--discover-selector=ring in (a"][..],
            "cannot read \"ring in (a\"",
        ),
        (&["--discover-selector=ring=main"], "--discover <SOURCE>"),
    ];
    for command in ["run", "check", "shards"] {
        for (flags, words) in cases {
            let refused = finish(fleetwatch(&[command]).args(flags), "");
            assert!(
                refused.code == Some(2) && refused.stderr.contains(words),
                "{refused:?}"
            );
        }
    }
}
