//! How soon an event is served, at 10,000 clusters and 1,000 events a second, while being scraped.
//!
//! The clock starts before the simulator sends the event and stops when a reply that shows it has been read, so the
//! figure includes both trips over loopback.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread::{self, sleep},
    time::{Duration, Instant},
};

use fleetwatch::sim::{ClusterPhase, Simulator};

use crate::{p99, row, scrape, support::Daemon};

const SAMPLES: usize = 2000;

pub fn measure() {
    let simulator = Simulator::start().unwrap();
    let spokes = simulator.populate(100, 100, 1);
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    let (timed, busy) = spokes.split_first().unwrap();
    let done = AtomicBool::new(false);
    let began = Instant::now();
    let samples = thread::scope(|scope| {
        scope.spawn(|| {
            let mut rng = fastrand::Rng::with_seed(1);
            for sent in (1..).take_while(|_| !done.load(Relaxed)) {
                busy[rng.usize(..busy.len())].churn(&mut rng);
                sleep(Duration::from_millis(sent).saturating_sub(began.elapsed()));
            }
        });
        scope.spawn(|| {
            while !done.load(Relaxed) {
                scrape(daemon.address, "gzip");
                sleep(Duration::from_secs(1));
            }
        });
        let mut rng = fastrand::Rng::with_seed(2);
        let sample = |_| {
            sleep(Duration::from_millis(10));
            let sent = Instant::now();
            let cluster = timed.churn(&mut rng).unwrap();
            let path = format!(
                "{}/{}/{}",
                timed.name(),
                cluster.namespace(),
                cluster.name()
            );
            while (daemon.cluster(&path)["health"] == "healthy")
                != (cluster.phase() == ClusterPhase::Ready)
            {
                assert!(
                    sent.elapsed() < Duration::from_secs(10),
                    "{path} never changed"
                );
            }
            sent.elapsed()
        };
        let samples = (0..SAMPLES).map(sample).collect();
        done.store(true, Relaxed);
        samples
    });
    let rate = daemon.metrics().sum("spoke_events_total", &[]) / began.elapsed().as_secs_f64();
    let p99 = p99(samples);
    let what = "From an event to its being served, at 10,000 clusters, scraped each second, p99";
    row(
        what,
        format!("{p99:.1} ms at {rate:.0} events a second"),
        None,
        "10 ms at 1,000",
        p99 < 10.0 && rate >= 1000.0,
    );
}
