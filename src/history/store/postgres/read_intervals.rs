//! Reads the intervals of objects' states, and those in which their spokes were observed.

use anyhow::Result;
use tokio_postgres::Row;

use super::connection::Connection;
use crate::{
    history::{
        IntervalQuery,
        rows::{IntervalRow, StateRow},
        slices::{IntervalRows, ObjectRows, SLICE_INTERVALS, SpokeRows},
    },
    model::{Interval, Key, Time},
    report::ObjectName,
    shard::Index,
};

pub const INTERVAL_COLUMNS: &str =
    "object, start, finish, created, health_since, operation_since, status, attributes, identity";

/// One recorder's record of one object.
struct NameRow {
    name: ObjectName,
    recorder: i64,
    object: i64,
}

pub async fn intervals(
    db: &Connection,
    query: &IntervalQuery,
    only: Option<Index>,
) -> Result<IntervalRows> {
    let only = only.map(i64::from);
    let extent = "SELECT measured_from, (
            SELECT min((SELECT min(start) FROM observed WHERE (spoke, recorder) = (spokes.spoke, spokes.recorder)))
            FROM spokes WHERE (recorder = $1) IS NOT false
        ) FROM fleetwatch";
    let extent = db.query_one(extent, &[&only]).await?;
    let measured_from: Time = extent.try_get(0)?;
    let range = Interval(query.range.0.max(measured_from), query.range.1);
    let mut rows = IntervalRows::empty(range, query.with_attributes);
    rows.begins = extent
        .try_get::<_, Option<Time>>(1)?
        .map(|first| first.max(measured_from));
    if !range.is_empty() {
        add_objects(db, query, only, &mut rows).await?;
    }
    add_spokes(db, query, only, &mut rows).await?;
    let select = "SELECT wanted, json FROM unnest($1::int8[]) AS wanted, LATERAL (SELECT json FROM documents WHERE id = wanted LIMIT 1) AS found";
    for row in db.query(select, &[&rows.document_ids()]).await? {
        rows.documents.insert(row.try_get(0)?, row.try_get(1)?);
    }
    let watched = "SELECT DISTINCT spoke FROM observed JOIN recorders ON id = recorder WHERE finish IS NULL AND active";
    for row in db.query(watched, &[]).await? {
        rows.watched.insert(row.try_get(0)?);
    }
    Ok(rows)
}

pub async fn slice_end(db: &Connection, query: &IntervalQuery) -> Result<Option<ObjectName>> {
    Ok(names(db, query, None).await?.1)
}

async fn add_objects(
    db: &Connection,
    query: &IntervalQuery,
    only: Option<i64>,
    slice: &mut IntervalRows,
) -> Result<()> {
    let (mut names, watermark) = names(db, query, only).await?;
    slice.watermark = watermark;
    names.retain(|row| query.filter.includes_spoke(&row.name.0, None));
    let mut intervals =
        intervals_of(db, &names, slice.range, Some(SLICE_INTERVALS.try_into()?)).await?;
    // The slice ends before the object at which it was cut, unless that is its first.
    if let Some(&(position, _)) = intervals.get(SLICE_INTERVALS - 1) {
        let cut = names[position].name.clone();
        let whole = names.partition_point(|row| row.name < cut);
        if whole == 0 {
            names.retain(|row| row.name == cut);
            intervals = intervals_of(db, &names, slice.range, None).await?;
        } else {
            names.truncate(whole);
            intervals.retain(|&(position, _)| position < whole);
        }
        slice.watermark = names.last().map(|row| row.name.clone());
    }
    let objects = names.into_iter().map(|row| ObjectRows {
        name: row.name,
        writer: row.recorder,
        intervals: Vec::new(),
    });
    slice.objects = objects.collect();
    for (position, interval) in intervals {
        slice.objects[position].intervals.push(interval);
    }
    Ok(())
}

/// The rows of the first objects, and the last of those objects if more follow.
async fn names(
    db: &Connection,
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
    let rows = db
        .query(
            select,
            &[
                kind,
                &spoke,
                &key.namespace,
                &key.name,
                &filter.spokes,
                &filter.namespace,
                &filter.name,
                &only,
                &count,
            ],
        )
        .await?;
    let mut names = Vec::new();
    for row in rows.iter().take(*limit) {
        let name: ObjectName = (
            row.try_get(0)?,
            Key {
                namespace: row.try_get(1)?,
                name: row.try_get(2)?,
            },
        );
        let object = row.try_get(3)?;
        let recorders = row.try_get::<_, Vec<i64>>(4)?.into_iter();
        names.extend(recorders.map(|recorder| NameRow {
            name: name.clone(),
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

/// Each with its position in `names`, and in that order.
async fn intervals_of(
    db: &Connection,
    names: &[NameRow],
    range: Interval,
    limit: Option<i64>,
) -> Result<Vec<(usize, IntervalRow)>> {
    let select = format!(
        "SELECT found.*, position FROM unnest($1::int8[], $2::int8[]) WITH ORDINALITY AS wanted (object, recorder, position), LATERAL (
             SELECT {INTERVAL_COLUMNS} FROM intervals
             WHERE object = wanted.object AND recorder = wanted.recorder AND start < $4 AND (finish > $3) IS NOT false
             AND start >= coalesce(
                 (SELECT max(start) FROM intervals WHERE object = wanted.object AND recorder = wanted.recorder AND start <= $3), 0)
             OFFSET 0
         ) AS found ORDER BY position LIMIT $5"
    );
    let (objects, recorders): (Vec<_>, Vec<_>) =
        names.iter().map(|row| (row.object, row.recorder)).unzip();
    let rows = db
        .query(&select, &[&objects, &recorders, &range.0, &range.1, &limit])
        .await?;
    rows.iter()
        .map(|row| {
            Ok((
                usize::try_from(row.try_get::<_, i64>(9)? - 1)?,
                interval(row)?,
            ))
        })
        .collect()
}

/// From a row that begins with [`INTERVAL_COLUMNS`].
pub fn interval(row: &Row) -> Result<IntervalRow> {
    Ok(IntervalRow {
        object: row.try_get(0)?,
        start: row.try_get(1)?,
        finish: row.try_get(2)?,
        created: row.try_get(3)?,
        state: StateRow {
            health_since: row.try_get(4)?,
            operation_since: row.try_get(5)?,
            documents: [row.try_get(6)?, row.try_get(7)?, row.try_get(8)?],
        },
    })
}

async fn add_spokes(
    db: &Connection,
    query: &IntervalQuery,
    only: Option<i64>,
    slice: &mut IntervalRows,
) -> Result<()> {
    let own = "spoke = spokes.spoke AND recorder = spokes.recorder";
    let from_the_last_before = |table| {
        format!(
            "{own} AND start >= coalesce((SELECT max(start) FROM {table} WHERE {own} AND start <= $3), 0)"
        )
    };
    let finish = "coalesce(finish, greatest(last_contact, written_through))";
    let select = format!(
        "SELECT spoke, recorder, seen.starts, seen.finishes, described.starts, described.documents,
             (SELECT {finish} FROM observed WHERE {own} ORDER BY start DESC LIMIT 1)
         FROM spokes JOIN recorders ON id = recorder,
         LATERAL (SELECT array_agg(start ORDER BY start) AS starts, array_agg({finish} ORDER BY start) AS finishes
                  FROM observed WHERE {} AND start < $4) AS seen,
         LATERAL (SELECT array_agg(start ORDER BY start) AS starts, array_agg(json ORDER BY start) AS documents
                  FROM spoke_attributes WHERE {}) AS described
         WHERE ($1::text IS NULL OR spoke >= $1) AND ($2::text IS NULL OR spoke <= $2) AND ($5::int8 IS NULL OR recorder = $5)",
        from_the_last_before("observed"),
        from_the_last_before("spoke_attributes"),
    );
    let [first, last] =
        [&query.after, &slice.watermark].map(|name| name.as_ref().map(|(spoke, _)| spoke));
    let rows = db
        .query(
            &select,
            &[&first, &last, &slice.range.0, &slice.range.1, &only],
        )
        .await?;
    for row in rows {
        let spoke = row.try_get(0)?;
        if !query.filter.includes_spoke(&spoke, None) {
            continue;
        }
        let times = |column| {
            row.try_get::<_, Option<Vec<Time>>>(column)
                .map(Option::unwrap_or_default)
        };
        let documents = row
            .try_get::<_, Option<Vec<String>>>(5)?
            .unwrap_or_default();
        let of_spoke = SpokeRows {
            observed: times(2)?
                .into_iter()
                .zip(times(3)?)
                .map(|(start, finish)| Interval(start, finish))
                .collect(),
            attributes: times(4)?.into_iter().zip(documents).collect(),
            last_observed: row.try_get(6)?,
        };
        slice
            .spokes
            .entry(spoke)
            .or_default()
            .insert(row.try_get(1)?, of_spoke);
    }
    Ok(())
}
