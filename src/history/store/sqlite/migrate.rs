//! Creates the tables, and brings a file of an earlier format up to date. No other code knows of such formats.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};

use super::{
    connection::{Connection, UnusableFile},
    write,
};
use crate::{
    history::{
        Serial,
        rows::{Document, IntervalRow, ObjectRef, StateRow},
    },
    index::recorded::{Identity, RecordedStatus},
    model::{Key, Kind, Time},
};

/// The version of the stored format, in `PRAGMA user_version`.
pub const FORMAT: i32 = 3;
/// "fltw", in `PRAGMA application_id`.
const APPLICATION: i32 = 0x666c_7477;
const SCHEMA: &str = include_str!("schema.sql");

/// `None` for a blank file. One of no known format is an error.
pub fn format(db: &Connection) -> Result<Option<i32>> {
    let pragma = |name| db.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    match (pragma("application_id")?, pragma("user_version")?) {
        (0, 0) if db.number("SELECT count(*) FROM sqlite_schema")? == 0 => Ok(None),
        (APPLICATION, format @ 1..=FORMAT) => Ok(Some(format)),
        (_, format) if format > FORMAT => bail!(UnusableFile(format!(
            "it has format {format}, from a newer release, and this one reads up to format {FORMAT}"
        ))),
        _ => bail!(UnusableFile("it is not a fleetwatch database".into())),
    }
}

pub fn create(db: &Connection, indexes: &str, began: Time) -> Result<()> {
    db.transact(|| {
        db.execute_batch(&[SCHEMA, indexes].concat())?;
        db.execute(
            "INSERT INTO extent VALUES (?, 0, 0, 0)",
            [Serial::at(began)],
        )?;
        db.pragma_update(None, "application_id", APPLICATION)?;
        Ok(db.pragma_update(None, "user_version", FORMAT)?)
    })
}

/// It is one transaction, so a kill leaves the file as it was.
pub fn bring_up_to_date(db: &Connection, format: i32) -> Result<()> {
    if format == FORMAT {
        return Ok(());
    }
    let migrated = db.transact(|| {
        if format < 2 {
            to_format_2(db)?;
        }
        db.execute_batch(
            "ALTER TABLE events ADD COLUMN first_list INTEGER NOT NULL DEFAULT 0;
             ALTER TABLE events ADD COLUMN late INTEGER NOT NULL DEFAULT 0",
        )?;
        Ok(db.pragma_update(None, "user_version", FORMAT)?)
    });
    migrated.with_context(|| format!("cannot migrate it from format {format}"))
}

/// Format 1 had `stretches` in place of intervals. A stretch says only whether a cluster was available, and its id.
fn to_format_2(db: &Connection) -> Result<()> {
    db.execute_batch(SCHEMA)?;
    db.execute_batch("ALTER TABLE events ADD COLUMN last_transition INTEGER; ALTER TABLE events ADD COLUMN relisted INTEGER")?;
    let mut select =
        db.prepare("SELECT spoke, namespace, name, start, finish, available, id FROM stretches")?;
    let mut stretches = select.query([])?;
    while let Some(row) = stretches.next()? {
        let key = Key {
            namespace: row.get(1)?,
            name: row.get(2)?,
        };
        let documents = [
            Document::of(&RecordedStatus {
                available: row.get(5)?,
                ..RecordedStatus::default()
            })?,
            Document::of(&serde_json::Map::new())?,
            Document::of(&Identity {
                id: row.get(6)?,
                cluster: key.name.clone(),
                ..Identity::default()
            })?,
        ];
        let object = ObjectRef {
            spoke: row.get(0)?,
            kind: Kind::HostedCluster,
            key,
        };
        let state = StateRow {
            health_since: None,
            operation_since: None,
            documents: documents.each_ref().map(|Document(id, _)| *id),
        };
        let interval = IntervalRow {
            object: object.id(),
            start: row.get(3)?,
            finish: row.get(4)?,
            created: None,
            state,
        };
        let documents: BTreeMap<_, _> = documents.map(|Document(id, json)| (id, json)).into();
        write::add_name(db, &object)?;
        write::add_intervals(db, &[interval], &documents)?;
    }
    drop(stretches);
    Ok(db.execute_batch("DROP TABLE stretches")?)
}
