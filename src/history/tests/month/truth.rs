//! What the reports must say, counted step by step from the script alone. Each is a list of rows as the API has them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{
    copy::name,
    script::{CAUSES, CLUSTERS, Cluster, Ending, Script},
};
use crate::testing::at;

/// One cluster during the part of one step that is in the range.
#[derive(Clone, Copy)]
struct Period<'a> {
    start: u64,
    end: u64,
    is_observed: bool,
    cluster: Option<&'a Cluster>,
}

pub struct Truth<'a> {
    pub script: &'a Script,
    pub since: u64,
    pub until: u64,
}

impl<'a> Truth<'a> {
    /// While nobody watches, a cluster counts as it was last seen. If it was absent then, it counts from its creation.
    fn periods(&self, number: usize) -> Vec<Period<'a>> {
        let steps = &self.script.steps[..self
            .script
            .steps
            .partition_point(|step| step.start < self.until)];
        let mut periods = Vec::new();
        let mut last_seen = None;
        for (position, step) in steps.iter().enumerate() {
            let is_observed = step.is_observed(number);
            if is_observed {
                last_seen = step.clusters[number].as_ref();
            }
            let next_seen = || {
                steps[position..]
                    .iter()
                    .find(|step| step.is_observed(number))?
                    .clusters[number]
                    .as_ref()
            };
            let cluster =
                last_seen.or_else(|| next_seen().filter(|next| next.created <= step.start));
            periods.push(Period {
                start: step.start.max(self.since),
                end: step.end.min(self.until),
                is_observed,
                cluster,
            });
        }
        periods.retain(|period| period.start < period.end);
        periods
    }

    /// One row for each value of `key`.
    pub fn availability(&self, key: impl Fn(usize, &Cluster) -> String) -> Vec<Value> {
        let mut rows = BTreeMap::<String, (BTreeSet<usize>, BTreeMap<&str, u64>)>::new();
        for (number, period) in (0..CLUSTERS).flat_map(|number| {
            self.periods(number)
                .into_iter()
                .map(move |period| (number, period))
        }) {
            let Some(cluster) = period.cluster else {
                continue;
            };
            let (members, seconds) = rows.entry(key(number, cluster)).or_default();
            members.insert(number);
            let counted = match (
                cluster.is_available().filter(|_| period.is_observed),
                cluster.fault,
            ) {
                (Some(true), _) => vec!["present", "available"],
                (Some(false), _) if cluster.is_silenced => {
                    vec!["present", "unavailable", "silenced"]
                }
                (Some(false), Some(fault)) => vec!["present", "unavailable", CAUSES[fault].1],
                _ => vec!["present"],
            };
            for field in counted {
                *seconds.entry(field).or_default() += period.end - period.start;
            }
        }
        let row = |(members, seconds): (BTreeSet<usize>, BTreeMap<&str, u64>)| {
            let of = |field: &str| seconds.get(field).copied().unwrap_or_default() as f64;
            let all = (self.until - self.since) as f64 * members.len() as f64;
            let observed = of("available") + of("unavailable");
            let mut row = json!({
                "clusters": members.len(),
                "unobservedSeconds": all - observed,
                "absentSeconds": all - of("present"),
                "coverage": observed / of("present"),
                "ratio": (observed > 0.0).then(|| of("available") / observed),
            });
            for field in [
                "available",
                "unavailable",
                "silenced",
                "operator",
                "cloud",
                "user",
                "unattributed",
            ] {
                row[format!("{field}Seconds")] = of(field).into();
            }
            row
        };
        rows.into_values().map(row).collect()
    }

    /// `with_last_seen` puts first, for no time at all, what was last seen before a range that begins unobserved.
    fn observed(&self, number: usize, with_last_seen: bool) -> Vec<Period<'a>> {
        let periods = self.periods(number);
        let last_seen = periods
            .first()
            .filter(|first| with_last_seen && !first.is_observed);
        let last_seen = last_seen.map(|&first| Period {
            end: first.start,
            ..first
        });
        last_seen
            .into_iter()
            .chain(periods.into_iter().filter(|period| period.is_observed))
            .collect()
    }

    /// Each run of observed periods that have the same `key`, and the observed period after it.
    fn rows<K: PartialEq>(
        &self,
        with_last_seen: bool,
        key: impl Fn(&Cluster) -> Option<K>,
        row: impl Fn(K, &[Period], Option<&Period>) -> Value,
    ) -> Vec<Value> {
        let key = |period: &Period| period.cluster.and_then(&key);
        let mut rows = Vec::new();
        for number in 0..CLUSTERS {
            let observed = self.observed(number, with_last_seen);
            let mut runs = observed.chunk_by(|a, b| key(a) == key(b)).peekable();
            while let Some(run) = runs.next() {
                let Some(key) = key(&run[0]) else { continue };
                let mut row = row(key, run, runs.peek().map(|next| &next[0]));
                row["name"] = name(number).into();
                rows.push(row);
            }
        }
        rows
    }

    pub fn outages(&self) -> Vec<Value> {
        let outage =
            |cluster: &Cluster| (cluster.is_available() == Some(false)).then_some(cluster.since);
        self.rows(false, outage, |_, run, next| {
            let mut by_cause = BTreeMap::<_, f64>::new();
let mut silenced = 0.0;
let end = run[run.len() - 1].end;
            for (cluster, seconds) in run.iter().map(|period| (period.cluster.unwrap(), (period.end - period.start) as f64)) {
                *by_cause.entry(CAUSES[cluster.fault.unwrap()]).or_default() += seconds;
                silenced += if cluster.is_silenced { seconds } else { 0.0 };
            }
            let has_recovered = |next: &Period| next.cluster.is_some_and(|cluster| cluster.deleted.is_none());
            let cause = |(&(type_, owner), seconds)| json!([type_, owner, seconds]);
            let seconds: f64 = by_cause.values().sum();
            json!({
                "start": at(run[0].start),
                "end": at(end),
                "seconds": seconds,
                "endedBy": next.filter(|next| next.start == end).map(|next| if has_recovered(next) { "recovered" } else { "deleted" }),
                "silenced": silenced == seconds,
                "silencedSeconds": silenced,
                "causes": by_cause.iter().map(cause).collect::<Vec<_>>(),
            })
        })
    }

    pub fn operations(&self, with_last_seen: bool) -> Vec<Value> {
        self.rows(
            with_last_seen,
            |cluster| cluster.operation,
            |operation, run, next| {
                let operation = &self.script.operations[operation];
let last = run[run.len() - 1];
                let minutes_allowed = BTreeMap::from([("provision", 45), ("upgrade", 180), ("delete", 60)])[operation.kind];
                let is_overdue = last.end - operation.start >= minutes_allowed * 60;
                let outcome = match next.map(|_| operation.ending) {
                    None => is_overdue.then_some("stuck"),
                    Some(Ending::Completed) => Some("succeeded"),
                    Some(Ending::Abandoned) if !is_overdue && last.cluster.unwrap().fault.is_none() => Some("cancelled"),
                    Some(Ending::Abandoned | Ending::RolledBack) => Some("failed"),
                };
                let [from, to] = [operation.from, operation.to].map(|patch| patch.map(|patch| format!("4.19.{patch}")));
                json!({
                    "operation": operation.kind,
                    "from": from,
                    "to": to,
                    "start": at(operation.start),
                    "end": next.map(|next| at(next.start)),
                    "seconds": next.filter(|next| next.start == last.end).map(|next| (next.start - operation.start) as f64),
                    "outcome": outcome,
                })
            },
        )
    }
}

/// A cluster's name, health, fault, customer, target version and silence.
pub fn describe(number: usize, cluster: &Cluster) -> Value {
    let health = match (cluster.deleted, cluster.is_available()) {
        (Some(_), _) => "deleting",
        (_, None) => "provisioning",
        (_, Some(false)) => "unavailable",
        (_, Some(true)) if cluster.operation.is_some() => "progressing",
        (_, Some(true)) => "healthy",
    };
    let fault = cluster.fault.map(|fault| {
        if health == "provisioning" {
            "ValidOIDCConfiguration"
        } else {
            CAUSES[fault].0
        }
    });
    let customer = format!("customer-{}", cluster.customer);
    let target = format!("4.19.{}", cluster.target);
    json!([
        name(number),
        health,
        fault,
        customer,
        target,
        cluster.is_silenced
    ])
}
