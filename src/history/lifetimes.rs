//! When each shard ran. Where every shard keeps its own history, this tells whose history has gone with it.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    model::{Interval, Time},
    shard::Index,
};

/// Covers clock skew, and the time that it takes to notice a peer's start or end.
const MARGIN: Duration = Duration::from_secs(3);

/// What one shard knows of when it and its peers ran.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lifetimes {
    /// When this shard's history began, however far it was pruned since. `None` until it has been opened.
    pub began: Option<Time>,
    /// The first and the last time that each peer was seen to answer.
    pub peers: BTreeMap<Index, Interval>,
}

impl Lifetimes {
    /// Only a clock that has since been set back can have dated anything after `now`.
    pub fn cut_at(&mut self, now: Time) {
        self.began = self.began.map(|began| began.min(now));
        for seen in self.peers.values_mut() {
            *seen = Interval(seen.0.min(now), seen.1.min(now));
        }
    }

    pub fn add_peers(&mut self, peers: impl IntoIterator<Item = (Index, Interval)>) {
        for (peer, seen) in peers {
            let known = self.peers.entry(peer).or_insert(seen);
            *known = Interval(known.0.min(seen.0), known.1.max(seen.1));
        }
    }
}

/// A time in which a shard ran, and of which no shard that answers has that shard's records.
#[derive(Debug, PartialEq)]
pub enum LostHistory {
    Departed {
        shard: Index,
        ran: Interval,
    },
    /// It ran from `first_seen` on, and came back without its history.
    Restarted {
        shard: Index,
        first_seen: Time,
        began: Time,
    },
}

impl LostHistory {
    /// What is lost of `range`. `answers` has every shard that answered, even one that knows no lifetimes.
    pub fn find(answers: &BTreeMap<Index, Lifetimes>, range: Interval) -> Vec<Self> {
        let mut all = Lifetimes::default();
        all.add_peers(answers.values().flat_map(|answer| answer.peers.clone()));
        let lost =
            all.peers
                .into_iter()
                .filter_map(|(shard, ran @ Interval(first_seen, last_seen))| {
                    let (lost, until) = match answers.get(&shard) {
                        None => (Self::Departed { shard, ran }, last_seen + MARGIN),
                        Some(answer) => {
                            let began =
                                answer.began.filter(|&began| began > first_seen + MARGIN)?;
                            (
                                Self::Restarted {
                                    shard,
                                    first_seen,
                                    began,
                                },
                                began.min(last_seen + MARGIN),
                            )
                        }
                    };
                    (!Interval(first_seen - MARGIN, until)
                        .within(range)
                        .is_empty())
                    .then_some(lost)
                });
        lost.collect()
    }

    pub fn shard(&self) -> Index {
        let (Self::Departed { shard, .. } | Self::Restarted { shard, .. }) = self;
        *shard
    }
}

#[cfg(test)]
mod tests {
    use super::{LostHistory::*, *};
    use crate::testing::at;

    fn seconds(start: u64, end: u64) -> Interval {
        Interval(at(start), at(end))
    }

    fn shard(began: u64, peers: &[(Index, u64, u64)]) -> Lifetimes {
        let peers = peers
            .iter()
            .map(|&(peer, first, last)| (peer, seconds(first, last)))
            .collect();
        Lifetimes {
            began: Some(at(began)),
            peers,
        }
    }

    #[test]
    fn a_departed_shard_is_missed_from_the_first_to_the_last_time_that_any_shard_saw_it() {
        let answers = [
            (0, shard(0, &[(1, 1, 900), (2, 100, 150)])),
            (1, shard(0, &[(0, 1, 900), (2, 120, 200)])),
        ];
        let find = |start, end| LostHistory::find(&answers.clone().into(), seconds(start, end));
        for (start, end) in [(0, 900), (110, 111), (190, 900), (0, 98), (202, 900)] {
            assert_eq!(
                find(start, end),
                [Departed {
                    shard: 2,
                    ran: seconds(100, 200)
                }],
                "{start} to {end}"
            );
        }
        for (start, end) in [(0, 97), (203, 900), (900, 0)] {
            assert_eq!(find(start, end), [], "{start} to {end}");
        }
    }

    #[test]
    fn a_shard_that_came_back_without_its_history_is_missed_until_its_new_history_began() {
        let answers = [
            (0, shard(0, &[(1, 10, 900)])),
            (1, shard(500, &[(0, 501, 900)])),
        ]
        .into();
        let restarted = Restarted {
            shard: 1,
            first_seen: at(10),
            began: at(500),
        };
        assert_eq!(LostHistory::find(&answers, seconds(499, 900)), [restarted]);
        assert_eq!(LostHistory::find(&answers, seconds(500, 900)), []);
        assert_eq!(LostHistory::find(&answers, seconds(0, 5)), []);
    }

    #[test]
    fn nothing_is_lost_of_a_new_shard_a_skewed_clock_or_a_shard_that_cannot_say_when_it_began() {
        for peer in [
            shard(499, &[]),
            shard(503, &[]),
            shard(0, &[]),
            Lifetimes::default(),
        ] {
            let answers = [(0, shard(0, &[(1, 500, 900)])), (1, peer)].into();
            assert_eq!(LostHistory::find(&answers, seconds(0, 900)), []);
        }
    }
}
