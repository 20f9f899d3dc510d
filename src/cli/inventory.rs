//! `fleetwatch inventory`: what runs where.

use std::{collections::BTreeMap, process::ExitCode};

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::{
    describe::titled,
    filters::FilterFlags,
    groups,
    output::{self, Cell, Tone},
    remote::{self, QueryPairs, Remote, RemoteFlags},
    tables::{self, or_empty},
};
use crate::{
    document::{Coverage, GroupDoc, ObjectDoc, Page, SpokeDoc},
    model::{Attribute, Kind, SpokeName, version::SKEW_LIMIT},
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

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct InventoryReport {
    versions: Vec<VersionSpread>,
    /// How many pools have each skew above zero.
    lagging_pools: BTreeMap<i64, u64>,
    near_skew_limit: Vec<ObjectDoc>,
    spokes: Vec<SpokeLoad>,
    #[serde(flatten)]
    coverage: Coverage,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct VersionSpread {
    version: String,
    hosted_clusters: u64,
    /// How many spokes those clusters are on.
    spokes: u64,
    /// The clusters whose spec asks for it, and that do not run it yet.
    incoming: u64,
    node_pools: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SpokeLoad {
    name: SpokeName,
    /// All of its clusters, whatever the filters.
    hosted_clusters: Option<u64>,
    capacity: Option<u32>,
}

impl InventoryCommand {
    pub async fn run(self) -> Result<ExitCode> {
        let remote = self.remote.connect()?;
        let report = read(&remote, &self.filters.query(), self.filters.is_for_pools()).await?;
        remote.output.print(&report, text)?;
        remote::warn_if_partial(&report.coverage);
        Ok(ExitCode::SUCCESS)
    }
}

async fn read(
    remote: &Remote,
    filters: &QueryPairs,
    is_for_pools: bool,
) -> Result<InventoryReport> {
    let value = |group: &GroupDoc, key: Attribute| groups::value(group, &key.into()).to_owned();
    let by = [Attribute::Version, Attribute::Skew].map(Into::into);
    let pools: Page<GroupDoc> = groups::read(remote, Kind::NodePool, &by, filters).await?;
    let mut clusters = Vec::new();
    let mut coverage = pools.coverage;
    if !is_for_pools {
        let by = [
            Attribute::Version,
            Attribute::Spoke,
            Attribute::TargetVersion,
        ]
        .map(Into::into);
        let page = groups::read(remote, Kind::HostedCluster, &by, filters).await?;
        // A filter may match clusters that have no pools, so only the warnings about clusters count.
        coverage.warnings.clear();
        coverage.merge(page.coverage);
        clusters = page.items;
        groups::sort(&mut clusters, &by);
    }

    let mut versions = BTreeMap::<String, VersionSpread>::new();
    let mut lagging_pools = BTreeMap::new();
    for on_spoke in clusters.chunk_by(|a, b| {
        [Attribute::Version, Attribute::Spoke]
            .iter()
            .all(|&key| value(a, key) == value(b, key))
    }) {
        versions
            .entry(value(&on_spoke[0], Attribute::Version))
            .or_default()
            .spokes += 1;
    }
    for group in &clusters {
        let version = value(group, Attribute::Version);
        let target = value(group, Attribute::TargetVersion);
        if target != version {
            versions.entry(target).or_default().incoming += group.total;
        }
        versions.entry(version).or_default().hosted_clusters += group.total;
    }
    for group in &pools.items {
        versions
            .entry(value(group, Attribute::Version))
            .or_default()
            .node_pools += group.total;
        if let Ok(skew @ 1..) = value(group, Attribute::Skew).parse() {
            *lagging_pools.entry(skew).or_default() += group.total;
        }
    }
    let mut versions: Vec<_> = versions
        .into_iter()
        .map(|(version, spread)| VersionSpread { version, ..spread })
        .collect();
    versions.sort_by(|a, b| alphanumeric_sort::compare_str(&b.version, &a.version));

    let mut near_skew_limit = Vec::new();
    for (skew, _) in lagging_pools.range(SKEW_LIMIT - 1..).rev() {
        let query = [
            filters.clone(),
            vec![("where", Some(format!("skew={skew}")))],
        ]
        .concat();
        near_skew_limit.extend(remote.list("nodepools", &query).await?.items);
    }

    let mut spokes: Vec<SpokeDoc> = remote.list("spokes", &Vec::new()).await?.items;
    spokes.retain(|spoke| {
        filters.is_empty()
            || clusters
                .iter()
                .any(|group| value(group, Attribute::Spoke) == *spoke.name)
    });
    spokes.sort_by(|a, b| alphanumeric_sort::compare_str(&*a.name, &*b.name));
    let load = |SpokeDoc {
                    name,
                    hosted_clusters,
                    capacity,
                    ..
                }| SpokeLoad {
        name,
        hosted_clusters: hosted_clusters.map(|counts| counts.total()),
        capacity,
    };
    Ok(InventoryReport {
        versions,
        lagging_pools,
        near_skew_limit,
        spokes: spokes.into_iter().map(load).collect(),
        coverage,
    })
}

fn text(report: &InventoryReport) -> String {
    let sections = [
        ("Versions", versions(&report.versions)),
        (
            "Pools behind their control plane",
            lagging_pools(&report.lagging_pools),
        ),
        (
            "Pools near the skew limit",
            near_skew_limit(&report.near_skew_limit),
        ),
        (
            "Spokes",
            or_empty((!report.spokes.is_empty()).then(|| {
                output::table(
                    ["SPOKE", "CLUSTERS", "CAPACITY", "USED"],
                    report.spokes.iter().map(spoke),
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
