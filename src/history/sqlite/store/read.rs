//! Reads events from a store.

use std::collections::BTreeSet;

use anyhow::Result;
use rusqlite::{Row, ToSql};

use super::Store;
use crate::{
    history::{
        ChangeKind, Event, Serial,
        event::{EventRecord, Fingerprint, HealthVersions},
        query::{EventQuery, EventSlice, Extent, Order},
    },
    model::SpokeName,
    shard::Index,
};

/// A slice whose messages are longer than this, on average over its limit, is cut short.
const MESSAGE_BYTES: usize = 4096;

/// A `WHERE` clause. Only the conditions that are asked for are in it, so that SQLite can pick an index.
#[derive(Default)]
struct WhereClause<'a> {
    sql: Vec<&'a str>,
    params: Vec<&'a dyn ToSql>,
}

impl<'a> WhereClause<'a> {
    fn and<T: ToSql>(mut self, sql: &'a str, param: Option<&'a T>) -> Self {
        if let Some(param) = param {
            self.sql.push(sql);
            self.params.push(param);
        }
        self
    }
}

impl Store {
    pub fn extent(&self) -> Result<Extent> {
        let read = |row: &Row| {
            Ok(Extent {
                began: row.get(0)?,
                pruned: row.get(1)?,
                ..Extent::default()
            })
        };
        Ok(self
            .db
            .prepare_cached("SELECT began, pruned FROM extent")?
            .query_row([], read)?)
    }

    pub fn events(&self, query: &EventQuery, index: Index) -> Result<EventSlice> {
        let filter = &query.filter;
        let (low, high) = query.bounds(index);
        let changes = (!filter.changes.is_empty())
            .then(|| serde_json::to_string(&filter.changes))
            .transpose()?;
        let of_object = WhereClause::default()
            .and("namespace = ?", filter.namespace.as_ref())
            .and("name = ?", filter.name.as_ref())
            .and("cluster = ?", filter.cluster.as_ref())
            .and("kind = ?", filter.kind.as_ref())
            .and("type = ?", filter.type_.as_ref());
        let or_gap = format!("({} OR change = 'gap')", of_object.sql.join(" AND "));
        let mut clause = if filter.with_gaps && !of_object.sql.is_empty() {
            WhereClause {
                sql: vec![&or_gap],
                ..of_object
            }
        } else {
            of_object
        }
        .and("serial > ?", Some(&low))
        .and("serial < ?", Some(&high))
        .and("spoke = ?", filter.spoke.as_ref())
        .and(
            "change IN (SELECT value FROM json_each(?))",
            changes.as_ref(),
        );
        if changes.is_some()
            && filter
                .changes
                .iter()
                .all(|it| matches!(it, ChangeKind::Spoke | ChangeKind::Gap))
        {
            // These few have no name, so the index of names finds them without reading all events.
            clause.sql.push("name IS NULL");
        }
        let direction = if query.order == Order::Oldest {
            "ASC"
        } else {
            "DESC"
        };
        let sql = format!(
            "SELECT * FROM events WHERE {} ORDER BY serial {direction}",
            clause.sql.join(" AND ")
        );
        let mut select = self.db.prepare(&sql)?;
        let mut slice = EventSlice::default();
        let mut room = query.limit.saturating_mul(MESSAGE_BYTES);
        for record in select.query_map(&clause.params[..], record)? {
            slice.more = slice.records.len() == query.limit || room == 0;
            if slice.more {
                break;
            }
            let record = slice.records.push_mut(record?);
            room = room.saturating_sub(
                record
                    .event
                    .message
                    .as_ref()
                    .map_or(0, |message| message.len()),
            );
        }
        // The extent is read last, so that nothing can be pruned unnoticed between the two.
        Ok(EventSlice {
            extent: self.extent()?,
            ..slice
        })
    }

    pub fn spokes(&self) -> Result<BTreeSet<SpokeName>> {
        let mut select = self.db.prepare("SELECT DISTINCT spoke FROM sights")?;
        Ok(select
            .query_map([], |row| row.get(0))?
            .collect::<Result<_, _>>()?)
    }
}

pub(super) fn record(row: &Row) -> rusqlite::Result<EventRecord> {
    let serial: Serial = row.get(0)?;
    // A file of format 1 lacks the last two columns until it is migrated.
    let is_migrated = row.as_ref().column_count() > 19;
    let event = Event {
        kind: row.get(2)?,
        namespace: row.get(3)?,
        name: row.get(4)?,
        type_: row.get(6)?,
        from: row.get(7)?,
        to: row.get(8)?,
        reason: row.get(9)?,
        message: row.get(10)?,
        last_transition_time: if is_migrated { row.get(19)? } else { None },
        relisted: if is_migrated { row.get(20)? } else { None },
        ..Event::new(row.get(5)?, serial.time(), row.get(1)?)
    };
    let version: Option<i64> = row.get(17)?;
    let follows = row.get(18)?;
    let fingerprint = Fingerprint {
        subject: row.get(11)?,
        outcome: row.get(12)?,
        identity: row.get(13)?,
        watched: row.get(14)?,
        earliest: row.get(15)?,
        health_versions: version.map(|version| HealthVersions { version, follows }),
    };
    Ok(EventRecord {
        serial,
        fingerprint,
        event,
        cluster: row.get(16)?,
    })
}
