//! History as the rows in which both databases store it.
//!
//! An object and a document are known by a hash of their content, so that any two stores agree on their ids.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{EventRecord, event::hash};
use crate::{
    analysis::Incident,
    index::{
        Entry,
        recorded::{Identity, RecordedStatus},
    },
    model::{Attribute, InternedString, Interval, Key, Kind, SpokeName, Time},
};

pub fn object_id(kind: Kind, spoke: &SpokeName, key: &Key) -> i64 {
    hash(0, &[kind.as_str(), spoke, &key.namespace, &key.name])
}

/// The JSON of a status, of attributes or of an identity, with its id.
pub struct Document(pub i64, pub String);

impl Document {
    fn of(value: &impl Serialize) -> serde_json::Result<Self> {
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
        let attributes: BTreeMap<_, _> = entry
            .profile
            .attributes
            .iter()
            .filter(|(it, _)| *it != Attribute::Subscription)
            .collect();
        let documents = [
            Document::of(&status)?,
            Document::of(&attributes)?,
            Document::of(&entry.identity())?,
        ];
        Ok(Self::with(
            documents,
            Some(entry.verdict.since),
            operation_since,
        ))
    }

    /// Format 1 of the state directory says only whether a cluster was available, and its id.
    pub fn of_format_1(
        key: &Key,
        id: InternedString,
        available: Option<bool>,
    ) -> serde_json::Result<(Self, [Document; 3])> {
        let documents = [
            Document::of(&RecordedStatus {
                available,
                ..RecordedStatus::default()
            })?,
            Document::of(&serde_json::Map::new())?,
            Document::of(&Identity {
                id,
                cluster: key.name.clone(),
                ..Identity::default()
            })?,
        ];
        Ok(Self::with(documents, None, None))
    }

    fn with(
        documents: [Document; 3],
        health_since: Option<Time>,
        operation_since: Option<Time>,
    ) -> (Self, [Document; 3]) {
        (
            Self {
                health_since,
                operation_since,
                documents: documents.each_ref().map(|Document(id, _)| *id),
            },
            documents,
        )
    }
}

pub struct IntervalRow {
    pub object: i64,
    pub start: Time,
    /// `None` while it is the current one.
    pub finish: Option<Time>,
    pub created: Option<Time>,
    pub state: StateRow,
}

#[derive(Clone)]
pub struct ObservedRow {
    pub spoke: SpokeName,
    /// It ends at the last contact.
    pub proven: Interval,
    /// Where it stops counting, or `None` while it goes on.
    pub finish: Option<Time>,
}

/// A last known object.
pub struct ObjectRow {
    pub spoke: SpokeName,
    pub object: i64,
    pub key: Key,
    pub state: String,
}

/// Rows to add or replace. No key is in it twice.
#[derive(Default)]
pub struct Rows {
    /// Each with whether it comes from the first list of its spoke since the shard took the spoke on.
    pub events: Vec<(EventRecord, bool)>,
    /// Each with whether it has last known objects.
    pub spokes: Vec<(SpokeName, bool)>,
    pub observed: Vec<ObservedRow>,
    pub spoke_attributes: Vec<(SpokeName, Time, String)>,
    /// By the objects' ids.
    pub names: BTreeMap<i64, (Kind, SpokeName, Key)>,
    pub intervals: Vec<IntervalRow>,
    pub documents: BTreeMap<i64, String>,
    pub objects: Vec<ObjectRow>,
    pub incidents: Vec<Incident>,
}
