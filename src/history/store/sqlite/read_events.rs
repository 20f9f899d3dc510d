//! Reads events.

use std::collections::BTreeSet;

use anyhow::Result;
use rusqlite::{Row, ToSql};

use super::connection::Connection;
use crate::{
    history::{
        Cursor, Event, EventRecord, Fingerprint, HealthVersions, Serial,
        duplicates::{Evidence, EvidenceQuery, LOOKUP_RECORDS, Observation},
        query::{EventFilter, EventPage, EventQuery, Order},
        rows::ObservedRow,
        store::StoredEvents,
    },
    model::{InternedString, Interval, Kind, SpokeName},
    shard::Index,
};

/// A record is these, and then its message.
///
/// Where `relisted` is null it mostly follows: what no watch delivered came from a list, except for a change of health,
/// which can also come from the end of a grace period.
pub const EVENT_COLUMNS: &str = "serial, spoke, kind, namespace, name, change, type, old, new, reason,
    subject, outcome, identity, watched, earliest, cluster, version, follows, last_transition,
    ifnull(relisted, CASE WHEN kind IS NOT NULL AND (watched OR change <> 'health') THEN NOT watched END), first_list, late";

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

pub fn events(db: &Connection, query: &EventQuery, writer: Index) -> Result<StoredEvents> {
    let pages = query
        .filters()
        .map(|filter| page(db, filter, query, writer));
    Ok(StoredEvents {
        pages: pages.collect::<Result<_>>()?,
        began: db.value("SELECT began FROM extent", [])?,
        pruned: db.value("SELECT pruned FROM extent", [])?,
        ..StoredEvents::default()
    })
}

fn page(
    db: &Connection,
    filter: &EventFilter,
    query: &EventQuery,
    writer: Index,
) -> Result<EventPage> {
    let (mut low, mut high) = filter.bounds();
    // Of two events with the same serial, that of the lower shard is the older.
    if let Some(Cursor { serial, shard, .. }) = query.after {
        match query.order {
            Order::Oldest => {
                low = low.max(Serial(serial.0.saturating_sub((writer > shard).into())));
            }
            Order::Newest => {
                high = high.min(Serial(serial.0.saturating_add((writer < shard).into())));
            }
        }
    }
    let changes = (!filter.changes.is_empty())
        .then(|| serde_json::to_string(&filter.changes))
        .transpose()?;
    let mut of_object = WhereClause::default()
        .and("namespace = ?", filter.namespace.as_ref())
        .and("name = ?", filter.name.as_ref())
        .and("cluster = ?", filter.cluster.as_ref())
        .and("kind = ?", filter.kind.as_ref())
        .and("type = ?", filter.type_.as_ref());
    let or_gap = format!("({} OR change = 'gap')", of_object.sql.join(" AND "));
    if filter.with_gaps && !of_object.sql.is_empty() {
        of_object.sql = vec![&or_gap];
    }
    let mut clause = of_object
        .and("serial > ?", Some(&low))
        .and("serial < ?", Some(&high))
        .and("spoke = ?", filter.spoke.as_ref())
        .and(
            "change IN (SELECT value FROM json_each(?))",
            changes.as_ref(),
        );
    if filter.is_of_spokes() {
        clause.sql.push("name IS NULL");
    }
    let direction = if query.order == Order::Oldest {
        "ASC"
    } else {
        "DESC"
    };
    let conditions = clause.sql.join(" AND ");
    let mut select = db.prepare_cached(&format!(
        "SELECT {EVENT_COLUMNS}, message FROM events WHERE {conditions} ORDER BY serial {direction}"
    ))?;
    let records = select.query_map(&clause.params[..], |row| Ok((writer, record(row)?)))?;
    Ok(EventPage::fill(query.limit, records)?)
}

pub fn evidence(db: &Connection, query: &EvidenceQuery, writer: Index) -> Result<Evidence> {
    let mut evidence = Evidence::default();
    let mut select = db.prepare_cached(&format!(
        "SELECT {EVENT_COLUMNS}, NULL FROM events WHERE subject = ? AND serial > ? AND serial <= ?
         AND ifnull(identity = ?, true) AND ifnull(outcome = ?, true) ORDER BY serial DESC LIMIT {LOOKUP_RECORDS}"
    ))?;
    for lookup in query
        .lookups
        .iter()
        .filter(|lookup| lookup.except != Some(writer))
    {
        for record in select.query_map(
            (
                lookup.subject,
                lookup.after,
                lookup.until,
                lookup.identity,
                lookup.outcome,
            ),
            record,
        )? {
            let record = record?;
            evidence.records.push((Cursor::of(writer, &record), record));
        }
    }
    for (spoke, Interval(from, to)) in &query.observed {
        let select = "SELECT start, finish, counted, alive FROM sights, extent
                      WHERE spoke = ? AND start <= ? AND ifnull(counted >= ?, true)";
        let mut observed = db.rows(select, (spoke, to, from), |row| {
            let proven = Interval(row.get(0)?, row.get(1)?);
            Ok(Observation {
                writer,
                row: ObservedRow {
                    spoke: spoke.clone(),
                    proven,
                    finish: row.get(2)?,
                },
                written_through: row.get(3)?,
            })
        })?;
        evidence.observed.append(&mut observed);
    }
    Ok(evidence)
}

pub fn spokes_of_cluster(
    db: &Connection,
    namespace: Option<&InternedString>,
    name: &InternedString,
) -> Result<BTreeSet<SpokeName>> {
    let select =
        "SELECT spoke FROM names WHERE kind = ? AND name = ? AND ifnull(namespace = ?, true)";
    db.rows(select, (Kind::HostedCluster, name, namespace), |row| {
        row.get(0)
    })
}

pub fn record(row: &Row) -> rusqlite::Result<EventRecord> {
    let serial: Serial = row.get(0)?;
    let event = Event {
        kind: row.get(2)?,
        namespace: row.get(3)?,
        name: row.get(4)?,
        type_: row.get(6)?,
        from: row.get(7)?,
        to: row.get(8)?,
        reason: row.get(9)?,
        last_transition_time: row.get(18)?,
        relisted: row.get(19)?,
        message: row.get(22)?,
        ..Event::new(row.get(5)?, serial.time(), row.get(1)?)
    };
    let version: Option<i64> = row.get(16)?;
    let follows = row.get(17)?;
    let fingerprint = Fingerprint {
        subject: row.get(10)?,
        outcome: row.get(11)?,
        identity: row.get(12)?,
        watched: row.get(13)?,
        earliest: row.get(14)?,
        health_versions: version.map(|version| HealthVersions { version, follows }),
    };
    Ok(EventRecord {
        serial,
        fingerprint,
        event,
        cluster: row.get(15)?,
        first_list: row.get(20)?,
        late: row.get(21)?,
    })
}
