//! Reads all of a state directory and changes nothing in it.

use std::{fs::File, path::Path, time::Duration};

use anyhow::{Context, Result};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{OpenFlags, Row, backup::Backup};

use super::{
    connection::Connection,
    file, migrate,
    read_events::{EVENT_COLUMNS, record},
    read_intervals::{INTERVAL_COLUMNS, interval},
    restore,
};
use crate::{
    history::{
        EventRecord, Serial,
        event::hash,
        rows::{ObjectRef, ObservedRow, Rows},
    },
    model::{Interval, Key, Time},
};

const CHUNK_ROWS: usize = 2000;

/// One snapshot of a file, which a shard may still be writing.
pub struct Export {
    db: Connection,
    /// Tells this history from any other, and stays the same as it grows.
    pub origin: i64,
    /// From when on it has all events.
    pub began: Time,
    pub written_through: Time,
    _lock: File,
}

impl Export {
    pub fn open(directory: &Path) -> Result<Self> {
        let path = directory.join(file::NAME);
        path.metadata()
            .with_context(|| format!("it is no state directory: cannot read {}", file::NAME))?;
        // Even a read-only connection would create or rewrite the files beside the database.
        let has = |suffix| directory.join(format!("{}-{suffix}", file::NAME)).exists();
        let mode = match (has("wal"), has("shm")) {
            (false, _) => "immutable=1",
            (true, true) => "readonly_shm=1",
            (true, false) => "mode=ro",
        };
        // Keeps a shard from starting on a file that is read as immutable. One that is running has the lock already.
        let lock = File::open(directory)?;
        _ = lock.try_lock_shared();
        let uri = format!(
            "file:{}?{mode}",
            percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC)
        );
        let mut db = Connection::open(
            uri,
            OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
        )?;
        db.execute_batch("BEGIN")?;
        let format =
            migrate::format(&db)?.with_context(|| format!("its {} is empty", file::NAME))?;
        if format < migrate::FORMAT {
            db = migrated_copy(&db, format)
                .context("cannot migrate a copy of it; TMPDIR needs room for one")?;
        }
        // Shards that start together can begin in the same millisecond.
        let select = "SELECT began, max(began, pruned), max(alive, ifnull((SELECT max(finish) FROM sights), 0)),
            ifnull((SELECT spoke || start FROM sights ORDER BY start, spoke LIMIT 1), '') FROM extent";
        let (created, began, written_through, first_list): (Serial, Serial, Time, String) =
            db.query_row(select, [], |row| row.try_into())?;
        Ok(Self {
            db,
            origin: hash(created.0, &[&first_list]),
            began: began.time(),
            written_through,
            _lock: lock,
        })
    }

    /// Passes on the rows, a few thousand at a time.
    pub fn read(self, mut send: impl FnMut(Rows) -> Result<()>) -> Result<()> {
        let mut table = |select: &str, add: &dyn Fn(&Row, &mut Rows) -> Result<()>| -> Result<()> {
            let mut select = self.db.prepare(select)?;
            let mut found = select.query([])?;
            let mut rows = Rows::default();
            let mut count = 0;
            while let Some(row) = found.next()? {
                add(row, &mut rows)?;
                count += 1;
                if count % CHUNK_ROWS == 0 {
                    send(std::mem::take(&mut rows))?;
                }
            }
            send(rows)
        };
        // Streams have long since passed them.
        table(
            &format!("SELECT {EVENT_COLUMNS}, message FROM events"),
            &|row, rows| {
                rows.events.push(EventRecord {
                    late: true,
                    ..record(row)?
                });
                Ok(())
            },
        )?;
        let spokes = "SELECT spoke, spoke IN listed FROM (SELECT spoke FROM sights UNION SELECT spoke FROM listed)";
        table(spokes, &|row, rows| {
            rows.spokes.push(row.try_into()?);
            Ok(())
        })?;
        // The time before `measured_from` has lost some of its intervals, so it must not count as observed.
        let observed = "SELECT spoke, max(start, measured_from), max(finish, measured_from), ifnull(counted, max(finish, alive)) AS last
            FROM sights, extent WHERE last > measured_from";
        table(observed, &|row, rows| {
            let proven = Interval(row.get(1)?, row.get(2)?);
            rows.observed.push(ObservedRow {
                spoke: row.get(0)?,
                proven,
                finish: row.get(3)?,
            });
            Ok(())
        })?;
        table(
            "SELECT spoke, start, json FROM spoke_attributes",
            &|row, rows| {
                rows.spoke_attributes.push(row.try_into()?);
                Ok(())
            },
        )?;
        table(
            "SELECT spoke, kind, namespace, name FROM names",
            &|row, rows| {
                rows.names.insert(object(row)?);
                Ok(())
            },
        )?;
        table("SELECT id, json FROM documents", &|row, rows| {
            rows.documents.insert(row.get(0)?, row.get(1)?);
            Ok(())
        })?;
        table(
            &format!("SELECT {INTERVAL_COLUMNS} FROM intervals"),
            &|row, rows| {
                rows.intervals.push(interval(row)?);
                Ok(())
            },
        )?;
        table(
            "SELECT spoke, kind, namespace, name, state FROM objects",
            &|row, rows| {
                rows.objects.push((object(row)?, row.get(4)?));
                Ok(())
            },
        )?;
        send(Rows {
            incidents: restore::incidents(&self.db)?,
            ..Rows::default()
        })
    }
}

/// SQLite keeps a database with no name in a temporary file, and deletes that when it is closed.
fn migrated_copy(original: &Connection, format: i32) -> Result<Connection> {
    let mut copy = Connection::open("", OpenFlags::default())?;
    Backup::new(original, &mut copy.0)?.run_to_completion(i32::MAX, Duration::ZERO, None)?;
    migrate::bring_up_to_date(&copy, format)?;
    Ok(copy)
}

fn object(row: &Row) -> rusqlite::Result<ObjectRef> {
    Ok(ObjectRef {
        spoke: row.get(0)?,
        kind: row.get(1)?,
        key: Key {
            namespace: row.get(2)?,
            name: row.get(3)?,
        },
    })
}
