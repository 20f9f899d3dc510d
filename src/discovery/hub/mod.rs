//! Spokes that objects on the hub define.

mod argocd;
mod capi;
mod definition;
mod hosted;
mod inventory;
mod ocm;
mod profile;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use definition::{Definition, Location};
pub use profile::Providers;
use serde_json::Value;
use tokio::sync::watch;
use tracing::Instrument;

use super::{Registry, Route, SpokeSpec};
use crate::{
    input,
    k8s::{Collection, CredentialSource, Endpoint, Timing},
    model::{Failure, LabelSelector, Labels, Source, Time},
    supervise,
};

/// An object with this label set to `true` is never skipped for what it seems to be.
const SPOKE_LABEL: &str = "fleetwatch/spoke";

/// The hub, and how far what is written there is trusted.
pub struct Hub {
    pub endpoint: watch::Receiver<Arc<Endpoint>>,
    pub credentials: CredentialSource,
    pub namespace: Option<String>,
    /// For the objects that define spokes. ManifestWorks are not among them.
    pub selector: LabelSelector,
    pub providers: Providers,
    pub allow_exec: bool,
    pub timing: Timing,
}

/// One source's way of listing spokes.
struct HubSource {
    source: Source,
    kind: &'static str,
    collection: fn(namespace: Option<String>) -> Collection,
    /// `None` for an object that stands for no cluster.
    name: fn(&Value) -> Option<String>,
    skip_reason: fn(&Value) -> Option<&'static str>,
    location: fn(&Value) -> Option<Location>,
    route: fn(&Hub, &Value) -> Result<Route>,
    stale_reason: fn(&Value) -> Option<Failure>,
}

static HUB_SOURCES: [HubSource; 4] = [capi::SOURCE, argocd::SOURCE, profile::SOURCE, ocm::SOURCE];

impl Hub {
    /// Publishes what these sources list, now and whenever it changes.
    pub fn follow(self, sources: &[Source], registry: &Registry) {
        let hub = Arc::new(self);
        for hub_source in HUB_SOURCES
            .iter()
            .filter(|hub_source| sources.contains(&hub_source.source))
        {
            let follow = inventory::follow(hub.clone(), hub_source, registry.clone());
            supervise::spawn(
                "hub discovery",
                follow.instrument(super::span(hub_source.source)),
            );
        }
    }

    /// What is asked of the hub: the source's own objects, narrowed by the flags.
    fn collection(&self, hub_source: &HubSource) -> Collection {
        let mut collection = (hub_source.collection)(self.namespace.clone());
        let terms = collection
            .labels
            .into_iter()
            .chain(self.selector.0.iter().map(ToString::to_string));
        collection.labels =
            Some(terms.collect::<Vec<_>>().join(",")).filter(|labels| !labels.is_empty());
        collection
    }

    fn define(&self, hub_source: &HubSource, origin: &str, object: &Value) -> Option<Definition> {
        let name = (hub_source.name)(object)?;
        let metadata = &object["metadata"];
        let mut spec = SpokeSpec {
            name: name.into(),
            source: hub_source.source,
            origin: origin.into(),
            created: metadata["creationTimestamp"].as_str().and_then(Time::parse),
            labels: Labels::default(),
            route: None,
            error: None,
            stale_reason: None,
        };
        let skip_reason =
            (hub_source.skip_reason)(object).filter(|_| metadata["labels"][SPOKE_LABEL] != "true");
        if skip_reason.is_none() {
            spec.labels = labels(object);
            spec.stale_reason = (hub_source.stale_reason)(object);
            match (hub_source.route)(self, object) {
                Ok(route) => spec.route = Some(route),
                Err(error) => spec.error = Some(Failure::config(format!("{origin}: {error:#}"))),
            }
        }
        Some(Definition {
            spec,
            skip_reason,
            location: (hub_source.location)(object),
        })
    }

    /// A route with credentials that the hub supplied, plugin and all.
    fn untrusted(&self, endpoint: Endpoint, namespaces: Vec<String>) -> Result<Route> {
        ensure!(
            self.allow_exec
                || (endpoint.user.exec.is_none() && endpoint.user.auth_provider.is_none()),
            "it names a credential plugin; give it a token or a certificate, or pass --allow-exec"
        );
        direct(endpoint, namespaces)
    }
}

/// Every discovered endpoint passes here: a path in one would send this pod's files to a server of its choosing.
fn direct(endpoint: Endpoint, namespaces: Vec<String>) -> Result<Route> {
    ensure!(
        endpoint.files().next().is_none(),
        "it names a local file (tokenFile or a certificate's path), which is never read; put the content in its place"
    );
    endpoint
        .validate()
        .map_err(|failure| anyhow::Error::msg(failure.message))?;
    Ok(Route::Direct {
        endpoint: Arc::new(endpoint),
        namespaces,
    })
}

fn labels(object: &Value) -> Labels {
    let labels = object["metadata"]["labels"]
        .as_object()
        .into_iter()
        .flatten();
    labels
        .filter_map(|(key, value)| Some((key.as_str().into(), value.as_str()?.into())))
        .collect()
}

fn own_name(object: &Value) -> Option<String> {
    object["metadata"]["name"].as_str().map(Into::into)
}

/// The text under a Secret's key. Empty if there is none.
fn secret_text(secret: &Value, key: &str) -> Result<String> {
    let bytes = STANDARD
        .decode(secret["data"][key].as_str().unwrap_or_default())
        .ok();
    bytes
        .and_then(|bytes| input::text(&bytes).ok().map(String::from))
        .with_context(|| format!("its `{key}` is not text"))
}
