//! Bursts of changes, and a large state directory.

use std::{
    fs,
    thread::sleep,
    time::{Duration, Instant},
};

use fleetwatch::sim::{ClusterPhase, Simulator};

use super::{simulator, start};
use crate::{
    row,
    support::{Daemon, Scratch, eventually_eq},
    usage::Usage,
};

const LARGE_FILE_MB: f64 = 745.0;

pub fn measure() {
    burst(200);
    large_file(burst(80));
}

/// Breaks every cluster at once. Returns the fleet and its state directory.
fn burst(clusters: usize) -> (Simulator, Scratch) {
    let simulator = simulator(clusters);
    let state = Scratch::new();
    let mut daemon = start(&simulator, &["--state-dir", &state.join("")]);
    await_written(&daemon);
    let began = Instant::now();
    let spokes = simulator.spokes();
    for spoke in &spokes {
        for mut cluster in spoke.clusters() {
            cluster.enter(ClusterPhase::EtcdDown, jiff::Timestamp::now().as_second());
            spoke.put_cluster(cluster);
        }
    }
    let total = clusters * spokes.len();
    eventually_eq(
        || daemon.json("/api/v1/fleet")["hostedClusters"]["unavailable"].take(),
        total,
    );
    await_written(&daemon);
    let seconds = began.elapsed().as_secs_f64();
    let peak = Usage(daemon.pid()).peak();
    let mut recorded = 0;
    let mut next = Some(String::new());
    while let Some(token) = next {
        let page = daemon.json(&format!(
            "/api/v1/events?change=health&limit=10000&continue={token}"
        ));
        recorded += page["items"].as_array().unwrap().len();
        next = page["continue"].as_str().map(str::to_owned);
    }
    let result = format!(
        "{} lost, written in {seconds:.0} s, peak {peak:.0} MB",
        total - recorded
    );
    row(
        &format!("Events when {},000 clusters fail at once", total / 1000),
        result,
        None,
        "none lost",
        recorded == total,
    );
    daemon.signal("TERM");
    assert!(daemon.wait().success());
    (simulator, state)
}

/// A list has a warning while the writer is behind.
fn await_written(daemon: &Daemon) {
    eventually_eq(
        || daemon.json("/api/v1/events?limit=1")["warnings"].is_null(),
        true,
    );
}

fn large_file((simulator, state): (Simulator, Scratch)) {
    let megabytes =
        |name| fs::metadata(state.join(name)).map_or(0.0, |file| file.len() as f64 / 1e6);
    let database = rusqlite::Connection::open(state.join("history.db")).unwrap();
    while megabytes("history.db") < LARGE_FILE_MB {
        // Copies the oldest events to just before themselves, each with a subject of its own, as real events have.
        let copy =
            "INSERT INTO events SELECT (SELECT min(serial) FROM events) - row_number() OVER (), spoke, kind, namespace,
            name, change, type, old, new, reason, message, abs(random()), outcome, identity, watched, earliest, cluster,
            version, follows, last_transition, relisted FROM (SELECT * FROM events ORDER BY serial LIMIT 50000);
            PRAGMA wal_checkpoint(TRUNCATE)";
        database.execute_batch(copy).unwrap();
    }
    drop(database);

    let size = megabytes("history.db");
    let began = Instant::now();
    let daemon = Daemon::simulated(
        &simulator,
        &["--state-dir", &state.join(""), "--state-size", "400Mi"],
    );
    daemon.get("/healthz").ok();
    let millis = began.elapsed().as_millis();
    row(
        &format!("From the start to `/healthz`, with {size:.0} MB of history"),
        format!("{millis} ms"),
        None,
        "1 s",
        millis < 1000,
    );

    let mut slowest = Duration::ZERO;
    let mut log = 0.0_f64;
    while megabytes("history.db") > 400.0 * 1.048_576 {
        assert!(
            began.elapsed() < Duration::from_mins(10),
            "the file does not shrink"
        );
        let sent = Instant::now();
        daemon.get("/api/v1/events?order=newest").ok();
        slowest = slowest.max(sent.elapsed());
        log = log.max(megabytes("history.db-wal"));
        sleep(Duration::from_millis(50));
    }
    let slowest = slowest.as_secs_f64();
    let seconds = began.elapsed().as_secs();
    let result = format!(
        "{slowest:.1} s at worst over {seconds} s, with a write-ahead log of {log:.0} MB at most"
    );
    row(
        "`/api/v1/events` while that shrinks to 400Mi",
        result,
        None,
        "2 s, 50 MB",
        slowest < 2.0 && log < 50.0,
    );
}
