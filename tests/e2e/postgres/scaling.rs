//! Shards come, go and are killed while clusters keep changing.

use std::{
    collections::{BTreeMap, BTreeSet},
    thread,
    time::Duration,
};

use fleetwatch::sim::{Resource, Simulator};
use serde_json::{Value, json};

use super::{
    await_connected, events,
    fleet::{Bounds, Fleet, changes},
    now,
    stream::Subscriber,
};
use crate::support::{Daemon, Postgres, Scratch, Shards, eventually, eventually_eq};

const SPOKES: usize = 6;

/// The pods of a StatefulSet on a simulated hub.
struct Pods<'a> {
    fleet: &'a Fleet,
    running: BTreeMap<usize, Daemon>,
    /// When the cluster `oak` broke and recovered.
    flips: Vec<Bounds>,
    shards: Shards,
    hub: Simulator,
    _files: Scratch,
}

impl<'a> Pods<'a> {
    fn new(fleet: &'a Fleet, url: &str) -> Self {
        let hub = Simulator::start().unwrap();
        let files = Scratch::new();
        hub.spoke("hub").install(Resource::STATEFUL_SETS);
        let mut kubeconfig: Value = serde_json::from_str(&hub.kubeconfig()).unwrap();
        kubeconfig["current-context"] = "hub".into();
        let path = files.write("hub", kubeconfig.to_string());
        let sharding = [
            "--statefulset=ops/fleetwatch",
            "--copies=2",
            "--handover=1s",
            "--hub-kubeconfig",
            &path,
        ];
        let shards = Shards::new(
            &fleet.simulator.kubeconfig(),
            &[&sharding[..], &["--database-url", url]].concat(),
        );
        Self {
            fleet,
            running: BTreeMap::new(),
            flips: Vec::new(),
            shards,
            hub,
            _files: files,
        }
    }

    fn scale(&self, replicas: usize) {
        let object = json!({"metadata": {"namespace": "ops", "name": "fleetwatch"}, "spec": {"replicas": replicas}});
        self.hub
            .spoke("hub")
            .put_json(Resource::STATEFUL_SETS, object);
        for shard in self.running.values() {
            eventually_eq(
                || shard.json("/api/v1/fleet?scope=shard")["totals"].take(),
                replicas,
            );
        }
    }

    fn start(&mut self, index: usize) {
        self.running.insert(index, self.shards.pod(index));
    }

    fn kill(&mut self, index: usize) {
        self.running.remove(&index).unwrap().kill();
    }

    fn drain(&mut self, index: usize) {
        let mut shard = self.running.remove(&index).unwrap();
        shard.signal("TERM");
        assert!(shard.wait().success());
    }

    fn flip(&mut self) {
        self.flips
            .push(self.fleet.flip("oak", self.running.values()));
    }

    /// Waits until any one shard can be killed: each spoke has all its holders, and what only one saw is written.
    fn settle(&self) {
        let states = || {
            self.running
                .values()
                .flat_map(|shard| shard.column("/api/v1/spokes?scope=shard", "state"))
        };
        eventually_eq(
            || states().collect::<Vec<_>>(),
            vec!["live"; SPOKES * self.running.len().min(2)],
        );
        self.running.values().for_each(await_connected);
        let so_far = self.fleet.truth();
        let shard = self.running.values().next().unwrap();
        eventually("all changes so far are written", || {
            let written = changes(&events(shard, "type=Available&change=condition"));
            let mut numbered = so_far.iter().filter(|(key, _)| key.ends_with(" Available"));
            numbered.all(|(key, flips)| {
                written
                    .get(key)
                    .is_some_and(|values| values.contains(flips.last().unwrap()))
            })
        });
    }

    /// Kills a shard and starts it again. `oak` flips just before, while it is dead, and once it is back.
    fn crash(&mut self, index: usize) {
        self.flip();
        self.kill(index);
        self.flip();
        self.start(index);
        self.settle();
        self.flip();
    }
}

/// `elm` flips all the time, whatever the shards do. `oak` flips at known times, so its reports can be checked.
#[test]
fn with_two_copies_no_event_is_lost_or_doubled_through_rescales_and_kills_and_reports_equal_the_truth()
 {
    let postgres = Postgres::start();
    let fleet = Fleet::new(SPOKES, &["elm", "oak"]);
    let mut pods = Pods::new(&fleet, &postgres.create_database("history"));
    pods.scale(3);
    for index in 0..3 {
        pods.start(index);
    }
    pods.settle();
    let subscriber = Subscriber::open(&[1, 2, 3, 0].map(|index| pods.shards.address(index)));
    let since = now();

    let rescale = || {
        pods.crash(1);
        pods.scale(4);
        pods.start(3);
        pods.settle();
        pods.crash(0);

        pods.scale(2);
        pods.kill(3);
        pods.drain(2);
        pods.settle();
        pods.crash(0);

        pods.scale(1);
        pods.kill(1);
        pods.settle();
        pods.flip();
    };
    thread::scope(|scope| {
        let rescaling = scope.spawn(rescale);
        for spoke in fleet
            .spokes
            .iter()
            .cycle()
            .take_while(|_| !rescaling.is_finished())
        {
            fleet.flip_one(spoke, "elm", 0);
            thread::sleep(Duration::from_millis(50));
        }
    });

    let until = now();
    let last = &pods.running[&0];
    // A later change on each spoke proves that it was watched up to `until`.
    fleet.flip("oak", [last]);
    fleet.await_recorded(last);
    fleet.assert_reports(last, "oak", [since, until], &pods.flips);
    assert_eq!(events(last, "change=gap"), [Value::Null; 0]);
    assert_eq!(last.json("/api/v1/events?limit=1")["complete"], true);

    subscriber.await_all(&fleet);
    let shards: BTreeSet<_> = subscriber.received().connections.iter().copied().collect();
    assert!(
        shards.len() > 1,
        "the stream never resumed on another shard"
    );
}
