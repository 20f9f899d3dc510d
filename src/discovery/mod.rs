//! Where spokes come from. Each source publishes what it finds to one [`Registry`].

mod files;
mod hub;
mod kubeconfig_source;
mod registry;

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result};
pub use files::{Files, Location};
pub use hub::{Hub, Providers};
pub use registry::{DiscoveredSpokes, Registry, Route, SpokeSpec};
use tokio::sync::watch;

use crate::{
    k8s::{Endpoint, kubeconfig},
    model::Source,
};

/// Polling needs nothing from the file system, and sees a Secret mount swap its `..data` link like any other change.
const POLL: Duration = Duration::from_secs(1);

/// Publishes what `files` define, now and whenever they change.
pub fn follow_files(mut files: Files, registry: Registry) {
    let (spokes, trouble) = files.scan();
    registry.publish(Source::Kubeconfig, spokes, trouble);
    std::thread::spawn(move || {
        while !registry.is_abandoned() {
            std::thread::sleep(POLL);
            let (spokes, trouble) = files.scan();
            registry.publish(Source::Kubeconfig, spokes, trouble);
        }
    });
}

/// The contexts of a kubeconfig that is in no file, and so never changes.
pub fn fixed(text: &str) -> Result<watch::Receiver<DiscoveredSpokes>> {
    let config = kubeconfig::parse(text)?;
    let spokes = (config.contexts.iter())
        .map(|context| kubeconfig_source::spec(&context.name, "the demo", kubeconfig::endpoint(&config, context)));
    let (registry, discovered) = Registry::new([Source::Kubeconfig]);
    registry.publish(Source::Kubeconfig, spokes.collect(), None);
    Ok(discovered)
}

/// The hub, from its kubeconfig's current context as that file changes, or else the pod's own cluster.
pub fn hub(kubeconfig: Option<PathBuf>) -> Result<watch::Receiver<Arc<Endpoint>>> {
    let Some(path) = kubeconfig else {
        let endpoint =
            Endpoint::in_cluster().context("this is not a pod, so there is no hub; pass --hub-kubeconfig")?;
        return Ok(watch::channel(Arc::new(endpoint)).1);
    };
    let read =
        move || kubeconfig::current_endpoint(&path).with_context(|| format!("--hub-kubeconfig {}", path.display()));
    let (sender, receiver) = watch::channel(Arc::new(read()?));
    std::thread::spawn(move || {
        while !sender.is_closed() {
            std::thread::sleep(POLL);
            // While the file is bad, the last good endpoint stays in use.
            if let Some(endpoint) = read().ok().filter(|endpoint| *endpoint != **sender.borrow()) {
                sender.send_replace(Arc::new(endpoint));
            }
        }
    });
    Ok(receiver)
}
