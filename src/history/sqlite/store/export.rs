//! Reads all of a state directory of any format, and changes nothing in it.

use std::{fs::File, path::Path};

use anyhow::{Context, Result, ensure};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, OpenFlags, Row};

use super::{Store, read::record};
use crate::{
    history::{
        Serial,
        event::hash,
        rows::{Document, IntervalRow, ObjectRow, ObservedRow, Rows, StateRow, object_id},
        sqlite::file,
    },
    model::{Interval, Key, Kind, Time},
};

const CHUNK_ROWS: usize = 2000;

/// One snapshot of a file, which a shard may still be writing.
pub struct Export {
    store: Store,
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
        let store = Store::on(Connection::open_with_flags(
            uri,
            OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
        )?)?;
        ensure!(!store.is_blank()?, "its {} is empty", file::NAME);
        store.db.execute_batch("BEGIN")?;
        // Shards that start together can begin in the same millisecond.
        let select = "SELECT began, max(began, pruned), max(alive, ifnull((SELECT max(finish) FROM sights), 0)),
            ifnull((SELECT spoke || start FROM sights ORDER BY start, spoke LIMIT 1), '') FROM extent";
        let (created, began, written_through, first_list): (Serial, Serial, Time, String) =
            store.db.query_row(select, [], |row| row.try_into())?;
        Ok(Self {
            store,
            origin: hash(created.0, &[&first_list]),
            began: began.time(),
            written_through,
            _lock: lock,
        })
    }

    /// Passes on the rows, a few thousand at a time.
    pub fn read(self, mut send: impl FnMut(Rows) -> Result<()>) -> Result<()> {
        let mut table =
            |name: &str, select: &str, add: &dyn Fn(&Row, &mut Rows) -> Result<()>| -> Result<()> {
                if !self.store.has_table(name)? {
                    return Ok(());
                }
                let mut select = self.store.db.prepare(select)?;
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
        table("events", "SELECT * FROM events", &|row, rows| {
            rows.events.push((record(row)?, false));
            Ok(())
        })?;
        let spokes = "SELECT spoke, spoke IN listed FROM (SELECT spoke FROM sights UNION SELECT spoke FROM listed)";
        table("sights", spokes, &|row, rows| {
            rows.spokes.push(row.try_into()?);
            Ok(())
        })?;
        // The time before `measured_from` has lost some of its intervals, so it must not count as observed.
        let observed = "SELECT spoke, max(start, measured_from), max(finish, measured_from), ifnull(counted, max(finish, alive)) AS last
            FROM sights, extent WHERE last > measured_from";
        table("sights", observed, &|row, rows| {
            let proven = Interval(row.get(1)?, row.get(2)?);
            rows.observed.push(ObservedRow {
                spoke: row.get(0)?,
                proven,
                finish: row.get(3)?,
            });
            Ok(())
        })?;
        table(
            "spoke_attributes",
            "SELECT spoke, start, json FROM spoke_attributes",
            &|row, rows| {
                rows.spoke_attributes.push(row.try_into()?);
                Ok(())
            },
        )?;
        table(
            "names",
            "SELECT object, kind, spoke, namespace, name FROM names",
            &|row, rows| {
                rows.names
                    .insert(row.get(0)?, (row.get(1)?, row.get(2)?, key(row, 3)?));
                Ok(())
            },
        )?;
        table(
            "documents",
            "SELECT id, json FROM documents",
            &|row, rows| {
                rows.documents.insert(row.get(0)?, row.get(1)?);
                Ok(())
            },
        )?;
        let intervals = "SELECT object, start, finish, created, health_since, operation_since, status, attributes, identity FROM intervals";
        table("intervals", intervals, &|row, rows| {
            let documents = [row.get(6)?, row.get(7)?, row.get(8)?];
            let state = StateRow {
                health_since: row.get(4)?,
                operation_since: row.get(5)?,
                documents,
            };
            rows.intervals.push(IntervalRow {
                object: row.get(0)?,
                start: row.get(1)?,
                finish: row.get(2)?,
                created: row.get(3)?,
                state,
            });
            Ok(())
        })?;
        table(
            "stretches",
            "SELECT spoke, namespace, name, start, finish, id, available FROM stretches",
            &|row, rows| {
                let spoke = row.get(0)?;
                let key = key(row, 1)?;
                let (state, documents) = StateRow::of_format_1(&key, row.get(5)?, row.get(6)?)?;
                let object = object_id(Kind::HostedCluster, &spoke, &key);
                rows.documents
                    .extend(documents.map(|Document(id, json)| (id, json)));
                rows.names.insert(object, (Kind::HostedCluster, spoke, key));
                rows.intervals.push(IntervalRow {
                    object,
                    start: row.get(3)?,
                    finish: row.get(4)?,
                    created: None,
                    state,
                });
                Ok(())
            },
        )?;
        table(
            "objects",
            "SELECT spoke, kind, namespace, name, state FROM objects",
            &|row, rows| {
                let spoke = row.get(0)?;
                let key = key(row, 2)?;
                rows.objects.push(ObjectRow {
                    object: object_id(row.get(1)?, &spoke, &key),
                    spoke,
                    key,
                    state: row.get(4)?,
                });
                Ok(())
            },
        )?;
        send(Rows {
            incidents: self.store.incidents()?,
            ..Rows::default()
        })
    }
}

fn key(row: &Row, first: usize) -> rusqlite::Result<Key> {
    Ok(Key {
        namespace: row.get(first)?,
        name: row.get(first + 1)?,
    })
}
