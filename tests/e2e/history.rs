//! Outages too short for any scrape to see.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use crate::support::{ApiServer, Daemon, Scratch, eventually_eq, objects};

#[test]
fn ten_outages_of_300_ms_between_two_scrapes_are_counted_timed_and_survive_kill_9() {
    let server = ApiServer::start();
    let state = Scratch::new();
    let oak = objects::cluster("clusters", "oak");
    server.apply(&oak);
    let start = || {
        Daemon::watching(
            &server.kubeconfig(&["east"]),
            &["--state-dir", &state.join("")],
        )
        .ready()
    };
    let mut daemon = start();
    daemon.await_health("east/clusters/oak", "healthy");
    let outages = [
        ("kind", "HostedCluster"),
        ("type", "Available"),
        ("status", "False"),
    ];
    eventually_eq(
        || {
            daemon
                .metrics()
                .value("condition_transitions_total", &outages)
        },
        Some(0.0),
    );

    // Each edge waits until the daemon has logged it, which bounds the downtime however loaded the machine is.
    let mut edges = 0;
    let mut set = |object| {
        server.set_status(object);
        edges += 1;
        eventually_eq(|| daemon.logs().matches("health changed").count(), edges);
    };
    let broken = objects::broken(oak.clone());
    let mut longest = Duration::ZERO;
    for _ in 0..10 {
        let began = Instant::now();
        set(&broken);
        sleep(Duration::from_millis(300));
        set(&oak);
        longest += began.elapsed();
    }

    let metrics = daemon.metrics();
    assert_eq!(
        metrics.value("condition_transitions_total", &outages),
        Some(10.0)
    );
    let counted = metrics.sum("hostedcluster_unavailable_seconds_total", &[]);
    assert!(
        (2.99..longest.as_secs_f64() + 0.01).contains(&counted),
        "{counted} of at most {longest:?}"
    );
    assert!(metrics.sum("hostedcluster_observed_seconds_total", &[]) > counted);
    println!("counted {counted} s of downtime");

    // The promise is for all but the last second. Nothing reads the history meanwhile, as that would flush it.
    sleep(Duration::from_secs(1));
    daemon.kill();
    let daemon = start();
    let statuses = daemon.column("/api/v1/events?change=condition&type=Available", "to");
    assert_eq!(statuses, ["False", "True"].repeat(10));
    let stored = daemon.items("/api/v1/availability?window=1h")[0]["unavailableSeconds"]
        .as_f64()
        .unwrap();
    assert!(
        (stored - counted).abs() < 0.1,
        "{stored} s were stored, and {counted} s counted"
    );
}
