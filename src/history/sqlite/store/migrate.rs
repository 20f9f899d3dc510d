//! Brings a file of format 1 to the present format. It is one transaction, so a kill leaves the file as it was.

use anyhow::Result;

use super::{Store, open::FORMAT};
use crate::{
    history::rows::{IntervalRow, StateRow, object_id},
    model::{Key, Kind, SpokeName},
};

impl Store {
    /// It changes nothing in a file of the present format. The objects' JSON only gains fields, which have defaults.
    pub(super) fn migrate(&self) -> Result<()> {
        self.db.execute_batch(include_str!("schema.sql"))?;
        for column in ["last_transition", "relisted"] {
            if !self.exists(
                "SELECT 1 FROM pragma_table_info('events') WHERE name = ?",
                [column],
            )? {
                self.db
                    .execute_batch(&format!("ALTER TABLE events ADD COLUMN {column} INTEGER"))?;
            }
        }
        if self.has_table("stretches")? {
            self.copy_stretches()?;
            self.db.execute_batch("DROP TABLE stretches")?;
        }
        Ok(self.db.pragma_update(None, "user_version", FORMAT)?)
    }

    /// A stretch says only whether a cluster was available, and its id.
    fn copy_stretches(&self) -> Result<()> {
        let mut select = self.db.prepare(
            "SELECT spoke, namespace, name, start, finish, available, id FROM stretches",
        )?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let spoke: SpokeName = row.get(0)?;
            let key = Key {
                namespace: row.get(1)?,
                name: row.get(2)?,
            };
            let (state, documents) = StateRow::of_format_1(&key, row.get(6)?, row.get(5)?)?;
            let object = object_id(Kind::HostedCluster, &spoke, &key);
            self.add_name(Kind::HostedCluster, &spoke, &key)?;
            self.add_interval(
                &IntervalRow {
                    object,
                    start: row.get(3)?,
                    finish: row.get(4)?,
                    created: None,
                    state,
                },
                &documents,
            )?;
        }
        Ok(())
    }
}
