//! Servers that are overloaded, and answer late or with a 429.

use std::time::Duration;

use fleetwatch::sim::{Fault, Simulator, Target};

use super::{assert_uninterrupted, spoke_with};
use crate::support::{Daemon, eventually};

#[test]
fn a_slow_server_becomes_live_and_one_whose_queue_fills_stays_live() {
    let simulator = Simulator::start().unwrap();
    let [slow, queued] = ["slow", "queued"].map(|name| spoke_with(&simulator, name, &["oak"]));
    slow.set_latency(Duration::from_secs(7));
    // A watch and the queue before it take 27 s, which leaves a busy machine some room.
    let daemon = Daemon::simulated(&simulator, &["--stale-after", "40s"]);
    daemon.await_live("queued");
    let lists = queued.requests().lists;
    let filled = jiff::Timestamp::now();
    queued.set_latency(Duration::from_secs(15));

    daemon.await_health("slow/clusters/oak", "healthy");
    eventually("a watch that was queued has proven contact", || {
        let contact: jiff::Timestamp = daemon.spoke("queued")["lastContact"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap();
        contact > filled + Duration::from_secs(20)
    });
    assert_eq!(
        (
            queued.requests().lists,
            daemon.metrics().sum("spoke_errors_total", &[])
        ),
        (lists, 0.0)
    );
    for spoke in ["slow", "queued"] {
        assert_uninterrupted(&daemon, spoke);
    }
}

#[test]
fn a_watch_that_is_slow_to_open_and_ends_at_once_proves_no_contact() {
    let simulator = Simulator::start().unwrap();
    let spoke = spoke_with(&simulator, "east", &["oak"]);
    let daemon = Daemon::simulated(&simulator, &["--stale-after", "10s"]);
    daemon.await_live("east");
    // Longer than the watch that a resume opens.
    spoke.set_latency(Duration::from_millis(1200));
    spoke.inject(Target::Watch, Fault::Empty);
    daemon.await_lost("east", "watch");
}

#[test]
fn a_slow_server_that_cuts_each_watch_off_is_not_taken_for_a_proxy_that_buffers() {
    let simulator = Simulator::start().unwrap();
    let spoke = spoke_with(&simulator, "east", &["oak"]);
    // As long as the probe's watch.
    spoke.set_latency(Duration::from_millis(950));
    spoke.inject(Target::Watch, Fault::Empty);
    let daemon = Daemon::simulated(&simulator, &["--stale-after", "10s"]);
    assert!(
        daemon
            .await_lost("east", "watch")
            .contains("ends soon after it opens")
    );
}

#[test]
fn a_server_that_is_slow_to_answer_429_gets_each_request_once() {
    let simulator = Simulator::start().unwrap();
    let spoke = simulator.spoke("east");
    // Three retry intervals, so an attempt on a server that is not known to be slow sends each request three times.
    spoke.set_latency(Duration::from_millis(2900));
    spoke.inject(Target::All, Fault::RetryAfter(429, 1));
    let daemon = Daemon::simulated(&simulator, &["--stale-after", "6s"]);
    let attempts = || daemon.metrics().sum("spoke_errors_total", &[]) as u64;
    eventually("the first attempt has failed", || attempts() > 0);
    let attempts_before = attempts();
    let requests_before = spoke.requests().total;
    eventually("two more have failed", || attempts() >= attempts_before + 2);
    let requests = spoke.requests().total - requests_before;
    let failed = attempts() - attempts_before;
    // One for each kind, and one more attempt may have begun.
    assert!(
        requests <= 2 * (failed + 1),
        "{requests} requests in {failed} attempts"
    );
}

#[test]
fn a_429_is_called_overload() {
    let simulator = Simulator::start().unwrap();
    simulator
        .spoke("east")
        .inject(Target::All, Fault::RetryAfter(429, 1));
    let message = Daemon::simulated(&simulator, &[]).await_lost("east", "watch");
    assert!(
        message.contains("overloaded") && !message.contains("network"),
        "{message}"
    );
}
