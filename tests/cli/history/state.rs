use std::fs;

use fleetwatch::sim::{Fault, Target};

use super::*;
use crate::support::{Scratch, eventually, eventually_eq};

/// Left by a daemon that saw `oak` break. It stands for what users have on disk, so it is never made again.
pub fn format_1() -> Vec<u8> {
    fs::read(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/state-v1/history.db"
    ))
    .unwrap()
}

pub fn start(simulator: &Simulator, state: &Scratch) -> Daemon {
    Daemon::simulated(
        simulator,
        &["--state-dir", &state.join(""), "--retention", "3650d"],
    )
    .ready()
}

pub fn stop(mut daemon: Daemon) {
    daemon.signal("TERM");
    assert!(daemon.wait().success());
}

pub fn is_up(daemon: &Daemon) -> bool {
    daemon.metrics().value("history_up", &[]).unwrap() == 1.0
}

/// Every kind of read of the history is answered, is not complete, and names the cause.
fn assert_reads_lack(daemon: &Daemon, cause: &str) {
    for path in [
        "events",
        "events?scope=shard",
        "availability",
        "outages",
        "hostedclusters?at=0s",
    ] {
        let answer = daemon.json(&format!("/api/v1/{path}"));
        assert!(
            answer["complete"] == false && answer["warnings"].to_string().contains(cause),
            "{path}: {answer}"
        );
    }
}

#[test]
fn a_restart_shows_last_known_objects_as_unknown_and_then_what_changed_meanwhile() {
    let (simulator, spoke) = east();
    let state = Scratch::new();
    let daemon = start(&simulator, &state);
    put(&spoke, broken("oak"));
    daemon.await_health(OAK, "unavailable");
    let recorded = daemon.items("/api/v1/events");
    stop(daemon);

    spoke.inject(Target::All, Fault::Status(503));
    put(&spoke, healthy("oak"));
    put(&spoke, healthy("elm"));
    let daemon = start(&simulator, &state);
    let oak = daemon.cluster(OAK);
    assert_eq!(
        [&oak["health"], &oak["lastKnownHealth"]],
        ["unknown", "unavailable"]
    );
    assert_eq!(
        daemon
            .metrics()
            .value("nodepool_health", &[("health", "unknown")]),
        Some(1.0)
    );
    assert!(daemon.items("/api/v1/events").starts_with(&recorded));

    spoke.heal();
    daemon.await_live("east");
    let expected = [
        "oak health EtcdAvailable healthy unavailable",
        "gap",
        "elm created",
        "oak health unavailable healthy",
    ];
    assert_eq!(
        lines(&daemon, "change=gap,created,deleted,health"),
        expected
    );
    assert!(is_up(&daemon));
}

#[test]
fn a_state_directory_of_format_1_opens_and_is_migrated() {
    let (simulator, spoke) = east();
    let state = Scratch::new();
    state.write("history.db", format_1());
    spoke.inject(Target::All, Fault::Status(503));
    let daemon = start(&simulator, &state);
    assert!(is_up(&daemon), "{}", daemon.logs());
    let oak = daemon.cluster(OAK);
    assert_eq!(
        [&oak["lastKnownHealth"], &oak["version"]],
        ["unavailable", objects::VERSION]
    );
    assert_eq!(
        [
            &oak["nodePools"][0]["name"],
            &oak["nodePools"][0]["lastKnownHealth"]
        ],
        ["oak-a", "healthy"]
    );
    assert_eq!(
        lines(&daemon, "change=health"),
        ["oak health EtcdAvailable healthy unavailable"]
    );
    let measured = daemon.items("/api/v1/availability?window=3650d").remove(0);
    assert!(
        measured["ratio"]
            .as_f64()
            .is_some_and(|ratio| 0.0 < ratio && ratio < 1.0),
        "{measured}"
    );

    stop(daemon);
    let migrated = rusqlite::Connection::open(state.join("history.db")).unwrap();
    assert_eq!(
        migrated.pragma_query_value(None, "user_version", |row| row.get(0)),
        Ok(3)
    );
    assert_eq!(
        start(&simulator, &state).cluster(OAK)["lastKnownConditions"],
        oak["lastKnownConditions"]
    );
}

#[test]
fn a_file_that_cannot_be_trusted_is_reported_and_left_alone_while_watching_goes_on() {
    let sound = format_1();
    let with = |at: usize, bytes: &[u8]| [&sound[..at], bytes, &sound[at + bytes.len()..]].concat();
    // Byte 63 is the last of SQLite's `user_version`, and byte 68 the first of `application_id`.
    for (content, logged) in [
        (b"not a database".repeat(100), "not a database"),
        (with(sound.len() - 4096, &[0xa5; 4096]), "corrupt"),
        (with(63, &[99]), "newer release"),
        (with(68, b"else"), "not a fleetwatch database"),
    ] {
        let (simulator, spoke) = east();
        let state = Scratch::new();
        let file = state.write("history.db", &content);
        let daemon = start(&simulator, &state);
        put(&spoke, broken("oak"));
        daemon.await_health(OAK, "unavailable");
        assert!(
            !is_up(&daemon) && daemon.logs().contains(logged),
            "{}",
            daemon.logs()
        );
        assert_reads_lack(&daemon, logged);
        stop(daemon);
        assert!(
            fs::read(file).unwrap() == content,
            "{logged}: the file was changed"
        );
    }
}

#[test]
fn saving_starts_once_a_bad_file_is_moved_away_or_another_daemon_leaves() {
    let (simulator, spoke) = east();
    let state = Scratch::new();
    let file = state.write("history.db", "not a database".repeat(100));
    let first = start(&simulator, &state);
    put(&spoke, broken("oak"));
    first.await_health(OAK, "unavailable");
    state.write("history.db-wal", "its last writes");
    fs::remove_file(&file).unwrap();
    eventually("it saves", || is_up(&first));
    let mut kept = fs::read_dir(state.path())
        .unwrap()
        .map(|entry| fs::read(entry.unwrap().path()).unwrap());
    assert!(kept.any(|content| content == b"its last writes"));

    let second = start(&simulator, &state);
    assert!(
        !is_up(&second) && second.logs().contains("another fleetwatch"),
        "{}",
        second.logs()
    );
    stop(first);
    eventually("the second saves", || is_up(&second));
    assert_eq!(lines(&second, "change=health").len(), 1);
}

#[test]
fn a_file_that_is_deleted_under_the_daemon_is_noticed_and_created_again() {
    let (simulator, spoke) = east();
    let state = Scratch::new();
    let daemon = start(&simulator, &state);
    fs::remove_dir_all(state.path()).unwrap();
    eventually("it saves again", || {
        daemon.logs().contains("moved or deleted") && daemon.logs().contains("saved again")
    });
    put(&spoke, broken("oak"));
    daemon.await_health(OAK, "unavailable");
    stop(daemon);
    assert_eq!(lines(&start(&simulator, &state), "change=health").len(), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_reported_and_loses_nothing_once_there_is_room() {
    let (simulator, spoke) = east();
    let state = Scratch::new();
    let daemon = start(&simulator, &state);
    let limit_files = |bytes| {
        let limits = Some((bytes, rlimit::INFINITY));
        rlimit::prlimit(
            daemon.pid().try_into().unwrap(),
            rlimit::Resource::FSIZE,
            limits,
            None,
        )
        .unwrap();
    };
    put(&spoke, saying("Before", 0));
    eventually_eq(|| lines(&daemon, "change=condition").len(), 1);
    limit_files(200_000);
    for number in 0..20 {
        put(&spoke, saying(&format!("R{number}"), 30_000));
    }
    put(&spoke, broken("oak"));
    daemon.await_health(OAK, "unavailable");
    eventually("it is reported", || !is_up(&daemon));
    assert!(
        daemon.logs().contains("history waits in memory"),
        "{}",
        daemon.logs()
    );
    assert_reads_lack(&daemon, "shard 0 has saved no history since");
    assert_eq!(
        daemon.column("/api/v1/events?change=condition", "reason")[0],
        "Before"
    );

    limit_files(rlimit::INFINITY);
    eventually("it saves again", || is_up(&daemon));
    let events = all_pages(&daemon, "/api/v1/events?kind=HostedCluster&limit=5");
    assert_eq!(events.len(), 25);
    let unavailable =
        |daemon: &Daemon| daemon.items("/api/v1/availability")[0]["unavailableSeconds"].as_f64();
    assert!(unavailable(&daemon) > Some(0.0));
    put(&spoke, healthy("oak"));
    eventually_eq(|| lines(&daemon, "change=health").len(), 2);
    let downtime = unavailable(&daemon);
    drop(daemon);
    let daemon = start(&simulator, &state);
    assert!(
        daemon
            .items("/api/v1/events?kind=HostedCluster")
            .starts_with(&events)
    );
    assert_eq!(
        (
            lines(&daemon, "kind=HostedCluster").len(),
            unavailable(&daemon)
        ),
        (29, downtime)
    );
}

#[test]
fn events_go_when_their_retention_is_over() {
    let (simulator, spoke) = east();
    let state = Scratch::new();
    let daemon = Daemon::simulated(
        &simulator,
        &["--state-dir", &state.join("new/dir"), "--retention", "1s"],
    )
    .ready();
    put(&spoke, broken("oak"));
    daemon.await_health(OAK, "unavailable");
    eventually_eq(|| lines(&daemon, "").len(), 0);
    assert_eq!(
        Stream::open(&daemon, "since=1h", None).next().unwrap()["change"],
        "gap"
    );
    assert!(
        daemon.json("/api/v1/events")["warnings"]
            .to_string()
            .contains("the history of shard 0 begins at")
    );
    assert!(is_up(&daemon));
}
