//! `fleetwatch incidents`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde_json::Value;

use super::{
    describe::{terms_and_values, titled},
    output::{self, Cell, OutputFormat, Tone},
    query::Query,
    remote::{self, Remote, RemoteFlags},
    tables::{self, or_empty},
};
use crate::{
    clock,
    document::{IncidentCauseDoc, IncidentDoc, ObjectDoc, Page},
    model::{Kind, Time, TimeBound, list_at_most},
    usage::Invocation,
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
                let query = Query::default()
                    .with_optional("state", self.state)
                    .with_optional("since", self.since);
                remote.show_list(remote.list("incidents", query).await?, noun, table)?;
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

/// The first members of an open incident, and the command that lists the rest.
async fn members(remote: &Remote, incident: &IncidentDoc) -> Result<String> {
    let (route, short_name) = match incident.kind {
        Kind::HostedCluster => ("hostedclusters", "hc"),
        Kind::NodePool => ("nodepools", "np"),
    };
    let query = Query::default()
        .with("incident", &incident.id)
        .with("limit", MAX_MEMBER_ROWS);
    let page: Page<ObjectDoc> = remote.get(&[route], &query).await?;
    remote::warn_if_partial(&page.coverage);
    let now = clock::now();
    let objects = page.items.iter();
    let mut text = match incident.kind {
        Kind::HostedCluster => output::table(
            tables::CLUSTER_COLUMNS,
            objects.map(|cluster| tables::cluster(cluster, now)),
        ),
        Kind::NodePool => output::table(
            tables::POOL_COLUMNS,
            objects.map(|pool| tables::pool(pool, now)),
        ),
    };
    if page.next.is_some() {
        let program = Invocation::current().typed();
        let command = format!("{program} get {short_name} --incident {}", incident.id);
        text += &output::escape(&format!("and more; see `{command}`"));
        text.push('\n');
    }
    Ok(text)
}

async fn show(remote: &Remote, id: &str) -> Result<()> {
    let document: Value = remote.get(&["incidents", id], &Query::default()).await?;
    let incident: IncidentDoc = remote::read(document.clone())?;
    let members = if remote.output == OutputFormat::Table && incident.until.is_none() {
        members(remote, &incident).await?
    } else {
        String::new()
    };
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
