//! The request for groups, and its response.

use serde::{Deserialize, Serialize};

use super::{BodyV1, filter::ObjectFilterV1, same_fields};
use crate::{
    index::{GroupCount, GroupCounts, Grouping},
    model::{AttributeKey, Kind, SpokeName},
};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GroupingV1 {
    kind: Kind,
    filter: ObjectFilterV1,
    by: Vec<AttributeKey>,
}

impl From<Grouping> for GroupingV1 {
    fn from(Grouping { kind, filter, by }: Grouping) -> Self {
        Self {
            kind,
            filter: filter.into(),
            by,
        }
    }
}

impl From<GroupingV1> for Grouping {
    fn from(GroupingV1 { kind, filter, by }: GroupingV1) -> Self {
        Self {
            kind,
            filter: filter.into(),
            by,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct GroupCountsV1 {
    groups: Vec<Vec<String>>,
    spokes: Vec<(SpokeName, Vec<GroupCount>)>,
}

same_fields!(GroupCounts, GroupCountsV1 { groups, spokes });

impl BodyV1 for GroupCountsV1 {}
