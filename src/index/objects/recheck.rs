//! Judges objects again although they have not changed: a grace period has ended, or an operator has stopped.

use std::{collections::BTreeMap, time::Duration};

use super::{Batch, EntryChange, Objects};
use crate::{
    health::control_plane,
    model::{Key, Kind, Time},
};

impl Objects {
    pub fn next_recheck(&self) -> Option<Time> {
        self.rechecks.first().map(|&(at, ..)| at)
    }

    /// Judges again the objects whose grace period has ended.
    pub fn recheck(&mut self, now: Time, observed_time: Duration) -> Vec<EntryChange> {
        let mut batch = Batch::new(now, observed_time);
        let mut pools = BTreeMap::new();
        for (_, kind, key) in self.rechecks.iter().take_while(|&&(at, ..)| at <= now) {
            let target = if *kind == Kind::NodePool {
                &mut pools
            } else {
                &mut batch.clusters
            };
            target.insert(
                key.clone(),
                self.get(*kind, key).map(|entry| entry.object.clone()),
            );
        }
        self.rejudge(pools, batch)
    }

    pub fn stopped_operators(&self) -> &BTreeMap<String, Time> {
        &self.stopped_operators
    }

    /// Judges again the clusters whose control-plane operator has stopped or resumed.
    pub fn set_stopped_operators(
        &mut self,
        stopped: BTreeMap<String, Time>,
        now: Time,
        observed_time: Duration,
    ) -> Vec<EntryChange> {
        let mut batch = Batch::new(now, observed_time);
        if stopped != self.stopped_operators {
            self.stopped_operators = stopped;
            let clusters = self.view.entries[Kind::HostedCluster].iter();
            let changed = clusters.filter(|(key, entry)| {
                entry.verdict.state.operator_stopped != self.operator_stopped(key)
            });
            batch
                .clusters
                .extend(changed.map(|(key, entry)| (key.clone(), Some(entry.object.clone()))));
        }
        self.rejudge(BTreeMap::new(), batch)
    }

    pub(super) fn operator_stopped(&self, cluster: &Key) -> Option<Time> {
        self.stopped_operators.first_key_value()?;
        self.stopped_operators
            .get(&control_plane::namespace(cluster))
            .copied()
    }
}
