//! Chooses the factors that together explain one cause's failures.

use super::{
    Population,
    chance::is_fleet_wide,
    factor::{Candidate, Candidates, Unexplained},
};

/// The score that makes an incident. The benchmark in docs/incidents.md shows what it gives.
pub const THRESHOLD: f64 = 3.5;
/// How many choices of the first factor are tried, so that two broken spokes are not mistaken for their region.
const FIRST_CHOICES: usize = 6;
/// With more factors than this, no new pairs are looked for as each is revised.
const FEW_FACTORS: usize = 4;

/// The factors, in the order in which they take their members: the one with the highest failure rate first.
pub fn choose(
    candidates: &mut Candidates,
    all: &Unexplained,
    population: &mut Population,
) -> Vec<Candidate> {
    candidates.add_pairs(all, THRESHOLD, population);
    let mut chosen = best_factors(candidates, all);
    if !chosen.is_empty() {
        // A large fault hides the pairs of a small one.
        candidates.add_pairs(&all.without(&chosen), THRESHOLD, population);
        chosen = best_factors(candidates, all);
    }
    for _ in 0..chosen.len() {
        let whole = chosen.remove(0);
        chosen.extend(
            explaining_parts(&whole, candidates, all.without(&chosen))
                .unwrap_or_else(|| vec![whole]),
        );
    }
    if chosen.len() > 1 {
        revise(&mut chosen, candidates, all, population);
    }
    // If most spokes or most versions are affected, report one incident for the whole fleet.
    let is_most_of_a_key = |key: &Candidate| {
        let values: Vec<_> = chosen
            .iter()
            .filter(|candidate| candidate.keys().eq(key.keys()))
            .collect();
        values.len() >= 3
            && values.iter().map(|candidate| candidate.total).sum::<f64>() > all.total / 2.0
    };
    if chosen.iter().any(is_most_of_a_key) && is_fleet_wide(all.sample()) {
        return Vec::new();
    }
    chosen.sort_by(|a, b| b.failure_rate().total_cmp(&a.failure_rate()));
    chosen
}

/// The worse parts of a factor, if it does not stand out without them.
/// For example, if a few spokes explain the failures, blame those spokes and not their platform.
fn explaining_parts(
    whole: &Candidate,
    candidates: &Candidates,
    mut rest: Unexplained,
) -> Option<Vec<Candidate>> {
    let worse: Vec<_> = candidates
        .all
        .iter()
        .filter(|part| part.is_worse_part_of(whole, THRESHOLD))
        .collect();
    let mut parts = Vec::new();
    loop {
        let scored = worse
            .iter()
            .map(|&part| (candidates.score(part, &rest), part));
        let Some((_, part)) = scored
            .filter(|(score, _)| *score > THRESHOLD)
            .max_by(|a, b| a.0.total_cmp(&b.0))
        else {
            return (parts.len() > 1 && candidates.score(whole, &rest) < THRESHOLD)
                .then_some(parts);
        };
        rest.take(part);
        parts.push(part.clone());
    }
}

/// Chooses each factor again, given the others. A customer who only has many clusters in a broken region drops out.
fn revise(
    chosen: &mut Vec<Candidate>,
    candidates: &mut Candidates,
    all: &Unexplained,
    population: &mut Population,
) {
    let are_few = chosen.len() <= FEW_FACTORS;
    let passes = if are_few { 2 } else { 1 };
    for _ in 0..passes {
        for _ in 0..chosen.len() {
            let revised = chosen.remove(0);
            if chosen
                .iter()
                .any(|other| revised.is_worse_part_of(other, THRESHOLD))
            {
                chosen.push(revised);
                continue;
            }
            let rest = all.without(chosen);
            if are_few {
                candidates.add_pairs(&rest, THRESHOLD, population);
            }
            chosen.extend(
                candidates
                    .ranked(&rest, THRESHOLD)
                    .first()
                    .map(|&(_, best)| best.clone()),
            );
        }
    }
}

/// The factors that together explain the most, each chosen given those before it.
fn best_factors(candidates: &Candidates, all: &Unexplained) -> Vec<Candidate> {
    let mut firsts = Vec::<(f64, &Candidate)>::new();
    for (score, candidate) in candidates.ranked(all, THRESHOLD) {
        // Pairs are many and alike, so they get only half of the places.
        let has_place = firsts
            .iter()
            .filter(|(_, first)| first.factor.0.len() == candidate.factor.0.len())
            .count()
            < FIRST_CHOICES / candidate.factor.0.len();
        if has_place
            && firsts
                .iter()
                .all(|(_, other)| other.keys().ne(candidate.keys()))
        {
            firsts.push((score, candidate));
        }
    }
    let mut best = (0.0, Vec::new());
    for first in firsts {
        let mut rest = all.clone();
        let mut next = Some(first);
        let mut sum = 0.0;
        let mut chosen = Vec::new();
        while let Some((score, candidate)) = next {
            rest.take(candidate);
            sum += score;
            chosen.push(candidate.clone());
            next = candidates.ranked(&rest, THRESHOLD).first().copied();
        }
        if sum > best.0 {
            best = (sum, chosen);
        }
    }
    best.1
}
