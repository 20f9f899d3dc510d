//! One shard on 1,000 simulated spokes of 100 clusters and 200 pools each, with default flags.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use fleetwatch::sim::Simulator;

use crate::{
    p99, row, scrape,
    support::{Daemon, eventually},
    usage::Usage,
};

/// Long enough to take in the periodic check for a restored etcd.
const QUIET: Duration = Duration::from_mins(2);

struct Fleet {
    daemon: Daemon,
    simulator: Simulator,
    usage: Usage,
    sync_seconds: f64,
    memory: f64,
}

impl Fleet {
    fn start(spokes: usize) -> Self {
        let simulator = Simulator::start().unwrap();
        let mut rng = fastrand::Rng::with_seed(1);
        // Three clusters in a hundred have a fault, each with a message of its own.
        for spoke in simulator.populate(spokes, 100, 1) {
            for _ in 0..3 {
                spoke.churn(&mut rng);
            }
        }
        let began = Instant::now();
        let daemon = Daemon::simulated(&simulator, &[]).ready();
        eventually("every spoke is live", || {
            daemon.json("/api/v1/fleet")["complete"] == true
        });
        let sync_seconds = began.elapsed().as_secs_f64();
        let usage = Usage(daemon.pid());
        for _ in 0..3 {
            scrape(daemon.address, "gzip");
        }
        Self {
            daemon,
            simulator,
            usage,
            sync_seconds,
            memory: usage.memory(),
        }
    }

    fn p99(&self, paths: &[&str]) -> f64 {
        let time = |path: &str| {
            let began = Instant::now();
            self.daemon.get(path).ok();
            began.elapsed()
        };
        let each = paths
            .iter()
            .map(|path| (path, p99((0..200).map(|_| time(path)).collect())));
        each.inspect(|(path, p99)| eprintln!("{path}: {p99:.1} ms"))
            .map(|(_, p99)| p99)
            .fold(0.0, f64::max)
    }
}

pub fn measure() {
    let tenth = Fleet::start(100);
    let tenth = (tenth.memory, tenth.sync_seconds, drop(tenth));
    let fleet = Fleet::start(1000);
    let Fleet {
        usage,
        memory,
        sync_seconds,
        ..
    } = fleet;
    row(
        "Memory, 1,000 spokes, 100,000 clusters, 200,000 pools",
        format!("{memory:.0} MB"),
        None,
        "300 MB",
        memory <= 300.0,
    );
    let times_memory = memory / tenth.0;
    let times_sync = sync_seconds / tenth.1;
    let said = format!(
        "{times_memory:.1} times {:.0} MB; {times_sync:.1} times {:.1} s",
        tenth.0, tenth.1
    );
    row(
        "Its memory and sync time against a tenth of that fleet",
        said,
        None,
        "ten times at most",
        times_memory.max(times_sync) <= 10.0,
    );

    usage.reset_peak();
    let before = usage.memory();
    let size = scrape(fleet.daemon.address, "identity");
    let grew = usage.peak() - before;
    row(
        "Memory that one scrape of it adds",
        format!("{grew:.1} MB for a reply of {size:.0} MB"),
        None,
        "no copy of the reply",
        grew < size / 10.0,
    );

    let summary = fleet.p99(&["/api/v1/fleet"]);
    row(
        "`/api/v1/fleet` at 100,000 clusters, p99",
        format!("{summary:.1} ms"),
        None,
        "10 ms",
        summary < 10.0,
    );
    // Filters that match little or nothing are the slowest, as every object has to be looked at.
    let filters = [
        "health=unavailable,degraded",
        "q=no-such-name",
        "id=none",
        "version=none",
        "stuck=true",
        "cause=None",
        "condition=Available=Unknown",
    ];
    let paths = filters.map(|filter| format!("/api/v1/hostedclusters?{filter}"));
    let page = fleet.p99(&paths.each_ref().map(String::as_str));
    row(
        "A filtered page at 100,000 clusters, p99 of the slowest of seven filters",
        format!("{page:.1} ms"),
        None,
        "50 ms",
        page < 50.0,
    );

    let groups = ["region,version", "label:customer,health", "spoke,minor"]
        .map(|by| format!("/api/v1/groups?by={by}"));
    let grouping = fleet.p99(&groups.each_ref().map(String::as_str));
    row(
        "A grouping by two keys there, p99 of the slowest of three",
        format!("{grouping:.1} ms"),
        None,
        "25 ms",
        grouping < 25.0,
    );
    let selections = [
        "labelSelector=customer=anvil",
        "labelSelector=customer+in+(anvil,kiln)&where=region=eastus&where=fips=true&where=size=large",
        "labelSelector=customer=nobody",
        "where=region=nowhere",
    ];
    let selected = fleet.p99(
        &selections
            .map(|selection| format!("/api/v1/hostedclusters?{selection}"))
            .each_ref()
            .map(String::as_str),
    );
    row(
        "A page selected by labels and attributes there, p99 of the slowest of four",
        format!("{selected:.1} ms"),
        None,
        "25 ms",
        selected < 25.0,
    );

    let before = usage.cpu();
    sleep(QUIET);
    let percent = (usage.cpu() - before).div_duration_f64(QUIET) * 100.0;
    row(
        "1,000 quiet spokes",
        format!("{percent:.1}% of a core"),
        None,
        "3%",
        percent < 3.0,
    );

    usage.reset_peak();
    let steady = usage.memory();
    crate::region::expire_all(&fleet.daemon, &fleet.simulator.spokes());
    let times = usage.peak() / steady;
    row(
        "All spokes are listed again at once",
        format!("peak memory {times:.2} times steady"),
        None,
        "1.5 times",
        times < 1.5,
    );
}
