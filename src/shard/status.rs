//! What a shard tells its peers about itself.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Index, ranking::score};
use crate::model::{InternedString, Source, SpokeName, SpokeState, Time};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ShardStatus {
    pub index: Index,
    /// `None` until the StatefulSet has been read.
    pub totals: Option<u32>,
    pub copies: u32,
    /// The shard's `--namespace` and `--selector`, which should be the same on all shards.
    pub watch_scope: InternedString,
    pub draining: bool,
    /// Whether every source of spokes has answered at least once, so that `known` is the whole fleet.
    pub discovered: bool,
    pub known: BTreeMap<SpokeName, Source>,
    pub held: BTreeMap<SpokeName, ReplicaStatus>,
}

/// What one holder has of one spoke.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReplicaStatus {
    pub state: SpokeState,
    /// The holder has a view, which may be a last known view.
    pub listed: bool,
    /// The holder is shutting down, or keeps the spoke only until the new holders have it.
    pub leaving: bool,
    pub exporting: bool,
    /// A part of the spoke cannot be read, so objects may be missing.
    pub partial: bool,
    /// The last contact, while the spoke is not live.
    pub lost_since: Option<Time>,
}

impl ReplicaStatus {
    pub fn is_live(self) -> bool {
        self.state == SpokeState::Live
    }

    /// Live, then last known, then none.
    pub(super) fn view(self) -> impl Ord {
        (self.is_live(), self.listed)
    }
}

/// The holder whose view of `spoke` counts: the best view, then a holder that is not leaving, then the best rank.
pub fn best(
    spoke: &str,
    replicas: impl IntoIterator<Item = (Index, ReplicaStatus)>,
) -> Option<(Index, ReplicaStatus)> {
    replicas.into_iter().max_by(|(a, of_a), (b, of_b)| {
        let by_status = (of_a.view(), !of_a.leaving).cmp(&(of_b.view(), !of_b.leaving));
        by_status.then_with(|| score(*a, spoke).cmp(&score(*b, spoke)))
    })
}

/// Like [`best`], but for API responses: of two last known views, the more recent wins.
pub fn freshest(
    spoke: &str,
    replicas: impl Iterator<Item = (Index, ReplicaStatus)> + Clone,
) -> Option<(Index, ReplicaStatus)> {
    let freshness = |replica: ReplicaStatus| (replica.view(), replica.lost_since);
    let top = replicas
        .clone()
        .map(|(_, replica)| freshness(replica))
        .max()?;
    best(
        spoke,
        replicas.filter(|&(_, replica)| freshness(replica) == top),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_more_recent_of_two_last_known_views_wins_whatever_its_rank() {
        let lost = |at| {
            let lost_since = Some(Time::from_millis(at));
            ReplicaStatus {
                state: SpokeState::Lost,
                listed: true,
                leaving: false,
                exporting: false,
                partial: false,
                lost_since,
            }
        };
        for (later, earlier) in [(0, 1), (1, 0)] {
            assert_eq!(
                freshest(
                    "east-1",
                    [(later, lost(2000)), (earlier, lost(1000))].into_iter()
                )
                .unwrap()
                .0,
                later
            );
        }
    }
}
