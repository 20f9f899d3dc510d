//! Logs: an unread stderr, a burst, and the debug level.

use std::{io, process::Child};

use fleetwatch::sim::{Fault, Resource, Simulator, Spoke, Target};
use serde_json::json;

use crate::support::{
    Daemon, Http, Metrics, Scratch, eventually, eventually_eq, eventually_some, fleetwatch,
    free_port, free_ports, get, kubeconfig,
};

const DROPPED: &str = "fleetwatch_log_lines_dropped_total";

/// Gives the clusters `c0`, `c1` and so on this health. Each change is a log line.
fn set_health(spoke: &Spoke, clusters: usize, health: &str) {
    let available =
        json!({"type": "Available", "status": if health == "healthy" { "True" } else { "False" }});
    let status =
        json!({"conditions": [available], "version": {"history": [{"state": "Completed"}]}});
    for index in 0..clusters {
        let name = format!("c{index}");
        let metadata = json!({"namespace": "clusters", "name": name, "uid": name});
        spoke.put_json(
            Resource::HOSTED_CLUSTERS,
            json!({"metadata": metadata, "spec": {}, "status": status}),
        );
    }
}

struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[test]
fn an_unread_stderr_drops_lines_and_stops_nothing() {
    let simulator = Simulator::start().unwrap();
    let files = Scratch::new();
    let east = simulator.spoke("east");
    set_health(&east, 1000, "healthy");
    let kubeconfig = files.write("kubeconfig", simulator.kubeconfig());
    let address = format!("127.0.0.1:{}", free_port());
    let (_unread, pipe) = io::pipe().unwrap();
    let mut command = fleetwatch(&[
        "run",
        "--spoke-kubeconfig",
        &kubeconfig,
        "--listen",
        &address,
    ]);
    let mut daemon = KillOnDrop(
        command
            .stdout(pipe.try_clone().unwrap())
            .stderr(pipe)
            .spawn()
            .unwrap(),
    );
    let url = |path| format!("http://{address}{path}");
    eventually("it is ready", || Http::new().is_ok(&url("/readyz")));

    let change_all = |health| {
        set_health(&east, 1000, health);
        eventually_eq(
            || get(&url("/api/v1/hostedclusters/east/clusters/c999")).json()["health"].take(),
            health,
        );
    };
    let dropped_after_two_changes = || {
        change_all("unavailable");
        change_all("healthy");
        Metrics::parse(&get(&url("/metrics")).ok().text())
            .value(DROPPED, &[])
            .unwrap()
    };
    let dropped = (0..50)
        .map(|_| dropped_after_two_changes())
        .find(|&dropped| dropped > 0.0)
        .unwrap();
    assert!(dropped_after_two_changes() > dropped);
    get(&url("/healthz")).ok();

    rustix::process::kill_process(
        rustix::process::Pid::from_child(&daemon.0),
        rustix::process::Signal::TERM,
    )
    .unwrap();
    assert_eq!(
        eventually_some("it exits", || daemon.0.try_wait().unwrap()).code(),
        Some(0)
    );
}

#[test]
fn a_burst_loses_no_line_and_the_last_line_is_written_before_the_exit() {
    let simulator = Simulator::start().unwrap();
    let east = simulator.spoke("east");
    set_health(&east, 16_000, "healthy");
    let mut daemon = Daemon::simulated(&simulator, &[]).ready();
    daemon.await_health("east/clusters/c15999", "healthy");
    set_health(&east, 16_000, "unavailable");
    // In steps, so that a slow machine does not run into the timeout of one wait.
    for last in (999..16_000).step_by(1000) {
        daemon.await_health(&format!("east/clusters/c{last}"), "unavailable");
    }
    eventually_eq(|| daemon.logs().matches("health changed").count(), 16_000);
    assert_eq!(daemon.metrics().value(DROPPED, &[]), Some(0.0));
    daemon.signal("TERM");
    assert!(daemon.wait().success() && daemon.logs().contains("shutting down"));
}

#[test]
fn no_log_level_shows_a_credential() {
    let simulator = Simulator::start().unwrap();
    let files = Scratch::new();
    simulator.spoke("east");
    let server = simulator.url("east");
    let with_password = server.replace("://", "://me:s3cret-in-url@");
    let proxy = format!("http://me:s3cret-of-proxy@{}", simulator.address());
    let kubeconfig = kubeconfig(&[
        (
            "east",
            json!({"server": server}),
            json!({"token": "s3cret-token"}),
        ),
        (
            "basic",
            json!({"server": server}),
            json!({"username": "me", "password": "s3cret-password"}),
        ),
        (
            "in-url",
            json!({"server": with_password}),
            json!({"token": "s3cret-token"}),
        ),
        (
            "proxied",
            json!({"server": server, "proxy-url": proxy}),
            json!({"token": "s3cret-token"}),
        ),
    ]);
    let kubeconfig = files.write("kubeconfig", kubeconfig);
    let token = files.write("token", "s3cret-shared");
    let ports = free_ports();
    let shards = [
        ("0", "trace"),
        ("1", "debug,kube_client=trace,hyper_util=trace"),
    ]
    .map(|(index, level)| {
        let mut command = fleetwatch(&[
            "run",
            "--spoke-kubeconfig",
            &kubeconfig,
            "--index",
            index,
            "--totals=2",
        ]);
        command
            .args(["--copies=2", "--auth=token", "--auth-token-file", &token])
            .env("RUST_LOG", level);
        command.arg(format!(
            "--listen=127.0.0.1:{}",
            ports.replace("{index}", index)
        ));
        let mut shard = Daemon::spawn(command.arg(format!("--peer-url=http://127.0.0.1:{ports}")));
        shard.http = Http::new().bearer("s3cret-shared");
        shard
    });
    for shard in shards.map(Daemon::ready) {
        shard.await_live("east");
        eventually("the peer is called", || shard.logs().contains("peer is up"));
        assert_eq!(
            shard.logs().lines().find(|line| line.contains("s3cret")),
            None
        );
        assert!(
            !shard.logs().contains("Http::connect"),
            "hyper's trace lines are on"
        );
    }
}

#[test]
fn a_line_names_its_spoke_or_source_at_any_level_and_in_both_formats() {
    let simulator = Simulator::start().unwrap();
    let files = Scratch::new();
    simulator.spoke("east").inject(Target::List, Fault::Empty);
    let kubeconfig = files.write("kubeconfig", simulator.kubeconfig());
    let [text, json] = ["text", "json"].map(|format| {
        let mut command = fleetwatch(&[
            "run",
            "--spoke-kubeconfig",
            &kubeconfig,
            "--log-format",
            format,
        ]);
        command.args(["--discover", "capi", "--hub-kubeconfig", &kubeconfig]);
        // The harness waits for the line `listening`.
        Daemon::spawn(command.env("RUST_LOG", "warn,fleetwatch::daemon=info"))
    });
    let line = |daemon: &Daemon, message: &str| {
        eventually_some(message, || {
            daemon
                .logs()
                .lines()
                .find(|line| line.contains(message))
                .map(String::from)
        })
    };
    for (message, field, value) in [
        ("spoke is lost", "spoke", "east"),
        ("a source of spokes is failing", "source", "capi"),
    ] {
        assert!(
            line(&text, message)
                .replace('"', "")
                .contains(&format!("{field}={value}"))
        );
        let line = line(&json, message);
        let fields: serde_json::Value = serde_json::from_str(&line).unwrap();
        assert_eq!(
            [&fields[field], &fields["level"], &fields["message"]],
            [value, "WARN", message]
        );
        assert!(fields["stage"].is_string() && fields["error"].is_string());
        assert_eq!(line.matches(&format!("\"{field}\":")).count(), 1, "{line}");
    }
}
