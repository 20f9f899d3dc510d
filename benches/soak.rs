//! Ten minutes of churn and faults, for two fleets of three shards: one with state directories and one with PostgreSQL.
//! Fails unless memory, tasks and file descriptors stay flat. Linux only.

#[path = "../tests/support/mod.rs"]
mod support;
#[path = "support/mod.rs"]
mod usage;

use std::{
    sync::Arc,
    thread::sleep,
    time::{Duration, Instant},
};

use clap::Parser;
use fastrand::Rng;
use fleetwatch::sim::{Fault, Platform, Resource, Simulator, Spoke, Target};
use support::{Daemon, Postgres, Shards, eventually};
use usage::Usage;

const FAULTS: [Fault; 9] = [
    Fault::Hang,
    Fault::Status(401),
    Fault::Status(410),
    Fault::Status(500),
    Fault::RetryAfter(429, 1),
    Fault::ErrorEvent(410),
    Fault::Empty,
    Fault::Truncated,
    Fault::GzipBomb,
];

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(4..))]
    minutes: u32,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

const SPOKES: usize = 50;
const STORES: [&str; 2] = ["SQLite", "PostgreSQL"];
const MEASURED: [&str; 3] = ["memory", "tasks", "file descriptors"];

fn main() {
    let minutes = Options::parse().minutes;
    let simulator = Simulator::start().unwrap();
    let postgres = Postgres::start();
    let spokes = simulator.populate(SPOKES, 60, 1);
    let url = postgres.create_database("soak");
    let fleets = [start(&simulator, None), start(&simulator, Some(&url))];
    let shards = || fleets.iter().flat_map(|(_, shards)| shards);
    let mut rng = Rng::with_seed(1);
    println!("| minute | store | memory, MB | tasks | file descriptors | events | failures |");
    println!("{}|", "| --- ".repeat(7));
    let sample_all = |minute| {
        let began = Instant::now();
        let mut readers = shards().cycle();
        while began.elapsed() < Duration::from_secs(50) {
            disturb(&spokes, &mut rng);
            let reader = readers.next().unwrap();
            for path in [
                "/metrics",
                "/api/v1/hostedclusters?health=unknown",
                "/api/v1/events?limit=100&order=newest",
            ] {
                reader.get(path).ok();
            }
        }
        // Counted at rest, so that the samples can be compared.
        for spoke in &spokes {
            spoke.heal();
        }
        sleep(Duration::from_secs(10));
        eventually("every spoke is live", || {
            shards().all(|shard| shard.json("/api/v1/fleet")["complete"] == true)
        });
        [0, 1].map(|at| sample(minute, STORES[at], &fleets[at].1))
    };
    let samples: Vec<_> = (1..=minutes).map(sample_all).collect();
    // The first half lets the bounded history fill.
    let halfway = samples[samples.len() / 2 - 1];
    let last = samples[samples.len() - 1];
    for (store, (halfway, last)) in STORES.into_iter().zip(halfway.into_iter().zip(last)) {
        for (what, (halfway, last)) in MEASURED.into_iter().zip(halfway.into_iter().zip(last)) {
            assert!(
                last <= halfway * 1.1,
                "with {store}, {what} grew from {halfway} to {last}"
            );
        }
    }
    println!("\nMemory, tasks and file descriptors stayed flat.");
}

/// Three shards with two copies. Without a database, each has a state directory.
fn start(simulator: &Simulator, database_url: Option<&str>) -> (Shards, [Daemon; 3]) {
    let fleet = Shards::new(
        &simulator.kubeconfig(),
        &[
            "--stale-after=6s",
            "--copies=2",
            "--handover=0s",
            "--totals=3",
        ],
    );
    let shards = [0, 1, 2].map(|index| {
        let directory = fleet.files.join(&format!("state-{index}"));
        let store = database_url.map_or(["--state-dir", &directory], |url| ["--database-url", url]);
        Daemon::spawn(
            fleet
                .command(index, &simulator.kubeconfig())
                .arg(format!("--index={index}"))
                .args(store),
        )
        .ready()
    });
    fleet.settle(&shards, SPOKES);
    (fleet, shards)
}

/// Prints the sums over one fleet's shards, and returns those of [`MEASURED`].
fn sample(minute: u32, store: &str, shards: &[Daemon; 3]) -> [f64; 3] {
    let metrics = shards.each_ref().map(Daemon::metrics);
    let usages = shards.each_ref().map(|shard| Usage(shard.pid()));
    let sum = |name| {
        metrics
            .iter()
            .map(|metrics| metrics.sum(name, &[]))
            .sum::<f64>()
    };
    let [tasks, events, failures] = ["tasks", "spoke_events_total", "spoke_errors_total"].map(sum);
    let memory: f64 = usages.into_iter().map(Usage::memory).sum();
    let files: usize = usages.into_iter().map(Usage::file_descriptors).sum();
    println!("| {minute} | {store} | {memory:.0} | {tasks} | {files} | {events} | {failures} |");
    [memory, tasks, files as f64]
}

/// One second of trouble: 200 changes, five clusters replaced by new ones, a fault, a repair and a broken connection.
fn disturb(spokes: &[Arc<Spoke>], rng: &mut Rng) {
    let any = |rng: &mut Rng| &spokes[rng.usize(..spokes.len())];
    for _ in 0..200 {
        any(rng).churn(rng);
        sleep(Duration::from_millis(4));
    }
    for _ in 0..5 {
        let spoke = any(rng);
        let cluster = rng.choice(spoke.clusters()).unwrap();
        for pool in cluster.pools() {
            spoke.delete(Resource::NODE_POOLS, cluster.namespace(), pool.name());
        }
        spoke.delete(
            Resource::HOSTED_CLUSTERS,
            cluster.namespace(),
            cluster.name(),
        );
        spoke.populate(1, Platform::Azure, rng);
    }
    any(rng).inject(
        rng.choice([Target::All, Target::List, Target::Watch])
            .unwrap(),
        rng.choice(FAULTS).unwrap(),
    );
    for _ in 0..3 {
        any(rng).heal();
    }
    any(rng).disconnect();
}
