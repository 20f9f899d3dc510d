//! Reports on 400 days of history.

pub mod directory;
pub mod past;

use std::{
    collections::BTreeMap,
    fs,
    time::{Duration, Instant},
};

use fleetwatch::sim::Simulator;
use jiff::{Timestamp, ToSpan, civil::Date, tz::TimeZone};
use serde_json::Value;

use self::past::{CUSTOMER_LABEL, OBJECTS_PER_CLUSTER, Past, State};
use crate::{
    row,
    support::{Daemon, Scratch, eventually_eq},
    usage::Usage,
};

const RUNS: usize = 5;

pub fn measure(clusters: usize) {
    let past = Past::generate(clusters, Timestamp::now().as_millisecond());
    let state = Scratch::new();
    directory::write(&state.join("history.db"), &past);
    let megabytes = fs::metadata(state.join("history.db")).unwrap().len() as f64 / 1e6;
    let what = format!("400 days of {clusters} clusters and their pools on disk, without events");
    row(
        &what,
        format!("{megabytes:.0} MB for {} intervals", past.intervals.len()),
        None,
        "",
        None,
    );
    measure_reads(&past, &["--state-dir", &state.join("")]);
}

/// Starts a daemon whose `flags` say where `past` is stored, and checks and times its answers.
pub fn measure_reads(past: &Past, flags: &[&str]) {
    let now = Timestamp::from_millisecond(past.ended).unwrap();
    let simulator = Simulator::start().unwrap();
    for name in past.spokes() {
        drop(simulator.spoke(&name));
    }
    let mut daemon = Daemon::simulated(&simulator, flags).ready();
    eventually_eq(
        || daemon.json("/api/v1/events?limit=1")["warnings"].is_null(),
        true,
    );

    let this_month = now.to_zoned(TimeZone::UTC).date().first_of_month();
    let last_month = this_month - 1.month();
    let midnight = |date: Date| {
        date.to_zoned(TimeZone::UTC)
            .unwrap()
            .timestamp()
            .as_millisecond()
    };
    let month = last_month.strftime("%Y-%m");
    let since = midnight(last_month);
    let until = midnight(this_month);
    let by_customer = format!("availability?by=label:{CUSTOMER_LABEL}&limit=10000");
    let seconds = |time: Duration| format!("{:.2} s", time.as_secs_f64());

    let (time, answer) = median(&daemon, |_| format!("{by_customer}&month={month}"));
    assert_eq!(
        milliseconds_by_customer(&answer),
        past.milliseconds_by_customer(since, until)
    );
    let result = format!(
        "{} for {} customers",
        seconds(time),
        answer["items"].as_array().unwrap().len()
    );
    row(
        "A month's availability by customer there, the median of five",
        result,
        None,
        "1 s",
        time.as_secs() < 1,
    );

    let (time, answer) = median(&daemon, |_| format!("outages?month={month}"));
    let outages = past.outages(since, until);
    assert_eq!(answer["totals"]["outages"], outages);
    row(
        "A month's outages there",
        format!("{} for {outages}", seconds(time)),
        None,
        "",
        None,
    );

    let (time, answer) = median(&daemon, |_| format!("operations?month={month}"));
    row(
        "A month's operations there",
        format!("{} for {}", seconds(time), answer["totals"][0]["total"]),
        None,
        "",
        None,
    );

    let [began, ended] =
        [past.began, past.ended].map(|time| Timestamp::from_millisecond(time).unwrap());
    let (time, answer) = median(&daemon, |_| {
        format!("{by_customer}&since={began}&until={ended}")
    });
    assert_eq!(
        milliseconds_by_customer(&answer),
        past.milliseconds_by_customer(past.began, past.ended)
    );
    row(
        "400 days' availability by customer there",
        seconds(time),
        None,
        "",
        None,
    );

    // Each is of another moment, as the daemon caches the snapshot of each.
    let moment = |run: usize| past.observed[past.observed.len() / 2 + run].start + 60_000;
    let (time, answer) = median(&daemon, |run| {
        format!(
            "fleet?at={}",
            Timestamp::from_millisecond(moment(run)).unwrap()
        )
    });
    let at = moment(RUNS - 1);
    let current = past.intervals.iter().filter(|interval| {
        interval.object % OBJECTS_PER_CLUSTER == 0 && interval.time.contains(&at)
    });
    assert_eq!(
        answer["hostedClusters"]["healthy"],
        current
            .filter(|interval| interval.state == State::Healthy)
            .count()
    );
    row("`/api/v1/fleet?at=` there", seconds(time), None, "", None);
    row(
        "Peak memory over those reports",
        format!("{:.0} MB", Usage(daemon.pid()).peak()),
        None,
        "",
        None,
    );
    daemon.signal("TERM");
    assert!(daemon.wait().success());
}

/// The median time of the runs, and the last one's answer.
fn median(daemon: &Daemon, route: impl Fn(usize) -> String) -> (Duration, Value) {
    let mut times = Vec::new();
    let mut answer = Value::Null;
    for run in 0..RUNS {
        let sent = Instant::now();
        let reply = daemon.get(&format!("/api/v1/{}", route(run))).ok();
        times.push(sent.elapsed());
        answer = reply.json();
    }
    eprintln!("{}: {times:.2?}", route(0));
    times.sort();
    (times[RUNS / 2], answer)
}

fn milliseconds_by_customer(answer: &Value) -> BTreeMap<String, [i64; 2]> {
    let entry = |item: &Value| {
        let milliseconds = |field: &str| (item[field].as_f64().unwrap() * 1000.0).round() as i64;
        let customer = item["key"][format!("label:{CUSTOMER_LABEL}")]
            .as_str()
            .unwrap();
        (
            customer.to_owned(),
            ["availableSeconds", "unavailableSeconds"].map(milliseconds),
        )
    };
    answer["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(entry)
        .collect()
}
