//! `fleetwatch events`.

use std::{process::ExitCode, str::FromStr, time::Duration};

use anyhow::{Result, anyhow};
use clap::Args;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use super::{
    follow::follow,
    get::{Place, kind_named},
    output::{self, Cell, Format, Tone},
    remote::{self, Query, Remote, RemoteFlags},
    tables::maybe,
};
use crate::{
    document::Page,
    model::{Health, Kind, Time},
};

/// How far back `--follow` starts without `--since`.
const LEAD_IN: Duration = Duration::from_mins(10);
const COLUMNS: [&str; 5] = ["TIME", "SPOKE", "OBJECT", "CHANGE", "WHY"];

#[derive(Args)]
pub struct Events {
    /// Go on printing events as they happen, from ten minutes ago unless --since says otherwise
    #[arg(long, short, visible_alias = "watch", visible_short_alias = 'w', conflicts_with = "until")]
    follow: bool,
    #[command(flatten)]
    remote: RemoteFlags,
    #[command(flatten)]
    place: Place,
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
    /// From this time: RFC 3339, or an age such as 1h
    #[arg(long, value_name = "TIME")]
    since: Option<Moment>,
    /// Up to this time
    #[arg(long, value_name = "TIME")]
    until: Option<Moment>,
}

fn object_kind(word: &str) -> Result<Kind> {
    kind_named(word).ok().flatten().ok_or_else(|| anyhow!("use hostedcluster (hc) or nodepool (np)"))
}

#[derive(Clone, Copy)]
enum Moment {
    At(Time),
    /// Left for the server to work out, since its clock stamps the events.
    Ago(Duration),
}

impl FromStr for Moment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let age = || humantime::parse_duration(text).ok().map(Self::Ago);
        let time = text.parse::<jiff::Timestamp>().ok().map(|time| Self::At(time.into()));
        time.or_else(age).ok_or("write an age such as 1h, or a time such as 2026-03-04T10:00:00Z")
    }
}

impl Moment {
    fn told(self) -> String {
        match self {
            Self::At(time) => time.to_string(),
            Self::Ago(age) => format!("{}ms", age.as_millis()),
        }
    }
}

impl Events {
    pub async fn run(self) -> Result<ExitCode> {
        let remote = self.remote.connect()?;
        let mut query = self.place.query();
        let kind = self.kind.map(|kind| kind.to_string());
        query.extend([("kind", kind), ("name", self.name), ("type", self.type_), ("change", self.change)]);
        if self.follow {
            print_as_they_come(&remote, &query, self.since.unwrap_or(Moment::Ago(LEAD_IN))).await?;
        } else {
            let bounds = [("since", self.since), ("until", self.until)];
            query.extend(bounds.map(|(bound, moment)| (bound, moment.map(|moment| moment.told()))));
            let table = |events: Vec<Event>| output::table(COLUMNS, events.iter().map(Event::row));
            remote.show_list(remote.list("events", &query).await?, "events", table)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn print_as_they_come(remote: &Remote, query: &Query, since: Moment) -> Result<()> {
    // The stream has no way to say which spokes are lost already.
    let probe = [query.clone(), vec![("since", Some(since.told())), ("limit", Some("1".into()))]].concat();
    remote::warn_if_partial(&remote.get::<Page<IgnoredAny>>(&["events"], &probe).await?.coverage);

    let mut widths = [24, 10, 36, 36, 0];
    if remote.output == Format::Table {
        output::print(&line(COLUMNS.map(Cell::from), &mut widths))?;
    }
    let print = |event: Value| match remote.output {
        Format::Table => output::print(&line(remote::read::<Event>(event)?.row(), &mut widths)),
        Format::Json => output::print(&output::inert_json(&format!("{event}\n"))),
        Format::Yaml => output::print(&format!("---\n{}", serde_saphyr::to_string(&event)?)),
    };
    match follow(remote, query, since.told(), print).await? {}
}

/// Later rows are not known yet, so a column widens when a row needs it to.
fn line(row: [Cell; 5], widths: &mut [usize; 5]) -> String {
    let cells = row.iter().zip(widths).map(|(Cell(tone, text), width)| {
        let text = if text.is_empty() { "-" } else { text };
        let length = output::plain(text).chars().count();
        *width = length.max(*width);
        tone.paint(text) + &" ".repeat(*width + 3 - length)
    });
    format!("{}\n", cells.collect::<String>().trim_end())
}

/// Read loosely, so that a sort of change from a newer server still prints.
#[derive(Deserialize)]
struct Event {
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
}

impl Event {
    fn row(&self) -> [Cell; 5] {
        let object = self.kind.map(|kind| {
            let short = if kind == Kind::NodePool { "np" } else { "hc" };
            format!("{short} {}/{}", maybe(self.namespace.as_ref()), maybe(self.name.as_ref()))
        });
        let cause = self.type_.as_ref().filter(|_| self.change != "condition");
        let why = [cause, self.reason.as_ref(), self.message.as_ref()].into_iter().flatten();
        let why: Vec<_> = why.filter(|part| !part.is_empty()).map(|part| output::clipped(part)).collect();
        let time = format!("{:.3}", jiff::Timestamp::from(self.time));
        [time.into(), maybe(self.spoke.as_ref()).into(), maybe(object).into(), self.what(), why.join(": ").into()]
    }

    fn what(&self) -> Cell {
        let subject = self.type_.as_ref().filter(|_| self.change == "condition").unwrap_or(&self.change);
        let tone = match (self.change.as_str(), self.to.as_deref().unwrap_or_default()) {
            ("health", health) => health.parse::<Health>().map_or(Tone::Plain, Tone::from),
            ("spoke", "lost") => Tone::Bad,
            ("gap", _) => Tone::Warning,
            _ => Tone::Plain,
        };
        match [&self.from, &self.to].map(|side| side.as_deref()) {
            [Some(from), _] if self.change == "gap" => Cell(tone, format!("gap since {from}")),
            [None, None] => Cell(tone, subject.clone()),
            [from, to] => Cell(tone, format!("{subject} {}->{}", from.unwrap_or("none"), to.unwrap_or("none"))),
        }
    }
}
