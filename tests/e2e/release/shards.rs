//! One fleet with a shard of each build.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    time::{Duration, Instant},
};

use fleetwatch::sim::{Resource, Simulator};
use serde_json::{Value, json};

use super::{SPOKES, all_pages, assert_covers, lines, set_broken, simulator};
use crate::support::{
    Build, Daemon, Scratch, eventually, eventually_eq, exporters, fleetwatch, free_ports, objects,
};

const EVENTS: &str = "events?kind=HostedCluster";

/// The released shard 0 and the current shard 1, once each exports its share of the spokes.
fn mixed(simulator: &Simulator, files: &Scratch, copies: &str) -> [Daemon; 2] {
    mixed_with(simulator, files, copies, &[])
}

fn mixed_with(
    simulator: &Simulator,
    files: &Scratch,
    copies: &str,
    current_flags: &[&str],
) -> [Daemon; 2] {
    let address = format!("127.0.0.1:{}", free_ports());
    let shards = [
        ("0", Build::released(), &[][..]),
        ("1", Build::current(), current_flags),
    ]
    .map(|(index, build, flags)| {
        let listen = address.replace("{index}", index);
        let url = format!("http://{address}");
        let shard = [
            "--index",
            index,
            "--totals=2",
            "--copies",
            copies,
            "--listen",
            &listen,
            "--peer-url",
            &url,
        ];
        build.run(
            simulator,
            files,
            &[&shard[..], &["--peer-timeout=20s", "--handover=2s"], flags].concat(),
        )
    });
    eventually("they meet", || {
        shards
            .iter()
            .all(|shard| shard.metrics().sum("peer_up", &[]) == 1.0)
    });
    eventually(
        "each spoke has one exporter, and each shard exports",
        || {
            let exporters: Vec<_> = exporters(&[shards[0].address, shards[1].address])
                .into_values()
                .collect();
            exporters.len() == SPOKES
                && exporters.concat().len() == SPOKES
                && exporters.iter().any(|it| *it != exporters[0])
        },
    );
    shards
}

/// The events of a stream about clusters. It is open when this returns.
fn stream(shard: &Daemon, after: Option<&Value>) -> impl Iterator<Item = Value> + use<> {
    let mut socket = TcpStream::connect(shard.address).unwrap();
    let timeout = Duration::from_secs(90);
    socket.set_read_timeout(Some(timeout)).unwrap();
    let resume = after.map(|event| format!("Last-Event-ID: {}\r\n", event["id"].as_str().unwrap()));
    write!(
        socket,
        "GET /api/v1/events/stream?kind=HostedCluster HTTP/1.0\r\n{}\r\n",
        resume.unwrap_or_default()
    )
    .unwrap();
    let deadline = Instant::now() + timeout;
    let mut lines = BufReader::new(socket)
        .lines()
        .map(Result::unwrap)
        .take_while(move |_| Instant::now() < deadline);
    assert!(
        lines.any(|line| line.starts_with(':')),
        "the stream did not open"
    );
    lines.filter_map(|line| Some(serde_json::from_str(line.strip_prefix("data: ")?).unwrap()))
}

#[test]
fn either_build_answers_for_the_whole_fleet() {
    // With one copy, half of each answer has to come from the other build.
    for copies in ["1", "2"] {
        let simulator = simulator();
        let files = Scratch::new();
        let [released, current] = &mixed(&simulator, &files, copies);
        set_broken(&simulator, true);
        for shard in [released, current] {
            eventually_eq(
                || shard.json("/api/v1/fleet")["hostedClusters"]["unavailable"].take(),
                SPOKES,
            );
            let fleet = shard.json("/api/v1/fleet");
            assert_eq!(
                [&fleet["complete"], &fleet["warnings"]],
                [&json!(true), &Value::Null]
            );
        }
        assert_covers(
            current.json("/api/v1/fleet"),
            released.json("/api/v1/fleet"),
        );

        for (path, count) in [
            ("spokes?limit=3", SPOKES),
            ("hostedclusters?limit=3", 2 * SPOKES),
            (
                "hostedclusters?limit=3&health=unavailable&cause=EtcdAvailable&condition=Available=False&q=OA",
                SPOKES,
            ),
            ("nodepools?limit=3&hostedcluster=oak&stuck=false", SPOKES),
            ("availability?limit=3", 2 * SPOKES),
        ] {
            let list = |shards: &[&Daemon]| {
                lines(
                    &all_pages(shards, path),
                    &["spoke", "name", "state", "health"],
                )
            };
            let expected = list(&[released]);
            assert!(
                expected.len() == count && expected.is_sorted_by(|a, b| a < b),
                "{path}: {expected:?}"
            );
            assert_eq!(list(&[current]), expected, "{path}");
            assert_eq!(list(&[released, current]), expected, "{path}");
        }
        for spoke in simulator.spokes() {
            for (kind, name) in [("hostedclusters", "oak"), ("nodepools", "oak-a")] {
                let path = format!("/api/v1/{kind}/{}/clusters/{name}", spoke.name());
                assert_covers(current.json(&path), released.json(&path));
            }
        }
        for shard in [released, current] {
            let is_down = |oak: &&Value| oak["unavailableSeconds"].as_f64() > Some(0.0);
            eventually_eq(
                || {
                    shard
                        .items("/api/v1/availability?name=oak")
                        .iter()
                        .filter(is_down)
                        .count()
                },
                SPOKES,
            );
            let elms = shard.items("/api/v1/availability?name=elm");
            assert!(
                elms.len() == SPOKES && elms.iter().all(|elm| elm["ratio"] == 1.0),
                "{elms:?}"
            );
        }
    }
}

#[test]
fn a_filter_that_the_release_lacks_makes_an_answer_partial_and_never_wrong() {
    let simulator = simulator();
    let files = Scratch::new();
    let [_released, current] = &mixed(&simulator, &files, "1");
    for path in [
        "hostedclusters?version=4.19",
        "hostedclusters?labelSelector=!a",
        "groups?by=minor",
        "fleet?stuck=false",
    ] {
        let answer = current.json(&format!("/api/v1/{path}"));
        assert_eq!(
            [&answer["complete"], &answer["missingShards"]],
            [&json!(false), &json!([0])],
            "{path}"
        );
    }
    assert_eq!(
        current
            .items("/api/v1/hostedclusters?version=v4.19.7")
            .len(),
        2 * SPOKES
    );
}

#[test]
fn the_release_shows_a_stopped_operator_as_a_spoke_that_is_lost_at_watch() {
    let simulator = simulator();
    let files = Scratch::new();
    let [released, current] = &mixed_with(&simulator, &files, "1", &["--operator-stale-after=1s"]);
    let held = current
        .column("/api/v1/spokes?scope=shard", "name")
        .remove(0);
    simulator.spoke(&held).put_json(
        Resource::LEASES,
        objects::lease("hypershift", objects::HYPERSHIFT_LEASE, 0),
    );
    let message = current.await_lost(&held, "operator");
    assert_eq!(released.await_lost(&held, "watch"), message);
    let fleet = released.json("/api/v1/fleet");
    assert_eq!(
        [&fleet["missingShards"], &fleet["unknownSpokes"]],
        [&json!([]), &json!([held])]
    );
}

#[test]
fn two_copies_show_each_event_once_and_resume_each_others_stream() {
    const COUNT: usize = 4 * 4 * SPOKES;
    let simulator = simulator();
    let files = Scratch::new();
    let [released, current] = &mixed(&simulator, &files, "2");
    let streams = [released, current].map(|shard| stream(shard, None));
    [true, false, true, false]
        .into_iter()
        .for_each(|broken| set_broken(&simulator, broken));
    let [events, from_current] = streams.map(|stream| stream.take(COUNT).collect::<Vec<_>>());
    assert_covers(from_current, events.clone());
    for spoke in simulator.spokes() {
        let health = events
            .iter()
            .filter(|event| event["spoke"] == spoke.name() && event["change"] == "health");
        assert_eq!(
            Vec::from_iter(health.map(|event| &event["to"])),
            ["unavailable", "healthy"].repeat(2)
        );
    }

    for shard in [released, current] {
        eventually_eq(
            || shard.items(&format!("/api/v1/{EVENTS}&scope=shard")).len(),
            COUNT,
        );
    }
    let newest_first: Vec<_> = events.iter().rev().cloned().collect();
    for shards in [&[released][..], &[current], &[released, current]] {
        assert_covers(
            all_pages(shards, &format!("{EVENTS}&limit=7")),
            events.clone(),
        );
        assert_covers(
            all_pages(shards, &format!("{EVENTS}&limit=7&order=newest")),
            newest_first.clone(),
        );
    }
    for shard in [released, current] {
        assert_covers(
            stream(shard, Some(&events[49]))
                .take(COUNT - 50)
                .collect::<Vec<_>>(),
            &events[50..],
        );
    }
}

#[test]
fn the_release_answers_in_full_for_a_clusters_events_with_those_of_its_spokes() {
    let simulator = simulator();
    let files = Scratch::new();
    let [released, current] = &mixed(&simulator, &files, "1");
    set_broken(&simulator, true);
    let path = "/api/v1/events?hostedcluster=oak&withSpokeEvents=true";
    eventually_eq(
        || current.items(&format!("{path}&change=health")).len(),
        SPOKES,
    );
    assert_eq!(current.json(path)["complete"], true);
    assert_eq!(
        current.items(&format!("{path}&change=spoke")),
        current.items("/api/v1/events?change=spoke")
    );

    let mut command = fleetwatch(&[
        "events",
        "--server",
        &released.url(""),
        "--hostedcluster",
        "oak",
    ]);
    let output = command.output().unwrap();
    assert!(
        String::from_utf8_lossy(&output.stdout).contains("healthy->unavailable"),
        "{output:?}"
    );
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("too old"),
        "{output:?}"
    );
}

#[test]
fn either_build_hands_its_spokes_to_the_other_on_sigterm() {
    for leaver in [0, 1] {
        let simulator = simulator();
        let files = Scratch::new();
        let mut shards = mixed(&simulator, &files, "2");
        let stayer = shards[1 - leaver].address;
        // The leaver is asked first, so that a spoke that changes hands between the two scrapes is seen.
        let addresses = [shards[leaver].address, stayer];
        shards[leaver].signal("TERM");
        eventually("the shard exits", || {
            assert_eq!(
                exporters(&addresses).len(),
                SPOKES,
                "a spoke has no exporter"
            );
            !shards[leaver].is_running()
        });
        assert!(shards[leaver].wait().success());
        assert!(
            !shards[leaver].logs().contains("--drain-timeout"),
            "it did not see the other take over"
        );
        assert_eq!(exporters(&[stayer]).len(), SPOKES);
        assert_eq!(shards[1 - leaver].json("/api/v1/fleet")["complete"], true);
    }
}
