//! `fleetwatch rollouts`.

use std::{process::ExitCode, time::Duration};

use anyhow::{Result, anyhow};
use clap::Args;
use serde_json::Value;

use super::{
    describe::{terms_and_values, titled},
    filters::{self, FilterFlags},
    incidents,
    output::{self, Cell, Tone},
    query::Query,
    remote::{self, RemoteFlags},
    tables::{self, or_empty},
};
use crate::{
    document::{RolloutCauseDoc, RolloutDetailDoc, RolloutDoc, UpgradeCountsDoc, UpgradeDoc},
    index::ObjectFilter,
    model::{AttributeKey, Kind, RolloutKind, Time, UpgradeState, parse_duration},
};

const COUNT_COLUMNS: [&str; 8] = [
    "TARGETED",
    "IN-PROGRESS",
    "SOAKING",
    "DONE",
    "FAILED",
    "REFUSED",
    "NOT-JUDGED",
    "ROLLED-BACK",
];
const MAX_OBJECT_ROWS: usize = 20;

#[derive(Args)]
pub struct RolloutsCommand {
    /// Show the rollout of this version or digest in full
    #[arg(value_name = "VERSION", conflicts_with = "targetVersion")]
    rollout: Option<String>,
    /// hostedcluster (hc), nodepool (np) or operator [default: all three, or hc with a VERSION]
    #[arg(long, value_parser = rollout_kind)]
    kind: Option<RolloutKind>,
    /// Count each rollout's objects by these keys, as in region,size
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    by: Vec<AttributeKey>,
    /// How long an object must have run its version to be done
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = parse_duration)]
    soak: Duration,
    #[command(flatten)]
    remote: RemoteFlags,
    #[command(flatten)]
    filters: FilterFlags,
}

fn rollout_kind(text: &str) -> Result<RolloutKind> {
    match filters::object_kind(text) {
        Ok(Kind::HostedCluster) => Ok(RolloutKind::HostedCluster),
        Ok(Kind::NodePool) => Ok(RolloutKind::NodePool),
        Err(_) if text.eq_ignore_ascii_case("operator") => Ok(RolloutKind::Operator),
        Err(_) => Err(anyhow!("use hostedcluster (hc), nodepool (np) or operator")),
    }
}

impl RolloutsCommand {
    pub async fn run(self) -> Result<ExitCode> {
        let remote = self.remote.connect()?;
        let by: Vec<_> = self.by.iter().map(ToString::to_string).collect();
        let filter = ObjectFilter::from(self.filters);
        let implied_kind = filter.implied_kind(&self.by).map(|_| RolloutKind::NodePool);
        let query = Query::from(&filter)
            .with_optional("kind", self.kind.or(implied_kind))
            .by(&self.by)
            .with("soak", humantime::format_duration(self.soak));
        match &self.rollout {
            Some(version) => {
                let document: Value = remote.get(&["rollouts", version], &query).await?;
                let detail: RolloutDetailDoc = remote::read(document.clone())?;
                remote.output.print(&document, |_| describe(&detail, &by))?;
                remote::warn_if_partial(&detail.coverage);
            }
            None => remote.show_list(remote.list("rollouts", query).await?, "rollouts", |all| {
                if by.is_empty() {
                    table(&all)
                } else {
                    group_table(&all, &by, true)
                }
            })?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// As in "12 of 50 done, 30 soaking, 8 in progress".
pub fn progress(counts: &UpgradeCountsDoc) -> String {
    let others = [
        (counts.soaking, "soaking"),
        (counts.in_progress, "in progress"),
        (counts.failed, "failed"),
        (counts.inconclusive, "inconclusive"),
        (counts.unknown, "unknown"),
    ];
    let others = others
        .into_iter()
        .filter(|&(count, _)| count > 0)
        .map(|(count, state)| format!(", {count} {state}"));
    format!(
        "{} of {} done{}",
        counts.done,
        counts.targeted,
        others.collect::<String>()
    )
}

fn count_cells(counts: &UpgradeCountsDoc) -> [Cell; COUNT_COLUMNS.len()] {
    let toned = |tone, count: u64| {
        Cell(
            if count > 0 { tone } else { Tone::Plain },
            count.to_string(),
        )
    };
    [
        Cell::from(counts.targeted),
        toned(Tone::Busy, counts.in_progress),
        toned(Tone::Busy, counts.soaking),
        Cell::from(counts.done),
        toned(Tone::Bad, counts.failed),
        toned(Tone::Bad, counts.refused),
        toned(Tone::Warning, counts.inconclusive + counts.unknown),
        toned(Tone::Warning, counts.rolled_back),
    ]
}

fn percent(rate: Option<f64>) -> String {
    or_empty(rate.map(|rate| format!("{:.1}%", rate * 100.0)))
}

fn duration(seconds: Option<u32>) -> String {
    or_empty(seconds.map(|seconds| output::age(Duration::from_secs(seconds.into()))))
}

fn table(rollouts: &[RolloutDoc]) -> String {
    let rows = rollouts.iter().map(|rollout| {
        let rates = [rollout.failure_rate, rollout.untouched.failure_rate].map(percent);
        let times = [
            duration(rollout.median_seconds),
            duration(rollout.p95_seconds),
            or_empty(rollout.since.map(tables::age)),
        ];
        let names = [
            Cell::from(rollout.kind),
            Cell::from(&rollout.target_version),
        ];
        names
            .into_iter()
            .chain(count_cells(&rollout.counts))
            .chain(rates.into_iter().chain(times).map(Cell::from))
            .collect::<Vec<_>>()
    });
    let last = ["FAILURE-RATE", "UNTOUCHED", "MEDIAN", "P95", "AGE"];
    output::table(
        ["KIND", "VERSION"]
            .into_iter()
            .chain(COUNT_COLUMNS)
            .chain(last),
        rows,
    )
}

fn group_table(rollouts: &[RolloutDoc], by: &[String], names_rollouts: bool) -> String {
    let skipped = if names_rollouts { 0 } else { 2 };
    let rows = rollouts.iter().flat_map(|rollout| {
        let groups = rollout.groups.iter().flatten();
        let mut groups: Vec<_> = groups
            .map(|group| {
                (
                    by.iter()
                        .map(|key| group.key.get(key).unwrap_or_default())
                        .collect::<Vec<_>>(),
                    &group.counts,
                )
            })
            .collect();
        groups.sort_by(|(a, _), (b, _)| alphanumeric_sort::compare_str(a.join("\0"), b.join("\0")));
        groups.into_iter().map(|(values, counts)| {
            let values = values
                .into_iter()
                .map(|value| Cell::from(if value.is_empty() { "<none>" } else { value }));
            let names = [
                Cell::from(rollout.kind),
                Cell::from(&rollout.target_version),
            ];
            names
                .into_iter()
                .skip(skipped)
                .chain(values)
                .chain(count_cells(counts))
                .collect::<Vec<_>>()
        })
    });
    let header = ["KIND", "VERSION"]
        .into_iter()
        .skip(skipped)
        .chain(by.iter().map(String::as_str))
        .chain(COUNT_COLUMNS);
    output::table(header.map(str::to_uppercase), rows)
}

fn describe(
    RolloutDetailDoc {
        rollout, objects, ..
    }: &RolloutDetailDoc,
    by: &[String],
) -> String {
    let RolloutDoc {
        counts, untouched, ..
    } = rollout;
    let rate = percent(rollout.failure_rate);
    let others = percent(untouched.failure_rate);
    let against = format!(
        ", against {others} ({} of {}) of the untouched",
        untouched.failed, untouched.total
    );
    let failed = format!(
        "{rate} ({} of {}){}",
        counts.failed,
        counts.targeted,
        if untouched.total > 0 { &against } else { "" }
    );
    let durations = format!(
        "median {}, p95 {}",
        duration(rollout.median_seconds),
        duration(rollout.p95_seconds)
    );
    let shared: Vec<_> = rollout
        .shared
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    let lines = [
        ("Version", Cell::from(&rollout.target_version)),
        ("Kind", rollout.kind.into()),
        (
            "Since",
            or_empty(
                rollout
                    .since
                    .map(|since| format!("{since}, {} ago", tables::age(since))),
            )
            .into(),
        ),
        ("Spokes", rollout.spokes.into()),
        ("Progress", progress(counts).into()),
        (
            "Failed",
            Cell(
                if counts.failed > 0 {
                    Tone::Bad
                } else {
                    Tone::Plain
                },
                or_empty(rollout.failure_rate.map(|_| failed)),
            ),
        ),
        (
            "Rolled back",
            or_empty(Some(counts.rolled_back).filter(|&count| count > 0)).into(),
        ),
        (
            "Duration",
            or_empty(rollout.median_seconds.map(|_| durations)).into(),
        ),
        ("Shared", shared.join(", ").into()),
    ];
    let cause = |RolloutCauseDoc {
                     failure,
                     cause,
                     count,
                     incident,
                 }: &RolloutCauseDoc| {
        let owner = cause.as_ref().and_then(|cause| cause.owner);
        let cause = cause.as_ref().map(incidents::cause);
        [
            count.to_string(),
            failure.to_string(),
            or_empty(cause),
            or_empty(owner),
            or_empty(incident.as_ref()),
        ]
        .map(Cell::from)
    };
    let causes = output::table(
        ["COUNT", "FAILURE", "CAUSE", "OWNER", "INCIDENT"],
        rollout.causes.iter().map(cause),
    );
    let mut listed = output::table(
        [
            "SPOKE",
            "NAMESPACE",
            "NAME",
            "STATE",
            "STARTED",
            "COMPLETED",
            "CAUSE",
        ],
        objects.iter().take(MAX_OBJECT_ROWS).map(object),
    );
    if objects.len() > MAX_OBJECT_ROWS {
        listed += "and more; see -o json\n";
    }
    let unless = |is_empty: bool, body: String| if is_empty { String::new() } else { body };
    let sections = [
        ("Causes", unless(rollout.causes.is_empty(), causes)),
        (
            "Progress",
            unless(
                by.is_empty(),
                group_table(std::slice::from_ref(rollout), by, false),
            ),
        ),
        ("To look at", unless(objects.is_empty(), listed)),
    ];
    terms_and_values(lines) + &titled(&sections)
}

fn object(upgrade: &UpgradeDoc) -> [Cell; 7] {
    let state = match (upgrade.state, upgrade.failure) {
        (state, Some(failure)) => Cell(Tone::Bad, format!("{state},{failure}")),
        (state, _) if upgrade.paused => Cell(Tone::Warning, format!("{state},paused")),
        (state @ UpgradeState::Done, _) => {
            Cell(Tone::Warning, format!("{state},{}", upgrade.health))
        }
        (state @ (UpgradeState::InProgress | UpgradeState::Soaking), _) => {
            Cell(Tone::Busy, state.to_string())
        }
        (state, _) => Cell(Tone::Warning, state.to_string()),
    };
    let ago = |time: Option<Time>| or_empty(time.map(|time| tables::age(time) + " ago"));
    let cause = or_empty(upgrade.cause.as_ref().map(incidents::cause));
    [
        (&upgrade.spoke).into(),
        (&upgrade.namespace).into(),
        (&upgrade.name).into(),
        state,
        ago(upgrade.started).into(),
        ago(upgrade.completed).into(),
        cause.into(),
    ]
}
