//! Reads events, and how far each shard has written them.

use std::collections::BTreeSet;

use anyhow::Result;
use tokio_postgres::{Row, types::ToSql};

use super::connection::Connection;
use crate::{
    history::{
        Cursor, Event, EventRecord, Fingerprint, HealthVersions, Progress, Serial,
        duplicates::{Evidence, EvidenceQuery, LOOKUP_RECORDS, Lookup, Observation},
        progress::WriterProgress,
        query::{EventFilter, EventPage, EventQuery, Order},
        rows::ObservedRow,
        store::StoredEvents,
    },
    model::{InternedString, Interval, Kind, SpokeName, Time},
    shard::Index,
};

/// A record is these, and then its message.
const COLUMNS: &str = "serial, recorder, spoke, kind, namespace, name, change, type, old, new, reason, last_transition,
    relisted, subject, outcome, identity, watched, earliest, version, follows, cluster, first_list, late";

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

fn all_of(conditions: impl IntoIterator<Item = Option<String>>) -> String {
    conditions
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" AND ")
}

pub async fn events(
    db: &Connection,
    query: &EventQuery,
    only: Option<Index>,
) -> Result<StoredEvents> {
    let mut pages = Vec::new();
    for filter in query.filters() {
        pages.push(page(db, filter, query, only).await?);
    }
    let extent = db
        .query_one(
            "SELECT (SELECT min(began) FROM recorders), pruned FROM fleetwatch",
            &[],
        )
        .await?;
    Ok(StoredEvents {
        pages,
        began: extent
            .try_get::<_, Option<Time>>(0)?
            .map(Serial::at)
            .unwrap_or_default(),
        pruned: extent.try_get(1)?,
        progress: progress(db).await?,
    })
}

async fn page(
    db: &Connection,
    filter: &EventFilter,
    query: &EventQuery,
    only: Option<Index>,
) -> Result<EventPage> {
    let mut parameters = Parameters::default();
    let (direction, beyond) = if query.order == Order::Oldest {
        ("ASC", ">")
    } else {
        ("DESC", "<")
    };
    let of_object = all_of([
        parameters.condition("namespace = ?", filter.namespace.as_ref()),
        parameters.condition(
            "(cluster = ? OR kind = 'NodePool') AND name = ?",
            filter.name.as_ref(),
        ),
        parameters.condition("cluster = ?", filter.cluster.as_ref()),
        parameters.condition("kind = ?", filter.kind.as_ref()),
        parameters.condition("type = ?", filter.type_.as_ref()),
    ]);
    // The events about spokes are few and have no cluster, so the index of clusters finds them.
    let or_gap = if filter.with_gaps {
        " OR (cluster IS NULL AND change = 'gap')"
    } else {
        ""
    };
    let (low, high) = filter.bounds();
    let recorder = only.map(i64::from);
    let conditions = all_of([
        (!of_object.is_empty()).then(|| format!("({of_object}{or_gap})")),
        filter.is_of_spokes().then(|| "cluster IS NULL".into()),
        parameters.condition("serial > ?", Some(&low)),
        parameters.condition("serial < ?", Some(&high)),
        parameters.condition("spoke = ?", filter.spoke.as_ref()),
        parameters.condition(
            "change = ANY (?)",
            (!filter.changes.is_empty()).then_some(&filter.changes),
        ),
        parameters.condition("recorder = ?", recorder.as_ref()),
        query.after.map(
            |Cursor {
                 serial: Serial(serial),
                 shard,
                 ..
             }| {
                format!(
                    "serial {beyond}= {serial} AND (serial, recorder) {beyond} ({serial}, {shard})"
                )
            },
        ),
    ]);
    let limit = query.limit.min(u32::MAX as usize) + 1;
    let sql = format!(
        "SELECT {COLUMNS}, message FROM events WHERE {conditions} ORDER BY serial {direction}, recorder {direction} LIMIT {limit}"
    );
    let rows = db.query(&sql, &parameters.0).await?;
    EventPage::fill(query.limit, rows.iter().map(record))
}

pub async fn evidence(
    db: &Connection,
    query: &EvidenceQuery,
    only: Option<Index>,
) -> Result<Evidence> {
    fn column<T>(lookups: &[Lookup], field: impl Fn(&Lookup) -> T) -> Vec<T> {
        lookups.iter().map(field).collect()
    }
    let only = only.map(i64::from);
    let lookups = &query.lookups;
    // The sum keeps the planner from walking all events in the order of their serials.
    let select = format!(
        "SELECT found.* FROM unnest($1::int8[], $2::int8[], $3::int8[], $4::int8[], $5::int8[], $7::int8[])
             AS wanted (subject, after, until, identity, outcome, other_than),
         LATERAL (
             SELECT {COLUMNS}, NULL::text FROM events WHERE subject = wanted.subject AND serial > wanted.after AND serial <= wanted.until
             AND (identity = wanted.identity) IS NOT false AND (outcome = wanted.outcome) IS NOT false AND (recorder = $6) IS NOT false
             AND (recorder <> wanted.other_than) IS NOT false ORDER BY serial + 0 DESC LIMIT {LOOKUP_RECORDS}
         ) AS found"
    );
    let mut evidence = Evidence::default();
    let subjects = column(lookups, |lookup| lookup.subject);
    let afters = column(lookups, |lookup| lookup.after);
    let untils = column(lookups, |lookup| lookup.until);
    let identities = column(lookups, |lookup| lookup.identity);
    let outcomes = column(lookups, |lookup| lookup.outcome);
    let exceptions = column(lookups, |lookup| lookup.except.map(i64::from));
    for row in db
        .query(
            &select,
            &[
                &subjects,
                &afters,
                &untils,
                &identities,
                &outcomes,
                &only,
                &exceptions,
            ],
        )
        .await?
    {
        let (writer, record) = record(&row)?;
        evidence.records.push((Cursor::of(writer, &record), record));
    }
    if query.observed.is_empty() {
        return Ok(evidence);
    }
    let select = "SELECT recorder, spoke, start, last_contact, finish, written_through
                  FROM unnest($1::text[], $2::int8[], $3::int8[]) AS wanted (name, since, until)
                  JOIN observed ON spoke = wanted.name JOIN recorders ON id = recorder
                  WHERE start <= wanted.until AND (finish >= wanted.since) IS NOT false AND (recorder = $4) IS NOT false";
    let spokes: Vec<_> = query.observed.keys().collect();
    let (starts, ends): (Vec<_>, Vec<_>) = query
        .observed
        .values()
        .map(|range| (range.0, range.1))
        .unzip();
    for row in db.query(select, &[&spokes, &starts, &ends, &only]).await? {
        evidence.observed.push(Observation {
            writer: row.try_get::<_, i64>(0)?.try_into()?,
            row: ObservedRow {
                spoke: row.try_get(1)?,
                proven: Interval(row.try_get(2)?, row.try_get(3)?),
                finish: row.try_get(4)?,
            },
            written_through: row.try_get(5)?,
        });
    }
    Ok(evidence)
}

pub async fn spokes_of_cluster(
    db: &Connection,
    namespace: Option<&InternedString>,
    name: &InternedString,
) -> Result<BTreeSet<SpokeName>> {
    let select =
        "SELECT spoke FROM names WHERE kind = $1 AND name = $2 AND (namespace = $3) IS NOT false";
    let rows = db
        .query(select, &[&Kind::HostedCluster, name, &namespace])
        .await?;
    rows.iter().map(|row| Ok(row.try_get(0)?)).collect()
}

pub async fn progress(db: &Connection) -> Result<Progress> {
    let select = "SELECT id, written_through, active, partial_spokes, watching.spokes, watching.starts FROM recorders, LATERAL (
                      SELECT coalesce(array_agg(spoke), '{}') AS spokes, coalesce(array_agg(start), '{}') AS starts
                      FROM observed WHERE finish IS NULL AND recorder = recorders.id
                  ) AS watching";
    let mut progress = Progress::default();
    for row in db.query(select, &[]).await? {
        let spokes: Vec<SpokeName> = row.try_get(4)?;
        let starts: Vec<Time> = row.try_get(5)?;
        let writer = WriterProgress {
            written_through: row.try_get(1)?,
            is_active: row.try_get(2)?,
            partial_spokes: row.try_get(3)?,
            watching: spokes.into_iter().zip(starts).collect(),
        };
        progress
            .writers
            .insert(row.try_get::<_, i64>(0)?.try_into()?, writer);
    }
    Ok(progress)
}

fn record(row: &Row) -> Result<(Index, EventRecord)> {
    let serial: Serial = row.try_get(0)?;
    let event = Event {
        kind: row.try_get(3)?,
        namespace: row.try_get(4)?,
        name: row.try_get(5)?,
        type_: row.try_get(7)?,
        from: row.try_get(8)?,
        to: row.try_get(9)?,
        reason: row.try_get(10)?,
        last_transition_time: row.try_get(11)?,
        relisted: row.try_get(12)?,
        message: row.try_get(23)?,
        ..Event::new(row.try_get(6)?, serial.time(), row.try_get(2)?)
    };
    let version: Option<i64> = row.try_get(18)?;
    let follows = row.try_get(19)?;
    let fingerprint = Fingerprint {
        subject: row.try_get(13)?,
        outcome: row.try_get(14)?,
        identity: row.try_get(15)?,
        watched: row.try_get(16)?,
        earliest: row.try_get(17)?,
        health_versions: version.map(|version| HealthVersions { version, follows }),
    };
    let record = EventRecord {
        serial,
        fingerprint,
        event,
        cluster: row.try_get(20)?,
        first_list: row.try_get(21)?,
        late: row.try_get(22)?,
    };
    Ok((row.try_get::<_, i64>(1)?.try_into()?, record))
}
