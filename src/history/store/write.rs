//! Everything that adds to a store.

use std::sync::Arc;

use anyhow::Result;
use rusqlite::{params, params_from_iter, types::Value};

use super::Store;
use crate::{
    history::{
        Event, Serial,
        event::{EventRecord, Fingerprint},
        interval::Interval,
        journal::Write,
    },
    index::{Entry, View},
    model::{Key, Kind, SpokeName, Time},
};

impl Store {
    /// Applies all of `writes` in one transaction.
    pub fn write(&mut self, writes: &[Write]) -> Result<()> {
        self.add(|store| writes.iter().try_for_each(|write| store.apply(write)))
    }

    /// Adds the objects as they are now, and what only `memory` has, which is everything from `saved` on.
    /// It can be repeated if it fails halfway.
    pub fn catch_up(&mut self, memory: &Self, saved: Time, views: &[(SpokeName, Arc<View>)]) -> Result<()> {
        views.iter().try_for_each(|(spoke, view)| self.add(|store| store.sync_objects(spoke, view)))?;
        self.ensure_objects_fit()?;
        self.add(|store| {
            store.run("UPDATE stretches SET finish = ?1 WHERE finish IS NULL", [saved])?;
            store.copy(memory, "events", &format!("serial >= {}", Serial::at(saved).0))?;
            store.copy(memory, "sights", "true")?;
            store.copy(memory, "stretches", &format!("finish IS NULL OR finish >= {}", saved.millis()))?;
            let pruned = memory.extent()?.pruned;
            if pruned > Serial::at(saved) {
                store.run("UPDATE extent SET pruned = max(pruned, ?)", [pruned])?;
            }
            Ok(())
        })
    }

    /// Runs `act` as one transaction, and then prunes to make up for the room that it took.
    fn add(&mut self, act: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let (size, used) = (self.size()?, self.used()?);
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
        // Format 2 adds a table, and fields with defaults to the objects' JSON, so the migration rewrites no row.
        self.db.execute_batch(super::incidents::CREATE_TABLE)?;
        self.db.pragma_update(None, "user_version", super::open::FORMAT)?;
        self.run("UPDATE sights SET counted = max(finish, (SELECT alive FROM extent)) WHERE counted IS NULL", [])
            .map(drop)
    }

    fn copy(&self, source: &Self, table: &str, which: &str) -> Result<()> {
        let mut select = source.db.prepare(&format!("SELECT * FROM {table} WHERE {which}"))?;
        let width = select.column_count();
        let mut insert = self.db.prepare(&format!("REPLACE INTO {table} VALUES ({})", vec!["?"; width].join(",")))?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let values: Result<Vec<Value>, _> = (0..width).map(|column| row.get(column)).collect();
            insert.execute(params_from_iter(values?))?;
        }
        Ok(())
    }

    fn apply(&self, write: &Write) -> Result<()> {
        match write {
            Write::Event(record) => self.add_event(record)?,
            Write::Observing(spoke, Interval(start, finish)) => {
                self.run("REPLACE INTO sights VALUES (?, ?, ?, NULL)", (spoke, start, finish))?;
            }
            Write::Observed(spoke, Interval(start, finish)) => {
                self.run("REPLACE INTO sights VALUES (?1, ?2, ?3, ?3)", (spoke, start, finish))?;
            }
            Write::Alive(at) => _ = self.run("UPDATE extent SET alive = ?", [at])?,
            Write::Availability(spoke, time, object, entry) => {
                let close = "UPDATE stretches SET finish = ?4
                    WHERE spoke = ?1 AND namespace = ?2 AND name = ?3 AND finish IS NULL AND start =
                        (SELECT max(start) FROM stretches WHERE spoke = ?1 AND namespace = ?2 AND name = ?3)";
                self.run(close, (spoke, &object.key.namespace, &object.key.name, time))?;
                entry.iter().try_for_each(|entry| self.begin_availability(spoke, *time, entry))?;
            }
            Write::Object(..) | Write::Incidents(_) if !self.durable => {}
            Write::Incidents(ledger) => self.sync_incidents(ledger)?,
            Write::Object(spoke, _, Some(entry)) => self.put_object(spoke, entry)?,
            Write::Object(spoke, object, None) => self.delete_object(spoke, object.kind(), &object.key)?,
            Write::View(spoke, time, view) => {
                self.end_availability(spoke, *time)?;
                let mut clusters = view.entries[Kind::HostedCluster].values();
                clusters.try_for_each(|entry| self.begin_availability(spoke, *time, entry))?;
                if self.durable {
                    self.sync_objects(spoke, view)?;
                }
            }
            Write::Release(spoke, time) => {
                self.end_availability(spoke, *time)?;
                self.delete_objects(spoke)?;
            }
        }
        Ok(())
    }

    fn add_event(&self, EventRecord { serial, fingerprint, event, cluster }: &EventRecord) -> Result<()> {
        let Event { spoke, kind, namespace, name, change, type_, from, to, reason, message, .. } = event;
        let Fingerprint { subject, outcome, identity, watched, earliest, health_versions } = fingerprint;
        let (version, follows) = (
            health_versions.map(|health_versions| health_versions.version),
            health_versions.and_then(|health_versions| health_versions.follows),
        );
        let values = params![
            serial, spoke, kind, namespace, name, change, type_, from, to, reason, message, subject, outcome, identity,
            watched, earliest, cluster, version, follows
        ];
        self.run("INSERT OR IGNORE INTO events VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)", values).map(drop)
    }

    fn begin_availability(&self, spoke: &SpokeName, start: Time, entry: &Entry) -> Result<()> {
        let Key { namespace, name } = &entry.object.key;
        let values = (spoke, namespace, name, start, entry.serving(), &entry.id);
        self.run("REPLACE INTO stretches VALUES (?, ?, ?, ?, NULL, ?, ?)", values).map(drop)
    }

    fn end_availability(&self, spoke: &SpokeName, finish: Time) -> Result<()> {
        self.run("UPDATE stretches SET finish = ? WHERE spoke = ? AND finish IS NULL", (finish, spoke)).map(drop)
    }
}
