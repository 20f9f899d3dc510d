//! Credentials that are renewed under a running daemon, and the plugins that give them.

use std::{fs, time::Instant};

use fleetwatch::sim::Simulator;
use serde_json::{Value, json};

use super::{CLUSTERS, assert_uninterrupted, names, spoke_with};
use crate::support::{Daemon, Scratch, eventually, eventually_eq, kubeconfig, objects::cluster};

/// A user whose plugin runs this shell script in the scratch directory.
fn plugin(files: &Scratch, script: &str) -> Value {
    let args = ["-c", &format!("cd {}; {script}", files.join(""))];
    json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": args}})
}

/// Prints the token in the file `token`. It has expired already, so it is renewed as soon as can be.
const ISSUE: &str = r#"token=$(cat token) && echo "{\"status\": {\"token\": \"$token\", \"expirationTimestamp\": \"2001-01-01T00:00:00Z\"}}""#;

fn write_spoke(files: &Scratch, simulator: &Simulator, name: &str, user: Value) {
    files.write(
        &format!("spokes/{name}"),
        kubeconfig(&[(name, json!({"server": simulator.url(name)}), user)]),
    );
}

fn start(files: &Scratch, flags: &[&str]) -> Daemon {
    Daemon::run(&[&["--spoke-kubeconfig", &files.join("spokes")], flags].concat())
}

#[test]
fn a_renewed_token_is_swapped_in_place_and_a_failed_renewal_keeps_the_old_one() {
    let simulator = Simulator::start().unwrap();
    let files = Scratch::new();
    let spokes = ["inline", "file", "plugin"].map(|name| spoke_with(&simulator, name, &["oak"]));
    let issue = |token: &str| {
        files.write("token", token);
        write_spoke(&files, &simulator, "inline", json!({"token": token}));
    };
    issue("first");
    write_spoke(
        &files,
        &simulator,
        "file",
        json!({"tokenFile": files.join("token"), "token": "fallback"}),
    );
    write_spoke(&files, &simulator, "plugin", plugin(&files, ISSUE));
    let daemon = start(&files, &["--stale-after", "20s"]).ready();
    let lists = spokes.each_ref().map(|spoke| spoke.requests().lists);

    issue("second");
    eventually_eq(
        || spokes.each_ref().map(|spoke| spoke.last_token().unwrap()),
        ["second"; 3],
    );

    fs::remove_file(files.join("token")).unwrap();
    write_spoke(&files, &simulator, "inline", plugin(&files, "exit 1"));
    for name in ["inline", "file", "plugin"] {
        let is_logged =
            |line: &str| line.contains("cannot renew") && line.contains(&format!("\"{name}\""));
        eventually("the failure is logged", || {
            daemon.logs().lines().any(is_logged)
        });
    }
    let watches = spokes.each_ref().map(|spoke| spoke.requests().watches);
    for ((spoke, lists), watches) in spokes.iter().zip(lists).zip(watches) {
        eventually("it watches again", || spoke.requests().watches > watches);
        assert_eq!(
            (spoke.last_token().unwrap().as_str(), spoke.requests().lists),
            ("second", lists)
        );
        assert_uninterrupted(&daemon, spoke.name());
    }
}

#[test]
fn a_kubeconfig_that_is_pointed_at_another_cluster_is_listed_again() {
    let simulator = Simulator::start().unwrap();
    let files = Scratch::new();
    spoke_with(&simulator, "east", &["oak"]);
    // Its resourceVersion is higher, so the check for a restore would pass.
    let other = spoke_with(&simulator, "other", &["ash"]);
    other.put_json(CLUSTERS, cluster("clusters", "elm"));
    write_spoke(&files, &simulator, "east", json!({}));
    let daemon = start(&files, &["--stale-after", "10m"]).ready();
    files.write(
        "spokes/east",
        kubeconfig(&[("east", json!({"server": simulator.url("other")}), json!({}))]),
    );
    eventually_eq(|| names(&daemon, "east"), ["ash", "elm"]);
}

#[test]
fn no_more_plugins_run_at_once_than_there_are_workers() {
    let simulator = Simulator::start().unwrap();
    let files = Scratch::new();
    // Longer than the second after which a slow list gives up its worker.
    let script =
        r#"echo start >> log; sleep 1.5; echo end >> log; echo '{"status": {"token": "t"}}'"#;
    for name in ["a", "b", "c", "d", "e", "f"] {
        simulator.spoke(name);
        write_spoke(&files, &simulator, name, plugin(&files, script));
    }
    let daemon = start(&files, &["--workers", "2"]).ready();
    assert_eq!(daemon.column("/api/v1/spokes", "state"), ["live"; 6]);
    let log = fs::read_to_string(files.join("log")).unwrap();
    let running = log.lines().scan(0, |running, line| {
        *running += if line == "start" { 1 } else { -1 };
        Some(*running)
    });
    assert!(
        running.max() <= Some(2) && log.lines().count() == 12,
        "{log}"
    );
}

#[test]
fn a_failing_plugin_is_backed_off_and_its_spoke_recovers_with_it() {
    let simulator = Simulator::start().unwrap();
    let files = Scratch::new();
    simulator.spoke("east");
    write_spoke(
        &files,
        &simulator,
        "east",
        plugin(&files, &format!("echo >> runs; {ISSUE}")),
    );
    let began = Instant::now();
    let daemon = start(&files, &[]);
    assert!(
        daemon
            .await_lost("east", "auth")
            .contains("credential plugin")
    );
    let runs = || fs::read(files.join("runs")).unwrap().len();
    eventually("it has run three times", || runs() >= 3);
    // A rate, which a slow machine only lowers. The unit tests of `PluginBackoff` show that the wait grows.
    assert!(
        runs() as u64 <= 1 + began.elapsed().as_secs(),
        "{} runs",
        runs()
    );
    files.write("token", "repaired");
    daemon.await_live("east");
}

#[test]
fn a_hub_kubeconfig_that_turns_bad_is_logged() {
    let simulator = Simulator::start().unwrap();
    let files = Scratch::new();
    simulator.spoke("hub");
    let path = files.write("hub", simulator.kubeconfig());
    let daemon = Daemon::run(&["--discover", "capi", "--hub-kubeconfig", &path]);
    files.write("hub", "users: [");
    eventually("it is logged", || {
        daemon
            .logs()
            .contains(&format!("keeping the previous --hub-kubeconfig {path}"))
    });
}
