//! Everything that adds to a store. Each call is one transaction.

use std::sync::Arc;

use anyhow::Result;
use rusqlite::{params, params_from_iter, types::Value};

use super::{Store, object};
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
    pub fn write(&mut self, writes: &[Write]) -> Result<()> {
        self.transact(|store| writes.iter().try_for_each(|write| store.apply(write)))
    }

    /// Adds what only `memory` has, which is everything from `saved` on, and the objects as they are now.
    pub fn catch_up(&mut self, memory: &Self, saved: Time, views: &[(SpokeName, Arc<View>)]) -> Result<()> {
        self.transact(|store| {
            store.run("UPDATE stretches SET finish = ?1 WHERE finish IS NULL", [saved])?;
            store.copy(memory, "events", &format!("serial >= {}", Serial::at(saved).0))?;
            store.copy(memory, "sights", "true")?;
            store.copy(memory, "stretches", &format!("finish IS NULL OR finish >= {}", saved.millis()))?;
            let pruned = memory.extent()?.pruned;
            if pruned > Serial::at(saved) {
                store.run("UPDATE extent SET pruned = max(pruned, ?)", [pruned])?;
            }
            views.iter().try_for_each(|(spoke, view)| store.replace_objects(spoke, view))
        })
    }

    fn transact(&mut self, act: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let transaction = self.db.unchecked_transaction()?;
        if self.has_old_sights {
            self.end_old_sights()?;
        }
        act(self)?;
        let allowance = self.make_room()?;
        transaction.commit()?;
        (self.allowance, self.has_old_sights) = (allowance, false);
        Ok(())
    }

    /// What the last process was watching when it ended counts up to that end, as it did in its own answers.
    pub(super) fn end_old_sights(&self) -> Result<()> {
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
            Write::Sight(spoke, Interval(start, finish)) => {
                self.run("REPLACE INTO sights VALUES (?, ?, ?, NULL)", (spoke, start, finish))?;
            }
            Write::PastSight(spoke, Interval(start, finish)) => {
                self.run("REPLACE INTO sights VALUES (?1, ?2, ?3, ?3)", (spoke, start, finish))?;
            }
            Write::Alive(at) => _ = self.run("UPDATE extent SET alive = ?", [at])?,
            Write::Stretch(spoke, time, object, entry) => {
                let close = "UPDATE stretches SET finish = ?4
                    WHERE spoke = ?1 AND namespace = ?2 AND name = ?3 AND finish IS NULL AND start =
                        (SELECT max(start) FROM stretches WHERE spoke = ?1 AND namespace = ?2 AND name = ?3)";
                self.run(close, (spoke, &object.key.namespace, &object.key.name, time))?;
                entry.iter().try_for_each(|entry| self.begin_stretch(spoke, *time, entry))?;
            }
            Write::Object(..) if !self.durable => {}
            Write::Object(spoke, _, Some(entry)) => self.put_object(spoke, entry)?,
            Write::Object(spoke, object, None) => {
                let delete = "DELETE FROM objects WHERE spoke = ? AND kind = ? AND namespace = ? AND name = ?";
                self.run(delete, (spoke, object.kind(), &object.key.namespace, &object.key.name))?;
            }
            Write::View(spoke, time, view) => {
                self.end_stretches(spoke, *time)?;
                let mut clusters = view.entries[Kind::HostedCluster].values();
                clusters.try_for_each(|entry| self.begin_stretch(spoke, *time, entry))?;
                if self.durable {
                    self.replace_objects(spoke, view)?;
                }
            }
            Write::Release(spoke, time) => {
                self.end_stretches(spoke, *time)?;
                self.run("DELETE FROM listed WHERE spoke = ?", [spoke])?;
                self.run("DELETE FROM objects WHERE spoke = ?", [spoke])?;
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

    fn begin_stretch(&self, spoke: &SpokeName, start: Time, entry: &Entry) -> Result<()> {
        let Key { namespace, name } = &entry.object.key;
        let values = (spoke, namespace, name, start, entry.serving(), &entry.id);
        self.run("REPLACE INTO stretches VALUES (?, ?, ?, ?, NULL, ?, ?)", values).map(drop)
    }

    fn end_stretches(&self, spoke: &SpokeName, finish: Time) -> Result<()> {
        self.run("UPDATE stretches SET finish = ? WHERE spoke = ? AND finish IS NULL", (finish, spoke)).map(drop)
    }

    fn replace_objects(&self, spoke: &SpokeName, view: &View) -> Result<()> {
        self.run("REPLACE INTO listed VALUES (?)", [spoke])?;
        self.run("DELETE FROM objects WHERE spoke = ?", [spoke])?;
        let mut entries = Kind::ALL.into_iter().flat_map(|kind| view.entries[kind].values());
        entries.try_for_each(|entry| self.put_object(spoke, entry))
    }

    fn put_object(&self, spoke: &SpokeName, entry: &Entry) -> Result<()> {
        let Key { namespace, name } = &entry.object.key;
        let values = (spoke, entry.object.kind(), namespace, name, object::encode(entry)?);
        self.run("REPLACE INTO objects VALUES (?, ?, ?, ?, ?)", values).map(drop)
    }
}
