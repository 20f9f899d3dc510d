//! A state directory of format 1, with its availability.

use std::fs;

use fleetwatch::sim::{Fault, Target};
use serde_json::json;

use super::{
    state::{format_1, is_up, start, stop},
    *,
};
use crate::support::{Scratch, eventually};

const CLUSTERS: u32 = 400;
const JUNE: &str = "month=2025-06&spoke=old";

/// Adds June 2025 on the spoke `old`. Each cluster is down for the first minute of each of its first 100 hours.
fn old_directory() -> Scratch {
    let state = Scratch::new();
    let fill = format!(
        "INSERT INTO sights VALUES ('old', unixepoch('2025-06-01') * 1000, unixepoch('2025-07-01') * 1000, unixepoch('2025-07-01') * 1000);
        WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < {CLUSTERS}),
            hours (h, t) AS (SELECT n, (unixepoch('2025-06-01') + n * 3600) * 1000 FROM numbers WHERE n < 100)
        INSERT INTO stretches SELECT 'old', 'clusters', 'c' || n, t, t + 60000, 0, 'id-' || n FROM numbers, hours
            UNION ALL SELECT 'old', 'clusters', 'c' || n, t + 60000, iif(h < 99, t + 3600000, NULL), 1, 'id-' || n FROM numbers, hours;
        UPDATE extent SET measured_from = 0"
    );
    rusqlite::Connection::open(state.write("history.db", format_1()))
        .unwrap()
        .execute_batch(&fill)
        .unwrap();
    state
}

fn format_of(state: &Scratch) -> i32 {
    let file = rusqlite::Connection::open(state.join("history.db")).unwrap();
    file.pragma_query_value(None, "user_version", |row| row.get(0))
        .unwrap()
}

#[test]
fn a_migration_that_is_killed_starts_again_and_what_was_never_recorded_is_null() {
    let (simulator, spoke) = east();
    let state = old_directory();
    spoke.inject(Target::All, Fault::Status(503));
    let mut daemon = Daemon::simulated(
        &simulator,
        &["--state-dir", &state.join(""), "--retention", "3650d"],
    );
    // The log grows once the migration has written more than SQLite's cache holds, which is long before its end.
    let log_size = || fs::metadata(state.join("history.db-wal")).map_or(0, |log| log.len());
    let deadline = Instant::now() + Duration::from_secs(60);
    while log_size() < 100_000 {
        assert!(Instant::now() < deadline, "{}", daemon.logs());
        std::thread::sleep(Duration::from_millis(1));
    }
    daemon.kill();
    assert_eq!(format_of(&state), 1);

    let daemon = start(&simulator, &state);
    let path = format!("/api/v1/availability?{JUNE}&totals=true&limit=1");
    eventually("it is migrated", || {
        let reply = daemon.get(&path);
        reply.status == 200 && reply.json()["items"] != json!([])
    });
    let report = daemon.json(&path);
    let totals = &report["totals"];
    let down = f64::from(CLUSTERS) * 6000.0;
    assert_eq!(
        [
            &totals["clusters"],
            &totals["unavailableSeconds"],
            &totals["unobservedSeconds"]
        ],
        [&json!(CLUSTERS), &json!(down), &json!(0.0)]
    );
    assert_eq!(
        [
            &report["items"][0]["id"],
            &report["items"][0]["silencedSeconds"]
        ],
        [&json!("id-0"), &Value::Null]
    );
    assert!(
        report["warnings"]
            .to_string()
            .contains("recorded by an earlier release"),
        "{report}"
    );

    assert_eq!(
        [&totals["operatorSeconds"], &totals["unattributedSeconds"]],
        [&Value::Null, &json!(down)]
    );

    let outages = daemon.items(&format!("/api/v1/outages?{JUNE}&name=c7"));
    let unknown =
        json!([{"type": null, "reason": null, "code": null, "owner": null, "seconds": 60.0}]);
    assert_eq!(
        (
            outages.len(),
            &outages[0]["causes"],
            &outages[0]["silenced"]
        ),
        (100, &unknown, &Value::Null)
    );
    assert_eq!(
        [&outages[1]["start"], &outages[1]["endedBy"]],
        ["2025-06-01T01:00:00Z", "recovered"]
    );
    assert!(
        daemon
            .items(&format!("/api/v1/operations?{JUNE}"))
            .is_empty()
    );
    let then = |time: &str| {
        daemon
            .items(&format!(
                "/api/v1/hostedclusters?name=c7&at=2025-06-01T{time}Z"
            ))
            .remove(0)
    };
    assert_eq!(
        [&then("01:00:30")["health"], &then("01:30:00")["health"]],
        ["unavailable", "unknown"]
    );
    assert_eq!(
        [&then("01:30:00")["available"], &then("01:30:00")["version"]],
        [&json!(true), &Value::Null]
    );

    assert!(is_up(&daemon), "{}", daemon.logs());
    stop(daemon);
    assert_eq!(format_of(&state), 3);
}

#[test]
fn a_filter_on_labels_counts_the_time_of_format_1_as_unobserved_and_says_why() {
    let (simulator, spoke) = east();
    let state = Scratch::new();
    state.write("history.db", format_1());
    let mut oak = healthy("oak");
    oak["metadata"]["labels"]["customer"] = "acme".into();
    put(&spoke, oak);
    let daemon = start(&simulator, &state);
    let path = "/api/v1/availability?window=3650d&labelSelector=customer%3Dacme";
    eventually("it is observed", || {
        daemon
            .items(path)
            .first()
            .is_some_and(|oak| oak["ratio"] == 1.0)
    });
    let report = daemon.json(path);
    assert!(
        report["items"][0]["coverage"].as_f64() < Some(0.5),
        "{report}"
    );
    assert!(
        report["warnings"]
            .to_string()
            .contains("a filter or a key on those misses that time"),
        "{report}"
    );
}
