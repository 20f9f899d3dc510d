//! Everything that adds to a store.

use std::{collections::HashSet, sync::Arc};

use anyhow::Result;
use rusqlite::{params, params_from_iter, types::Value};

use super::Store;
use crate::{
    history::{
        Event, Serial,
        event::{EventRecord, Fingerprint},
        journal::Write,
        rows::object_id,
    },
    index::View,
    model::{Interval, SpokeName, Time},
};

impl Store {
    /// Applies all of `writes` in one transaction.
    pub fn write(&mut self, writes: &[Write]) -> Result<()> {
        self.add(|store| writes.iter().try_for_each(|write| store.apply(write)))
    }

    /// Adds the objects as they are now, and what only `memory` has, which is everything from `saved` on.
    /// It can be repeated if it fails halfway.
    pub fn catch_up(
        &mut self,
        memory: &Self,
        saved: Time,
        views: &[(SpokeName, Arc<View>)],
    ) -> Result<()> {
        views
            .iter()
            .try_for_each(|(spoke, view)| self.add(|store| store.sync_objects(spoke, view)))?;
        self.add(|store| {
            store
                .run(
                    "UPDATE intervals SET finish = ?1 WHERE finish IS NULL",
                    [saved],
                )
                .map(drop)
        })?;
        self.ensure_objects_fit()?;
        // It has passed objects whose intervals are about to be added.
        self.sweep = None;
        self.add(|store| {
            store.copy(
                memory,
                "events",
                &format!("serial >= {}", Serial::at(saved).0),
            )?;
            ["sights", "names", "documents", "spoke_attributes"]
                .iter()
                .try_for_each(|table| store.copy(memory, table, "true"))?;
            store.copy(
                memory,
                "intervals",
                &format!("finish IS NULL OR finish >= {}", saved.millis()),
            )?;
            let pruned = memory.extent()?.pruned;
            if pruned > Serial::at(saved) {
                store.run("UPDATE extent SET pruned = max(pruned, ?)", [pruned])?;
            }
            Ok(())
        })
    }

    /// Runs `act` as one transaction, and then prunes to make up for the room that it took.
    pub(super) fn add(&mut self, act: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let size = self.size()?;
        let used = self.used()?;
        self.footprint = self.transaction(|| {
            if self.needs_takeover {
                self.take_over()?;
            }
            act(self)?;
            self.admit(used)
        })?;
        self.needs_takeover = false;
        self.make_room(size)
    }

    /// Takes the file over from the previous process, which may have written an earlier format.
    ///
    /// A spoke that it was watching counts as observed until it ended, as it did in that process's own answers.
    pub(super) fn take_over(&self) -> Result<()> {
        self.migrate()?;
        self.run("UPDATE sights SET counted = max(finish, (SELECT alive FROM extent)) WHERE counted IS NULL", [])
            .map(drop)
    }

    fn copy(&self, source: &Self, table: &str, which: &str) -> Result<()> {
        let mut select = source
            .db
            .prepare(&format!("SELECT * FROM {table} WHERE {which}"))?;
        let width = select.column_count();
        let mut insert = self.db.prepare(&format!(
            "REPLACE INTO {table} VALUES ({})",
            vec!["?"; width].join(",")
        ))?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let values: Result<Vec<Value>, _> = (0..width).map(|column| row.get(column)).collect();
            insert.execute(params_from_iter(values?))?;
        }
        Ok(())
    }

    pub(super) fn apply(&self, write: &Write) -> Result<()> {
        match write {
            Write::Event(record) => self.add_event(record)?,
            Write::Observing(spoke, Interval(start, finish)) => {
                self.run(
                    "REPLACE INTO sights VALUES (?, ?, ?, NULL)",
                    (spoke, start, finish),
                )?;
            }
            Write::Observed(spoke, Interval(start, finish)) => {
                self.run(
                    "REPLACE INTO sights VALUES (?1, ?2, ?3, ?3)",
                    (spoke, start, finish),
                )?;
            }
            Write::Alive(at) => _ = self.run("UPDATE extent SET alive = ?", [at])?,
            Write::State(spoke, time, _, Some(entry)) => self.record_state(spoke, *time, entry)?,
            Write::State(spoke, time, object, None) => {
                self.end_interval(object_id(object.kind(), spoke, &object.key), *time)?
            }
            Write::SpokeAttributes(spoke, time, attributes) => {
                self.record_spoke(spoke, *time, attributes)?
            }
            Write::Object(..) | Write::Incidents(_) if !self.durable => {}
            Write::Incidents(incident_store) => self.sync_incidents(incident_store)?,
            Write::Object(spoke, _, Some(entry)) => self.put_object(spoke, entry)?,
            Write::Object(spoke, object, None) => {
                self.delete_object(spoke, object.kind(), &object.key)?
            }
            Write::View(spoke, time, view) => {
                self.record_view(spoke, *time, view)?;
                if self.durable {
                    self.sync_objects(spoke, view)?;
                }
            }
            Write::Release(spoke, time) => {
                self.end_intervals(spoke, *time, &HashSet::new())?;
                self.delete_objects(spoke)?;
            }
        }
        Ok(())
    }

    fn add_event(
        &self,
        EventRecord {
            serial,
            fingerprint,
            event,
            cluster,
        }: &EventRecord,
    ) -> Result<()> {
        let Event {
            spoke,
            kind,
            namespace,
            name,
            change,
            type_,
            from,
            to,
            reason,
            message,
            ..
        } = event;
        let Fingerprint {
            subject,
            outcome,
            identity,
            watched,
            earliest,
            health_versions,
        } = fingerprint;
        let version = health_versions.map(|health_versions| health_versions.version);
        let follows = health_versions.and_then(|health_versions| health_versions.follows);
        let values = params![
            serial,
            spoke,
            kind,
            namespace,
            name,
            change,
            type_,
            from,
            to,
            reason,
            message,
            subject,
            outcome,
            identity,
            watched,
            earliest,
            cluster,
            version,
            follows,
            event.last_transition_time,
            event.relisted
        ];
        self.run(
            "INSERT OR IGNORE INTO events VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
            values,
        )
        .map(drop)
    }
}
