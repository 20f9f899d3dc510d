//! Reads and writes incidents. Only a file keeps them: the process itself has them all in memory.

use std::collections::HashMap;

use anyhow::Result;

use super::{Store, UnusableFile};
use crate::{
    analysis::{Incident, Ledger},
    model::{Text, Time},
};

pub(super) const CREATE_TABLE: &str = "CREATE TABLE IF NOT EXISTS incidents (id TEXT PRIMARY KEY, updated INTEGER NOT NULL, state TEXT NOT NULL) STRICT, WITHOUT ROWID";

impl Store {
    /// A file of format 1 lacks it until the first write. It is checked before that, and on a full disk it is only read.
    pub(super) fn has_incidents_table(&self) -> Result<bool> {
        self.exists("SELECT 1 FROM sqlite_schema WHERE name = 'incidents'", [])
    }

    pub fn incidents(&self) -> Result<Vec<Incident>> {
        if !self.has_incidents_table()? {
            return Ok(Vec::new());
        }
        let mut select = self.db.prepare("SELECT state FROM incidents")?;
        let corrupt = |error| UnusableFile(format!("it is corrupt: an incident cannot be read: {error}"));
        let rows = select.query_map([], |row| row.get::<_, String>(0))?;
        rows.map(|json| Ok(serde_json::from_str(&json?).map_err(corrupt)?)).collect()
    }

    /// Writes only what differs from the ledger.
    pub(super) fn sync_incidents(&self, ledger: &Ledger) -> Result<()> {
        let mut select = self.db.prepare_cached("SELECT id, updated FROM incidents")?;
        let stored = select.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let mut stored = stored.collect::<Result<HashMap<Text, Time>, _>>()?;
        for incident in ledger.incidents.iter().filter(|it| stored.remove(&it.id) != Some(it.updated)) {
            self.run(
                "REPLACE INTO incidents VALUES (?, ?, ?)",
                (&incident.id, incident.updated, serde_json::to_string(incident)?),
            )?;
        }
        stored.keys().try_for_each(|id| self.run("DELETE FROM incidents WHERE id = ?", [id]).map(drop))
    }
}
