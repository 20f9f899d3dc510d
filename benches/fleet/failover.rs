//! How long series are missing when a shard dies or hangs, and how long a shard that nobody can relieve takes to exit.

use std::time::{Duration, Instant};

use fleetwatch::sim::Simulator;

use crate::{
    row,
    support::{Shards, eventually_eq, exporters},
};

const SPOKES: usize = 9;
const TARGET: Duration = Duration::from_secs(5);

pub fn measure() {
    let simulator = Simulator::start().unwrap();
    simulator.populate(SPOKES, 2, 1);
    let fleet = Shards::new(&simulator.kubeconfig(), &["--copies=2", "--handover=500ms"]);
    for (signal, verb) in [("KILL", "dies"), ("STOP", "hangs")] {
        let shards = [0, 1, 2].map(|index| fleet.start(index, 3));
        let survivors = [shards[1].address, shards[2].address];
        fleet.settle(&shards, SPOKES);
        assert!(exporters(&survivors).len() < SPOKES);
        let began = Instant::now();
        shards[0].signal(signal);
        eventually_eq(|| exporters(&survivors).len(), SPOKES);
        report(
            &format!("Series are back after a shard {verb}"),
            began.elapsed(),
        );
    }

    let [mut first, second] = [0, 1].map(|index| fleet.start(index, 2));
    second.signal("STOP");
    let began = Instant::now();
    first.signal("TERM");
    assert!(first.wait().success());
    report("A shard exits while its only peer hangs", began.elapsed());
}

fn report(what: &str, took: Duration) {
    let seconds = format!("{:.1} s", took.as_secs_f64());
    row(what, seconds, None, "5 s", took < TARGET);
}
