//! Reads what a process takes over from earlier ones.

use anyhow::Result;

use super::{
    connection::Connection,
    import::FIRST_IMPORT,
    read_intervals::{INTERVAL_COLUMNS, interval},
};
use crate::{
    analysis::Incident,
    history::{Lifetimes, object, planner::Planner, store::Takeover},
    index::LastKnown,
    limits,
    model::{Key, SpokeName, Time},
};

pub async fn take_over(db: &Connection, recorder: i64) -> Result<Takeover> {
    let close =
        "UPDATE observed SET finish = greatest(last_contact, written_through) FROM recorders
                 WHERE recorder = $1 AND finish IS NULL AND id = $1";
    db.execute(close, &[&recorder]).await?;
    let mut planner = Planner::default();
    let current = format!(
        "SELECT {INTERVAL_COLUMNS}, spoke FROM intervals JOIN names USING (object, recorder) WHERE recorder = $1 AND finish IS NULL"
    );
    for row in db.query(&current, &[&recorder]).await? {
        let interval = interval(&row)?;
        planner.insert(
            row.try_get("spoke")?,
            interval.object,
            interval.start,
            &interval.state,
        );
    }
    let spokes = "SELECT spoke, coalesce((SELECT max(finish) FROM observed WHERE (spoke, recorder) = (spokes.spoke, $1)), 0)
                  FROM spokes WHERE recorder = $1 AND listed";
    let spokes = db.query(spokes, &[&recorder]).await?;
    let times = db
        .query_one(
            "SELECT written_through, (SELECT max(last_contact) FROM observed WHERE recorder = $1) FROM recorders WHERE id = $1",
            &[&recorder],
        )
        .await?;
    Ok(Takeover {
        written_through: times.try_get(0)?,
        last_contact: times.try_get(1)?,
        planner,
        spokes: spokes
            .iter()
            .map(|row| Ok((row.try_get(0)?, row.try_get(1)?)))
            .collect::<Result<_>>()?,
        lifetimes: Lifetimes::default(),
    })
}

/// From the recorder that watched the spoke last, or still does. `None` if none has its objects, or if they are
/// minutes older than what a recorder saw that has since released the spoke.
pub async fn last_known(db: &Connection, spoke: &SpokeName) -> Result<Option<LastKnown>> {
    let select = "WITH holders AS (
            SELECT recorder, listed, last_contact, coalesce(finish, greatest(last_contact, written_through)) AS finish
            FROM spokes JOIN recorders ON id = recorder, LATERAL (
                SELECT last_contact, finish FROM observed WHERE spoke = $1 AND recorder = spokes.recorder ORDER BY start DESC LIMIT 1
            ) AS latest WHERE spoke = $1
        )
        SELECT recorder, last_contact FROM holders WHERE listed AND finish > (SELECT max(finish) FROM holders) - 300000
        ORDER BY finish DESC LIMIT 1";
    let Some(holder) = db.query(select, &[spoke]).await?.pop() else {
        return Ok(None);
    };
    let select = "SELECT namespace, name, state FROM objects WHERE spoke = $1 AND recorder = $2";
    let rows = db
        .query(select, &[spoke, &holder.try_get::<_, i64>(0)?])
        .await?;
    let objects = rows.iter().map(|row| {
        let key = Key {
            namespace: row.try_get(0)?,
            name: row.try_get(1)?,
        };
        Ok(object::decode(key, row.try_get(2)?)?)
    });
    Ok(Some(LastKnown {
        last_contact: holder.try_get(1)?,
        objects: objects.collect::<Result<_>>()?,
    }))
}

pub async fn last_contact(db: &Connection, spoke: &SpokeName, time: Time) -> Result<Option<Time>> {
    let select = "SELECT max(last_contact) FROM observed WHERE spoke = $1 AND start < $2";
    Ok(db.query_one(select, &[spoke, &time]).await?.try_get(0)?)
}

/// The latest state of each of the latest incidents.
pub async fn incidents(db: &Connection) -> Result<Vec<Incident>> {
    let select = "SELECT state FROM (SELECT DISTINCT ON (id) * FROM incidents ORDER BY id, updated DESC) AS latest
                  ORDER BY resolved DESC NULLS FIRST LIMIT $1";
    let rows = db
        .query(select, &[&i64::try_from(2 * limits::RESOLVED_INCIDENTS)?])
        .await?;
    rows.iter()
        .map(|row| Ok(serde_json::from_str(row.try_get(0)?)?))
        .collect()
}

/// A number that each import changes.
pub async fn latest_import(db: &Connection) -> Result<i64> {
    let select = "SELECT coalesce(sum(batch), 0)::int8 FROM recorders WHERE id >= $1";
    Ok(db.query_one(select, &[&FIRST_IMPORT]).await?.try_get(0)?)
}
