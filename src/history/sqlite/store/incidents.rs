//! Reads and writes incidents. Only a file keeps them: the process itself has them all in memory.

use std::collections::HashMap;

use anyhow::Result;

use super::{Store, UnusableFile};
use crate::{
    analysis::{Incident, IncidentStore},
    model::{InternedString, Time},
};

impl Store {
    pub fn incidents(&self) -> Result<Vec<Incident>> {
        if !self.has_table("incidents")? {
            return Ok(Vec::new());
        }
        let mut select = self.db.prepare("SELECT state FROM incidents")?;
        let corrupt = |error| {
            UnusableFile(format!(
                "it is corrupt: an incident cannot be read: {error}"
            ))
        };
        let rows = select.query_map([], |row| row.get::<_, String>(0))?;
        rows.map(|json| Ok(serde_json::from_str(&json?).map_err(corrupt)?))
            .collect()
    }

    /// Writes only what differs from the incident store.
    pub(super) fn sync_incidents(&self, incident_store: &IncidentStore) -> Result<()> {
        let mut select = self
            .db
            .prepare_cached("SELECT id, updated FROM incidents")?;
        let stored = select.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let mut stored = stored.collect::<Result<HashMap<InternedString, Time>, _>>()?;
        for incident in incident_store
            .incidents
            .iter()
            .filter(|it| stored.remove(&it.id) != Some(it.updated))
        {
            self.run(
                "REPLACE INTO incidents VALUES (?, ?, ?)",
                (
                    &incident.id,
                    incident.updated,
                    serde_json::to_string(incident)?,
                ),
            )?;
        }
        stored.keys().try_for_each(|id| {
            self.run("DELETE FROM incidents WHERE id = ?", [id])
                .map(drop)
        })
    }
}
