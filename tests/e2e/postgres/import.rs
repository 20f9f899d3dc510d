//! `fleetwatch history import`.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use fleetwatch::sim::{Fault, Simulator, Target};
use jiff::Timestamp;
use serde_json::Value;

use super::{await_connected, events, fleet::Fleet, now};
use crate::support::{
    Daemon, Postgres, Scratch, Shards, eventually, eventually_eq, finish, fleetwatch,
};

/// A hash of each file.
fn contents(directory: &Scratch) -> BTreeMap<OsString, u64> {
    let hash = |bytes: Vec<u8>| BuildHasherDefault::<DefaultHasher>::new().hash_one(bytes);
    let entries = fs::read_dir(directory.path()).unwrap().map(Result::unwrap);
    entries
        .map(|entry| (entry.file_name(), hash(fs::read(entry.path()).unwrap())))
        .collect()
}

#[track_caller]
fn import(url: &str, directories: &[&Scratch]) {
    let mut command = fleetwatch(&["history", "import", "--database-url", url]);
    finish(
        command.args(directories.iter().map(|directory| directory.path())),
        "",
    )
    .success();
}

/// What a daemon says of the time up to `until`, less the ids of events, which belong to one store.
fn answers(daemon: &Daemon, until: Timestamp) -> BTreeMap<&'static str, Vec<Value>> {
    let mut events = events(daemon, &format!("until={until}"));
    for event in &mut events {
        event["id"] = Value::Null;
    }
    let report = |route| {
        (
            route,
            daemon.items(&format!("/api/v1/{route}?since=2020-01-01&until={until}")),
        )
    };
    let incidents = daemon.items("/api/v1/incidents?state=all");
    [
        ("events", events),
        ("incidents", incidents),
        report("availability"),
        report("outages"),
    ]
    .into()
}

#[track_caller]
fn assert_answers(daemon: &Daemon, until: Timestamp, expected: &BTreeMap<&str, Vec<Value>>) {
    await_connected(daemon);
    eventually_eq(
        || answers(daemon, until).remove("incidents").unwrap(),
        expected["incidents"].clone(),
    );
    for (route, items) in answers(daemon, until) {
        let differing = items
            .iter()
            .zip(&expected[route])
            .find(|(item, expected)| item != expected);
        assert_eq!(
            (items.len(), differing),
            (expected[route].len(), None),
            "{route}"
        );
    }
}

#[test]
fn two_copies_show_once() {
    let clusters = ["c0", "c1", "c2", "c3", "c4", "c5", "c6", "c7", "c8", "c9"];
    let postgres = Postgres::start();
    let fleet = Fleet::new(6, &clusters);
    let kubeconfig = fleet.simulator.kubeconfig();
    let directories = [Scratch::new(), Scratch::new()];
    let shards = Shards::new(
        &kubeconfig,
        &["--copies=2", "--handover=500ms", "--totals=2"],
    );
    let mut daemons = [0, 1].map(|index| {
        let flags = [
            format!("--index={index}"),
            format!("--state-dir={}", directories[index].join("")),
        ];
        Daemon::spawn(shards.command(index, &kubeconfig).args(flags)).ready()
    });
    shards.settle(&daemons, 6);
    // An incident on one spoke that is resolved, and then flaps that are too few to be another.
    let flip = || {
        for name in &clusters {
            fleet.flip_one("s0", name, 0);
        }
    };
    flip();
    eventually_eq(
        || {
            daemons[0]
                .column("/api/v1/incidents", "summary")
                .join("")
                .starts_with("10 of 10")
        },
        true,
    );
    flip();
    eventually("it is resolved", || {
        daemons[0].items("/api/v1/incidents").is_empty()
    });
    (0..6).for_each(|_| _ = fleet.flip_one("s1", "c0", 0));
    fleet.await_recorded(&daemons[0]);
    let until = now();
    // A later change on each spoke proves that it was watched up to `until`.
    for spoke in &fleet.spokes {
        (0..2).for_each(|_| _ = fleet.flip_one(spoke, "c1", 0));
        let later = format!("scope=shard&spoke={spoke}&change=health&name=c1&since={until}");
        for daemon in &daemons {
            eventually_eq(|| events(daemon, &later).len(), 2);
        }
    }
    let served = answers(&daemons[0], until);
    assert!(served.values().all(|items| !items.is_empty()), "{served:?}");
    // The killed shard leaves a write-ahead log.
    daemons[1].kill();
    daemons[0].signal("TERM");
    assert!(daemons[0].wait().success());

    let url = postgres.create_database("history");
    let before = directories.each_ref().map(contents);
    import(&url, &[&directories[0], &directories[1]]);
    let daemon = fleet.daemon(&[
        "--database-url",
        &url,
        "--state-dir",
        &directories[0].join(""),
    ]);
    assert_answers(&daemon, until, &served);

    // Again, one by one and beside a running shard, as the chart's notes have it.
    for directory in directories.iter().rev() {
        import(&url, &[directory]);
    }
    assert_answers(&daemon, until, &served);
    fleet.flip_one("s2", "c2", 0);
    fleet.await_recorded(&daemon);
    assert_eq!(directories.each_ref().map(contents), before);
}

#[test]
fn format_1_is_read_and_left_as_it_is() {
    let postgres = Postgres::start();
    let simulator = Simulator::start().unwrap();
    let until = now();
    simulator
        .spoke("east")
        .inject(Target::All, Fault::Status(503));
    let [original, copy] = [Scratch::new(), Scratch::new()];
    let fixture = fs::read(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/state-v1/history.db"
    ))
    .unwrap();
    for directory in [&original, &copy] {
        directory.write("history.db", &fixture);
    }
    let start = |flag, value: &str| {
        Daemon::simulated(&simulator, &["--retention=3650d", flag, value]).ready()
    };
    let served = answers(&start("--state-dir", &copy.join("")), until);
    assert!(
        !served["events"].is_empty() && !served["outages"].is_empty(),
        "{served:?}"
    );

    let url = postgres.create_database("history");
    let before = contents(&original);
    import(&url, &[&original]);
    import(&url, &[&original]);
    assert_answers(&start("--database-url", &url), until, &served);

    let empty = Scratch::new();
    let refusal = finish(
        &mut fleetwatch(&["history", "import", "--database-url", &url, &empty.join("")]),
        "",
    );
    assert!(
        refusal.code != Some(0) && refusal.stderr.contains(empty.path().to_str().unwrap()),
        "{refusal:?}"
    );
    assert!(contents(&empty).is_empty());
    assert_eq!(contents(&original), before);
}
