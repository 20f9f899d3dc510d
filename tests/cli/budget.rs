//! Large reads across shards: crowds of them, and their pages.

use std::{thread, time::Duration};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use fleetwatch::sim::Simulator;
use serde_json::Value;

use crate::support::{Daemon, Shards, eventually};

const SPOKES: usize = 4;
const CLUSTERS: usize = 5;

/// Two shards, each of which needs the other for every answer.
fn start(simulator: &Simulator) -> (Shards, [Daemon; 2]) {
    simulator.populate(SPOKES, CLUSTERS, 1);
    let flags = ["--copies=1", "--handover=0s", "--peer-timeout=20s"];
    let fleet = Shards::new(&simulator.kubeconfig(), &flags);
    let shards = [0, 1].map(|index| fleet.start(index, 2));
    fleet.settle(&shards, SPOKES);
    eventually("the history reaches back for a second", || {
        shards[0].json("/api/v1/fleet?at=1s")["complete"] == true
    });
    (fleet, shards)
}

#[test]
fn two_shards_whose_readers_want_more_than_the_budget_answer_them_all() {
    let simulator = Simulator::start().unwrap();
    let (_fleet, shards) = start(&simulator);
    let at = jiff::Timestamp::now() - Duration::from_millis(500);
    // However small the fleet, each reserves 8 MiB or more before it asks the other shard.
    let paths = [
        "/api/v1/availability?totals=true".to_owned(),
        "/api/v1/rollouts?by=namespace,region,spoke".to_owned(),
        format!("/api/v1/groups?by=namespace&at={at:.3}"),
    ];
    thread::scope(|scope| {
        for shard in &shards {
            for path in paths.iter().cycle().take(36) {
                scope.spawn(move || {
                    let answer = shard.json(path);
                    assert_eq!(answer["complete"], true, "{path}: {answer}");
                });
            }
        }
    });
}

#[test]
fn any_shard_continues_a_report_or_an_earlier_moment_at_the_time_of_its_first_page() {
    let simulator = Simulator::start().unwrap();
    let (_fleet, shards) = start(&simulator);
    let pages = |path: &str| {
        let mut pages = Vec::<Value>::new();
        let mut token = Some(String::new());
        // The second page is cached, and the third is not.
        for shard in [0, 0, 1].into_iter().cycle() {
            let Some(next) = token else { break };
            let page = shards[shard].json(&format!("{path}&limit=3&continue={next}"));
            token = page["continue"].as_str().map(String::from);
            pages.push(page);
        }
        pages
    };
    let names = |pages: &[Value]| -> Vec<Value> {
        let items = pages
            .iter()
            .flat_map(|page| page["items"].as_array().unwrap());
        items.map(|item| item["name"].clone()).collect()
    };
    let all = names(&pages("/api/v1/hostedclusters?"));
    assert_eq!(all.len(), SPOKES * CLUSTERS);

    for path in [
        "/api/v1/availability?window=1h",
        "/api/v1/availability?window=1h&totals=true",
    ] {
        let report = pages(path);
        assert_eq!(names(&report), all);
        assert!(
            report
                .iter()
                .all(|page| page["until"] == report[0]["until"])
        );
    }

    let first = shards[0].json("/api/v1/availability?window=1h&limit=3");
    let token = first["continue"].as_str().unwrap();
    for other in [
        "outages?since=1h",
        "availability?by=spoke",
        "availability?sortBy=ratio",
    ] {
        let reply = shards[0].get(&format!("/api/v1/{other}&continue={token}"));
        assert_eq!(reply.status, 400, "{other}");
        assert!(reply.json()["detail"].to_string().contains("not a token"));
    }

    let past = pages("/api/v1/hostedclusters?at=1s");
    assert_eq!(names(&past), all);
    let moments: Vec<_> = past
        .iter()
        .filter_map(|page| URL_SAFE_NO_PAD.decode(page["continue"].as_str()?).ok())
        .map(|token| serde_json::from_slice::<Value>(&token).unwrap()[0].clone())
        .collect();
    assert!(moments[0].is_string() && moments.iter().all(|moment| *moment == moments[0]));
}
