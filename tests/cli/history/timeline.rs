//! One cluster's events, with those of its spoke.

use fleetwatch::sim::{Fault, Target};

use super::*;
use crate::support::{eventually_eq, finish, fleetwatch};

const OF_OAK: &str = "hostedcluster=oak&withSpokeEvents=true";

/// Loses the spoke, makes a change that no watch can deliver, and waits until the spoke has been listed again.
fn change_unseen(daemon: &Daemon, simulator: &Simulator, name: &str, cluster: Value) {
    let spoke = simulator.spoke(name);
    spoke.inject(Target::All, Fault::Status(401));
    spoke.disconnect();
    daemon.await_lost(name, "auth");
    put(&spoke, cluster);
    put(&spoke, healthy("other"));
    spoke.compact();
    spoke.heal();
    daemon.await_live(name);
}

fn with_spoke(event: &Value) -> String {
    format!("{} {}", event["spoke"].as_str().unwrap(), line(event))
}

#[test]
fn a_clusters_events_have_the_gaps_of_its_own_spoke_and_say_what_a_list_found() {
    let (simulator, _) = east();
    put(&simulator.spoke("west"), healthy("fir"));
    let daemon = Daemon::simulated(&simulator, &["--stale-after", "3s"]).ready();
    let stream = Stream::open(&daemon, OF_OAK, None);
    change_unseen(&daemon, &simulator, "west", broken("fir"));
    change_unseen(&daemon, &simulator, "east", broken("oak"));
    daemon.await_health(OAK, "unavailable");

    let events = daemon.items(&format!("/api/v1/events?{OF_OAK}"));
    assert!(
        events.iter().all(|event| event["spoke"] == "east"),
        "{events:#?}"
    );
    let own = [
        "oak condition EtcdAvailable True False",
        "oak condition KubeAPIServerAvailable True False",
        "oak condition Available True False",
        "oak health EtcdAvailable healthy unavailable",
    ];
    let all: Vec<_> = events.iter().map(line).collect();
    assert_eq!(all[..2], ["spoke connecting live", "spoke live lost"]);
    assert!(
        all.windows(5)
            .any(|lines| lines[0] == "gap" && lines[1..] == own),
        "{all:#?}"
    );
    assert!(
        events
            .iter()
            .all(|event| event["relisted"].as_bool() == (event["name"] == "oak").then_some(true)),
        "{events:#?}"
    );
    assert_eq!(lines(&daemon, "hostedcluster=oak"), own);
    assert_eq!(
        lines(&daemon, &format!("{OF_OAK}&change=health,gap")),
        ["gap", own[3]]
    );
    assert_eq!(
        all_pages(&daemon, &format!("/api/v1/events?{OF_OAK}&limit=1"))[..events.len()],
        events
    );
    assert_eq!(
        stream.take(events.len() - 1).collect::<Vec<_>>(),
        events[1..]
    );

    let table = finish(
        &mut fleetwatch(&[
            "events",
            "--server",
            &daemon.url(""),
            "--hostedcluster",
            "oak",
        ]),
        "",
    )
    .success();
    for part in [
        "spoke live->lost",
        "gap since",
        "(found after a gap; changed at 20",
        "(found after a gap) Etcd",
    ] {
        assert!(
            table.contains(part) && !table.contains("west"),
            "{part}: {table}"
        );
    }
}

#[test]
fn a_cluster_that_moves_has_the_events_of_both_spokes() {
    let (simulator, east) = east();
    let west = simulator.spoke("west");
    let _north = simulator.spoke("north");
    put(&west, healthy("fir"));
    let daemon = Daemon::simulated(&simulator, &["--stale-after", "3s"]).ready();
    let mut stream = Stream::open(&daemon, &format!("{OF_OAK}&change=created,spoke"), None);
    east.delete(Resource::HOSTED_CLUSTERS, "clusters", "oak");
    put(&west, healthy("oak"));
    assert_eq!(with_spoke(&stream.next().unwrap()), "west oak created");
    let started = || {
        let mut spokes = daemon.column(&format!("/api/v1/events?{OF_OAK}&change=spoke"), "spoke");
        spokes.sort();
        spokes
    };
    eventually_eq(|| daemon.items("/api/v1/hostedclusters?name=oak").len(), 1);
    assert_eq!(started(), ["east", "west"]);
    west.inject(Target::All, Fault::Status(401));
    west.disconnect();
    assert_eq!(with_spoke(&stream.next().unwrap()), "west spoke live lost");
}

#[test]
fn a_reversed_range_and_spoke_events_of_no_spoke_are_refused() {
    let (simulator, _) = east();
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    for route in ["events", "events/stream"] {
        for (query, why) in [
            ("since=1h&until=2h", "must not be after until"),
            ("withSpokeEvents=true", "needs"),
        ] {
            let reply = daemon.get(&format!("/api/v1/{route}?{query}"));
            assert!(
                reply.status == 400 && reply.json()["detail"].as_str().unwrap().contains(why),
                "{route}?{query}"
            );
        }
    }
    let output = fleetwatch(&[
        "events",
        "--server",
        &daemon.url(""),
        "--since",
        "1h",
        "--until",
        "2h",
    ])
    .output()
    .unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("must not be after until"));
}
