//! Keeps one source's spokes equal to its objects on the hub. A spoke is removed only when the hub says so.

use std::{collections::BTreeMap, pin::pin, sync::Arc};

use futures::StreamExt;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Definition, Hub, HubSource, definition};
use crate::{
    clock,
    discovery::{Registry, Route, SkippedObject, SpokeSpec},
    index::SourceStatus,
    k8s::{Collection, Decode, ListSemaphore, Reflector, ReflectorEvent, WatchAction},
    model::{Connection, Failure, Moment, Source, Stage},
};

pub(super) async fn follow(hub: Arc<Hub>, hub_source: &'static HubSource, registry: Registry) {
    let collection = hub.collection(hub_source);
    let reflector = Reflector {
        decoder: DefinitionDecoder {
            hub: hub.clone(),
            hub_source,
        },
        collections: vec![collection.clone()],
        credentials: hub.credentials.clone(),
        timing: hub.timing,
        lists: ListSemaphore::new(1),
    };
    let mut events = pin!(reflector.run());
    let connection = Connection::new(hub.timing.stale_after);
    let mut inventory = Inventory {
        source: hub_source.source,
        connection,
        definitions: None,
    };
    loop {
        let event = tokio::select! {
            event = events.next() => event,
            () = clock::sleep_until(inventory.connection.expires_at()) => None,
        };
        let before = inventory.status();
        let now = clock::moment();
        inventory.connection.expire(now);
        let spokes_changed = event.is_some_and(|event| inventory.apply(event, now));
        let status = inventory.status();
        if spokes_changed || status != before {
            let (spokes, skipped) = inventory.resolve();
            if status.listed && !before.listed && spokes.is_empty() {
                let Collection {
                    namespace,
                    labels: selector,
                    ..
                } = &collection;
                tracing::warn!(namespace, selector, "the hub lists no spokes");
            }
            registry.report(status, spokes, skipped);
        }
    }
}

struct HubObject {
    /// Its kind, namespace and name.
    origin: String,
    definition: Option<Definition>,
}

struct Inventory {
    source: Source,
    connection: Connection,
    /// By origin. `None` until the first list.
    definitions: Option<BTreeMap<String, Definition>>,
}

impl Inventory {
    /// Says whether the spokes may have changed.
    fn apply(&mut self, event: ReflectorEvent<HubObject>, now: Moment) -> bool {
        match event {
            ReflectorEvent::Listed { items, contact } => {
                let definitions = items
                    .into_iter()
                    .filter_map(|item| Some((item.origin, item.definition?)));
                self.definitions = Some(definitions.collect());
                self.connection.contact(contact, now);
                true
            }
            ReflectorEvent::Changed {
                action,
                item: HubObject { origin, definition },
                contact,
                ..
            } => {
                let definitions = self.definitions.get_or_insert_default();
                let after = definition.filter(|_| action == WatchAction::Apply);
                let changed = definitions.remove(&origin) != after;
                definitions.extend(after.map(|definition| (origin, definition)));
                self.connection.contact(contact, now);
                changed
            }
            ReflectorEvent::Contact(contact) => {
                self.connection.contact(contact, now);
                false
            }
            ReflectorEvent::Failed(failure) => {
                self.connection.fail(failure, now);
                false
            }
        }
    }

    fn status(&self) -> SourceStatus {
        let Self {
            source,
            connection,
            definitions,
        } = self;
        SourceStatus {
            source: *source,
            state: connection.state,
            listed: definitions.is_some(),
            error: connection.error().cloned(),
        }
    }

    /// A direct spoke needs no hub once it is found. An OCM spoke is lost with the hub, which alone knows whether its
    /// feedback is current.
    fn resolve(&self) -> (Vec<SpokeSpec>, Vec<SkippedObject>) {
        let (mut spokes, skipped) =
            definition::resolve(self.definitions.iter().flat_map(BTreeMap::values));
        if let Some(error) = self.connection.error() {
            for spec in spokes
                .iter_mut()
                .filter(|spec| matches!(spec.route, Some(Route::Feedback { .. })))
            {
                spec.stale_reason = Some(Failure::new(
                    error.stage,
                    format!("the hub is lost: {}", error.message),
                ));
            }
        }
        (spokes, skipped)
    }
}

struct DefinitionDecoder {
    hub: Arc<Hub>,
    hub_source: &'static HubSource,
}

#[derive(Deserialize)]
struct PartialObject {
    metadata: kube::core::ObjectMeta,
}

impl Decode for DefinitionDecoder {
    type Item = HubObject;

    fn decode(&self, collection: &Collection, json: &str) -> Result<(HubObject, String), Failure> {
        // serde's errors quote the value that they fail on, which here may be a credential.
        let PartialObject { metadata } = serde_json::from_str(json).map_err(|_| {
            Failure::new(
                Stage::Watch,
                format!("one of the {collection} has no readable metadata"),
            )
        })?;
        let path: Vec<_> = [&metadata.namespace, &metadata.name]
            .into_iter()
            .flatten()
            .map(String::as_str)
            .collect();
        let origin = format!("{} {}", self.hub_source.kind, path.join("/"));
        // An object that nests too deeply to be read still names a spoke, which then lacks everything else.
        let object: Value =
            serde_json::from_str(json).unwrap_or_else(|_| json!({"metadata": metadata}));
        let definition = self.hub.define(self.hub_source, &origin, &object);
        Ok((
            HubObject { origin, definition },
            metadata.resource_version.unwrap_or_default(),
        ))
    }
}
