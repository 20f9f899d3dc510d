//! How far beyond chance a pattern is. Every score is the natural logarithm of odds, so scores add up.

use libm::lgamma;

/// The prior of the background failure rate is a beta distribution with these parameters. Its mean is 2%.
const BACKGROUND: (f64, f64) = (0.5, 25.0);

/// Some objects, and how many of them fail.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub failing: f64,
    pub total: f64,
}

impl Sample {
    pub fn new(failing: usize, total: f64) -> Self {
        Self {
            failing: failing as f64,
            total: total.max(failing as f64),
        }
    }

    pub fn without(self, part: Self) -> Self {
        let failing = (self.failing - part.failing).max(0.0);
        Self {
            failing,
            total: (self.total - part.total).max(failing),
        }
    }

    pub fn scaled(self, by: f64) -> Self {
        Self {
            failing: self.failing * by,
            total: self.total * by,
        }
    }

    /// Whether the odds of failing here are at least `times` those in `other`.
    pub fn has_odds(self, times: f64, other: Self) -> bool {
        self.failing * (other.total - other.failing)
            >= times * other.failing * (self.total - self.failing)
    }

    /// The log-probability of these failures, if their rate has a beta prior with these parameters.
    fn evidence(self, (alpha, beta): (f64, f64)) -> f64 {
        ln_beta(self.failing + alpha, self.total - self.failing + beta) - ln_beta(alpha, beta)
    }
}

/// The log Bayes factor of "the exposed fail at a rate of their own, which may be any" against "all fail alike".
pub fn concentration(exposed: Sample, all: Sample) -> f64 {
    exposed.evidence((1.0, 1.0)) + all.without(exposed).evidence(BACKGROUND)
        - all.evidence(BACKGROUND)
}

/// Whether so much of the fleet fails by one cause that it is an incident, whatever the failing objects share.
pub fn is_fleet_wide(all: Sample) -> bool {
    all.failing >= all.total / 10.0 && binomial_surprise(all.failing, all.total, 0.04) > 9.0
}

/// How unlikely it is that `count` of `trials` succeed, each with the chance `chance`. Zero if that is no excess.
pub fn binomial_surprise(count: f64, trials: f64, chance: f64) -> f64 {
    if count <= trials * chance {
        return 0.0;
    }
    let ways = -(trials + 1.0).ln() - ln_beta(count + 1.0, trials - count + 1.0);
    -(ways + count * chance.ln() + (trials - count) * (-chance).ln_1p())
}

/// How unlikely `count` events are where `expected` are usual. Zero if that is no excess.
pub fn poisson_surprise(count: f64, expected: f64) -> f64 {
    if count <= expected {
        0.0
    } else {
        expected - count * expected.ln() + lgamma(count + 1.0)
    }
}

fn ln_beta(a: f64, b: f64) -> f64 {
    lgamma(a) + lgamma(b) - lgamma(a + b)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scores_are_those_of_the_textbook_formulas() {
        // 10 · 0.1³ · 0.9², and e⁻¹ / 4!.
        assert!((binomial_surprise(3.0, 5.0, 0.1) + 0.0081_f64.ln()).abs() < 1e-9);
        assert!((poisson_surprise(4.0, 1.0) - (1.0 + 24_f64.ln())).abs() < 1e-9);
        // One failure in two has the probability 1/6 at a uniform rate.
        assert!((Sample::new(1, 2.0).evidence((1.0, 1.0)) + 6_f64.ln()).abs() < 1e-9);
    }
}
