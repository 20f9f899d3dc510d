//! Looks for damage in a file.
//!
//! `PRAGMA quick_check` cannot be paused, and it keeps the write-ahead log from being reset while it runs. So a large
//! file is checked by reading every table and index in key order, a few rows at a time. SQLite reports a damaged page
//! when it reads the page.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rusqlite::{
    params_from_iter,
    types::{Value, ValueRef},
};

use super::{
    STEP_ROWS,
    connection::{Connection, UnusableFile},
};

/// A file up to this size is checked whole before the first write.
const QUICK_CHECK_BYTES: u64 = 32 << 20;
/// How long a larger file is checked before the first write. The rest is checked between writes.
const FIRST_CHECK_TIME: Duration = Duration::from_secs(1);

const LOWEST: ValueRef = ValueRef::Integer(i64::MIN);
const EMPTY: ValueRef = ValueRef::Text(b"");

/// Selects the entries of an index on `events` that follow a key. A row value would not seek within equal values.
macro_rules! index_scan {
    ($column:literal, $lowest:literal) => {
        concat!(
            "SELECT ",
            $column,
            ", serial FROM events INDEXED BY events_by_",
            $column,
            " WHERE ",
            $column,
            " IS ?1 AND serial > ?2 UNION ALL ",
            "SELECT ",
            $column,
            ", serial FROM events INDEXED BY events_by_",
            $column,
            " WHERE ",
            $column,
            " > ifnull(?1, ",
            $lowest,
            ") ORDER BY 1, 2"
        )
    };
}

/// For each table and index: its name, the query for the rows after a key, with the key in its first columns, and the
/// first key. What a start reads comes first.
const SCANS: [(&str, &str, &[ValueRef]); 15] = [
    ("incidents", "SELECT * FROM incidents WHERE id > ? ORDER BY 1", &[EMPTY]),
    ("peers", "SELECT * FROM peers WHERE shard > ? ORDER BY 1", &[LOWEST]),
    ("listed", "SELECT * FROM listed WHERE spoke > ? ORDER BY 1", &[EMPTY]),
    ("sights", "SELECT * FROM sights WHERE (spoke, start) > (?, ?) ORDER BY 1, 2", &[EMPTY, LOWEST]),
    ("objects", "SELECT rowid, * FROM objects WHERE rowid > ? ORDER BY 1", &[LOWEST]),
    (
        "sqlite_autoindex_objects_1",
        "SELECT spoke, kind, namespace, name FROM objects WHERE (spoke, kind, namespace, name) > (?, ?, ?, ?)
         ORDER BY 1, 2, 3, 4",
        &[EMPTY; 4],
    ),
    (
        "names",
        "SELECT * FROM names WHERE (kind, spoke, namespace, name) > (?, ?, ?, ?) ORDER BY 1, 2, 3, 4",
        &[EMPTY; 4],
    ),
    (
        "current_intervals",
        "SELECT object, start FROM intervals INDEXED BY current_intervals
         WHERE finish IS NULL AND (object, start) > (?, ?) ORDER BY 1, 2",
        &[LOWEST; 2],
    ),
    (
        "spoke_attributes",
        "SELECT * FROM spoke_attributes WHERE (spoke, start) > (?, ?) ORDER BY 1, 2",
        &[EMPTY, LOWEST],
    ),
    ("documents", "SELECT * FROM documents WHERE id > ? ORDER BY 1", &[LOWEST]),
    ("intervals", "SELECT * FROM intervals WHERE (object, start) > (?, ?) ORDER BY 1, 2", &[LOWEST; 2]),

    ("events_by_subject", index_scan!("subject", "-1"), &[ValueRef::Null, LOWEST]),
    ("events_by_cluster", index_scan!("cluster", "''"), &[ValueRef::Null, LOWEST]),
    ("events_by_name", index_scan!("name", "''"), &[ValueRef::Null, LOWEST]),
    ("events", "SELECT * FROM events WHERE serial > ? ORDER BY 1", &[LOWEST]),
];

/// How far the check of a large file has got.
#[derive(Default)]
pub struct IntegrityCheck {
    scan: usize,
    /// The last key that this scan read.
    after: Option<Vec<Value>>,
}

impl IntegrityCheck {
    /// Checks as much as can be checked quickly, and returns what is left.
    pub fn begin(db: &Connection) -> Result<Option<Self>> {
        if db.number("PRAGMA page_count")? * db.number("PRAGMA page_size")? <= QUICK_CHECK_BYTES {
            let finding: String = db.value("PRAGMA quick_check(1)", [])?;
            ensure!(
                finding == "ok",
                UnusableFile(format!("it is corrupt: {finding}"))
            );
            return Ok(None);
        }
        let deadline = Instant::now() + FIRST_CHECK_TIME;
        let mut left = Some(Self::default());
        while let Some(check) = left.take_if(|_| Instant::now() < deadline) {
            left = check.step(db)?;
        }
        Ok(left)
    }

    /// Returns what is left of it.
    pub fn step(self, db: &Connection) -> Result<Option<Self>> {
        let (name, sql, first) = SCANS[self.scan];
        let first = || first.iter().map(|&part| Value::try_from(part)).collect();
        let after = self.after.map_or_else(first, Ok)?;
        // A file is checked before anything is written to it, so it may lack a table.
        let is_there = db.exists("SELECT 1 FROM sqlite_schema WHERE name = ?", [name])?;
        let after = if is_there {
            read_after(db, sql, &after)?
        } else {
            None
        };
        let scan = self.scan + usize::from(after.is_none());
        Ok((scan < SCANS.len()).then_some(Self { scan, after }))
    }
}

/// Reads one step's rows, and returns the last key if more may follow.
fn read_after(db: &Connection, sql: &str, after: &[Value]) -> Result<Option<Vec<Value>>> {
    let mut select = db.prepare(sql)?;
    let mut rows = select.query(params_from_iter(after))?;
    for _ in 1..STEP_ROWS {
        if rows.next()?.is_none() {
            return Ok(None);
        }
    }
    let Some(row) = rows.next()? else {
        return Ok(None);
    };
    let last: Vec<Value> = (0..after.len())
        .map(|column| row.get(column))
        .collect::<Result<_, _>>()?;
    // Keys that are out of order could make the scan go round for ever.
    let advanced = last.iter().map(sort_key).gt(after.iter().map(sort_key));
    ensure!(
        advanced,
        UnusableFile("it is corrupt: rows are out of order".into())
    );
    Ok(Some(last))
}

/// SQLite's order for the values of one key column, which are all integers or all text, or null.
fn sort_key(value: &Value) -> Option<(i64, &str)> {
    match value {
        Value::Integer(number) => Some((*number, "")),
        Value::Text(text) => Some((0, text)),
        _ => None,
    }
}
