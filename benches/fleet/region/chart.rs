//! The region as the chart installs it: three shards with two copies and a state directory each, 20 open pages, and a
//! Prometheus with the shipped rules.

use std::{
    thread::{self, sleep},
    time::{Duration, Instant},
};

use serde_json::json;

use super::{SPOKES, page, simulator};
use crate::{
    row,
    support::{Daemon, Prometheus, Shards, get},
    usage::Usage,
};

const CLUSTERS_PER_SPOKE: usize = 80;
const PAGES: usize = 20;
const CHANGES_A_SECOND: u32 = 5;
/// For the pages to load, and for Prometheus to scrape each shard.
const WARM_UP: Duration = Duration::from_secs(35);
const SPAN: Duration = Duration::from_mins(1);

pub fn measure() {
    let simulator = simulator(CLUSTERS_PER_SPOKE);
    let fleet = Shards::new(&simulator.kubeconfig(), &["--copies=2", "--handover=0s"]);
    let spokes = simulator.spokes();
    let shards = [0, 1, 2].map(|index| {
        let state = fleet.files.join(&format!("state-{index}"));
        let mut command = fleet.command(index, &simulator.kubeconfig());
        Daemon::spawn(command.args([
            "--index",
            &index.to_string(),
            "--totals=3",
            "--state-dir",
            &state,
        ]))
        .ready()
    });
    fleet.settle(&shards, SPOKES);
    let addresses = shards.each_ref().map(|shard| shard.address);
    let prometheus = Prometheus::with_config(&json!({
        "global": {"scrape_interval": "30s", "evaluation_interval": "30s"},
        "rule_files": [concat!(env!("CARGO_MANIFEST_DIR"), "/charts/fleetwatch/rules/fleetwatch.yaml")],
        "scrape_configs": [{"job_name": "fleetwatch", "honor_labels": true, "static_configs": [{"targets": addresses}]}],
    }));
    let usages = shards.each_ref().map(|shard| Usage(shard.pid()));
    let began = Instant::now();
    let end = began + 2 * (WARM_UP + SPAN);
    thread::scope(|scope| {
        // The same seed picks the same cluster, which repairs its fault half a minute later.
        scope.spawn(|| {
            let mut rng = fastrand::Rng::with_seed(1);
            let mut seeds = Vec::new();
            for sent in (0..).take_while(|_| Instant::now() < end) {
                let is_repair = sent % 2 == 1 && seeds.len() > 15 * CHANGES_A_SECOND as usize;
                let seed = if is_repair {
                    seeds.remove(0)
                } else {
                    *seeds.push_mut(rng.u64(..))
                };
                spokes[seed as usize % spokes.len()].churn(&mut fastrand::Rng::with_seed(seed));
                sleep(
                    (Duration::from_secs(sent) / CHANGES_A_SECOND).saturating_sub(began.elapsed()),
                );
            }
        });
        report(
            "The chart's three shards, each with 10,700 clusters",
            usages,
        );
        rules(&prometheus);
        for number in 0..PAGES {
            scope.spawn(move || {
                sleep(Duration::from_secs(number as u64));
                page::keep_open(addresses[number % addresses.len()], end);
            });
        }
        report("The same, with 20 open pages", usages);
    });
}

fn report(what: &str, usages: [Usage; 3]) {
    sleep(WARM_UP);
    let before = usages.map(Usage::cpu);
    sleep(SPAN);
    let millicores = [0, 1, 2].map(|at| {
        usages[at]
            .cpu()
            .saturating_sub(before[at])
            .div_duration_f64(SPAN)
            * 1e3
    });
    let [cpu, memory, peak] = [
        millicores,
        usages.map(Usage::memory),
        usages.map(Usage::peak),
    ]
    .map(|each| each.map(|figure| format!("{figure:.0}")).join(", "));
    row(
        what,
        format!("{cpu} millicores; {memory} MB, peak {peak} MB"),
        None,
        "",
        None,
    );
}

/// Prometheus's own time for the latest evaluation of each group.
fn rules(prometheus: &Prometheus) {
    assert_eq!(
        prometheus.value("count(hostedcluster:fleetwatch_health:max)"),
        Some((SPOKES * CLUSTERS_PER_SPOKE) as f64)
    );
    let rules = get(&format!("{}/api/v1/rules", prometheus.url)).ok().json();
    let groups = rules["data"]["groups"].as_array().unwrap().iter();
    let seconds: f64 = groups
        .map(|group| group["evaluationTime"].as_f64().unwrap())
        .sum();
    let scaled = seconds * 10_000.0 / (SPOKES * CLUSTERS_PER_SPOKE) as f64;
    let result = format!("{seconds:.2} s, or {scaled:.2} s for 10,000 clusters");
    row(
        "One evaluation of the shipped rules",
        result,
        None,
        "0.3 s for 10,000",
        scaled <= 0.3,
    );
}
