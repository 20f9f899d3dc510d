//! Wrong system clocks, on a state directory and on PostgreSQL. The spokes, the database and the test have the right time.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use axum::{Json, Router, routing::post};
use fleetwatch::sim::{Fault, Resource, Simulator, Spoke, Target};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use crate::support::{
    Daemon, FakeClock, Postgres, RUNTIME, Shards, eventually, eventually_eq, objects, throughout,
};

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
/// Beyond the retention of events, and beyond that of intervals.
const FAR: [i64; 2] = [31 * DAY, 500 * DAY];
/// A spoke tells only whole seconds.
const PRECISION: SignedDuration = SignedDuration::from_secs(1);
/// How long each state lasts. It is above the half second by which the times of two shards may differ.
const DWELL: Duration = Duration::from_millis(700);

macro_rules! on_both_stores {
    ($($scenario:ident),+ $(,)?) => {$(
        mod $scenario {
            #[test]
            fn in_a_directory() {
                super::$scenario(super::Store::Directory);
            }

            #[test]
            fn in_postgres() {
                super::$scenario(super::Store::postgres());
            }
        }
    )+};
}

on_both_stores!(
    a_short_step_hides_no_outage,
    a_start_far_ahead_or_behind_neither_prunes_nor_misdates,
    a_wrong_clock_that_nothing_corrects_prunes_nothing,
    shards_on_one_node_that_is_behind_delete_nothing,
    shards_with_different_clocks_record_each_outage_once,
    history_is_not_complete_while_a_peer_uses_another_time,
);

enum Store {
    Directory,
    Postgres { url: String, _server: Box<Postgres> },
}

impl Store {
    fn postgres() -> Self {
        let server = Postgres::start();
        Self::Postgres {
            url: server.create_database("clocks"),
            _server: Box::new(server),
        }
    }
}

/// Spokes with one cluster each, and shards that all hold every spoke.
struct Fleet {
    spokes: Vec<Arc<Spoke>>,
    shards: Shards,
    totals: usize,
    simulator: Simulator,
    store: Store,
    /// When each outage so far began, at the earliest and at the latest.
    outages: Vec<(Timestamp, Timestamp)>,
}

impl Fleet {
    fn new(store: Store, spokes: usize, totals: usize) -> Self {
        let simulator = Simulator::start().unwrap();
        let spokes: Vec<_> = (0..spokes)
            .map(|index| simulator.spoke(&format!("east-{index}")))
            .collect();
        for spoke in &spokes {
            spoke.put_json(Resource::HOSTED_CLUSTERS, oak());
        }
        let copies = format!("--copies={totals}");
        let flags = [
            &copies,
            "--handover=0s",
            "--drain-timeout=1s",
            "--peer-timeout=20s",
        ];
        let shards = Shards::new(&simulator.kubeconfig(), &flags);
        Self {
            spokes,
            shards,
            totals,
            simulator,
            store,
            outages: Vec::new(),
        }
    }

    fn spawn(&self, index: usize, clock: &FakeClock) -> Daemon {
        let mut command = self.shards.command(index, &self.simulator.kubeconfig());
        command.args([
            format!("--index={index}"),
            format!("--totals={}", self.totals),
        ]);
        match &self.store {
            Store::Directory => command.args([
                "--state-dir",
                &self.shards.files.join(&format!("state-{index}")),
            ]),
            Store::Postgres { url, .. } => command.args(["--database-url", url]),
        };
        clock.apply_to(&mut command);
        Daemon::spawn(&mut command)
    }

    fn start(&self, index: usize, clock: &FakeClock) -> Daemon {
        let daemon = self.spawn(index, clock).ready();
        for spoke in &self.spokes {
            daemon.await_live(spoke.name());
        }
        daemon
    }

    /// Breaks the first spoke's cluster for a moment, and waits until every shard has seen both changes.
    fn cause_outage(&mut self, daemons: &[&Daemon]) {
        let change = |cluster, health| {
            self.spokes[0].put_json(Resource::HOSTED_CLUSTERS, cluster);
            for daemon in daemons {
                daemon.await_health("east-0/clusters/oak?scope=shard", health);
            }
        };
        let before = Timestamp::now();
        change(objects::broken(oak()), "unavailable");
        let after = Timestamp::now();
        std::thread::sleep(DWELL);
        change(oak(), "healthy");
        std::thread::sleep(DWELL);
        self.outages.push((before, after));
    }

    /// Checks that the history has each outage and its two events once, at the right time.
    #[track_caller]
    fn assert_recorded(&self, daemon: &Daemon) {
        let count = self.outages.len();
        let items = |path| {
            daemon.get(path).json()["items"]
                .as_array()
                .cloned()
                .unwrap_or_default()
        };
        let events = || items("/api/v1/events?change=health&order=oldest");
        let outages = || items("/api/v1/outages?since=1h");
        eventually_eq(|| (events().len(), outages().len()), (2 * count, count));
        for (event, &(earliest, latest)) in events().iter().step_by(2).zip(&self.outages) {
            let recorded = time(&event["time"]);
            assert!(
                earliest - PRECISION <= recorded && recorded <= latest + PRECISION,
                "{event} happened from {earliest} to {latest}"
            );
        }
        let availability = items("/api/v1/availability?since=1h&spoke=east-0");
        assert!(
            availability[0]["ratio"].as_f64().unwrap() < 1.0,
            "{availability:?}"
        );
        for event in items("/api/v1/events") {
            let age = Timestamp::now().duration_since(time(&event["time"]));
            assert!(-PRECISION < age && age.as_secs() < HOUR, "{event}");
        }
    }
}

fn oak() -> Value {
    objects::cluster("clusters", "oak")
}

fn time(value: &Value) -> Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

fn stop(mut daemon: Daemon) {
    daemon.signal("TERM");
    assert!(daemon.wait().success());
}

#[track_caller]
fn await_clock_offset(daemon: &Daemon, seconds: i64) {
    let offset = || daemon.metrics().value("clock_offset_seconds", &[]).unwrap();
    eventually(
        &format!("the clock is known to be {seconds} s ahead"),
        || (offset() - seconds as f64).abs() < 0.75,
    );
}

fn a_short_step_hides_no_outage(store: Store) {
    let mut fleet = Fleet::new(store, 1, 1);
    let clock = FakeClock::ahead_by(0);
    let daemon = fleet.start(0, &clock);
    let await_steps = |count| {
        eventually_eq(
            || daemon.logs().matches("system clock stepped").count(),
            count,
        );
    };
    clock.set_ahead_by(HOUR);
    await_steps(1);
    await_clock_offset(&daemon, HOUR);
    fleet.cause_outage(&[&daemon]);
    fleet.assert_recorded(&daemon);
    clock.set_ahead_by(0);
    await_steps(2);
    fleet.cause_outage(&[&daemon]);
    fleet.assert_recorded(&daemon);
    assert_eq!(daemon.json("/api/v1/outages?since=1h")["complete"], true);
    assert!(!daemon.logs().contains("agreed time corrected"));
}

/// With one spoke and no database, only the store's last record tells which clock is right.
fn a_start_far_ahead_or_behind_neither_prunes_nor_misdates(store: Store) {
    let mut fleet = Fleet::new(store, 1, 1);
    for offset in [0, FAR[0], FAR[1], -FAR[1], 0] {
        let clock = FakeClock::ahead_by(offset);
        let daemon = fleet.start(0, &clock);
        await_clock_offset(&daemon, offset);
        fleet.cause_outage(&[&daemon]);
        fleet.assert_recorded(&daemon);
        stop(daemon);
    }
}

fn a_wrong_clock_that_nothing_corrects_prunes_nothing(store: Store) {
    let mut fleet = Fleet::new(store, 1, 1);
    let right = FakeClock::ahead_by(0);
    let daemon = fleet.start(0, &right);
    fleet.cause_outage(&[&daemon]);
    fleet.assert_recorded(&daemon);
    stop(daemon);

    fleet.spokes[0].inject(Target::All, Fault::Hang);
    let wrong = FakeClock::ahead_by(FAR[1]);
    let daemon = fleet.spawn(0, &wrong);
    eventually_eq(|| daemon.get("/api/v1/events").status, 200);
    throughout(Duration::from_secs(3), || {
        daemon.get("/healthz").ok();
    });
    stop(daemon);

    fleet.spokes[0].heal();
    let daemon = fleet.start(0, &right);
    fleet.cause_outage(&[&daemon]);
    fleet.assert_recorded(&daemon);
}

fn shards_on_one_node_that_is_behind_delete_nothing(store: Store) {
    let mut fleet = Fleet::new(store, 1, 2);
    let clock = FakeClock::ahead_by(0);
    let daemons = [0, 1].map(|index| fleet.start(index, &clock));
    fleet.shards.settle(&daemons, 1);
    fleet.cause_outage(&daemons.each_ref());
    fleet.assert_recorded(&daemons[0]);
    for daemon in daemons {
        stop(daemon);
    }

    // The shards hear each other before they hear a spoke.
    fleet.spokes[0].inject(Target::All, Fault::Hang);
    clock.set_ahead_by(-20 * DAY);
    let daemons = [0, 1].map(|index| fleet.spawn(index, &clock));
    for daemon in &daemons {
        eventually("the shards have met", || {
            daemon.logs().contains("peer is up")
        });
        eventually_eq(|| daemon.get("/api/v1/events").status, 200);
    }
    fleet.spokes[0].heal();
    for daemon in &daemons {
        daemon.await_live("east-0");
        await_clock_offset(daemon, -20 * DAY);
        fleet.assert_recorded(daemon);
    }
}

/// The lowest shard wins a tie, so it is the harder one to get wrong.
fn shards_with_different_clocks_record_each_outage_once(store: Store) {
    let mut fleet = Fleet::new(store, 2, 2);
    for offsets in [[2, 0], [120, 0], [0, -120]] {
        let clocks = offsets.map(FakeClock::ahead_by);
        let daemons = [0, 1].map(|index| fleet.start(index, &clocks[index]));
        fleet.shards.settle(&daemons, 2);
        for (daemon, offset) in daemons.iter().zip(offsets) {
            await_clock_offset(daemon, offset);
        }
        for _ in 0..2 {
            fleet.cause_outage(&daemons.each_ref());
        }
        for daemon in &daemons {
            fleet.assert_recorded(daemon);
            eventually_eq(
                || daemon.json("/api/v1/events?since=1s")["complete"].take(),
                true,
            );
        }
        for daemon in daemons {
            stop(daemon);
        }
    }
}

/// Real shards agree within 30 s, so the peer is a mock that answers only pings.
fn history_is_not_complete_while_a_peer_uses_another_time(store: Store) {
    let fleet = Fleet::new(store, 1, 2);
    let ahead_millis = Arc::new(AtomicI64::new(120_000));
    let agreed = ahead_millis.clone();
    let ping = async move || {
        let status = json!({
            "watch_scope": "", "index": 1, "totals": 2, "copies": 2, "draining": false, "discovered": true,
            "known": {}, "held": {},
        });
        let clocks = json!({
            "monotonic": Timestamp::now().as_millisecond(), "agreed": agreed.load(Ordering::Relaxed),
            "system": {"min": 0, "max": 0}, "servers": [],
        });
        Json(json!({"status": {"Whole": [1, status]}, "body": clocks}))
    };
    let listener = RUNTIME
        .block_on(tokio::net::TcpListener::bind(fleet.shards.address(1)))
        .unwrap();
    let routes = Router::new().route("/peer/v2/ping", post(ping));
    let _peer = AbortOnDropHandle::new(RUNTIME.spawn(axum::serve(listener, routes).into_future()));
    let clock = FakeClock::ahead_by(0);
    let daemon = fleet.start(0, &clock);

    let warns_of_skew = |path: &str| {
        let answer = daemon.get(path).json();
        let warning = "history may be missing: the time of shard 1 is 2m ahead of shard 0";
        answer["complete"] == false && answer["warnings"].to_string().contains(warning)
    };
    let paths = [
        "/api/v1/events",
        "/api/v1/outages?since=1h",
        "/api/v1/hostedclusters?at=1ms",
    ];
    for path in paths {
        eventually(&format!("{path} warns of the skew"), || warns_of_skew(path));
    }
    assert!(!warns_of_skew("/api/v1/hostedclusters"));
    ahead_millis.store(0, Ordering::Relaxed);
    for path in paths {
        eventually_eq(
            || {
                daemon.json(path)["warnings"]
                    .to_string()
                    .contains("the time of shard")
            },
            false,
        );
    }
}
