//! The decision table.

use std::{fmt, str::FromStr, time::Duration};

use super::{FailureShare, Rollout, reasons::Reasons};
use crate::model::{InternedString, RolloutKind, UpgradeState, serde_as_text, string_enum};

string_enum! {
    /// Whether a rollout may go on.
    Decision {
        Go = "go",
        Wait = "wait",
        Stop = "stop",
        Unknown = "unknown",
    }
}

/// How many failures a rollout may have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MaxFailed {
    Count(u64),
    /// Of the targeted objects.
    Percent(f64),
}

impl MaxFailed {
    pub const DEFAULT: Self = Self::Percent(5.0);

    pub fn of(self, targeted: u64) -> u64 {
        match self {
            Self::Count(count) => count,
            // 0.7% of 1,000 is 7, although 0.7 has no exact binary form.
            Self::Percent(percent) => (percent * targeted as f64 / 100.0 + 1e-9) as u64,
        }
    }
}

impl FromStr for MaxFailed {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = match text.strip_suffix('%') {
            Some(percent) => percent
                .parse()
                .ok()
                .filter(|percent| (0.0..=100.0).contains(percent))
                .map(Self::Percent),
            None => text.parse().ok().map(Self::Count),
        };
        parsed.ok_or("write a whole number such as 2, or a percentage from 0% to 100%")
    }
}

impl fmt::Display for MaxFailed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

serde_as_text!(MaxFailed);

#[derive(Clone, Debug)]
pub struct Gate {
    pub kind: RolloutKind,
    pub version: InternedString,
    pub max_failed: MaxFailed,
    pub soak: Duration,
    pub min_objects: u64,
    /// Whether an object that was rolled back from the version counts as targeted and failed.
    pub counts_rollbacks: bool,
}

pub struct GateInput<'a> {
    /// `None` if nothing targets the version, or was rolled back from it.
    pub rollout: Option<&'a Rollout>,
    /// The other versions of its kind.
    pub others: Vec<&'a Rollout>,
    /// Each way in which the view is not complete, as a sentence.
    pub blind_spots: Vec<String>,
}

impl Gate {
    /// The decision, and its reasons with the deciding one first.
    pub fn decide(
        &self,
        GateInput {
            rollout,
            others,
            blind_spots,
        }: GateInput,
    ) -> (Decision, Vec<String>) {
        let Some(rollout) = rollout.filter(|rollout| self.failures(rollout).total > 0) else {
            let rolled_back = rollout.map(|rollout| {
                Reasons {
                    gate: self,
                    rollout,
                }
                .rollbacks()
            });
            let reasons = [self.nothing_targeted(&others)]
                .into_iter()
                .chain(rolled_back.into_iter().flatten());
            return (Decision::Unknown, reasons.chain(blind_spots).collect());
        };
        let reasons = Reasons {
            gate: self,
            rollout,
        };
        let FailureShare { failed, total } = self.failures(rollout);
        let allowed = self.max_failed.of(total);
        let unknown: Vec<_> = blind_spots.into_iter().chain(reasons.unknown()).collect();
        let waiting = [
            reasons.in_progress(),
            reasons.soaking(),
            reasons.inconclusive(),
            (total < self.min_objects).then(|| reasons.too_few()),
            (failed <= allowed && failed + rollout.totals.in_grace_period > allowed)
                .then(|| reasons.in_grace_period()),
        ];
        let waiting: Vec<_> = waiting.into_iter().flatten().collect();
        let (decision, sentences) = if failed > allowed {
            (Decision::Stop, [reasons.failures(), unknown].concat())
        } else if !unknown.is_empty() {
            (
                Decision::Unknown,
                [unknown, waiting, reasons.failures()].concat(),
            )
        } else if !waiting.is_empty() {
            (Decision::Wait, [waiting, reasons.failures()].concat())
        } else {
            (
                Decision::Go,
                [vec![reasons.done()], reasons.failures()].concat(),
            )
        };
        let notes = reasons
            .older_faults()
            .into_iter()
            .chain(reasons.rollbacks())
            .chain(self.unknown_targets(&others));
        (decision, sentences.into_iter().chain(notes).collect())
    }

    pub(super) fn failures(&self, rollout: &Rollout) -> FailureShare {
        let rollbacks = if self.counts_rollbacks {
            rollout.count(UpgradeState::RolledBack)
        } else {
            0
        };
        let FailureShare { failed, total } = rollout.failures();
        FailureShare {
            failed: failed + rollbacks,
            total: total + rollbacks,
        }
    }
}
