//! A spoke that is watched through its own API server.

use std::{fmt, sync::Arc};

use parking_lot::Mutex;

use super::decode::Decoder;
use crate::{
    access,
    index::Update,
    k8s::{
        Collection, Mirror, Verb,
        credentials::Credentials,
        list::{too_many, within_limits},
    },
    limits,
    model::{Failure, Kind, Object, Stage, Time},
    state::SharedSpoke,
};

/// `--namespace` and `--selector`.
#[derive(Clone, Debug, Default)]
pub struct WatchScope {
    pub namespaces: Vec<String>,
    pub selector: Option<String>,
}

impl WatchScope {
    /// The same, for a spoke whose credential reaches only these namespaces. None means all.
    pub fn within(&self, allowed: &[String]) -> Result<Self, Failure> {
        let mut namespaces = if allowed.is_empty() { &self.namespaces } else { allowed }.to_vec();
        namespaces.retain(|namespace| self.namespaces.is_empty() || self.namespaces.contains(namespace));
        if namespaces.is_empty() && !allowed.is_empty() {
            return Err(Failure::config("its `namespaces` and --namespace have none in common; widen either"));
        }
        Ok(Self { namespaces, selector: self.selector.clone() })
    }

    /// The selector is for clusters alone: pools follow their cluster, whatever their own labels.
    pub fn collections(&self) -> Vec<Collection> {
        let all = access::SPOKE.into_iter().flat_map(|access| Collection::each(access, &self.namespaces));
        let labels =
            |collection: &Collection| self.selector.clone().filter(|_| kind_of(collection) == Kind::HostedCluster);
        all.map(|collection| Collection { labels: labels(&collection), ..collection }).collect()
    }
}

/// Shards compare this text, so it must not change between releases.
impl fmt::Display for WatchScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.namespaces.iter().map(|namespace| ("namespace", namespace));
        let mut parts = parts.chain(self.selector.iter().map(|selector| ("selector", selector)));
        parts.try_for_each(|(flag, value)| write!(f, "{flag}={value};"))
    }
}

fn kind_of(collection: &Collection) -> Kind {
    if *collection.access == access::HOSTED_CLUSTERS { Kind::HostedCluster } else { Kind::NodePool }
}

pub struct Direct {
    pub spoke: SharedSpoke,
    pub decoder: Arc<Decoder>,
    /// The latest, so that reading control planes never runs a plugin of its own.
    pub credentials: Mutex<Option<Arc<Credentials>>>,
}

impl Mirror for Direct {
    type Item = Arc<Object>;

    fn decode(&self, collection: &Collection, json: &str) -> Result<(Arc<Object>, String), Failure> {
        let (object, version) = self.decoder.decode(kind_of(collection), json).map_err(|why| {
            Failure::new(Stage::Watch, format!("one of the {collection} cannot be read, or even named: {why}"))
        })?;
        Ok((Arc::new(object), version))
    }

    fn weight(object: &Arc<Object>) -> usize {
        object.conditions.bytes()
    }

    fn replace(&self, items: Vec<Arc<Object>>, as_of: Time) -> Result<(), Failure> {
        if items.len() > limits::SPOKE_OBJECTS {
            return Err(too_many());
        }
        self.spoke.with(|spoke, now| spoke.replace(items, as_of, now));
        Ok(())
    }

    fn apply(&self, verb: Verb, object: Arc<Object>, version: &str) -> Result<(), Failure> {
        self.spoke.with(|spoke, now| {
            spoke.count_event(object.kind());
            let update = match verb {
                Verb::Put => Update::Put(object),
                Verb::Delete => Update::Delete(object.kind(), object.key.clone()),
            };
            spoke.apply(vec![update], version, now);
            within_limits(spoke)
        })
    }

    fn contact(&self, at: Time) {
        self.spoke.with(|spoke, now| spoke.contact(at, now));
    }

    fn fail(&self, failure: Failure) {
        self.spoke.with(|spoke, now| spoke.fail(failure, now));
    }

    fn credentials_loaded(&self, credentials: &Arc<Credentials>) {
        *self.credentials.lock() = Some(credentials.clone());
    }

    fn credential_expires(&self, at: Option<Time>) {
        self.spoke.with(|spoke, _| spoke.credential_expiry = at);
    }
}
