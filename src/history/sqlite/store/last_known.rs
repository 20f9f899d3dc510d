//! Reads and writes the last known objects of a spoke.

use anyhow::Result;

use super::{Store, UnusableFile};
use crate::{
    history::object,
    index::{Entry, LastKnown, View},
    model::{Key, Kind, SpokeName},
};

impl Store {
    /// `None` for a spoke that was never listed, or was released.
    pub fn last_known(&self, spoke: &SpokeName) -> Result<Option<LastKnown>> {
        let mut select = self
            .db
            .prepare_cached("SELECT namespace, name, state FROM objects WHERE spoke = ?")?;
        let mut rows = select.query([spoke])?;
        let mut objects = Vec::new();
        while let Some(row) = rows.next()? {
            let object = object::decode(
                Key {
                    namespace: row.get(0)?,
                    name: row.get(1)?,
                },
                &row.get::<_, String>(2)?,
            );
            objects.push(object.map_err(|error| {
                UnusableFile(format!("it is corrupt: an object cannot be read: {error}"))
            })?);
        }
        if objects.is_empty() && !self.exists("SELECT 1 FROM listed WHERE spoke = ?", [spoke])? {
            return Ok(None);
        }
        let mut last_contact = self
            .db
            .prepare_cached("SELECT max(finish) FROM sights WHERE spoke = ?")?;
        Ok(Some(LastKnown {
            last_contact: last_contact.query_row([spoke], |row| row.get(0))?,
            objects,
        }))
    }

    /// Writes only what differs from the view. After a restart that is almost nothing.
    pub(super) fn sync_objects(&self, spoke: &SpokeName, view: &View) -> Result<()> {
        self.run("INSERT OR IGNORE INTO listed VALUES (?)", [spoke])?;
        let mut select = self
            .db
            .prepare_cached("SELECT kind, namespace, name FROM objects WHERE spoke = ?")?;
        let stored = select.query_map([spoke], |row| {
            Ok((
                row.get(0)?,
                Key {
                    namespace: row.get(1)?,
                    name: row.get(2)?,
                },
            ))
        });
        for (kind, key) in stored?.collect::<Result<Vec<(Kind, Key)>, _>>()? {
            if !view.entries[kind].contains_key(&key) {
                self.delete_object(spoke, kind, &key)?;
            }
        }
        let mut entries = Kind::ALL
            .into_iter()
            .flat_map(|kind| view.entries[kind].values());
        entries.try_for_each(|entry| self.put_object(spoke, entry))
    }

    pub(super) fn put_object(&self, spoke: &SpokeName, entry: &Entry) -> Result<()> {
        let upsert = "INSERT INTO objects VALUES (?, ?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET state = excluded.state WHERE state != excluded.state";
        let Key { namespace, name } = &entry.object.key;
        self.run(
            upsert,
            (
                spoke,
                entry.object.kind(),
                namespace,
                name,
                object::encode(entry)?,
            ),
        )
        .map(drop)
    }

    pub(super) fn delete_object(
        &self,
        spoke: &SpokeName,
        kind: Kind,
        Key { namespace, name }: &Key,
    ) -> Result<()> {
        let delete =
            "DELETE FROM objects WHERE spoke = ? AND kind = ? AND namespace = ? AND name = ?";
        self.run(delete, (spoke, kind, namespace, name)).map(drop)
    }

    pub(super) fn delete_objects(&self, spoke: &SpokeName) -> Result<()> {
        self.run("DELETE FROM listed WHERE spoke = ?", [spoke])?;
        self.run("DELETE FROM objects WHERE spoke = ?", [spoke])
            .map(drop)
    }
}
