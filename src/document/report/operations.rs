use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{key, seconds};
use crate::{
    document::IncidentCauseDoc,
    model::{AttributeKey, InternedString, Kind, Operation, SpokeName, Time, percentile},
    report::operations::{OperationRecord, Outcome},
};

pub(super) const FIELDS: &[&str] = &[
    "operation",
    "from",
    "to",
    "start",
    "end",
    "seconds",
    "outcome",
    "cause",
];
pub(super) const SUMMARY_FIELDS: &[&str] = &[
    "operation",
    "total",
    "succeeded",
    "failed",
    "stuck",
    "cancelled",
    "inProgress",
    "successRate",
    "p50Seconds",
    "p95Seconds",
    "p99Seconds",
];

/// An operation, or with `by` the sum of a group's operations of one sort.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum OperationItem {
    One(OperationDoc),
    Group(OperationSummaryDoc),
}

/// An install, upgrade or deletion, as it stood at the end of the range.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = OperationRecord)]
pub struct OperationDoc {
    pub spoke: SpokeName,
    pub namespace: InternedString,
    pub name: InternedString,
    pub id: Option<InternedString>,
    pub operation: Operation,
    /// Versions. An install has no `from`, and a deletion no `to`.
    pub from: Option<InternedString>,
    pub to: Option<InternedString>,
    /// By the object's own timestamp, so it can be before the range.
    pub start: Time,
    /// When it was seen to be over.
    pub end: Option<Time>,
    /// Null unless it was seen under way, and seen to end.
    pub seconds: Option<f64>,
    /// Null while it is under way and not stuck.
    pub outcome: Option<Outcome>,
    /// The fault that it last had, unless it succeeded.
    pub cause: Option<IncidentCauseDoc>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = OperationSummary)]
pub struct OperationSummaryDoc {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<BTreeMap<String, String>>,
    pub operation: Operation,
    pub total: usize,
    pub succeeded: usize,
    pub failed: usize,
    pub stuck: usize,
    pub cancelled: usize,
    pub in_progress: usize,
    /// `succeeded` over that, `failed` and `stuck`.
    pub success_rate: Option<f64>,
    /// Of those that succeeded and have `seconds`.
    pub p50_seconds: Option<f64>,
    pub p95_seconds: Option<f64>,
    pub p99_seconds: Option<f64>,
}

impl OperationDoc {
    pub fn new(record: &OperationRecord, kind: Kind) -> Self {
        let OperationRecord {
            name: (spoke, key),
            id,
            operation,
            from,
            to,
            start,
            end,
            duration,
            outcome,
            cause,
            ..
        } = record.clone();
        let id = id.present();
        let seconds = duration.map(seconds);
        let cause = cause.map(|it| it.incident_cause(kind).into());
        Self {
            spoke,
            namespace: key.namespace,
            name: key.name,
            id,
            operation,
            from,
            to,
            start,
            end,
            seconds,
            outcome,
            cause,
        }
    }
}

impl OperationSummaryDoc {
    /// One for each sort of operation, in each group. `by` is empty for the totals.
    pub fn all(records: &[OperationRecord], by: &[AttributeKey]) -> Vec<Self> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for record in records {
            groups
                .entry((
                    record.group.as_ref().filter(|_| !by.is_empty()),
                    record.operation,
                ))
                .or_default()
                .push(record);
        }
        let summary = |((group, operation), records): ((Option<_>, _), Vec<&OperationRecord>)| {
            let with = |outcome| {
                records
                    .iter()
                    .filter(move |record| record.outcome == outcome)
            };
            let [succeeded, failed, stuck, cancelled] =
                Outcome::ALL.map(|outcome| with(Some(outcome)).count());
            let mut durations: Vec<_> = with(Some(Outcome::Succeeded))
                .filter_map(|record| record.duration)
                .collect();
            durations.sort_unstable();
            let [p50_seconds, p95_seconds, p99_seconds] =
                [50, 95, 99].map(|it| percentile(&durations, it).map(seconds));
            let decided = succeeded + failed + stuck;
            Self {
                key: group.and_then(|group| key(by, group)),
                operation,
                total: records.len(),
                succeeded,
                failed,
                stuck,
                cancelled,
                in_progress: with(None).count(),
                success_rate: (decided > 0).then(|| succeeded as f64 / decided as f64),
                p50_seconds,
                p95_seconds,
                p99_seconds,
            }
        };
        groups.into_iter().map(summary).collect()
    }
}
