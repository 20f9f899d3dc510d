//! Networks that fail, and servers that restart or go back in time.

use std::{thread, time::Duration};

use serde_json::{Value, json};

use super::QUICK;
use crate::support::{
    ApiServer, Daemon, Mode, Relay, eventually_eq, kubeconfig,
    objects::{broken, cluster, pool},
    throughout,
};

/// A daemon that reaches the server through each of these relays, and as `direct` without one.
fn behind(server: &ApiServer, relays: &[(&str, &Relay)], flags: &[&str]) -> Daemon {
    let user = json!({"token": "watcher-token"});
    let relayed = relays
        .iter()
        .map(|&(name, relay)| (name, server.authority.cluster(&relay.url()), user.clone()));
    let contexts: Vec<_> = relayed
        .chain([("direct", server.cluster(), user.clone())])
        .collect();
    Daemon::watching(&kubeconfig(&contexts), flags).ready()
}

/// Each cluster on a spoke as `name=health`.
fn view(daemon: &Daemon, spoke: &str) -> String {
    let clusters = daemon.items(&format!("/api/v1/hostedclusters?spoke={spoke}"));
    let brief = |c: &Value| format!("{}={}", c["name"], c["health"]).replace('"', "");
    clusters.iter().map(brief).collect::<Vec<_>>().join(" ")
}

fn three_clusters() -> ApiServer {
    let server = ApiServer::start();
    for name in ["ash", "elm", "oak"] {
        server.apply(&cluster("clusters", name));
    }
    server.apply(&pool("clusters", "oak-a", "oak"));
    server
}

#[test]
fn spokes_that_are_down_at_the_start_are_lost_not_empty() {
    let server = &three_clusters();
    let [mut refused, mut dropped] = [(); 2].map(|()| Relay::to(server.port));
    refused.set(Mode::Refuse);
    dropped.set(Mode::Drop);
    let relays = [("a", &refused), ("b", &dropped), ("c", &dropped)];
    let daemon = behind(server, &relays, &[&QUICK[..], &["--workers", "1"]].concat());
    daemon.await_health("direct/clusters/oak", "healthy");
    for name in ["a", "b", "c"] {
        daemon.await_lost(name, "reach");
        assert_eq!(daemon.spoke(name)["hostedClusters"], Value::Null);
        let metrics = daemon.metrics();
        assert_eq!(metrics.value("spoke_up", &[("spoke", name)]), Some(0.0));
        assert!(
            metrics
                .select("hostedclusters", &[("spoke", name)])
                .is_empty()
        );
    }
    refused.set(Mode::Pass);
    dropped.set(Mode::Pass);
    eventually_eq(
        || daemon.json("/api/v1/fleet")["hostedClusters"]["healthy"].take(),
        12,
    );
}

#[test]
fn a_short_outage_loses_no_spoke_and_no_event() {
    let server = &three_clusters();
    let modes = [Mode::Refuse, Mode::Stall, Mode::Drop];
    let mut relays = modes.map(|_| Relay::to(server.port));
    let named: Vec<_> = ["refused", "stalled", "dropped"]
        .into_iter()
        .zip(&relays)
        .collect();
    let daemon = behind(server, &named, &["--stale-after", "18s"]);
    let all_live = || {
        assert_eq!(
            daemon.column("/api/v1/spokes", "state"),
            ["live"; 4],
            "{}",
            daemon.logs()
        );
    };
    throughout(Duration::from_secs(1), all_live);
    for (relay, mode) in relays.iter_mut().zip(modes) {
        relay.set(mode);
    }
    // A new list would miss an outage that is over already.
    server.set_status(&broken(cluster("clusters", "oak")));
    server.set_status(&cluster("clusters", "oak"));
    thread::sleep(Duration::from_secs(4));
    for relay in &mut relays {
        relay.set(Mode::Pass);
    }
    throughout(Duration::from_secs(15), all_live);
    for spoke in ["refused", "stalled", "dropped"] {
        let events = format!("/api/v1/events?spoke={spoke}&change=gap,health");
        eventually_eq(|| daemon.column(&events, "to"), ["unavailable", "healthy"]);
    }
}

#[test]
fn an_outage_shows_as_unknown_and_ends_with_the_servers_view() {
    let server = &three_clusters();
    let names = ["dropped", "refused", "stalled"];
    let modes = [Mode::Drop, Mode::Refuse, Mode::Stall];
    let mut relays = modes.map(|_| Relay::to(server.port));
    let daemon = behind(
        server,
        &names.into_iter().zip(&relays).collect::<Vec<_>>(),
        &QUICK,
    );
    for (relay, mode) in relays.iter_mut().zip(modes) {
        relay.set(mode);
    }
    // No proof of contact can be younger than the cut, however slow the machine is.
    thread::sleep(Duration::from_secs(4));
    for name in names {
        assert_lost(&daemon, name);
    }

    server.set_status(&broken(cluster("clusters", "oak")));
    server.delete(&cluster("clusters", "elm"));
    server.apply(&cluster("clusters", "fir"));
    // A new cluster under an old name, which has never served.
    let mut ash = broken(cluster("clusters", "ash"));
    ash["status"].as_object_mut().unwrap().remove("version");
    server.delete(&ash);
    server.apply(&ash);
    let current = "ash=provisioning fir=healthy oak=unavailable";
    eventually_eq(|| view(&daemon, "direct"), current);

    for relay in &mut relays {
        relay.set(Mode::Pass);
    }
    for name in names {
        eventually_eq(|| view(&daemon, name), current);
    }
}

/// Holds a lost spoke to everything that the API and the metrics promise about one.
fn assert_lost(daemon: &Daemon, spoke: &str) {
    assert_eq!(daemon.spoke(spoke)["state"], "lost", "{spoke}");
    let oak = daemon.cluster(&format!("{spoke}/clusters/oak"));
    let fields =
        ["health", "stale", "lastKnownHealth", "available", "cause"].map(|field| &oak[field]);
    assert_eq!(
        json!(fields),
        json!(["unknown", true, "healthy", null, null])
    );
    assert_eq!(
        daemon
            .get(&format!("/api/v1/hostedclusters/{spoke}/clusters/none"))
            .status,
        503
    );
    let fleet = daemon.json("/api/v1/fleet");
    assert_eq!(fleet["complete"], false);
    assert!(
        fleet["unknownSpokes"]
            .as_array()
            .unwrap()
            .contains(&json!(spoke))
    );

    let metrics = daemon.metrics();
    let count = |name| metrics.select(name, &[("spoke", spoke)]).len();
    assert_eq!(metrics.value("spoke_up", &[("spoke", spoke)]), Some(0.0));
    assert_eq!(
        metrics.sum(
            "hostedcluster_health",
            &[("spoke", spoke), ("health", "unknown")]
        ),
        3.0
    );
    assert_eq!(count("hostedcluster_info"), 3);
    assert_eq!(
        [
            "hostedcluster_available",
            "hostedcluster_condition",
            "nodepool_replicas"
        ]
        .map(count),
        [0; 3]
    );
    assert_eq!(daemon.get("/healthz").status, 200);
    assert_eq!(daemon.get("/readyz").status, 200);
}

#[test]
fn a_restart_and_a_restore_from_backup_end_with_the_servers_view() {
    let mut server = ApiServer::start();
    server.apply(&cluster("clusters", "oak"));
    server.backup();
    let mut relay = Relay::to(server.port);
    let daemon = behind(&server, &[("late", &relay)], &QUICK);

    // `late` misses the change, and then finds its version gone from the new server's cache: a 410.
    relay.set(Mode::Refuse);
    server.apply(&cluster("clusters", "elm"));
    server.stop();
    daemon.await_lost("direct", "reach");
    server.restart();
    relay.set(Mode::Pass);
    // Enough writes that the restored server's versions stay behind.
    for _ in 0..50 {
        server.set_status(&cluster("clusters", "oak"));
        server.set_status(&broken(cluster("clusters", "oak")));
    }
    for spoke in ["direct", "late"] {
        eventually_eq(|| view(&daemon, spoke), "elm=healthy oak=unavailable");
    }

    server.restore();
    for spoke in ["direct", "late"] {
        eventually_eq(|| view(&daemon, spoke), "oak=healthy");
    }
}
