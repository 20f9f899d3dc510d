//! The database stops, hangs and fills. Watching goes on, and the history is whole or says where it is not.

use std::{thread, time::Duration};

use serde_json::Value;

use super::{
    await_connected, events,
    fleet::{Bounds, Fleet, changes},
    history_up, now,
    stream::Subscriber,
    time,
};
use crate::support::{Daemon, Postgres, Shards, eventually, eventually_eq};

const HISTORY_ROUTES: [&str; 6] = [
    "events",
    "events/stream",
    "availability",
    "outages",
    "operations",
    "fleet?at=1s",
];

/// Two shards that both hold two spokes, and a stream from the first.
struct Installation {
    fleet: Fleet,
    shards: [Daemon; 2],
    subscriber: Subscriber,
    since: jiff::Timestamp,
    flips: Vec<Bounds>,
    _files: Shards,
}

impl Installation {
    fn start(url: &str) -> Self {
        let fleet = Fleet::new(2, &["oak"]);
        let flags = ["--copies=2", "--handover=500ms", "--database-url", url];
        let files = Shards::new(&fleet.simulator.kubeconfig(), &flags);
        let shards = [0, 1].map(|index| files.start(index, 2));
        files.settle(&shards, 2);
        shards.iter().for_each(await_connected);
        let subscriber = Subscriber::open(&[shards[0].address]);
        let mut started = Self {
            fleet,
            shards,
            subscriber,
            since: now(),
            flips: Vec::new(),
            _files: files,
        };
        started.flip();
        started.fleet.await_recorded(&started.shards[0]);
        started
    }

    /// Makes a change, and checks that the live routes and the metrics show it.
    fn flip(&mut self) {
        self.flips.push(self.fleet.flip("oak", &self.shards));
        let down = self.flips.len() % 2 == 1;
        let exported = |shard: &Daemon| {
            shard
                .metrics()
                .sum("hostedcluster_health", &[("health", "unavailable")])
        };
        eventually_eq(|| self.shards.iter().map(exported).sum::<f64>() > 0.0, down);
        for shard in &self.shards {
            for probe in ["/healthz", "/readyz", "/api/v1/fleet", "/api/v1/incidents"] {
                shard.get(probe).ok();
            }
        }
    }

    fn assert_history_is_away(&self) {
        for shard in &self.shards {
            eventually_eq(|| history_up(shard), 0.0);
            for route in HISTORY_ROUTES {
                let reply = shard.get(&format!("/api/v1/{route}"));
                assert_eq!(reply.status, 503, "{route}: {}", reply.text());
                assert!(
                    reply.json()["detail"]
                        .as_str()
                        .unwrap()
                        .contains("database"),
                    "{route}: {}",
                    reply.text()
                );
            }
        }
    }

    fn await_a_comment(&self) {
        let before = self.subscriber.received().comments;
        eventually("the stream sends a comment", || {
            self.subscriber.received().comments > before
        });
    }

    fn assert_nothing_was_missed(&mut self) {
        self.shards.iter().for_each(await_connected);
        if self.flips.len() % 2 == 1 {
            self.flip();
        }
        let range = [self.since, now()];
        let flips = self.flips.clone();
        self.flip();
        for shard in &self.shards {
            self.fleet.await_recorded(shard);
        }
        for shard in &self.shards {
            eventually_eq(
                || shard.json("/api/v1/events?limit=1")["complete"].take(),
                true,
            );
            self.fleet.assert_reports(shard, "oak", range, &flips);
            assert_eq!(events(shard, "change=gap"), [Value::Null; 0]);
        }
        self.subscriber.await_all(&self.fleet);
        assert_eq!(
            self.subscriber.received().connections.len(),
            1,
            "the stream was closed"
        );
    }
}

#[test]
fn a_database_that_stops_misses_nothing() {
    let mut postgres = Postgres::start();
    let mut installation = Installation::start(&postgres.create_database("history"));
    postgres.stop();

    installation.await_a_comment();
    // Longer than the time after which a silent shard is given up on.
    for _ in 0..8 {
        installation.flip();
        installation.assert_history_is_away();
        thread::sleep(Duration::from_secs(1));
    }
    postgres.restart();
    installation.assert_nothing_was_missed();
}

#[test]
fn a_database_that_hangs_misses_nothing() {
    let postgres = Postgres::start();
    let mut installation = Installation::start(&postgres.create_database("history"));
    postgres.freeze();
    for _ in 0..3 {
        installation.flip();
        installation.assert_history_is_away();
        installation.await_a_comment();
    }
    postgres.thaw();
    installation.assert_nothing_was_missed();
}

#[test]
fn a_full_database_is_still_read_and_misses_nothing() {
    let postgres = Postgres::start();
    let url = postgres.create_database("history");
    let disk = postgres.small_disk("history");
    let mut installation = Installation::start(&url);
    disk.fill();
    // Writes go on until the pages that the tables already have are full.
    eventually("both shards fail to write", || {
        installation.flip();
        installation
            .shards
            .iter()
            .all(|shard| history_up(shard) == 0.0)
    });
    // A later write may fit into a page that has room, but these cannot all fit.
    for _ in 0..40 {
        installation.flip();
    }
    for shard in &installation.shards {
        assert!(
            shard.logs().contains("No space left on device"),
            "{}",
            shard.logs()
        );
        for route in ["events", "availability", "outages", "operations"] {
            eventually(&format!("{route} says what it lacks"), || {
                let page = shard.json(&format!("/api/v1/{route}"));
                page["complete"] == false && page["warnings"].to_string().contains("database")
            });
        }
        assert!(!events(shard, "name=oak").is_empty());
    }
    installation.await_a_comment();
    disk.free();
    installation.assert_nothing_was_missed();
}

/// Checks that a `gap` of this spoke covers a change, or at least a part of the time in which the change was made.
#[track_caller]
fn assert_gap(gaps: &[Value], spoke: &str, [earliest, latest]: Bounds) {
    let covers = |gap: &Value| {
        gap["spoke"] == spoke && time(&gap["from"]) <= latest && earliest <= time(&gap["to"])
    };
    assert!(
        gaps.iter().any(covers),
        "no gap of {spoke} covers {earliest} to {latest}: {gaps:#?}"
    );
}

#[test]
fn what_overflows_the_buffer_is_a_gap() {
    let mut postgres = Postgres::start();
    let fleet = Fleet::new(2, &["oak"]);
    let daemon = fleet.daemon(&[
        "--database-url",
        &postgres.create_database("history"),
        "--database-buffer=1M",
    ]);
    let mut flips = vec![fleet.flip("oak", [&daemon])];
    fleet.await_recorded(&daemon);
    postgres.stop();
    // 3 MB of messages. The clusters end up healthy, which the database has to learn although that change is dropped.
    for _ in 0..51 {
        let before = now();
        let health = fleet
            .spokes
            .iter()
            .fold("", |_, spoke| fleet.flip_one(spoke, "oak", 30_000));
        eventually_eq(
            || daemon.column("/api/v1/hostedclusters", "health"),
            [health; 2],
        );
        flips.push([before, now()]);
    }
    postgres.restart();
    await_connected(&daemon);
    eventually_eq(
        || daemon.column(&format!("/api/v1/hostedclusters?at={}", now()), "health"),
        ["healthy"; 2],
    );
    flips.push(fleet.flip("oak", [&daemon]));

    for spoke in &fleet.spokes {
        let recorded = || {
            changes(&events(&daemon, ""))
                .remove(&format!("{spoke}/oak Available"))
                .unwrap()
        };
        eventually_eq(|| recorded().pop(), Some(flips.len().to_string()));
        let mut numbers: Vec<_> = recorded()
            .iter()
            .map(|number| number.parse::<usize>().unwrap())
            .collect();
        assert!(
            numbers.is_sorted_by(|a, b| a < b) && (3..flips.len()).contains(&numbers.len()),
            "{numbers:?}"
        );
        numbers = (1..=flips.len())
            .filter(|number| !numbers.contains(number))
            .collect();
        let gaps = events(&daemon, "change=gap");
        for dropped in &numbers {
            assert_gap(&gaps, spoke, flips[dropped - 1]);
        }
        let range = format!("since={}&until={}", flips[0][1], flips.last().unwrap()[0]);
        let row = daemon
            .items(&format!("/api/v1/availability?spoke={spoke}&{range}"))
            .remove(0);
        assert!(row["unobservedSeconds"].as_f64().unwrap() > 0.0, "{row}");
    }
}

#[test]
fn what_a_shard_takes_with_it_is_a_gap() {
    let mut postgres = Postgres::start();
    let fleet = Fleet::new(2, &["oak"]);
    let flags = ["--database-url", &postgres.create_database("history")];
    let mut daemon = fleet.daemon(&flags);
    fleet.flip("oak", [&daemon]);
    fleet.await_recorded(&daemon);
    postgres.stop();
    let lost = fleet.flip("oak", [&daemon]);
    daemon.kill();
    daemon = fleet.daemon(&flags);
    fleet.flip("oak", [&daemon]);
    postgres.restart();
    await_connected(&daemon);

    for spoke in &fleet.spokes {
        let recorded = || {
            changes(&events(&daemon, ""))
                .remove(&format!("{spoke}/oak Available"))
                .unwrap()
        };
        eventually("the new process's change is written", || {
            recorded().contains(&"3".into())
        });
        assert_gap(&events(&daemon, "change=gap"), spoke, lost);
    }
    let then = daemon.json(&format!("/api/v1/hostedclusters?at={}", lost[1]));
    assert_eq!(then["complete"], false, "{then}");
}
