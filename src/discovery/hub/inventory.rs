//! Keeps one source's spokes equal to its objects on the hub. Only the hub's own word removes one.

use std::{collections::BTreeMap, convert::Infallible, sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Hub, HubSource};
use crate::{
    clock::now,
    discovery::{Registry, Route, SpokeSpec},
    index::{Connection, SourceStatus},
    k8s::{Collection, Follower, ListSemaphore, Mirror, Verb},
    model::{Failure, Stage, Time},
};

/// How often to look whether the hub has been silent for too long.
const TICK: Duration = Duration::from_millis(250);

pub(super) struct Inventory {
    hub: Arc<Hub>,
    format: &'static HubSource,
    registry: Registry,
    known: Mutex<InventoryState>,
}

struct InventoryState {
    link: Connection,
    /// By the object that defines each. `None` until the first list.
    spokes: Option<BTreeMap<String, SpokeSpec>>,
    published: Option<SourceStatus>,
}

#[derive(Deserialize)]
struct Named {
    metadata: kube::api::ObjectMeta,
}

impl Inventory {
    pub fn new(hub: Arc<Hub>, format: &'static HubSource, registry: Registry) -> Self {
        let known = InventoryState { link: Connection::new(hub.timing.stale_after), spokes: None, published: None };
        Self { hub, format, registry, known: Mutex::new(known) }
    }

    pub async fn follow(self) -> Infallible {
        let (endpoints, timing) = (self.hub.endpoints.clone(), self.hub.timing);
        let collections = vec![(self.format.collection)(self.hub.namespace.clone())];
        let follower = Follower { mirror: self, collections, timing, workers: ListSemaphore::new(1) };
        let expire = async {
            loop {
                tokio::time::sleep(TICK).await;
                follower.mirror.change(|_, _| {});
            }
        };
        tokio::select! {
            never = follower.run(endpoints) => never,
            never = expire => never,
        }
    }

    /// Publishes if the status has changed, or if `act` cleared `published` to say that the spokes have.
    fn change(&self, act: impl FnOnce(&mut InventoryState, Time)) {
        let (mut known, now) = (self.known.lock(), now());
        known.link.expire(now);
        act(&mut known, now);
        let InventoryState { link, spokes, published } = &mut *known;
        let (source, error) = (self.format.source, link.error().cloned());
        let status = SourceStatus { source, state: link.state, listed: spokes.is_some(), error };
        if published.as_ref() != Some(&status) {
            let spokes = spokes.iter().flat_map(BTreeMap::values).map(|spec| seen_through(spec, link));
            self.registry.report(status.clone(), spokes.collect());
            *published = Some(status);
        }
    }
}

/// A direct spoke needs no hub once it is found. Of feedback, only the hub can say whether it is current.
fn seen_through(spec: &SpokeSpec, hub: &Connection) -> SpokeSpec {
    let lost = hub.error().filter(|_| matches!(spec.route, Some(Route::Feedback { .. })));
    let lost = lost.map(|error| Failure::new(error.stage, format!("the hub is lost: {}", error.message)));
    SpokeSpec { doubt: lost.or_else(|| spec.doubt.clone()), ..spec.clone() }
}

impl Mirror for Inventory {
    /// An object as messages name it, and the spoke that it defines.
    type Item = (String, Option<SpokeSpec>);

    fn decode(&self, collection: &Collection, json: &str) -> Result<(Self::Item, String), Failure> {
        // serde's errors quote what they stumble on, which here may be a credential.
        let Named { metadata } = serde_json::from_str(json)
            .map_err(|_| Failure::new(Stage::Watch, format!("one of the {collection} has no readable metadata")))?;
        let path: Vec<_> = [&metadata.namespace, &metadata.name].into_iter().flatten().map(String::as_str).collect();
        let origin = format!("{} {}", self.format.kind, path.join("/"));
        // One that nests too deeply to be read still names a spoke, which then lacks everything else.
        let object: Value = serde_json::from_str(json).unwrap_or_else(|_| json!({"metadata": metadata}));
        let spec = self.hub.define(self.format, &origin, &object);
        Ok(((origin, spec), metadata.resource_version.unwrap_or_default()))
    }

    fn replace(&self, items: Vec<Self::Item>, as_of: Time) -> Result<(), Failure> {
        self.change(|known, now| {
            let found: BTreeMap<_, _> = items.into_iter().filter_map(|(origin, spec)| Some((origin, spec?))).collect();
            if found.is_empty() && known.spokes.is_none() {
                tracing::warn!(source = %self.format.source, namespace = self.hub.namespace, "the hub lists no spokes");
            }
            known.spokes = Some(found);
            known.published = None;
            known.link.contact(as_of, now);
        });
        Ok(())
    }

    fn apply(&self, verb: Verb, (origin, spec): Self::Item, _: &str) -> Result<(), Failure> {
        let after = spec.filter(|_| verb == Verb::Put);
        self.change(|known, _| {
            let spokes = known.spokes.get_or_insert_default();
            if spokes.get(&origin) != after.as_ref() {
                spokes.remove(&origin);
                spokes.extend(after.map(|spec| (origin, spec)));
                known.published = None;
            }
        });
        Ok(())
    }

    fn contact(&self, at: Time) {
        self.change(|known, now| known.link.contact(at, now));
    }

    fn fail(&self, failure: Failure) {
        self.change(|known, now| known.link.fail(failure, now));
    }
}
