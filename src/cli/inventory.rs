//! `fleetwatch inventory`: what runs where.

use std::{collections::BTreeMap, process::ExitCode};

use anyhow::Result;
use clap::Args;

use super::{
    describe::titled,
    filters::FilterFlags,
    output::{self, Cell, Tone},
    query::Query,
    remote::{self, RemoteFlags},
    tables::{self, or_empty},
};
use crate::{
    document::{InventoryDoc, ObjectDoc, SpokeLoad, VersionSpread},
    index::ObjectFilter,
    model::version::SKEW_LIMIT,
};

/// The shares of a spoke's capacity at which the shipped alerts fire.
const NEAR_CAPACITY: f64 = 0.6;
const ALMOST_FULL: f64 = 0.85;
const MAX_POOL_ROWS: usize = 20;

#[derive(Args)]
pub struct InventoryCommand {
    #[command(flatten)]
    remote: RemoteFlags,
    #[command(flatten)]
    filters: FilterFlags,
}

impl InventoryCommand {
    pub async fn run(self) -> Result<ExitCode> {
        let remote = self.remote.connect()?;
        let query = Query::from(&ObjectFilter::from(self.filters));
        let inventory: InventoryDoc = remote.all_pages("inventory", query).await?;
        remote.output.print(&inventory, text)?;
        remote::warn_if_partial(&inventory.coverage);
        Ok(ExitCode::SUCCESS)
    }
}

fn text(inventory: &InventoryDoc) -> String {
    let sections = [
        ("Versions", versions(&inventory.versions)),
        (
            "Pools behind their control plane",
            lagging_pools(&inventory.lagging_pools),
        ),
        (
            "Pools near the skew limit",
            near_skew_limit(&inventory.near_skew_limit),
        ),
        (
            "Spokes",
            or_empty((!inventory.spokes.is_empty()).then(|| {
                output::table(
                    ["SPOKE", "CLUSTERS", "CAPACITY", "USED"],
                    inventory.spokes.iter().map(spoke),
                )
            })),
        ),
    ];
    titled(&sections).trim_start().into()
}

fn versions(versions: &[VersionSpread]) -> String {
    let total = versions
        .iter()
        .map(|spread| spread.hosted_clusters)
        .sum::<u64>()
        .max(1);
    let rows = versions.iter().map(
        |VersionSpread {
             version,
             hosted_clusters,
             spokes,
             incoming,
             node_pools,
         }| {
            let version = if version.is_empty() {
                "<none>"
            } else {
                tables::short_version(version)
            };
            let share = format!("{:.0}%", *hosted_clusters as f64 * 100.0 / total as f64);
            [
                version.into(),
                Cell::from(hosted_clusters),
                share.into(),
                spokes.into(),
                incoming.into(),
                node_pools.into(),
            ]
        },
    );
    output::table(
        [
            "VERSION", "CLUSTERS", "SHARE", "SPOKES", "INCOMING", "POOLS",
        ],
        rows,
    )
}

fn lagging_pools(by_skew: &BTreeMap<i64, u64>) -> String {
    let rows = by_skew.iter().map(|(&skew, count)| {
        let note = match SKEW_LIMIT - skew {
            ..0 => Cell(Tone::Bad, format!("over the limit of {SKEW_LIMIT}")),
            0 => Cell(
                Tone::Warning,
                "at the limit; upgrade these before the next minor release of the control plane"
                    .into(),
            ),
            1 => Cell::from("one minor release from the limit"),
            _ => Cell::from(""),
        };
        [skew.into(), count.into(), note]
    });
    if by_skew.is_empty() {
        "None\n".into()
    } else {
        output::table(["MINORS BEHIND", "POOLS", "NOTE"], rows)
    }
}

fn near_skew_limit(pools: &[ObjectDoc]) -> String {
    let rows = pools.iter().take(MAX_POOL_ROWS).map(|pool| {
        let [spoke, namespace, name] = tables::address(pool);
        [
            spoke,
            namespace,
            name,
            tables::version(pool).into(),
            or_empty(pool.attributes.get("skew")).into(),
        ]
    });
    let rest = pools
        .len()
        .checked_sub(MAX_POOL_ROWS)
        .filter(|&rest| rest > 0);
    let rest = or_empty(rest.map(|rest| format!("and {rest} more, which -o json lists\n")));
    if pools.is_empty() {
        rest
    } else {
        output::table(["SPOKE", "NAMESPACE", "NAME", "VERSION", "SKEW"], rows) + &rest
    }
}

fn spoke(
    SpokeLoad {
        name,
        hosted_clusters,
        capacity,
    }: &SpokeLoad,
) -> [Cell; 4] {
    let used = hosted_clusters
        .zip(*capacity)
        .map(|(clusters, capacity)| clusters as f64 / f64::from(capacity));
    let tone = match used {
        Some(ALMOST_FULL..) => Tone::Bad,
        Some(NEAR_CAPACITY..) => Tone::Warning,
        _ => Tone::Plain,
    };
    let used = Cell(
        tone,
        or_empty(used.map(|used| format!("{:.0}%", used * 100.0))),
    );
    [
        name.into(),
        or_empty(*hosted_clusters).into(),
        or_empty(*capacity).into(),
        used,
    ]
}
