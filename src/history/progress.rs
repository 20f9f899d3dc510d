//! How far each shard has written to a store that all share, and what a read may therefore lack.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::Serial;
use crate::{
    index::Topology,
    model::{SpokeName, Time},
    shard::Index,
};

#[derive(Clone, Debug)]
pub struct WriterProgress {
    pub written_through: Time,
    /// Its process has not stopped, and has not been given up on.
    pub is_active: bool,
    /// The spokes that it was watching at its last write, and since when.
    pub watching: BTreeMap<SpokeName, Time>,
    pub partial_spokes: Vec<SpokeName>,
}

#[derive(Clone, Debug, Default)]
pub struct Progress {
    pub writers: BTreeMap<Index, WriterProgress>,
}

impl Progress {
    fn active(&self) -> impl Iterator<Item = (Index, &WriterProgress)> {
        self.writers
            .iter()
            .filter(|(_, writer)| writer.is_active)
            .map(|(&index, writer)| (index, writer))
    }

    /// No shard that is writing will add an event before this.
    pub fn settled(&self) -> Option<Serial> {
        self.active()
            .map(|(_, writer)| Serial::at(writer.written_through))
            .min()
    }

    /// The shards that are missing up to what is [settled](Self::settled). Only a silent one can be.
    pub fn silent(&self, topology: &Topology) -> Vec<Index> {
        let time = self.settled().unwrap_or_default().time() - Duration::from_millis(1);
        self.missing(topology.totals.unwrap_or(0), time, topology.known.keys())
    }

    /// The shards that may still write something from `time` or before.
    pub fn behind(&self, time: Time) -> Vec<Index> {
        self.active()
            .filter(|(_, writer)| writer.written_through <= time)
            .map(|(index, _)| index)
            .collect()
    }

    /// The spokes that are being watched and whose history is written beyond `time`, each with whether it is partial.
    pub fn current_spokes(&self, time: Time) -> BTreeMap<SpokeName, bool> {
        let mut spokes = BTreeMap::new();
        for (_, writer) in self
            .active()
            .filter(|(_, writer)| writer.written_through > time)
        {
            for spoke in writer.watching.keys() {
                *spokes.entry(spoke.clone()).or_insert(true) &=
                    writer.partial_spokes.contains(spoke);
            }
        }
        spokes
    }

    /// The shards that have never written, or that have not written up to `time` and may alone know of some of the fleet's `spokes`.
    pub fn missing<'a>(
        &self,
        totals: u32,
        time: Time,
        mut spokes: impl Iterator<Item = &'a SpokeName>,
    ) -> Vec<Index> {
        let are_all_watched = spokes.all(|spoke| {
            self.active()
                .any(|(_, writer)| writer.watching.contains_key(spoke))
        });
        let current = || {
            self.active()
                .filter(|(_, writer)| writer.written_through > time)
        };
        let is_taken_over = |spoke: &SpokeName, since| {
            current().any(|(_, writer)| {
                writer
                    .watching
                    .get(spoke)
                    .is_some_and(|&start| start <= since)
            })
        };
        let is_accounted_for = |writer: &WriterProgress| {
            writer.written_through > time
                || ((writer.is_active || are_all_watched)
                    && writer
                        .watching
                        .keys()
                        .all(|spoke| is_taken_over(spoke, writer.written_through)))
        };
        (0..totals)
            .filter(|index| !self.writers.get(index).is_some_and(is_accounted_for))
            .collect()
    }

    /// The spokes that a writer of the fleet is watching.
    pub fn watched_spokes(&self) -> BTreeSet<SpokeName> {
        self.active()
            .flat_map(|(_, writer)| writer.watching.keys().cloned())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::at;

    /// How far it has written, whether it is active, and the spokes that it watches since when.
    type Writer<'a> = (u64, bool, &'a [(&'a str, u64)]);

    fn progress(writers: &[Writer]) -> Progress {
        let writer = |&(second, is_active, spokes): &Writer| WriterProgress {
            written_through: at(second),
            is_active,
            watching: spokes
                .iter()
                .map(|&(spoke, since)| (spoke.into(), at(since)))
                .collect(),
            partial_spokes: Vec::new(),
        };
        Progress {
            writers: (0..).zip(writers.iter().map(writer)).collect(),
        }
    }

    #[test]
    fn a_silent_shard_is_missing_unless_another_copy_watched_on() {
        let fleet = progress(&[
            (100, true, &[("east", 10), ("west", 60)]),
            (50, false, &[("east", 10)]),
            (50, false, &[("east", 10), ("west", 10)]),
            (50, false, &[("north", 10)]),
        ]);
        let spokes = ["east", "west", "south"].map(SpokeName::from);
        assert_eq!(
            (
                fleet.missing(5, at(99), spokes[..2].iter()),
                fleet.missing(2, at(99), spokes[..2].iter())
            ),
            (vec![2, 3, 4], vec![])
        );
        // It may have taken this one on since.
        assert_eq!(fleet.missing(2, at(99), spokes.iter()), [1]);
        assert!(fleet.missing(4, at(49), spokes.iter()).is_empty());
    }

    #[test]
    fn so_is_one_that_is_behind_and_has_not_been_given_up_on_yet() {
        let missing = |since| {
            progress(&[(100, true, &[("east", since)]), (97, true, &[("east", 10)])]).missing(
                2,
                at(99),
                [].iter(),
            )
        };
        assert_eq!([missing(10), missing(98)], [vec![], vec![1]]);
    }

    #[test]
    fn a_spoke_is_current_if_any_copy_has_written_far_enough() {
        let fleet = progress(&[
            (100, true, &[("east", 1)]),
            (90, true, &[("east", 1), ("west", 1)]),
            (99, false, &[("north", 1)]),
        ]);
        let current = |second| {
            fleet
                .current_spokes(at(second))
                .into_keys()
                .map(|writer| writer.to_string())
                .collect::<Vec<_>>()
        };
        assert_eq!(
            (current(95), fleet.behind(at(95))),
            (vec!["east".into()], vec![1])
        );
        assert_eq!((current(80).len(), fleet.behind(at(80))), (2, vec![]));
    }
}
