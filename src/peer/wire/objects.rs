//! Requests for objects and spokes, and their responses.

use serde::{Deserialize, Serialize};

use super::{BodyV1, clamp_limit, convert_all, same_fields};
use crate::{
    document::{ObjectDoc, SpokeDoc},
    index::ObjectFilter,
    model::{Health, Key, Kind, SpokeName, Stage, Text},
    peer::{
        objects::{GetObject, ListObjects, ObjectSelector, ObjectSlice, Position},
        spokes::{ListSpokes, SpokeSummary},
    },
};

#[derive(Serialize, Deserialize)]
struct KeyV1 {
    namespace: Text,
    name: Text,
}

same_fields!(Key, KeyV1 { namespace, name });

#[derive(Serialize, Deserialize)]
pub struct PositionV1(SpokeName, KeyV1);

impl From<Position> for PositionV1 {
    fn from((spoke, key): Position) -> Self {
        Self(spoke, key.into())
    }
}

impl From<PositionV1> for Position {
    fn from(PositionV1(spoke, key): PositionV1) -> Self {
        (spoke, key.into())
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ObjectFilterV1 {
    spoke: Option<SpokeName>,
    namespace: Option<Text>,
    name: Option<Text>,
    id: Option<Text>,
    cluster: Option<Text>,
    health: Vec<Health>,
    cause: Option<Text>,
    condition: Option<(Text, Text)>,
    version: Option<Text>,
    stuck: Option<bool>,
    part: Option<String>,
}

same_fields!(
    ObjectFilter,
    ObjectFilterV1 { spoke, namespace, name, id, cluster, health, cause, condition, version, stuck, part }
);

#[derive(Serialize, Deserialize)]
pub struct ListObjectsV1 {
    kind: Kind,
    filter: ObjectFilterV1,
    after: Option<PositionV1>,
    limit: usize,
}

impl From<ListObjects> for ListObjectsV1 {
    fn from(ListObjects { selector: ObjectSelector { kind, filter }, after, limit }: ListObjects) -> Self {
        Self { kind, filter: filter.into(), after: after.map(Into::into), limit }
    }
}

impl From<ListObjectsV1> for ListObjects {
    fn from(ListObjectsV1 { kind, filter, after, limit }: ListObjectsV1) -> Self {
        let selector = ObjectSelector { kind, filter: filter.into() };
        Self { selector, after: after.map(Into::into), limit: clamp_limit(limit) }
    }
}

#[derive(Serialize, Deserialize)]
pub struct ObjectSliceV1 {
    items: Vec<ObjectDoc>,
    more: bool,
}

same_fields!(ObjectSlice, ObjectSliceV1 { items, more });

impl BodyV1 for ObjectSliceV1 {}

#[derive(Serialize, Deserialize)]
pub struct GetObjectV1 {
    kind: Kind,
    spoke: SpokeName,
    key: KeyV1,
}

impl From<GetObject> for GetObjectV1 {
    fn from(GetObject { kind, spoke, key }: GetObject) -> Self {
        Self { kind, spoke, key: key.into() }
    }
}

impl From<GetObjectV1> for GetObject {
    fn from(GetObjectV1 { kind, spoke, key }: GetObjectV1) -> Self {
        Self { kind, spoke, key: key.into() }
    }
}

/// It has no filters, so any field is a filter that this release does not know.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListSpokesV1 {}

impl From<ListSpokes> for ListSpokesV1 {
    fn from(ListSpokes: ListSpokes) -> Self {
        Self {}
    }
}

impl From<ListSpokesV1> for ListSpokes {
    fn from(ListSpokesV1 {}: ListSpokesV1) -> Self {
        Self
    }
}

#[derive(Serialize, Deserialize)]
struct SpokeSummaryV1 {
    spoke: SpokeDoc,
    causes: Vec<(Kind, Text, Text, u64)>,
    /// The stage of the spoke's error, if the first release cannot parse it. The error itself then says `watch`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    stage: Option<Text>,
}

impl From<SpokeSummary> for SpokeSummaryV1 {
    fn from(SpokeSummary { mut spoke, causes }: SpokeSummary) -> Self {
        let error = spoke.error.as_mut().filter(|error| error.stage == Stage::Operator);
        let stage = error.map(|error| std::mem::replace(&mut error.stage, Stage::Watch).as_str().into());
        Self { spoke, causes, stage }
    }
}

impl From<SpokeSummaryV1> for SpokeSummary {
    fn from(SpokeSummaryV1 { mut spoke, causes, stage }: SpokeSummaryV1) -> Self {
        // A stage from a later release stays `watch`.
        if let Some((error, stage)) = spoke.error.as_mut().zip(stage.and_then(|stage| stage.parse().ok())) {
            error.stage = stage;
        }
        Self { spoke, causes }
    }
}

#[derive(Serialize, Deserialize)]
pub struct SpokeSummariesV1(Vec<SpokeSummaryV1>);

impl From<Vec<SpokeSummary>> for SpokeSummariesV1 {
    fn from(summaries: Vec<SpokeSummary>) -> Self {
        Self(convert_all(summaries))
    }
}

impl From<SpokeSummariesV1> for Vec<SpokeSummary> {
    fn from(SpokeSummariesV1(summaries): SpokeSummariesV1) -> Self {
        convert_all(summaries)
    }
}

impl BodyV1 for SpokeSummariesV1 {}
