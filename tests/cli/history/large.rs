//! A history file that is too large to be checked or pruned in one go.

use std::{fs, os::unix::fs::FileExt};

use super::{
    state::{format_1, is_up, start, stop},
    *,
};
use crate::support::{Scratch, eventually};

/// Adds 40,000 events of 1 kB, named `c1` to `c40000`, and returns the file's path.
fn large_file(state: &Scratch) -> String {
    let file = state.write("history.db", format_1());
    let fill = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 40000)
        INSERT INTO events (serial, spoke, name, change, message, subject, outcome, identity, watched)
        SELECT (SELECT max(serial) FROM events) + n, 'east', 'c' || n, 'created', printf('%1000s', ''), n, n, n, 1
        FROM numbers";
    rusqlite::Connection::open(&file)
        .unwrap()
        .execute_batch(fill)
        .unwrap();
    file
}

#[test]
fn a_large_file_shrinks_to_a_smaller_size_while_it_is_written_and_served() {
    let (simulator, spoke) = east();
    let state = Scratch::new();
    let file = large_file(&state);
    let flags = [
        "--state-dir",
        &state.join(""),
        "--retention",
        "3650d",
        "--state-size",
        "4Mi",
    ];
    let daemon = Daemon::simulated(&simulator, &flags).ready();
    put(&spoke, healthy("elm"));
    eventually("the file fits", || {
        assert_eq!(lines(&daemon, "name=c40000"), ["c40000 created"]);
        fs::metadata(&file).unwrap().len() <= 4 << 20
    });
    eventually("elm is recorded", || {
        lines(&daemon, "name=elm") == ["elm created"]
    });
    assert!(
        is_up(&daemon) && lines(&daemon, "name=c1").is_empty(),
        "{}",
        daemon.logs()
    );
    stop(daemon);
}

#[test]
fn damage_deep_in_a_large_file_is_found_without_anyone_reading_it() {
    let (simulator, _) = east();
    let state = Scratch::new();
    let file = fs::File::options()
        .write(true)
        .open(large_file(&state))
        .unwrap();
    file.write_all_at(&[0xa5; 4096], 36 << 20).unwrap();
    let daemon = start(&simulator, &state);
    eventually("it is reported", || {
        !is_up(&daemon) && daemon.logs().contains("move history.db* away")
    });
}
