//! Writes the intervals of objects' states.

use std::collections::HashSet;

use anyhow::Result;
use rusqlite::OptionalExtension;

use super::Store;
use crate::{
    history::rows::{Document, IntervalRow, StateRow, object_id},
    index::{Entry, View, recorded::SpokeAttributes},
    model::{Key, Kind, SpokeName, Time},
};

/// The ids of its three documents, and when its health and its operation began.
type CurrentInterval = (i64, i64, i64, Option<Time>, Option<Time>);

impl Store {
    /// From `time` on, the object is as its entry says. Nothing is written if its current interval says the same.
    pub(super) fn record_state(&self, spoke: &SpokeName, time: Time, entry: &Entry) -> Result<()> {
        let kind = entry.object.kind();
        let key = &entry.object.key;
        let object = object_id(kind, spoke, key);
        let (state, documents) = StateRow::of(entry)?;
        let StateRow {
            health_since,
            operation_since,
            documents: [status, attributes, identity],
        } = state;
        let select = "SELECT status, attributes, identity, health_since, operation_since FROM intervals INDEXED BY current_intervals
            WHERE object = ? AND finish IS NULL";
        let current: Option<CurrentInterval> = self
            .db
            .prepare_cached(select)?
            .query_row([object], |row| row.try_into())
            .optional()?;
        match current {
            Some(current)
                if current == (status, attributes, identity, health_since, operation_since) =>
            {
                return Ok(());
            }
            Some(_) => self.end_interval(object, time)?,
            None => self.add_name(kind, spoke, key)?,
        }
        let created = entry.object.created.filter(|_| current.is_none());
        self.add_interval(
            &IntervalRow {
                object,
                start: time,
                finish: None,
                created,
                state,
            },
            &documents,
        )
    }

    pub(super) fn record_view(&self, spoke: &SpokeName, time: Time, view: &View) -> Result<()> {
        let entries = || {
            Kind::ALL
                .into_iter()
                .flat_map(|kind| view.entries[kind].values())
        };
        let present = entries()
            .map(|entry| object_id(entry.object.kind(), spoke, &entry.object.key))
            .collect();
        self.end_intervals(spoke, time, &present)?;
        entries().try_for_each(|entry| self.record_state(spoke, time, entry))
    }

    pub(super) fn end_interval(&self, object: i64, finish: Time) -> Result<()> {
        let end = "UPDATE intervals INDEXED BY current_intervals SET finish = ? WHERE object = ? AND finish IS NULL";
        self.run(end, (finish, object)).map(drop)
    }

    pub(super) fn end_intervals(
        &self,
        spoke: &SpokeName,
        finish: Time,
        except: &HashSet<i64>,
    ) -> Result<()> {
        let mut ended = self
            .objects_of(spoke)?
            .into_iter()
            .filter(|object| !except.contains(object));
        ended.try_for_each(|object| self.end_interval(object, finish))
    }

    pub(super) fn objects_of(&self, spoke: &SpokeName) -> Result<Vec<i64>> {
        let mut select = self
            .db
            .prepare_cached("SELECT object FROM names WHERE kind IN (?, ?) AND spoke = ?")?;
        Ok(select
            .query_map((Kind::HostedCluster, Kind::NodePool, spoke), |row| {
                row.get(0)
            })?
            .collect::<Result<_, _>>()?)
    }

    pub(super) fn add_name(&self, kind: Kind, spoke: &SpokeName, key: &Key) -> Result<()> {
        let values = (
            kind,
            spoke,
            &key.namespace,
            &key.name,
            object_id(kind, spoke, key),
        );
        self.run("INSERT OR IGNORE INTO names VALUES (?, ?, ?, ?, ?)", values)
            .map(drop)
    }

    pub(super) fn add_interval(
        &self,
        interval: &IntervalRow,
        documents: &[Document; 3],
    ) -> Result<()> {
        let IntervalRow {
            object,
            start,
            finish,
            created,
            state,
        } = interval;
        let StateRow {
            health_since,
            operation_since,
            documents: [status, attributes, identity],
        } = state;
        // A sweep deletes the documents that were last used before its cutoff.
        let keep = "INSERT INTO documents VALUES (?, max(?, (SELECT measured_from FROM extent)), ?)
            ON CONFLICT DO UPDATE SET used = excluded.used WHERE used < excluded.used";
        documents
            .iter()
            .try_for_each(|Document(id, json)| self.run(keep, (id, start, json)).map(drop))?;
        // Of two changes in one millisecond, the second replaces the first.
        let add = "REPLACE INTO intervals VALUES (?1, ?2, ?3,
            ifnull(?4, (SELECT created FROM intervals WHERE object = ?1 AND start = ?2)), ?5, ?6, ?7, ?8, ?9)";
        self.run(
            add,
            (
                object,
                start,
                finish,
                created,
                health_since,
                operation_since,
                status,
                attributes,
                identity,
            ),
        )
        .map(drop)
    }

    pub(super) fn record_spoke(
        &self,
        spoke: &SpokeName,
        time: Time,
        attributes: &SpokeAttributes,
    ) -> Result<()> {
        let add = "REPLACE INTO spoke_attributes SELECT ?1, ?2, ?3
            WHERE ?3 IS NOT (SELECT json FROM spoke_attributes WHERE spoke = ?1 ORDER BY start DESC LIMIT 1)";
        self.run(add, (spoke, time, serde_json::to_string(attributes)?))
            .map(drop)
    }
}
