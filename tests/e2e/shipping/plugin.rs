//! The released binary as `kubectl fleetwatch`, through the real kubectl.

use std::os::unix::fs::symlink;

use fleetwatch::sim::Simulator;

use super::ARCHIVE;
use crate::support::{Daemon, Finished, Scratch, finish, fleetwatch, tool};

/// Runs kubectl with the plugin's two links on `PATH`.
fn kubectl(args: &[&str]) -> Finished {
    let links = Scratch::new();
    symlink(ARCHIVE.join("fleetwatch"), links.join("kubectl-fleetwatch")).unwrap();
    symlink(
        "kubectl-fleetwatch",
        links.join("kubectl_complete-fleetwatch"),
    )
    .unwrap();
    finish(
        tool("kubectl")
            .args(args)
            .env_clear()
            .env("PATH", links.path())
            .env("HOME", links.path()),
        "",
    )
}

#[test]
fn commands_run_and_their_help_says_what_to_type() {
    let simulator = Simulator::start().unwrap();
    simulator.spoke("east");
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    let spokes = kubectl(&[
        "fleetwatch",
        "--server",
        &daemon.url(""),
        "get",
        "spokes",
        "-o",
        "name",
    ]);
    assert_eq!(spokes.success(), "spoke/east\n");
    let mistake = kubectl(&["fleetwatch", "get", "--nonsense"]);
    assert!(
        mistake.code == Some(2) && mistake.stderr.contains("--nonsense"),
        "{mistake:?}"
    );

    assert!(
        kubectl(&["fleetwatch"])
            .stderr
            .contains("Usage: kubectl fleetwatch <COMMAND>")
    );
    for command in ["get", "report outages", "bootstrap rbac"] {
        let args: Vec<_> = command.split(' ').chain(["--help"]).collect();
        let as_plugin = kubectl(&[&["fleetwatch"], &args[..]].concat()).success();
        for (program, help) in [
            ("kubectl fleetwatch", as_plugin),
            ("fleetwatch", finish(&mut fleetwatch(&args), "").success()),
        ] {
            assert!(
                help.contains(&format!("Usage: {program} {command} ")),
                "{help}"
            );
            assert!(
                help.contains(&format!("Examples:\n  {program} {command}")),
                "{help}"
            );
        }
    }
    assert!(
        kubectl(&["fleetwatch", "completions", "zsh"])
            .success()
            .starts_with("#compdef kubectl-fleetwatch\n")
    );
}

#[test]
fn bash_completes_the_flags_of_the_plugins_commands() {
    let script = kubectl(&["fleetwatch", "completions", "bash"]).success()
        + r#"
        read -r _ _ _ _ _ _ function _ < <(complete -p kubectl-fleetwatch)
        COMP_WORDS=(kubectl-fleetwatch get --not) COMP_CWORD=2
        "$function" kubectl-fleetwatch --not get
        echo "${COMPREPLY[*]}""#;
    assert_eq!(
        finish(&mut tool("bash"), &script).success(),
        "--not-healthy\n"
    );
}

/// The shell scripts of `kubectl completion` call `kubectl __complete`. Its last line is `:0` if files may be offered.
#[test]
fn kubectl_completes_commands_flags_and_values() {
    let complete = |verb, line: &str| {
        kubectl(
            &[verb]
                .into_iter()
                .chain(line.split(' '))
                .collect::<Vec<_>>(),
        )
        .success()
    };
    for (line, expected) in [
        ("fleetw", "fleetwatch :4"),
        ("fleetwatch in", "incidents inventory :4"),
        ("fleetwatch report o", "outages operations :4"),
        ("fleetwatch get hc --not", "--not-healthy :4"),
        ("fleetwatch report outages --mon", "--month :4"),
        ("fleetwatch status -o ", "table json yaml :4"),
        ("fleetwatch status --output=y", "yaml :4"),
        ("fleetwatch status --output json --b", "--by :4"),
        ("fleetwatch completions z", "zsh :4"),
        ("fleetwatch status --server ", ":4"),
        ("fleetwatch status --token-file ", ":0"),
        ("fleetwatch check --spoke-kubeconfig ", ":0"),
        ("fleetwatch explain ", ":0"),
        ("fleetwatch nonsense --nonsense=", ":4"),
    ] {
        assert_eq!(
            complete("__completeNoDesc", line)
                .lines()
                .collect::<Vec<_>>()
                .join(" "),
            expected,
            "{line}"
        );
    }
    assert!(complete("__complete", "fleetwatch eve").starts_with("events\tPrint what has changed"));
}
