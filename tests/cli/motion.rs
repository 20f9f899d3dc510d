//! Verdicts that turn with no watch event, on two copies.

use fleetwatch::sim::{Resource, Simulator};

use crate::support::{Daemon, Scratch, Shards, eventually, eventually_eq, objects};

#[test]
fn a_grace_period_ends_with_no_reader_and_two_copies_show_one_event() {
    let simulator = Simulator::start().unwrap();
    let files = Scratch::new();
    let spoke = simulator.spoke("east");
    let mut oak = objects::cluster("clusters", "oak");
    spoke.put_json(Resource::HOSTED_CLUSTERS, oak.clone());
    let rules = files.write(
        "rules.yaml",
        "HostedCluster: [{type: Degraded, gracePeriod: 8s}]",
    );
    // No watch ends meanwhile, so only the period's own timer can wake the spoke's task.
    let fleet = Shards::new(
        &simulator.kubeconfig(),
        &[
            "--copies=2",
            "--handover=0s",
            "--stale-after=1h",
            "--operator-stale-after=1h",
            "--rules",
            &rules,
        ],
    );
    let shards = [0, 1].map(|index| fleet.start(index, 2));
    fleet.settle(&shards, 1);

    objects::set_condition(&mut oak, "Degraded", "True", "UnavailableReplicas")["message"] =
        "a pod cannot be scheduled".into();
    spoke.put_json(Resource::HOSTED_CLUSTERS, oak);
    for shard in &shards {
        eventually("it logs the turn", || shard.logs().contains("to=degraded"));
        eventually_eq(
            || {
                shard
                    .items("/api/v1/events?change=health&scope=shard")
                    .len()
            },
            2,
        );
    }
    for shard in &shards {
        assert_eq!(
            shard.column("/api/v1/events?change=health", "to"),
            ["progressing", "degraded"]
        );
        assert_eq!(
            shard.cluster("east/clusters/oak")["cause"]["code"],
            "scheduling"
        );
    }
    let series = |shard: &Daemon| {
        shard.metrics().sum(
            "hostedcluster_cause_info",
            &[("code", "scheduling"), ("owner", "operator")],
        )
    };
    assert!(shards.iter().any(|shard| series(shard) == 1.0));
}

#[test]
fn every_shard_shows_the_stage_of_a_spoke_whose_operator_has_stopped() {
    let simulator = Simulator::start().unwrap();
    simulator.spoke("east").put_json(
        Resource::LEASES,
        objects::lease("hypershift", objects::HYPERSHIFT_LEASE, 0),
    );
    let fleet = Shards::new(&simulator.kubeconfig(), &["--operator-stale-after=1s"]);
    for shard in &[0, 1].map(|index| fleet.start(index, 2)) {
        eventually_eq(
            || {
                shard
                    .items("/api/v1/spokes")
                    .first()
                    .map(|spoke| spoke["error"]["stage"].clone())
            },
            Some("operator".into()),
        );
        assert_eq!(shard.spoke("east")["operator"]["state"], "stopped");
    }
}
