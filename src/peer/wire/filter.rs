//! The filter on objects.

use serde::{Deserialize, Serialize};

use crate::{
    index::ObjectFilter,
    model::{Health, InternedString, LabelSelector, Requirement, SpokeName},
};

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ObjectFilterV1 {
    spoke: Option<SpokeName>,
    namespace: Option<InternedString>,
    name: Option<InternedString>,
    id: Option<InternedString>,
    cluster: Option<InternedString>,
    health: Vec<Health>,
    cause: Option<InternedString>,
    condition: Option<(InternedString, InternedString)>,
    version: Option<InternedString>,
    stuck: Option<bool>,
    part: Option<String>,
    /// Two or more. A single one is sent as `spoke`, which the first release knows.
    #[serde(skip_serializing_if = "is_unset")]
    spokes: Vec<SpokeName>,
    #[serde(skip_serializing_if = "is_unset")]
    reason: Option<InternedString>,
    #[serde(skip_serializing_if = "is_unset")]
    fault: Option<bool>,
    #[serde(skip_serializing_if = "is_unset")]
    silenced: Option<bool>,
    #[serde(skip_serializing_if = "is_unset")]
    incident: Option<InternedString>,
    #[serde(skip_serializing_if = "is_unset")]
    text: Option<String>,
    #[serde(skip_serializing_if = "is_unset")]
    requirements: Vec<Requirement>,
    #[serde(skip_serializing_if = "is_unset")]
    selector: LabelSelector,
}

fn is_unset<T: Default + PartialEq>(field: &T) -> bool {
    *field == T::default()
}

/// Converts both ways. The listed fields are the same in both types.
macro_rules! conversions {
    ($($field:ident),+) => {
        impl From<ObjectFilter> for ObjectFilterV1 {
            fn from(ObjectFilter { mut spokes, $($field),+ }: ObjectFilter) -> Self {
                let spoke = if spokes.len() == 1 { spokes.pop() } else { None };
                Self { spoke, spokes, $($field),+ }
            }
        }

        impl From<ObjectFilterV1> for ObjectFilter {
            fn from(ObjectFilterV1 { spoke, spokes, $($field),+ }: ObjectFilterV1) -> Self {
                Self { spokes: spoke.into_iter().chain(spokes).collect(), $($field),+ }
            }
        }
    };
}

conversions!(
    namespace,
    name,
    id,
    cluster,
    health,
    cause,
    condition,
    version,
    stuck,
    part,
    reason,
    fault,
    silenced,
    incident,
    text,
    requirements,
    selector
);
