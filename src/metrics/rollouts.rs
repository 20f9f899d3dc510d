//! The series of each spoke's rollouts. A count of zero has no series.

use super::{Family, Writer};
use crate::{
    index::SpokeRollouts,
    model::{InternedString, RolloutKind, UpgradeCounts, UpgradeFailure, UpgradeState},
};

/// Each of a family's counts, with the label that tells it from the others.
type Counted = fn(&UpgradeCounts) -> Vec<(Option<(&'static str, &'static str)>, u64)>;

pub const FAMILIES: &[(Family, Counted)] = &[
    (
        Family::new(
            "fleetwatch_rollout_objects",
            "The objects that target a version, by how far they have got.",
        ),
        |counts| {
            let states = UpgradeState::ALL
                .into_iter()
                .filter(|&state| state != UpgradeState::RolledBack);
            states
                .map(|state| (Some(("state", state.as_str())), counts[state]))
                .collect()
        },
    ),
    (
        Family::new(
            "fleetwatch_rollout_failed_objects",
            "Those that have failed, by how.",
        ),
        |counts| {
            UpgradeFailure::ALL
                .map(|failure| {
                    (
                        Some(("failure", failure.as_str())),
                        counts.failed_by(failure),
                    )
                })
                .into()
        },
    ),
    (
        Family::new(
            "fleetwatch_rollout_rolled_back_objects",
            "The objects that have gone back from a version.",
        ),
        |counts| vec![(None, counts[UpgradeState::RolledBack])],
    ),
];

/// What is kept of a spoke's rollouts while the families are written.
pub struct SpokeCounts(Vec<(RolloutKind, InternedString, UpgradeCounts)>);

impl From<SpokeRollouts> for SpokeCounts {
    fn from(
        SpokeRollouts {
            counts_by_version, ..
        }: SpokeRollouts,
    ) -> Self {
        let known = counts_by_version
            .into_iter()
            .filter(|(_, version, _)| !version.is_empty());
        let mut counts: Vec<_> = known
            .map(|(kind, version, rollout_counts)| (kind, version, rollout_counts.counts))
            .collect();
        counts.sort_unstable_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
        Self(counts)
    }
}

impl SpokeCounts {
    pub fn write(&self, out: &mut Writer, spoke: &str, counted: Counted) {
        for (kind, version, counts) in &self.0 {
            out.subject(&[
                ("spoke", spoke),
                ("kind", kind.as_str()),
                ("target_version", version),
            ]);
            for (label, count) in counted(counts).into_iter().filter(|&(_, count)| count > 0) {
                out.sample(label.as_slice(), count);
            }
        }
    }
}
