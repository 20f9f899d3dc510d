//! Objects by name.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{ObjectDoc, Page, Paged};
use crate::model::{InternedString, SpokeName};

/// Where an object is.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = ObjectName)]
pub struct NameDoc {
    pub spoke: SpokeName,
    pub namespace: InternedString,
    pub name: InternedString,
}

/// The objects that a name or a cluster's id stands for.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Lookup)]
pub struct LookupDoc<T = ObjectDoc> {
    pub result: LookupResult,
    #[serde(flatten)]
    pub page: Page<T>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum LookupResult {
    /// The items are the one object with that name, or else all those with that id.
    Found,
    /// Several objects have that name. The items are those to choose from.
    Ambiguous,
    /// There is none, and the view is complete.
    NotFound,
    /// There is none in sight, but a spoke that may have it cannot be seen.
    Unknown,
}

impl<T> Paged for LookupDoc<T> {
    fn take_next(&mut self) -> Option<String> {
        self.page.take_next()
    }

    fn append(&mut self, later: Self) {
        self.page.append(later.page);
    }
}
