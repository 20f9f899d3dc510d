//! Any shard answers for the whole fleet, and says so when it cannot.

use fleetwatch::sim::{ClusterPhase, Simulator};

use serde_json::{Value, json};

use crate::support::{Daemon, Scratch, Shards, eventually_eq, finish, fleetwatch};

fn simulator(spokes: usize, clusters: usize) -> Simulator {
    let simulator = Simulator::start().unwrap();
    simulator.populate(spokes, clusters, 1);
    simulator
}

/// Every item of a list, with each page taken from the next shard.
fn walk(shards: &[Daemon], list: &str, limit: usize) -> Vec<Value> {
    let mut items = Vec::new();
    let mut token = String::new();
    for shard in shards.iter().cycle() {
        let page = shard.json(&format!("/api/v1/{list}&limit={limit}&continue={token}"));
        assert_eq!(page["complete"], true, "{page}");
        let found = page["items"].as_array().unwrap();
        items.extend_from_slice(found);
        let Some(next) = page["continue"].as_str() else {
            break;
        };
        assert_eq!(found.len(), limit);
        token = next.into();
    }
    items
}

#[test]
fn pages_filters_and_counts_over_shards_and_copies_equal_those_of_one_process() {
    let simulator = simulator(7, 3);
    for spoke in simulator.spokes() {
        let mut cluster = spoke.clusters().remove(0);
        cluster.enter(ClusterPhase::EtcdDown, 1_700_000_000);
        spoke.put_cluster(cluster);
    }
    let single = Daemon::simulated(&simulator, &[]).ready();
    let fleet = Shards::new(&simulator.kubeconfig(), &["--copies=2", "--handover=0s"]);
    let shards = [0, 1, 2].map(|index| fleet.start(index, 3));
    fleet.settle(&shards, 7);

    let one = single
        .items("/api/v1/hostedclusters?health=unavailable")
        .remove(3);
    let [spoke, namespace, name, id] =
        ["spoke", "namespace", "name", "id"].map(|field| one[field].as_str().unwrap());
    for list in [
        "hostedclusters?",
        "nodepools?",
        "hostedclusters?health=unavailable,degraded&cause=EtcdAvailable&stuck=false",
        "hostedclusters?condition=Available%3DTrue&namespace=clusters",
        &format!("hostedclusters?spoke={spoke}&q=E"),
        &format!("nodepools?hostedcluster={name}&id={id}"),
    ] {
        let expected = single.items(&format!("/api/v1/{list}"));
        assert!(!expected.is_empty(), "{list}");
        for limit in [1, 4, 500] {
            assert_eq!(walk(&shards, list, limit), expected, "{list} by {limit}");
        }
    }
    let names: Vec<_> = walk(&shards, "spokes?", 2)
        .into_iter()
        .map(|mut spoke| spoke["name"].take())
        .collect();
    assert_eq!(names, single.column("/api/v1/spokes", "name"));
    let path = format!("{spoke}/{namespace}/{name}");
    let mut summary = single.json("/api/v1/fleet");
    summary["totals"] = json!(3);
    for shard in &shards {
        assert_eq!(shard.json("/api/v1/fleet"), summary);
        assert_eq!(shard.cluster(&path), single.cluster(&path));
    }
}

#[test]
fn a_page_token_outlives_the_shard_that_gave_it() {
    let simulator = simulator(6, 2);
    let fleet = Shards::new(&simulator.kubeconfig(), &["--copies=2", "--handover=0s"]);
    let mut shards = [0, 1, 2].map(|index| fleet.start(index, 3));
    fleet.settle(&shards, 6);
    let all = shards[0].items("/api/v1/hostedclusters");
    let token = shards[0].json("/api/v1/hostedclusters?limit=5")["continue"].take();
    shards[0].kill();
    assert_eq!(
        shards[1].items(&format!(
            "/api/v1/hostedclusters?continue={}",
            token.as_str().unwrap()
        )),
        all[5..]
    );
}

/// Checks that each spoke, which has one cluster, is listed once or else named as unknown. Returns the warnings.
#[track_caller]
fn assert_accounted_for(shard: &Daemon, simulator: &Simulator, unknown: &[&str]) -> String {
    eventually_eq(
        || shard.json("/api/v1/fleet")["unknownSpokes"].take(),
        json!(unknown),
    );
    let summary = shard.json("/api/v1/fleet");
    let spokes = simulator.spokes();
    let expected: Vec<_> = spokes
        .iter()
        .map(|spoke| spoke.name())
        .filter(|name| !unknown.contains(name))
        .collect();
    assert_eq!(shard.column("/api/v1/hostedclusters", "spoke"), expected);
    assert_eq!(summary["hostedClusters"]["healthy"], expected.len());
    assert_eq!(summary["complete"], unknown.is_empty());
    summary["warnings"].to_string()
}

/// The spokes whose best rank is shard 0, 1 and 2 of three.
fn three_spokes() -> Simulator {
    let simulator = Simulator::start().unwrap();
    for name in ["east-1", "west-1", "east-2"] {
        simulator.spoke(name).populate(
            1,
            fleetwatch::sim::Platform::Aws,
            &mut fastrand::Rng::with_seed(1),
        );
    }
    simulator
}

#[test]
fn peers_that_disagree_on_totals_neither_double_a_spoke_nor_drop_one_silently() {
    let simulator = three_spokes();
    let fleet = Shards::new(&simulator.kubeconfig(), &[]);
    // Of two shards, east-2 is shard 1's; of three, shard 2's.
    let old = fleet.start(0, 2);
    let second = fleet.start(1, 3);
    let warnings = assert_accounted_for(&old, &simulator, &["east-2"]);
    assert!(
        warnings.contains("shard 1 counts 3 shards, and shard 0 counts 2"),
        "{warnings}"
    );
    assert_eq!(old.json("/api/v1/fleet")["missingShards"], json!([2]));

    // A shard that counts two learns of the third from its peer.
    let third = fleet.start(2, 3);
    assert_accounted_for(&old, &simulator, &[]);

    drop(second);
    let _second = fleet.start(1, 2);
    assert_accounted_for(&third, &simulator, &[]);
}

#[test]
fn a_shard_beyond_everyones_totals_makes_itself_known() {
    let simulator = three_spokes();
    let fleet = Shards::new(&simulator.kubeconfig(), &["--handover=0s"]);
    let shards = [fleet.start(0, 2), fleet.start(1, 2), fleet.start(2, 3)];
    fleet.settle(&shards, 3);
    assert!(assert_accounted_for(&shards[0], &simulator, &[]).contains("shard 2 counts 3 shards"));
}

#[test]
fn a_spoke_that_only_some_shards_know_is_served_or_named() {
    let simulator = three_spokes();
    let fleet = Shards::new(&simulator.kubeconfig(), &["--totals=2"]);
    let start = |index: usize, spokes| {
        let flags = [format!("--index={index}"), format!("--context={spokes}")];
        Daemon::spawn(fleet.command(index, &simulator.kubeconfig()).args(flags)).ready()
    };
    // Shard 1 should hold east-2, and has not heard of it. It alone knows west-1.
    let mut shards = [start(0, "east-*"), start(1, "west-*")];
    for shard in &shards {
        assert!(
            assert_accounted_for(shard, &simulator, &["east-2"]).contains("know different spokes")
        );
    }
    eventually_eq(|| shards[0].metrics().sum("spoke_known", &[]), 3.0);
    shards[1].kill();
    assert_accounted_for(&shards[0], &simulator, &["east-2", "west-1"]);
    assert_eq!(
        shards[0]
            .get("/api/v1/hostedclusters/west-1/clusters/oak")
            .status,
        503
    );
}

#[test]
fn shards_with_different_watch_scopes_say_so() {
    let simulator = three_spokes();
    let fleet = Shards::new(&simulator.kubeconfig(), &["--totals=2"]);
    let _narrow = Daemon::spawn(
        fleet
            .command(1, &simulator.kubeconfig())
            .args(["--index=1", "--selector=a=b"]),
    );
    let shard = fleet.pod(0);
    let warning = "shard 1 and shard 0 differ in --namespace or --selector";
    eventually_eq(
        || shard.json("/api/v1/fleet")["warnings"].take(),
        json!([warning]),
    );
}

#[test]
fn a_shard_that_answers_as_another_is_reported_and_not_believed() {
    let simulator = three_spokes();
    let fleet = Shards::new(&simulator.kubeconfig(), &[]);
    let _impostor = Daemon::spawn(
        fleet
            .command(1, &simulator.kubeconfig())
            .args(["--index=0", "--totals=2"]),
    )
    .ready();
    let shard = fleet.start(0, 2);
    let complaint = "shard 1 answers as shard 0";
    eventually_eq(
        || assert_accounted_for(&shard, &simulator, &["east-2", "west-1"]).contains(complaint),
        true,
    );
    eventually_eq(|| shard.logs().contains(complaint), true);
    assert_eq!(
        shard.metrics().value("peer_up", &[("peer", "1")]),
        Some(0.0)
    );
}

#[test]
fn shards_shows_holders_balance_and_what_a_rescale_would_move() {
    let simulator = three_spokes();
    let files = Scratch::new();
    let path = files.write("kubeconfig", simulator.kubeconfig());
    let flags = [
        "shards",
        "--spoke-kubeconfig",
        &path,
        "--totals=3",
        "--copies=2",
        "--to=4",
    ];
    let expected = json!({
        "items": [
            {"name": "east-1", "shard": 0, "holders": [0, 2]},
            {"name": "east-2", "shard": 2, "holders": [2, 1]},
            {"name": "west-1", "shard": 1, "holders": [1, 0]},
        ],
        "balance": [
            {"shard": 0, "owns": 1, "holds": 2}, {"shard": 1, "owns": 1, "holds": 2}, {"shard": 2, "owns": 1, "holds": 2},
        ],
        "moves": [{"name": "east-1", "from": [0, 2], "to": [0, 3]}],
    });
    assert_eq!(
        finish(fleetwatch(&flags).args(["-o", "json"]), "").json(),
        expected
    );
    assert!(
        finish(&mut fleetwatch(&flags), "")
            .success()
            .contains("1 of 3 spokes would move")
    );
    assert!(
        simulator
            .spokes()
            .iter()
            .all(|spoke| spoke.requests().total == 0)
    );
}
