//! `fleetwatch status`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde_json::Value;

use super::{
    output::{self, Cell, OutputFormat, Tone},
    remote::{self, RemoteFlags},
    tables,
};
use crate::{
    document::{CauseGroup, FleetDoc, SpokeCounts, SpokeDoc},
    model::{Counts, Health, SpokeState},
};

#[derive(Args)]
pub struct StatusCommand {
    #[command(flatten)]
    remote: RemoteFlags,
}

impl StatusCommand {
    pub async fn run(self) -> Result<ExitCode> {
        let remote = self.remote.connect()?;
        let document: Value = remote.get(&["fleet"], &Vec::new()).await?;
        let fleet: FleetDoc = remote::read(document.clone())?;
        let mut spokes: Vec<SpokeDoc> = Vec::new();
        if remote.output == OutputFormat::Table {
            spokes = remote.list("spokes", &Vec::new()).await?.items;
            spokes.retain(|spoke| spoke.state != SpokeState::Live || spoke.error.is_some());
        }
        remote.output.print(&document, |_| summary(&fleet, spokes))?;
        remote::warn_if_partial(&fleet.coverage);
        Ok(ExitCode::SUCCESS)
    }
}

fn summary(fleet: &FleetDoc, failing_spokes: Vec<SpokeDoc>) -> String {
    let SpokeCounts { connecting, live, lost } = fleet.spokes;
    let spokes = [(lost, "lost", Tone::Bad), (connecting, "connecting", Tone::Busy), (live, "live", Tone::Good)];
    let by_health = |counts: &Counts| {
        if counts.total() == 0 && !fleet.coverage.complete { "unknown".into() } else { by_health(counts) }
    };
    let mut text = format!(
        "Spokes:          {}\nHostedClusters:  {}\nNodePools:       {}\n",
        tally(spokes),
        by_health(&fleet.hosted_clusters),
        by_health(&fleet.node_pools)
    );
    if let Some(missing) = remote::missing_data(&fleet.coverage) {
        text += &format!("Partial answer:  {}\n", Tone::Warning.paint(&missing));
    }
    for (source, error) in fleet.sources.iter().filter_map(|status| Some((status.source, status.error.as_ref()?))) {
        text += &format!("Discovery:       {}\n", Tone::Warning.paint(&format!("{source} fails at {error}")));
    }
    if !failing_spokes.is_empty() {
        text += &format!("\n{}", tables::spokes(failing_spokes));
    }
    if !fleet.causes.is_empty() {
        text += &format!("\n{}", causes(&fleet.causes));
    }
    text
}

fn by_health(counts: &Counts) -> String {
    use Health::*;
    let worst_first = [Unavailable, Degraded, Unknown, Progressing, Provisioning, Deleting, Healthy];
    tally(worst_first.map(|health| (counts[health], health.as_str(), health.into())))
}

/// As in `12 (1 lost, 11 live)`.
fn tally<const N: usize>(parts: [(u64, &str, Tone); N]) -> String {
    let total: u64 = parts.iter().map(|(count, ..)| count).sum();
    let present = parts.iter().filter(|(count, ..)| *count > 0);
    let labels: Vec<_> = present.map(|(count, label, tone)| tone.paint(&format!("{count} {label}"))).collect();
    if total == 0 { "0".into() } else { format!("{total} ({})", labels.join(", ")) }
}

fn causes(groups: &[CauseGroup]) -> String {
    let rows = groups.iter().map(|CauseGroup { kind, type_, reason, count, spokes }| {
        [
            Cell::from(count),
            kind.into(),
            type_.into(),
            output::truncate(reason).into(),
            remote::list_at_most(spokes, 3).into(),
        ]
    });
    output::table(["COUNT", "KIND", "CAUSE", "REASON", "SPOKES"], rows)
}
