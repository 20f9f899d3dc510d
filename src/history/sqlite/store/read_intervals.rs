//! Reads the intervals of objects' states, and those in which their spokes were observed.

use std::{
    collections::{BTreeMap, hash_map::Entry},
    sync::Arc,
};

use anyhow::Result;
use foldhash::HashMap;
use rusqlite::{OptionalExtension, Row};
use serde::de::DeserializeOwned;

use super::{Store, UnusableFile};
use crate::{
    history::IntervalQuery,
    index::recorded::{Identity, RecordedSlice, RecordedSpoke, RecordedStatus, StateInterval},
    model::{Attribute, Attributes, InternedString, Interval, Key, SpokeName, Time},
};

/// A slice ends early once it has this many intervals.
const SLICE_INTERVALS: usize = 100_000;

/// The documents that a read has parsed, by their ids.
#[derive(Default)]
struct Documents {
    statuses: HashMap<i64, Arc<RecordedStatus>>,
    attributes: HashMap<i64, Attributes>,
    identities: HashMap<i64, Arc<Identity>>,
}

impl Store {
    /// `ongoing` has the observed intervals that have not ended, which reach further than the store knows.
    pub fn intervals(
        &self,
        query: &IntervalQuery,
        ongoing: &BTreeMap<SpokeName, Interval>,
    ) -> Result<RecordedSlice> {
        if !self.has_table("intervals")? {
            return Ok(RecordedSlice::default());
        }
        // One transaction, so that no pruning comes between the reads.
        self.transaction(|| {
            let (measured_from, first): (Time, Option<Time>) = self.db.query_row(
                "SELECT measured_from, (SELECT min(start) FROM sights) FROM extent",
                [],
                |row| row.try_into(),
            )?;
            let measured = Interval(query.range.0.max(measured_from), query.range.1);
            let mut slice = if measured.is_empty() {
                RecordedSlice::default()
            } else {
                self.objects(query, measured)?
            };
            let is_in_slice = |name: &SpokeName| {
                query.after.as_ref().is_none_or(|(first, _)| name >= first)
                    && slice
                        .watermark
                        .as_ref()
                        .is_none_or(|(last, _)| name <= last)
                    && query.filter.includes_spoke(name, None)
            };
            let mut names = self.spokes()?;
            names.extend(ongoing.keys().cloned());
            let spoke = |name: SpokeName| {
                Ok((
                    name.clone(),
                    self.spoke(&name, measured, ongoing.get(&name))?,
                ))
            };
            slice.spokes = names
                .into_iter()
                .filter(is_in_slice)
                .map(spoke)
                .collect::<Result<_>>()?;
            Ok(RecordedSlice {
                begins: first.map(|first| first.max(measured_from)),
                ..slice
            })
        })
    }

    fn objects(&self, query: &IntervalQuery, range: Interval) -> Result<RecordedSlice> {
        let IntervalQuery {
            kind,
            filter,
            after,
            limit,
            ..
        } = query;
        let mut names = self.db.prepare_cached(
            "SELECT spoke, namespace, name, object FROM names WHERE kind = ?1 AND (spoke, namespace, name) > (?2, ?3, ?4)
                AND ifnull(namespace = ?5, true) AND ifnull(name = ?6, true) ORDER BY 1, 2, 3",
        )?;
        let mut intervals = self.db.prepare_cached(
            "SELECT start, finish, created, health_since, operation_since, status, attributes, identity FROM intervals
            WHERE object = ?1 AND start < ?3 AND ifnull(finish > ?2, true)
                AND start >= ifnull((SELECT max(start) FROM intervals WHERE object = ?1 AND start <= ?2), 0)
            ORDER BY start",
        )?;
        let (spoke, key) = after.clone().unwrap_or_default();
        let mut rows = names.query((
            kind,
            spoke,
            key.namespace,
            key.name,
            &filter.namespace,
            &filter.name,
        ))?;
        let mut slice = RecordedSlice::default();
        let mut documents = Documents::default();
        let mut count = 0;
        while let Some(row) = rows.next()? {
            let spoke = row.get(0)?;
            if !filter.includes_spoke(&spoke, None) {
                continue;
            }
            let states = intervals
                .query_and_then((row.get::<_, i64>(3)?, range.0, range.1), |row| {
                    self.state(row, range.1, query.with_attributes, &mut documents)
                });
            let states = states?.collect::<Result<Vec<_>>>()?;
            if states.is_empty() {
                continue;
            }
            if slice.objects.len() >= *limit || count >= SLICE_INTERVALS {
                slice.watermark = slice.objects.last().map(|(position, _)| position.clone());
                break;
            }
            count += states.len();
            slice.objects.push((
                (
                    spoke,
                    Key {
                        namespace: row.get(1)?,
                        name: row.get(2)?,
                    },
                ),
                states,
            ));
        }
        Ok(slice)
    }

    fn state(
        &self,
        row: &Row,
        until: Time,
        with_attributes: bool,
        documents: &mut Documents,
    ) -> Result<StateInterval> {
        let attributes = |values: BTreeMap<Attribute, InternedString>| values.into_iter().collect();
        Ok(StateInterval {
            interval: Interval(row.get(0)?, row.get::<_, Option<Time>>(1)?.unwrap_or(until)),
            created: row.get(2)?,
            health_since: row.get(3)?,
            operation_since: row.get(4)?,
            status: self.document(Some(row.get(5)?), &mut documents.statuses, Arc::new)?,
            attributes: self.document(
                Some(row.get(6)?).filter(|_| with_attributes),
                &mut documents.attributes,
                attributes,
            )?,
            identity: self.document(Some(row.get(7)?), &mut documents.identities, Arc::new)?,
        })
    }

    /// With no id, it is the empty document.
    fn document<T: DeserializeOwned + Default, U: Clone>(
        &self,
        id: Option<i64>,
        parsed: &mut HashMap<i64, U>,
        convert: impl FnOnce(T) -> U,
    ) -> Result<U> {
        let vacant = match parsed.entry(id.unwrap_or(-1)) {
            Entry::Occupied(known) => return Ok(known.get().clone()),
            Entry::Vacant(vacant) => vacant,
        };
        let mut select = self
            .db
            .prepare_cached("SELECT json FROM documents WHERE id = ?")?;
        let json: Option<String> = select.query_row([id], |row| row.get(0)).optional()?;
        Ok(vacant
            .insert(convert(
                json.as_deref().map(parse).transpose()?.unwrap_or_default(),
            ))
            .clone())
    }

    fn spoke(
        &self,
        name: &SpokeName,
        range: Interval,
        ongoing: Option<&Interval>,
    ) -> Result<RecordedSpoke> {
        let mut select = self.db.prepare_cached(
            "SELECT start, ifnull(counted, finish) AS last FROM sights WHERE spoke = ? AND last > ? AND start < ? ORDER BY start",
        )?;
        let observed = select.query_map((name, range.0, range.1), |row| {
            Ok(Interval(row.get(0)?, row.get(1)?))
        })?;
        let mut observed: Vec<_> = observed.collect::<Result<_, _>>()?;
        if let Some(&ongoing) = ongoing {
            observed.retain(|interval| interval.0 < ongoing.0);
            observed.push(ongoing);
        }
        let mut select = self.db.prepare_cached(
            "SELECT start, ifnull(counted, finish) AS last FROM sights WHERE spoke = ?1 AND start < ?2 AND last <= ?2
            ORDER BY start DESC LIMIT 1",
        )?;
        let earlier = select
            .query_row((name, range.0), |row| {
                Ok(Interval(row.get(0)?, row.get(1)?))
            })
            .optional()?;
        let observed = observed
            .into_iter()
            .map(|it| it.within(range))
            .filter(|it| !it.is_empty());
        let observed = earlier.into_iter().chain(observed).collect();
        let mut select = self.db.prepare_cached(
            "SELECT start, json FROM spoke_attributes WHERE spoke = ? ORDER BY start",
        )?;
        let attributes = select.query_and_then([name], |row| {
            Ok((row.get(0)?, parse(&row.get::<_, String>(1)?)?))
        })?;
        Ok(RecordedSpoke {
            observed,
            attributes: attributes.collect::<Result<_>>()?,
        })
    }
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    Ok(serde_json::from_str(json)
        .map_err(|error| UnusableFile(format!("it is corrupt: a state cannot be read: {error}")))?)
}
