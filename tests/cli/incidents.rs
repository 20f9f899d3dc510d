//! Incidents in the API, the metrics and the terminal, across shards and restarts.

use fleetwatch::sim::{Fault, Resource, Simulator, Target};
use serde_json::{Value, json};

use crate::support::{
    Daemon, Scratch, Shards, eventually, eventually_eq, objects,
    terminal::{ask, assert_fails, assert_in_order},
};

const SPOKES: usize = 6;
const ETCD: &str = "10 of 10 clusters on spoke s0 are unavailable, against 0 of 50 others";
const QUOTA: &str = "5 of 6 node pools labelled customer=c3 are degraded, against 0 of 54 others";

fn cluster(number: usize) -> Value {
    let mut cluster = objects::cluster("clusters", &format!("hc{number}"));
    cluster["metadata"]["labels"] = json!({"customer": format!("c{number}")});
    cluster
}

fn pool(number: usize) -> Value {
    objects::pool("clusters", &format!("np{number}"), &format!("hc{number}"))
}

fn put(simulator: &Simulator, spoke: usize, object: Value) {
    let resource = if object["kind"] == "NodePool" {
        Resource::NODE_POOLS
    } else {
        Resource::HOSTED_CLUSTERS
    };
    simulator
        .spoke(&format!("s{spoke}"))
        .put_json(resource, object);
}

/// Each of ten customers has a cluster with a pool on each spoke.
fn healthy_fleet() -> Simulator {
    let simulator = Simulator::start().unwrap();
    for (spoke, number) in (0..SPOKES).flat_map(|spoke| (0..10).map(move |number| (spoke, number)))
    {
        put(&simulator, spoke, cluster(number));
        put(&simulator, spoke, pool(number));
    }
    simulator
}

fn with_two_faults() -> Simulator {
    let simulator = healthy_fleet();
    for number in 0..10 {
        put(&simulator, 0, objects::broken(cluster(number)));
    }
    for spoke in 1..SPOKES {
        let mut pool = pool(3);
        objects::set_condition(
            &mut pool,
            "AllMachinesReady",
            "False",
            "InstanceProvisionFailed",
        )["message"] =
            "VcpuLimitExceeded: You have requested more vCPU capacity than your current vCPU limit"
                .into();
        put(&simulator, spoke, pool);
    }
    simulator
}

fn summaries(daemon: &Daemon) -> Vec<String> {
    daemon.column("/api/v1/incidents", "summary")
}

#[test]
fn every_shard_gives_the_incidents_of_one_daemon_through_a_rescale_and_the_loss_of_any_shard() {
    let simulator = with_two_faults();
    let alone = Daemon::simulated(&simulator, &[]).ready();
    eventually_eq(|| summaries(&alone), [ETCD, QUOTA]);
    let expected = alone.items("/api/v1/incidents");
    assert_eq!(
        [&expected[0]["shared"], &expected[1]["shared"]],
        [&json!({"spoke": "s0"}), &json!({"label:customer": "c3"})]
    );
    assert_eq!(
        [
            &expected[0]["cause"]["owner"],
            &expected[1]["cause"]["owner"]
        ],
        ["operator", "user"]
    );
    let agree = |daemons: &[Daemon]| {
        for daemon in daemons {
            eventually_eq(|| daemon.items("/api/v1/incidents"), expected.clone());
            let members = format!(
                "/api/v1/nodepools?incident={}",
                expected[1]["id"].as_str().unwrap()
            );
            eventually_eq(
                || daemon.column(&members, "spoke"),
                ["s1", "s2", "s3", "s4", "s5"],
            );
            assert_eq!(
                daemon
                    .metrics()
                    .value("incident_objects", &[("factor", "spoke=s0")]),
                Some(10.0)
            );
        }
    };

    let shards = Shards::new(&simulator.kubeconfig(), &["--copies=2", "--handover=1s"]);
    let mut daemons = Vec::from([0, 1, 2].map(|index| shards.start(index, 3)));
    shards.settle(&daemons, SPOKES);
    agree(&daemons);
    drop(daemons.remove(0));
    agree(&daemons);
    daemons.insert(0, shards.start(0, 2));
    daemons.truncate(1);
    daemons.push(shards.start(1, 2));
    shards.settle(&daemons, SPOKES);
    agree(&daemons);

    for number in 0..10 {
        put(&simulator, 0, cluster(number));
    }
    for daemon in &daemons {
        eventually_eq(|| summaries(daemon), [QUOTA]);
    }
}

#[test]
fn a_lost_spoke_resolves_nothing_even_over_a_restart_and_a_resolved_incident_is_kept() {
    let simulator = with_two_faults();
    let state = Scratch::new();
    let start = || {
        Daemon::simulated(
            &simulator,
            &[
                "--stale-after=3s",
                "--state-dir",
                state.path().to_str().unwrap(),
            ],
        )
        .ready()
    };
    let mut daemon = start();
    eventually_eq(|| summaries(&daemon), [ETCD, QUOTA]);
    let ids = daemon.column("/api/v1/incidents", "id");
    let restart = |mut daemon: Daemon| {
        daemon.signal("TERM");
        daemon.wait();
        start()
    };

    simulator
        .spoke("s0")
        .inject(Target::All, Fault::Status(500));
    simulator.spoke("s0").disconnect();
    eventually("the spoke is lost", || {
        daemon.json("/api/v1/incidents")["complete"] == false
    });
    daemon = restart(daemon);
    assert_eq!(daemon.column("/api/v1/incidents", "id"), ids);
    assert_eq!(daemon.json("/api/v1/incidents")["complete"], false);

    for number in 0..10 {
        put(&simulator, 0, cluster(number));
    }
    simulator.spoke("s0").heal();
    eventually_eq(|| summaries(&daemon), [QUOTA]);
    daemon = restart(daemon);
    assert_eq!(
        daemon.column("/api/v1/incidents?state=resolved", "summary"),
        [ETCD.replace(" are ", " were ")]
    );
    assert_eq!(
        daemon.column("/api/v1/incidents?since=1h", "id"),
        [&*ids[1], &*ids[0]]
    );
    assert!(daemon.json(&format!("/api/v1/incidents/{}", ids[0]))["until"].is_string());
}

#[test]
fn the_terminal_leads_with_incidents_and_lists_their_members() {
    let simulator = with_two_faults();
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    eventually_eq(|| summaries(&daemon), [ETCD, QUOTA]);
    let id = daemon.column("/api/v1/incidents", "id").remove(0);
    assert_eq!(daemon.cluster("s0/clusters/hc1")["incident"], id);
    assert_in_order(
        &ask(&daemon, "status").stdout,
        &[ETCD, "EtcdAvailable", &id, QUOTA, "owner user", "Clusters"],
    );
    assert_in_order(
        &ask(&daemon, "incidents").stdout,
        &[&id, "open", ETCD, QUOTA],
    );
    assert_in_order(
        &ask(&daemon, &format!("incidents {id}")).stdout,
        &[ETCD, "spoke=s0", "Members", "hc0", "hc9"],
    );
    assert_fails(
        ask(&daemon, "incidents 0123"),
        1,
        "there is no incident \"0123\"",
    );
    assert!(
        ask(&daemon, "get hc --incident 0123")
            .stderr
            .contains("0123")
    );
    assert_eq!(daemon.get("/api/v1/incidents?state=closed").status, 400);
}

#[test]
fn installs_requested_rolls_and_silenced_clusters_are_no_incident_but_an_unrequested_roll_is() {
    let simulator = healthy_fleet();
    for number in 0..10 {
        let mut installing = objects::broken(cluster(number));
        installing["metadata"]["creationTimestamp"] =
            format!("{:.0}", jiff::Timestamp::now()).into();
        installing["status"]["version"] = Value::Null;
        put(&simulator, 0, installing);
        let mut silenced = objects::broken(cluster(number));
        silenced["metadata"]["labels"]["hypershift.openshift.io/silence-cluster-alerts"] =
            "".into();
        put(&simulator, 1, silenced);
        for (spoke, written) in [
            (2, format!("{:.0}", jiff::Timestamp::now())),
            (3, "2025-01-01T00:00:00Z".into()),
        ] {
            let mut rolling = pool(number);
            rolling["metadata"]["generation"] = 2.into();
            rolling["metadata"]["managedFields"] =
                json!([{"fieldsV1": {"f:spec": {}}, "time": written}]);
            objects::set_condition(&mut rolling, "UpdatingConfig", "True", "AsExpected");
            put(&simulator, spoke, rolling);
        }
    }
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    let rolls = "10 of 10 node pools on spoke s3 are replacing their nodes with no change to their specs, against 0 of 50 others";
    eventually_eq(|| summaries(&daemon), [rolls]);
}

#[test]
fn counters_and_histograms_start_at_zero() {
    let simulator = healthy_fleet();
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    daemon.await_live("s0");
    let metrics = daemon.metrics();
    let transitions = [
        ("spoke", "s0"),
        ("type", "EtcdAvailable"),
        ("status", "False"),
    ];
    assert_eq!(
        metrics.value("condition_transitions_total", &transitions),
        Some(0.0)
    );
    let upgrades = [
        ("spoke", "s0"),
        ("kind", "HostedCluster"),
        ("operation", "upgrade"),
    ];
    assert_eq!(
        metrics.value("operation_duration_seconds_count", &upgrades),
        Some(0.0)
    );
}
