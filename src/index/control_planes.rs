//! Which control planes are due to be read, and what was found in them. Nothing is kept for a healthy cluster.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use imbl::OrdMap;

use super::Entry;
use crate::{
    health::control_plane::ControlPlane,
    model::{Health, Key, Kind, Moment},
};

/// A report gets this old only while hundreds of one spoke's clusters wait to be read.
const MAX_REPORT_AGE: Duration = Duration::from_mins(5);

pub type ControlPlaneReports = OrdMap<Key, Arc<ControlPlane>>;

/// One control plane to read.
#[derive(Debug)]
pub struct ControlPlaneJob {
    pub cluster: Key,
    /// Nothing has changed since the last read, so this one is not urgent.
    pub routine: bool,
    period: u64,
}

/// The time for which a cluster keeps one health other than `healthy`.
#[derive(Debug)]
struct UnhealthyPeriod {
    id: u64,
    unavailable: bool,
    /// When the last read began. `None` if the cause has changed since.
    read_at: Option<Moment>,
    reported_at: Option<Moment>,
}

#[derive(Debug, Default)]
pub struct ControlPlanes {
    unhealthy: BTreeMap<Key, UnhealthyPeriod>,
    last_period_id: u64,
    pub(super) reports: ControlPlaneReports,
}

impl ControlPlanes {
    pub(super) fn note(&mut self, before: Option<&Entry>, after: Option<&Entry>) {
        let Some(object) = after.or(before).map(|entry| &entry.object) else {
            return;
        };
        if object.kind() != Kind::HostedCluster {
            return;
        }
        let health = |entry: &Entry| entry.verdict.health;
        let cause = |entry: &Entry| Some(entry.verdict.cause.as_ref()?.cause.type_.clone());
        if before.map(health) != after.map(health) {
            self.begin_period(&object.key, after.map(health));
        } else if let Some(period) = self.unhealthy.get_mut(&object.key)
            && before.and_then(cause) != after.and_then(cause)
        {
            period.read_at = None;
        }
    }

    fn begin_period(&mut self, cluster: &Key, health: Option<Health>) {
        if self.unhealthy.remove(cluster).is_some() {
            self.reports.remove(cluster);
        }
        if let Some(health) = health.filter(|&health| health != Health::Healthy) {
            self.last_period_id += 1;
            let id = self.last_period_id;
            let unavailable = health == Health::Unavailable;
            self.unhealthy.insert(
                cluster.clone(),
                UnhealthyPeriod {
                    id,
                    unavailable,
                    read_at: None,
                    reported_at: None,
                },
            );
        }
    }

    /// Anything may have happened while the spoke was lost, or exported by another shard.
    pub(super) fn forget(&mut self) {
        self.reports.clear();
        for period in self.unhealthy.values_mut() {
            self.last_period_id += 1;
            period.id = self.last_period_id;
            period.read_at = None;
            period.reported_at = None;
        }
    }

    pub fn is_all_healthy(&self) -> bool {
        self.unhealthy.is_empty()
    }

    /// Drops old reports, and takes the most urgent job: clusters that were not read yet, unavailable ones first, and
    /// then the cluster that was read longest ago.
    pub fn next_job(&mut self, interval: Duration, now: Moment) -> Option<ControlPlaneJob> {
        for (cluster, period) in &mut self.unhealthy {
            if period
                .reported_at
                .take_if(|at| now.since(*at) >= MAX_REPORT_AGE)
                .is_some()
            {
                self.reports.remove(cluster);
            }
        }
        let due = self
            .unhealthy
            .iter_mut()
            .filter(|(_, period)| period.read_at.is_none_or(|at| now.since(at) >= interval));
        let (cluster, period) = due.min_by_key(|(_, period)| {
            (
                period.read_at.map(|at| at.instant),
                !period.unavailable,
                period.id,
            )
        })?;
        Some(ControlPlaneJob {
            cluster: cluster.clone(),
            routine: period.read_at.replace(now).is_some(),
            period: period.id,
        })
    }

    /// Keeps what a job found, unless the cluster's health changed while it was being read.
    pub fn report(&mut self, job: ControlPlaneJob, found: ControlPlane, now: Moment) {
        if let Some(period) = self
            .unhealthy
            .get_mut(&job.cluster)
            .filter(|period| period.id == job.period)
        {
            period.reported_at = Some(now);
            self.reports.insert(job.cluster, Arc::new(found));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{at, moment};

    const INTERVAL: Duration = Duration::from_secs(15);

    fn key(name: &str) -> Key {
        Key {
            namespace: "clusters".into(),
            name: name.into(),
        }
    }

    fn found() -> ControlPlane {
        ControlPlane {
            namespace: String::new(),
            checked_at: at(0),
            error: None,
            components: Vec::new(),
        }
    }

    /// A degraded `oak` with a report from second 0, and a second job that has yet to report.
    fn reported() -> (ControlPlanes, ControlPlaneJob) {
        let mut planes = ControlPlanes::default();
        planes.begin_period(&key("oak"), Some(Health::Degraded));
        let [first, second] =
            [0, 15].map(|second| planes.next_job(INTERVAL, moment(second)).unwrap());
        planes.report(first, found(), moment(0));
        assert_eq!(planes.reports.len(), 1);
        (planes, second)
    }

    #[test]
    fn new_outages_are_read_first_and_each_cluster_again_after_the_interval() {
        let mut planes = ControlPlanes::default();
        for (name, health) in [
            ("ash", Health::Degraded),
            ("elm", Health::Healthy),
            ("oak", Health::Unavailable),
        ] {
            planes.begin_period(&key(name), Some(health));
        }
        let order = [0, 1, 14, 20, 21].map(|second| planes.next_job(INTERVAL, moment(second)));
        let order = order.each_ref().map(|next| {
            next.as_ref()
                .map(|next| (next.cluster.name.as_str(), next.routine))
        });
        assert_eq!(
            order,
            [
                Some(("oak", false)),
                Some(("ash", false)),
                None,
                Some(("oak", true)),
                Some(("ash", true))
            ]
        );
    }

    #[test]
    fn a_report_never_outlives_its_health_or_its_spoke() {
        let changes: [fn(&mut ControlPlanes); 3] = [
            |planes| planes.begin_period(&key("oak"), Some(Health::Healthy)),
            |planes| planes.begin_period(&key("oak"), Some(Health::Unavailable)),
            ControlPlanes::forget,
        ];
        for change in changes {
            let (mut planes, overtaken) = reported();
            change(&mut planes);
            planes.report(overtaken, found(), moment(16));
            assert!(planes.reports.is_empty());
        }
    }

    #[test]
    fn a_report_is_dropped_after_five_minutes() {
        let (mut planes, _) = reported();
        let reports = [299, 300].map(|second| {
            planes.next_job(INTERVAL, moment(second));
            planes.reports.len()
        });
        assert_eq!(reports, [1, 0]);
    }
}
