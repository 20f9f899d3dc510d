//! Reads what a process takes over from earlier ones: last known objects, and incidents.

use anyhow::Result;

use super::{connection::Connection, import::FIRST_IMPORT};
use crate::{
    analysis::Incident,
    history::object,
    index::LastKnown,
    limits,
    model::{Key, SpokeName},
};

impl Connection {
    /// From the recorder that watched the spoke last, or still does. `None` if none has its objects, or if they are
    /// minutes older than what a recorder saw that has since released the spoke.
    pub async fn last_known(&self, spoke: &SpokeName) -> Result<Option<LastKnown>> {
        let select = "WITH holders AS (
                SELECT recorder, listed, last_contact, coalesce(finish, greatest(last_contact, written_through)) AS finish
                FROM spokes JOIN recorders ON id = recorder, LATERAL (
                    SELECT last_contact, finish FROM observed WHERE spoke = $1 AND recorder = spokes.recorder ORDER BY start DESC LIMIT 1
                ) AS latest WHERE spoke = $1
            )
            SELECT recorder, last_contact FROM holders WHERE listed AND finish > (SELECT max(finish) FROM holders) - 300000
            ORDER BY finish DESC LIMIT 1";
        let Some(holder) = self.query(select, &[spoke]).await?.pop() else {
            return Ok(None);
        };
        let select =
            "SELECT namespace, name, state FROM objects WHERE spoke = $1 AND recorder = $2";
        let rows = self
            .query(select, &[spoke, &holder.try_get::<_, i64>(0)?])
            .await?;
        let objects = rows.iter().map(|row| {
            Ok(object::decode(
                Key {
                    namespace: row.try_get(0)?,
                    name: row.try_get(1)?,
                },
                row.try_get(2)?,
            )?)
        });
        Ok(Some(LastKnown {
            last_contact: holder.try_get(1)?,
            objects: objects.collect::<Result<_>>()?,
        }))
    }

    /// The latest state of each of the latest incidents.
    pub async fn incidents(&self) -> Result<Vec<Incident>> {
        let select = "SELECT state FROM (SELECT DISTINCT ON (id) * FROM incidents ORDER BY id, updated DESC) AS latest
            ORDER BY resolved DESC NULLS FIRST LIMIT $1";
        let rows = self
            .query(select, &[&i64::try_from(2 * limits::RESOLVED_INCIDENTS)?])
            .await?;
        rows.iter()
            .map(|row| Ok(serde_json::from_str(row.try_get(0)?)?))
            .collect()
    }

    /// A number that each import changes.
    pub async fn latest_import(&self) -> Result<i64> {
        let select = "SELECT coalesce(sum(batch), 0)::int8 FROM recorders WHERE id >= $1";
        Ok(self.query_one(select, &[&FIRST_IMPORT]).await?.try_get(0)?)
    }
}
