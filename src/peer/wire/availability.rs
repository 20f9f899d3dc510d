//! Requests for availability, and their responses.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{BodyV1, clamp_limit, convert_all, objects::PositionV1};
use crate::{
    model::{InternedString, Interval, SpokeName, Time},
    peer::availability::{AvailabilityQuery, AvailabilitySlice, ClusterIntervals},
};

#[derive(Serialize, Deserialize)]
struct IntervalV1(Time, Time);

impl From<Interval> for IntervalV1 {
    fn from(Interval(start, end): Interval) -> Self {
        Self(start, end)
    }
}

impl From<IntervalV1> for Interval {
    fn from(IntervalV1(start, end): IntervalV1) -> Self {
        Self(start, end)
    }
}

/// The filters are at the top level, so the whole request is strict.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AvailabilityQueryV1 {
    window: IntervalV1,
    spoke: Option<SpokeName>,
    namespace: Option<InternedString>,
    name: Option<InternedString>,
    after: Option<PositionV1>,
    limit: usize,
}

impl From<AvailabilityQuery> for AvailabilityQueryV1 {
    fn from(
        AvailabilityQuery {
            window,
            spoke,
            namespace,
            name,
            after,
            limit,
        }: AvailabilityQuery,
    ) -> Self {
        Self {
            window: window.into(),
            spoke,
            namespace,
            name,
            after: after.map(Into::into),
            limit,
        }
    }
}

impl From<AvailabilityQueryV1> for AvailabilityQuery {
    fn from(
        AvailabilityQueryV1 {
            window,
            spoke,
            namespace,
            name,
            after,
            limit,
        }: AvailabilityQueryV1,
    ) -> Self {
        Self {
            window: window.into(),
            spoke,
            namespace,
            name,
            after: after.map(Into::into),
            limit: clamp_limit(limit),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct ClusterIntervalsV1 {
    id: InternedString,
    up: Vec<IntervalV1>,
    down: Vec<IntervalV1>,
}

#[derive(Serialize, Deserialize)]
struct AvailabilitySliceV1 {
    #[serde(rename = "sights")]
    observed: BTreeMap<SpokeName, Vec<IntervalV1>>,
    clusters: Vec<(PositionV1, ClusterIntervalsV1)>,
    more: bool,
}

impl From<AvailabilitySlice> for AvailabilitySliceV1 {
    fn from(
        AvailabilitySlice {
            observed,
            clusters,
            more,
        }: AvailabilitySlice,
    ) -> Self {
        let observed = observed
            .into_iter()
            .map(|(spoke, intervals)| (spoke, convert_all(intervals)));
        let clusters = clusters
            .into_iter()
            .map(|(position, ClusterIntervals { id, up, down })| {
                (
                    position.into(),
                    ClusterIntervalsV1 {
                        id,
                        up: convert_all(up),
                        down: convert_all(down),
                    },
                )
            });
        Self {
            observed: observed.collect(),
            clusters: clusters.collect(),
            more,
        }
    }
}

impl From<AvailabilitySliceV1> for AvailabilitySlice {
    fn from(
        AvailabilitySliceV1 {
            observed,
            clusters,
            more,
        }: AvailabilitySliceV1,
    ) -> Self {
        let observed = observed
            .into_iter()
            .map(|(spoke, intervals)| (spoke, convert_all(intervals)));
        let clusters =
            clusters
                .into_iter()
                .map(|(position, ClusterIntervalsV1 { id, up, down })| {
                    (
                        position.into(),
                        ClusterIntervals {
                            id,
                            up: convert_all(up),
                            down: convert_all(down),
                        },
                    )
                });
        Self {
            observed: observed.collect(),
            clusters: clusters.collect(),
            more,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct AvailabilitySlicesV1(Vec<AvailabilitySliceV1>);

impl From<Vec<AvailabilitySlice>> for AvailabilitySlicesV1 {
    fn from(slices: Vec<AvailabilitySlice>) -> Self {
        Self(convert_all(slices))
    }
}

impl From<AvailabilitySlicesV1> for Vec<AvailabilitySlice> {
    fn from(AvailabilitySlicesV1(slices): AvailabilitySlicesV1) -> Self {
        convert_all(slices)
    }
}

impl BodyV1 for AvailabilitySlicesV1 {}
