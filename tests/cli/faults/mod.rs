//! Faults that a real API server cannot be made to show, played by the simulator.

mod credentials;
mod hostile;
mod kubeconfigs;
mod model;
mod protocol;
mod resume;
mod serving;
mod slow;

use std::sync::Arc;

use fleetwatch::sim::{Resource, Simulator, Spoke};

use crate::support::{Daemon, objects::cluster};

const CLUSTERS: Resource = Resource::HOSTED_CLUSTERS;
const POOLS: Resource = Resource::NODE_POOLS;
const QUICK: [&str; 2] = ["--stale-after", "3s"];

/// Adds a spoke that has healthy clusters of these names.
fn spoke_with(simulator: &Simulator, name: &str, clusters: &[&str]) -> Arc<Spoke> {
    let spoke = simulator.spoke(name);
    for name in clusters {
        spoke.put_json(CLUSTERS, cluster("clusters", name));
    }
    spoke
}

fn names(daemon: &Daemon, spoke: &str) -> Vec<String> {
    daemon.column(&format!("/api/v1/hostedclusters?spoke={spoke}"), "name")
}

/// Fails if the spoke has had a gap, or has been anything but live since its first list.
#[track_caller]
fn assert_uninterrupted(daemon: &Daemon, spoke: &str) {
    let events = daemon.items(&format!("/api/v1/events?spoke={spoke}&change=spoke,gap"));
    assert!(
        events.len() == 1 && events[0]["to"] == "live",
        "{spoke}: {events:?}"
    );
}
