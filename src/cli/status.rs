//! `fleetwatch status`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde_json::Value;

use super::{
    filters::{FilterFlags, object_kind},
    groups, incidents,
    output::{self, Cell, OutputFormat, Tone},
    query::Query,
    remote::{self, RemoteFlags},
    tables,
};
use crate::{
    clock,
    document::{CauseGroup, FleetDoc, SpokeCounts, SpokeDoc},
    index::ObjectFilter,
    model::{AttributeKey, Counts, Health, Kind, Time, TimeBound, list_at_most},
};

#[derive(Args)]
pub struct StatusCommand {
    /// Count by these keys, as in region,version or label:customer
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    by: Vec<AttributeKey>,
    /// What --by counts: hostedcluster (hc) or nodepool (np) [default: clusters, unless a key is for pools]
    #[arg(long, value_parser = object_kind, requires = "by")]
    kind: Option<Kind>,
    /// As the fleet was at this time: RFC 3339, a date (UTC), or an age such as 1h
    #[arg(long, value_name = "TIME")]
    at: Option<TimeBound>,
    #[command(flatten)]
    remote: RemoteFlags,
    #[command(flatten)]
    filters: FilterFlags,
}

impl StatusCommand {
    pub async fn run(self) -> Result<ExitCode> {
        let remote = self.remote.connect()?;
        let filter = ObjectFilter::from(self.filters);
        let query = Query::from(&filter).with_optional("at", self.at);
        if !self.by.is_empty() {
            let kind = self
                .kind
                .or(filter.implied_kind(&self.by))
                .unwrap_or(Kind::HostedCluster);
            let page = remote
                .list("groups", query.with("kind", kind).by(&self.by))
                .await?;
            remote.show_list(page, &format!("{kind}s").to_lowercase(), |items| {
                groups::table(&self.by, items)
            })?;
            return Ok(ExitCode::SUCCESS);
        }
        let document: Value = remote.get(&["fleet"], &query).await?;
        let fleet: FleetDoc = remote::read(document.clone())?;
        let now = self
            .at
            .map_or_else(clock::now, |at| at.resolve(clock::now()));
        let heading = tables::or_empty(self.at.map(|_| format!("As it was at {now}\n\n")));
        let mut spokes: Vec<SpokeDoc> = Vec::new();
        if remote.output == OutputFormat::Table && self.at.is_none() {
            let failing = Query::default().with("failing", true);
            spokes = remote.list("spokes", failing).await?.items;
            if filter.terms().next().is_some() {
                spokes.retain(|spoke| fleet.coverage.unknown_spokes.contains(&spoke.name));
            }
        }
        remote
            .output
            .print(&document, |_| heading + &summary(&fleet, spokes, now))?;
        remote::warn_if_partial(&fleet.coverage);
        Ok(ExitCode::SUCCESS)
    }
}

fn summary(fleet: &FleetDoc, failing_spokes: Vec<SpokeDoc>, now: Time) -> String {
    let SpokeCounts {
        connecting,
        live,
        lost,
    } = fleet.spokes;
    let spokes = [
        (lost, "lost", Tone::Bad),
        (connecting, "connecting", Tone::Busy),
        (live, "live", Tone::Good),
    ];
    let by_health = |counts: &Counts, silenced: &Counts| match counts.total() {
        0 if !fleet.coverage.complete => "unknown".into(),
        _ if silenced.total() == 0 => by_health(counts),
        _ => format!("{}; silenced: {}", by_health(counts), by_health(silenced)),
    };
    let mut text: String = fleet
        .incidents
        .iter()
        .map(|incident| incidents::brief(incident, now))
        .collect();
    if !text.is_empty() {
        text = format!("Open incidents in the fleet:\n{text}\n");
    }
    text += &format!(
        "Spokes:          {}\nHostedClusters:  {}\nNodePools:       {}\n",
        breakdown(spokes),
        by_health(&fleet.hosted_clusters, &fleet.silenced.hosted_clusters),
        by_health(&fleet.node_pools, &fleet.silenced.node_pools)
    );
    if let Some(missing) = fleet.coverage.missing_data() {
        text += &format!("Partial answer:  {}\n", Tone::Warning.paint(&missing));
    }
    for (source, error) in fleet
        .sources
        .iter()
        .filter_map(|status| Some((status.source, status.error.as_ref()?)))
    {
        text += &format!(
            "Discovery:       {}\n",
            Tone::Warning.paint(&format!("{source} fails at {error}"))
        );
    }
    if !failing_spokes.is_empty() {
        text += &format!(
            "\n{}",
            output::table(
                tables::SPOKE_COLUMNS,
                failing_spokes.iter().map(tables::spoke)
            )
        );
    }
    if !fleet.causes.is_empty() {
        text += &format!("\n{}", causes(&fleet.causes));
    }
    text
}

fn by_health(counts: &Counts) -> String {
    breakdown(Health::WORST_FIRST.map(|health| (counts[health], health.as_str(), health.into())))
}

/// As in `12 (1 lost, 11 live)`.
fn breakdown<const N: usize>(parts: [(u64, &str, Tone); N]) -> String {
    let total: u64 = parts.iter().map(|(count, ..)| count).sum();
    let present = parts.iter().filter(|(count, ..)| *count > 0);
    let labels: Vec<_> = present
        .map(|(count, label, tone)| tone.paint(&format!("{count} {label}")))
        .collect();
    if total == 0 {
        "0".into()
    } else {
        format!("{total} ({})", labels.join(", "))
    }
}

fn causes(groups: &[CauseGroup]) -> String {
    let rows = groups.iter().map(
        |CauseGroup {
             kind,
             type_,
             reason,
             count,
             health,
             silenced,
             spokes,
             ..
         }| {
            let healths: Vec<_> = Health::WORST_FIRST
                .into_iter()
                .filter(|&value| health[value] > 0)
                .collect();
            let tone = healths.first().map_or(Tone::Plain, |&worst| worst.into());
            let mut marks: Vec<_> = healths.iter().map(Health::to_string).collect();
            if *silenced > 0 {
                marks.push(format!("{silenced} silenced"));
            }
            [
                Cell::from(count),
                kind.into(),
                type_.into(),
                output::truncate(reason).into(),
                list_at_most(spokes, 3).into(),
                Cell(tone, marks.join(", ")),
            ]
        },
    );
    output::table(
        ["COUNT", "KIND", "CAUSE", "REASON", "SPOKES", "HEALTH"],
        rows,
    )
}
