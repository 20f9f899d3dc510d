//! The factors that some failing objects share, and how well each explains them.

use fixedbitset::FixedBitSet;
use foldhash::{HashMap, HashSet};

use super::{
    MIN_MEMBERS, Population,
    chance::{Sample, concentration},
    pods,
};
use crate::{
    index::FailingObject,
    model::{Attribute, AttributeKey, Factor, FactorTerm},
};

/// The share of all faults that take two attributes to describe.
const PAIR_PRIOR: f64 = 0.25;
/// In a large fleet a slight difference is beyond chance too, and is no incident.
pub const MIN_ODDS_RATIO: f64 = 3.0;
/// How many pairs are counted in the fleet for one set of failures.
const COUNTED_PAIRS: usize = 100;

/// Of factors that select the same objects, the one whose key comes first here is the most useful to name.
const MOST_USEFUL_FIRST: [Attribute; 9] = [
    Attribute::Spoke,
    Attribute::TargetVersion,
    Attribute::Version,
    Attribute::Minor,
    Attribute::Subscription,
    Attribute::Region,
    Attribute::Platform,
    Attribute::InstanceType,
    Attribute::OperatorVersion,
];

#[derive(Clone)]
pub struct Candidate {
    pub factor: Factor,
    /// The failing objects that have it.
    pub members: FixedBitSet,
    /// How many objects have it, failing or not.
    pub total: f64,
    /// The log-probability that a fault has these keys.
    prior: f64,
}

impl Candidate {
    fn sample(&self) -> Sample {
        Sample::new(self.members.count_ones(..), self.total)
    }

    pub fn keys(&self) -> impl Iterator<Item = &AttributeKey> {
        self.factor.0.iter().map(|(key, _)| key)
    }

    pub fn failure_rate(&self) -> f64 {
        self.sample().failing / self.sample().total
    }

    /// Whether its failures are among the other's, and stand out even there, as a broken spoke does in a troubled region.
    pub fn is_worse_part_of(&self, other: &Self, min_score: f64) -> bool {
        self.members.is_subset(&other.members)
            && score(self.sample(), other.sample(), self.prior) > min_score
    }
}

/// The failures that are still to be explained, among the objects that no correlation has taken.
#[derive(Clone)]
pub struct Unexplained {
    pub failing: FixedBitSet,
    pub total: f64,
    /// For each correlation: its members, and how many objects it took for each of them.
    taken: Vec<(FixedBitSet, f64)>,
}

impl Unexplained {
    pub fn all(failing: usize, total: u64) -> Self {
        Self {
            failing: (0..failing).collect(),
            total: total as f64,
            taken: Vec::new(),
        }
    }

    /// The same objects, of which only these count as failing.
    pub fn limited_to(&self, failing: FixedBitSet) -> Self {
        Self {
            failing,
            ..self.clone()
        }
    }

    pub fn without(&self, candidates: &[Candidate]) -> Self {
        let mut rest = self.clone();
        for candidate in candidates {
            drop(rest.take(candidate));
        }
        rest
    }

    pub fn sample(&self) -> Sample {
        Sample::new(self.failing.count_ones(..), self.total)
    }

    /// The failing members of a correlation are a sample of all that it took, which gives the overlap with a candidate.
    fn exposed(&self, members: &FixedBitSet, total: f64) -> Sample {
        let overlap = self
            .taken
            .iter()
            .map(|(taken, each)| members.intersection_count(taken) as f64 * each);
        Sample::new(
            members.intersection_count(&self.failing),
            (total - overlap.sum::<f64>()).min(self.total),
        )
    }

    /// Takes a candidate's objects away, and returns the failing ones.
    pub fn take(&mut self, candidate: &Candidate) -> FixedBitSet {
        let exposed = self.exposed(&candidate.members, candidate.total);
        let members = &self.failing & &candidate.members;
        self.total -= exposed.total;
        self.failing.difference_with(&members);
        self.taken
            .push((members.clone(), exposed.total / exposed.failing.max(1.0)));
        members
    }
}

pub struct Candidates<'a> {
    objects: &'a [&'a FailingObject],
    /// The single terms come first.
    pub all: Vec<Candidate>,
    /// For each object, the single terms that it has and that can be half of a pair, as indexes into `all`.
    halves: Vec<Vec<u32>>,
    tried_pairs: HashSet<(u32, u32)>,
}

impl<'a> Candidates<'a> {
    /// Every term that enough of the objects have. Those that the population has no count for yet are left out.
    pub fn new(objects: &'a [&'a FailingObject], population: &mut Population) -> Self {
        let mut holders = HashMap::<&FactorTerm, Vec<usize>>::default();
        for (index, object) in objects.iter().enumerate() {
            for term in &object.terms {
                holders.entry(term).or_default().push(index);
            }
        }
        let mut keys: HashSet<_> = holders.keys().map(|(key, _)| key).collect();
        let mut terms: Vec<_> = holders
            .into_iter()
            .filter(|(_, holders)| holders.len() >= MIN_MEMBERS)
            .collect();
        terms.sort_unstable();

        let mut all = Vec::new();
        let mut halves = vec![Vec::new(); objects.len()];
        for (term, holders) in terms {
            let factor = Factor(vec![term.clone()]);
            let total = if term.0.is_from_pods() {
                pods::assumed_total(
                    term,
                    &holders
                        .iter()
                        .map(|&index| objects[index])
                        .collect::<Vec<_>>(),
                    population,
                )
            } else {
                population.count(&factor)
            };
            match total {
                Some(total) if total < population.total => {
                    for &index in holders.iter().filter(|_| !term.0.is_from_pods()) {
                        halves[index].push(all.len() as u32);
                    }
                    all.push(Candidate {
                        factor,
                        members: holders.into_iter().collect(),
                        total: total as f64,
                        prior: 0.0,
                    });
                }
                // The whole fleet has this value, so its key could not have been a factor.
                Some(_) => drop(keys.remove(&term.0)),
                None => {}
            }
        }
        // The more keys are tried, the less a match with any one of them means.
        let all_weights = keys.into_iter().map(weight).sum::<f64>().max(1.0);
        for candidate in &mut all {
            candidate.prior =
                ((1.0 - PAIR_PRIOR) * weight(&candidate.factor.0[0].0) / all_weights).ln();
        }
        Self {
            objects,
            all,
            halves,
            tried_pairs: HashSet::default(),
        }
    }

    /// Adds the pairs that would score best if their halves were independent. Most others need never be counted.
    pub fn add_pairs(&mut self, rest: &Unexplained, min_score: f64, population: &mut Population) {
        let mut counts = HashMap::<(u32, u32), usize>::default();
        for halves in rest.failing.ones().map(|index| &self.halves[index]) {
            for (index, &first) in halves.iter().enumerate() {
                for &second in &halves[index + 1..] {
                    *counts.entry((first, second)).or_default() += 1;
                }
            }
        }
        let singles: Vec<_> = self
            .all
            .iter()
            .map(|candidate| {
                (
                    rest.exposed(&candidate.members, candidate.total),
                    self.score(candidate, rest),
                )
            })
            .collect();
        let prior = |a: &Candidate, b: &Candidate| {
            a.prior + b.prior + (2.0 * PAIR_PRIOR / (1.0 - PAIR_PRIOR).powi(2)).ln()
        };
        let all = rest.sample();
        let mut promising = Vec::new();
        for (pair, count) in counts
            .into_iter()
            .filter(|(pair, count)| *count >= MIN_MEMBERS && !self.tried_pairs.contains(pair))
        {
            let [(a, (of_a, score_a)), (b, (of_b, score_b))] =
                [pair.0, pair.1].map(|index| (&self.all[index as usize], singles[index as usize]));
            let estimate = score(
                Sample::new(count, of_a.total * of_b.total / all.total),
                all,
                prior(a, b),
            );
            // The slack allows for halves that are seldom together.
            if estimate + 2.0 > min_score.max(score_a).max(score_b) {
                promising.push((estimate, pair));
            }
        }
        promising.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        for (_, pair) in promising.into_iter().take(COUNTED_PAIRS) {
            self.tried_pairs.insert(pair);
            let a = &self.all[pair.0 as usize];
            let b = &self.all[pair.1 as usize];
            let factor = a.factor.0.iter().chain(&b.factor.0).cloned().collect();
            if let Some(total) = population.count(&factor) {
                self.all.push(Candidate {
                    factor,
                    members: &a.members & &b.members,
                    total: total as f64,
                    prior: prior(a, b),
                });
            }
        }
    }

    /// The log-odds that this factor, and not chance, is why its objects fail.
    pub fn score(&self, candidate: &Candidate, rest: &Unexplained) -> f64 {
        let exposed = rest.exposed(&candidate.members, candidate.total);
        let all = rest.sample();
        if exposed.failing < MIN_MEMBERS as f64 {
            return f64::NEG_INFINITY;
        }
        let plain = score(exposed, all, candidate.prior);
        if plain <= 0.0 {
            return plain;
        }
        // The pools of one cluster fail together, so they are one piece of evidence.
        let clusters: HashSet<_> = candidate
            .members
            .intersection(&rest.failing)
            .map(|index| self.objects[index].cluster())
            .collect();
        let share = clusters.len() as f64 / exposed.failing;
        if clusters.len() < 2 {
            f64::NEG_INFINITY
        } else {
            score(exposed.scaled(share), all.scaled(share), candidate.prior)
        }
    }

    /// The candidates that score above `min_score`, best first.
    pub fn ranked(&self, rest: &Unexplained, min_score: f64) -> Vec<(f64, &Candidate)> {
        let mut scored: Vec<_> = self
            .all
            .iter()
            .map(|candidate| (self.score(candidate, rest), candidate))
            .filter(|(score, _)| *score > min_score)
            .collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        scored
    }
}

/// A key's prior is shared among its values by their sizes, so a key with a thousand values gets no more tries than one with two.
fn score(exposed: Sample, all: Sample, prior: f64) -> f64 {
    let is_elevated =
        exposed.total < all.total && exposed.has_odds(MIN_ODDS_RATIO, all.without(exposed));
    if is_elevated {
        concentration(exposed, all) + prior + (exposed.total / all.total).ln()
    } else {
        f64::NEG_INFINITY
    }
}

/// How likely a fault is to follow this key, against the others. The small differences only break ties.
fn weight(key: &AttributeKey) -> f64 {
    match key {
        AttributeKey::Fixed(Attribute::Namespace) => 0.97,
        AttributeKey::Label(_) => 0.98,
        AttributeKey::SpokeLabel(_) => 0.99,
        AttributeKey::Fixed(attribute) => match MOST_USEFUL_FIRST
            .iter()
            .position(|useful| useful == attribute)
        {
            Some(rank @ ..2) => 3.0 - rank as f64 / 100.0,
            Some(rank) => 1.1 - rank as f64 / 100.0,
            None => 1.0,
        },
    }
}
