//! History in PostgreSQL, with simulated spokes.

mod connecting;
mod crowding;
mod failures;
mod fleet;
mod freezing;
mod import;
mod scaling;
mod sharing;
mod stream;

use std::{thread, time::Duration};

use jiff::Timestamp;
use serde_json::Value;

use crate::support::{Daemon, eventually, eventually_eq};

/// A whole millisecond that is after all that has happened, and before all that follows.
fn now() -> Timestamp {
    thread::sleep(Duration::from_millis(2));
    let now = Timestamp::from_millisecond(Timestamp::now().as_millisecond()).unwrap();
    thread::sleep(Duration::from_millis(2));
    now
}

#[track_caller]
fn time(value: &Value) -> Timestamp {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is not a time"))
        .parse()
        .unwrap()
}

/// Every event that matches the query, page after page.
#[track_caller]
fn events(daemon: &Daemon, query: &str) -> Vec<Value> {
    let mut items = Vec::new();
    let mut next = Some(String::new());
    while let Some(token) = next {
        let page = daemon.json(&format!("/api/v1/events?{query}&continue={token}"));
        items.extend(page["items"].as_array().unwrap().clone());
        next = page["continue"].as_str().map(str::to_owned);
    }
    items
}

fn history_up(daemon: &Daemon) -> f64 {
    daemon.metrics().value("history_up", &[]).unwrap()
}

/// Waits until the daemon can write to its database and read from it.
#[track_caller]
fn await_connected(daemon: &Daemon) {
    eventually("the database answers", || {
        daemon.get("/api/v1/events?limit=1").status == 200
    });
    eventually_eq(|| history_up(daemon), 1.0);
}

/// Waits until the daemon logs this reason why it cannot use its database, and checks that it says so elsewhere too.
#[track_caller]
fn await_refused(daemon: &Daemon, reason: &str) {
    eventually(&format!("the log has {reason:?}"), || {
        daemon.logs().contains(reason)
    });
    eventually_eq(
        || (history_up(daemon), daemon.get("/api/v1/events").status),
        (0.0, 503),
    );
}
