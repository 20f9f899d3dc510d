use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{cause_in_words, key, seconds};
use crate::{
    document::{
        GroupKey, IncidentCauseDoc,
        table::{Cell, Row},
    },
    model::{AttributeKey, InternedString, Kind, Operation, SpokeName, Time},
    report::operations::{OperationRecord, OperationSums, Outcome},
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
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    pub key: Option<GroupKey>,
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
        let cause = cause.map(|cause| cause.incident_cause(kind).into());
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
    /// `by` is empty for the totals.
    pub fn new(
        operation: Operation,
        sums: &OperationSums,
        by: &[AttributeKey],
        group: &[InternedString],
    ) -> Self {
        let succeeded = sums.count(Outcome::Succeeded);
        let failed = sums.count(Outcome::Failed);
        let stuck = sums.count(Outcome::Stuck);
        let decided = succeeded + failed + stuck;
        Self {
            key: key(by, group),
            operation,
            total: sums.total,
            succeeded,
            failed,
            stuck,
            cancelled: sums.count(Outcome::Cancelled),
            in_progress: sums.in_progress(),
            success_rate: (decided > 0).then(|| succeeded as f64 / decided as f64),
            p50_seconds: sums.percentile(50).map(seconds),
            p95_seconds: sums.percentile(95).map(seconds),
            p99_seconds: sums.percentile(99).map(seconds),
        }
    }
}

impl Row for OperationItem {
    fn cell(&self, column: &str) -> Cell<'_> {
        match self {
            Self::One(one) => one.cell(column),
            Self::Group(group) => group.cell(column),
        }
    }
}

impl Row for OperationDoc {
    fn cell(&self, column: &str) -> Cell<'_> {
        match column {
            "spoke" => self.spoke.as_str().into(),
            "namespace" => self.namespace.as_str().into(),
            "name" => self.name.as_str().into(),
            "id" => self.id.as_ref().into(),
            "operation" => self.operation.as_str().into(),
            "from" => self.from.as_ref().into(),
            "to" => self.to.as_ref().into(),
            "start" => self.start.into(),
            "end" => self.end.into(),
            "seconds" => self.seconds.into(),
            "outcome" => self.outcome.map(Outcome::as_str).into(),
            "cause" => self.cause.as_ref().map_or(Cell::Null, |cause| {
                let words = [Some(&cause.type_), Some(&cause.reason), cause.code.as_ref()];
                cause_in_words(words, cause.owner).into()
            }),
            _ => Cell::Null,
        }
    }
}

impl Row for OperationSummaryDoc {
    fn cell(&self, column: &str) -> Cell<'_> {
        match column {
            "operation" => self.operation.as_str().into(),
            "total" => self.total.into(),
            "succeeded" => self.succeeded.into(),
            "failed" => self.failed.into(),
            "stuck" => self.stuck.into(),
            "cancelled" => self.cancelled.into(),
            "inProgress" => self.in_progress.into(),
            "successRate" => self.success_rate.into(),
            "p50Seconds" => self.p50_seconds.into(),
            "p95Seconds" => self.p95_seconds.into(),
            "p99Seconds" => self.p99_seconds.into(),
            _ => self.key.as_ref().and_then(|key| key.get(column)).into(),
        }
    }
}
