//! The main job: what a real API server holds is what the daemon serves.

use serde_json::{Value, json};

use crate::support::{
    ApiServer, Daemon, Mode, Prometheus, Relay, eventually, eventually_eq, finish, kubeconfig,
    objects::{VERSION, broken, cluster, pool, set_condition},
    tool,
};

fn tiered(namespace: &str, name: &str, tier: &str) -> Value {
    let mut object = cluster(namespace, name);
    object["metadata"]["labels"] = json!({"example.com/tier": tier});
    object["metadata"]["annotations"] = json!({"example.com/team": "a \"quoted\"\nteam\\"});
    object
}

/// Each has a pool, and `fir` is unavailable.
fn three_clusters() -> ApiServer {
    let server = ApiServer::start();
    for (namespace, name, tier) in [
        ("one", "ash", "gold"),
        ("one", "elm", "iron"),
        ("two", "fir", "gold"),
    ] {
        server.apply(&tiered(namespace, name, tier));
        server.apply(&pool(namespace, &format!("{name}-a"), name));
    }
    server.set_status(&broken(cluster("two", "fir")));
    server
}

#[test]
fn a_spoke_sends_few_bytes_over_few_connections() {
    let server = ApiServer::start();
    // Ten of these are more than the 128 KiB above which the server compresses.
    const OBJECT_BYTES: usize = 30_000;
    for number in 0..10 {
        let mut object = cluster("large", &format!("c{number}"));
        object["metadata"]["annotations"] = json!({"padding": "x".repeat(OBJECT_BYTES)});
        server.apply(&object);
    }
    let mut relay = Relay::to(server.port);
    let config = kubeconfig(&[(
        "east",
        server.authority.cluster(&relay.url()),
        json!({"token": "admin-token"}),
    )]);
    let flags = [
        "--namespace=large",
        "--operator-stale-after=4s",
        "--stale-after=5m",
    ];
    let daemon = Daemon::watching(&config, &flags).ready();
    eventually_eq(|| daemon.items("/api/v1/hostedclusters").len(), 10);
    assert!(
        relay.received() < 2 * OBJECT_BYTES,
        "{} bytes for the first list",
        relay.received()
    );

    let before = relay.received();
    relay.set(Mode::Refuse);
    relay.set(Mode::Pass);
    // A pool is small, and it arrives only after both watches have been checked for a restore.
    server.apply(&pool("large", "c0-a", "c0"));
    eventually_eq(|| daemon.items("/api/v1/nodepools").len(), 1);
    assert!(
        relay.received() - before < OBJECT_BYTES,
        "{} bytes after a reset",
        relay.received() - before
    );

    // The Leases are read each second, which is well under a kilobyte. Their connection was reset too.
    let connections = relay.accepted();
    let bytes = relay.received();
    eventually("the Leases have been read several times", || {
        relay.received() > bytes + 8000
    });
    assert!(
        relay.accepted() <= connections + 2,
        "{} new connections",
        relay.accepted() - connections
    );
}

#[test]
fn a_status_shows_and_a_deleted_object_leaves_no_series() {
    let server = ApiServer::start();
    let user = server.authority.issue("watcher").user();
    let daemon = Daemon::watching(&kubeconfig(&[("east", server.cluster(), user)]), &[]).ready();
    let oak = cluster("clusters", "oak");
    let workers = pool("clusters", "oak-a", "oak");
    server.apply(&oak);
    server.apply(&workers);
    daemon.await_health("east/clusters/oak", "healthy");
    eventually_eq(|| daemon.column("/api/v1/nodepools", "health"), ["healthy"]);
    let metrics = daemon.metrics();
    let object = [
        ("spoke", "east"),
        ("namespace", "clusters"),
        ("name", "oak"),
    ];
    assert_eq!(metrics.value("hostedcluster_available", &object), Some(1.0));
    assert_eq!(
        metrics.value("hostedcluster_info", &[("version", VERSION)]),
        Some(1.0)
    );
    assert_eq!(
        metrics.value("nodepool_replicas", &[("name", "oak-a")]),
        Some(2.0)
    );

    server.set_status(&broken(oak.clone()));
    daemon.await_health("east/clusters/oak", "unavailable");
    let shown = daemon.cluster("east/clusters/oak");
    assert_eq!(shown["cause"]["type"], "EtcdAvailable");
    assert_eq!(shown["nodePools"][0]["name"], "oak-a");
    let metrics = daemon.metrics();
    assert_eq!(metrics.value("hostedcluster_available", &object), Some(0.0));
    assert_eq!(metrics.select("hostedcluster_health", &object).len(), 1);
    let cause = [
        ("type", "EtcdAvailable"),
        ("reason", "EtcdWaitingForQuorum"),
        ("owner", "operator"),
    ];
    assert_eq!(metrics.value("hostedcluster_cause_info", &cause), Some(1.0));
    eventually("the change is logged", || {
        daemon
            .logs()
            .lines()
            .any(|line| line.contains("oak") && line.contains("unavailable"))
    });

    server.delete(&oak);
    server.delete(&workers);
    eventually("no series names them", || {
        !daemon.get("/metrics").text().contains("oak")
    });
    assert_eq!(
        daemon
            .get("/api/v1/hostedclusters/east/clusters/oak")
            .status,
        404
    );
    assert_eq!(
        daemon
            .metrics()
            .value("hostedclusters", &[("health", "unavailable")]),
        Some(0.0)
    );
}

#[test]
fn flags_narrow_what_is_watched() {
    let server = three_clusters();
    let kubeconfig = server.kubeconfig(&["east"]);
    let names = |daemon: &Daemon| {
        ["/api/v1/hostedclusters", "/api/v1/nodepools"]
            .map(|list| daemon.column(list, "name").join(" "))
    };

    let by_namespace = Daemon::watching(&kubeconfig, &["--namespace", "one"]).ready();
    eventually_eq(|| names(&by_namespace), ["ash elm", "ash-a elm-a"]);

    let by_label = Daemon::watching(&kubeconfig, &["--selector", "example.com/tier=gold"]).ready();
    eventually_eq(|| names(&by_label), ["ash fir", "ash-a fir-a"]);
    server.apply(&tiered("one", "ash", "iron"));
    server.apply(&tiered("one", "elm", "gold"));
    eventually_eq(|| names(&by_label), ["elm fir", "elm-a fir-a"]);
    assert_eq!(by_label.metrics().sum("nodepools", &[]), 2.0);
    assert!(!by_label.get("/metrics").text().contains("\"ash"));
}

#[test]
fn flags_shape_the_series() {
    let server = three_clusters();
    let mut ash = cluster("one", "ash");
    set_condition(
        &mut ash,
        "ClusterVersionUpgradeable",
        "False",
        "AdminAckRequired",
    );
    server.set_status(&ash);
    let start = |flags: &[&str]| Daemon::watching(&server.kubeconfig(&["east"]), flags).ready();
    let exported = |mode| {
        let metrics = start(&["--condition-metrics", mode]).metrics();
        ["Available", "ClusterVersionUpgradeable", "EtcdAvailable"].map(|name| {
            metrics.sum(
                "hostedcluster_condition",
                &[("name", "ash"), ("type", name)],
            )
        })
    };
    assert_eq!(exported("all"), [1.0, 1.0, 1.0]);
    assert_eq!(exported("abnormal"), [1.0, 1.0, 0.0]);
    assert_eq!(exported("none"), [0.0, 0.0, 0.0]);

    let daemon = start(&[
        "--metric-label=tier=label:example.com/tier",
        "--metric-label=team=annotation:example.com/team",
        "--condition-metrics=all",
    ]);
    let labels = [
        ("name", "fir"),
        ("tier", "gold"),
        ("team", "a \"quoted\"\nteam\\"),
    ];
    assert_eq!(
        daemon.metrics().value("hostedcluster_info", &labels),
        Some(1.0)
    );
    finish(
        tool("promtool").args(["check", "metrics"]),
        daemon.get("/metrics").body,
    )
    .success();
}

#[test]
fn prometheus_adds_two_shards_up_to_the_fleet() {
    let server = three_clusters();
    let kubeconfig = server.kubeconfig(&["east", "west", "north", "south", "centre", "edge"]);
    let shards = ["0", "1"]
        .map(|index| Daemon::watching(&kubeconfig, &["--index", index, "--totals", "2"]).ready());
    let prometheus = Prometheus::scraping(&shards.each_ref().map(|shard| shard.address));
    eventually_eq(
        || prometheus.value("sum(fleetwatch_hostedclusters)"),
        Some(18.0),
    );
    assert_eq!(
        prometheus
            .query("sum by (instance) (fleetwatch_hostedclusters) > 0")
            .len(),
        2
    );
    let down = r#"count(fleetwatch_hostedcluster_available{namespace="two",name="fir"} == 0)"#;
    assert_eq!(prometheus.value(down), Some(6.0));
}
