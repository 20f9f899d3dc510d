//! Whether this shard exports a spoke that it holds, and when it may release one.

use std::time::Duration;

use super::{Index, ReplicaStatus, ShardStatus, best};
use crate::model::{Moment, SpokeName, SpokeState};

/// How long a spoke is kept for new holders that never take it.
const MAX_HANDOVER_WAIT: Duration = Duration::from_mins(10);

/// What this shard knows of one spoke that it holds.
#[derive(Clone, Copy)]
pub struct SpokeContext<'a> {
    pub spoke: &'a SpokeName,
    pub index: Index,
    pub mine: ReplicaStatus,
    /// Who should hold it under the current totals.
    pub holders: &'a [Index],
    /// The peers that answer; `None` without `--peer-url`.
    pub peers: Option<&'a [ShardStatus]>,
}

impl SpokeContext<'_> {
    fn is_displaced(&self) -> bool {
        !self.holders.contains(&self.index)
    }

    fn replicas(&self) -> impl Iterator<Item = (Index, ReplicaStatus)> {
        let peers = self.peers.into_iter().flatten();
        peers.filter_map(|peer| Some((peer.index, *peer.held.get(self.spoke)?)))
    }

    fn is_outranked(&self) -> bool {
        if self.peers.is_none() {
            // With nobody to ask, the new holder is assumed to have it.
            return self.is_displaced();
        }
        let all = self.replicas().chain([(self.index, self.mine)]);
        best(self.spoke, all).is_some_and(|(index, _)| index != self.index)
    }

    /// Whether a better holder exports the spoke. That holder learns that it should export only from its next ping.
    fn is_relieved(&self) -> bool {
        let successor = best(self.spoke, self.replicas());
        self.is_outranked() && successor.is_none_or(|(_, replica)| replica.exporting)
    }

    /// Whether every new holder sees the spoke as well as this shard does.
    fn is_taken_over(&self) -> bool {
        let has_it = |holder| {
            self.replicas()
                .any(|(index, replica)| index == holder && replica.view() >= self.mine.view())
        };
        self.peers.is_none() || self.holders.iter().copied().all(has_it)
    }

    /// Whether a peer has the spoke live, or may yet get it.
    fn has_successor(&self) -> bool {
        let Some(peers) = self.peers else {
            return self.is_displaced();
        };
        if self.is_displaced() {
            // This shard will not be back, so a new holder that is silent or failing is worth waiting for.
            let is_draining = |&holder: &Index| {
                peers
                    .iter()
                    .any(|peer| peer.index == holder && peer.draining)
            };
            return !self.holders.iter().all(is_draining);
        }
        peers
            .iter()
            .filter(|peer| !peer.draining)
            .any(|peer| match peer.held.get(self.spoke) {
                Some(replica) => replica.state != SpokeState::Lost,
                None => {
                    self.holders.contains(&peer.index)
                        && (!peer.discovered || peer.known.contains_key(self.spoke))
                }
            })
    }
}

#[derive(Debug, Default)]
pub struct ExportState {
    pub exporting: bool,
    relieved_since: Option<Moment>,
    displaced_since: Option<Moment>,
}

impl ExportState {
    pub fn update(&mut self, context: SpokeContext, handover: Duration, now: Moment) {
        self.displaced_since = context
            .is_displaced()
            .then(|| self.displaced_since.unwrap_or(now));
        self.relieved_since = context
            .is_relieved()
            .then(|| self.relieved_since.unwrap_or(now));
        self.exporting = match self.relieved_since {
            None => self.exporting || !context.is_outranked(),
            // Prometheus must have scraped the successor before this shard drops the series.
            Some(since) => self.exporting && context.mine.is_live() && now.since(since) < handover,
        };
    }

    /// Whether a spoke that now belongs elsewhere can be dropped.
    pub fn can_release(&self, context: SpokeContext, now: Moment) -> bool {
        let over = |since| {
            (context.is_taken_over() && !self.exporting) || now.since(since) >= MAX_HANDOVER_WAIT
        };
        self.displaced_since.is_some_and(over)
    }

    /// Whether exiting now would leave a gap that waiting would close.
    pub fn is_handing_over(&self, context: SpokeContext) -> bool {
        self.exporting && context.mine.is_live() && context.has_successor()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIVE: ReplicaStatus = ReplicaStatus {
        state: SpokeState::Live,
        listed: true,
        leaving: false,
        exporting: true,
        partial: false,
        lost_since: None,
    };
    const STANDBY: ReplicaStatus = ReplicaStatus {
        exporting: false,
        ..LIVE
    };
    const LOST: ReplicaStatus = ReplicaStatus {
        state: SpokeState::Lost,
        ..LIVE
    };
    const CONNECTING: ReplicaStatus = ReplicaStatus {
        state: SpokeState::Connecting,
        listed: false,
        ..STANDBY
    };
    const LEAVING: ReplicaStatus = ReplicaStatus {
        leaving: true,
        ..LIVE
    };

    /// Follows one shard's export for a spoke on which `FIRST` outranks `SECOND`.
    struct Case {
        export: ExportState,
        index: Index,
        holders: Vec<Index>,
    }

    const FIRST: Index = 0;
    const SECOND: Index = 1;

    impl Case {
        fn new(index: Index, holders: &[Index]) -> Self {
            Self {
                export: ExportState::default(),
                index,
                holders: holders.to_vec(),
            }
        }

        /// Answers whether it is exporting, handing over, and free to release.
        fn at(
            &mut self,
            seconds: u64,
            mine: ReplicaStatus,
            other: Option<ReplicaStatus>,
        ) -> [bool; 3] {
            let spoke = SpokeName::from("east-1");
            let status = |replica| ShardStatus {
                index: 1 - self.index,
                held: [(spoke.clone(), replica)].into(),
                ..ShardStatus::default()
            };
            let peers: Vec<_> = other.map(status).into_iter().collect();
            let context = SpokeContext {
                spoke: &spoke,
                index: self.index,
                mine,
                holders: &self.holders,
                peers: Some(&peers),
            };
            let now = crate::testing::moment(seconds);
            self.export.update(context, Duration::from_mins(1), now);
            [
                self.export.exporting,
                self.export.is_handing_over(context),
                self.export.can_release(context, now),
            ]
        }
    }

    #[test]
    fn a_standby_exports_only_while_the_first_holder_is_silent_or_has_lost_the_spoke() {
        for (other, exports) in [
            (Some(LIVE), false),
            (None, true),
            (Some(LOST), true),
            (Some(CONNECTING), true),
            (Some(LEAVING), true),
        ] {
            assert_eq!(
                Case::new(SECOND, &[FIRST, SECOND]).at(0, LIVE, other)[0],
                exports,
                "{other:?}"
            );
        }
    }

    #[test]
    fn an_exporter_goes_on_for_the_handover_after_a_better_holder_appears() {
        let mut case = Case::new(SECOND, &[FIRST, SECOND]);
        assert!(case.at(0, LIVE, None)[0]);
        assert!(case.at(10, LIVE, Some(LIVE))[0]);
        assert!(case.at(69, LIVE, Some(LIVE))[0]);
        assert!(!case.at(70, LIVE, Some(LIVE))[0]);
    }

    #[test]
    fn the_handover_begins_only_once_the_successor_exports() {
        let mut case = Case::new(FIRST, &[FIRST, SECOND]);
        assert!(case.at(0, LIVE, Some(STANDBY))[0]);
        assert!(case.at(10, LEAVING, Some(STANDBY))[0]);
        assert!(case.at(12, LEAVING, Some(LIVE))[0]);
        assert!(case.at(71, LEAVING, Some(LIVE))[0]);
        assert!(!case.at(72, LEAVING, Some(LIVE))[0]);
    }

    #[test]
    fn an_exporter_that_lost_its_spoke_yields_as_soon_as_another_exports() {
        let mut case = Case::new(FIRST, &[FIRST, SECOND]);
        assert!(case.at(0, LIVE, Some(LIVE))[0]);
        assert!(case.at(1, LOST, Some(STANDBY))[0]);
        assert!(!case.at(2, LOST, Some(LIVE))[0]);
    }

    #[test]
    fn a_displaced_shard_keeps_a_spoke_until_it_is_taken_and_scraped() {
        let mut case = Case::new(FIRST, &[SECOND]);
        assert_eq!(case.at(0, LEAVING, Some(CONNECTING)), [true, true, false]);
        assert_eq!(case.at(100, LEAVING, Some(LIVE)), [true, true, false]);
        assert_eq!(case.at(160, LEAVING, Some(LIVE)), [false, false, true]);
    }

    #[test]
    fn a_shard_that_is_scaled_away_waits_for_a_new_holder_that_is_silent_or_failing() {
        for other in [None, Some(LOST)] {
            assert!(
                Case::new(FIRST, &[SECOND]).at(0, LEAVING, other)[1],
                "{other:?}"
            );
        }
    }

    #[test]
    fn a_displaced_shard_waits_ten_minutes_at_most() {
        let mut case = Case::new(FIRST, &[SECOND]);
        assert!(!case.at(0, LEAVING, None)[2]);
        assert!(!case.at(599, LEAVING, None)[2]);
        assert!(case.at(600, LEAVING, None)[2]);
    }

    #[test]
    fn there_is_nothing_to_wait_for_when_no_peer_can_take_over() {
        assert!(!Case::new(FIRST, &[FIRST, SECOND]).at(0, LEAVING, None)[1]);
        assert!(!Case::new(FIRST, &[FIRST, SECOND]).at(0, LEAVING, Some(LOST))[1]);
    }
}
