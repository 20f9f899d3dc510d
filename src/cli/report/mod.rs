//! `fleetwatch report`.

mod figures;
mod tables;

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
};

use anyhow::Result;
use clap::{Args, Subcommand, ValueEnum};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    examples,
    filters::{FilterFlags, object_kind},
    output::{self, OutputFormat},
    query::Query,
    remote::{self, ServerFlags},
};
use crate::{
    document::{
        report::{self, AvailabilityDoc, OperationItem, OutageItem, Report},
        table::{CsvWriter, Row},
    },
    index::ObjectFilter,
    model::{AttributeKey, Kind, TimeBound},
    report::Topic,
};

#[derive(Subcommand)]
pub enum ReportCommand {
    /// Availability against an objective, with downtime by owner
    #[command(after_help = examples(&["report availability --month 2026-03 --by label:customer", "report availability --since 7d --top 10", "report availability --month 2026-03 -l customer=acme -o csv"]))]
    Availability {
        /// The availability that is promised, in percent
        #[arg(long, value_name = "PERCENT", default_value = "99.95")]
        objective: String,
        #[command(flatten)]
        flags: Box<ReportFlags>,
    },
    /// Each time that a cluster was unavailable, with its causes
    #[command(after_help = examples(&["report outages --month 2026-03 -l customer=acme", "report outages --since 7d --by spoke"]))]
    Outages(Box<ReportFlags>),
    /// Installs, upgrades and deletions: how many succeeded, and how long they took
    #[command(after_help = examples(&["report operations --month 2026-03 --by region", "report operations --since 1d --kind np"]))]
    Operations {
        /// hostedcluster (hc) or nodepool (np) [default: clusters, unless a key is for pools]
        #[arg(long, value_parser = object_kind)]
        kind: Option<Kind>,
        #[command(flatten)]
        flags: Box<ReportFlags>,
    },
}

#[derive(Args)]
pub struct ReportFlags {
    /// A calendar month, in UTC
    #[arg(long, value_name = "YYYY-MM", conflicts_with_all = ["since", "until"])]
    month: Option<String>,
    /// The start of the range: RFC 3339, a date (UTC), or an age such as 7d [default: 30d before its end]
    #[arg(long, value_name = "TIME")]
    since: Option<TimeBound>,
    /// Its end, which is not in it [default: now]
    #[arg(long, value_name = "TIME")]
    until: Option<TimeBound>,
    /// Sum up by these keys as they were at the time, as in label:customer or region,version
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    by: Vec<AttributeKey>,
    /// A field of -o json or a key, worst first; FIELD:asc and FIELD:desc choose the direction
    #[arg(long, value_name = "FIELD", allow_hyphen_values = true)]
    sort_by: Option<String>,
    /// Only this many rows, the worst unless --sort-by says otherwise
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// How to print the result
    #[arg(long, short, value_name = "FORMAT", default_value = "table")]
    output: ReportFormat,
    #[command(flatten)]
    server: ServerFlags,
    #[command(flatten)]
    filters: FilterFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum ReportFormat {
    Table,
    Json,
    Yaml,
    Csv,
}

impl ReportCommand {
    pub async fn run(self) -> Result<ExitCode> {
        match self {
            Self::Availability { objective, flags } => {
                let add = |query: Query, _: Option<Kind>| {
                    query.with("objective", objective).with("totals", true)
                };
                flags.run(Topic::Availability, add).await
            }
            Self::Outages(flags) => flags.run(Topic::Outages, |query, _| query).await,
            Self::Operations { kind, flags } => {
                let add = |query: Query, implied| query.with_optional("kind", kind.or(implied));
                flags.run(Topic::Operations, add).await
            }
        }
    }
}

impl ReportFlags {
    /// `add` adds the topic's own parameters. It is given the kind that the keys imply.
    async fn run(
        self,
        topic: Topic,
        add: impl FnOnce(Query, Option<Kind>) -> Query,
    ) -> Result<ExitCode> {
        let mut keys = Vec::new();
        for key in self.by.iter().map(ToString::to_string) {
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        let filter = ObjectFilter::from(self.filters);
        let query = Query::from(&filter)
            .with_optional("month", self.month)
            .with_optional("since", self.since)
            .with_optional("until", self.until)
            .by(&self.by)
            .with_optional("sortBy", self.sort_by)
            .with_optional("top", self.top);
        let query = add(query, filter.implied_kind(&self.by));
        let remote = self.server.connect()?;
        let report: Report<Value, Value> = remote.all_pages(topic.as_str(), query).await?;
        let coverage = report.coverage.clone();
        match self.output {
            ReportFormat::Json => OutputFormat::Json.print(&report, |_| String::new())?,
            ReportFormat::Yaml => OutputFormat::Yaml.print(&report, |_| String::new())?,
            ReportFormat::Csv => output::print(&csv(topic, keys, report.items)?)?,
            ReportFormat::Table => {
                output::print(&tables::text(topic, &keys, serde_json::to_value(report)?)?)?;
            }
        }
        // A table has the warnings under it, and a terminal need not show them twice.
        if !(matches!(self.output, ReportFormat::Table) && io::stdout().is_terminal()) {
            remote::warn_if_partial(&coverage);
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn csv(topic: Topic, keys: Vec<String>, items: Vec<Value>) -> Result<String> {
    fn write<T: Row + DeserializeOwned>(columns: &[String], items: Vec<Value>) -> Result<String> {
        let items: Vec<T> = serde_json::from_value(items.into())?;
        let mut writer = CsvWriter::default();
        writer.header(columns)?;
        writer.rows(columns, items.into_iter())?;
        Ok(writer.take())
    }
    let columns = report::columns(topic, keys);
    match topic {
        Topic::Availability => write::<AvailabilityDoc>(&columns, items),
        Topic::Outages => write::<OutageItem>(&columns, items),
        Topic::Operations => write::<OperationItem>(&columns, items),
    }
}
