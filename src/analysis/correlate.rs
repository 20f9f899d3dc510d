//! Finds what the objects that fail by one cause have in common: factors first, and then when their faults began.

use std::collections::BTreeSet;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use super::{
    MIN_MEMBERS, Population,
    burst::{self, Window},
    chance::is_fleet_wide,
    choose::{THRESHOLD, choose},
    factor::{Candidate, Candidates, Unexplained},
    pods,
};
use crate::{
    index::FailingObject,
    model::{Factor, Membership, Time},
};

/// A burst's chance is only an estimate, so a burst with no factor needs a higher score.
const BURST_THRESHOLD: f64 = 5.0;
/// Corrects the score for having tried several windows (multiple comparisons).
const WINDOW_PENALTY: f64 = 1.5;
/// Within a burst, a factor need only be more likely than none, if it has this share of the burst's faults.
const BURST_SHARE: f64 = 0.7;

pub struct Correlation {
    pub membership: Membership,
    /// Indexes into the objects.
    pub members: FixedBitSet,
}

/// `ended` has the sorted onsets of recent faults with this cause that are over.
///
/// The result is final only if `population` had every count that was asked of it.
pub fn correlate(
    objects: &[&FailingObject],
    ended: &[Time],
    population: &mut Population,
    now: Time,
) -> Vec<Correlation> {
    let misses = population.misses;
    let mut candidates = Candidates::new(objects, population);
    if objects.len() < MIN_MEMBERS || population.misses > misses {
        return Vec::new();
    }
    let mut rest = Unexplained::all(objects.len(), population.total);
    let chosen = choose(&mut candidates, &rest, population);

    let correlation =
        |factor: Factor, began_from, began_until: Option<Time>, members: FixedBitSet| {
            let factor = pods::sharpen(
                &factor,
                &members
                    .ones()
                    .map(|index| objects[index])
                    .collect::<Vec<_>>(),
            )
            .unwrap_or(factor);
            let began_until = began_until.filter(|_| factor.0.is_empty());
            Correlation {
                membership: Membership {
                    cause: objects[0].cause.clone(),
                    factor,
                    began_from,
                    began_until,
                    retained: BTreeSet::new(),
                },
                members,
            }
        };
    let mut found: Vec<_> = chosen
        .iter()
        .map(|candidate| correlation(candidate.factor.clone(), None, None, rest.take(candidate)))
        .collect();
    loop {
        let onsets = onsets(objects, &rest.failing);
        let by_cluster = rest
            .sample()
            .scaled(onsets.len() as f64 / rest.sample().failing);
        if onsets.len() >= MIN_MEMBERS && is_fleet_wide(by_cluster) {
            found.push(correlation(Factor::default(), None, None, rest.failing));
            return found;
        }
        let windows = burst::busiest_windows(&onsets, ended, rest.total, now);
        let within = |window: Window| {
            rest.failing
                .ones()
                .filter(|&index| (window.from..=window.until()).contains(&objects[index].began))
                .collect::<FixedBitSet>()
        };
        let by_window = windows.iter().filter_map(|&window| {
            let recent = rest.limited_to(within(window));
            Some((
                window,
                best_in_window(&mut candidates, &recent, window, population)?,
            ))
        });
        let by_factor = by_window.max_by(|(_, a), (_, b)| a.0.total_cmp(&b.0));
        let burst = windows
            .iter()
            .filter(|window| window.score > BURST_THRESHOLD)
            .max_by(|a, b| a.score.total_cmp(&b.score));
        if let Some((window, (_, mut candidate))) = by_factor {
            // Where the factor stands out only in that window, its older failures are not of this fault.
            let from =
                (candidates.score(&candidate, &rest) < 0.0).then(|| window.from - window.length);
            candidate.members = candidate
                .members
                .ones()
                .filter(|&index| Some(objects[index].began) >= from)
                .collect();
            found.push(correlation(
                candidate.factor.clone(),
                from,
                None,
                rest.take(&candidate),
            ));
        } else if let Some(&window) = burst {
            let members = within(window);
            rest.failing.difference_with(&members);
            found.push(correlation(
                Factor::default(),
                Some(window.from),
                Some(window.until()),
                members,
            ));
        } else {
            return found;
        }
    }
}

/// The best factor of the faults that began in a window, with its score, if the factor and the time together are enough.
fn best_in_window(
    candidates: &mut Candidates,
    recent: &Unexplained,
    window: Window,
    population: &mut Population,
) -> Option<(f64, Candidate)> {
    let by_itself = THRESHOLD + WINDOW_PENALTY;
    let needed = if window.score > 0.0 {
        (THRESHOLD - window.score).max(0.5)
    } else {
        by_itself
    };
    candidates.add_pairs(recent, needed, population);
    let &(score, best) = candidates.ranked(recent, needed).first()?;
    let share = best.members.intersection_count(&recent.failing) as f64 / recent.sample().failing;
    (score > by_itself || share >= BURST_SHARE).then(|| (score, best.clone()))
}

/// When the first fault of each cluster began, in order.
fn onsets(objects: &[&FailingObject], failing: &FixedBitSet) -> Vec<Time> {
    let mut by_cluster = HashMap::default();
    for object in failing.ones().map(|index| objects[index]) {
        by_cluster
            .entry(object.cluster())
            .and_modify(|began: &mut Time| *began = object.began.min(*began))
            .or_insert(object.began);
    }
    let mut onsets: Vec<_> = by_cluster.into_values().collect();
    onsets.sort_unstable();
    onsets
}
