//! Runs the commands that ask a daemon, and checks what they print.

use std::process::Command;

use super::{Daemon, Finished, finish, fleetwatch};

pub fn client(server: &str, line: &str) -> Command {
    let mut command = fleetwatch(&line.split(' ').collect::<Vec<_>>());
    command.env("FLEETWATCH_SERVER", server);
    command
}

pub fn ask(daemon: &Daemon, line: &str) -> Finished {
    finish(&mut client(&daemon.url(""), line), "")
}

/// Lines with their columns one space apart.
pub fn rows(text: &str) -> Vec<String> {
    text.lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect()
}

#[track_caller]
pub fn assert_in_order(text: &str, parts: &[&str]) {
    let squeezed = rows(text).join("\n");
    let rest = parts.iter().try_fold(squeezed.as_str(), |rest, part| {
        rest.split_once(part).map(|(_, rest)| rest)
    });
    assert!(
        rest.is_some(),
        "{parts:?} are not all, in order, in:\n{text}"
    );
}

#[track_caller]
pub fn assert_fails(finished: Finished, code: i32, message: &str) {
    assert!(
        finished.code == Some(code)
            && finished.stderr.contains(message)
            && finished.stdout.is_empty(),
        "{finished:?}"
    );
}
