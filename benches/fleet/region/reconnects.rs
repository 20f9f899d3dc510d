//! Every spoke's watches break at once, 300 ms away.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use super::{expire_all, losses, simulator, start};
use crate::row;

pub fn measure() {
    let simulator = simulator(80);
    let spokes = simulator.spokes();
    spokes.iter().for_each(|spoke| spoke.set_latency(Duration::from_millis(300)));
    let daemon = start(&simulator, &[]);

    let lists = || spokes.iter().map(|spoke| spoke.requests().lists).sum::<u64>();
    let before = lists();
    spokes.iter().for_each(|spoke| spoke.disconnect());
    // Past --stale-after, so that any spoke that did not resume is lost.
    sleep(Duration::from_secs(35));
    let (lists, gaps, lost) = (lists() - before, daemon.items("/api/v1/events?change=gap").len(), losses(&daemon));
    let result = format!("{lists} lists, {gaps} gaps, {lost} spokes lost");
    row("All watches are reset, at 300 ms of latency", result, None, "none of each", (lists, gaps, lost) == (0, 0, 0));

    let began = Instant::now();
    expire_all(&daemon, &spokes);
    let (seconds, lost) = (began.elapsed().as_secs_f64(), losses(&daemon) - lost);
    let result = format!("listed again in {seconds:.1} s, {lost} spokes lost");
    row("All watches get a 410, at 300 ms of latency", result, None, "no spoke lost", lost == 0);
}
