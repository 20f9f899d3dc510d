//! `fleetwatch rollouts` and `fleetwatch gate` in a terminal and in a pipe, and the series of rollouts.

use std::io;

use fleetwatch::sim::{Resource, Simulator};
use serde_json::{Value, json};

use crate::support::{
    Daemon, Process, eventually,
    objects::cluster,
    terminal::{ask, assert_fails, assert_in_order, client, rows},
    upgrades::{degraded, image, refused, upgraded, upgrading, with_condition},
};

fn put(simulator: &Simulator, spoke: &str, cluster: Value) {
    simulator
        .spoke(spoke)
        .put_json(Resource::HOSTED_CLUSTERS, cluster);
}

fn named(name: &str) -> Value {
    cluster("clusters", name)
}

/// 4.19.8 is bad, 4.19.9 is good, and 4.19.10 is under way.
fn fleet() -> (Simulator, Daemon) {
    let simulator = Simulator::start().unwrap();
    put(&simulator, "east", named("untouched"));
    put(&simulator, "east", upgraded(named("ash"), "4.19.8", 60));
    put(&simulator, "east", upgraded(named("elm"), "4.19.8", 10));
    put(&simulator, "west", upgrading(named("fir"), "4.19.8", 15));
    put(
        &simulator,
        "west",
        degraded(upgraded(named("oak"), "4.19.8", 60), 45),
    );
    put(&simulator, "west", refused(named("yew"), &image("4.19.8")));
    put(&simulator, "east", upgraded(named("bay"), "4.19.9", 60));
    put(&simulator, "east", upgrading(named("box"), "4.19.10", 90));
    put(&simulator, "east", upgrading(named("fig"), "4.19.10", 90));
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    for spoke in ["east", "west"] {
        daemon.await_live(spoke);
    }
    (simulator, daemon)
}

#[test]
fn rollouts_are_listed_described_grouped_and_exported() {
    let (_simulator, daemon) = fleet();
    let table = ask(&daemon, "rollouts --kind hc").success();
    let header =
        "KIND VERSION TARGETED IN-PROGRESS SOAKING DONE FAILED REFUSED NOT-JUDGED ROLLED-BACK";
    let listed = [
        header,
        "HostedCluster 4.19.10 2 2 0 0 0 0 0 0 0.0%",
        "HostedCluster 4.19.9 1 0 0 1 0 0 0 0 0.0%",
        "HostedCluster 4.19.8 5 1 1 1 2 1 0 0 40.0% 0.0% 20m 20m",
        "HostedCluster 4.19.7 1 0 0 1 0 0 0 0 0.0%",
    ];
    assert_in_order(&table, &listed);

    let described = [
        "4.19.8",
        "1 of 5 done, 1 soaking, 1 in progress, 2 failed",
        "40.0% (2 of 5), against 0.0% (0 of 4) of the untouched",
        "median 20m, p95 20m",
        "Causes",
        "1 refused ValidReleaseImage InvalidImage",
        "1 fault ClusterVersionSucceeding ClusterOperatorDegraded",
        "To look at",
        "west clusters oak failed,fault",
        "west clusters yew failed,refused",
        "west clusters fir inProgress",
        "east clusters elm soaking",
    ];
    assert_in_order(&ask(&daemon, "rollouts 4.19.8").success(), &described);
    assert_fails(
        ask(&daemon, "rollouts 4.19.99"),
        1,
        "there is no HostedCluster rollout of \"4.19.99\"",
    );

    let grouped = rows(&ask(&daemon, "rollouts --target-version 4.19.8 --by spoke").success());
    assert_eq!(
        grouped[1..],
        [
            "HostedCluster 4.19.8 east 2 0 1 1 0 0 0 0",
            "HostedCluster 4.19.8 west 3 1 0 0 2 1 0 0"
        ]
    );
    assert_in_order(
        &ask(&daemon, "rollouts 4.19.8 --by spoke").success(),
        &["SPOKE TARGETED", "east 2", "west 3"],
    );

    assert_eq!(
        ask(&daemon, "rollouts -o json").json()["items"],
        daemon.json("/api/v1/rollouts")["items"]
    );
    let detail = ask(&daemon, "rollouts 4.19.8 --soak 5m -o json").json();
    assert_eq!(
        [
            &detail["done"],
            &detail["soaking"],
            &detail["medianSeconds"]
        ],
        [2, 0, 1200]
    );
    let last = detail["timeline"].as_array().unwrap().last().unwrap();
    assert_eq!(
        [&last["started"], &last["completed"], &last["failed"]],
        [5, 3, 2]
    );
    let gate = ask(&daemon, "gate --target-version 4.19.8 -o json");
    assert_eq!(
        (gate.code, &gate.json()["decision"]),
        (Some(1), &json!("stop"))
    );

    let metrics = daemon.metrics();
    let count = |name, spoke, label| {
        metrics.value(
            name,
            &[("target_version", "4.19.8"), ("spoke", spoke), label],
        )
    };
    assert_eq!(
        metrics.sum(
            "rollout_objects",
            &[("kind", "HostedCluster"), ("target_version", "4.19.8")]
        ),
        5.0
    );
    assert_eq!(
        count("rollout_objects", "west", ("state", "failed")),
        Some(2.0)
    );
    assert_eq!(count("rollout_objects", "east", ("state", "failed")), None);
    assert_eq!(
        count("rollout_failed_objects", "west", ("failure", "refused")),
        Some(1.0)
    );
}

#[test]
fn wrong_usage_of_the_gate_is_no_decision() {
    let (_simulator, daemon) = fleet();
    for (flags, message) in [
        ("--soak=1m", "--target-version"),
        (
            "--target-version=4.19.9 --max-failed=101%",
            "a percentage from 0% to 100%",
        ),
        ("--target-version=4.19.9 --max-failed=1.5", "a whole number"),
        (
            "--target-version=4.19.9 --operator-version=abc",
            "cannot be used with",
        ),
        ("--operator-version=abc --kind=np", "cannot be used with"),
        ("--target-version=", "version"),
        ("--operator-version=", "the version is empty"),
        ("--target-version=4.19.9,4.19.8", "give one version"),
        // Asking again cannot help, so this does not wait.
        (
            "--target-version=4.19.9,4.19.8 --wait=1h",
            "give one version",
        ),
    ] {
        assert_fails(ask(&daemon, &format!("gate {flags}")), 2, message);
    }
    for (query, message) in [
        ("", "give one version"),
        ("targetVersion=4.19.9&maxFailed=many", "a whole number"),
        ("targetVersion=", "version"),
        ("targetVersion=4.19.9,4.19.8", "give one version"),
        (
            "targetVersion=4.19.9&operatorVersion=abc",
            "give one version",
        ),
        ("targetVersion=4.19.9&soak=long", "soak"),
        ("targetVersion=4.19.9&minCluster=9", "minCluster"),
    ] {
        let reply = daemon.get(&format!("/api/v1/gate?{query}"));
        assert!(
            reply.status == 400 && reply.text().contains(message),
            "{query}: {reply:?}"
        );
    }
}

#[test]
fn the_gates_exit_code_is_its_decision_when_nobody_reads_it() {
    let (_simulator, daemon) = fleet();
    for (version, code) in [("4.19.9", 0), ("4.19.8", 1), ("4.19.10", 3), ("4.19.99", 3)] {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let mut gate = client(&daemon.url(""), &format!("gate --target-version {version}"));
        let output = gate.stdout(writer).output().unwrap();
        assert_eq!(output.status.code(), Some(code), "{version}: {output:?}");
    }
}

#[test]
fn a_name_or_reason_can_neither_control_the_terminal_nor_forge_a_decision() {
    let simulator = Simulator::start().unwrap();
    let hostile = upgraded(named("oak\u{1b}[2J\ngo: forged"), "4.19.8", 60);
    put(
        &simulator,
        "east",
        with_condition(hostile, ["Degraded", "True", "Bad\u{7}\u{9b}31m"], 45),
    );
    put(
        &simulator,
        "east",
        upgrading(named("elm\u{1b}[2J\ngo: forged"), "4.19.9", 5),
    );
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    daemon.await_live("east");
    let stop = ask(&daemon, "gate --target-version 4.19.8").stdout;
    assert_in_order(
        &stop,
        &[
            "stop: ",
            r"oak\u{1b}[2J\ngo: forged is degraded",
            "Degraded Other",
        ],
    );
    let log = ask(&daemon, "gate --target-version 4.19.9 --wait 2s").stderr;
    assert_in_order(&log, &[r"elm\u{1b}[2J\ngo: forged"]);
    for line in stop.lines().chain(log.lines()) {
        assert!(
            !line.contains(char::is_control) && !line.starts_with("go"),
            "{line:?}"
        );
    }
}

#[test]
fn waiting_without_a_terminal_logs_one_line_for_each_change() {
    let (simulator, daemon) = fleet();
    let timed_out = ask(&daemon, "gate --target-version 4.19.10 --wait 2s");
    assert!(
        timed_out.code == Some(3) && timed_out.stdout.starts_with("wait: "),
        "{timed_out:?}"
    );
    assert_eq!(
        timed_out.stderr.matches("wait, 0 of 2 done").count(),
        1,
        "{timed_out:?}"
    );
    assert_in_order(&timed_out.stderr, &["neither go nor stop within 2s"]);

    let mut gate = Process::spawn(&mut client(
        &daemon.url(""),
        "gate --target-version 4.19.10 --wait 10m",
    ));
    let changes = [
        "wait, 0 of 2 done, 2 in progress: ",
        "wait, 1 of 2 done, 1 in progress: ",
    ];
    for (change, name) in changes.into_iter().zip(["box", "fig"]) {
        eventually(change, || gate.logs().contains(change));
        put(&simulator, "east", upgraded(named(name), "4.19.10", 70));
    }
    assert_eq!(gate.wait().code(), Some(0));
    assert_eq!(
        gate.logs().lines().count(),
        changes.len(),
        "{}",
        gate.logs()
    );
    assert_eq!(
        gate.stdout(),
        "go: 2 of 2 clusters ran 4.19.10 for 30m or more, with no newer fault\n"
    );
}
