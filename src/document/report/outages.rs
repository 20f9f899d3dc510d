use std::time::Duration;

use internment::ArcIntern;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{cause_in_words, key, seconds};
use crate::{
    document::{
        GroupKey,
        table::{Cell, Row},
    },
    index::recorded::RecordedCause,
    model::{AttributeKey, InternedString, Owner, SpokeName, Time},
    report::outages::{Outage, OutageEnd, OutageSums},
};

pub(super) const FIELDS: &[&str] = &[
    "start",
    "end",
    "seconds",
    "endedBy",
    "silenced",
    "silencedSeconds",
    "incident",
    "causes",
];
pub(super) const SUMMARY_FIELDS: &[&str] = &[
    "outages",
    "clusters",
    "seconds",
    "silencedSeconds",
    "longestSeconds",
];

/// An outage, or with `by` the sum of a group's.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum OutageItem {
    One(OutageDoc),
    Group(OutageSummaryDoc),
}

/// A time for which a cluster was unavailable, as far as it lies in the range.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Outage)]
pub struct OutageDoc {
    pub spoke: SpokeName,
    pub namespace: InternedString,
    pub name: InternedString,
    pub id: Option<InternedString>,
    pub start: Time,
    /// When it was last seen down. Null if it still is.
    pub end: Option<Time>,
    /// The downtime that was observed, which a gap makes less than from `start` to `end`.
    pub seconds: f64,
    /// Null if it was not seen to end within the range.
    pub ended_by: Option<OutageEnd>,
    /// Whether all of it was silenced. Null if it is from a state directory of format 1.
    pub silenced: Option<bool>,
    pub silenced_seconds: Option<f64>,
    pub incident: Option<InternedString>,
    /// The longest first. Their seconds add up to the outage's.
    pub causes: Vec<OutageCauseDoc>,
}

/// All but `seconds` is null for a time that a state directory of format 1 recorded.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = OutageCause)]
pub struct OutageCauseDoc {
    #[serde(rename = "type")]
    pub type_: Option<InternedString>,
    pub reason: Option<InternedString>,
    pub code: Option<InternedString>,
    pub owner: Option<Owner>,
    pub seconds: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = OutageSummary)]
pub struct OutageSummaryDoc {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    pub key: Option<GroupKey>,
    pub outages: usize,
    pub clusters: usize,
    pub seconds: f64,
    pub silenced_seconds: f64,
    pub longest_seconds: f64,
}

impl OutageDoc {
    /// `now` is set if the range reaches up to the present.
    pub fn new(outage: &Outage, now: Option<Time>) -> Self {
        let (spoke, key) = outage.name.clone();
        let cause = |(cause, time): &(Option<ArcIntern<RecordedCause>>, Duration)| OutageCauseDoc {
            type_: cause.as_ref().map(|cause| cause.type_.clone()),
            reason: cause.as_ref().map(|cause| cause.reason.clone()),
            code: cause.as_ref().and_then(|cause| cause.code.clone()),
            owner: cause.as_ref().and_then(|cause| cause.owner),
            seconds: seconds(*time),
        };
        Self {
            spoke,
            namespace: key.namespace,
            name: key.name,
            id: outage.id.present(),
            start: outage.interval.0,
            end: Some(outage.interval.1).filter(|&end| Some(end) != now),
            seconds: seconds(outage.downtime),
            ended_by: outage.ended_by,
            silenced: outage.silenced.map(|silenced| silenced == outage.downtime),
            silenced_seconds: outage.silenced.map(seconds),
            incident: outage.incident.clone(),
            causes: outage.causes.iter().map(cause).collect(),
        }
    }
}

impl OutageSummaryDoc {
    /// `by` is empty for the totals.
    pub fn new(sums: &OutageSums, by: &[AttributeKey], group: &[InternedString]) -> Self {
        Self {
            key: key(by, group),
            outages: sums.outages,
            clusters: sums.clusters,
            seconds: seconds(sums.downtime),
            silenced_seconds: seconds(sums.silenced),
            longest_seconds: seconds(sums.longest),
        }
    }
}

impl OutageCauseDoc {
    fn in_words(&self) -> String {
        let cause = [&self.type_, &self.reason, &self.code].map(Option::as_ref);
        format!("{} {}s", cause_in_words(cause, self.owner), self.seconds)
    }
}

impl Row for OutageItem {
    fn cell(&self, column: &str) -> Cell<'_> {
        match self {
            Self::One(one) => one.cell(column),
            Self::Group(group) => group.cell(column),
        }
    }
}

impl Row for OutageDoc {
    fn cell(&self, column: &str) -> Cell<'_> {
        match column {
            "spoke" => self.spoke.as_str().into(),
            "namespace" => self.namespace.as_str().into(),
            "name" => self.name.as_str().into(),
            "id" => self.id.as_ref().into(),
            "start" => self.start.into(),
            "end" => self.end.into(),
            "seconds" => self.seconds.into(),
            "endedBy" => self.ended_by.map(OutageEnd::as_str).into(),
            "silenced" => self.silenced.into(),
            "silencedSeconds" => self.silenced_seconds.into(),
            "incident" => self.incident.as_ref().into(),
            "causes" => {
                let causes: Vec<_> = self.causes.iter().map(OutageCauseDoc::in_words).collect();
                causes.join("; ").into()
            }
            _ => Cell::Null,
        }
    }
}

impl Row for OutageSummaryDoc {
    fn cell(&self, column: &str) -> Cell<'_> {
        match column {
            "outages" => self.outages.into(),
            "clusters" => self.clusters.into(),
            "seconds" => self.seconds.into(),
            "silencedSeconds" => self.silenced_seconds.into(),
            "longestSeconds" => self.longest_seconds.into(),
            _ => self.key.as_ref().and_then(|key| key.get(column)).into(),
        }
    }
}
