//! Side by side with kube-state-metrics, on a real API server with 100 clusters and 200 pools.

use std::{net::SocketAddr, path::Path, thread::sleep, time::Duration};

use fleetwatch::sim::{Resource, Simulator, Spoke};
use serde_json::json;

use crate::{
    peer, row, scrape,
    support::{
        ApiServer, Daemon, Http, Mode, Process, Relay, Scratch, eventually, get, kubeconfig,
    },
    usage::Usage,
};

const EVENTS: u32 = 500;
const SCRAPES: u32 = 200;
const FLAGS: &[&str] = &["--condition-metrics=all"];

/// A process that is measured, with the relay through which it reaches the API server.
struct Watcher {
    usage: Usage,
    address: SocketAddr,
    relay: Relay,
}

/// fleetwatch, and the peer if there is one.
struct Pair(Watcher, Option<Watcher>);

impl Pair {
    fn each<T>(&self, measure: impl Fn(&Watcher) -> T) -> (T, Option<T>) {
        (measure(&self.0), self.1.as_ref().map(measure))
    }

    fn set(&mut self, mode: Mode) {
        for watcher in [&mut self.0].into_iter().chain(&mut self.1) {
            watcher.relay.set(mode);
        }
    }

    /// By how much `read` grows for each while `act` runs.
    fn growth(
        &mut self,
        read: impl Fn(&Watcher) -> f64,
        act: impl FnOnce(&mut Self),
    ) -> (f64, Option<f64>) {
        let before = self.each(&read);
        act(self);
        let after = self.each(&read);
        (
            after.0 - before.0,
            after.1.zip(before.1).map(|(after, before)| after - before),
        )
    }
}

/// A row whose target is a multiple of the peer's figure.
fn compare(
    what: &str,
    (ours, theirs): (f64, Option<f64>),
    unit: &str,
    (target, times): (&str, f64),
) {
    let shown = |figure: f64| format!("{figure:.0} {unit}");
    row(
        what,
        shown(ours),
        theirs.map(shown),
        target,
        theirs.map(|theirs| ours <= theirs * times),
    );
}

pub fn measure(peer: Option<&Path>) {
    let server = ApiServer::start();
    let simulator = Simulator::start().unwrap();
    let files = Scratch::new();
    let spoke = simulator.populate(1, 100, 1).remove(0);
    for resource in [Resource::HOSTED_CLUSTERS, Resource::NODE_POOLS] {
        let sizes: Vec<_> = spoke
            .objects(resource)
            .iter()
            .map(|object| server.apply(object).to_string().len())
            .collect();
        eprintln!(
            "stored {} objects of {} bytes on average",
            sizes.len(),
            sizes.iter().sum::<usize>() / sizes.len()
        );
    }
    let (_peer, theirs) = peer
        .map(|binary| start_peer(binary, &server, &files))
        .unzip();
    memory(&server, theirs.as_ref());

    let (daemon, ours) = start(&server, &[]);
    let mut pair = Pair(ours, theirs);
    bytes(&mut pair);
    scrapes(&pair);
    events(&mut pair, &server, &spoke);
    assert_eq!(
        daemon.metrics().sum("spoke_events_total", &[]),
        f64::from(2 * EVENTS)
    );
    drop(daemon);

    // It must still be live when the burst has been written, or it would list again.
    let (daemon, ours) = start(&server, &["--stale-after=10m"]);
    pair.0 = ours;
    burst(
        &mut pair,
        "In a burst of 500, one that changes its health",
        || change_health(&server, &spoke, 2),
    );
    burst(
        &mut pair,
        "In a burst of 500, one that changes nothing shown",
        || change_nothing_shown(&server, &spoke, 2000),
    );
    assert_eq!(
        daemon.metrics().sum("spoke_events_total", &[]),
        f64::from(2 * EVENTS)
    );
}

fn through_relay(server: &ApiServer) -> (Relay, String) {
    let relay = Relay::to(server.port);
    let config = kubeconfig(&[(
        "east-1",
        server.authority.cluster(&relay.url()),
        json!({"token": "admin-token"}),
    )]);
    (relay, config)
}

fn start(server: &ApiServer, flags: &[&str]) -> (Daemon, Watcher) {
    let (relay, config) = through_relay(server);
    let daemon = Daemon::watching(&config, &[FLAGS, flags].concat()).ready();
    let watcher = Watcher {
        usage: Usage(daemon.pid()),
        address: daemon.address,
        relay,
    };
    (daemon, watcher)
}

fn start_peer(binary: &Path, server: &ApiServer, files: &Scratch) -> (Process, Watcher) {
    let (relay, config) = through_relay(server);
    let (process, address) = peer::start(binary, &files.write("kubeconfig", config));
    eventually("the peer has every object", || {
        Http::new().is_ok(&format!("http://{address}/metrics")) && series(address) >= 6000
    });
    let watcher = Watcher {
        usage: Usage(process.pid()),
        address,
        relay,
    };
    (process, watcher)
}

fn bytes(pair: &mut Pair) {
    let kilobytes = |watcher: &Watcher| watcher.relay.received() as f64 / 1e3;
    sleep(Duration::from_secs(2));
    compare(
        "Bytes from a spoke for a first list",
        pair.each(kilobytes),
        "KB",
        ("the peer's", 1.0),
    );
    let reset = pair.growth(kilobytes, |pair| {
        pair.set(Mode::Refuse);
        pair.set(Mode::Pass);
        sleep(Duration::from_secs(5));
    });
    assert!(
        reset.0 > 0.0 && reset.1 != Some(0.0),
        "a watcher has not resumed"
    );
    compare(
        "Bytes in the 5 s after one reset",
        reset,
        "KB",
        ("3 times the peer's", 3.0),
    );
}

fn scrapes(pair: &Pair) {
    let each_series = |Watcher { usage, address, .. }: &Watcher, encoding| {
        let series = series(*address);
        let before = usage.cpu();
        {
            for _ in 0..SCRAPES {
                scrape(*address, encoding);
            }
        };
        (usage.cpu() - before).as_secs_f64() * 1e9 / f64::from(SCRAPES) / series as f64
    };
    let plain = pair.each(|watcher| each_series(watcher, "identity"));
    compare(
        "CPU for a scraped series, plain",
        plain,
        "ns",
        ("1/3 of the peer's", 1.0 / 3.0),
    );
    compare(
        "The same, gzipped",
        (each_series(&pair.0, "gzip"), plain.1),
        "ns",
        ("the peer's plain", 1.0),
    );
}

/// All the CPU that a process has used, timers and idling included, as a share for each of the events.
fn micros_per_event(watcher: &Watcher) -> f64 {
    watcher.usage.cpu().as_secs_f64() * 1e6 / f64::from(EVENTS)
}

fn change_health(server: &ApiServer, spoke: &Spoke, seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    for _ in 0..EVENTS {
        let changed = spoke.churn(&mut rng).unwrap();
        server.set_status(
            &spoke
                .object(
                    Resource::HOSTED_CLUSTERS,
                    changed.namespace(),
                    changed.name(),
                )
                .unwrap(),
        );
    }
}

fn change_nothing_shown(server: &ApiServer, spoke: &Spoke, first_generation: u32) {
    let clusters = spoke.objects(Resource::HOSTED_CLUSTERS);
    for (generation, cluster) in
        (first_generation..first_generation + EVENTS).zip(clusters.iter().cycle())
    {
        let mut cluster = cluster.clone();
        cluster["status"]["conditions"][0]["observedGeneration"] = generation.into();
        server.set_status(&cluster);
    }
}

fn events(pair: &mut Pair, server: &ApiServer, spoke: &Spoke) {
    let mut measure = |what, write: &dyn Fn()| {
        let cpu = pair.growth(micros_per_event, |_| {
            write();
            // Until the history has them too.
            sleep(Duration::from_millis(1100));
        });
        compare(what, cpu, "µs", ("1/10 of the peer's", 0.1));
    };
    measure(
        "CPU for a cluster event that changes its health, one at a time",
        &|| change_health(server, spoke, 1),
    );
    measure("The same, for one that changes nothing shown", &|| {
        change_nothing_shown(server, spoke, 1000);
    });
}

/// The events are written while the server cannot be reached, so the watch that resumes gets them all at once.
fn burst(pair: &mut Pair, what: &str, write: impl FnOnce()) {
    pair.set(Mode::Refuse);
    write();
    let cpu = (catch_up(&mut pair.0), pair.1.as_mut().map(catch_up));
    compare(what, cpu, "µs", ("1/40 of the peer's", 1.0 / 40.0));
}

/// The CPU for each event, from the end of the watcher's backoff until nothing more arrives.
fn catch_up(watcher: &mut Watcher) -> f64 {
    let accepted = watcher.relay.accepted();
    let mut received = 0;
    let mut before = micros_per_event(watcher);
    watcher.relay.set(Mode::Pass);
    while watcher.relay.accepted() == accepted {
        before = micros_per_event(watcher);
        sleep(Duration::from_millis(1));
    }
    while std::mem::replace(&mut received, watcher.relay.received()) != received {
        sleep(Duration::from_millis(400));
    }
    micros_per_event(watcher) - before
}

/// Fifty contexts on one server are fifty spokes, each with its own connections and objects. Their names are stored once.
fn memory(server: &ApiServer, theirs: Option<&Watcher>) {
    let names: Vec<_> = (1..=50).map(|number| format!("east-{number}")).collect();
    let daemon = Daemon::watching(
        &server.kubeconfig(&names.iter().map(String::as_str).collect::<Vec<_>>()),
        FLAGS,
    )
    .ready();
    eventually("every spoke is live", || {
        daemon.json("/api/v1/fleet")["complete"] == true
    });
    let after_scrapes = |usage: Usage, address| {
        {
            for _ in 0..10 {
                scrape(address, "gzip");
            }
        };
        (usage.memory(), usage.files(), usage.peak())
    };
    let ours = after_scrapes(Usage(daemon.pid()), daemon.address);
    let shown = |(memory, files, peak)| {
        format!("{memory:.0} MB, of which {files:.0} MB are files; peak {peak:.0} MB")
    };
    let theirs =
        theirs.map(|peer| shown(after_scrapes(peer.usage, peer.address)) + " for one spoke");
    row(
        "Memory, 50 real spokes of 100 clusters, after scrapes",
        shown(ours),
        theirs,
        "33 MB",
        ours.0 <= 33.0,
    );
}

fn series(address: SocketAddr) -> usize {
    get(&format!("http://{address}/metrics"))
        .text()
        .lines()
        .filter(|line| !line.starts_with('#'))
        .count()
}
