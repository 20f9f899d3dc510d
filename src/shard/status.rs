//! What a shard tells its peers about itself.
//!
//! Neighbouring releases exchange this during a rollout. Add fields with defaults; never change or drop one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Index, ranking::score};
use crate::model::{Source, SpokeName, SpokeState, Text, Time};

/// The version in `/peer/v1/`.
pub const PROTOCOL: u32 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ShardStatus {
    pub protocol: u32,
    pub index: Index,
    /// `None` until the StatefulSet has been read.
    pub totals: Option<u32>,
    pub copies: u32,
    /// Its `--namespace` and `--selector`, to be compared.
    #[serde(default)]
    pub narrowing: Text,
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
    /// It has a view, if only a last known one.
    pub listed: bool,
    /// It is shutting down, or holds the spoke only until the new holders have it.
    pub leaving: bool,
    pub exporting: bool,
    /// A part of it cannot be read, so objects may be missing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
    /// Its last contact, while it is not live.
    #[serde(default, skip_serializing_if = "Option::is_none")]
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

/// The holder whose view of `spoke` counts: the best view, then one that stays, then the best rank.
pub fn best(spoke: &str, claims: impl IntoIterator<Item = (Index, ReplicaStatus)>) -> Option<(Index, ReplicaStatus)> {
    claims.into_iter().max_by(|(a, of_a), (b, of_b)| {
        let by_claim = (of_a.view(), !of_a.leaving).cmp(&(of_b.view(), !of_b.leaving));
        by_claim.then_with(|| score(*a, spoke).cmp(&score(*b, spoke)))
    })
}

/// The same for answers, where the later of two last known views is the better one.
pub fn freshest(
    spoke: &str,
    claims: impl Iterator<Item = (Index, ReplicaStatus)> + Clone,
) -> Option<(Index, ReplicaStatus)> {
    let freshness = |claim: ReplicaStatus| (claim.view(), claim.lost_since);
    let top = claims.clone().map(|(_, claim)| freshness(claim)).max()?;
    best(spoke, claims.filter(|&(_, claim)| freshness(claim) == top))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_two_last_known_views_the_later_answers_whatever_its_rank() {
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
            assert_eq!(freshest("east-1", [(later, lost(2000)), (earlier, lost(1000))].into_iter()).unwrap().0, later);
        }
    }

    #[test]
    fn a_roster_from_this_protocol_or_a_later_release_is_read() {
        let wire = r#"{"protocol":1,"index":2,"totals":3,"copies":2,"draining":false,"discovered":true,"added":1,
            "known":{"east-1":"kubeconfig"},"held":{"east-1":{"state":"live","listed":true,"leaving":false,"exporting":true,"added":1}}}"#;
        let roster: ShardStatus = serde_json::from_str(wire).unwrap();
        assert_eq!((roster.protocol, roster.index, roster.totals), (PROTOCOL, 2, Some(3)));
        assert!(roster.held[&"east-1".into()].is_live());
    }
}
