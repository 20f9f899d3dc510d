use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{key, seconds};
use crate::{
    index::recorded::RecordedCause,
    model::{AttributeKey, InternedString, Owner, SpokeName, Time},
    report::outages::{Outage, OutageEnd},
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
    pub key: Option<BTreeMap<String, String>>,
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
        let cause = |(cause, time): &(Option<RecordedCause>, Duration)| OutageCauseDoc {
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
    pub fn new(outages: &[Outage], by: &[AttributeKey]) -> Self {
        Self {
            key: outages
                .first()
                .filter(|_| !by.is_empty())
                .and_then(|first| key(by, &first.group)),
            outages: outages.len(),
            clusters: outages
                .iter()
                .map(|outage| &outage.name)
                .collect::<BTreeSet<_>>()
                .len(),
            seconds: seconds(outages.iter().map(|outage| outage.downtime).sum()),
            silenced_seconds: seconds(outages.iter().filter_map(|outage| outage.silenced).sum()),
            longest_seconds: seconds(
                outages
                    .iter()
                    .map(|outage| outage.downtime)
                    .max()
                    .unwrap_or_default(),
            ),
        }
    }
}
