//! Mistakes on the command line get one line that says what to change.

use std::{net::TcpListener, os::unix::process::CommandExt};

use fleetwatch::sim::Simulator;

use crate::support::{Daemon, Scratch, eventually, finish, fleetwatch, free_port};

/// Runs the daemon on a simulated spoke with these flags, which must make it exit with 2.
#[track_caller]
fn refusal(flags: &[&str]) -> String {
    let simulator = Simulator::start().unwrap();
    let files = Scratch::new();
    simulator.spoke("east");
    let kubeconfig = files.write("kubeconfig", simulator.kubeconfig());
    let mut command = fleetwatch(&["run", "--spoke-kubeconfig", &kubeconfig]);
    let outcome = finish(
        command.args(flags).env("FLEETWATCH_LISTEN", "127.0.0.1:0"),
        "",
    );
    assert_eq!(
        (outcome.code, &*outcome.stdout),
        (Some(2), ""),
        "{outcome:?}"
    );
    assert_eq!(outcome.stderr.lines().count(), 1, "{outcome:?}");
    outcome.stderr
}

#[test]
fn an_index_must_be_below_totals() {
    let line = refusal(&["--index", "3", "--totals", "3"]);
    assert!(
        line.contains("--index") && line.contains("--totals"),
        "{line}"
    );
}

#[test]
fn totals_must_not_be_zero() {
    let line = refusal(&["--totals", "0"]);
    assert!(line.contains("--totals"), "{line}");
}

#[test]
fn a_missing_kubeconfig_is_named() {
    let missing = Scratch::new().join("missing.yaml");
    let line = refusal(&["--spoke-kubeconfig", &missing]);
    assert!(line.contains(&missing), "{line}");
}

#[test]
fn a_port_in_use_is_named_with_the_flag_that_changes_it() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let line = refusal(&["--listen", &address]);
    assert!(
        line.contains(&address) && line.contains("--listen"),
        "{line}"
    );
}

#[test]
fn a_bad_duration_names_its_flag() {
    let line = refusal(&["--stale-after", "soon"]);
    assert!(line.contains("--stale-after"), "{line}");
}

#[test]
fn hints_name_the_program_as_it_was_typed() {
    let simulator = Simulator::start().unwrap();
    simulator.spoke("east");
    let files = Scratch::new();
    let kubeconfig = files.write("kubeconfig", simulator.kubeconfig());
    let url = format!("postgres://fleetwatch@127.0.0.1:{}/history", free_port());
    let url_file = files.write("url", url);
    let state = files.join("state");
    for (binary, typed) in [
        ("fleetwatch", "`fleetwatch"),
        ("kubectl-fleetwatch", "`kubectl fleetwatch"),
    ] {
        let bootstrap = [
            "bootstrap",
            "kubeconfig",
            "--kubeconfig",
            &kubeconfig,
            "--context",
            "east",
        ];
        for (args, hint) in [(&bootstrap[..], "bootstrap rbac`"), (&["run"], "demo`")] {
            let stderr = finish(fleetwatch(args).arg0(binary), "").stderr;
            assert!(stderr.contains(&format!("{typed} {hint}")), "{stderr}");
        }
        let mut run = fleetwatch(&["run", "--spoke-kubeconfig", &kubeconfig]);
        run.args(["--database-url-file", &url_file, "--state-dir"]);
        let daemon = Daemon::spawn(run.arg(&state).arg0(binary));
        eventually("the unused directory is reported", || {
            daemon.logs().contains(&format!("{typed} history import`"))
        });
    }
}
