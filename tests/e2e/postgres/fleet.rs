//! Simulated spokes that remember each change made to them: the truth that the history is compared with.

use std::collections::BTreeMap;

use fleetwatch::sim::{Resource, Simulator};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;

use super::{events, now, time};
use crate::support::{Daemon, eventually, eventually_eq, objects};

/// The times between which the shards learnt of a change.
pub type Bounds = [Timestamp; 2];

pub struct Fleet {
    pub simulator: Simulator,
    pub spokes: Vec<String>,
    /// How often each cluster has broken or recovered, by spoke and name.
    flips: Mutex<BTreeMap<(String, String), usize>>,
}

impl Fleet {
    /// The spokes `s0`, `s1` and so on, each with these healthy clusters.
    pub fn new(spokes: usize, clusters: &[&str]) -> Self {
        let simulator = Simulator::start().unwrap();
        let spokes: Vec<_> = (0..spokes).map(|n| format!("s{n}")).collect();
        for spoke in spokes.iter().map(|name| simulator.spoke(name)) {
            for name in clusters {
                spoke.put_json(
                    Resource::HOSTED_CLUSTERS,
                    objects::cluster("clusters", name),
                );
            }
        }
        Self {
            simulator,
            spokes,
            flips: Mutex::default(),
        }
    }

    /// A ready daemon that watches all the spokes alone.
    pub fn daemon(&self, flags: &[&str]) -> Daemon {
        Daemon::simulated(&self.simulator, flags).ready()
    }

    /// Breaks a cluster, or repairs it if it is broken, and returns its new health. The message of `Available` is the
    /// number of the flip, followed by so many dots.
    pub fn flip_one(&self, spoke: &str, name: &str, padding: usize) -> &'static str {
        let mut flips = self.flips.lock();
        let number = *flips
            .entry((spoke.into(), name.into()))
            .and_modify(|count| *count += 1)
            .or_insert(1);
        let mut cluster = objects::cluster("clusters", name);
        let health = health_after(number);
        if health == "unavailable" {
            cluster = objects::broken(cluster);
        }
        let mut conditions = cluster["status"]["conditions"]
            .as_array_mut()
            .unwrap()
            .iter_mut();
        let available = conditions
            .find(|condition| condition["type"] == "Available")
            .unwrap();
        available["message"] = format!("{number}{}", ".".repeat(padding)).into();
        self.simulator
            .spoke(spoke)
            .put_json(Resource::HOSTED_CLUSTERS, cluster);
        health
    }

    /// Flips the cluster of this name on every spoke, and waits until each of these shards shows that for its own spokes.
    #[track_caller]
    pub fn flip<'a>(&self, name: &str, shards: impl IntoIterator<Item = &'a Daemon>) -> Bounds {
        let before = now();
        let health = self
            .spokes
            .iter()
            .fold("", |_, spoke| self.flip_one(spoke, name, 0));
        let path = format!("/api/v1/hostedclusters?scope=shard&name={name}");
        for shard in shards {
            eventually("the shard shows the change", || {
                shard
                    .column(&path, "health")
                    .iter()
                    .all(|shown| shown == health)
            });
        }
        [before, now()]
    }

    /// What [`changes`] must give for a history that has every flip so far exactly once.
    pub fn truth(&self) -> Changes {
        let mut truth = Changes::new();
        for ((spoke, name), &count) in self.flips.lock().iter() {
            let mut add = |what: &str, value: &dyn Fn(usize) -> String| {
                truth.insert(
                    format!("{spoke}/{name} {what}"),
                    (1..=count).map(value).collect(),
                );
            };
            add("Available", &|number| number.to_string());
            add("health", &|number| health_after(number).into());
            for condition in ["EtcdAvailable", "KubeAPIServerAvailable"] {
                add(condition, &|number| ["True", "False"][number % 2].into());
            }
        }
        truth
    }

    /// Waits until the shard lists every flip exactly once and in order, and no other event about an object.
    #[track_caller]
    pub fn await_recorded(&self, shard: &Daemon) {
        eventually_eq(
            || differences(&changes(&events(shard, "")), &self.truth()),
            [""; 0],
        );
    }

    /// Checks the reports on a range in which the cluster of this name was flipped at these times, and always watched.
    #[track_caller]
    pub fn assert_reports(
        &self,
        shard: &Daemon,
        name: &str,
        [since, until]: Bounds,
        flips: &[Bounds],
    ) {
        let is_within =
            |value: &Value, [earliest, latest]: Bounds| (earliest..=latest).contains(&time(value));
        let milliseconds = |value: &Value| (value.as_f64().unwrap() * 1000.0).round() as i64;
        for spoke in &self.spokes {
            let query = format!("spoke={spoke}&name={name}&since={since}&until={until}");
            let mut outages = shard.items(&format!("/api/v1/outages?{query}"));
            outages.sort_by_key(|outage| time(&outage["start"]));
            assert_eq!(outages.len() * 2, flips.len(), "{outages:#?}");
            let mut down = 0;
            for (outage, flips) in outages.iter().zip(flips.chunks(2)) {
                let is_right =
                    is_within(&outage["start"], flips[0]) && is_within(&outage["end"], flips[1]);
                assert!(
                    is_right && outage["endedBy"] == "recovered",
                    "{outage} is not within {flips:?}"
                );
                down +=
                    time(&outage["end"]).as_millisecond() - time(&outage["start"]).as_millisecond();
            }
            let row = shard
                .items(&format!("/api/v1/availability?{query}"))
                .remove(0);
            let reported = [
                "availableSeconds",
                "unavailableSeconds",
                "unobservedSeconds",
            ]
            .map(|field| milliseconds(&row[field]));
            assert_eq!(
                reported,
                [
                    until.as_millisecond() - since.as_millisecond() - down,
                    down,
                    0
                ],
                "{row}"
            );
        }
    }
}

fn health_after(flips: usize) -> &'static str {
    ["healthy", "unavailable"][flips % 2]
}

/// The values that each condition and the health of each cluster took, in order.
pub type Changes = BTreeMap<String, Vec<String>>;

pub fn changes(events: &[Value]) -> Changes {
    let mut changes = Changes::new();
    for event in events.iter().filter(|event| event["name"].is_string()) {
        let text = |field: &str| event[field].as_str().unwrap_or_default();
        let what = text(if event["change"] == "condition" {
            "type"
        } else {
            "change"
        });
        let value = if what == "Available" {
            text("message").trim_end_matches('.')
        } else {
            text("to")
        };
        changes
            .entry(format!("{}/{} {what}", text("spoke"), text("name")))
            .or_default()
            .push(value.into());
    }
    changes
}

/// A line for each list that differs, from the first value that does.
pub fn differences(found: &Changes, truth: &Changes) -> Vec<String> {
    let describe = |key: &String| {
        let [found, truth] =
            [found, truth].map(|changes| changes.get(key).map_or(&[][..], Vec::as_slice));
        let same = found
            .iter()
            .zip(truth)
            .take_while(|(found, truth)| found == truth)
            .count();
        let rest = |values: &[String]| {
            format!(
                "{:?} of {}",
                &values[same..values.len().min(same + 4)],
                values.len()
            )
        };
        (found != truth).then(|| format!("{key} has {}, not {}", rest(found), rest(truth)))
    };
    truth
        .keys()
        .chain(found.keys().filter(|key| !truth.contains_key(*key)))
        .filter_map(describe)
        .collect()
}
