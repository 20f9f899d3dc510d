//! `fleetwatch explain`.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use anyhow::{Result, anyhow, ensure};
use clap::Args;

use super::{
    output::{self, Items, OutputFormat},
    tables, usage,
};
use crate::{
    clock::{self, now},
    daemon::flags::VerdictFlags,
    document::{DetailDoc, ObjectDoc},
    health::Catalogue,
    index::{SpokeIndex, ViewContext, Visibility},
    model::{Kind, Moment, Object, SpokeName, Time, TimeBound},
    saved::{SavedObjects, WANTED},
};

#[derive(Args)]
pub struct Explain {
    /// YAML or JSON files, plain or gzipped; archives, such as that of `hypershift dump`; or directories, such as a must-gather [default: stdin]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Judge as of this time: RFC 3339, a date (UTC), or an age such as 1h [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<TimeBound>,
    /// How to print the result
    #[arg(long, short, value_name = "FORMAT", default_value = "table")]
    output: OutputFormat,
    #[command(flatten)]
    verdicts: VerdictFlags,
}

impl Explain {
    pub fn run(mut self) -> Result<ExitCode> {
        if self.files.is_empty() {
            if io::stdin().is_terminal() {
                return Err(usage(anyhow!(
                    "name a file, or pipe in `kubectl get hostedclusters,nodepools -A -o yaml`"
                )));
            }
            self.files.push("-".into());
        }
        let mut saved = SavedObjects::default();
        for path in &self.files {
            saved.read(path);
        }
        saved.finish();
        for warning in &saved.warnings {
            output::warning(warning);
        }
        for error in &saved.errors {
            output::error(error);
        }

        // The inputs that could be read are still evaluated.
        let readable = saved.errors.is_empty();
        let catalogue = Arc::new(self.verdicts.catalogue()?);
        let documents = saved.documents;
        let at = self.at.map_or_else(now, |at| at.resolve(now()));
        let items: Vec<_> = saved
            .by_spoke()
            .flat_map(|objects| self.evaluate(objects, catalogue.clone(), at))
            .collect();
        if items.is_empty() && !readable {
            return Ok(ExitCode::FAILURE);
        }
        if items.is_empty() {
            ensure!(documents > 0, "the input is empty; {WANTED}");
            output::warning(&format!(
                "there is no HostedCluster or NodePool in the input; {WANTED}"
            ));
        }
        self.output
            .print(&Items { items }, |items| table(items, at))?;
        Ok(if readable {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }

    /// Evaluates the objects as the daemon would if they were all the objects of one spoke.
    fn evaluate(
        &self,
        objects: Vec<Object>,
        catalogue: Arc<Catalogue>,
        at: Time,
    ) -> Vec<DetailDoc> {
        // With no pool at all in the input, pools were most likely not saved.
        let scope = Visibility {
            selected: false,
            pools_unknown: objects.iter().all(|object| object.kind() != Kind::NodePool),
        };
        let mut spoke = SpokeIndex::new(SpokeName::default(), scope, Duration::MAX, catalogue);
        let now = Moment {
            time: at,
            ..clock::moment()
        };
        spoke.replace(objects.into_iter().map(Arc::new).collect(), now, now);
        let spoke = spoke.snapshot();
        let context = ViewContext {
            spoke: &spoke,
            spoke_labels: None,
            incidents: &[],
            stuck_after: &self.verdicts.stuck_after(),
            now: now.time,
            observed_time: Duration::ZERO,
        };
        let entries = spoke.view.iter().flat_map(|view| {
            Kind::ALL
                .into_iter()
                .flat_map(|kind| view.entries[kind].values())
        });
        entries.map(|entry| context.detail(entry)).collect()
    }
}

fn table(result: &Items<DetailDoc>, at: Time) -> String {
    let rows = result.items.iter().map(|DetailDoc { object, .. }| {
        let ObjectDoc {
            kind,
            namespace,
            name,
            cause,
            ..
        } = object;
        let [condition, code, owner, why] = cause.as_ref().map_or_else(Default::default, |cause| {
            let parts: Vec<_> = [&cause.reason, &cause.message]
                .into_iter()
                .filter(|part| !part.is_empty())
                .map(|part| output::truncate(part))
                .collect();
            [
                format!("{}={}", cause.type_, cause.status),
                tables::or_empty(cause.code.as_ref()),
                cause
                    .owner
                    .map(|owner| owner.to_string())
                    .unwrap_or_default(),
                parts.join(": "),
            ]
        });
        let health = tables::health(object);
        let since = output::age(at.since(object.since));
        [
            kind.into(),
            namespace.into(),
            name.into(),
            health,
            since.into(),
            condition.into(),
            code.into(),
            owner.into(),
            why.into(),
        ]
    });
    output::table(
        [
            "KIND",
            "NAMESPACE",
            "NAME",
            "HEALTH",
            "FOR",
            "CAUSE",
            "CODE",
            "OWNER",
            "WHY",
        ],
        rows,
    )
}
