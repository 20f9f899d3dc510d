//! Where spokes come from. Each source publishes what it finds to one [`Registry`].

mod files;
mod hub;
mod kubeconfig_source;
mod labels;
mod registry;

use std::{path::PathBuf, pin::pin, sync::Arc};

use anyhow::{Context, Result};
pub use files::{Files, Location};
use futures::StreamExt;
pub use hub::{Hub, Providers};
pub use labels::SpokeLabel;
pub use registry::{DiscoveredSpokes, Registry, Route, SkippedObject, SpokeSpec};
use tokio::sync::watch;
use tracing::{Instrument, Span, error_span};

use crate::{
    k8s::{Endpoint, kubeconfig},
    model::Source,
    reload::{self, Reloaded},
    supervise,
};

/// Publishes what `files` define, now and whenever they change.
pub fn follow_files(mut files: Files, registry: Registry) {
    let _entered = span(Source::Kubeconfig).entered();
    let first = files.scan();
    registry.publish(Source::Kubeconfig, first.0.clone(), first.1.clone());
    let changes = reload::changes(reload::POLL_INTERVAL, Some(first), move || files.scan());
    let follow = async move {
        let mut changes = pin!(changes.take_until(registry.closed()));
        while let Some((spokes, error)) = changes.next().await {
            registry.publish(Source::Kubeconfig, spokes, error);
        }
    };
    supervise::spawn("kubeconfig discovery", follow.in_current_span());
}

fn span(source: Source) -> Span {
    error_span!("discovery", %source)
}

/// The contexts of a kubeconfig that is in no file, and so never changes.
pub fn fixed(text: &str) -> Result<watch::Receiver<DiscoveredSpokes>> {
    let config = kubeconfig::Kubeconfig::parse(text)?;
    let spokes = config
        .contexts()
        .map(|context| kubeconfig_source::spec(context, "the demo", config.endpoint(context)));
    let (registry, discovered) = Registry::new([Source::Kubeconfig]);
    registry.publish(Source::Kubeconfig, spokes.collect(), None);
    Ok(discovered)
}

/// The hub, from its kubeconfig's current context as that file changes, or else the pod's own cluster.
pub fn hub(kubeconfig: Option<PathBuf>) -> Result<watch::Receiver<Arc<Endpoint>>> {
    let Some(path) = kubeconfig else {
        let endpoint = Endpoint::in_cluster()
            .context("this is not a pod, so there is no hub; pass --hub-kubeconfig")?;
        return Ok(watch::channel(Arc::new(endpoint)).1);
    };
    let name = format!("--hub-kubeconfig {}", path.display());
    let context = name.clone();
    let read = move || {
        kubeconfig::current_endpoint(&path)
            .map(Arc::new)
            .with_context(|| context.clone())
    };
    Ok(Reloaded::follow(name, read, |endpoint| Ok(endpoint.clone()))?.into_receiver())
}
