//! Reads the intervals of objects' states, and those in which their spokes were observed.

use anyhow::Result;
use rusqlite::{OptionalExtension, Row};

use super::connection::Connection;
use crate::{
    history::{
        IntervalQuery,
        rows::{IntervalRow, StateRow},
        slices::{IntervalRows, ObjectRows, SLICE_INTERVALS, SpokeRows},
    },
    model::{Interval, Key, SpokeName, Time},
};

pub const INTERVAL_COLUMNS: &str =
    "object, start, finish, created, health_since, operation_since, status, attributes, identity";

pub fn intervals(db: &Connection, query: &IntervalQuery, writer: i64) -> Result<IntervalRows> {
    let measured_from: Time = db.value("SELECT measured_from FROM extent", [])?;
    let first: Option<Time> = db.value("SELECT min(start) FROM sights", [])?;
    let range = Interval(query.range.0.max(measured_from), query.range.1);
    let mut rows = IntervalRows::empty(range, query.with_attributes);
    rows.begins = first.map(|first| first.max(measured_from));
    if !range.is_empty() {
        add_objects(db, query, writer, &mut rows)?;
    }
    let [first, last] =
        [&query.after, &rows.watermark].map(|name| name.as_ref().map(|(spoke, _)| spoke));
    let select =
        "SELECT spoke FROM (SELECT DISTINCT spoke FROM sights UNION SELECT spoke FROM listed)
                  WHERE spoke >= ifnull(?, '') AND ifnull(spoke <= ?, true)";
    let mut spokes: Vec<SpokeName> = db.rows(select, (first, last), |row| row.get(0))?;
    spokes.retain(|spoke| query.filter.includes_spoke(spoke, None));
    for name in spokes {
        let of_spoke = spoke(db, &name, range)?;
        rows.spokes.insert(name, [(writer, of_spoke)].into());
    }
    let mut select = db.prepare_cached("SELECT json FROM documents WHERE id = ?")?;
    for id in rows.document_ids() {
        if let Some(json) = select.query_row([id], |row| row.get(0)).optional()? {
            rows.documents.insert(id, json);
        }
    }
    Ok(rows)
}

fn add_objects(
    db: &Connection,
    query: &IntervalQuery,
    writer: i64,
    slice: &mut IntervalRows,
) -> Result<()> {
    let IntervalQuery {
        kind,
        filter,
        after,
        limit,
        ..
    } = query;
    let mut names = db.prepare_cached(
        "SELECT spoke, namespace, name, object FROM names WHERE kind = ?1 AND (spoke, namespace, name) > (?2, ?3, ?4)
         AND ifnull(namespace = ?5, true) AND ifnull(name = ?6, true) ORDER BY 1, 2, 3",
    )?;
    let mut of_object = db.prepare_cached(&format!(
        "SELECT {INTERVAL_COLUMNS} FROM intervals WHERE object = ?1 AND start < ?3 AND ifnull(finish > ?2, true)
         AND start >= ifnull((SELECT max(start) FROM intervals WHERE object = ?1 AND start <= ?2), 0) ORDER BY start"
    ))?;
    let (spoke, key) = after.clone().unwrap_or_default();
    let mut rows = names.query((
        kind,
        spoke,
        key.namespace,
        key.name,
        &filter.namespace,
        &filter.name,
    ))?;
    let mut count = 0;
    while let Some(row) = rows.next()? {
        let spoke = row.get(0)?;
        if !filter.includes_spoke(&spoke, None) {
            continue;
        }
        let intervals = of_object.query_map(
            (row.get::<_, i64>(3)?, slice.range.0, slice.range.1),
            interval,
        )?;
        let intervals: Vec<_> = intervals.collect::<Result<_, _>>()?;
        if intervals.is_empty() {
            continue;
        }
        if slice.objects.len() >= *limit || count >= SLICE_INTERVALS {
            slice.watermark = slice.objects.last().map(|last| last.name.clone());
            break;
        }
        count += intervals.len();
        let key = Key {
            namespace: row.get(1)?,
            name: row.get(2)?,
        };
        slice.objects.push(ObjectRows {
            name: (spoke, key),
            writer,
            intervals,
        });
    }
    Ok(())
}

/// From a row that begins with [`INTERVAL_COLUMNS`].
pub fn interval(row: &Row) -> rusqlite::Result<IntervalRow> {
    Ok(IntervalRow {
        object: row.get(0)?,
        start: row.get(1)?,
        finish: row.get(2)?,
        created: row.get(3)?,
        state: StateRow {
            health_since: row.get(4)?,
            operation_since: row.get(5)?,
            documents: [row.get(6)?, row.get(7)?, row.get(8)?],
        },
    })
}

fn spoke(db: &Connection, name: &SpokeName, range: Interval) -> Result<SpokeRows> {
    let from_the_last_before = |table| {
        format!(
            "spoke = ?1 AND start >= ifnull((SELECT max(start) FROM {table} WHERE spoke = ?1 AND start <= ?2), 0)"
        )
    };
    let observed = format!(
        "SELECT start, ifnull(counted, max(finish, alive)) FROM sights, extent WHERE {} AND start < ?3 ORDER BY start",
        from_the_last_before("sights")
    );
    let attributes = format!(
        "SELECT start, json FROM spoke_attributes WHERE {} ORDER BY start",
        from_the_last_before("spoke_attributes")
    );
    Ok(SpokeRows {
        observed: db.rows(&observed, (name, range.0, range.1), |row| {
            Ok(Interval(row.get(0)?, row.get(1)?))
        })?,
        attributes: db.rows(&attributes, (name, range.0), |row| {
            Ok((row.get(0)?, row.get(1)?))
        })?,
        // The shard itself releases the spokes that have left.
        last_observed: None,
    })
}
