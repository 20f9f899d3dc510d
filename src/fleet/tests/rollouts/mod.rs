//! Rollouts and the gate, from objects through the indexes and the analysis to the merged answer.

mod accuracy;
mod deciding;
mod judging;
mod losing_sight;
mod waves;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde_json::{Value, json};

use crate::{
    analysis::{
        Detector, FleetFailures, IncidentStore, Population,
        rollout::{Decision, Gate, MaxFailed, Rollout},
    },
    fleet::{MergedResponse, ShardResponse, rollouts::FleetRollouts},
    index::{
        CountQuery, LeaseReading, ObjectFilter, OperatorReading, RolloutDetail, RolloutQuery,
        ShardRollouts, Snapshot, SpokeIndex, StuckAfter, Topology, Update, ViewContext, Visibility,
    },
    model::{Failure, Kind, Object, OperatorVersion, RolloutKind, Source, SpokeName, Stage},
    testing::{Builder, CATALOGUE, at, cluster, moment},
};

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;
/// Every fleet's clock begins here.
const NOW: u64 = 100 * HOUR;
const OLD: &str = "4.19.7";
const NEW: &str = "4.19.8";
const DEGRADED: &str = "ClusterVersionSucceeding=False/ClusterOperatorDegraded";
const DOWN: &str = "EtcdAvailable=False/EtcdWaitingForQuorum Available=False/WaitingForAvailable";

struct Fleet {
    names: Vec<SpokeName>,
    spokes: Vec<SpokeIndex>,
    now: u64,
    /// Spoke `n` is held by `copies` shards, from shard `n` on.
    shards: usize,
    copies: usize,
    /// The shards that do not answer.
    silent: Vec<usize>,
    detector: Detector,
    incident_store: IncidentStore,
    population_digest: u64,
}

impl Fleet {
    /// The spokes are `s0`, `s1` and so on.
    fn of_objects(spokes: Vec<Vec<Arc<Object>>>, now: u64) -> Self {
        let names: Vec<_> = (0..spokes.len())
            .map(|number| SpokeName::from(format!("s{number}")))
            .collect();
        let spokes = names.iter().zip(spokes).map(|(name, objects)| {
            let stale_after = Duration::from_hours(1000);
            let mut spoke = SpokeIndex::new(
                name.clone(),
                Visibility::default(),
                stale_after,
                CATALOGUE.clone(),
            );
            spoke.replace(objects, moment(now), moment(now));
            spoke
        });
        let spokes = spokes.collect();

        let mut fleet = Self {
            names,
            spokes,
            now,
            shards: 1,
            copies: 1,
            silent: Default::default(),
            detector: Default::default(),
            incident_store: Default::default(),
            population_digest: 0,
        };
        fleet.analyse();
        fleet
    }

    fn new(spokes: &[&[Builder]]) -> Self {
        Self::of_objects(
            spokes
                .iter()
                .map(|objects| objects.iter().map(Builder::build).collect())
                .collect(),
            NOW,
        )
    }

    /// Changes an object of the first spoke, a minute later.
    fn put(&mut self, object: &Builder) {
        self.now += MINUTE;
        self.spokes[0].apply(vec![Update::Put(object.build())], "1", moment(self.now));
    }

    fn lose(&mut self, spoke: usize) {
        self.spokes[spoke].fail(Failure::new(Stage::Reach, "lost").fatal(), moment(self.now));
    }

    fn set_operator(&mut self, spoke: usize, version: &str, since: u64) {
        let now = moment(self.now);
        let renewals = [("hypershift".into(), at(self.now))].into();
        let reading = OperatorReading {
            hypershift: LeaseReading::Listed {
                renewals,
                sent: now.instant,
                received: now.instant,
            },
            control_planes: LeaseReading::Forbidden,
            version: Some(OperatorVersion {
                version: version.into(),
                since: at(since),
            }),
            is_version_read: true,
            stale_after: Duration::from_mins(2),
        };
        self.spokes[spoke].observe_operators(reading, now);
    }

    fn snapshot(&self, shard: usize, holds: impl Fn(usize) -> bool) -> Snapshot {
        let held = self
            .spokes
            .iter()
            .enumerate()
            .filter(|&(number, _)| holds(number));
        let mut spokes: Vec<_> = held.map(|(_, spoke)| spoke.snapshot()).collect();
        spokes.sort_by(|a, b| a.name.cmp(&b.name));
        let topology = Topology {
            index: shard as u32,
            totals: Some(self.shards as u32),
            known: self
                .names
                .iter()
                .map(|name| (name.clone(), Source::Kubeconfig))
                .collect(),
            ..Topology::default()
        };
        let topology = Arc::new(topology);
        let incidents = Arc::default();
        Snapshot {
            now: moment(self.now),
            stuck_after: StuckAfter::default(),
            topology,
            incidents,
            spokes,
        }
    }

    /// Finds the incidents among the clusters, as the leader does.
    fn analyse(&mut self) {
        let snapshot = self.snapshot(0, |_| true);
        let kind = Kind::HostedCluster;
        let live: Vec<_> = snapshot
            .spokes
            .iter()
            .filter(|spoke| spoke.is_live())
            .map(|spoke| ViewContext::new(&snapshot, spoke))
            .collect();
        let mut failing: Vec<_> = live
            .iter()
            .flat_map(|context| context.failing_objects())
            .collect();
        failing.retain(|object| object.cause.kind == kind);
        let digest = live
            .iter()
            .map(|context| context.population_digest(kind))
            .fold(0, u64::wrapping_add);
        if std::mem::replace(&mut self.population_digest, digest) != digest {
            let total = live
                .iter()
                .filter_map(|context| context.spoke.counts(kind))
                .map(|counts| counts.total())
                .sum();
            self.detector.populations[kind] = Population::new(total);
        }
        let spokes: Vec<_> = live
            .iter()
            .map(|context| context.spoke.name.clone())
            .collect();
        let is_unknown = |spoke: &SpokeName| !spokes.contains(spoke);
        let failures = FleetFailures {
            objects: failing.iter().collect(),
            is_unknown: &is_unknown,
            now: at(self.now),
        };
        while !self.detector.advance(&failures, &mut self.incident_store) {
            let count_query = CountQuery {
                kind,
                spokes: spokes.clone(),
                factors: self.detector.populations[kind].take_wanted(),
            };
            let counts = count_query.count(&snapshot).unwrap();
            self.detector.populations[kind].learn(count_query.factors.into_iter().zip(counts));
        }
    }

    fn send(&self, query: &RolloutQuery) -> MergedResponse<ShardRollouts> {
        let responses = (0..self.shards)
            .filter(|shard| !self.silent.contains(shard))
            .map(|shard| {
                let snapshot = self.snapshot(shard, |spoke| {
                    (0..self.copies).any(|copy| (spoke + copy) % self.shards == shard)
                });
                let body = match shard {
                    0 => query.run(&snapshot),
                    _ => over_the_wire(over_the_wire(query.clone()).run(&snapshot)),
                };
                ShardResponse {
                    status: Arc::new(snapshot.status()),
                    body,
                }
            });
        MergedResponse::fleet(responses.collect(), Vec::new(), &BTreeMap::new())
    }

    fn query(&self, gate: &Gate, filter: ObjectFilter) -> FleetRollouts {
        let query = RolloutQuery {
            filter,
            soak: gate.soak,
            version: Some(gate.version.clone()),
            detail: RolloutDetail {
                durations: true,
                times: true,
                examples: 10,
            },
            ..RolloutQuery::new(&[gate.kind], self.incident_store.open_incidents())
        };
        let response = self.send(&query);
        let topology = self.snapshot(0, |_| false).topology;
        match response.with_releases(&query) {
            Some(query) => self.send(&query).rollouts(&query, &topology, at(self.now)),
            None => response.rollouts(&query, &topology, at(self.now)),
        }
    }

    fn rollout(&self, gate: &Gate) -> Rollout {
        self.query(gate, ObjectFilter::default()).rollouts.remove(0)
    }

    fn ask(&self, gate: &Gate) -> (Decision, Vec<String>) {
        gate.decide(self.query(gate, ObjectFilter::default()).gate_input())
    }

    fn decision(&self, gate: &Gate) -> Decision {
        self.ask(gate).0
    }
}

fn over_the_wire<T: serde::Serialize + serde::de::DeserializeOwned>(value: T) -> T {
    serde_json::from_value(json!(value)).unwrap()
}

/// With the defaults.
fn gate(version: &str) -> Gate {
    Gate {
        kind: RolloutKind::HostedCluster,
        version: version.into(),
        max_failed: MaxFailed::DEFAULT,
        soak: RolloutQuery::DEFAULT_SOAK,
        min_objects: 1,
        counts_rollbacks: false,
    }
}

fn ago(minutes: u64) -> u64 {
    NOW - minutes * MINUTE
}

fn image(version: &str) -> String {
    format!("registry.example.com/ocp-release:{version}-multi")
}

/// Newest first: a version, and how many minutes ago it was started and completed.
fn history(entries: &[(&str, u64, Option<u64>)]) -> Value {
    let entry = |&(version, started, completed): &(&str, u64, Option<u64>)| {
        let state = completed.map_or("Partial", |_| "Completed");
        let completed = completed.map(|minutes| at(ago(minutes)));
        json!({"state": state, "version": version, "startedTime": at(ago(started)), "completionTime": completed})
    };
    entries.iter().map(entry).collect()
}

/// A cluster with workers, whose spec asks for the newest of these versions. It has run the old one for two days.
fn upgraded(name: &str, entries: &[(&str, u64, Option<u64>)]) -> Builder {
    let entries = [entries, &[(OLD, 3000, Some(2980))]].concat();
    let built = cluster(name)
        .with("DataPlaneConnectionAvailable=True")
        .set("/spec/release/image", image(entries[0].0));
    built.set("/status/version/history", history(&entries))
}

fn done(name: &str) -> Builder {
    upgraded(name, &[(NEW, 60, Some(40))])
}

/// `count` clusters, named `PREFIX0`, `PREFIX1` and so on.
fn many(count: usize, prefix: &str, build: impl Fn(&str) -> Builder) -> Vec<Builder> {
    (0..count)
        .map(|number| build(&format!("{prefix}{number}")))
        .collect()
}

fn untouched(name: &str) -> Builder {
    upgraded(name, &[])
}
