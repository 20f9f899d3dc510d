//! Everything that is asked of a store.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rusqlite::{Row, ToSql};

use super::{Refused, Store, object};
use crate::{
    history::{
        Event, Serial,
        availability::{AvailabilityQuery, AvailabilitySlice, ClusterIntervals},
        event::{EventRecord, Fingerprint, HealthVersions},
        interval::Interval,
        query::{EventQuery, EventSlice, Extent, Order},
    },
    index::LastKnown,
    model::{Key, SpokeName, Time},
    shard::Index,
};

/// A slice whose messages are longer than this, on average over its limit, is cut short.
const MESSAGE_BYTES: usize = 4096;

/// A `WHERE` clause. Only the tests that are asked for are in it, so that SQLite can pick an index.
#[derive(Default)]
struct Tests<'a> {
    sql: Vec<&'a str>,
    params: Vec<&'a dyn ToSql>,
}

impl<'a> Tests<'a> {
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
        let read = |row: &Row| Ok(Extent { began: row.get(0)?, pruned: row.get(1)?, ..Extent::default() });
        Ok(self.db.prepare_cached("SELECT began, pruned FROM extent")?.query_row([], read)?)
    }

    pub fn events(&self, question: &EventQuery, index: Index) -> Result<EventSlice> {
        let (filter, (low, high)) = (&question.filter, question.bounds(index));
        let changes = (!filter.changes.is_empty()).then(|| serde_json::to_string(&filter.changes)).transpose()?;
        let of_object = Tests::default()
            .and("namespace = ?", filter.namespace.as_ref())
            .and("name = ?", filter.name.as_ref())
            .and("cluster = ?", filter.cluster.as_ref())
            .and("kind = ?", filter.kind.as_ref())
            .and("type = ?", filter.type_.as_ref());
        let or_gap = format!("({} OR change = 'gap')", of_object.sql.join(" AND "));
        let tests = if filter.with_gaps && !of_object.sql.is_empty() {
            Tests { sql: vec![&or_gap], ..of_object }
        } else {
            of_object
        }
        .and("serial > ?", Some(&low))
        .and("serial < ?", Some(&high))
        .and("spoke = ?", filter.spoke.as_ref())
        .and("change IN (SELECT value FROM json_each(?))", changes.as_ref());
        let direction = if question.order == Order::Oldest { "ASC" } else { "DESC" };
        let sql = format!("SELECT * FROM events WHERE {} ORDER BY serial {direction}", tests.sql.join(" AND "));
        let mut select = self.db.prepare(&sql)?;
        let (mut slice, mut room) = (EventSlice::default(), question.limit.saturating_mul(MESSAGE_BYTES));
        for record in select.query_map(&tests.params[..], record)? {
            slice.more = slice.records.len() == question.limit || room == 0;
            if slice.more {
                break;
            }
            let record = slice.records.push_mut(record?);
            room = room.saturating_sub(record.event.message.as_ref().map_or(0, |message| message.len()));
        }
        // The extent is read last, so that nothing can be pruned unnoticed between the two.
        Ok(EventSlice { extent: self.extent()?, ..slice })
    }

    /// The sights in `open` have not ended, so they reach to the end of the window.
    pub fn ledger(
        &self,
        question: &AvailabilityQuery,
        open: &BTreeMap<SpokeName, Interval>,
    ) -> Result<AvailabilitySlice> {
        let measured_from = Time::from_millis(self.number("SELECT measured_from FROM extent")?);
        let window = Interval(question.window.0.max(measured_from), question.window.1);
        let mut ledger = self.stretches(question, window)?;
        let mut select = self.db.prepare_cached(
            "SELECT start, ifnull(counted, finish) AS last FROM sights WHERE spoke = ? AND last > ? ORDER BY start",
        )?;
        for spoke in ledger.clusters.iter().map(|((spoke, _), _)| spoke).collect::<BTreeSet<_>>() {
            let sights = select.query_map((spoke, window.0), |row| Ok(Interval(row.get(0)?, row.get(1)?)))?;
            let mut sights: Vec<_> = sights.collect::<Result<_, _>>()?;
            if let Some(&Interval(start, _)) = open.get(spoke) {
                sights.retain(|sight| sight.0 < start);
                sights.push(Interval(start, window.1.max(start)));
            }
            ledger.observed.insert(spoke.clone(), sights);
        }
        Ok(ledger)
    }

    fn stretches(&self, question: &AvailabilityQuery, window: Interval) -> Result<AvailabilitySlice> {
        let mut tests = Tests::default()
            .and("(finish IS NULL OR finish > ?)", Some(&window.0))
            .and("spoke = ?", question.spoke.as_ref())
            .and("namespace = ?", question.namespace.as_ref())
            .and("name = ?", question.name.as_ref());
        if let Some((spoke, Key { namespace, name })) = &question.after {
            tests.sql.push("(spoke, namespace, name) > (?, ?, ?)");
            tests.params.extend([spoke as &dyn ToSql, namespace, name]);
        }
        let sql = format!("SELECT * FROM stretches WHERE {} ORDER BY 1, 2, 3, 4", tests.sql.join(" AND "));
        let mut select = self.db.prepare(&sql)?;
        let (mut rows, mut ledger) = (select.query(&tests.params[..])?, AvailabilitySlice::default());
        while let Some(row) = rows.next()? {
            let at = (row.get(0)?, Key { namespace: row.get(1)?, name: row.get(2)? });
            let mut stretches = match ledger.clusters.pop_if(|(last, _)| *last == at) {
                Some((_, stretches)) => stretches,
                None if ledger.clusters.len() < question.limit => ClusterIntervals::default(),
                None => return Ok(AvailabilitySlice { more: true, ..ledger }),
            };
            let span = Interval(row.get(3)?, row.get::<_, Option<Time>>(4)?.unwrap_or(window.1)).within(window);
            match row.get(5)? {
                Some(true) => stretches.up.push(span),
                Some(false) => stretches.down.push(span),
                None => {}
            }
            stretches.id = row.get(6)?;
            ledger.clusters.push((at, stretches));
        }
        Ok(ledger)
    }

    pub fn spokes(&self) -> Result<BTreeSet<SpokeName>> {
        let mut select = self.db.prepare("SELECT DISTINCT spoke FROM sights")?;
        Ok(select.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    pub fn last_known(&self) -> Result<BTreeMap<SpokeName, LastKnown>> {
        let mut contacts =
            self.db.prepare("SELECT spoke, max(finish) FROM listed LEFT JOIN sights USING (spoke) GROUP BY spoke")?;
        let contacts = contacts
            .query_map([], |row| Ok((row.get(0)?, LastKnown { last_contact: row.get(1)?, objects: Vec::new() })))?;
        let mut spokes: BTreeMap<SpokeName, LastKnown> = contacts.collect::<Result<_, _>>()?;
        let mut select = self.db.prepare("SELECT spoke, namespace, name, state FROM objects")?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let key = Key { namespace: row.get(1)?, name: row.get(2)? };
            let object = object::decode(key, &row.get::<_, String>(3)?)
                .map_err(|error| Refused(format!("it is corrupt: an object cannot be read: {error}")))?;
            spokes.entry(row.get(0)?).or_default().objects.push(object);
        }
        Ok(spokes)
    }
}

fn record(row: &Row) -> rusqlite::Result<EventRecord> {
    let serial: Serial = row.get(0)?;
    let event = Event {
        kind: row.get(2)?,
        namespace: row.get(3)?,
        name: row.get(4)?,
        type_: row.get(6)?,
        from: row.get(7)?,
        to: row.get(8)?,
        reason: row.get(9)?,
        message: row.get(10)?,
        ..Event::new(row.get(5)?, serial.time(), row.get(1)?)
    };
    let (version, follows): (Option<i64>, _) = (row.get(17)?, row.get(18)?);
    let fingerprint = Fingerprint {
        subject: row.get(11)?,
        outcome: row.get(12)?,
        identity: row.get(13)?,
        watched: row.get(14)?,
        earliest: row.get(15)?,
        health_versions: version.map(|version| HealthVersions { version, follows }),
    };
    Ok(EventRecord { serial, fingerprint, event, cluster: row.get(16)? })
}
