//! Shards that know nothing of each other split a fleet exactly.

use fleetwatch::sim::Simulator;

use crate::support::{Daemon, eventually, eventually_eq};

fn start(simulator: &Simulator, index: usize, totals: usize) -> Daemon {
    let [index, totals] = [index, totals].map(|number| number.to_string());
    Daemon::simulated(simulator, &["--index", &index, "--totals", &totals]).ready()
}

/// Every object in the API and every series about objects, one to a line.
fn view(shard: &Daemon) -> Vec<String> {
    let lists = ["hostedclusters", "nodepools"].map(|kind| format!("/api/v1/{kind}?scope=shard"));
    // It is read after a spoke's first list, and readiness does not wait for it.
    eventually("each spoke's operator version is known", || {
        shard
            .items(&lists[0])
            .iter()
            .all(|cluster| cluster["attributes"]["operatorVersion"].is_string())
    });
    let objects = lists.iter().flat_map(|list| shard.items(list));
    let metrics = shard.get("/metrics").ok().text();
    let series = metrics.lines().filter(|line| {
        // Counters belong to a process, so they differ from one to the next.
        ["fleetwatch_hostedcluster", "fleetwatch_nodepool"]
            .iter()
            .any(|p| line.starts_with(p))
            && !line.contains("_total{")
    });
    objects
        .map(|object| object.to_string())
        .chain(series.map(str::to_owned))
        .collect()
}

#[test]
fn the_union_of_one_to_five_shards_is_the_unsharded_view_with_no_overlap() {
    let simulator = Simulator::start().unwrap();
    simulator.populate(12, 2, 1);
    let unsharded = Daemon::simulated(&simulator, &[]).ready();
    assert_eq!(unsharded.items("/api/v1/nodepools").len(), 48);
    let mut expected = view(&unsharded);
    expected.sort();
    for totals in 1..=5 {
        let mut union: Vec<_> = (0..totals)
            .flat_map(|index| view(&start(&simulator, index, totals)))
            .collect();
        union.sort();
        assert_eq!(union, expected, "with {totals} shards");
    }
}

#[test]
fn a_shard_knows_of_every_spoke_and_connects_only_to_its_own() {
    let simulator = Simulator::start().unwrap();
    let spokes = simulator.populate(12, 1, 1);
    let shard = start(&simulator, 1, 3);
    let metrics = shard.metrics();
    assert_eq!(metrics.sum("spoke_known", &[]), 12.0);
    let (own, others): (Vec<_>, Vec<_>) = (spokes.iter()).partition(|spoke| {
        metrics
            .value("spoke_up", &[("spoke", spoke.name())])
            .is_some()
    });
    assert!(!own.is_empty() && !others.is_empty());
    for spoke in own {
        eventually("both kinds are watched", || spoke.requests().watches >= 2);
    }
    drop(shard);
    for spoke in &others {
        assert_eq!(spoke.requests().total, 0, "{}", spoke.name());
    }
    eventually_eq(
        || {
            spokes
                .iter()
                .map(|spoke| spoke.requests().open_connections)
                .sum::<u64>()
        },
        0,
    );
}
