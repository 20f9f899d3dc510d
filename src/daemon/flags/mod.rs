//! The flags of `run`, and how they become a [`Daemon`]. Other commands share some of them.

mod history;
mod security;
mod spokes;
mod verdicts;

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use clap::Args;
use tokio::sync::watch;

pub use self::{
    history::DatabaseFlags,
    spokes::{OnConfigError, SpokeFlags, count, namespace},
    verdicts::VerdictFlags,
};
use self::{history::HistoryFlags, security::SecurityFlags};
use super::Daemon;
use crate::{
    api,
    controller::{SpokeManager, StatefulSet, Totals},
    discovery::{DiscoveredSpokes, SpokeLabel},
    logging::{self, LogFormat},
    metrics::{ConditionMetrics, MetricOptions},
    model::parse_duration,
    peer::{PeerClient, PeerUrl},
    shard::Index,
    source::decode::{Decoder, MetricLabel},
    usage::usage,
};

#[derive(Args)]
pub struct RunFlags {
    #[command(flatten)]
    spokes: SpokeFlags,
    #[command(flatten)]
    inventory: Inventory,
    #[command(flatten)]
    sharding: Sharding,
    #[command(flatten)]
    verdicts: VerdictFlags,
    #[command(flatten)]
    serving: Serving,
    #[command(flatten)]
    history: HistoryFlags,
    #[command(flatten)]
    security: SecurityFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Spokes")]
struct Inventory {
    /// Label the spokes whose names match a glob, for the key spokeLabel:KEY; repeatable
    #[arg(
        long,
        env = "FLEETWATCH_SPOKE_LABEL",
        value_name = "SPOKE:KEY=VALUE",
        value_delimiter = ','
    )]
    spoke_label: Vec<SpokeLabel>,
    /// How many clusters a spoke is meant to hold at most
    #[arg(long, env = "FLEETWATCH_SPOKE_CAPACITY", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    spoke_capacity: Option<u32>,
}

#[derive(Args)]
#[command(next_help_heading = "Sharding")]
struct Sharding {
    /// This shard, counted from 0 [default: 0, or with --statefulset the pod's ordinal]
    #[arg(
        long,
        env = "FLEETWATCH_INDEX",
        value_name = "N",
        allow_negative_numbers = true
    )]
    index: Option<u16>,
    /// How many shards there are [default: 1]
    #[arg(long, env = "FLEETWATCH_TOTALS", value_name = "N", value_parser = count)]
    totals: Option<u32>,
    /// Take the totals from this StatefulSet's replicas on the hub, and follow them
    #[arg(
        long,
        env = "FLEETWATCH_STATEFULSET",
        value_name = "NAMESPACE/NAME",
        conflicts_with = "totals"
    )]
    statefulset: Option<StatefulSet>,
    /// How many shards watch each spoke
    #[arg(long, env = "FLEETWATCH_COPIES", value_name = "N", default_value_t = 1, value_parser = count)]
    copies: u32,
    /// Where shard {index} answers, as in http://fleetwatch-{index}.fleetwatch:8080
    #[arg(long, env = "FLEETWATCH_PEER_URL", value_name = "TEMPLATE")]
    peer_url: Option<PeerUrl>,
    /// The deadline for an answer that needs the peers
    #[arg(long, env = "FLEETWATCH_PEER_TIMEOUT", value_name = "DURATION", default_value = "2s", value_parser = parse_duration)]
    peer_timeout: Duration,
    /// How long to go on exporting after a better holder appears: at least one scrape interval
    #[arg(long, env = "FLEETWATCH_HANDOVER", value_name = "DURATION", default_value = "60s", value_parser = parse_duration)]
    handover: Duration,
    /// The longest to serve after SIGTERM while peers take over
    #[arg(long, env = "FLEETWATCH_DRAIN_TIMEOUT", value_name = "DURATION", default_value = "90s", value_parser = parse_duration)]
    drain_timeout: Duration,
}

#[derive(Args)]
#[command(next_help_heading = "Serving")]
struct Serving {
    /// Where to serve
    #[arg(
        long,
        env = "FLEETWATCH_LISTEN",
        value_name = "ADDR",
        default_value = "127.0.0.1:8080"
    )]
    listen: String,
    /// Which per-object condition series to export
    #[arg(
        long,
        env = "FLEETWATCH_CONDITION_METRICS",
        value_name = "WHICH",
        default_value = "abnormal"
    )]
    condition_metrics: ConditionMetrics,
    /// Also export the hostedClusterAPI_* series that ARO-HCP's rules read
    #[arg(long, env = "FLEETWATCH_ARO_HCP_METRICS", value_parser = clap::builder::BoolishValueParser::new())]
    aro_hcp_metrics: bool,
    /// Add a label to objects and their _info series; a pool inherits it; repeatable
    #[arg(
        long,
        env = "FLEETWATCH_METRIC_LABEL",
        value_name = "NAME=label:KEY|annotation:KEY",
        value_delimiter = ','
    )]
    metric_label: Vec<MetricLabel>,
    /// The format of logs; RUST_LOG sets their level, as in RUST_LOG=fleetwatch=debug
    #[arg(
        long,
        env = "FLEETWATCH_LOG_FORMAT",
        value_name = "FORMAT",
        default_value = "text"
    )]
    log_format: LogFormat,
}

impl RunFlags {
    pub async fn run(self) -> Result<()> {
        self.prepare(|spokes| spokes.discover(OnConfigError::Refuse))
            .await?
            .run()
            .await
    }

    /// Checks everything that can be wrong, before any spoke is watched.
    pub async fn prepare(
        self,
        discover: impl FnOnce(&SpokeFlags) -> Result<watch::Receiver<DiscoveredSpokes>>,
    ) -> Result<Daemon> {
        let Self {
            spokes,
            inventory,
            sharding,
            verdicts,
            serving,
            history,
            security,
        } = self;
        // A span that is made before this would never be logged.
        logging::start(serving.log_format);
        let index = sharding.index().map_err(usage)?;
        let decoder = serving.decoder().map_err(usage)?;
        let catalogue = verdicts.catalogue()?;
        let database = history.connector()?;
        let followed = sharding
            .statefulset
            .map(|set| spokes.hub().map(|hub| (set, hub)))
            .transpose()?;
        let (security, client) = security.prepare(&spokes, sharding.peer_url.as_ref())?;
        let discovered = discover(&spokes)?;
        let listener = api::server::bind(&serving.listen).await.map_err(usage)?;

        inventory.warn_of_mismatches(&discovered.borrow());
        let totals = match followed {
            Some((set, hub)) => set.follow(hub, spokes.timing()),
            None => watch::channel(Totals::Known(sharding.totals.unwrap_or(1))).1,
        };
        let history = history.open(database, sharding.peer_url.is_some())?;
        Ok(Daemon {
            index,
            copies: sharding.copies,
            totals,
            discovered,
            spoke_labels: inventory.spoke_label,
            spoke_capacity: inventory.spoke_capacity,
            manager: SpokeManager {
                decoder: Arc::new(decoder),
                history: Some(history.clone()),
                stuck_after: verdicts.stuck_after(),
                ..spokes.manager(catalogue)
            },
            history,
            peers: sharding
                .peer_url
                .zip(client)
                .map(|(url, client)| Arc::new(PeerClient::new(url, client, sharding.peer_timeout))),
            handover: sharding.handover,
            drain_timeout: sharding.drain_timeout,
            stuck_after: verdicts.stuck_after(),
            metric_options: MetricOptions {
                conditions: serving.condition_metrics,
                aro_hcp: serving.aro_hcp_metrics,
            },
            listener,
            security,
        })
    }
}

impl Inventory {
    /// Nothing is said while a source has yet to answer.
    fn warn_of_mismatches(&self, discovered: &DiscoveredSpokes) {
        if !discovered.are_settled() {
            return;
        }
        if discovered.spokes.is_empty() {
            tracing::warn!(
                "no spokes are defined yet: the directory is empty, or --context matches nothing in it"
            );
        }
        for label in &self.spoke_label {
            if !discovered
                .spokes
                .keys()
                .any(|spoke| label.applies_to(spoke))
            {
                tracing::warn!(glob = label.glob(), "a --spoke-label matches no spoke yet");
            }
        }
    }
}

impl Sharding {
    fn index(&self) -> Result<Index> {
        ensure!(
            self.copies == 1 || self.peer_url.is_some(),
            "--copies above 1 needs --peer-url, so that the holders can agree on who exports"
        );
        ensure!(
            !self.peer_timeout.is_zero(),
            "--peer-timeout must be above zero"
        );
        let index = match (self.index, &self.statefulset) {
            (Some(index), _) => index,
            (None, Some(_)) => ordinal().context(
                "--statefulset takes the index from POD_NAME or HOSTNAME, and neither ends in -N; pass --index",
            )?,
            (None, None) => 0,
        };
        let index = Index::from(index);
        let totals = self.totals.unwrap_or(1);
        ensure!(
            self.statefulset.is_some() || index < totals,
            "--index {index} must be below --totals {totals}, as shards count from 0; lower --index or raise --totals"
        );
        Ok(index)
    }
}

fn ordinal() -> Option<u16> {
    let variable = ["POD_NAME", "HOSTNAME"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()));
    let name = variable.or_else(|| std::fs::read_to_string("/proc/sys/kernel/hostname").ok())?;
    name.trim()
        .split('.')
        .next()?
        .rsplit_once('-')?
        .1
        .parse()
        .ok()
}

impl Serving {
    fn decoder(&self) -> Result<Decoder> {
        for (at, label) in self.metric_label.iter().enumerate() {
            let again = self.metric_label[..at]
                .iter()
                .any(|earlier| earlier.name == label.name);
            ensure!(
                !again,
                "--metric-label names {} twice; drop or rename one",
                label.name
            );
        }
        Ok(Decoder {
            labels: self.metric_label.clone(),
        })
    }
}
