//! History as the rows in which both stores keep it.
//!
//! An object and a document are known by a hash of their content, so that any two stores agree on their ids.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{EventRecord, Serial, event::hash};
use crate::{
    analysis::Incident,
    index::Entry,
    model::{Attribute, InternedString, Interval, Key, Kind, Object, SpokeName, Time},
    shard::Index,
};

/// Names a HostedCluster or a NodePool in the whole fleet.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectRef {
    pub spoke: SpokeName,
    pub kind: Kind,
    pub key: Key,
}

impl ObjectRef {
    pub fn new(spoke: &SpokeName, object: &Object) -> Self {
        Self {
            spoke: spoke.clone(),
            kind: object.kind(),
            key: object.key.clone(),
        }
    }

    pub fn id(&self) -> i64 {
        hash(
            0,
            &[
                self.kind.as_str(),
                &self.spoke,
                &self.key.namespace,
                &self.key.name,
            ],
        )
    }
}

/// The JSON of a status, of attributes or of an identity, with its id.
pub struct Document(pub i64, pub String);

impl Document {
    pub fn of(value: &impl Serialize) -> serde_json::Result<Self> {
        let json = serde_json::to_string(value)?;
        Ok(Self(hash(0, &[&json]), json))
    }
}

/// What stays the same throughout an interval.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub struct StateRow {
    pub health_since: Option<Time>,
    pub operation_since: Option<Time>,
    /// The ids of the status, the attributes and the identity.
    pub documents: [i64; 3],
}

impl StateRow {
    pub fn of(entry: &Entry) -> serde_json::Result<(Self, [Document; 3])> {
        let (status, operation_since) = entry.recorded_status();
        let attributes = entry.profile.attributes.iter();
        let attributes: BTreeMap<_, _> = attributes
            .filter(|(attribute, _)| *attribute != Attribute::Subscription)
            .collect();
        let documents = [
            Document::of(&status)?,
            Document::of(&attributes)?,
            Document::of(&entry.identity())?,
        ];
        let state = Self {
            health_since: Some(entry.verdict.since),
            operation_since,
            documents: documents.each_ref().map(|Document(id, _)| *id),
        };
        Ok((state, documents))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct IntervalRow {
    pub object: i64,
    pub start: Time,
    /// `None` while it is the current one.
    pub finish: Option<Time>,
    pub created: Option<Time>,
    pub state: StateRow,
}

/// An interval in which a spoke was watched without a break.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ObservedRow {
    pub spoke: SpokeName,
    /// It ends at the last contact.
    pub proven: Interval,
    /// Where it stops counting, or `None` while it goes on.
    pub finish: Option<Time>,
}

/// Rows to add or replace. No key is in it twice.
#[derive(Default)]
pub struct Rows {
    pub events: Vec<EventRecord>,
    /// Each with whether it has last known objects.
    pub spokes: Vec<(SpokeName, bool)>,
    pub observed: Vec<ObservedRow>,
    /// From a time on, as JSON.
    pub spoke_attributes: Vec<(SpokeName, Time, String)>,
    pub names: BTreeSet<ObjectRef>,
    pub intervals: Vec<IntervalRow>,
    pub documents: BTreeMap<i64, String>,
    /// Last known objects, as JSON.
    pub objects: Vec<(ObjectRef, String)>,
    pub incidents: Vec<Incident>,
}

/// One transaction. A store applies its parts in the order of these fields.
pub struct Commit {
    /// One more than that of the previous commit, so that none is applied twice.
    pub number: i64,
    /// No later commit has anything from before this time.
    pub through: Time,
    /// The clock was set back to this time. See [`Rewind`].
    pub rewind: Option<Rewind>,
    /// Stored intervals that get an end, each with its object.
    pub ended: Vec<(i64, Interval)>,
    /// Each of these spokes keeps only the last known objects with these ids.
    pub kept_objects: BTreeMap<SpokeName, BTreeSet<i64>>,
    pub deleted_objects: Vec<ObjectRef>,
    pub deleted_incidents: Vec<InternedString>,
    pub rows: Rows,
    /// The spokes of which this shard may lack objects, for the other shards that read the store.
    pub partial_spokes: Vec<SpokeName>,
    /// When peers were seen, for a store that they do not share.
    pub peers: BTreeMap<Index, Interval>,
}

/// Nothing that a writer has stored may lie beyond this time. Intervals are cut there, and those that begin later are
/// deleted. Later events keep their order, and are moved to just before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rewind(pub Time);

impl Rewind {
    /// The events after this serial are moved.
    pub fn last_kept(self) -> Serial {
        Serial::at(self.0)
    }

    /// The moved events are counted from here: the upper half of the millisecond before, which no other event reaches.
    pub fn first_moved(self) -> Serial {
        Serial(self.last_kept().0 - Serial::PER_MILLISECOND / 2)
    }
}
