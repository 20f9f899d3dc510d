//! `fleetwatch incidents`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde_json::Value;

use super::{
    describe::{terms_and_values, titled},
    output::{self, Cell, OutputFormat, Tone},
    plugin::Invocation,
    remote::{self, Remote, RemoteFlags},
    tables::{self, or_empty},
};
use crate::{
    clock,
    document::{IncidentCauseDoc, IncidentDoc, ObjectDoc, Page},
    model::{Kind, Time, TimeBound, list_at_most},
};

const MAX_MEMBER_ROWS: usize = 20;

#[derive(Args)]
pub struct IncidentsCommand {
    /// Show this incident in full, with its members
    #[arg(conflicts_with_all = ["state", "since"])]
    id: Option<String>,
    /// Which incidents to list [default: open, or all with --since]
    #[arg(long, value_parser = ["open", "resolved", "all"])]
    state: Option<String>,
    /// Only those that were open since this time: RFC 3339, a date (UTC), or an age such as 12h
    #[arg(long, value_name = "TIME")]
    since: Option<TimeBound>,
    #[command(flatten)]
    remote: RemoteFlags,
}

impl IncidentsCommand {
    pub async fn run(self) -> Result<ExitCode> {
        let remote = self.remote.connect()?;
        match self.id {
            Some(id) => show(&remote, &id).await?,
            None => {
                let noun = if self.state.is_none() && self.since.is_none() {
                    "open incidents"
                } else {
                    "incidents"
                };
                let query = vec![
                    ("state", self.state),
                    ("since", self.since.map(|since| since.to_string())),
                ];
                remote.show_list(remote.list("incidents", &query).await?, noun, table)?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn tone(incident: &IncidentDoc) -> Tone {
    match incident.until {
        Some(_) => Tone::Plain,
        None if incident.severity == "critical" => Tone::Bad,
        None => Tone::Warning,
    }
}

pub fn cause(
    IncidentCauseDoc {
        type_,
        reason,
        code,
        ..
    }: &IncidentCauseDoc,
) -> String {
    format!(
        "{type_} {reason}{}",
        or_empty(code.as_ref().map(|code| format!(" ({code})")))
    )
}

fn table(incidents: Vec<IncidentDoc>) -> String {
    let rows = incidents.iter().map(|incident| {
        let lasted = incident.until.map_or_else(
            || tables::age(incident.since),
            |until| output::age(until.since(incident.since)),
        );
        [
            Cell::from(&incident.id),
            Cell(tone(incident), incident.state.clone()),
            format!("{:.0}", jiff::Timestamp::from(incident.since)).into(),
            lasted.into(),
            or_empty(incident.cause.owner).into(),
            cause(&incident.cause).into(),
            Cell::from(&incident.summary),
        ]
    });
    output::table(
        ["ID", "STATE", "SINCE", "FOR", "OWNER", "CAUSE", "SUMMARY"],
        rows,
    )
}

/// Two lines, for `status`.
pub fn brief(incident: &IncidentDoc, now: Time) -> String {
    let owner = or_empty(incident.cause.owner.map(|owner| format!(", owner {owner}")));
    let detail = format!(
        "{}{owner}, for {}; see `{} incidents {}`",
        cause(&incident.cause),
        output::age(now.since(incident.since)),
        Invocation::current().typed(),
        incident.id
    );
    format!(
        "  {}\n    {}\n",
        tone(incident).paint(&incident.summary),
        output::escape(&detail)
    )
}

async fn show(remote: &Remote, id: &str) -> Result<()> {
    let document: Value = remote.get(&["incidents", id], &Vec::new()).await?;
    let incident: IncidentDoc = remote::read(document.clone())?;
    let mut members = String::new();
    if remote.output == OutputFormat::Table && incident.until.is_none() {
        let is_pools = incident.kind == Kind::NodePool;
        let query = vec![
            ("incident", Some(incident.id.to_string())),
            ("limit", Some(MAX_MEMBER_ROWS.to_string())),
        ];
        let page: Page<ObjectDoc> = remote
            .get(
                &[if is_pools {
                    "nodepools"
                } else {
                    "hostedclusters"
                }],
                &query,
            )
            .await?;
        members = if is_pools {
            output::table(
                tables::POOL_COLUMNS,
                page.items.iter().map(|it| tables::pool(it, clock::now())),
            )
        } else {
            output::table(
                tables::CLUSTER_COLUMNS,
                page.items
                    .iter()
                    .map(|it| tables::cluster(it, clock::now())),
            )
        };
        let program = Invocation::current().typed();
        let kind = if is_pools { "np" } else { "hc" };
        let command = format!("{program} get {kind} --incident {}", incident.id);
        members.extend(
            page.next
                .map(|_| output::escape(&format!("and more; see `{command}`")) + "\n"),
        );
        remote::warn_if_partial(&page.coverage);
    }
    let shared = incident
        .shared
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect::<Vec<_>>()
        .join(", ");
    let lines = [
        ("Incident", Cell::from(&incident.id)),
        ("Summary", Cell(tone(&incident), incident.summary.clone())),
        (
            "State",
            format!("{}, {}", incident.state, incident.severity).into(),
        ),
        (
            "Since",
            format!("{}, {} ago", incident.since, tables::age(incident.since)).into(),
        ),
        ("Until", or_empty(incident.until).into()),
        ("Cause", cause(&incident.cause).into()),
        ("Who fixes", or_empty(incident.cause.owner).into()),
        ("Shared", shared.into()),
        ("Spokes", list_at_most(&incident.spokes, 10).into()),
    ];
    remote.output.print(&document, |_| {
        terms_and_values(lines) + &titled(&[("Members", members)])
    })
}
