//! Reports as text that can be sent on as it is.

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::figures::{duration, percent, time};
use crate::{
    cli::{
        incidents,
        output::{self, Cell, Tone},
        remote,
        tables::or_empty,
    },
    document::GroupKey,
    document::report::{
        AvailabilityDoc, AvailabilityTotalsDoc, OperationDoc, OperationSummaryDoc, OutageDoc,
        OutageSummaryDoc, Report,
    },
    model::{InternedString, SpokeName},
    report::{Topic, operations::Outcome},
};

const NAME_COLUMNS: [&str; 3] = ["SPOKE", "NAMESPACE", "NAME"];

pub fn text(topic: Topic, keys: &[String], report: Value) -> Result<String> {
    match (topic, keys.is_empty()) {
        (Topic::Availability, _) => framed("Availability", report, |rows, totals| {
            availability(keys, rows, totals)
        }),
        (Topic::Outages, true) => framed("Outages", report, |rows: &[OutageDoc], totals| {
            outages(rows) + &outage_totals(totals)
        }),
        (Topic::Outages, false) => framed("Outages", report, |rows, totals| {
            outage_groups(keys, rows) + &outage_totals(totals)
        }),
        (Topic::Operations, true) => framed("Operations", report, |rows, totals: &Vec<_>| {
            operations(rows) + "\n" + &operation_groups(&[], totals)
        }),
        (Topic::Operations, false) => framed("Operations", report, |rows, totals: &Vec<_>| {
            operation_groups(keys, rows) + "\n" + &operation_groups(&[], totals)
        }),
    }
}

/// A heading, the tables, and the warnings, which must not be lost when stdout alone is sent on.
fn framed<T: DeserializeOwned, U: DeserializeOwned>(
    title: &str,
    report: Value,
    tables: impl FnOnce(&[T], &U) -> String,
) -> Result<String> {
    let Report {
        items,
        since,
        until,
        totals,
        coverage,
        ..
    } = remote::read(report)?;
    let body = totals
        .filter(|_| !items.is_empty())
        .map_or_else(|| "None found.\n".into(), |totals| tables(&items, &totals));
    let notes = coverage
        .missing_data()
        .into_iter()
        .chain(coverage.warnings.iter().cloned());
    let notes: String = notes
        .map(|note| format!("\nNote: {}\n", Tone::Warning.paint(&note)))
        .collect();
    Ok(format!(
        "{title} from {} to {}\n\n{body}{notes}",
        time(since),
        time(until)
    ))
}

fn availability(
    keys: &[String],
    rows: &[AvailabilityDoc],
    totals: &AvailabilityTotalsDoc,
) -> String {
    let has_unattributed = totals.all.unattributed_seconds > 0.0;
    let figures = |row: &AvailabilityDoc| {
        let tone = if row.budget_left_seconds < 0.0 {
            Tone::Bad
        } else {
            Tone::Plain
        };
        let by_owner = [row.operator_seconds, row.cloud_seconds, row.user_seconds];
        let downtime = row.unavailable_seconds - row.silenced_seconds.unwrap_or(0.0);
        let unattributed = has_unattributed.then_some(Some(row.unattributed_seconds));
        let times = [Some(downtime)]
            .into_iter()
            .chain(by_owner)
            .chain(unattributed)
            .chain([row.silenced_seconds]);
        let times = times.map(|seconds| or_empty(seconds.map(duration)));
        let budget = row
            .ratio_without_silenced
            .map(|_| duration(row.budget_left_seconds));
        let last = [
            Cell(tone, or_empty(budget)),
            percent(row.coverage, 1).into(),
        ];
        [Cell(tone, percent(row.ratio_without_silenced, 3))]
            .into_iter()
            .chain(times.map(Cell::from))
            .chain(last)
            .collect::<Vec<_>>()
    };
    let names = |row: &AvailabilityDoc| {
        if keys.is_empty() {
            [
                or_empty(row.spoke.as_ref()),
                or_empty(row.namespace.as_ref()),
                or_empty(row.name.as_ref()),
            ]
            .map(Cell::from)
            .into()
        } else {
            values(keys, row.key.as_ref())
                .chain([row.clusters.into()])
                .collect::<Vec<_>>()
        }
    };
    let first = if keys.is_empty() {
        NAME_COLUMNS.map(String::from).into()
    } else {
        header(keys, &["CLUSTERS"])
    };
    let count = if keys.is_empty() {
        format!("clusters: {}", totals.all.clusters)
    } else {
        totals.all.clusters.to_string()
    };
    let total = ["TOTAL".into()]
        .into_iter()
        .chain(std::iter::repeat_n(String::new(), first.len() - 2))
        .chain([count])
        .map(Cell::from);
    let rows = rows
        .iter()
        .map(|row| (names(row), row))
        .chain([(total.collect(), &totals.all)]);
    let mut columns = vec!["AVAILABILITY", "DOWNTIME", "OPERATOR", "CLOUD", "USER"];
    if has_unattributed {
        columns.push("UNATTRIBUTED");
    }
    columns.extend(["SILENCED", "BUDGET-LEFT", "COVERAGE"]);
    let table = output::table(
        header(&first, &columns),
        rows.map(|(names, row)| names.into_iter().chain(figures(row)).collect::<Vec<_>>()),
    );
    let objective = (totals.objective * 1e9).round() / 1e7;
    format!(
        "{table}\nThe objective is {objective}%. Silenced time is left out of availability, downtime and the budget.\n"
    )
}

fn outages(rows: &[OutageDoc]) -> String {
    let row = |outage: &OutageDoc| {
        let causes = outage.causes.iter().map(|cause| {
            let words = [&cause.type_, &cause.reason]
                .into_iter()
                .flatten()
                .map(InternedString::as_str)
                .collect::<Vec<_>>()
                .join(" ");
            let blame = cause
                .code
                .as_deref()
                .into_iter()
                .chain(cause.owner.map(|owner| owner.as_str()))
                .collect::<Vec<_>>()
                .join(", ");
            let blame = if blame.is_empty() {
                blame
            } else {
                format!(" ({blame})")
            };
            format!(
                "{}{blame} {}",
                if words.is_empty() {
                    "not recorded"
                } else {
                    &words
                },
                duration(cause.seconds)
            )
        });
        let ended = outage.ended_by.map_or(
            if outage.end.is_some() {
                "cut off"
            } else {
                "ongoing"
            },
            |ended| ended.as_str(),
        );
        let silenced = or_empty(
            outage
                .silenced_seconds
                .filter(|&seconds| seconds > 0.0)
                .map(duration),
        );
        let cells = [
            time(outage.start),
            duration(outage.seconds),
            ended.into(),
            silenced,
            or_empty(outage.incident.as_ref()),
        ];
        named(
            &outage.spoke,
            &outage.namespace,
            &outage.name,
            cells
                .into_iter()
                .chain([causes.collect::<Vec<_>>().join("; ")])
                .map(Cell::from),
        )
    };
    output::table(
        header(
            &NAME_COLUMNS,
            &["START", "DURATION", "END", "SILENCED", "INCIDENT", "CAUSES"],
        ),
        rows.iter().map(row),
    )
}

fn outage_groups(keys: &[String], rows: &[OutageSummaryDoc]) -> String {
    let row = |group: &OutageSummaryDoc| {
        let times = [group.seconds, group.silenced_seconds, group.longest_seconds]
            .map(|seconds| Cell::from(duration(seconds)));
        values(keys, group.key.as_ref())
            .chain([group.outages, group.clusters].map(Cell::from))
            .chain(times)
            .collect::<Vec<_>>()
    };
    output::table(
        header(
            keys,
            &["OUTAGES", "CLUSTERS", "DURATION", "SILENCED", "LONGEST"],
        ),
        rows.iter().map(row),
    )
}

fn outage_totals(totals: &OutageSummaryDoc) -> String {
    let all = duration(totals.seconds);
    let silenced = duration(totals.silenced_seconds);
    let longest = duration(totals.longest_seconds);
    format!(
        "\nOutages: {}. Clusters: {}. Duration: {all}, of which {silenced} silenced. Longest: {longest}.\n",
        totals.outages, totals.clusters
    )
}

fn operations(rows: &[OperationDoc]) -> String {
    let row = |operation: &OperationDoc| {
        let tone = if matches!(operation.outcome, Some(Outcome::Failed | Outcome::Stuck)) {
            Tone::Bad
        } else {
            Tone::Plain
        };
        let cells = [
            operation.operation.to_string(),
            or_empty(operation.from.as_ref()),
            or_empty(operation.to.as_ref()),
            time(operation.start),
            or_empty(operation.seconds.map(duration)),
        ];
        let last = [
            Cell(
                tone,
                operation
                    .outcome
                    .map_or("in progress", Outcome::as_str)
                    .into(),
            ),
            or_empty(operation.cause.as_ref().map(incidents::cause)).into(),
        ];
        named(
            &operation.spoke,
            &operation.namespace,
            &operation.name,
            cells.into_iter().map(Cell::from).chain(last),
        )
    };
    output::table(
        header(
            &NAME_COLUMNS,
            &[
                "OPERATION",
                "FROM",
                "TO",
                "START",
                "TOOK",
                "OUTCOME",
                "CAUSE",
            ],
        ),
        rows.iter().map(row),
    )
}

fn operation_groups(keys: &[String], rows: &[OperationSummaryDoc]) -> String {
    let row = |group: &OperationSummaryDoc| {
        let counts = [
            group.total,
            group.succeeded,
            group.failed,
            group.stuck,
            group.cancelled,
            group.in_progress,
        ]
        .map(|count| count.to_string());
        let times = [group.p50_seconds, group.p95_seconds, group.p99_seconds]
            .map(|seconds| or_empty(seconds.map(duration)));
        let cells = [group.operation.to_string()]
            .into_iter()
            .chain(counts)
            .chain([percent(group.success_rate, 1)])
            .chain(times);
        values(keys, group.key.as_ref())
            .chain(cells.map(Cell::from))
            .collect::<Vec<_>>()
    };
    let columns = [
        "OPERATION",
        "TOTAL",
        "SUCCEEDED",
        "FAILED",
        "STUCK",
        "CANCELLED",
        "IN-PROGRESS",
        "SUCCESS-RATE",
        "P50",
        "P95",
        "P99",
    ];
    output::table(header(keys, &columns), rows.iter().map(row))
}

fn header(first: &[impl AsRef<str>], others: &[&str]) -> Vec<String> {
    first
        .iter()
        .map(AsRef::as_ref)
        .chain(others.iter().copied())
        .map(str::to_uppercase)
        .collect()
}

fn named(
    spoke: &SpokeName,
    namespace: &InternedString,
    name: &InternedString,
    others: impl Iterator<Item = Cell>,
) -> Vec<Cell> {
    [Cell::from(spoke), namespace.into(), name.into()]
        .into_iter()
        .chain(others)
        .collect()
}

fn values<'a>(keys: &'a [String], key: Option<&'a GroupKey>) -> impl Iterator<Item = Cell> {
    let value = move |name: &String| key?.get(name).filter(|value| !value.is_empty());
    keys.iter()
        .map(move |name| Cell::from(value(name).unwrap_or("<none>")))
}
