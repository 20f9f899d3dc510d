//! Which control planes are due to be read, and what was found in them. Nothing is kept for a healthy cluster.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use super::Entry;
use crate::{
    health::control_plane::ControlPlane,
    model::{Health, Key, Kind, Time},
};

/// ControlPlaneReports get this old only while hundreds of one spoke's clusters wait their turn.
const LONGEST_SHOWN: Duration = Duration::from_mins(5);

/// Copied on the first write after a reader took it.
#[derive(Clone, Debug, Default)]
pub struct ControlPlaneReports(Arc<BTreeMap<Key, Arc<ControlPlane>>>);

impl ControlPlaneReports {
    pub fn current(&self, cluster: &Key, now: Time) -> Option<&ControlPlane> {
        self.0.get(cluster).map(|found| &**found).filter(|found| now.since(found.checked_at) < LONGEST_SHOWN)
    }
}

/// One reading that is to be made.
#[derive(Debug)]
pub struct ControlPlaneJob {
    pub cluster: Key,
    /// Nothing has changed since the last one, so there is no hurry.
    pub routine: bool,
    spell: u64,
}

/// The time for which a cluster keeps one health.
#[derive(Debug)]
struct UnhealthyPeriod {
    number: u64,
    unavailable: bool,
    read_at: Option<Time>,
}

#[derive(Debug, Default)]
pub struct ControlPlanes {
    unwell: BTreeMap<Key, UnhealthyPeriod>,
    spells: u64,
    pub(super) findings: ControlPlaneReports,
}

impl ControlPlanes {
    pub(super) fn note(&mut self, before: Option<&Entry>, after: Option<&Entry>) {
        let Some(object) = after.or(before).map(|entry| &entry.object) else { return };
        if object.kind() != Kind::HostedCluster {
            return;
        }
        let [was, is] = [before, after].map(|entry| entry.map(|entry| entry.verdict.health));
        if was != is {
            self.restart(&object.key, is);
        } else if let Some(spell) = self.unwell.get_mut(&object.key) {
            let [was, is] = [before, after].map(|entry| Some(&entry?.verdict.cause.as_ref()?.cause.type_));
            spell.read_at.take_if(|_| was != is);
        }
    }

    fn restart(&mut self, cluster: &Key, health: Option<Health>) {
        if self.unwell.remove(cluster).is_some() && self.findings.0.contains_key(cluster) {
            Arc::make_mut(&mut self.findings.0).remove(cluster);
        }
        if let Some(health) = health.filter(|&health| health != Health::Healthy) {
            self.spells += 1;
            let spell =
                UnhealthyPeriod { number: self.spells, unavailable: health == Health::Unavailable, read_at: None };
            self.unwell.insert(cluster.clone(), spell);
        }
    }

    /// Anything may have happened while the spoke was lost, or exported by another shard.
    pub(super) fn forget(&mut self) {
        self.findings = ControlPlaneReports::default();
        for spell in self.unwell.values_mut() {
            self.spells += 1;
            (spell.number, spell.read_at) = (self.spells, None);
        }
    }

    /// Takes what is most due: clusters not read yet, outages first, then the one that was read longest ago.
    pub fn next(&mut self, interval: Duration, now: Time) -> Option<ControlPlaneJob> {
        // A clock that was set back must not put off the next reading.
        let is_due = |spell: &UnhealthyPeriod| spell.read_at.is_none_or(|at| at > now || now.since(at) >= interval);
        let due = self.unwell.iter_mut().filter(|(_, spell)| is_due(spell));
        let (cluster, spell) = due.min_by_key(|(_, spell)| (spell.read_at, !spell.unavailable, spell.number))?;
        Some(ControlPlaneJob {
            cluster: cluster.clone(),
            routine: spell.read_at.replace(now).is_some(),
            spell: spell.number,
        })
    }

    /// Keeps what was found, unless the cluster's health changed while it was being read.
    pub fn report(&mut self, job: ControlPlaneJob, found: ControlPlane) {
        if self.unwell.get(&job.cluster).is_some_and(|spell| spell.number == job.spell) {
            Arc::make_mut(&mut self.findings.0).insert(job.cluster, Arc::new(found));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTERVAL: Duration = Duration::from_secs(15);

    fn key(name: &str) -> Key {
        Key { namespace: "clusters".into(), name: name.into() }
    }

    fn at(seconds: u64) -> Time {
        Time::from_millis(1000 + seconds * 1000)
    }

    fn found() -> ControlPlane {
        ControlPlane { namespace: String::new(), checked_at: at(0), error: None, components: Vec::new() }
    }

    #[test]
    fn new_outages_are_read_first_and_each_cluster_again_after_the_interval() {
        let mut planes = ControlPlanes::default();
        for (name, health) in [("ash", Health::Degraded), ("elm", Health::Healthy), ("oak", Health::Unavailable)] {
            planes.restart(&key(name), Some(health));
        }
        let order = [0, 1, 14, 20, 21].map(|second| planes.next(INTERVAL, at(second)));
        let order = order.each_ref().map(|next| next.as_ref().map(|next| (next.cluster.name.as_str(), next.routine)));
        assert_eq!(order, [Some(("oak", false)), Some(("ash", false)), None, Some(("oak", true)), Some(("ash", true))]);
    }

    #[test]
    fn findings_never_outlive_their_health_their_spoke_or_five_minutes() {
        let changes: [fn(&mut ControlPlanes); 3] = [
            |planes| planes.restart(&key("oak"), Some(Health::Healthy)),
            |planes| planes.restart(&key("oak"), Some(Health::Unavailable)),
            ControlPlanes::forget,
        ];
        for change in changes {
            let mut planes = ControlPlanes::default();
            planes.restart(&key("oak"), Some(Health::Degraded));
            let [first, overtaken] = [0, 15].map(|second| planes.next(INTERVAL, at(second)).unwrap());
            planes.report(first, found());
            assert_eq!([299, 300].map(|age| planes.findings.current(&key("oak"), at(age)).is_some()), [true, false]);
            change(&mut planes);
            planes.report(overtaken, found());
            assert!(planes.findings.0.is_empty());
        }
    }
}
