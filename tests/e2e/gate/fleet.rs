//! A fleet in which each release has a different fate. An object's namespace is its spoke.

use std::thread;

use serde_json::{Value, json};

use crate::support::{
    ApiServer,
    objects::{HYPERSHIFT_LEASE, VERSION, broken, cluster, lease, pool},
    upgrades::{
        accepted, ago, asked_for, degraded, image, refused, upgraded, upgrading, with_condition,
    },
};

/// Of three shards, each holds one of the first three.
pub const SPOKES: [&str; 5] = ["east", "west", "coast", "south", "canary"];
pub const DIGEST: &str = "sha256:1f0c5d8e7b6a49382716f5e4d3c2b1a01f0c5d8e7b6a49382716f5e4d3c2b1a0";

/// Stores the fleet, and returns the time at which the operators wrote their versions.
pub fn store(server: &ApiServer) -> String {
    let written = ago(60);
    for (spoke, version) in [("canary", "0a1b2c3"), ("west", "4d5e6f7")] {
        store_operator(server, spoke, version, &written);
    }
    let objects = [
        passing(),
        failing(),
        spoke_outage(),
        failing_behind_a_proxy(),
        by_digest(),
        pools(),
    ]
    .concat();
    thread::scope(|scope| {
        for spoke in SPOKES {
            let own = objects
                .iter()
                .filter(move |object| object["metadata"]["namespace"] == spoke);
            scope.spawn(|| {
                for object in own {
                    server.apply(object);
                }
            });
        }
    });
    written
}

fn store_operator(server: &ApiServer, spoke: &str, version: &str, written: &str) {
    server.apply(&lease(spoke, HYPERSHIFT_LEASE, 0));
    let metadata = json!({"namespace": spoke, "name": "supported-versions"});
    let data = json!({"server-version": version});
    server.apply(
        &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}),
    );
    // The server ignores a change to that time alone. The annotation gets a newer entry, which must not count.
    let backdate = json!([
        {"op": "replace", "path": "/metadata/managedFields/0/time", "value": written},
        {"op": "add", "path": "/metadata/annotations", "value": {"example.com/note": "edited"}},
    ]);
    let path = format!("/api/v1/namespaces/{spoke}/configmaps/supported-versions");
    server
        .send(
            "PATCH",
            &path,
            "application/json-patch+json",
            &backdate.to_string(),
        )
        .ok();
}

/// Healthy clusters of the first three spokes in turn.
fn spread(prefix: &str, count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(move |number| cluster(SPOKES[number % 3], &format!("{prefix}-{number}")))
}

fn passing() -> Vec<Value> {
    let slow_pods = ["Degraded", "True", "UnavailableReplicas"];
    let mut clusters = vec![
        with_condition(
            upgraded(cluster("canary", "ailing"), "4.19.11", 60),
            slow_pods,
            300,
        ),
        upgraded(cluster("east", "quick"), "4.19.12", 60),
        upgrading(cluster("west", "slow"), "4.19.12", 70),
        upgraded(cluster("coast", "fresh"), "4.19.13", 10),
        upgraded(cluster("east", "stayed"), "4.19.19", 60),
        upgraded(
            upgraded(cluster("west", "returned"), "4.19.19", 120),
            VERSION,
            60,
        ),
    ];
    clusters.extend(spread("good", 3).map(|cluster| upgraded(cluster, "4.19.10", 60)));
    clusters
}

/// No three share a cause, so they are in no incident.
fn failing() -> Vec<Value> {
    let down = upgraded(cluster("west", "down"), "4.19.14", 60);
    let down = with_condition(
        down,
        ["KubeAPIServerAvailable", "False", "WaitingForAvailable"],
        15,
    );
    let limping = upgraded(cluster("east", "limping"), "4.19.14", 60);
    let mut clusters = vec![
        with_condition(down, ["Available", "False", "WaitingForAvailable"], 15),
        with_condition(limping, ["Degraded", "True", "UnavailableReplicas"], 40),
        refused(cluster("coast", "picky"), &image("4.19.15")),
        upgrading(cluster("east", "hung"), "4.19.16", 240),
    ];
    clusters.extend(spread("spared", 3).map(|cluster| upgraded(cluster, "4.19.14", 60)));
    clusters
}

/// Every cluster of `south` is down, and half of them have the release.
fn spoke_outage() -> Vec<Value> {
    let south = |prefix: &'static str| {
        (0..4).map(move |number| broken(cluster("south", &format!("{prefix}-{number}"))))
    };
    let touched = south("touched")
        .chain(spread("elsewhere", 3))
        .map(|cluster| upgraded(cluster, "4.19.17", 60));
    touched.chain(south("untouched")).collect()
}

/// Neither the release nor a proxy does harm by itself.
fn failing_behind_a_proxy() -> Vec<Value> {
    let proxied = |mut cluster: Value| {
        cluster["spec"]["configuration"] =
            json!({"proxy": {"httpProxy": "http://proxy.example.com:3128"}});
        cluster
    };
    let both =
        spread("both", 8).map(|cluster| degraded(upgraded(proxied(cluster), "4.19.18", 60), 45));
    let release = spread("release", 8).map(|cluster| upgraded(cluster, "4.19.18", 60));
    both.chain(release)
        .chain(spread("proxy", 8).map(proxied))
        .collect()
}

/// Only the first says which version the image is, and another shard holds the second.
fn by_digest() -> Vec<Value> {
    let image = format!("registry.example.com/ocp-release@{DIGEST}");
    let pinned = accepted(
        asked_for(cluster("east", "pinned"), &image),
        "4.19.20",
        80,
        Some(60),
    );
    vec![pinned, refused(cluster("west", "pinned"), &image)]
}

fn pools() -> Vec<Value> {
    let going = |spoke, cluster| asked_for(pool(spoke, "workers", cluster), &image("4.19.10"));
    let mut done = with_condition(
        going("east", "good-0"),
        ["UpdatingVersion", "False", "AsExpected"],
        40,
    );
    done["status"]["version"] = "4.19.10".into();
    vec![
        done,
        with_condition(
            going("west", "good-1"),
            ["UpdatingVersion", "True", "AsExpected"],
            5,
        ),
    ]
}
