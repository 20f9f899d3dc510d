//! `fleetwatch events`.

use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use clap::Args;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use super::{
    filters::object_kind,
    follow::follow,
    output::{self, Cell, OutputFormat, Tone},
    query::Query,
    remote::{self, Remote, RemoteFlags},
    table::StreamingTable,
    tables::or_empty,
};
use crate::{
    document::Page,
    model::{Health, Kind, Time, TimeBound},
};

/// How far back `--follow` starts without `--since`.
const DEFAULT_SINCE: Duration = Duration::from_mins(10);
const COLUMNS: [&str; 5] = ["TIME", "SPOKE", "OBJECT", "CHANGE", "WHY"];

#[derive(Args)]
pub struct EventsCommand {
    /// Keep printing events as they happen, starting ten minutes ago or at --since
    #[arg(
        long,
        short,
        visible_alias = "watch",
        visible_short_alias = 'w',
        conflicts_with = "until"
    )]
    follow: bool,
    #[command(flatten)]
    remote: RemoteFlags,
    #[command(flatten)]
    filters: EventFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Filters")]
struct EventFlags {
    /// Only this spoke
    #[arg(long)]
    spoke: Option<String>,
    /// Only this namespace
    #[arg(long, short)]
    namespace: Option<String>,
    /// Every namespace, which is the default
    #[arg(long, short = 'A')]
    all_namespaces: bool,
    /// Only this cluster and its pools, with the gaps and the state of its spoke
    #[arg(long, value_name = "NAME")]
    hostedcluster: Option<String>,
    /// Only objects of this kind: hostedcluster (hc) or nodepool (np)
    #[arg(long, value_parser = object_kind)]
    kind: Option<Kind>,
    /// Only objects of this name
    #[arg(long)]
    name: Option<String>,
    /// Only this type of condition
    #[arg(long = "type", value_name = "TYPE")]
    type_: Option<String>,
    /// Any of condition, health, created, deleted, spoke and gap, comma-separated
    #[arg(long, value_name = "CHANGES")]
    change: Option<String>,
    /// From this time: RFC 3339, a date (UTC), or an age such as 1h
    #[arg(long, value_name = "TIME")]
    since: Option<TimeBound>,
    /// Up to this time
    #[arg(long, value_name = "TIME")]
    until: Option<TimeBound>,
}

impl EventFlags {
    /// All but `since`, which a stream replaces when it resumes.
    fn into_query(self) -> Query {
        Query::default()
            .with_optional("spoke", self.spoke)
            .with_optional("namespace", self.namespace.filter(|_| !self.all_namespaces))
            .with_optional(
                "withSpokeEvents",
                self.hostedcluster.is_some().then_some(true),
            )
            .with_optional("hostedcluster", self.hostedcluster)
            .with_optional("kind", self.kind)
            .with_optional("name", self.name)
            .with_optional("type", self.type_)
            .with_optional("change", self.change)
            .with_optional("until", self.until)
    }
}

impl EventsCommand {
    pub async fn run(self) -> Result<ExitCode> {
        let remote = self.remote.connect()?;
        let since = self.filters.since;
        let query = self.filters.into_query();
        if self.follow {
            let since = since.unwrap_or(TimeBound::Ago(DEFAULT_SINCE));
            print_stream(&remote, &query, since).await?;
        } else {
            let events = remote
                .list("events", query.with_optional("since", since))
                .await?;
            let table =
                |events: Vec<EventRow>| output::table(COLUMNS, events.iter().map(EventRow::row));
            remote.show_list(events, "events", table)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn print_stream(remote: &Remote, query: &Query, since: TimeBound) -> Result<()> {
    // The stream does not report spokes that are already lost, so ask for one page first.
    let first = query.clone().with("since", since).with("limit", 1);
    let page: Page<IgnoredAny> = remote.get(&["events"], &first).await?;
    remote::warn_if_partial(&page.coverage);

    let mut table = StreamingTable {
        widths: vec![24, 10, 36, 36, 0],
    };
    if remote.output == OutputFormat::Table {
        output::print(&table.row(COLUMNS.map(Cell::from)))?;
    }
    let print = |event: Value| match remote.output {
        OutputFormat::Table => output::print(&table.row(remote::read::<EventRow>(event)?.row())),
        OutputFormat::Json => output::print(&output::escape_json(&format!("{event}\n"))),
        OutputFormat::Yaml => output::print(&format!("---\n{}", serde_saphyr::to_string(&event)?)),
    };
    match follow(remote, query, since, print).await? {}
}

/// The fields are plain strings, so that a new type of change from a newer server still prints.
#[derive(Deserialize)]
struct EventRow {
    time: Time,
    change: String,
    spoke: Option<String>,
    kind: Option<Kind>,
    namespace: Option<String>,
    name: Option<String>,
    #[serde(rename = "type")]
    type_: Option<String>,
    from: Option<String>,
    to: Option<String>,
    reason: Option<String>,
    message: Option<String>,
    #[serde(rename = "lastTransitionTime")]
    last_transition_time: Option<Time>,
    relisted: Option<bool>,
}

impl EventRow {
    fn row(&self) -> [Cell; 5] {
        let object = self.kind.map(|kind| {
            let short = if kind == Kind::NodePool { "np" } else { "hc" };
            format!(
                "{short} {}/{}",
                or_empty(self.namespace.as_ref()),
                or_empty(self.name.as_ref())
            )
        });
        let cause = self.type_.as_ref().filter(|_| self.change != "condition");
        let why = [cause, self.reason.as_ref(), self.message.as_ref()]
            .into_iter()
            .flatten();
        let why: Vec<_> = why
            .filter(|part| !part.is_empty())
            .map(|part| output::truncate(part))
            .collect();
        let time = format!("{:.3}", jiff::Timestamp::from(self.time));
        [
            time.into(),
            or_empty(self.spoke.as_ref()).into(),
            or_empty(object).into(),
            self.change_cell(),
            format!("{}{}", self.relist_note(), why.join(": "))
                .trim_end()
                .to_owned()
                .into(),
        ]
    }

    /// The time of such an event is that of the list, which must not pass for the time of the change.
    fn relist_note(&self) -> String {
        match self.last_transition_time.filter(|_| self.from != self.to) {
            _ if self.relisted != Some(true) => String::new(),
            Some(changed) => format!("(found after a gap; changed at {changed}) "),
            None => "(found after a gap) ".into(),
        }
    }

    fn change_cell(&self) -> Cell {
        let subject = self
            .type_
            .as_ref()
            .filter(|_| self.change == "condition")
            .unwrap_or(&self.change);
        let tone = match (self.change.as_str(), self.to.as_deref().unwrap_or_default()) {
            ("health", health) => health.parse::<Health>().map_or(Tone::Plain, Tone::from),
            ("spoke", "lost") => Tone::Bad,
            ("gap", _) => Tone::Warning,
            _ => Tone::Plain,
        };
        match [&self.from, &self.to].map(|side| side.as_deref()) {
            [Some(from), _] if self.change == "gap" => Cell(tone, format!("gap since {from}")),
            [None, None] => Cell(tone, subject.clone()),
            [from, to] => Cell(
                tone,
                format!(
                    "{subject} {}->{}",
                    from.unwrap_or("none"),
                    to.unwrap_or("none")
                ),
            ),
        }
    }
}
