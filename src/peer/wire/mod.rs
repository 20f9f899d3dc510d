//! Version 1 of the protocol as JSON. No other module knows these field names.
//!
//! Neighbouring releases exchange these types during a rollout:
//! - Never rename, change or drop a field. Give a new field a default.
//! - Leave a new filter out while it is unset (`skip_serializing_if`), since a shard refuses a filter that it does not know.
//!
//! The API's documents and the model's scalars travel as they are: the API already fixes their JSON.

mod availability;
mod duplicates;
mod envelope;
mod events;
mod filter;
mod groups;
mod incidents;
mod lifetimes;
mod objects;
mod reports;
mod rollouts;
mod spokes;
mod status;

use std::collections::BTreeSet;

pub use availability::{AvailabilityQueryV1, AvailabilitySlicesV1};
pub use duplicates::DuplicateCheckV1;
pub use envelope::{ParamsV1, PeerCache, ResponseEncoder, ResponseV1};
pub use events::{EventQueryV1, EventSliceV1};
pub use groups::{GroupCountsV1, GroupingV1};
pub use incidents::{
    CensusV1, FailingObjectsV1, GetDigestsV1, GetLedgerV1, LedgerUpdateV1, ListFailingV1,
    ShardDigestsV1,
};
pub use lifetimes::{GetLifetimesV1, LifetimesV1};
pub use objects::{GetObjectV1, ListObjectsV1, ObjectSliceV1};
pub use reports::{ReportQueryV1, ReportSlicesV1};
pub use rollouts::{RolloutSurveyV1, ShardRolloutsV1};
use serde::{Serialize, de::DeserializeOwned};
pub use spokes::{ListSpokesV1, SpokeSummariesV1};
pub use status::PingV1;

use crate::{document::DetailDoc, limits, model::SpokeName};

/// The version in `/peer/v1/`.
pub const PROTOCOL: u32 = 1;

/// The body of a response.
pub trait BodyV1: Serialize + DeserializeOwned + Send + 'static {
    /// Removes the fields that the first release did not send.
    fn reduce_to_baseline(&mut self) {}

    /// The body's set of spokes, if it has one. The set is left out when the client already has it.
    fn spoke_set(&mut self) -> Option<&mut Option<BTreeSet<SpokeName>>> {
        None
    }
}

impl BodyV1 for () {}
impl BodyV1 for Vec<bool> {}
impl BodyV1 for Option<DetailDoc> {}

/// A client that asks for more gets `more: true`. It always gets one item, so that it can continue from there.
fn clamp_limit(limit: usize) -> usize {
    limit.clamp(1, limits::PEER_ITEMS)
}

fn convert_all<A, B: From<A>>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(B::from).collect()
}

/// Converts both ways between a struct and its wire type, for fields that have the same name and type in both.
macro_rules! same_fields {
    ($internal:ty, $wire:ty { $($field:ident),+ }) => {
        impl From<$internal> for $wire {
            fn from(from: $internal) -> Self {
                Self { $($field: from.$field),+ }
            }
        }

        impl From<$wire> for $internal {
            fn from(from: $wire) -> Self {
                Self { $($field: from.$field),+ }
            }
        }
    };
}
use same_fields;
