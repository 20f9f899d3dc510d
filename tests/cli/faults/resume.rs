//! Brief failures, after which the watches go on from their resourceVersion.

use std::time::Instant;

use fleetwatch::sim::{Fault, Simulator, Target};

use super::{CLUSTERS, assert_uninterrupted, names, spoke_with};
use crate::support::{
    Daemon, Scratch, eventually, eventually_eq, fleetwatch,
    objects::{broken, cluster},
};

#[test]
fn a_brief_failure_costs_no_list_no_gap_no_event_and_no_observed_time() {
    let simulator = Simulator::start().unwrap();
    let faults = [
        ("throttled", Some((Target::All, Fault::RetryAfter(429, 1)))),
        ("failing", Some((Target::All, Fault::Status(500)))),
        ("error-event", Some((Target::Watch, Fault::ErrorEvent(500)))),
        ("reset", None),
    ];
    let spokes = faults.map(|(name, _)| spoke_with(&simulator, name, &["oak"]));
    let daemon = Daemon::simulated(&simulator, &["--stale-after", "10m"]).ready();
    let ready = Instant::now();
    for (spoke, (name, fault)) in spokes.iter().zip(faults) {
        let lists = spoke.requests().lists;
        match fault {
            Some((target, fault)) => spoke.inject(target, fault),
            None => spoke.disconnect(),
        }
        eventually("the failure is seen", || {
            daemon
                .metrics()
                .sum("spoke_errors_total", &[("spoke", name)])
                > 0.0
        });
        // A new list would miss an outage that is over already.
        spoke.put_json(CLUSTERS, broken(cluster("clusters", "oak")));
        spoke.put_json(CLUSTERS, cluster("clusters", "oak"));
        spoke.heal();
        eventually_eq(
            || daemon.column(&format!("/api/v1/events?spoke={name}&change=health"), "to"),
            ["unavailable", "healthy"],
        );
        assert_eq!(spoke.requests().lists, lists, "{name}");
        assert_uninterrupted(&daemon, name);

        let watched = ready.elapsed().as_secs_f64();
        let oak = daemon
            .items(&format!("/api/v1/availability?spoke={name}"))
            .remove(0);
        let observed =
            oak["availableSeconds"].as_f64().unwrap() + oak["unavailableSeconds"].as_f64().unwrap();
        assert!(
            observed >= watched - 0.002,
            "{name} was observed for {observed} s of {watched} s"
        );
    }
}

#[test]
fn a_restore_behind_a_reset_is_found_before_the_watches_resume() {
    let simulator = Simulator::start().unwrap();
    let spoke = spoke_with(&simulator, "east", &["oak"]);
    let backup = spoke.backup();
    spoke.put_json(CLUSTERS, cluster("clusters", "elm"));
    // The regular check is further off than the test will wait.
    let daemon = Daemon::simulated(&simulator, &["--stale-after", "10m"]).ready();
    spoke.restore(&backup);
    spoke.disconnect();
    eventually_eq(|| names(&daemon, "east"), ["oak"]);
    assert_eq!(daemon.items("/api/v1/events?change=gap").len(), 1);
    eventually("the restore is logged", || {
        daemon.logs().contains("etcd restore")
    });
}

#[test]
fn a_spoke_that_was_lost_is_listed_again_though_its_resource_version_still_works() {
    let simulator = Simulator::start().unwrap();
    let spoke = spoke_with(&simulator, "east", &["oak"]);
    let daemon = Daemon::simulated(&simulator, &["--stale-after", "3s"]).ready();
    spoke.inject(Target::All, Fault::Hang);
    daemon.await_lost("east", "reach");
    let lists = spoke.requests().lists;
    spoke.heal();
    daemon.await_live("east");
    assert!(spoke.requests().lists > lists);
}

#[test]
fn the_debug_level_shows_each_list_and_resume() {
    let simulator = Simulator::start().unwrap();
    let files = Scratch::new();
    let spoke = spoke_with(&simulator, "east", &["oak"]);
    let mut command = fleetwatch(&[
        "run",
        "--spoke-kubeconfig",
        &files.write("config", simulator.kubeconfig()),
    ]);
    let daemon = Daemon::spawn(command.env("RUST_LOG", "fleetwatch=debug")).ready();
    spoke.disconnect();
    for step in ["listed", "backing off", "resuming the watches"] {
        eventually(step, || {
            daemon
                .logs()
                .lines()
                .any(|line| line.contains("DEBUG") && line.contains(step) && line.contains("east"))
        });
    }
}
