//! `fleetwatch check`: each spoke's first list and watch, exactly as the daemon runs them.

use std::{process::ExitCode, sync::Arc, time::Duration};

use anyhow::Result;
use clap::Args;
use futures::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use tokio::sync::watch;

use super::{
    output::{self, Cell, Items, OutputFormat, Tone},
    spokes,
};
use crate::{
    clock::now,
    controller::SpokeManager,
    daemon::flags::{OnConfigError, SpokeFlags},
    discovery::{Route, SpokeSpec},
    document::SpokeDoc,
    health::Catalogue,
    k8s::CredentialSource,
    model::{Counts, Operator, OperatorState, SpokeState},
    source::control_plane,
};

const EXPIRY_WARNING: Duration = Duration::from_hours(14 * 24);
const AT_ONCE: usize = 256;

#[derive(Args)]
pub struct Check {
    /// How to print the result
    #[arg(long, short, value_name = "FORMAT", default_value = "table")]
    output: OutputFormat,
    #[command(flatten)]
    spokes: SpokeFlags,
}

#[derive(Serialize)]
struct Checked {
    #[serde(flatten)]
    spoke: SpokeDoc,
    warnings: Vec<String>,
}

impl Checked {
    fn passed(&self) -> bool {
        self.spoke.state == SpokeState::Live && self.spoke.error.is_none()
    }
}

impl Check {
    pub async fn run(self) -> Result<ExitCode> {
        let discovered = spokes::discover(&self.spokes, OnConfigError::Report).await?;
        let mut manager = self.spokes.manager(Catalogue::new(Vec::new())?);
        manager.timing.thorough = true;
        manager.plugins = manager.plugins.without_retries();
        let manager = Arc::new(manager);
        // It draws only on a terminal.
        let progress = ProgressBar::new(discovered.spokes.len() as u64);
        progress.set_style(ProgressStyle::with_template(
            "{spinner} checked {pos} of {len} spokes",
        )?);
        progress.enable_steady_tick(Duration::from_millis(100));
        let checks = stream::iter(discovered.spokes.values())
            .map(|spec| check(&manager, spec))
            .buffer_unordered(AT_ONCE);
        let mut items: Vec<_> = checks.inspect(|_| progress.inc(1)).collect().await;
        progress.finish_and_clear();

        items.sort_by(|a, b| a.spoke.name.cmp(&b.spoke.name));
        let all_found = discovered
            .sources()
            .iter()
            .all(|source| source.error.is_none());
        let passed = all_found && !items.is_empty() && items.iter().all(Checked::passed);
        let result = Items { items };
        self.output.print(&result, table)?;
        for Checked { spoke, warnings } in &result.items {
            for warning in warnings {
                output::warning(&format!("{}: {warning}", spoke.name));
            }
        }
        Ok(if passed {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }
}

async fn check(manager: &Arc<SpokeManager>, spec: &SpokeSpec) -> Checked {
    let handle = manager.start(spec);
    while handle.snapshot().state == SpokeState::Connecting {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    let mut snapshot = Arc::unwrap_or_clone(handle.snapshot());
    drop(handle);
    let mut operator = Operator::default();
    let mut warnings = Vec::new();
    if let Some(Route::Direct { endpoint, .. }) = &spec.route
        && snapshot.error.is_none()
    {
        let credentials =
            CredentialSource::follow(watch::channel(endpoint.clone()).1, manager.plugins.clone());
        let reading;
        (reading, warnings) = manager.operator_reader(credentials.clone()).probe().await;
        operator = reading.operator();
        // One reading cannot show that a Lease has stopped, but an old one is worth a look.
        let unrenewed = operator
            .last_renewed
            .map(|at| now().since(at))
            .filter(|&age| age >= manager.operator_stale_after);
        warnings.extend(unrenewed.map(|age| {
            operator.state = OperatorState::Unknown;
            format!(
                "the HyperShift operator last renewed its Lease {} ago; it has stopped, or the clocks differ",
                output::age(age)
            )
        }));
        if manager.control_planes {
            snapshot.error = control_plane::probe(credentials.clone(), manager.timing)
                .await
                .err();
        }
        warnings.extend(
            credentials
                .latest()
                .iter()
                .flat_map(|latest| latest.warnings())
                .map(String::from),
        );
    }
    let expiring = snapshot
        .credential_expiry
        .filter(|expiry| expiry.since(now()) < EXPIRY_WARNING);
    warnings.extend(expiring.map(|expiry| match expiry.since(now()) {
        Duration::ZERO => format!("the credential expired at {expiry}; renew it"),
        left => format!(
            "the credential expires in {}, at {expiry}; renew it",
            output::age(left)
        ),
    }));
    Checked {
        spoke: SpokeDoc {
            operator: operator.into(),
            ..SpokeDoc::new(&snapshot, spec.source, None)
        },
        warnings,
    }
}

fn table(result: &Items<Checked>) -> String {
    let total = |counts: Option<Counts>| {
        Cell::from(
            counts
                .map(|counts| counts.total().to_string())
                .unwrap_or_default(),
        )
    };
    let rows = result.items.iter().map(|Checked { spoke, .. }| {
        let (result, message) = match &spoke.error {
            Some(error) => (
                Cell(Tone::Bad, format!("fails at {}", error.stage)),
                error.message.as_str(),
            ),
            None => (Cell(Tone::Good, "ok".into()), ""),
        };
        [
            Cell::from(&spoke.name),
            result,
            total(spoke.hosted_clusters),
            total(spoke.node_pools),
            message.into(),
        ]
    });
    output::table(
        ["SPOKE", "RESULT", "CLUSTERS", "POOLS", "WHAT TO FIX"],
        rows,
    )
}
