//! A region of 200 simulated spokes with 80 clusters each, under the loads that must not disturb the watching.

pub mod budget;
pub mod chart;
pub mod history;
mod page;
pub mod peers;
pub mod readers;
pub mod reconnects;

use std::sync::Arc;

use fleetwatch::sim::{Resource, Simulator, Spoke};

use crate::{
    request,
    support::{Daemon, Shards, eventually},
};

const SPOKES: usize = 200;

fn simulator(clusters: usize) -> Simulator {
    let simulator = Simulator::start().unwrap();
    simulator.populate(SPOKES, clusters, 1);
    simulator
}

fn start(simulator: &Simulator, flags: &[&str]) -> Daemon {
    let daemon = Daemon::simulated(simulator, flags).ready();
    await_complete(&daemon);
    daemon
}

/// Three shards with two copies, as the chart installs them.
fn start_shards(simulator: &Simulator) -> (Shards, [Daemon; 3]) {
    let fleet = Shards::new(&simulator.kubeconfig(), &["--copies=2", "--handover=0s"]);
    let shards = [0, 1, 2].map(|index| fleet.start(index, 3));
    fleet.settle(&shards, SPOKES);
    (fleet, shards)
}

fn await_complete(daemon: &Daemon) {
    eventually("every spoke is live", || {
        daemon.json("/api/v1/fleet")["complete"] == true
    });
}

/// How often a spoke has been lost since the daemon started.
fn losses(daemon: &Daemon) -> usize {
    daemon.logs().matches("spoke is lost").count()
}

/// Makes every spoke's resourceVersion expire at once, and waits until all are listed again.
pub fn expire_all(daemon: &Daemon, spokes: &[Arc<Spoke>]) {
    let gaps = || daemon.items("/api/v1/events?change=gap&limit=10000").len();
    let before = gaps();
    for spoke in spokes {
        spoke.disconnect();
        // This write and the compaction leave the watches behind the oldest resourceVersion that is kept.
        spoke.put_json(
            Resource::PODS,
            serde_json::json!({"metadata": {"namespace": "x", "name": "x"}}),
        );
        spoke.compact();
    }
    eventually("every spoke is listed again", || {
        std::thread::sleep(std::time::Duration::from_millis(200));
        gaps() - before >= spokes.len()
    });
    await_complete(daemon);
}
