//! Reads the intervals of objects' states, as one slice for each recorder.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use serde::de::DeserializeOwned;
use tokio_postgres::Row;

use super::{connection::Connection, read_spokes::SpokeRecords};
use crate::{
    history::IntervalQuery,
    index::recorded::{RecordedSlice, StateInterval},
    model::{Attribute, Attributes, InternedString, Interval, Key, SpokeName, Time},
    report::ObjectName,
    shard::Index,
};

/// A slice ends early once it has this many intervals.
const SLICE_INTERVALS: usize = 100_000;

/// One recorder's record of one object.
struct NameRow {
    name: ObjectName,
    recorder: i64,
    object: i64,
}

/// The rows of one read. Turning them into slices takes a while, and needs no connection.
pub struct IntervalRows {
    range: Interval,
    with_attributes: bool,
    begins: Option<Time>,
    watermark: Option<ObjectName>,
    names: Vec<NameRow>,
    spokes: SpokeRecords,
    /// Each begins with its position in `names`, from 1.
    intervals: Vec<Row>,
    documents: Vec<Row>,
}

impl Connection {
    /// From all recorders, or only from one.
    pub async fn intervals(
        &self,
        query: &IntervalQuery,
        only: Option<Index>,
    ) -> Result<IntervalRows> {
        let only = only.map(i64::from);
        let extent = "SELECT measured_from, (
                SELECT min((SELECT min(start) FROM observed WHERE (spoke, recorder) = (spokes.spoke, spokes.recorder)))
                FROM spokes WHERE (recorder = $1) IS NOT false
            ) FROM fleetwatch";
        let extent = self.query_one(extent, &[&only]).await?;
        let measured_from: Time = extent.try_get(0)?;
        let first: Option<Time> = extent.try_get(1)?;
        let range = Interval(query.range.0.max(measured_from), query.range.1);
        let (mut names, mut watermark) = if range.is_empty() {
            Default::default()
        } else {
            self.names(query, only).await?
        };
        let bounds = [&query.after, &watermark].map(|name| name.as_ref().map(|(spoke, _)| spoke));
        let mut spokes = self.spoke_records(bounds, range, only).await?;
        spokes.retain(|spoke, _| query.filter.includes_spoke(spoke, None));
        names.retain(|it| {
            spokes
                .get(&it.name.0)
                .is_some_and(|recorders| recorders.contains_key(&it.recorder))
        });

        let mut intervals = self
            .intervals_of(&names, range, Some(SLICE_INTERVALS as i64))
            .await?;
        if let Some(cut) = intervals.get(SLICE_INTERVALS - 1) {
            let cut = &names[position(cut)?].name;
            let whole = names.partition_point(|it| it.name < *cut);
            if whole == 0 {
                names.truncate(names.partition_point(|it| it.name <= *cut));
                intervals = self.intervals_of(&names, range, None).await?;
            } else {
                names.truncate(whole);
                intervals.truncate(
                    intervals.partition_point(|row| position(row).is_ok_and(|at| at < whole)),
                );
            }
            watermark = names.last().map(|it| it.name.clone());
        }

        let columns: &[usize] = if query.with_attributes {
            &[6, 7, 8]
        } else {
            &[6, 8]
        };
        let ids = intervals
            .iter()
            .flat_map(|row| columns.iter().map(|&column| row.try_get::<_, i64>(column)));
        let ids: Vec<_> = ids
            .collect::<Result<HashSet<_>, _>>()?
            .into_iter()
            .collect();
        let select = "SELECT wanted, (SELECT json FROM documents WHERE id = wanted LIMIT 1) FROM unnest($1::int8[]) AS wanted";
        let documents = self.query(select, &[&ids]).await?;
        let begins = first.map(|first| first.max(measured_from));
        let with_attributes = query.with_attributes;
        Ok(IntervalRows {
            range,
            with_attributes,
            begins,
            watermark,
            names,
            spokes,
            intervals,
            documents,
        })
    }

    pub async fn watermark(&self, query: &IntervalQuery) -> Result<Option<ObjectName>> {
        Ok(self.names(query, None).await?.1)
    }

    /// The rows of the first objects, and the last of those objects if more follow.
    async fn names(
        &self,
        query: &IntervalQuery,
        only: Option<i64>,
    ) -> Result<(Vec<NameRow>, Option<ObjectName>)> {
        let IntervalQuery {
            kind,
            filter,
            after,
            limit,
            ..
        } = query;
        let select = "SELECT spoke, namespace, name, min(object), array_agg(recorder) FROM names
            WHERE kind = $1 AND (spoke, namespace, name) > ($2, $3, $4) AND (cardinality($5::text[]) = 0 OR spoke = ANY ($5))
                AND ($6::text IS NULL OR namespace = $6) AND ($7::text IS NULL OR name = $7) AND ($8::int8 IS NULL OR recorder = $8)
            GROUP BY 1, 2, 3 ORDER BY 1, 2, 3 LIMIT $9";
        let (spoke, key) = after.clone().unwrap_or_default();
        let count = i64::try_from(*limit)? + 1;
        let spokes = &filter.spokes;
        let namespace = &filter.namespace;
        let name = &filter.name;
        let rows = self
            .query(
                select,
                &[
                    kind,
                    &spoke,
                    &key.namespace,
                    &key.name,
                    spokes,
                    namespace,
                    name,
                    &only,
                    &count,
                ],
            )
            .await?;
        let mut names = Vec::new();
        for row in rows.iter().take(*limit) {
            let name = (
                row.try_get(0)?,
                Key {
                    namespace: row.try_get(1)?,
                    name: row.try_get(2)?,
                },
            );
            let object = row.try_get(3)?;
            let recorders = row.try_get::<_, Vec<i64>>(4)?.into_iter();
            names.extend(recorders.map(|recorder| NameRow {
                name: ObjectName::clone(&name),
                recorder,
                object,
            }));
        }
        let watermark = names
            .last()
            .filter(|_| rows.len() > *limit)
            .map(|last| last.name.clone());
        Ok((names, watermark))
    }

    async fn intervals_of(
        &self,
        names: &[NameRow],
        range: Interval,
        limit: Option<i64>,
    ) -> Result<Vec<Row>> {
        let select = "SELECT position, found.* FROM unnest($1::int8[], $2::int8[]) WITH ORDINALITY AS wanted (object, recorder, position),
            LATERAL (
                SELECT start, finish, created, health_since, operation_since, status, attributes, identity FROM intervals
                WHERE object = wanted.object AND recorder = wanted.recorder AND start < $4 AND (finish > $3) IS NOT false
                    AND start >= coalesce(
                        (SELECT max(start) FROM intervals WHERE object = wanted.object AND recorder = wanted.recorder AND start <= $3), 0)
                OFFSET 0
            ) AS found ORDER BY position LIMIT $5";
        let (objects, recorders): (Vec<_>, Vec<_>) =
            names.iter().map(|it| (it.object, it.recorder)).unzip();
        self.query(select, &[&objects, &recorders, &range.0, &range.1, &limit])
            .await
    }
}

fn position(row: &Row) -> Result<usize> {
    Ok(usize::try_from(row.try_get::<_, i64>(0)? - 1)?)
}

impl IntervalRows {
    /// `fleet` has every spoke of the fleet, if they are known. The objects of any other spoke end where it was last
    /// observed, since the shard that held it may have gone without saying so.
    pub fn into_slices(
        self,
        fleet: Option<&BTreeSet<SpokeName>>,
    ) -> Result<BTreeMap<i64, RecordedSlice>> {
        let Self {
            range,
            with_attributes,
            begins,
            watermark,
            names,
            spokes,
            intervals,
            documents,
        } = self;
        let json = documents
            .iter()
            .map(|row| Ok((row.try_get(0)?, row.try_get(1)?)))
            .collect::<Result<_>>()?;
        let (mut statuses, mut attributes, mut identities) = Default::default();
        let collect_attributes =
            |values: BTreeMap<Attribute, InternedString>| values.into_iter().collect();
        let none = Attributes::default();
        let mut states: Vec<_> = names.iter().map(|_| Vec::new()).collect();
        for row in &intervals {
            let at = position(row)?;
            let finish = row.try_get::<_, Option<Time>>(2)?;
            let NameRow {
                name: (spoke, _),
                recorder,
                ..
            } = &names[at];
            let retired = || {
                fleet
                    .is_some_and(|fleet| !fleet.contains(spoke))
                    .then(|| spokes[spoke][recorder].just_after)
            };
            states[at].push(StateInterval {
                interval: Interval(
                    row.try_get(1)?,
                    finish.or_else(|| retired().flatten()).unwrap_or(range.1),
                ),
                created: row.try_get(3)?,
                health_since: row.try_get(4)?,
                operation_since: row.try_get(5)?,
                status: document(row.try_get(6)?, &json, &mut statuses, Arc::new)?,
                attributes: if with_attributes {
                    document(row.try_get(7)?, &json, &mut attributes, collect_attributes)?
                } else {
                    none.clone()
                },
                identity: document(row.try_get(8)?, &json, &mut identities, Arc::new)?,
            });
        }

        // A walk needs the watermark even where no recorder has anything.
        let empty = || RecordedSlice {
            begins,
            watermark: watermark.clone(),
            ..RecordedSlice::default()
        };
        let mut slices = BTreeMap::from([(-1, empty())]);
        for (NameRow { name, recorder, .. }, mut states) in names.into_iter().zip(states) {
            states.retain(|state| state.interval.1 > range.0);
            states.sort_by_key(|state| state.interval.0);
            if !states.is_empty() {
                slices
                    .entry(recorder)
                    .or_insert_with(empty)
                    .objects
                    .push((name, states));
            }
        }
        for (spoke, recorders) in spokes {
            for (recorder, record) in recorders {
                slices
                    .entry(recorder)
                    .or_insert_with(empty)
                    .spokes
                    .insert(spoke.clone(), record.recorded);
            }
        }
        Ok(slices)
    }
}

/// Each is parsed once.
fn document<T: DeserializeOwned + Default, U: Clone>(
    id: i64,
    json: &HashMap<i64, Option<&str>>,
    parsed: &mut HashMap<i64, U>,
    convert: impl FnOnce(T) -> U,
) -> Result<U> {
    if let Some(known) = parsed.get(&id) {
        return Ok(known.clone());
    }
    let value = json
        .get(&id)
        .copied()
        .flatten()
        .map(serde_json::from_str)
        .transpose()?;
    Ok(parsed
        .entry(id)
        .or_insert(convert(value.unwrap_or_default()))
        .clone())
}
