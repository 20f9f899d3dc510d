mod accuracy;
mod correlating;
mod following;
mod random_fleet;

use std::{collections::BTreeMap, time::Duration};

use super::*;
use crate::{
    index::FailingObject,
    model::{AttributeKey, Factor, Health, IncidentCause, Key, Kind, Owner, SpokeName, Time},
};

const MINUTE: Duration = Duration::from_mins(1);
const HOUR: Duration = Duration::from_hours(1);

/// Clusters whose attributes are numbers, and the analysis of them.
struct Fleet {
    size: usize,
    columns: BTreeMap<AttributeKey, Column>,
    /// The cause of each failing cluster, and when it began.
    failing: BTreeMap<usize, (usize, Time)>,
    lost_spoke: Option<usize>,
    now: Time,
    detector: Detector,
    incident_store: IncidentStore,
}

struct Column {
    values: Vec<usize>,
    /// The clusters that have each value.
    holders: BTreeMap<usize, Vec<usize>>,
}

impl Fleet {
    /// Ten clusters on each spoke, and six attributes that are independent of each other.
    fn regular(size: usize) -> Self {
        let mut fleet = Self::new(size);
        fleet.set("spoke", |index| index / 10);
        for (key, values) in [
            ("targetVersion", 7),
            ("proxy", 3),
            ("size", 11),
            ("label:customer", 23),
            ("channel", 13),
        ] {
            fleet.set(key, |index| index % values);
        }
        fleet
    }

    fn new(size: usize) -> Self {
        let now = Time::parse("2026-03-01T03:00:00Z").unwrap();
        Self {
            size,
            columns: BTreeMap::new(),
            failing: BTreeMap::new(),
            lost_spoke: None,
            now,
            detector: Detector::default(),
            incident_store: IncidentStore::default(),
        }
    }

    fn set(&mut self, key: &str, value: impl FnMut(usize) -> usize) {
        let values: Vec<_> = (0..self.size).map(value).collect();
        let mut holders = BTreeMap::<_, Vec<_>>::new();
        for (index, &value) in values.iter().enumerate() {
            holders.entry(value).or_default().push(index);
        }
        self.columns
            .insert(key.parse().unwrap(), Column { values, holders });
    }

    fn value(&self, key: &str, index: usize) -> usize {
        self.columns[&key.parse().unwrap()].values[index]
    }

    fn select(&self, factor: &Factor) -> Vec<usize> {
        let mut terms = factor
            .0
            .iter()
            .map(|(key, value)| (&self.columns[key], value.parse::<usize>().unwrap()));
        let Some((column, value)) = terms.next() else {
            return (0..self.size).collect();
        };
        let mut selected = column.holders.get(&value).cloned().unwrap_or_default();
        for (column, value) in terms {
            selected.retain(|&index| column.values[index] == value);
        }
        selected
    }

    /// The clusters that have all of `key=value,…`.
    fn with(&self, terms: &str) -> Vec<usize> {
        let terms = terms.split(',').map(|term| term.split_once('=').unwrap());
        self.select(
            &terms
                .map(|(key, value)| (key.parse().unwrap(), value.into()))
                .collect(),
        )
    }

    /// Fails these clusters by one cause, at times so far apart that only their attributes connect them.
    fn fail(&mut self, clusters: impl IntoIterator<Item = usize>) {
        for index in clusters {
            self.failing.insert(
                index,
                (0, self.now - HOUR * 7 * (1 + self.failing.len() as u32)),
            );
        }
    }

    fn fail_now(&mut self, clusters: impl IntoIterator<Item = usize>) {
        self.failing
            .extend(clusters.into_iter().map(|index| (index, (0, self.now))));
    }

    fn repair(&mut self, clusters: impl IntoIterator<Item = usize>) {
        for index in clusters {
            self.failing.remove(&index);
        }
    }

    fn object(&self, index: usize) -> FailingObject {
        let (cause, began) = self.failing[&index];
        FailingObject {
            spoke: spoke_name(self.value("spoke", index)),
            cluster_key: Key {
                namespace: "clusters".into(),
                name: index.to_string().into(),
            },
            cause: IncidentCause {
                kind: Kind::HostedCluster,
                type_: "EtcdAvailable".into(),
                reason: cause.to_string().into(),
                code: None,
                owner: Some(Owner::Operator),
            },
            began,
            health: Health::Unavailable,
            terms: self
                .columns
                .iter()
                .map(|(key, column)| (key.clone(), column.values[index].to_string().into()))
                .collect(),
            cannot_pull_image: false,
        }
    }

    fn is_seen(&self, index: usize) -> bool {
        self.lost_spoke
            .is_none_or(|lost| self.value("spoke", index) != lost)
    }

    fn analyse(&mut self) {
        self.analyse_objects(
            &self
                .failing
                .keys()
                .filter(|&&index| self.is_seen(index))
                .map(|&index| self.object(index))
                .collect::<Vec<_>>(),
        );
    }

    fn analyse_objects(&mut self, objects: &[FailingObject]) {
        let kind = Kind::HostedCluster;
        let lost = self.lost_spoke.map(spoke_name);
        let is_unknown = |spoke: &SpokeName| Some(spoke) == lost.as_ref();
        let failures = FleetFailures {
            objects: objects.iter().collect(),
            is_unknown: &is_unknown,
            now: self.now,
        };
        self.detector.populations[kind] = Population::new(self.count(&Factor::default()));
        while !self.detector.advance(&failures, &mut self.incident_store) {
            let wanted = self.detector.populations[kind].take_wanted();
            let counts: Vec<_> = wanted.iter().map(|factor| self.count(factor)).collect();
            self.detector.populations[kind].learn(wanted.into_iter().zip(counts));
        }
    }

    fn count(&self, factor: &Factor) -> u64 {
        self.select(factor)
            .into_iter()
            .filter(|&index| self.is_seen(index))
            .count() as u64
    }

    /// The factor and the count of each open incident, after this much more time.
    fn incidents_after(&mut self, time: Duration) -> Vec<String> {
        self.now = self.now + time;
        self.analyse();
        let mut found: Vec<_> = self
            .incident_store
            .open()
            .map(|incident| {
                format!(
                    "{}: {}",
                    incident.membership.factor,
                    incident.current.count()
                )
            })
            .collect();
        found.sort();
        found
    }

    fn incidents(&mut self) -> Vec<String> {
        self.incidents_after(Duration::ZERO)
    }
}

fn spoke_name(number: usize) -> SpokeName {
    number.to_string().as_str().into()
}
