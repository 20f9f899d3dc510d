//! The request for a report's spans, and its response. A response has many times, so they are in milliseconds.

use serde::{Deserialize, Serialize};

use super::{BodyV1, clamp_limit, convert_all, filter::ObjectFilterV1, objects::PositionV1};
use crate::{
    index::recorded::RecordedStatus,
    model::{AttributeKey, InternedString, Interval, Kind, SpokeName, Time},
    report::{Group, ReportQuery, ReportSlice, Span, SpanState, Topic},
};

#[derive(Serialize, Deserialize)]
struct MillisV1(u64, u64);

impl From<Interval> for MillisV1 {
    fn from(Interval(start, end): Interval) -> Self {
        Self(start.millis(), end.millis())
    }
}

impl From<MillisV1> for Interval {
    fn from(MillisV1(start, end): MillisV1) -> Self {
        Self(Time::from_millis(start), Time::from_millis(end))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReportQueryV1 {
    topic: Topic,
    kind: Kind,
    range: MillisV1,
    filter: ObjectFilterV1,
    by: Vec<AttributeKey>,
    after: Option<PositionV1>,
    limit: usize,
}

impl From<ReportQuery> for ReportQueryV1 {
    fn from(
        ReportQuery {
            topic,
            kind,
            range,
            filter,
            by,
            after,
            limit,
        }: ReportQuery,
    ) -> Self {
        Self {
            topic,
            kind,
            range: range.into(),
            filter: filter.into(),
            by,
            after: after.map(Into::into),
            limit,
        }
    }
}

impl From<ReportQueryV1> for ReportQuery {
    fn from(
        ReportQueryV1 {
            topic,
            kind,
            range,
            filter,
            by,
            after,
            limit,
        }: ReportQueryV1,
    ) -> Self {
        let after = after.map(Into::into);
        let limit = clamp_limit(limit);
        Self {
            topic,
            kind,
            range: range.into(),
            filter: filter.into(),
            by,
            after,
            limit,
        }
    }
}

/// The interval, `created`, the group, the id, the status, `since`, the versions and the incident.
#[derive(Serialize, Deserialize)]
struct SpanV1(
    MillisV1,
    Option<u64>,
    Option<Group>,
    InternedString,
    RecordedStatus,
    Option<u64>,
    Option<(InternedString, InternedString)>,
    Option<InternedString>,
);

impl From<Span> for SpanV1 {
    fn from(
        Span {
            interval,
            created,
            state,
        }: Span,
    ) -> Self {
        let SpanState {
            group,
            id,
            status,
            since,
            versions,
            incident,
        } = state;
        Self(
            interval.into(),
            created.map(Time::millis),
            group,
            id,
            status,
            since.map(Time::millis),
            versions,
            incident,
        )
    }
}

impl From<SpanV1> for Span {
    fn from(
        SpanV1(interval, created, group, id, status, since, versions, incident): SpanV1,
    ) -> Self {
        let state = SpanState {
            group,
            id,
            status,
            since: since.map(Time::from_millis),
            versions,
            incident,
        };
        Self {
            interval: interval.into(),
            created: created.map(Time::from_millis),
            state,
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReportSliceV1 {
    begins: Option<Time>,
    unrecorded_until: Option<Time>,
    observed: Vec<(SpokeName, Vec<MillisV1>)>,
    objects: Vec<(PositionV1, Vec<SpanV1>)>,
    watermark: Option<PositionV1>,
}

impl From<ReportSlice> for ReportSliceV1 {
    fn from(
        ReportSlice {
            begins,
            unrecorded_until,
            observed,
            objects,
            watermark,
        }: ReportSlice,
    ) -> Self {
        let observed = observed
            .into_iter()
            .map(|(spoke, intervals)| (spoke, convert_all(intervals)))
            .collect();
        let objects = objects
            .into_iter()
            .map(|(name, spans)| (name.into(), convert_all(spans)))
            .collect();
        Self {
            begins,
            unrecorded_until,
            observed,
            objects,
            watermark: watermark.map(Into::into),
        }
    }
}

impl From<ReportSliceV1> for ReportSlice {
    fn from(
        ReportSliceV1 {
            begins,
            unrecorded_until,
            observed,
            objects,
            watermark,
        }: ReportSliceV1,
    ) -> Self {
        let observed = observed
            .into_iter()
            .map(|(spoke, intervals)| (spoke, convert_all(intervals)))
            .collect();
        let objects = objects
            .into_iter()
            .map(|(name, spans)| (name.into(), convert_all(spans)))
            .collect();
        Self {
            begins,
            unrecorded_until,
            observed,
            objects,
            watermark: watermark.map(Into::into),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct ReportSlicesV1(Vec<ReportSliceV1>);

impl From<Vec<ReportSlice>> for ReportSlicesV1 {
    fn from(slices: Vec<ReportSlice>) -> Self {
        Self(convert_all(slices))
    }
}

impl From<ReportSlicesV1> for Vec<ReportSlice> {
    fn from(ReportSlicesV1(slices): ReportSlicesV1) -> Self {
        convert_all(slices)
    }
}

impl BodyV1 for ReportSlicesV1 {}
