//! Status that comes back through Open Cluster Management.

use std::{collections::BTreeSet, time::Duration};

use serde_json::{Value, json};

use super::{
    Release, knows, ocm_hub, server_metric, skipping,
    works::{flat, maestro, managed_cluster, whole, work},
};
use crate::support::{
    ApiServer, Daemon, Mode, Relay, eventually, eventually_eq, free_ports,
    objects::{VERSION, broken, cluster, pool, set_condition},
    throughout,
};

/// How many watches of ManifestWorks the hub is serving, in single namespaces and across all.
fn watches(server: &ApiServer) -> [f64; 2] {
    let count = |scope| {
        server_metric(
            server,
            "apiserver_longrunning_requests",
            &[("resource", "manifestworks"), ("scope", scope)],
        )
    };
    ["namespace", "cluster"].map(count)
}

#[test]
fn a_managed_cluster_comes_and_goes_and_is_unknown_while_it_or_the_hub_is_unavailable() {
    let server = ocm_hub();
    let mut hub = Relay::to(server.port);
    let release = Release::install(&server, &hub.url(), "ocm");
    let oak = work(
        "east",
        "oak",
        &[cluster("ns", "oak"), pool("ns", "oak", "oak")],
        flat,
    );
    server.apply(&oak);
    let east = server.apply(&managed_cluster("east", "True"));
    let [holder, other] = release.holder_and_other();
    let other = release.run(&["--totals=2", other]);
    assert!(knows(&other, "east"));
    throughout(Duration::from_millis(500), || {
        assert_eq!(watches(&server), [0.0; 2]);
    });
    server.delete(&east);
    eventually("the spoke is forgotten", || !knows(&other, "east"));

    // Watches now last minutes, so nothing but a watch event can bring these changes in time.
    let daemon = release.run(&["--stale-after=1h", "--totals=2", holder]);
    server.apply(&managed_cluster("east", "True"));
    daemon.await_health("east/ns/oak", "healthy");
    release.check();
    for available in ["Unknown", "False"] {
        server.set_status(&managed_cluster("east", available));
        assert!(daemon.await_lost("east", "reach").contains(available));
        // News of its works, which still say True, is no sign of life.
        server.apply(&work(
            "east",
            "elm",
            &[cluster("ns", &available.to_lowercase())],
            flat,
        ));
        daemon.await_health(&format!("east/ns/{}", available.to_lowercase()), "unknown");
        let stale = daemon.cluster("east/ns/oak");
        assert_eq!(
            [&stale["health"], &stale["lastKnownHealth"]],
            ["unknown", "healthy"]
        );
        assert_eq!(
            daemon
                .metrics()
                .value("hostedcluster_available", &[("name", "oak")]),
            None
        );
        assert_eq!(release.command("check", &[]).code, Some(1));
        server.set_status(&managed_cluster("east", "True"));
        daemon.await_health("east/ns/oak", "healthy");
    }

    let impatient = release.run(&["--stale-after=4s"]);
    impatient.await_live("east");
    release.sign_in_with(&server, &hub.url(), "revoked-token");
    impatient.await_lost("east", "auth");
    release.sign_in(&server, &hub.url());
    impatient.await_live("east");
    server.set_status(&work("east", "oak", &[broken(cluster("ns", "oak"))], flat));
    daemon.await_health("east/ns/oak", "unavailable");
    server.delete(&east);
    eventually_eq(|| daemon.spoke("east"), Value::Null);

    server.apply(&managed_cluster("east", "True"));
    impatient.await_health("east/ns/oak", "unavailable");
    hub.set(Mode::Drop);
    eventually("the hub is blamed", || {
        impatient
            .await_lost("east", "reach")
            .contains("the hub is lost")
    });
    hub.set(Mode::Pass);
    impatient.await_health("east/ns/oak", "unavailable");

    skipping::managed_clusters(&server, &release);
}

/// A cluster and its pool in each of several states.
fn fleet() -> Vec<[Value; 2]> {
    type Change = fn(&mut Value, &mut Value);
    let states: [(&str, Change); 8] = [
        ("healthy", |_, _| {}),
        ("down", |cluster, _| *cluster = broken(cluster.take())),
        ("degraded", |cluster, _| {
            set_condition(cluster, "Degraded", "True", "ComponentFailing");
        }),
        ("installing", |cluster, pool| {
            *cluster = broken(cluster.take());
            cluster["status"].as_object_mut().unwrap().remove("version");
            pool["status"] = json!({"replicas": 0});
        }),
        ("upgrading", |cluster, pool| {
            let history = cluster["status"]["version"]["history"]
                .as_array_mut()
                .unwrap();
            history.insert(0, history[0].clone());
            history[0]["state"] = json!("Partial");
            history[0]["version"] = json!("4.20.0");
            set_condition(pool, "UpdatingVersion", "True", "AsExpected");
        }),
        ("empty", |cluster, pool| {
            set_condition(
                cluster,
                "ClusterVersionAvailable",
                "False",
                "FromClusterVersion",
            );
            pool["spec"]["replicas"] = json!(0);
            pool["status"]["replicas"] = json!(0);
        }),
        ("nodeless", |_, pool| {
            pool["status"]["replicas"] = json!(0);
            set_condition(pool, "AllNodesHealthy", "False", "NodeConditionsFailed");
        }),
        ("silenced", |cluster, pool| {
            cluster["metadata"]["labels"] =
                json!({"hypershift.openshift.io/silence-cluster-alerts": "true"});
            set_condition(
                cluster,
                "ReconciliationActive",
                "False",
                "ReconciliationPaused",
            );
            pool["spec"].as_object_mut().unwrap().remove("replicas");
            pool["spec"]["autoScaling"] = json!({"min": 3, "max": 5});
        }),
    ];
    let build = |(name, change): (&str, Change)| {
        let mut cluster = cluster("ns", name);
        let mut pool = pool("ns", name, name);
        change(&mut cluster, &mut pool);
        [cluster, pool]
    };
    states.map(build).into()
}

/// All that the API says of a spoke's objects, but for the times that go by when each was written.
fn verdicts(daemon: &Daemon, spoke: &str) -> Vec<Value> {
    let mut all = ["hostedclusters", "nodepools"]
        .map(|kind| daemon.items(&format!("/api/v1/{kind}?spoke={spoke}")))
        .concat();
    for object in &mut all {
        object
            .as_object_mut()
            .unwrap()
            .retain(|field, _| !["spoke", "since", "created"].contains(&field.as_str()));
        assert_eq!(object["attributes"]["spoke"].take(), spoke);
    }
    all
}

#[test]
fn a_fleet_gets_the_same_verdicts_directly_and_through_whole_or_nested_feedback() {
    let server = ocm_hub();
    let release = Release::install(&server, &server.url(), "ocm");
    for spoke in ["whole", "nested"] {
        server.apply(&managed_cluster(spoke, "True"));
    }
    for objects in fleet() {
        let name = objects[0]["metadata"]["name"].as_str().unwrap();
        for object in &objects {
            server.apply(object);
        }
        server.apply(&work("whole", name, &objects, whole));
        server.apply(&work(
            "nested",
            name,
            &[work("local", name, &objects, whole)],
            whole,
        ));
    }
    let file = format!(
        "--spoke-kubeconfig={}",
        release.files.write("file", server.kubeconfig(&["direct"]))
    );
    for (narrowing, count) in [
        ("--namespace=ns", 16),
        (
            "--selector=hypershift.openshift.io/silence-cluster-alerts",
            2,
        ),
    ] {
        let daemon = release.run(&[&file, narrowing]);
        eventually_eq(|| daemon.json("/api/v1/fleet")["spokes"]["live"].take(), 3);
        let direct = verdicts(&daemon, "direct");
        let healths: BTreeSet<_> = direct
            .iter()
            .filter_map(|object| object["health"].as_str())
            .collect();
        assert_eq!(
            (direct.len(), healths.len()),
            (count, count.min(5)),
            "{healths:?}"
        );
        assert_eq!(verdicts(&daemon, "whole"), direct);
        assert_eq!(verdicts(&daemon, "nested"), direct);
    }
}

#[test]
fn maestros_load_of_300_clusters_on_10_consumers_is_split_over_two_shards() {
    let server = ocm_hub();
    let release = Release::install(&server, &server.url(), "ocm");
    for consumer in (1..=10).map(|number| format!("maestro-cluster-{number}")) {
        server.apply(&managed_cluster(&consumer, "True"));
        for number in 0..30 {
            server.apply(&maestro(&consumer, &format!("{consumer}-{number}")));
        }
    }
    let port = free_ports();
    let shards = ["0", "1"].map(|index| {
        let listen = format!("127.0.0.1:{}", port.replace("{index}", index));
        let peers = format!("http://127.0.0.1:{port}");
        release.run(&[
            "--totals=2",
            "--index",
            index,
            "--listen",
            &listen,
            "--peer-url",
            &peers,
        ])
    });
    for shard in &shards {
        let healthy = || {
            ["hostedClusters", "nodePools"]
                .map(|kind| shard.json("/api/v1/fleet")[kind]["healthy"].take())
        };
        eventually_eq(healthy, [300; 2]);
    }
    let exported = || {
        shards
            .each_ref()
            .map(|shard| shard.metrics().sum("hostedcluster_health", &[]))
    };
    eventually(
        "each cluster is exported once",
        || matches!(exported(), [a, b] if a + b == 300.0 && a * b > 0.0),
    );
    eventually_eq(|| watches(&server), [10.0, 0.0]);

    let name = "maestro-cluster-1-0-hypershift";
    let one = shards[0].cluster(&format!("maestro-cluster-1/{name}/{name}"));
    assert_eq!(
        [&one["version"], &one["platform"], &one["since"]],
        [VERSION, "None", "2026-03-04T10:00:00Z"]
    );
    assert_eq!(one["nodePools"][0]["desiredReplicas"], 2);
}
