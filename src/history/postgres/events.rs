//! Reads events. Every copy's record is stored, and a read leaves out all but the first.

use std::collections::BTreeSet;

use anyhow::Result;
use tokio_postgres::{Row, types::ToSql};

use super::connection::Connection;
use crate::{
    history::{
        ChangeKind, Cursor, Event, EventRecord, Fingerprint, HealthVersions, Serial,
        query::{DuplicateProbe, EventQuery, Order},
    },
    model::{InternedString, Kind, SpokeName},
    shard::Index,
};

const COLUMNS: &str = "serial, recorder, spoke, kind, namespace, name, change, type, old, new, reason, message,
    last_transition, relisted, subject, outcome, identity, watched, earliest, version, follows, cluster";

const RECENT_CONTACT_MILLIS: i64 = 2000;

/// Whether another recorder watched throughout the time that the event `of` only tells about.
///
/// That takes a later contact as proof. But a spoke changes hands routinely, so less will do for a first list. For its gap,
/// the other recorder only has to write on. A difference would be lost if that one's watch had gone silent, so it also takes
/// a contact just before, on a watch that is still open.
fn was_watched_through(of: &str) -> String {
    format!(
        "({of}.unwatched_since IS NOT NULL AND EXISTS (
            SELECT FROM observed JOIN recorders ON id = observed.recorder
            WHERE observed.spoke = {of}.spoke AND observed.recorder <> {of}.recorder AND start <= {of}.unwatched_since
                AND {of}.serial >> 20 <= CASE
                    WHEN NOT {of}.first_list THEN last_contact
                    WHEN {of}.kind IS NULL THEN coalesce(finish, greatest(last_contact, written_through))
                    ELSE last_contact + CASE WHEN finish IS NULL THEN {RECENT_CONTACT_MILLIS} ELSE 0 END
                END
        ))"
    )
}

/// Whether `event`, if it is a gap, adds no time to the gap `other`: it begins no earlier, or was watched until that begins.
const IS_WITHIN_OTHER_GAP: &str = "(event.change <> 'gap' OR (other.earliest <= event.earliest) IS NOT false OR EXISTS (
    SELECT FROM observed WHERE spoke = event.spoke AND start <= event.earliest AND coalesce(finish, last_contact) >= other.earliest
))";

/// Whether `event` is shown. docs/postgresql.md gives these rules in words.
fn is_first_record() -> String {
    let earlier = "FROM events AS other WHERE other.subject = event.subject AND other.serial > event.duplicates_after
        AND other.serial <= event.serial AND (other.serial, other.recorder) < (event.serial, event.recorder)";
    format!(
        "CASE
            WHEN {covered} THEN false
            -- A record that was written late gives way, since streams have sent the other one.
            WHEN event.watched AND EXISTS (
                SELECT FROM events AS other WHERE other.subject = event.subject AND other.serial > event.duplicates_after
                    AND other.serial <= event.serial + CASE WHEN event.late THEN 60000::int8 << 20 ELSE 0 END
                    AND other.identity = event.identity AND other.recorder <> event.recorder
                    AND (other.late, other.serial, other.recorder) < (event.late, event.serial, event.recorder)
            ) THEN false
            WHEN event.follows IS NOT NULL THEN NOT EXISTS (
                SELECT {earlier} AND other.recorder <> event.recorder AND other.identity <> event.identity
                    AND other.outcome = event.outcome AND other.version > event.follows
            )
            WHEN event.watched AND event.version IS NULL THEN true
            ELSE (
                SELECT other.recorder <> event.recorder AND other.outcome = event.outcome
                    AND NOT (event.watched AND other.identity = event.identity)
                    AND NOT (event.change = 'gap' AND other.first_list AND NOT event.first_list) AND {IS_WITHIN_OTHER_GAP}
                {earlier} AND NOT {other_covered}
                ORDER BY other.serial DESC, other.recorder DESC LIMIT 1
            ) IS NOT true
        END",
        covered = was_watched_through("event"),
        other_covered = was_watched_through("other"),
    )
}

/// Only the conditions that are asked for are in a statement, so that the planner can pick an index.
#[derive(Default)]
struct Parameters<'a>(Vec<&'a (dyn ToSql + Sync)>);

impl<'a> Parameters<'a> {
    /// The condition with the parameter in place of each `?`, if there is a parameter.
    fn condition<T: ToSql + Sync>(&mut self, sql: &str, value: Option<&'a T>) -> Option<String> {
        self.0.push(value?);
        Some(sql.replace('?', &format!("${}", self.0.len())))
    }
}

impl Connection {
    /// The first events of the whole fleet, each once, or else all that one recorder has. True if more follow.
    pub async fn events(
        &self,
        query: &EventQuery,
        only: Option<Index>,
    ) -> Result<(Vec<(Cursor, EventRecord)>, bool)> {
        let filter = &query.filter;
        let mut parameters = Parameters::default();
        let (direction, beyond) = if query.order == Order::Oldest {
            ("ASC", ">")
        } else {
            ("DESC", "<")
        };
        let of_object = [
            parameters.condition("namespace = ?", filter.namespace.as_ref()),
            parameters.condition(
                "(cluster = ? OR kind = 'NodePool') AND name = ?",
                filter.name.as_ref(),
            ),
            parameters.condition("cluster = ?", filter.cluster.as_ref()),
            parameters.condition("kind = ?", filter.kind.as_ref()),
            parameters.condition("type = ?", filter.type_.as_ref()),
        ];
        let of_object = of_object
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" AND ");
        // The events about spokes are few and have no cluster, so the index of clusters finds them.
        let or_gap = if filter.with_gaps {
            " OR (cluster IS NULL AND change = 'gap')"
        } else {
            ""
        };
        let has_changes = !filter.changes.is_empty();
        let is_of_spokes = has_changes
            && filter
                .changes
                .iter()
                .all(|it| matches!(it, ChangeKind::Spoke | ChangeKind::Gap));
        let (low, high) = filter.bounds();
        let recorder = only.map(i64::from);
        let conditions = [
            (!of_object.is_empty()).then(|| format!("({of_object}{or_gap})")),
            is_of_spokes.then(|| "cluster IS NULL".into()),
            parameters.condition("serial > ?", Some(&low)),
            parameters.condition("serial < ?", Some(&high)),
            parameters.condition("spoke = ?", filter.spoke.as_ref()),
            parameters.condition("change = ANY (?)", has_changes.then_some(&filter.changes)),
            parameters.condition("recorder = ?", recorder.as_ref()),
            query.after.map(|Cursor { serial: Serial(serial), shard, .. }| {
                format!("serial {beyond}= {serial} AND (serial, recorder) {beyond} ({serial}, {shard})")
            }),
        ];
        // The inner query is planned alone, so that only the rows up to the limit are checked for duplicates.
        let sql = format!(
            "SELECT {COLUMNS} FROM (SELECT * FROM events WHERE {} ORDER BY serial {direction}, recorder {direction} OFFSET 0) AS event
            WHERE {} ORDER BY serial {direction}, recorder {direction} LIMIT {}",
            Vec::from_iter(conditions.into_iter().flatten()).join(" AND "),
            if only.is_some() { "true".into() } else { is_first_record() },
            query.limit.min(u32::MAX as usize) + 1,
        );
        let rows = self.query(&sql, &parameters.0).await?;
        Ok((
            rows.iter()
                .take(query.limit)
                .map(record)
                .collect::<Result<_>>()?,
            rows.len() > query.limit,
        ))
    }

    /// The spokes that have or had a cluster of this name.
    pub async fn spokes_of_cluster(
        &self,
        namespace: Option<&InternedString>,
        name: &InternedString,
    ) -> Result<BTreeSet<SpokeName>> {
        let select = "SELECT spoke FROM names WHERE kind = $1 AND name = $2 AND (namespace = $3) IS NOT false";
        let rows = self
            .query(select, &[&Kind::HostedCluster, name, &namespace])
            .await?;
        rows.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }

    /// The spokes of which a recorder has history.
    pub async fn spokes_of_recorder(&self, recorder: Index) -> Result<BTreeSet<SpokeName>> {
        let rows = self
            .query(
                "SELECT spoke FROM spokes WHERE recorder = $1",
                &[&i64::from(recorder)],
            )
            .await?;
        rows.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }

    /// For a peer that has no database yet: whether `recorder` recorded the peer's event first.
    pub async fn has_duplicate(&self, recorder: Index, probe: &DuplicateProbe) -> Result<bool> {
        let DuplicateProbe {
            fingerprint,
            before,
            gap_in,
        } = probe;
        let select = "WITH earlier AS (SELECT * FROM events WHERE recorder = $1 AND subject = $2 AND serial > $3 AND serial < $4)
            SELECT EXISTS (SELECT FROM earlier WHERE identity = $5),
                EXISTS (SELECT FROM earlier WHERE outcome = $6 AND version > $7),
                ($6 = (SELECT outcome FROM earlier ORDER BY serial DESC LIMIT 1)) IS true,
                EXISTS (SELECT FROM observed WHERE recorder = $1 AND spoke = $8 AND start <= $9 AND last_contact >= $4 >> 20)";
        let Fingerprint {
            subject,
            outcome,
            identity,
            earliest,
            health_versions,
            ..
        } = fingerprint;
        let recorder = i64::from(recorder);
        let follows = health_versions.and_then(|it| it.follows);
        let row = self
            .query_one(
                select,
                &[
                    &recorder,
                    subject,
                    &probe.after(),
                    before,
                    identity,
                    outcome,
                    &follows,
                    gap_in,
                    earliest,
                ],
            )
            .await?;
        let found = |column| move |row: &Row| row.try_get::<_, bool>(column);
        Ok(probe.is_duplicate(
            || found(0)(&row),
            |_| found(1)(&row),
            || found(2)(&row),
            || found(3)(&row),
        )?)
    }
}

fn record(row: &Row) -> Result<(Cursor, EventRecord)> {
    let serial: Serial = row.try_get(0)?;
    let cursor = Cursor {
        serial,
        shard: row.try_get::<_, i64>(1)?.try_into()?,
        identity: row.try_get(16)?,
    };
    let event = Event {
        id: cursor.to_string(),
        kind: row.try_get(3)?,
        namespace: row.try_get(4)?,
        name: row.try_get(5)?,
        type_: row.try_get(7)?,
        from: row.try_get(8)?,
        to: row.try_get(9)?,
        reason: row.try_get(10)?,
        message: row.try_get(11)?,
        last_transition_time: row.try_get(12)?,
        relisted: row.try_get(13)?,
        ..Event::new(row.try_get(6)?, serial.time(), row.try_get(2)?)
    };
    let version: Option<i64> = row.try_get(19)?;
    let follows = row.try_get(20)?;
    let fingerprint = Fingerprint {
        subject: row.try_get(14)?,
        outcome: row.try_get(15)?,
        identity: cursor.identity,
        watched: row.try_get(17)?,
        earliest: row.try_get(18)?,
        health_versions: version.map(|version| HealthVersions { version, follows }),
    };
    Ok((
        cursor,
        EventRecord {
            serial,
            fingerprint,
            event,
            cluster: row.try_get(21)?,
        },
    ))
}
