//! Reads what a process takes over from earlier ones.

use anyhow::Result;

use super::{
    connection::{Connection, UnusableFile},
    read_intervals::{INTERVAL_COLUMNS, interval},
};
use crate::{
    analysis::Incident,
    history::{Lifetimes, Serial, object, planner::Planner, store::Takeover},
    index::LastKnown,
    model::{Interval, Key, SpokeName, Time},
};

pub fn take_over(db: &Connection) -> Result<Takeover> {
    db.run(
        "UPDATE sights SET counted = max(finish, (SELECT alive FROM extent)) WHERE counted IS NULL",
        [],
    )?;
    let mut planner = Planner::default();
    let mut current = db.prepare(&format!(
        "SELECT {INTERVAL_COLUMNS}, spoke FROM names CROSS JOIN intervals INDEXED BY current_intervals USING (object) WHERE finish IS NULL"
    ))?;
    let mut rows = current.query([])?;
    while let Some(row) = rows.next()? {
        let interval = interval(row)?;
        planner.insert(
            row.get("spoke")?,
            interval.object,
            interval.start,
            &interval.state,
        );
    }
    let spokes = "SELECT spoke, ifnull((SELECT max(counted) FROM sights WHERE spoke = listed.spoke), 0) FROM listed";
    let peers = "SELECT shard, first_seen, last_seen FROM peers";
    Ok(Takeover {
        written_through: db.value("SELECT max(alive, ifnull((SELECT max(serial) >> 20 FROM events), 0), began >> 20) FROM extent", [])?,
        last_contact: db.value("SELECT max(finish) FROM sights", [])?,
        planner,
        spokes: db.rows(spokes, [], |row| Ok((row.get(0)?, row.get(1)?)))?,
        lifetimes: Lifetimes {
            began: Some(db.value::<Serial>("SELECT began FROM extent", [])?.time()),
            peers: db.rows(peers, [], |row| Ok((row.get(0)?, Interval(row.get(1)?, row.get(2)?))))?,
        },
    })
}

/// `None` for a spoke that was never listed, or was released.
pub fn last_known(db: &Connection, spoke: &SpokeName) -> Result<Option<LastKnown>> {
    let mut select =
        db.prepare_cached("SELECT namespace, name, state FROM objects WHERE spoke = ?")?;
    let objects = select.query_and_then([spoke], |row| {
        let key = Key {
            namespace: row.get(0)?,
            name: row.get(1)?,
        };
        Ok(object::decode(key, &row.get::<_, String>(2)?).map_err(corrupt("an object"))?)
    })?;
    let objects: Vec<_> = objects.collect::<Result<_>>()?;
    if objects.is_empty() && !db.exists("SELECT 1 FROM listed WHERE spoke = ?", [spoke])? {
        return Ok(None);
    }
    let last_contact = db.value("SELECT max(finish) FROM sights WHERE spoke = ?", [spoke])?;
    Ok(Some(LastKnown {
        last_contact,
        objects,
    }))
}

pub fn last_contact(db: &Connection, spoke: &SpokeName, time: Time) -> Result<Option<Time>> {
    db.value(
        "SELECT max(finish) FROM sights WHERE spoke = ? AND start < ?",
        (spoke, time),
    )
}

pub fn incidents(db: &Connection) -> Result<Vec<Incident>> {
    let stored: Vec<String> = db.rows("SELECT state FROM incidents", [], |row| row.get(0))?;
    stored
        .iter()
        .map(|json| Ok(serde_json::from_str(json).map_err(corrupt("an incident"))?))
        .collect()
}

fn corrupt(what: &str) -> impl Fn(serde_json::Error) -> UnusableFile {
    move |error| UnusableFile(format!("it is corrupt: {what} cannot be read: {error}"))
}
