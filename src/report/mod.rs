//! From recorded intervals to availability, outages and operations. No I/O and no clock.
//!
//! Each store's intervals are [`reduce`]d where they lie, to the [`Span`]s that a query needs. The spans of all copies
//! become one [`timeline`] for each object, and every report is a walk along those timelines.

pub mod availability;
pub mod operations;
pub mod outages;
mod reduce;
mod timeline;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use timeline::{Piece, merge_slices};

use crate::{
    index::{ObjectFilter, recorded::RecordedStatus},
    model::{AttributeKey, InternedString, Interval, Key, Kind, SpokeName, Time, string_enum},
};

string_enum! {
    /// Which report is wanted. It decides what is kept of each interval.
    Topic {
        Availability = "availability",
        Outages = "outages",
        Operations = "operations",
    }
}

pub type ObjectName = (SpokeName, Key);
/// The values of the keys in `by`.
pub type Group = Box<[InternedString]>;

/// Asks for the spans of the first `limit` objects after a name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReportQuery {
    pub topic: Topic,
    pub kind: Kind,
    pub range: Interval,
    pub filter: ObjectFilter,
    pub by: Vec<AttributeKey>,
    pub after: Option<ObjectName>,
    pub limit: usize,
}

/// What one store has. An object's spans count only where its spoke was observed.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ReportSlice {
    /// Where its history begins.
    pub begins: Option<Time>,
    /// Up to when, within the range, it has only what format 1 recorded.
    pub unrecorded_until: Option<Time>,
    pub observed: BTreeMap<SpokeName, Vec<Interval>>,
    /// Ordered, and only those that match the filter at some time.
    pub objects: Vec<(ObjectName, Vec<Span>)>,
    /// The last object that was looked at, if more follow.
    pub watermark: Option<ObjectName>,
}

/// A time for which nothing changed that the report is about.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Span {
    pub interval: Interval,
    /// When the object was created, if that is known and no span comes before this one.
    pub created: Option<Time>,
    pub state: SpanState,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SpanState {
    /// `None` while it does not match the filter.
    pub group: Option<Group>,
    pub id: InternedString,
    /// Only the parts that the topic needs.
    pub status: RecordedStatus,
    /// When the outage or the operation began, by the object's own timestamp.
    pub since: Option<Time>,
    /// Its version and its target version, for operations.
    pub versions: Option<(InternedString, InternedString)>,
    pub incident: Option<InternedString>,
}
