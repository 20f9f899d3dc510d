//! What one build leaves to the other: a daemon to ask, and a state directory.

use fleetwatch::sim::{Fault, Target};

use super::{SPOKES, all_pages, assert_covers, lines, set_broken, simulator};
use crate::support::{Build, Daemon, Process, Scratch, eventually, eventually_eq, finish};

#[test]
fn the_terminal_commands_of_either_build_read_the_others_daemon() {
    for [client, server] in [
        [Build::released(), Build::current()],
        [Build::current(), Build::released()],
    ] {
        let simulator = simulator();
        let files = Scratch::new();
        let daemon = server.run(&simulator, &files, &[]);
        set_broken(&simulator, true);
        eventually_eq(
            || daemon.items("/api/v1/events?change=health").len(),
            SPOKES,
        );
        let command = |line: &str| {
            let mut command = client.command(&line.split(' ').collect::<Vec<_>>());
            command.args(["--server", &daemon.url("")]);
            command
        };
        for (line, expected) in [
            ("status", "EtcdWaitingForQuorum"),
            ("get spokes", "spoke-7"),
            ("get hc --health unavailable", "EtcdAvailable"),
            ("get hc/oak --spoke spoke-3", "EtcdWaitingForQuorum"),
            ("get np -o yaml", "hostedCluster: oak"),
            ("events --change health", "unavailable"),
        ] {
            let output = finish(&mut command(line), "").success();
            assert!(output.contains(expected), "{line}: {output}");
        }
        let follower = Process::spawn(&mut command("events --follow --change health"));
        eventually_eq(|| follower.stdout().matches("oak").count(), SPOKES);
        set_broken(&simulator, false);
        eventually_eq(|| follower.stdout().matches("oak").count(), 2 * SPOKES);
    }
}

#[test]
fn a_state_directory_of_the_release_opens_whole() {
    let simulator = simulator();
    let files = Scratch::new();
    let start =
        |build: Build| build.run(&simulator, &files, &["--state-dir", &files.join("state")]);
    let stop = |mut daemon: Daemon| {
        daemon.signal("TERM");
        assert!(daemon.wait().success());
    };
    let writer = start(Build::released());
    set_broken(&simulator, true);
    eventually("each outage is measured", || {
        writer
            .items("/api/v1/availability?name=oak")
            .iter()
            .all(|oak| oak["unavailableSeconds"].as_f64() > Some(0.0))
    });
    let events = all_pages(&[&writer], "events?limit=100");
    assert_eq!(events.len(), 5 * SPOKES);
    stop(writer);

    // With the spokes down, all that a daemon knows comes from the directory.
    simulator
        .spokes()
        .iter()
        .for_each(|spoke| spoke.inject(Target::All, Fault::Status(403)));
    let saved = |daemon: &Daemon| {
        assert_eq!(daemon.metrics().value("history_up", &[]), Some(1.0));
        assert_covers(
            &all_pages(&[daemon], "events?limit=100")[..events.len()],
            events.clone(),
        );
        let mut saved = all_pages(&[daemon], "availability?limit=5");
        saved.extend(daemon.items("/api/v1/hostedclusters"));
        saved.extend(daemon.items("/api/v1/nodepools"));
        saved.push(daemon.cluster("spoke-0/clusters/oak"));
        saved
    };
    let reader = start(Build::released());
    let expected = saved(&reader);
    assert_eq!(expected.len(), 5 * SPOKES + 1);
    stop(reader);
    let current = start(Build::current());
    assert_covers(saved(&current), expected);

    set_broken(&simulator, false);
    simulator.spokes().iter().for_each(|spoke| spoke.heal());
    let health = || {
        lines(
            &current.items("/api/v1/events?spoke=spoke-0&change=health"),
            &["name", "to"],
        )
    };
    eventually_eq(health, ["oak unavailable", "oak healthy"]);
}
