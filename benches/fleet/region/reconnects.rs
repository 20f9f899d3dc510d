//! Every spoke is 300 ms away. All are listed, and then their watches break at once.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use super::{expire_all, losses, simulator, start};
use crate::row;

pub fn measure() {
    let simulator = simulator(80);
    let spokes = simulator.spokes();
    for spoke in &spokes {
        spoke.set_latency(Duration::from_millis(300));
    }
    let began = Instant::now();
    let daemon = start(&simulator, &[]);
    let seconds = began.elapsed().as_secs_f64();
    row(
        "The first sync, at 300 ms of latency",
        format!("{seconds:.1} s"),
        None,
        "20 s",
        seconds < 20.0,
    );

    let lists = || {
        spokes
            .iter()
            .map(|spoke| spoke.requests().lists)
            .sum::<u64>()
    };
    let before = lists();
    for spoke in &spokes {
        spoke.disconnect();
    }
    // Past --stale-after, so that any spoke that did not resume is lost.
    sleep(Duration::from_secs(35));
    let lists = lists() - before;
    let gaps = daemon.items("/api/v1/events?change=gap").len();
    let lost = losses(&daemon);
    let result = format!("{lists} lists, {gaps} gaps, {lost} spokes lost");
    row(
        "All watches are reset, at 300 ms of latency",
        result,
        None,
        "none of each",
        (lists, gaps, lost) == (0, 0, 0),
    );

    let began = Instant::now();
    expire_all(&daemon, &spokes);
    let seconds = began.elapsed().as_secs_f64();
    let lost = losses(&daemon) - lost;
    let result = format!("listed again in {seconds:.1} s, {lost} spokes lost");
    row(
        "All watches get a 410, at 300 ms of latency",
        result,
        None,
        "no spoke lost",
        lost == 0,
    );
}
