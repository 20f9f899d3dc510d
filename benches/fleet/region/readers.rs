//! Hundreds of readers at once, some greedy and some stalled.

use std::{
    io,
    thread::{self, sleep},
    time::{Duration, Instant},
};

use super::{losses, request, simulator, start, start_shards};
use crate::{row, support::Daemon, usage::Usage};

const READERS: usize = 200;

pub fn measure() {
    let simulator = simulator(80);
    for encoding in ["identity", "gzip"] {
        // A new process each time, so that memory that an earlier row freed hides nothing.
        stalled_lists(&start(&simulator, &[]), "one shard", encoding);
        stalled_lists(&start_shards(&simulator).1[0], "three shards", encoding);
    }
    scrapes(&start(&simulator, &[]));
}

fn scrapes(daemon: &Daemon) {
    let address = daemon.address;
    let began = Instant::now();
    let mut slowest = Duration::ZERO;
    thread::scope(|scope| {
        let scrape =
            move || io::copy(&mut request(address, "/metrics", "gzip"), &mut io::sink()).unwrap();
        let scrapes: Vec<_> = (0..READERS).map(|_| scope.spawn(scrape)).collect();
        while !scrapes
            .iter()
            .all(std::thread::ScopedJoinHandle::is_finished)
        {
            let sent = Instant::now();
            daemon.get("/healthz").ok();
            slowest = slowest.max(sent.elapsed());
            sleep(Duration::from_millis(50));
        }
        assert!(
            scrapes
                .into_iter()
                .all(|scrape| scrape.join().unwrap() > 1 << 20),
            "a scrape was refused"
        );
    });
    let millis = slowest.as_millis();
    let seconds = began.elapsed().as_secs();
    let lost = losses(daemon);
    let result = format!("{millis} ms at worst over {seconds} s, {lost} spokes lost");
    row(
        "`/healthz` during 200 gzip scrapes",
        result,
        None,
        "500 ms, no spoke lost",
        millis < 500 && lost == 0,
    );
}

fn stalled_lists(daemon: &Daemon, shape: &str, encoding: &str) {
    let usage = Usage(daemon.pid());
    usage.reset_peak();
    let before = usage.memory();
    let stalled = [(); READERS].map(|()| {
        request(
            daemon.address,
            "/api/v1/hostedclusters?limit=10000",
            encoding,
        )
    });
    // Until it has written all that the sockets take.
    loop {
        let cpu = usage.cpu();
        sleep(Duration::from_secs(1));
        if usage.cpu().saturating_sub(cpu) < Duration::from_millis(100) {
            break;
        }
    }
    let added = usage.peak() - before;
    drop(stalled);
    let what = format!("Memory that 200 stalled readers of `limit=10000` add: {shape}, {encoding}");
    row(
        &what,
        format!("{added:.0} MB"),
        None,
        "100 MB",
        added < 100.0,
    );
}
