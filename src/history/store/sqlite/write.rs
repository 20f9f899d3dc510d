//! Writes the rows of a commit. The caller makes it one transaction.

use std::collections::BTreeMap;

use anyhow::Result;
use rusqlite::params;

use super::connection::Connection;
use crate::{
    history::{
        EventRecord,
        rows::{Commit, IntervalRow, ObjectRef, ObservedRow, Rewind, Rows},
    },
    model::{Interval, Key},
};

pub fn commit(db: &Connection, commit: &Commit) -> Result<()> {
    if let Some(time) = commit.rewind {
        rewind(db, time)?;
    }
    for (object, Interval(start, finish)) in &commit.ended {
        db.run(
            "UPDATE intervals SET finish = ? WHERE object = ? AND start = ?",
            (finish, object, start),
        )?;
    }
    for (spoke, kept) in &commit.kept_objects {
        let select = "SELECT kind, namespace, name FROM objects WHERE spoke = ?";
        let stored: Vec<_> = db.rows(select, [spoke], |row| {
            let key = Key {
                namespace: row.get(1)?,
                name: row.get(2)?,
            };
            Ok(ObjectRef {
                spoke: spoke.clone(),
                kind: row.get(0)?,
                key,
            })
        })?;
        for object in stored.iter().filter(|object| !kept.contains(&object.id())) {
            delete_object(db, object)?;
        }
    }
    for object in &commit.deleted_objects {
        delete_object(db, object)?;
    }
    for id in &commit.deleted_incidents {
        db.run("DELETE FROM incidents WHERE id = ?", [id])?;
    }
    add_rows(db, &commit.rows)?;
    for (peer, Interval(first, last)) in &commit.peers {
        db.run("REPLACE INTO peers VALUES (?, ?, ?)", (peer, first, last))?;
    }
    db.run("UPDATE extent SET alive = ?", [commit.through])?;
    Ok(())
}

fn add_rows(db: &Connection, rows: &Rows) -> Result<()> {
    for record in &rows.events {
        add_event(db, record)?;
    }
    for (spoke, is_listed) in &rows.spokes {
        let sql = if *is_listed {
            "INSERT OR IGNORE INTO listed VALUES (?)"
        } else {
            "DELETE FROM listed WHERE spoke = ?"
        };
        db.run(sql, [spoke])?;
    }
    for ObservedRow {
        spoke,
        proven,
        finish,
    } in &rows.observed
    {
        db.run(
            "REPLACE INTO sights VALUES (?, ?, ?, ?)",
            (spoke, proven.0, proven.1, finish),
        )?;
    }
    for (spoke, start, json) in &rows.spoke_attributes {
        let add = "REPLACE INTO spoke_attributes SELECT ?1, ?2, ?3
                   WHERE ?3 IS NOT (SELECT json FROM spoke_attributes WHERE spoke = ?1 ORDER BY start DESC LIMIT 1)";
        db.run(add, (spoke, start, json))?;
    }
    for object in &rows.names {
        add_name(db, object)?;
    }
    add_intervals(db, &rows.intervals, &rows.documents)?;
    // After a restart almost nothing differs, and then nothing is written.
    for (ObjectRef { spoke, kind, key }, state) in &rows.objects {
        let upsert = "INSERT INTO objects VALUES (?, ?, ?, ?, ?)
                      ON CONFLICT DO UPDATE SET state = excluded.state WHERE state != excluded.state";
        db.run(upsert, (spoke, kind, &key.namespace, &key.name, state))?;
    }
    for incident in &rows.incidents {
        let state = serde_json::to_string(incident)?;
        db.run(
            "REPLACE INTO incidents VALUES (?, ?, ?)",
            (&incident.id, incident.updated, state),
        )?;
    }
    Ok(())
}

fn add_event(db: &Connection, record: &EventRecord) -> Result<()> {
    let EventRecord {
        event, fingerprint, ..
    } = record;
    let versions = fingerprint.health_versions;
    let values = params![
        record.serial,
        event.spoke,
        event.kind,
        event.namespace,
        event.name,
        event.change,
        event.type_,
        event.from,
        event.to,
        event.reason,
        event.message,
        fingerprint.subject,
        fingerprint.outcome,
        fingerprint.identity,
        fingerprint.watched,
        fingerprint.earliest,
        record.cluster,
        versions.map(|versions| versions.version),
        versions.and_then(|versions| versions.follows),
        event.last_transition_time,
        event.relisted,
        record.first_list,
        record.late,
    ];
    db.run(
        "INSERT OR IGNORE INTO events VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
        values,
    )?;
    Ok(())
}

pub fn add_name(db: &Connection, object: &ObjectRef) -> Result<()> {
    let ObjectRef { spoke, kind, key } = object;
    db.run(
        "INSERT OR IGNORE INTO names VALUES (?, ?, ?, ?, ?)",
        (kind, spoke, &key.namespace, &key.name, object.id()),
    )?;
    Ok(())
}

pub fn add_intervals(
    db: &Connection,
    intervals: &[IntervalRow],
    documents: &BTreeMap<i64, String>,
) -> Result<()> {
    // A sweep deletes the documents that were last used before its cutoff.
    let used = intervals.iter().map(|row| row.start).max();
    for (id, json) in documents {
        let keep = "INSERT INTO documents VALUES (?, max(?, (SELECT measured_from FROM extent)), ?)
                    ON CONFLICT DO UPDATE SET used = excluded.used WHERE used < excluded.used";
        db.run(keep, (id, used, json))?;
    }
    for IntervalRow {
        object,
        start,
        finish,
        created,
        state,
    } in intervals
    {
        // Of two changes in one millisecond, the second replaces the first.
        let add = "REPLACE INTO intervals
                   VALUES (?1, ?2, ?3, ifnull(?4, (SELECT created FROM intervals WHERE object = ?1 AND start = ?2)), ?5, ?6, ?7, ?8, ?9)";
        let [status, attributes, identity] = state.documents;
        db.run(
            add,
            (
                object,
                start,
                finish,
                created,
                state.health_since,
                state.operation_since,
                status,
                attributes,
                identity,
            ),
        )?;
    }
    Ok(())
}

fn delete_object(db: &Connection, ObjectRef { spoke, kind, key }: &ObjectRef) -> Result<()> {
    let delete = "DELETE FROM objects WHERE spoke = ? AND kind = ? AND namespace = ? AND name = ?";
    db.run(delete, (spoke, kind, &key.namespace, &key.name))?;
    Ok(())
}

fn rewind(db: &Connection, rewind: Rewind) -> Result<()> {
    let move_events = "UPDATE events SET serial = ?2 + moved.position
                       FROM (SELECT serial, row_number() OVER (ORDER BY serial) AS position FROM events WHERE serial > ?1) AS moved
                       WHERE events.serial = moved.serial";
    db.run(move_events, (rewind.last_kept(), rewind.first_moved()))?;
    let extent = "UPDATE extent SET began = min(began, ?1), pruned = min(pruned, ?1), measured_from = min(measured_from, ?2)";
    db.run(extent, (rewind.first_moved(), rewind.0))?;
    for statement in [
        "DELETE FROM intervals WHERE start > ?",
        "UPDATE intervals SET finish = ?1 WHERE finish > ?1",
        "DELETE FROM sights WHERE start > ?",
        "UPDATE sights SET finish = min(finish, ?1), counted = min(counted, ?1) WHERE finish > ?1 OR counted > ?1",
        "DELETE FROM spoke_attributes WHERE start > ?",
    ] {
        db.run(statement, [rewind.0])?;
    }
    Ok(())
}
