//! Times at which many faults began.

use std::time::Duration;

use super::{
    MIN_MEMBERS,
    chance::{binomial_surprise, poisson_surprise},
};
use crate::model::Time;

/// The lengths of the windows that are tried.
const LENGTHS: [Duration; 6] = [
    Duration::from_secs(15),
    Duration::from_mins(1),
    Duration::from_mins(5),
    Duration::from_mins(15),
    Duration::from_hours(1),
    Duration::from_hours(6),
];
/// A longer window only sets recent failures apart from old ones. It is never a burst.
const LONGEST_BURST: Duration = Duration::from_mins(15);
/// Failures that began together longer ago than this are background by now.
const OLDEST_BURST: Duration = Duration::from_hours(24);
/// A burst must stand out from the time around it, which is this long, or twelve windows if that is longer.
pub const CONTEXT: Duration = Duration::from_hours(1);
/// It must also stand out from a fleet in which each object fails this often by every cause, which is a very noisy one.
const NOISY_INTERVAL: Duration = Duration::from_hours(5 * 24);

/// The window of one length in which the most faults began.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub from: Time,
    pub length: Duration,
    /// Zero or less if it is no burst.
    pub score: f64,
}

impl Window {
    pub fn until(self) -> Time {
        self.from + self.length
    }
}

/// `onsets` are those of the faults to explain, and `ended` those of recent faults that are over. Both are sorted.
pub fn busiest_windows(onsets: &[Time], ended: &[Time], population: f64, now: Time) -> Vec<Window> {
    let within = |times: &[Time], from: Time, until: Time| {
        times
            .partition_point(|&time| time <= until)
            .saturating_sub(times.partition_point(|&time| time < from)) as f64
    };
    let all_within = |from, until| within(onsets, from, until) + within(ended, from, until);
    let mut windows = Vec::new();
    for length in LENGTHS {
        let starts = onsets
            .iter()
            .map(|&from| (within(onsets, from, from + length) as usize, from));
        let Some((count, from)) = starts.max().filter(|&(count, _)| count >= MIN_MEMBERS) else {
            continue;
        };
        let count = count as f64;
        let until = from + length;
        let instant = Duration::from_millis(1);

        // The first fault only places the window, so the others are the evidence.
        let span = CONTEXT.max(length * 12);
        let end = (until + span / 2).min(now).max(until);
        let locally = binomial_surprise(
            count - 1.0,
            all_within(end - span, end) - 1.0,
            length.div_duration_f64(span),
        );
        let generally = poisson_surprise(
            count - 1.0,
            population * length.div_duration_f64(NOISY_INTERVAL),
        );
        let tries = (onsets.len() * LENGTHS.len()) as f64;

        // Most faults are soon repaired, so recent ones always outnumber old ones.
        // A burst must therefore stand out from the windows next to it too.
        let neighbours = all_within(from - length * 2, from - instant)
            .max(all_within(until + instant, until + length * 2));
        let is_burst =
            length <= LONGEST_BURST && now.since(until) < OLDEST_BURST && count >= 2.0 * neighbours;
        windows.push(Window {
            from,
            length,
            score: if is_burst {
                locally.min(generally) - tries.ln()
            } else {
                0.0
            },
        });
    }
    windows
}
