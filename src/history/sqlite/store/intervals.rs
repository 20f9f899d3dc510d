//! Writes the intervals of objects' states.
//!
//! An object and a document are known by a hash of their content, so that any two stores agree on their ids.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use rusqlite::OptionalExtension;
use serde::Serialize;

use super::Store;
use crate::{
    history::event::hash,
    index::{Entry, View, recorded::SpokeAttributes},
    model::{Attribute, Key, Kind, SpokeName, Time},
};

/// The JSON of a status, of attributes or of an identity, with its id.
pub(super) struct Document(i64, String);

impl Document {
    pub fn of(value: &impl Serialize) -> Result<Self> {
        let json = serde_json::to_string(value)?;
        Ok(Self(hash(0, &[&json]), json))
    }
}

/// The ids of its three documents, and when its health and its operation began.
type CurrentInterval = (i64, i64, i64, Option<Time>, Option<Time>);

pub(super) struct NewInterval {
    pub start: Time,
    pub finish: Option<Time>,
    pub created: Option<Time>,
    pub health_since: Option<Time>,
    pub operation_since: Option<Time>,
    /// The status, the attributes and the identity.
    pub documents: [Document; 3],
}

pub(super) fn object_id(kind: Kind, spoke: &SpokeName, key: &Key) -> i64 {
    hash(0, &[kind.as_str(), spoke, &key.namespace, &key.name])
}

impl Store {
    /// From `time` on, the object is as its entry says. Nothing is written if its current interval says the same.
    pub(super) fn record_state(&self, spoke: &SpokeName, time: Time, entry: &Entry) -> Result<()> {
        let (kind, key) = (entry.object.kind(), &entry.object.key);
        let (object, (status, operation_since)) = (object_id(kind, spoke, key), entry.recorded_status());
        let attributes =
            BTreeMap::from_iter(entry.profile.attributes.iter().filter(|(it, _)| *it != Attribute::Subscription));
        let documents = [Document::of(&status)?, Document::of(&attributes)?, Document::of(&entry.identity())?];
        let health_since = Some(entry.verdict.since);
        let select = "SELECT status, attributes, identity, health_since, operation_since FROM intervals INDEXED BY current_intervals
            WHERE object = ? AND finish IS NULL";
        let current: Option<CurrentInterval> =
            self.db.prepare_cached(select)?.query_row([object], |row| row.try_into()).optional()?;
        match current {
            Some(current)
                if current == (documents[0].0, documents[1].0, documents[2].0, health_since, operation_since) =>
            {
                return Ok(());
            }
            Some(_) => self.end_interval(object, time)?,
            None => self.add_name(kind, spoke, key)?,
        }
        let created = entry.object.created.filter(|_| current.is_none());
        self.add_interval(
            object,
            &NewInterval { start: time, finish: None, created, health_since, operation_since, documents },
        )
    }

    pub(super) fn record_view(&self, spoke: &SpokeName, time: Time, view: &View) -> Result<()> {
        let entries = || Kind::ALL.into_iter().flat_map(|kind| view.entries[kind].values());
        let present = entries().map(|entry| object_id(entry.object.kind(), spoke, &entry.object.key)).collect();
        self.end_intervals(spoke, time, &present)?;
        entries().try_for_each(|entry| self.record_state(spoke, time, entry))
    }

    pub(super) fn end_interval(&self, object: i64, finish: Time) -> Result<()> {
        let end = "UPDATE intervals INDEXED BY current_intervals SET finish = ? WHERE object = ? AND finish IS NULL";
        self.run(end, (finish, object)).map(drop)
    }

    pub(super) fn end_intervals(&self, spoke: &SpokeName, finish: Time, except: &HashSet<i64>) -> Result<()> {
        let mut ended = self.objects_of(spoke)?.into_iter().filter(|object| !except.contains(object));
        ended.try_for_each(|object| self.end_interval(object, finish))
    }

    pub(super) fn objects_of(&self, spoke: &SpokeName) -> Result<Vec<i64>> {
        let mut select = self.db.prepare_cached("SELECT object FROM names WHERE kind IN (?, ?) AND spoke = ?")?;
        Ok(select
            .query_map((Kind::HostedCluster, Kind::NodePool, spoke), |row| row.get(0))?
            .collect::<Result<_, _>>()?)
    }

    pub(super) fn add_name(&self, kind: Kind, spoke: &SpokeName, key: &Key) -> Result<()> {
        let values = (kind, spoke, &key.namespace, &key.name, object_id(kind, spoke, key));
        self.run("INSERT OR IGNORE INTO names VALUES (?, ?, ?, ?, ?)", values).map(drop)
    }

    pub(super) fn add_interval(&self, object: i64, interval: &NewInterval) -> Result<()> {
        let NewInterval { start, finish, created, health_since, operation_since, documents } = interval;
        // A sweep deletes the documents that were last used before its cutoff.
        let keep = "INSERT INTO documents VALUES (?, max(?, (SELECT measured_from FROM extent)), ?)
            ON CONFLICT DO UPDATE SET used = excluded.used WHERE used < excluded.used";
        documents.iter().try_for_each(|Document(id, json)| self.run(keep, (id, start, json)).map(drop))?;
        // Of two changes in one millisecond, the second replaces the first.
        let add = "REPLACE INTO intervals VALUES (?1, ?2, ?3,
            ifnull(?4, (SELECT created FROM intervals WHERE object = ?1 AND start = ?2)), ?5, ?6, ?7, ?8, ?9)";
        let [status, attributes, identity] = documents.each_ref().map(|Document(id, _)| id);
        self.run(add, (object, start, finish, created, health_since, operation_since, status, attributes, identity))
            .map(drop)
    }

    pub(super) fn record_spoke(&self, spoke: &SpokeName, time: Time, attributes: &SpokeAttributes) -> Result<()> {
        let add = "REPLACE INTO spoke_attributes SELECT ?1, ?2, ?3
            WHERE ?3 IS NOT (SELECT json FROM spoke_attributes WHERE spoke = ?1 ORDER BY start DESC LIMIT 1)";
        self.run(add, (spoke, time, serde_json::to_string(attributes)?)).map(drop)
    }
}
