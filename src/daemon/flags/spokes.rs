//! The flags that say which spokes to watch, and how.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use clap::{
    Args,
    builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser},
};
use globset::Glob;
use tokio::sync::watch::Receiver;

use crate::{
    controller::SpokeManager,
    discovery::{self, DiscoveredSpokes, Files, Hub, Location, Providers, Registry},
    health::Catalogue,
    index::StuckAfter,
    k8s::{CredentialSource, Endpoint, ListSemaphore, PluginSemaphore, Timing, is_namespace},
    model::{LabelSelector, Source, parse_duration},
    source::WatchScope,
    usage::usage,
};

#[derive(Args)]
#[command(next_help_heading = "Spokes")]
pub struct SpokeFlags {
    /// A kubeconfig, or a directory of them; repeatable [default: kubectl's current context, else the pod's own cluster]
    #[arg(
        long,
        env = "FLEETWATCH_SPOKE_KUBECONFIG",
        value_name = "[NAME=]PATH",
        value_delimiter = ','
    )]
    spoke_kubeconfig: Vec<Location>,
    /// Only the contexts that match; repeatable
    #[arg(long, env = "FLEETWATCH_CONTEXT", value_name = "GLOB")]
    context: Vec<Glob>,
    /// Only this namespace on each spoke; repeatable
    #[arg(long, short, env = "FLEETWATCH_NAMESPACE", value_delimiter = ',', value_parser = namespace)]
    namespace: Vec<String>,
    /// Only the HostedClusters that match this label selector, and their pools
    #[arg(long, short = 'l', env = "FLEETWATCH_SELECTOR")]
    selector: Option<String>,
    /// Also read the control-plane workloads of clusters that are not healthy, to name the failing one
    #[arg(long, env = "FLEETWATCH_CONTROL_PLANES", value_parser = clap::builder::BoolishValueParser::new())]
    control_planes: bool,
    /// Where the StatefulSet and discovery objects live [default: the pod's own cluster]
    #[arg(long, env = "FLEETWATCH_HUB_KUBECONFIG", value_name = "PATH")]
    hub_kubeconfig: Option<PathBuf>,
    /// Find spokes on the hub; repeatable. There is then no default spoke
    #[arg(long, env = "FLEETWATCH_DISCOVER", value_name = "SOURCE", value_delimiter = ',', value_parser = hub_source())]
    discover: Vec<Source>,
    /// Look for Secrets and ClusterProfiles only in this namespace of the hub
    #[arg(long, env = "FLEETWATCH_DISCOVER_NAMESPACE", value_name = "NAMESPACE", value_parser = namespace, requires = "discover")]
    discover_namespace: Option<String>,
    /// Only the hub's Secrets, ClusterProfiles and ManagedClusters that match this label selector
    #[arg(
        long,
        env = "FLEETWATCH_DISCOVER_SELECTOR",
        value_name = "SELECTOR",
        requires = "discover"
    )]
    discover_selector: Option<LabelSelector>,
    /// The credential plugins for ClusterProfiles, in cluster-inventory-api's format
    #[arg(
        long,
        env = "FLEETWATCH_CLUSTERPROFILE_PROVIDER_FILE",
        value_name = "FILE"
    )]
    clusterprofile_provider_file: Option<PathBuf>,
    /// Run the credential plugins that hub objects name. Whoever can write those objects can then run commands here
    #[arg(long, env = "FLEETWATCH_ALLOW_EXEC", value_parser = BoolishValueParser::new())]
    allow_exec: bool,
    /// A spoke with no proof of contact for this long is lost
    #[arg(long, env = "FLEETWATCH_STALE_AFTER", value_name = "DURATION", default_value = "30s", value_parser = stale_after)]
    stale_after: Duration,
    /// An operator whose Lease was not renewed for this long has stopped
    #[arg(long, env = "FLEETWATCH_OPERATOR_STALE_AFTER", value_name = "DURATION", default_value = "2m", value_parser = operator_stale_after)]
    operator_stale_after: Duration,
    /// How many lists run at once. It also limits credential plugins, of which at most 8 run at once
    #[arg(long, env = "FLEETWATCH_WORKERS", value_name = "N", default_value_t = 64, value_parser = count)]
    workers: u32,
}

/// What to do about a named file that cannot be read, or two spokes with one name.
#[derive(Clone, Copy, PartialEq)]
pub enum OnConfigError {
    Refuse,
    /// They show as spokes that fail at stage `config`.
    Report,
}

impl SpokeFlags {
    /// Starts every source of spokes.
    pub fn discover(&self, on_error: OnConfigError) -> Result<Receiver<DiscoveredSpokes>> {
        let from_files = self.discover.is_empty() || !self.spoke_kubeconfig.is_empty();
        let sources = self
            .discover
            .iter()
            .copied()
            .chain(from_files.then_some(Source::Kubeconfig));
        let (registry, discovered) = Registry::new(sources);
        if from_files {
            let files = Files::new(&self.spoke_kubeconfig, &self.context).map_err(usage)?;
            if on_error == OnConfigError::Refuse {
                files.validate().map_err(usage)?;
            }
            discovery::follow_files(files, registry.clone());
        }
        if let Some(clash) = discovered
            .borrow()
            .clashes
            .first()
            .filter(|_| on_error == OnConfigError::Refuse)
        {
            return Err(usage(anyhow::anyhow!("{clash}")));
        }
        if !self.discover.is_empty() {
            let providers = self.providers().map_err(usage)?;
            let endpoint = self.hub()?;
            let hub = Hub {
                providers,
                credentials: CredentialSource::for_hub(endpoint.clone()),
                endpoint,
                namespace: self.discover_namespace.clone(),
                selector: self.discover_selector.clone().unwrap_or_default(),
                allow_exec: self.allow_exec,
                timing: self.timing(),
            };
            hub.follow(&self.discover, &registry);
        }
        Ok(discovered)
    }

    fn providers(&self) -> Result<Providers> {
        let Some(path) = &self.clusterprofile_provider_file else {
            return Ok(Providers::default());
        };
        Providers::read(path).with_context(|| {
            format!(
                "cannot use --clusterprofile-provider-file {}",
                path.display()
            )
        })
    }

    /// `--discover-selector`, unless it selects everything.
    pub fn discover_selector(&self) -> Option<&LabelSelector> {
        self.discover_selector
            .as_ref()
            .filter(|selector| !selector.0.is_empty())
    }

    pub fn hub(&self) -> Result<Receiver<Arc<Endpoint>>> {
        discovery::hub(self.hub_kubeconfig.clone()).map_err(usage)
    }

    pub fn timing(&self) -> Timing {
        Timing::new(self.stale_after)
    }

    /// A spoke manager that adds no labels and keeps no history.
    pub fn manager(&self, catalogue: Catalogue) -> SpokeManager {
        let mut namespaces = self.namespace.clone();
        namespaces.sort();
        namespaces.dedup();
        SpokeManager {
            watch_scope: WatchScope {
                namespaces,
                selector: self
                    .selector
                    .clone()
                    .filter(|selector| !selector.is_empty()),
            },
            control_planes: self.control_planes,
            timing: self.timing(),
            operator_stale_after: self.operator_stale_after,
            stuck_after: StuckAfter::default(),
            lists: ListSemaphore::new(self.workers as usize),
            plugins: PluginSemaphore::new(self.workers as usize),
            catalogue: Arc::new(catalogue),
            decoder: Arc::default(),
            history: None,
        }
    }
}

/// A number of shards, copies or workers.
pub fn count(text: &str) -> Result<u32, String> {
    let most = crate::shard::MAX_SHARDS;
    text.parse()
        .ok()
        .filter(|count| (1..=most).contains(count))
        .ok_or_else(|| format!("give a number from 1 to {most}"))
}

pub fn namespace(text: &str) -> Result<String, String> {
    is_namespace(text)
        .then(|| text.to_owned())
        .ok_or_else(|| "a namespace is lower-case letters, digits and dashes".into())
}

fn hub_source() -> impl TypedValueParser<Value = Source> {
    let sources = Source::ALL
        .into_iter()
        .filter(|&source| source != Source::Kubeconfig);
    PossibleValuesParser::new(sources.map(Source::as_str)).try_map(|name| name.parse::<Source>())
}

fn stale_after(text: &str) -> Result<Duration, String> {
    let enough =
        parse_duration(text).map(|span| (span >= Duration::from_secs(2)).then_some(span))?;
    enough.ok_or_else(|| "give 2s or more, as a watch lasts a second at least".into())
}

fn operator_stale_after(text: &str) -> Result<Duration, String> {
    let enough =
        parse_duration(text).map(|span| (span >= Duration::from_secs(1)).then_some(span))?;
    enough.ok_or_else(|| {
        "give 1s or more; HyperShift renews its Leases every 15s, and a new leader can take 75s"
            .into()
    })
}
