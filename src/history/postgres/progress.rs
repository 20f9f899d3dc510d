//! How far each recorder has written, and what a read may therefore lack.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::connection::Connection;
use crate::{
    history::{Serial, query::Extent},
    model::{SpokeName, Time},
    shard::Index,
};

#[derive(Clone, Debug)]
pub struct RecorderProgress {
    pub written_through: Time,
    /// Its process has not stopped, and has not been given up on.
    pub is_active: bool,
    /// The spokes that it was watching at its last write, and since when.
    pub watching: BTreeMap<SpokeName, Time>,
    pub partial_spokes: Vec<SpokeName>,
}

#[derive(Clone, Debug, Default)]
pub struct Progress {
    pub recorders: BTreeMap<Index, RecorderProgress>,
    pub extent: Extent,
}

impl Progress {
    fn active(&self) -> impl Iterator<Item = (Index, &RecorderProgress)> {
        self.recorders
            .iter()
            .filter(|(_, it)| it.is_active)
            .map(|(&index, it)| (index, it))
    }

    /// The shards that may still write something from `time` or before.
    pub fn behind(&self, time: Time) -> Vec<Index> {
        self.active()
            .filter(|(_, it)| it.written_through <= time)
            .map(|(index, _)| index)
            .collect()
    }

    /// The spokes that are being watched and whose history is written beyond `time`, each with whether it is partial.
    pub fn current_spokes(&self, time: Time) -> BTreeMap<SpokeName, bool> {
        let mut spokes = BTreeMap::new();
        for (_, recorder) in self.active().filter(|(_, it)| it.written_through > time) {
            for spoke in recorder.watching.keys() {
                *spokes.entry(spoke.clone()).or_insert(true) &=
                    recorder.partial_spokes.contains(spoke);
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
        let are_all_watched =
            spokes.all(|spoke| self.active().any(|(_, it)| it.watching.contains_key(spoke)));
        let current = || self.active().filter(|(_, it)| it.written_through > time);
        let is_taken_over = |spoke: &SpokeName, since| {
            current().any(|(_, it)| it.watching.get(spoke).is_some_and(|&it| it <= since))
        };
        let is_accounted_for = |it: &RecorderProgress| {
            it.written_through > time
                || ((it.is_active || are_all_watched)
                    && it
                        .watching
                        .keys()
                        .all(|spoke| is_taken_over(spoke, it.written_through)))
        };
        (0..totals)
            .filter(|index| !self.recorders.get(index).is_some_and(is_accounted_for))
            .collect()
    }

    /// The spokes that a recorder of the fleet is watching.
    pub fn watched_spokes(&self) -> BTreeSet<SpokeName> {
        self.active()
            .flat_map(|(_, it)| it.watching.keys().cloned())
            .collect()
    }
}

impl Connection {
    pub async fn progress(&self) -> Result<Progress> {
        let select =
            "SELECT id, written_through, active, partial_spokes, watching.spokes, watching.starts, began, pruned
            FROM fleetwatch, recorders, LATERAL (
                SELECT coalesce(array_agg(spoke), '{}') AS spokes, coalesce(array_agg(start), '{}') AS starts
                FROM observed WHERE finish IS NULL AND recorder = recorders.id
            ) AS watching";
        let mut progress = Progress::default();
        let mut began = None::<Time>;
        for row in self.query(select, &[]).await? {
            let spokes: Vec<SpokeName> = row.try_get(4)?;
            let starts: Vec<Time> = row.try_get(5)?;
            let recorder = RecorderProgress {
                written_through: row.try_get(1)?,
                is_active: row.try_get(2)?,
                partial_spokes: row.try_get(3)?,
                watching: spokes.into_iter().zip(starts).collect(),
            };
            progress
                .recorders
                .insert(row.try_get::<_, i64>(0)?.try_into()?, recorder);
            began = began.into_iter().chain([row.try_get(6)?]).min();
            progress.extent.pruned = row.try_get(7)?;
        }
        progress.extent.began = began.map(Serial::at).unwrap_or_default();
        progress.extent.settled = progress
            .active()
            .map(|(_, it)| Serial::at(it.written_through))
            .min()
            .unwrap_or_default();
        Ok(progress)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::at;

    /// How far it has written, whether it is active, and the spokes that it watches since when.
    type Recorder<'a> = (u64, bool, &'a [(&'a str, u64)]);

    fn progress(recorders: &[Recorder]) -> Progress {
        let recorder = |&(second, is_active, spokes): &Recorder| RecorderProgress {
            written_through: at(second),
            is_active,
            watching: spokes
                .iter()
                .map(|&(spoke, since)| (spoke.into(), at(since)))
                .collect(),
            partial_spokes: Vec::new(),
        };
        Progress {
            recorders: (0..).zip(recorders.iter().map(recorder)).collect(),
            ..Progress::default()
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
                .map(|it| it.to_string())
                .collect::<Vec<_>>()
        };
        assert_eq!(
            (current(95), fleet.behind(at(95))),
            (vec!["east".into()], vec![1])
        );
        assert_eq!((current(80).len(), fleet.behind(at(80))), (2, vec![]));
    }
}
