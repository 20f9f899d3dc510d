//! Without a database, an answer that may lack a shard's history is not complete.

use std::thread;

use serde_json::json;

use super::*;
use crate::support::{Shards, eventually, eventually_eq, fleetwatch, throughout};

const ROUTES: [&str; 4] = ["events", "availability", "outages", "operations"];
const SPOKES: usize = 8;

fn fleet(flags: &[&str]) -> (Simulator, Shards) {
    let simulator = Simulator::start().unwrap();
    simulator.populate(SPOKES, 1, 1);
    let shards = Shards::new(
        &simulator.kubeconfig(),
        &[&["--copies=2", "--handover=0s"], flags].concat(),
    );
    (simulator, shards)
}

/// Shards with state directories, once each has seen all the others.
fn start(simulator: &Simulator, fleet: &Shards, totals: usize) -> Vec<Daemon> {
    let shards: Vec<_> = (0..totals)
        .map(|index| {
            let state = fleet.files.join(&format!("state-{index}"));
            let flags = [
                format!("--index={index}"),
                format!("--totals={totals}"),
                format!("--state-dir={state}"),
            ];
            Daemon::spawn(fleet.command(index, &simulator.kubeconfig()).args(flags)).ready()
        })
        .collect();
    fleet.settle(&shards, SPOKES);
    // A read wakes the writer, which then notes the peers.
    for shard in &shards {
        eventually_eq(|| missing_history(shard, "events?since=0s"), [""; 0]);
    }
    shards
}

/// All at once, so that none waits to hand its spokes over.
fn stop(mut shards: Vec<Daemon>) {
    for shard in &shards {
        shard.signal("TERM");
    }
    for shard in &mut shards {
        assert!(shard.wait().success());
    }
}

/// The reasons that an answer gives for missing history. With any, it must not be complete.
#[track_caller]
fn missing_history(shard: &Daemon, path: &str) -> Vec<String> {
    reasons(&shard.json(&format!("/api/v1/{path}")))
}

#[track_caller]
fn reasons(answer: &Value) -> Vec<String> {
    let warnings = answer["warnings"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    let reasons: Vec<_> = warnings
        .filter_map(|warning| Some(warning.strip_prefix("history may be missing: ")?.into()))
        .collect();
    assert!(
        reasons.is_empty() || answer["complete"] == false,
        "{answer}"
    );
    reasons
}

#[track_caller]
fn assert_one_reason(reasons: &[String], parts: &[&str]) {
    assert!(
        reasons.len() == 1 && parts.iter().all(|part| reasons[0].contains(part)),
        "{reasons:?}"
    );
}

#[track_caller]
fn await_complete(shard: &Daemon, query: &str) {
    for route in ROUTES {
        eventually_eq(
            || shard.json(&format!("/api/v1/{route}?{query}"))["complete"].take(),
            true,
        );
    }
}

#[test]
fn a_shard_that_was_scaled_away_is_missed_across_restarts_until_it_is_back_with_its_directory() {
    let (simulator, fleet) = fleet(&["--peer-timeout=20s"]);
    stop(start(&simulator, &fleet, 3));
    let four = start(&simulator, &fleet, 4);
    await_complete(&four[0], "since=1h");
    let moment = four[0].json("/api/v1/availability")["until"]
        .as_str()
        .unwrap()
        .to_owned();
    stop(four);

    // The survivors have only their files to remember shard 3 by.
    let three = start(&simulator, &fleet, 3);
    let departed = [
        "shard 3 ran from 20",
        "has left",
        "--database-url",
        "fleetwatch history import",
    ];
    for shard in &three {
        for route in ROUTES {
            assert_one_reason(
                &missing_history(shard, &format!("{route}?since=1h")),
                &departed,
            );
            assert_eq!(
                missing_history(shard, &format!("{route}?since=1h&scope=shard")),
                [""; 0]
            );
        }
        assert_one_reason(&missing_history(shard, "events"), &departed);
        assert_one_reason(
            &missing_history(shard, &format!("fleet?at={moment}")),
            &departed,
        );
        await_complete(shard, "since=1s");
        await_complete(shard, "since=2h&until=1h");
    }
    assert_eq!(three[0].json("/api/v1/fleet")["complete"], true);

    let csv = three[0].get("/api/v1/outages?since=1h&format=csv").ok();
    let headers = csv
        .headers
        .get_all("warning")
        .iter()
        .map(|value| value.to_str().unwrap())
        .collect::<Vec<_>>()
        .concat();
    assert!(
        headers.contains("shard 3 ran from") && !headers.contains("spokes may be missing"),
        "{headers}"
    );
    let output = fleetwatch(&["report", "availability", "--server", &three[0].url("")])
        .output()
        .unwrap();
    for text in [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes)) {
        assert!(
            text.contains("shard 3 ran from") && !text.contains("spokes may be missing"),
            "{output:?}"
        );
    }
    stop(three);

    await_complete(&start(&simulator, &fleet, 4)[0], "since=1h");
}

#[test]
fn a_shard_that_restarts_without_a_state_directory_is_missed_until_its_new_history_began() {
    let (_simulator, fleet) = fleet(&["--peer-timeout=20s"]);
    let mut shards = [0, 1].map(|index| fleet.start(index, 2));
    fleet.settle(&shards, SPOKES);
    await_complete(&shards[0], "since=1h");
    // Longer than the allowance for clock skew.
    throughout(Duration::from_secs(4), || {
        assert_eq!(missing_history(&shards[0], "events"), [""; 0]);
    });
    shards[1].kill();
    shards[1] = fleet.start(1, 2);
    fleet.settle(&shards, SPOKES);
    for shard in &shards {
        for route in ROUTES {
            let reasons = missing_history(shard, &format!("{route}?since=1h"));
            assert_one_reason(
                &reasons,
                &[
                    "shard 1 ran from 20",
                    "lost its history at 20",
                    "--state-dir",
                ],
            );
        }
        await_complete(shard, "since=1s");
    }
}

#[test]
fn sixteen_searches_at_once_all_say_that_they_lack_a_hung_peers_history() {
    let (_simulator, fleet) = fleet(&[]);
    let shards = [0, 1].map(|index| fleet.start(index, 2));
    fleet.settle(&shards, SPOKES);
    shards[1].signal("STOP");
    let http = &shards[0].http;
    let shard = &shards[0];
    thread::scope(|scope| {
        let urls = ROUTES
            .iter()
            .cycle()
            .take(16)
            .map(|route| shard.url(&format!("/api/v1/{route}?since=1h")));
        for search in urls
            .map(|url| scope.spawn(move || http.get(&url).ok().json()))
            .collect::<Vec<_>>()
        {
            let answer = search.join().unwrap();
            assert_eq!(
                [&answer["missingShards"], &answer["unknownSpokes"]],
                [&json!([1]), &json!([])]
            );
            assert_one_reason(&reasons(&answer), &["none came from shard 1"]);
        }
    });
    assert_eq!(shard.json("/api/v1/fleet")["complete"], true);
    shards[1].signal("CONT");
    eventually("the peer answers again", || {
        shard.json("/api/v1/events")["complete"] == true
    });
}
