//! Follows a StatefulSet's replicas.

use std::{str::FromStr, sync::Arc};

use serde::Deserialize;
use tokio::sync::watch;

use crate::{
    access,
    k8s::{Collection, Endpoint, Follower, ListSemaphore, Mirror, Timing, Verb},
    model::{Failure, Stage, Time},
    shard::MAX_SHARDS,
};

/// How many shards there are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Totals {
    Awaited,
    /// The hub has failed, and has never answered.
    Unknown,
    Known(u32),
}

impl Totals {
    pub fn known(self) -> Option<u32> {
        if let Self::Known(totals) = self { Some(totals) } else { None }
    }
}

/// `--statefulset`.
#[derive(Clone, Debug)]
pub struct StatefulSet {
    namespace: String,
    name: String,
}

impl FromStr for StatefulSet {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_name =
            |part: &str| !part.is_empty() && part.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'));
        let (namespace, name) =
            text.split_once('/').filter(|(a, b)| is_name(a) && is_name(b)).ok_or("write NAMESPACE/NAME")?;
        Ok(Self { namespace: namespace.into(), name: name.into() })
    }
}

impl StatefulSet {
    /// Whatever befalls the hub or the object, the last totals stand.
    pub fn follow(self, hub: watch::Receiver<Arc<Endpoint>>, timing: Timing) -> watch::Receiver<Totals> {
        let (totals, receiver) = watch::channel(Totals::Awaited);
        let fields = Some(format!("metadata.name={}", self.name));
        let collection = Collection { fields, ..Collection::new(&access::STATEFUL_SETS, Some(self.namespace.clone())) };
        let mirror = Replicas { of: self, totals, failing: Default::default() };
        let follower = Follower { mirror, collections: vec![collection], timing, workers: ListSemaphore::new(1) };
        tokio::spawn(async move { follower.run(hub).await });
        receiver
    }
}

struct Replicas {
    of: StatefulSet,
    totals: watch::Sender<Totals>,
    failing: parking_lot::Mutex<Option<Stage>>,
}

#[derive(Deserialize)]
struct Wire {
    metadata: kube::api::ObjectMeta,
    spec: Spec,
}

#[derive(Deserialize)]
struct Spec {
    replicas: Option<u32>,
}

impl Replicas {
    fn set(&self, replicas: Option<u32>) {
        let StatefulSet { namespace, name } = &self.of;
        match replicas {
            None => {
                self.fail(Failure::config(format!("there is no StatefulSet {namespace}/{name}; check --statefulset")))
            }
            Some(replicas) if replicas > MAX_SHARDS => {
                self.fail(Failure::config(format!("{replicas} replicas are more than the limit of {MAX_SHARDS}")))
            }
            Some(replicas) => {
                self.failing.lock().take();
                // With no shard left to take over, the last ones serve what they have until they are stopped.
                let next = if replicas == 0 { *self.totals.borrow() } else { Totals::Known(replicas) };
                self.totals.send_replace(if next == Totals::Awaited { Totals::Unknown } else { next });
            }
        }
    }
}

impl Mirror for Replicas {
    type Item = u32;

    fn decode(&self, _: &Collection, json: &str) -> Result<(u32, String), Failure> {
        let Wire { metadata, spec } = serde_json::from_str(json)
            .map_err(|error| Failure::new(Stage::Watch, format!("cannot read the StatefulSet: {error}")))?;
        Ok((spec.replicas.unwrap_or(1), metadata.resource_version.unwrap_or_default()))
    }

    fn replace(&self, items: Vec<u32>, _: Time) -> Result<(), Failure> {
        self.set(items.first().copied());
        Ok(())
    }

    fn apply(&self, verb: Verb, replicas: u32, _: &str) -> Result<(), Failure> {
        self.set((verb == Verb::Put).then_some(replicas));
        Ok(())
    }

    fn contact(&self, _: Time) {}

    fn fail(&self, failure: Failure) {
        if self.failing.lock().replace(failure.stage) != Some(failure.stage) {
            tracing::warn!(stage = %failure.stage, error = failure.message, "cannot follow the StatefulSet; keeping the last totals");
        }
        if *self.totals.borrow() == Totals::Awaited {
            self.totals.send_replace(Totals::Unknown);
        }
    }
}
