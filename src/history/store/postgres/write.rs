//! Writes one recorder's rows. The caller makes it one transaction. Adding the same rows again changes nothing.

use anyhow::Result;

use super::connection::{Connection, Params};
use crate::{
    history::{
        EventRecord,
        rows::{Commit, Rewind, Rows},
    },
    model::{InternedString, Time},
};

/// The rows of one statement, so that each ends well within its timeout.
const STATEMENT_ROWS: usize = 2000;
/// An index entry has a size limit. No valid name is near this, but a ManifestWork can carry any.
const NAME_BYTES: usize = 512;

/// Runs a statement for each chunk of `rows`. Its parameters are those in brackets, and then one array for each column.
macro_rules! execute_for {
    ($db:expr, $sql:expr, [$($param:expr),*], $rows:expr, |$row:pat_param| $($column:expr),+ $(,)?) => {
        for chunk in $rows.chunks(STATEMENT_ROWS) {
            #[allow(unused_variables, reason = "each column uses only a part of the row")]
            let params: Params = &[$(&$param,)* $(&chunk.iter().map(|$row| $column).collect::<Vec<_>>()),+];
            $db.execute($sql, params).await?;
        }
    };
}

pub async fn commit(db: &Connection, recorder: i64, commit: &Commit) -> Result<()> {
    if let Some(time) = commit.rewind {
        rewind(db, recorder, time).await?;
    }
    let sql = "UPDATE intervals SET finish = ended.finish
               FROM unnest($2::int8[], $3::int8[], $4::int8[]) AS ended (object, start, finish)
               WHERE (intervals.object, recorder, intervals.start) = (ended.object, $1, ended.start)";
    execute_for!(
        db,
        sql,
        [recorder],
        commit.ended,
        |(object, interval)| object,
        interval.0,
        interval.1
    );
    for (spoke, kept) in &commit.kept_objects {
        let kept: Vec<_> = kept.iter().collect();
        db.execute(
            "DELETE FROM objects WHERE spoke = $1 AND recorder = $2 AND object <> ALL ($3)",
            &[spoke, &recorder, &kept],
        )
        .await?;
    }
    let sql = "DELETE FROM objects WHERE recorder = $1 AND (spoke, object) IN (SELECT * FROM unnest($2::text[], $3::int8[]))";
    execute_for!(
        db,
        sql,
        [recorder],
        commit.deleted_objects,
        |object| &object.spoke,
        object.id()
    );
    let sql = "DELETE FROM incidents WHERE recorder = $1 AND id = ANY ($2)";
    execute_for!(db, sql, [recorder], commit.deleted_incidents, |id| id);
    add_rows(db, recorder, &commit.rows, commit.through).await
}

pub async fn add_rows(db: &Connection, recorder: i64, rows: &Rows, now: Time) -> Result<()> {
    add_events(db, recorder, &rows.events).await?;
    add_spokes(db, recorder, rows).await?;
    add_intervals(db, recorder, rows, now).await?;
    let sql = "INSERT INTO objects (recorder, spoke, object, namespace, name, state)
               SELECT $1, * FROM unnest($2::text[], $3::int8[], $4::text[], $5::text[], $6::text[])
               ON CONFLICT (spoke, recorder, object) DO UPDATE SET state = excluded.state WHERE objects.state <> excluded.state";
    execute_for!(
        db,
        sql,
        [recorder],
        rows.objects,
        |(object, state)| &object.spoke,
        object.id(),
        &object.key.namespace,
        &object.key.name,
        state
    );
    let incidents = rows
        .incidents
        .iter()
        .map(|incident| Ok((incident, serde_json::to_string(incident)?)));
    let incidents: Vec<_> = incidents.collect::<Result<_>>()?;
    let sql = "INSERT INTO incidents (recorder, id, updated, resolved, state)
               SELECT $1, * FROM unnest($2::text[], $3::int8[], $4::int8[], $5::text[])
               ON CONFLICT (id, recorder) DO UPDATE SET updated = excluded.updated, resolved = excluded.resolved, state = excluded.state
               WHERE incidents.updated <> excluded.updated";
    execute_for!(
        db,
        sql,
        [recorder],
        incidents,
        |(incident, json)| &incident.id,
        incident.updated,
        incident.until,
        json
    );
    Ok(())
}

async fn add_events(db: &Connection, recorder: i64, events: &[EventRecord]) -> Result<()> {
    let sql = "INSERT INTO events (recorder, serial, subject, outcome, identity, duplicates_after, earliest, unwatched_since,
                   version, follows, last_transition, watched, first_list, late, relisted, change, spoke, kind, namespace,
                   name, cluster, type, old, new, reason, message)
               SELECT $1, * FROM unnest($2::int8[], $3::int8[], $4::int8[], $5::int8[], $6::int8[], $7::int8[], $8::int8[],
                   $9::int8[], $10::int8[], $11::int8[], $12::bool[], $13::bool[], $14::bool[], $15::bool[], $16::text[],
                   $17::text[], $18::text[], $19::text[], $20::text[], $21::text[], $22::text[], $23::text[], $24::text[],
                   $25::text[], $26::text[])
               ON CONFLICT DO NOTHING";
    execute_for!(
        db,
        sql,
        [recorder],
        events,
        |record @ EventRecord {
             serial,
             fingerprint,
             event,
             cluster,
             first_list,
             late,
         }| serial,
        fingerprint.subject,
        fingerprint.outcome,
        fingerprint.identity,
        record.duplicates_after(),
        fingerprint.earliest,
        record.unwatched_since(),
        fingerprint.health_versions.map(|versions| versions.version),
        fingerprint
            .health_versions
            .and_then(|versions| versions.follows),
        event.last_transition_time,
        fingerprint.watched,
        first_list,
        late,
        event.relisted,
        event.change,
        &event.spoke,
        event.kind,
        &event.namespace,
        event.name.as_ref().map(indexable),
        cluster.as_ref().map(indexable),
        &event.type_,
        &event.from,
        &event.to,
        &event.reason,
        &event.message,
    );
    Ok(())
}

async fn add_spokes(db: &Connection, recorder: i64, rows: &Rows) -> Result<()> {
    let sql = "INSERT INTO spokes (recorder, spoke, listed) SELECT $1, * FROM unnest($2::text[], $3::bool[])
               ON CONFLICT (spoke, recorder) DO UPDATE SET listed = excluded.listed";
    execute_for!(
        db,
        sql,
        [recorder],
        rows.spokes,
        |(spoke, is_listed)| spoke,
        is_listed
    );
    let sql = "INSERT INTO observed (recorder, spoke, start, last_contact, finish)
               SELECT $1, * FROM unnest($2::text[], $3::int8[], $4::int8[], $5::int8[])
               ON CONFLICT (spoke, recorder, start) DO UPDATE SET last_contact = excluded.last_contact, finish = excluded.finish";
    execute_for!(
        db,
        sql,
        [recorder],
        rows.observed,
        |row| &row.spoke,
        row.proven.0,
        row.proven.1,
        row.finish
    );
    let sql = "INSERT INTO spoke_attributes (recorder, spoke, start, json)
               SELECT $1, * FROM unnest($2::text[], $3::int8[], $4::text[]) ON CONFLICT DO NOTHING";
    execute_for!(
        db,
        sql,
        [recorder],
        rows.spoke_attributes,
        |(spoke, start, json)| spoke,
        start,
        json
    );
    Ok(())
}

/// Renewing `used` keeps the pruning, which cannot see this transaction's intervals, from deleting what they refer to.
async fn add_intervals(db: &Connection, recorder: i64, rows: &Rows, now: Time) -> Result<()> {
    let used = rows
        .intervals
        .iter()
        .map(|row| row.start)
        .fold(now, Ord::max);
    let sql = "INSERT INTO documents (recorder, used, id, json) SELECT $1, $2, * FROM unnest($3::int8[], $4::text[])
               ON CONFLICT (id, recorder) DO UPDATE SET used = excluded.used WHERE documents.used < excluded.used - 3600000";
    let documents: Vec<_> = rows.documents.iter().collect();
    execute_for!(db, sql, [recorder, used], documents, |(id, json)| id, json);
    let sql = "INSERT INTO names (recorder, used, kind, spoke, namespace, name, object)
               SELECT DISTINCT ON (kind, spoke, namespace, name) $1::int8, $2::int8, *
               FROM unnest($3::text[], $4::text[], $5::text[], $6::text[], $7::int8[]) AS new (kind, spoke, namespace, name)
               ON CONFLICT (kind, spoke, namespace, name, recorder) DO UPDATE SET used = excluded.used";
    let names: Vec<_> = rows.names.iter().collect();
    execute_for!(
        db,
        sql,
        [recorder, used],
        names,
        |object| object.kind,
        &object.spoke,
        indexable(&object.key.namespace),
        indexable(&object.key.name),
        object.id(),
    );
    let sql = "INSERT INTO intervals (recorder, object, start, finish, created, health_since, operation_since, status, attributes, identity)
               SELECT $1, * FROM unnest($2::int8[], $3::int8[], $4::int8[], $5::int8[], $6::int8[], $7::int8[], $8::int8[], $9::int8[], $10::int8[])
               ON CONFLICT (object, recorder, start) DO UPDATE SET finish = excluded.finish,
                   created = coalesce(excluded.created, intervals.created), health_since = excluded.health_since,
                   operation_since = excluded.operation_since, status = excluded.status, attributes = excluded.attributes,
                   identity = excluded.identity";
    execute_for!(
        db,
        sql,
        [recorder],
        rows.intervals,
        |row| row.object,
        row.start,
        row.finish,
        row.created,
        row.state.health_since,
        row.state.operation_since,
        row.state.documents[0],
        row.state.documents[1],
        row.state.documents[2],
    );
    Ok(())
}

async fn rewind(db: &Connection, recorder: i64, rewind: Rewind) -> Result<()> {
    let move_events = "UPDATE events SET serial = $3 + moved.position
                       FROM (SELECT serial, row_number() OVER (ORDER BY serial) AS position FROM events WHERE recorder = $1 AND serial > $2) AS moved
                       WHERE events.recorder = $1 AND events.serial = moved.serial";
    db.execute(
        move_events,
        &[&recorder, &rewind.last_kept(), &rewind.first_moved()],
    )
    .await?;
    let extent =
        "UPDATE fleetwatch SET pruned = least(pruned, $1), measured_from = least(measured_from, $2)
                  WHERE pruned > $1 OR measured_from > $2";
    db.execute(extent, &[&rewind.first_moved(), &rewind.0])
        .await?;
    for statement in [
        "UPDATE recorders SET began = $2 WHERE id = $1 AND began > $2",
        // An interval ends no earlier than it begins, so the index of their ends finds these.
        "DELETE FROM intervals WHERE recorder = $1 AND start > $2 AND (finish IS NULL OR finish > $2)",
        "UPDATE intervals SET finish = $2 WHERE recorder = $1 AND finish > $2",
        "DELETE FROM observed WHERE recorder = $1 AND start > $2",
        "UPDATE observed SET last_contact = least(last_contact, $2), finish = $2 WHERE recorder = $1 AND finish > $2",
        "DELETE FROM spoke_attributes WHERE recorder = $1 AND start > $2",
    ] {
        db.execute(statement, &[&recorder, &rewind.0]).await?;
    }
    Ok(())
}

fn indexable(name: &InternedString) -> InternedString {
    if name.len() > NAME_BYTES {
        name[..name.floor_char_boundary(NAME_BYTES)].into()
    } else {
        name.clone()
    }
}
