//! Spokes change hands when a shard goes blind, is told to stop, or the totals change.

use std::time::Duration;

use fleetwatch::sim::{Fault, Resource, Simulator, Target};
use serde_json::json;

use crate::support::{
    Daemon, Mode, Relay, Scratch, Shards, eventually, eventually_eq, exporters, throughout,
};

const SPOKES: usize = 8;
/// Longer than a test waits, so a shard that exits has waited for neither.
const ENDLESS: [&str; 2] = ["--handover=1h", "--drain-timeout=1h"];

fn simulator() -> Simulator {
    let simulator = Simulator::start().unwrap();
    simulator.populate(SPOKES, 1, 1);
    simulator
}

#[track_caller]
fn assert_exits(shard: &mut Daemon) {
    shard.signal("TERM");
    assert!(shard.wait().success());
}

/// Two shards that both hold everything, with the first exporting some of it.
fn pair(simulator: &Simulator, flags: &[&str]) -> (Shards, [Daemon; 2]) {
    let fleet = Shards::new(&simulator.kubeconfig(), &[&["--copies=2"], flags].concat());
    let shards = [0, 1].map(|index| fleet.start(index, 2));
    (fleet, shards)
}

#[test]
fn a_holder_that_cannot_reach_its_spokes_yields_and_takes_them_back() {
    let simulator = simulator();
    let mut relay = Relay::to(simulator.address().port());
    let relayed = simulator.kubeconfig().replace(
        &simulator.address().to_string(),
        &format!("127.0.0.1:{}", relay.port),
    );
    let fleet = Shards::new(
        &simulator.kubeconfig(),
        &["--copies=2", "--handover=0s", "--stale-after=4s"],
    );
    let shards = [fleet.start_with(0, 2, &relayed), fleet.start(1, 2)];
    let exported = || {
        shards
            .each_ref()
            .map(|shard| shard.metrics().select("spoke_up", &[]).len())
    };
    let is_shared =
        || matches!(exported(), [first, second] if first * second > 0 && first + second == SPOKES);
    eventually("each exports its share", is_shared);

    relay.set(Mode::Refuse);
    eventually_eq(exported, [0, SPOKES]);
    eventually_eq(|| shards[0].metrics().sum("spoke_holder_up", &[]), 0.0);
    eventually_eq(
        || shards[0].json("/api/v1/fleet")["hostedClusters"]["healthy"].take(),
        SPOKES,
    );

    relay.set(Mode::Pass);
    eventually("each exports its share again", is_shared);
}

#[test]
fn a_draining_shard_is_unready_and_serves_until_a_second_signal() {
    let simulator = simulator();
    let (_fleet, [mut first, second]) = pair(&simulator, &ENDLESS);
    first.signal("TERM");
    eventually_eq(|| first.get("/readyz").status, 503);
    eventually_eq(|| exporters(&[second.address]).len(), SPOKES);
    throughout(Duration::from_secs(2), || {
        assert_eq!(first.items("/api/v1/hostedclusters").len(), SPOKES);
        assert!(!exporters(&[first.address]).is_empty());
    });
    assert_exits(&mut first);
}

#[test]
fn the_drain_timeout_cuts_a_handover_short() {
    let simulator = simulator();
    let (_fleet, [mut first, _second]) = pair(&simulator, &["--handover=1h", "--drain-timeout=1s"]);
    assert_exits(&mut first);
    assert!(first.logs().contains("--drain-timeout ran out"));
}

#[test]
fn a_shard_with_the_only_copy_exits_without_a_handover() {
    let simulator = simulator();
    let fleet = Shards::new(&simulator.kubeconfig(), &ENDLESS);
    let [mut first, _second] = [0, 1].map(|index| fleet.start(index, 2));
    assert_exits(&mut first);
}

#[test]
fn a_shard_whose_peer_is_dead_hung_or_leaving_exits_without_a_handover() {
    let simulator = simulator();
    for signal in ["KILL", "STOP", "TERM"] {
        println!("the peer gets {signal}");
        let (_fleet, [mut first, second]) = pair(&simulator, &ENDLESS);
        second.signal(signal);
        assert_exits(&mut first);
    }
}

#[test]
fn a_shard_whose_peer_knows_other_spokes_exits_without_a_handover() {
    let simulator = simulator();
    let flags = [["--copies=2", "--totals=2"], ENDLESS].concat();
    let fleet = Shards::new(&simulator.kubeconfig(), &flags);
    let _unaware = Daemon::spawn(
        fleet
            .command(1, &simulator.kubeconfig())
            .args(["--index=1", "--context=west-*"]),
    );
    let mut first = Daemon::spawn(
        fleet
            .command(0, &simulator.kubeconfig())
            .arg("--context=east-*"),
    )
    .ready();
    assert_exits(&mut first);
}

/// A simulated hub with the StatefulSet, and the shards that follow it.
struct Hub {
    server: Simulator,
    fleet: Shards,
    _files: Scratch,
}

impl Hub {
    fn new(spokes: &Simulator, flags: &[&str]) -> Self {
        let server = Simulator::start().unwrap();
        let files = Scratch::new();
        server.spoke("hub").install(Resource::STATEFUL_SETS);
        let mut kubeconfig: serde_json::Value = serde_json::from_str(&server.kubeconfig()).unwrap();
        kubeconfig["current-context"] = json!("hub");
        let path = files.write("hub", kubeconfig.to_string());
        let flags = [
            &["--statefulset=ops/fleetwatch", "--hub-kubeconfig", &path],
            flags,
        ]
        .concat();
        Self {
            server,
            fleet: Shards::new(&spokes.kubeconfig(), &flags),
            _files: files,
        }
    }

    fn scale(&self, replicas: u32) {
        let object = json!({"metadata": {"namespace": "ops", "name": "fleetwatch"}, "spec": {"replicas": replicas}});
        self.server
            .spoke("hub")
            .put_json(Resource::STATEFUL_SETS, object);
    }
}

#[test]
fn a_rescale_lists_a_spoke_only_for_a_new_holder() {
    let simulator = simulator();
    let hub = Hub::new(&simulator, &["--copies=2", "--handover=0s"]);
    hub.scale(2);
    let mut shards = Vec::from([0, 1].map(|index| hub.fleet.pod(index)));
    let lists = || {
        simulator
            .spokes()
            .iter()
            .map(|spoke| spoke.requests().lists)
            .collect::<Vec<_>>()
    };
    let before = lists();

    hub.scale(3);
    shards.push(hub.fleet.pod(2));
    eventually_eq(
        || {
            shards
                .iter()
                .map(|shard| shard.metrics().sum("spoke_holder_up", &[]))
                .sum::<f64>()
        },
        16.0,
    );
    let moved = shards[2].column("/api/v1/spokes?scope=shard", "name");
    assert!((1..SPOKES).contains(&moved.len()), "{moved:?}");
    for ((spoke, before), after) in simulator.spokes().iter().zip(before).zip(lists()) {
        let kinds = if moved.iter().any(|name| name == spoke.name()) {
            2
        } else {
            0
        };
        assert_eq!(after - before, kinds, "{}", spoke.name());
    }
}

#[test]
fn a_standby_that_starts_exports_nothing_of_a_peer_that_it_has_yet_to_ask() {
    let simulator = simulator();
    let hub = Hub::new(&simulator, &["--copies=2"]);
    hub.scale(3);
    let [_second, _third] = [1, 2].map(|index| hub.fleet.pod(index));
    let first = hub.fleet.pod(0);
    let spokes = first.items("/api/v1/spokes");
    let owned: Vec<_> = spokes
        .iter()
        .filter(|spoke| spoke["shard"] == 0)
        .map(|spoke| &spoke["name"])
        .collect();
    // Well within the handover, for which a mistaken export would last.
    let exported = json!(exporters(&[first.address]).into_keys().collect::<Vec<_>>());
    assert_eq!(exported, json!(owned));
}

#[test]
fn the_last_totals_stand_while_the_hub_is_down_and_a_new_shard_learns_them_from_its_peers() {
    let simulator = simulator();
    let hub = Hub::new(&simulator, &[]);
    let standing = |shard: &Daemon| {
        let summary = shard.json("/api/v1/fleet");
        json!([summary["totals"], summary["complete"]])
    };
    let first = hub.fleet.pod(0);
    assert_eq!(standing(&first), json!([null, false]));
    assert!(
        first.json("/api/v1/fleet")["warnings"]
            .to_string()
            .contains("check --statefulset")
    );
    hub.scale(2);
    eventually_eq(|| standing(&first), json!([2, false]));

    hub.server
        .spoke("hub")
        .inject(Target::All, Fault::Status(500));
    hub.server.spoke("hub").disconnect();
    eventually("it notices", || {
        first.logs().matches("keeping the last totals").count() > 1
    });
    hub.scale(1);
    let second = hub.fleet.pod(1);
    for shard in [&first, &second] {
        eventually_eq(|| standing(shard), json!([2, true]));
    }

    hub.server.spoke("hub").heal();
    for shard in [&first, &second] {
        eventually_eq(|| standing(shard), json!([1, true]));
    }
}
