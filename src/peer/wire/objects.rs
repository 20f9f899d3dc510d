//! Requests for objects, and their responses.

use serde::{Deserialize, Serialize};

use super::{BodyV1, clamp_limit, filter::ObjectFilterV1, same_fields};
use crate::{
    document::ObjectDoc,
    model::{InternedString, Key, Kind, SpokeName},
    peer::objects::{GetObject, ListObjects, ObjectSelector, ObjectSlice, Position},
};

#[derive(Serialize, Deserialize)]
pub(super) struct KeyV1 {
    namespace: InternedString,
    name: InternedString,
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

#[derive(Serialize, Deserialize)]
pub struct ListObjectsV1 {
    kind: Kind,
    filter: ObjectFilterV1,
    after: Option<PositionV1>,
    limit: usize,
}

impl From<ListObjects> for ListObjectsV1 {
    fn from(
        ListObjects {
            selector: ObjectSelector { kind, filter },
            after,
            limit,
        }: ListObjects,
    ) -> Self {
        Self {
            kind,
            filter: filter.into(),
            after: after.map(Into::into),
            limit,
        }
    }
}

impl From<ListObjectsV1> for ListObjects {
    fn from(
        ListObjectsV1 {
            kind,
            filter,
            after,
            limit,
        }: ListObjectsV1,
    ) -> Self {
        let selector = ObjectSelector {
            kind,
            filter: filter.into(),
        };
        Self {
            selector,
            after: after.map(Into::into),
            limit: clamp_limit(limit),
        }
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
        Self {
            kind,
            spoke,
            key: key.into(),
        }
    }
}

impl From<GetObjectV1> for GetObject {
    fn from(GetObjectV1 { kind, spoke, key }: GetObjectV1) -> Self {
        Self {
            kind,
            spoke,
            key: key.into(),
        }
    }
}
