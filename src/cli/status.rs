//! `fleetwatch status`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde_json::Value;

use super::{
    output::{self, Cell, Format, Tone},
    remote::{self, RemoteFlags},
    tables,
};
use crate::{
    document::{CauseGroup, FleetDoc, SpokeCounts, SpokeDoc},
    model::{Counts, Health, SpokeState},
};

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    remote: RemoteFlags,
}

impl Status {
    pub async fn run(self) -> Result<ExitCode> {
        let remote = self.remote.connect()?;
        let document: Value = remote.get(&["fleet"], &Vec::new()).await?;
        let fleet: FleetDoc = remote::read(document.clone())?;
        let mut spokes: Vec<SpokeDoc> = Vec::new();
        if remote.output == Format::Table {
            spokes = remote.list("spokes", &Vec::new()).await?.items;
            spokes.retain(|spoke| spoke.state != SpokeState::Live || spoke.error.is_some());
        }
        remote.output.print(&document, |_| summary(&fleet, spokes))?;
        remote::warn_if_partial(&fleet.coverage);
        Ok(ExitCode::SUCCESS)
    }
}

fn summary(fleet: &FleetDoc, troubled: Vec<SpokeDoc>) -> String {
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
    if let Some(spot) = remote::blind_spot(&fleet.coverage) {
        text += &format!("Partial answer:  {}\n", Tone::Warning.paint(&spot));
    }
    for (source, error) in fleet.sources.iter().filter_map(|status| Some((status.source, status.error.as_ref()?))) {
        text += &format!("Discovery:       {}\n", Tone::Warning.paint(&format!("{source} fails at {error}")));
    }
    if !troubled.is_empty() {
        text += &format!("\n{}", tables::spokes(troubled));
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
    let said: Vec<_> = present.map(|(count, word, tone)| tone.paint(&format!("{count} {word}"))).collect();
    if total == 0 { "0".into() } else { format!("{total} ({})", said.join(", ")) }
}

fn causes(groups: &[CauseGroup]) -> String {
    let rows = groups.iter().map(|CauseGroup { kind, type_, reason, count, spokes }| {
        [
            Cell::from(count),
            kind.into(),
            type_.into(),
            output::clipped(reason).into(),
            remote::some_of(spokes, 3).into(),
        ]
    });
    output::table(["COUNT", "KIND", "CAUSE", "REASON", "SPOKES"], rows)
}
