use serde_json::json;

use super::*;
use crate::support::{Scratch, eventually, eventually_eq, free_ports};

/// Shards 0 and 1, once each sees the other as up. Only shard 0 gets `flags`.
fn pair(simulator: &Simulator, copies: &str, flags: &[&str]) -> [Daemon; 2] {
    let address = format!("127.0.0.1:{}", free_ports());
    let shards = [("0", flags), ("1", &[])].map(|(index, flags)| {
        let listen = address.replace("{index}", index);
        let url = format!("http://{address}");
        let sharding = [
            "--index",
            index,
            "--totals",
            "2",
            "--copies",
            copies,
            "--listen",
            &listen,
            "--peer-url",
            &url,
        ];
        Daemon::simulated(
            simulator,
            &[&sharding[..], &["--peer-timeout", "20s"], flags].concat(),
        )
        .ready()
    });
    eventually("they meet", || {
        shards
            .iter()
            .all(|shard| shard.metrics().sum("peer_up", &[]) == 1.0)
    });
    shards
}

#[test]
fn two_copies_show_each_event_once_merge_their_time_and_resume_each_others_stream() {
    let (simulator, spoke) = east();
    let started = Instant::now();
    let [mut first, second] = pair(&simulator, "2", &[]);
    let mut stream = Stream::open(&first, "kind=HostedCluster", None);
    for _ in 0..30 {
        put(&spoke, broken("oak"));
        put(&spoke, healthy("oak"));
    }
    let streamed: Vec<_> = stream.by_ref().take(240).collect();
    for shard in [&first, &second] {
        eventually_eq(|| lines(shard, "scope=shard").len(), 241);
    }
    let alone = lines(&first, "scope=shard");
    for shard in [&first, &second] {
        assert_eq!(lines(shard, ""), alone);
        assert_eq!(
            all_pages(shard, "/api/v1/events?kind=HostedCluster&limit=50"),
            streamed
        );
        assert_eq!(
            shard.items("/api/v1/events?order=newest&limit=1"),
            streamed[239..]
        );
    }

    let observed = |query: &str| {
        let oak = first
            .items(&format!("/api/v1/availability?{query}"))
            .remove(0);
        oak["availableSeconds"].as_f64().unwrap() + oak["unavailableSeconds"].as_f64().unwrap()
    };
    let own = observed("scope=shard");
    let merged = observed("");
    assert!(
        own <= merged && merged <= started.elapsed().as_secs_f64(),
        "{own} {merged}"
    );

    let resumed = Stream::open(&second, "kind=HostedCluster", Some(&streamed[99]["id"]));
    assert_eq!(resumed.take(140).collect::<Vec<_>>(), streamed[100..]);

    first.kill();
    put(&spoke, healthy("elm"));
    let mut resumed = Stream::open(&second, "kind=HostedCluster", Some(&streamed[239]["id"]));
    assert!(
        resumed.next().unwrap()["message"]
            .as_str()
            .unwrap()
            .contains("shard 0 does not answer")
    );
    assert_eq!(line(&resumed.next().unwrap()), "elm created");
    let list = second.json("/api/v1/events");
    assert_eq!(
        [&list["complete"], &list["missingShards"]],
        [&json!(false), &json!([0])]
    );
}

#[test]
fn a_page_is_not_empty_when_the_newest_records_are_all_duplicates() {
    let (simulator, spoke) = east();
    let [first, second] = pair(&simulator, "2", &[]);
    second.signal("STOP");
    for _ in 0..30 {
        put(&spoke, broken("oak"));
        put(&spoke, healthy("oak"));
    }
    eventually_eq(
        || lines(&first, "scope=shard&kind=HostedCluster").len(),
        240,
    );
    second.signal("CONT");
    eventually_eq(
        || lines(&second, "scope=shard&kind=HostedCluster").len(),
        240,
    );
    let newest = "/api/v1/events?kind=HostedCluster&order=newest&limit=1";
    assert_eq!(
        first.items(newest),
        first.items(&format!("{newest}&scope=shard"))
    );
}

#[test]
fn a_copy_whose_directory_is_unusable_holds_up_no_stream_and_is_named() {
    let (simulator, spoke) = east();
    let state = Scratch::new();
    state.write("history.db", "not a database".repeat(100));
    let shards = pair(&simulator, "2", &["--state-dir", &state.join("")]);
    let mut stream = Stream::open(&shards[0], "change=health", None);
    let notice = stream.next().unwrap();
    assert!(
        notice["message"]
            .to_string()
            .contains("cannot save its history"),
        "{notice}"
    );
    put(&spoke, broken("oak"));
    assert_eq!(stream.next().unwrap()["to"], "unavailable");
    for shard in &shards {
        let list = shard.json("/api/v1/events?change=health");
        assert_eq!(
            (list["items"].as_array().unwrap().len(), &list["complete"]),
            (1, &json!(false))
        );
        assert!(
            list["warnings"]
                .to_string()
                .contains("shard 0 cannot open its history"),
            "{list}"
        );
    }
}

#[test]
fn what_an_earlier_holder_recorded_is_served_while_it_runs() {
    let simulator = Simulator::start().unwrap();
    let state = Scratch::new();
    let spokes = ["a", "b", "c", "d", "e", "f"].map(|name| simulator.spoke(name));
    for spoke in &spokes {
        put(spoke, healthy("oak"));
    }
    let flags = ["--state-dir", &state.join("")];
    let alone = Daemon::simulated(&simulator, &flags).ready();
    for spoke in &spokes {
        put(spoke, broken("oak"));
    }
    eventually_eq(|| lines(&alone, "change=health").len(), 6);
    drop(alone);

    let [earlier, holder] = pair(&simulator, "1", &flags);
    let moved = holder
        .column("/api/v1/spokes?scope=shard", "name")
        .remove(0);
    put(&simulator.spoke(&moved), healthy("oak"));
    let query = format!("spoke={moved}&change=health");
    let both = [
        "oak health EtcdAvailable healthy unavailable",
        "oak health unavailable healthy",
    ];
    eventually_eq(|| lines(&holder, &query), both);
    assert_eq!(all_pages(&holder, "/api/v1/availability?limit=2").len(), 6);

    drop(earlier);
    assert_eq!(lines(&holder, &query), both[1..]);
}
