//! Four shards write a steady stream of events to one database.

use std::{
    collections::HashMap,
    sync::Arc,
    thread::sleep,
    time::{Duration, Instant},
};

use fleetwatch::sim::{Cluster, ClusterPhase, Resource, Simulator, Spoke};
use jiff::Timestamp;

use super::{database_bytes, in_words, number, start};
use crate::{
    row,
    support::{Daemon, Shards, eventually, objects},
    usage::Usage,
};

const SHARDS: usize = 4;
const CLUSTERS_PER_SPOKE: usize = 100;
const DURATION: Duration = Duration::from_secs(30);
const TARGET: f64 = 5000.0;

pub fn measure(clusters: usize, events_per_second: usize, copies: usize) {
    let (postgres, url) = start();
    let simulator = Simulator::start().unwrap();
    let spokes = simulator.populate(clusters.div_ceil(CLUSTERS_PER_SPOKE), CLUSTERS_PER_SPOKE, 1);
    let flags = [
        "--database-url",
        &url,
        "--copies",
        &copies.to_string(),
        "--handover=0s",
    ];
    let fleet = Shards::new(&simulator.kubeconfig(), &flags);
    let shards: Vec<_> = (0..SHARDS)
        .map(|index| fleet.start(index, SHARDS))
        .collect();
    fleet.settle(&shards, spokes.len());
    let per_update = events_per_update(&shards[0], &spokes);

    let sizes = || {
        [
            number(&postgres, "pg_total_relation_size('events')"),
            database_bytes(&postgres),
        ]
    };
    let sizes_before = sizes();
    let usages: Vec<_> = shards.iter().map(|shard| Usage(shard.pid())).collect();
    for usage in &usages {
        usage.reset_peak();
    }
    let cpu_before: Vec<_> = usages.iter().map(|usage| usage.cpu()).collect();
    let since = Timestamp::now();
    let began = Instant::now();
    let updates = send_updates(&spokes, events_per_second / per_update);
    let sending = began.elapsed();
    await_written(&shards[0], &spokes, "after-the-load");
    let elapsed = began.elapsed();
    let cpu = usages
        .iter()
        .zip(cpu_before)
        .map(|(usage, before)| (usage.cpu() - before).div_duration_f64(elapsed));
    let cpu = list(cpu.map(|share| share * 100.0));
    let peaks = list(usages.iter().map(|usage| usage.peak()));
    let sizes_after = sizes();

    let mut served = events_by_cluster(&shards[0], since);
    let events = served.values().sum::<usize>() as f64;
    let mut lost = 0;
    let mut doubled = 0;
    for (cluster, updates) in updates {
        let sent = updates * per_update;
        let served = served.remove(&cluster).unwrap_or(0);
        lost += sent.saturating_sub(served);
        doubled += served.saturating_sub(sent);
    }
    doubled += served.values().sum::<usize>();

    let rate = events / elapsed.as_secs_f64();
    let lag = (elapsed - sending).as_secs_f64();
    let what = format!(
        "Events stored in PostgreSQL by four shards, {clusters} clusters, {}",
        in_words(copies)
    );
    let result =
        format!("{rate:.0} a second, and all written {lag:.1} s after a load of {sending:.0?}");
    row(&what, result, None, "5,000 a second", rate >= TARGET);
    row(
        "Of those events",
        format!("{lost} lost and {doubled} doubled of {events}"),
        None,
        "none",
        lost + doubled == 0,
    );
    let [table, all] = [0, 1].map(|index| (sizes_after[index] - sizes_before[index]) / events);
    let result = format!("{table:.0} bytes with its indexes; {all:.0} with intervals and all else");
    row(
        "The database's growth for each event there",
        result,
        None,
        "",
        None,
    );
    row(
        "Each shard under that load",
        format!("{cpu}% of a core; peak {peaks} MB"),
        None,
        "",
        None,
    );
}

fn list(numbers: impl Iterator<Item = f64>) -> String {
    numbers
        .map(|number| format!("{number:.0}"))
        .collect::<Vec<_>>()
        .join(", ")
}

/// Breaks a healthy cluster, or repairs a broken one.
fn flip(spoke: &Spoke, cluster: &mut Cluster) {
    let phase = if cluster.phase() == ClusterPhase::Ready {
        ClusterPhase::EtcdDown
    } else {
        ClusterPhase::Ready
    };
    cluster.enter(phase, Timestamp::now().as_second());
    spoke.put_cluster(cluster.clone());
}

/// How many events one [`flip`] makes while there is no load.
fn events_per_update(shard: &Daemon, spokes: &[Arc<Spoke>]) -> usize {
    // A shard's time may be a little behind ours, and nothing has changed yet.
    let since = Timestamp::now() - Duration::from_secs(1);
    let mut cluster = spokes[0].clusters().remove(0);
    for _ in 0..2 {
        flip(&spokes[0], &mut cluster);
    }
    await_written(shard, spokes, "before-the-load");
    let events: usize = events_by_cluster(shard, since).values().sum();
    assert!(
        events > 0 && events.is_multiple_of(2),
        "{events} events for two flips"
    );
    events / 2
}

/// Flips the clusters in turn, from all spokes evenly. Returns how often, by `spoke/namespace/name`.
fn send_updates(spokes: &[Arc<Spoke>], per_second: usize) -> HashMap<String, usize> {
    let mut clusters: Vec<_> = spokes.iter().map(|spoke| spoke.clusters()).collect();
    let began = Instant::now();
    let mut updates = HashMap::new();
    for sent in 0..per_second * DURATION.as_secs() as usize {
        sleep(
            Duration::from_secs_f64(sent as f64 / per_second as f64)
                .saturating_sub(began.elapsed()),
        );
        let round = sent / spokes.len();
        let index = sent % spokes.len();
        let spoke = &spokes[index];
        let cluster = &mut clusters[index][round % CLUSTERS_PER_SPOKE];
        flip(spoke, cluster);
        *updates
            .entry(format!(
                "{}/{}/{}",
                spoke.name(),
                cluster.namespace(),
                cluster.name()
            ))
            .or_default() += 1;
    }
    updates
}

/// Creates a cluster on each spoke. A watch keeps its order, so once those events are served, all earlier ones are.
fn await_written(shard: &Daemon, spokes: &[Arc<Spoke>], name: &str) {
    for spoke in spokes {
        spoke.put_json(Resource::HOSTED_CLUSTERS, objects::cluster("markers", name));
    }
    eventually("all events are written", || {
        // A list has a warning while any shard is behind.
        let reply = shard.get(&format!(
            "/api/v1/events?hostedcluster={name}&change=created&limit=10000"
        ));
        let page = reply.json();
        reply.status == 200
            && page["warnings"].is_null()
            && page["items"].as_array().unwrap().len() >= spokes.len()
    });
}

/// How many changes of conditions and health the API serves, by `spoke/namespace/name`.
fn events_by_cluster(shard: &Daemon, since: Timestamp) -> HashMap<String, usize> {
    let list = format!(
        "/api/v1/events?kind=HostedCluster&change=condition,health&since={since}&limit=10000"
    );
    let mut counts = HashMap::new();
    let mut next = Some(String::new());
    while let Some(token) = next {
        let page = shard.json(&format!("{list}&continue={token}"));
        for event in page["items"].as_array().unwrap() {
            let cluster = ["spoke", "namespace", "name"]
                .map(|field| event[field].as_str().unwrap())
                .join("/");
            *counts.entry(cluster).or_default() += 1;
        }
        next = page["continue"].as_str().map(str::to_owned);
    }
    counts
}
