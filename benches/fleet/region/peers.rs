//! What event streams, and a peer that hangs, cost three shards with two copies.

use std::{
    fs, io,
    net::Shutdown,
    sync::Arc,
    thread::{self, sleep},
    time::{Duration, Instant},
};

use fleetwatch::sim::Spoke;

use super::{request, simulator, start_shards};
use crate::{row, support::Daemon, usage::Usage};

const STREAMS: usize = 20;
/// Five rounds of watches.
const SPAN: Duration = Duration::from_secs(45);

pub fn measure() {
    let simulator = simulator(80);
    let (_fleet, shards) = start_shards(&simulator);
    let spokes = simulator.spokes();
    for changes_a_second in [0, 50] {
        let (without, _) = cost(&shards, &spokes, changes_a_second);
        let streams: Vec<_> = (0..STREAMS)
            .map(|at| request(shards[at % 3].address, "/api/v1/events/stream", "identity"))
            .collect();
        let (with, bytes) = thread::scope(|scope| {
            for mut stream in &streams {
                scope.spawn(move || io::copy(&mut stream, &mut io::sink()));
            }
            let cost = cost(&shards, &spokes, changes_a_second);
            for stream in &streams {
                stream.shutdown(Shutdown::Both).unwrap();
            }
            cost
        });
        let added = with
            .iter()
            .zip(without)
            .map(|(with, without)| with - without)
            .fold(0.0, f64::max);
        let what = format!(
            "CPU that 20 streams add to the busiest of three shards, at {changes_a_second} changes a second"
        );
        let base = without.into_iter().fold(0.0, f64::max);
        row(
            &what,
            format!("{added:.1}m, to {base:.0}m"),
            None,
            "10m",
            added < 10.0,
        );
        if changes_a_second == 0 {
            let what = "All traffic meanwhile, the watches' included";
            row(
                what,
                format!("{:.0} KB/s", bytes / 1e3),
                None,
                "570 KB/s",
                bytes < 570e3,
            );
        }
    }
    hung_peer(&shards);
}

fn hung_peer(shards: &[Daemon; 3]) {
    shards[2].signal("STOP");
    let address = shards[0].address;
    let began = Instant::now();
    let lists = [(); 100].map(|()| request(address, "/api/v1/hostedclusters?limit=1", "identity"));
    for mut list in lists {
        io::copy(&mut list, &mut io::sink()).unwrap();
    }
    let seconds = began.elapsed().as_secs_f64();
    shards[2].signal("CONT");
    row(
        "The slowest of 100 lists at once, as a peer hangs",
        format!("{seconds:.1} s"),
        None,
        "2.5 s",
        seconds < 2.5,
    );
}

/// Each shard's CPU in millicores, and the bytes a second on loopback.
fn cost(shards: &[Daemon; 3], spokes: &[Arc<Spoke>], changes_a_second: u32) -> ([f64; 3], f64) {
    let cpu = || shards.each_ref().map(|shard| Usage(shard.pid()).cpu());
    let cpu_before = cpu();
    let bytes_before = loopback_bytes();
    let began = Instant::now();
    let mut rng = fastrand::Rng::new();
    for sent in 1..=changes_a_second * SPAN.as_secs() as u32 {
        spokes[rng.usize(..spokes.len())].churn(&mut rng);
        sleep(
            (Duration::from_secs(sent.into()) / changes_a_second).saturating_sub(began.elapsed()),
        );
    }
    sleep(SPAN.saturating_sub(began.elapsed()));
    let cpu_after = cpu();
    let span = began.elapsed();
    let millicores = [0, 1, 2].map(|at| {
        cpu_after[at]
            .saturating_sub(cpu_before[at])
            .div_duration_f64(span)
            * 1e3
    });
    (
        millicores,
        (loopback_bytes() - bytes_before) / span.as_secs_f64(),
    )
}

fn loopback_bytes() -> f64 {
    let devices = fs::read_to_string("/proc/net/dev").unwrap();
    let loopback = devices
        .lines()
        .find_map(|line| line.trim().strip_prefix("lo:"))
        .unwrap();
    loopback.split_whitespace().next().unwrap().parse().unwrap()
}
