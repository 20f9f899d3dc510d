//! Follows a StatefulSet's replicas.

use std::{pin::pin, str::FromStr, sync::Arc};

use futures::StreamExt;
use k8s_openapi::api::apps::v1 as apps;
use tokio::sync::watch;
use tracing::{Instrument, error_span};

use crate::{
    access,
    k8s::{
        Collection, CredentialSource, Decode, Endpoint, ListSemaphore, Reflector, ReflectorEvent,
        Timing, WatchAction,
    },
    model::{Failure, Stage},
    shard::MAX_SHARDS,
    supervise,
};

/// How many shards there are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Totals {
    /// The hub has neither answered nor failed yet.
    Pending,
    /// The hub has failed, and has never answered.
    Unknown,
    Known(u32),
}

impl Totals {
    pub fn known(self) -> Option<u32> {
        if let Self::Known(totals) = self {
            Some(totals)
        } else {
            None
        }
    }

    /// The totals after the hub has given these replicas, or has failed.
    fn after(self, replicas: Option<u32>) -> Self {
        match (replicas, self) {
            (Some(replicas @ 1..), _) => Self::Known(replicas),
            (_, Self::Pending) => Self::Unknown,
            // At zero replicas no shard is left to take over, so the last ones serve until they are stopped.
            (_, last) => last,
        }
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
        let is_name = |part: &str| {
            !part.is_empty()
                && part
                    .bytes()
                    .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
        };
        let (namespace, name) = text
            .split_once('/')
            .filter(|(namespace, name)| is_name(namespace) && is_name(name))
            .ok_or("write NAMESPACE/NAME")?;
        Ok(Self {
            namespace: namespace.into(),
            name: name.into(),
        })
    }
}

impl StatefulSet {
    /// Whatever happens to the hub or to the StatefulSet, the last totals stay in force.
    pub fn follow(
        self,
        hub: watch::Receiver<Arc<Endpoint>>,
        timing: Timing,
    ) -> watch::Receiver<Totals> {
        let (totals, receiver) = watch::channel(Totals::Pending);
        let fields = Some(format!("metadata.name={}", self.name));
        let collection = Collection {
            fields,
            ..Collection::new(&access::STATEFUL_SETS, Some(self.namespace.clone()))
        };
        let reflector = Reflector {
            decoder: ReplicasDecoder,
            collections: vec![collection],
            credentials: CredentialSource::for_hub(hub),
            timing,
            lists: ListSemaphore::new(1),
        };
        let span = error_span!(
            "totals",
            statefulset = format!("{}/{}", self.namespace, self.name)
        );
        let follow = async move {
            let mut events = pin!(reflector.run());
            let mut failing = None;
            while let Some(event) = events.next().await {
                let replicas = match event {
                    ReflectorEvent::Listed { items, .. } => self.check(items.first().copied()),
                    ReflectorEvent::Changed { action, item, .. } => {
                        self.check((action == WatchAction::Apply).then_some(item))
                    }
                    ReflectorEvent::Contact(_) => continue,
                    ReflectorEvent::Failed(failure) => Err(failure),
                };
                if let Some(failure) = replicas
                    .as_ref()
                    .err()
                    .filter(|failure| failing != Some(failure.stage))
                {
                    tracing::warn!(stage = %failure.stage, error = failure.message, "cannot follow the StatefulSet; keeping the last totals");
                }
                failing = replicas.as_ref().err().map(|failure| failure.stage);
                totals.send_modify(|totals| *totals = totals.after(replicas.ok()));
            }
        };
        supervise::spawn("StatefulSet watch", follow.instrument(span));
        receiver
    }

    /// `replicas` is `None` if the StatefulSet does not exist.
    fn check(&self, replicas: Option<u32>) -> Result<u32, Failure> {
        let Self { namespace, name } = self;
        match replicas {
            None => Err(Failure::config(format!(
                "there is no StatefulSet {namespace}/{name}; check --statefulset"
            ))),
            Some(replicas) if replicas > MAX_SHARDS => Err(Failure::config(format!(
                "{replicas} replicas are more than the limit of {MAX_SHARDS}"
            ))),
            Some(replicas) => Ok(replicas),
        }
    }
}

struct ReplicasDecoder;

impl Decode for ReplicasDecoder {
    type Item = u32;

    fn decode(&self, _: &Collection, json: &str) -> Result<(u32, String), Failure> {
        let apps::StatefulSet { metadata, spec, .. } =
            serde_json::from_str(json).map_err(|error| {
                Failure::new(
                    Stage::Watch,
                    format!("cannot read the StatefulSet: {error}"),
                )
            })?;
        let replicas = spec.and_then(|spec| spec.replicas).unwrap_or(1);
        Ok((
            replicas.try_into().unwrap_or(0),
            metadata.resource_version.unwrap_or_default(),
        ))
    }
}
