//! What unit tests build their objects with. They go through the real decoder.

use std::{
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::{
    health::Catalogue,
    model::{Moment, Object, Time},
    source::decode::Decoder,
};

pub static CATALOGUE: LazyLock<Arc<Catalogue>> =
    LazyLock::new(|| Arc::new(Catalogue::new(Vec::new()).unwrap()));

/// Property tests see the same cases on every run.
pub fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Seconds after every built object was created, but for a pool with a status, which is a day older.
pub fn at(seconds: u64) -> Time {
    Time::from_millis((1_767_225_600 + seconds) * 1000)
}

/// The same time, on both clocks.
pub fn moment(seconds: u64) -> Moment {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    Moment {
        time: at(seconds),
        instant: *ORIGIN + Duration::from_secs(seconds),
    }
}

#[derive(Clone, Debug)]
pub struct Builder(pub Value);

/// A cluster with no status.
pub fn new_cluster(name: &str) -> Builder {
    let metadata =
        json!({"namespace": "clusters", "name": name, "uid": name, "creationTimestamp": at(0)});
    Builder(
        json!({"kind": "HostedCluster", "metadata": metadata, "spec": {"clusterID": format!("id-{name}")}}),
    )
}

pub fn cluster(name: &str) -> Builder {
    new_cluster(name)
        .with("Available=True")
        .history(&["Completed"])
}

/// A pool of the cluster `oak`, with no status.
pub fn new_pool(wants: u32) -> Builder {
    let spec = json!({"clusterName": "oak", "replicas": wants});
    new_cluster("workers")
        .set("/kind", "NodePool")
        .set("/spec", spec)
}

pub fn pool(has: u32, wants: u32) -> Builder {
    let ready = if has < wants {
        "Ready=False/WaitingForAvailableMachines"
    } else {
        "Ready=True"
    };
    let created = at(0) - Duration::from_hours(24);
    let old = new_pool(wants).set("/metadata/creationTimestamp", created.to_string());
    old.set("/status/replicas", has)
        .set("/status/version", "4.19.7")
        .with(ready)
}

impl Builder {
    /// Sets the field at a JSON pointer, making its parents.
    pub fn set(mut self, pointer: &str, value: impl Into<Value>) -> Self {
        let field = pointer.split('/').skip(1).fold(&mut self.0, |parent, key| {
            &mut parent[key.replace("~1", "/")]
        });
        *field = value.into();
        self
    }

    /// Sets conditions, each written `Type=Status` or `Type=Status/Reason`, apart by spaces.
    pub fn with(self, conditions: &str) -> Self {
        self.with_at(conditions, 10)
    }

    pub fn with_at(self, conditions: &str, seconds: u64) -> Self {
        let mut all = self.0["status"]["conditions"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        for condition in conditions.split_whitespace() {
            let (type_, rest) = condition.split_once('=').unwrap();
            let (status, reason) = rest.split_once('/').unwrap_or((rest, ""));
            all.retain(|known| known["type"] != type_);
            all.push(json!({"type": type_, "status": status, "reason": reason, "lastTransitionTime": at(seconds)}));
        }
        self.set("/status/conditions", all)
    }

    /// Sets the message of the condition that was set last.
    pub fn saying(mut self, message: &str) -> Self {
        self.0["status"]["conditions"]
            .as_array_mut()
            .unwrap()
            .last_mut()
            .unwrap()["message"] = message.into();
        self
    }

    pub fn on(self, platform: &str) -> Self {
        self.set("/spec/platform/type", platform)
    }

    /// The states of the version history, newest first.
    pub fn history(self, states: &[&str]) -> Self {
        self.set("/status/version/history", history(states))
    }

    pub fn control_plane_history(self, states: &[&str]) -> Self {
        self.set("/status/controlPlaneVersion/history", history(states))
    }

    pub fn deleted(self) -> Self {
        self.set("/metadata/deletionTimestamp", at(20).to_string())
    }

    pub fn build(&self) -> Arc<Object> {
        let kind = self.0["kind"].as_str().unwrap().parse().unwrap();
        Arc::new(
            Decoder::default()
                .decode(kind, &self.0.to_string())
                .unwrap()
                .0,
        )
    }
}

fn history(states: &[&str]) -> Value {
    let entry = |(age, state)| json!({"state": state, "version": format!("4.19.{}", states.len() - age), "startedTime": at(5)});
    states.iter().enumerate().map(entry).collect()
}
