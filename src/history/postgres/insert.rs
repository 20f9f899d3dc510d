//! Adds rows to one recorder's history. Adding the same rows again changes nothing.

use std::time::Duration;

use anyhow::Result;

use super::connection::Connection;
use crate::{
    history::{ChangeKind, EventRecord, query::DuplicateProbe, rows::Rows},
    model::{InternedString, Time},
};

/// The rows of one statement, so that each ends well within its timeout.
pub const STATEMENT_ROWS: usize = 2000;
/// An event that waited this long may be behind the streams, which wait a little longer for a silent recorder.
const LATE_AFTER: Duration = Duration::from_secs(4);
/// An index entry has a size limit. No valid name is near this, but a ManifestWork can carry any.
const NAME_BYTES: usize = 512;

/// Runs a statement for each chunk of `rows`. Its parameters are those in brackets, and then one array for each column.
macro_rules! execute_for {
    ($connection:expr, $sql:expr, [$($param:expr),*], $rows:expr, |$row:pat_param| $($column:expr),+ $(,)?) => {
        for chunk in $rows.chunks($crate::history::postgres::insert::STATEMENT_ROWS) {
            #[allow(unused_variables, reason = "each column uses only a part of the row")]
            let params: $crate::history::postgres::connection::Params =
                &[$(&$param,)* $(&Vec::from_iter(chunk.iter().map(|$row| $column))),+];
            $connection.execute($sql, params).await?;
        }
    };
}
pub(super) use execute_for;

impl Connection {
    pub async fn insert(&self, recorder: i64, rows: &Rows, now: Time) -> Result<()> {
        self.insert_events(recorder, &rows.events, now).await?;
        self.insert_spokes(recorder, rows).await?;
        self.insert_intervals(recorder, rows, now).await?;
        let sql = "INSERT INTO objects (recorder, spoke, object, namespace, name, state)
            SELECT $1, * FROM unnest($2::text[], $3::int8[], $4::text[], $5::text[], $6::text[])
            ON CONFLICT (spoke, recorder, object) DO UPDATE SET state = excluded.state WHERE objects.state <> excluded.state";
        execute_for!(
            self,
            sql,
            [recorder],
            rows.objects,
            |it| &it.spoke,
            it.object,
            &it.key.namespace,
            &it.key.name,
            &it.state
        );

        let incidents = rows
            .incidents
            .iter()
            .map(|it| serde_json::to_string(it).map(|json| (it, json)));
        let incidents = incidents.collect::<Result<Vec<_>, _>>()?;
        let sql = "INSERT INTO incidents (recorder, id, updated, resolved, state)
            SELECT $1, * FROM unnest($2::text[], $3::int8[], $4::int8[], $5::text[])
            ON CONFLICT (id, recorder) DO UPDATE SET updated = excluded.updated, resolved = excluded.resolved, state = excluded.state
            WHERE incidents.updated <> excluded.updated";
        execute_for!(
            self,
            sql,
            [recorder],
            incidents,
            |(it, json)| &it.id,
            it.updated,
            it.until,
            json
        );
        Ok(())
    }

    async fn insert_events(
        &self,
        recorder: i64,
        events: &[(EventRecord, bool)],
        now: Time,
    ) -> Result<()> {
        let sql = "INSERT INTO events (recorder, serial, subject, outcome, identity, duplicates_after, earliest, unwatched_since,
                version, follows, last_transition, watched, first_list, late, relisted,
                change, spoke, kind, namespace, name, cluster, type, old, new, reason, message)
            SELECT $1, * FROM unnest($2::int8[], $3::int8[], $4::int8[], $5::int8[], $6::int8[], $7::int8[], $8::int8[],
                $9::int8[], $10::int8[], $11::int8[], $12::bool[], $13::bool[], $14::bool[], $15::bool[],
                $16::text[], $17::text[], $18::text[], $19::text[], $20::text[], $21::text[], $22::text[], $23::text[],
                $24::text[], $25::text[], $26::text[])
            ON CONFLICT DO NOTHING";
        execute_for!(
            self,
            sql,
            [recorder],
            events,
            |(
                record @ EventRecord {
                    serial,
                    fingerprint,
                    event,
                    cluster,
                },
                is_first_list,
            )| serial,
            fingerprint.subject,
            fingerprint.outcome,
            fingerprint.identity,
            DuplicateProbe::new(record, 0, 0).after(),
            fingerprint.earliest,
            unwatched_since(record, *is_first_list),
            fingerprint.health_versions.map(|it| it.version),
            fingerprint.health_versions.and_then(|it| it.follows),
            event.last_transition_time,
            fingerprint.watched,
            is_first_list,
            now.since(event.time) > LATE_AFTER,
            record.relisted(),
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

    async fn insert_spokes(&self, recorder: i64, rows: &Rows) -> Result<()> {
        let sql = "INSERT INTO spokes (recorder, spoke, listed) SELECT $1, * FROM unnest($2::text[], $3::bool[])
            ON CONFLICT (spoke, recorder) DO UPDATE SET listed = excluded.listed";
        execute_for!(
            self,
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
            self,
            sql,
            [recorder],
            rows.observed,
            |it| &it.spoke,
            it.proven.0,
            it.proven.1,
            it.finish
        );
        let sql = "INSERT INTO spoke_attributes (recorder, spoke, start, json)
            SELECT $1, * FROM unnest($2::text[], $3::int8[], $4::text[]) ON CONFLICT DO NOTHING";
        execute_for!(
            self,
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
    async fn insert_intervals(&self, recorder: i64, rows: &Rows, now: Time) -> Result<()> {
        let used = rows
            .intervals
            .iter()
            .map(|row| row.start)
            .fold(now, Ord::max);
        let sql = "INSERT INTO documents (recorder, used, id, json) SELECT $1, $2, * FROM unnest($3::int8[], $4::text[])
            ON CONFLICT (id, recorder) DO UPDATE SET used = excluded.used WHERE documents.used < excluded.used - 3600000";
        let documents: Vec<_> = rows.documents.iter().collect();
        execute_for!(
            self,
            sql,
            [recorder, used],
            documents,
            |(id, json)| id,
            json
        );
        let sql = "INSERT INTO names (recorder, used, kind, spoke, namespace, name, object)
            SELECT DISTINCT ON (kind, spoke, namespace, name) $1::int8, $2::int8, *
            FROM unnest($3::text[], $4::text[], $5::text[], $6::text[], $7::int8[]) AS new (kind, spoke, namespace, name)
            ON CONFLICT (kind, spoke, namespace, name, recorder) DO UPDATE SET used = excluded.used";
        let names: Vec<_> = rows.names.iter().collect();
        execute_for!(
            self,
            sql,
            [recorder, used],
            names,
            |(object, (kind, spoke, key))| kind,
            spoke,
            indexable(&key.namespace),
            indexable(&key.name),
            object,
        );
        let sql = "INSERT INTO intervals (recorder, object, start, finish, created, health_since, operation_since, status, attributes, identity)
            SELECT $1, * FROM unnest($2::int8[], $3::int8[], $4::int8[], $5::int8[], $6::int8[], $7::int8[], $8::int8[], $9::int8[], $10::int8[])
            ON CONFLICT (object, recorder, start) DO UPDATE SET finish = excluded.finish, created = coalesce(excluded.created, intervals.created),
                health_since = excluded.health_since, operation_since = excluded.operation_since,
                status = excluded.status, attributes = excluded.attributes, identity = excluded.identity";
        execute_for!(
            self,
            sql,
            [recorder],
            rows.intervals,
            |it| it.object,
            it.start,
            it.finish,
            it.created,
            it.state.health_since,
            it.state.operation_since,
            it.state.documents[0],
            it.state.documents[1],
            it.state.documents[2],
        );
        Ok(())
    }
}

/// For an event that only tells of a time in which its recorder did not watch, the start of that time. If another recorder
/// watched from then until the event, that one has all that happened, and the event is not shown.
fn unwatched_since(record: &EventRecord, is_first_list: bool) -> Option<Time> {
    match record.event.change {
        ChangeKind::Spoke if is_first_list && record.event.to.as_deref() == Some("live") => {
            Some(record.event.time - Duration::from_millis(1))
        }
        _ => record
            .fingerprint
            .earliest
            .filter(|_| record.event.is_gap_before_list() || record.relisted() == Some(true)),
    }
}

fn indexable(name: &InternedString) -> InternedString {
    if name.len() > NAME_BYTES {
        name[..name.floor_char_boundary(NAME_BYTES)].into()
    } else {
        name.clone()
    }
}
