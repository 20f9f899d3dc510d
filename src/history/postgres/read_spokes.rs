//! Reads when each recorder observed each spoke, and so which recorders a report must hear.

use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;

use super::connection::Connection;
use crate::{
    index::recorded::RecordedSpoke,
    model::{Interval, SpokeName, Time},
};

pub struct SpokeRecord {
    pub recorded: RecordedSpoke,
    /// The moment after the recorder last observed the spoke. An interval that ends while observed would be a deletion.
    pub just_after: Option<Time>,
}

/// By spoke, and then by recorder.
pub type SpokeRecords = BTreeMap<SpokeName, BTreeMap<i64, SpokeRecord>>;

impl Connection {
    /// For the spokes from the first bound to the second: the recorders that observed each within the range, and the one
    /// that observed it last before. What the others believe of that time is outdated.
    pub async fn spoke_records(
        &self,
        [first, last]: [Option<&SpokeName>; 2],
        range: Interval,
        only: Option<i64>,
    ) -> Result<SpokeRecords> {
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
        let mut spokes = SpokeRecords::new();
        for row in self
            .query(&select, &[&first, &last, &range.0, &range.1, &only])
            .await?
        {
            let times = |column| {
                row.try_get::<_, Option<Vec<Time>>>(column)
                    .map(Option::unwrap_or_default)
            };
            let observed = times(2)?
                .into_iter()
                .zip(times(3)?)
                .filter_map(|(start, finish)| match Interval(start, finish) {
                    before if finish <= range.0 => Some(before),
                    other => Some(other.within(range)).filter(|it| !it.is_empty()),
                });
            let mut documents: Vec<_> = times(4)?
                .into_iter()
                .zip(row.try_get::<_, Option<Vec<&str>>>(5)?.unwrap_or_default())
                .collect();
            documents.dedup_by_key(|&mut (_, json)| json);
            let attributes = documents
                .into_iter()
                .map(|(start, json)| Ok((start, serde_json::from_str(json)?)));
            let record = SpokeRecord {
                recorded: RecordedSpoke {
                    observed: observed.collect(),
                    attributes: attributes.collect::<Result<_>>()?,
                },
                just_after: row
                    .try_get::<_, Option<Time>>(6)?
                    .map(|last| last + Duration::from_millis(1)),
            };
            spokes
                .entry(row.try_get(0)?)
                .or_default()
                .insert(row.try_get(1)?, record);
        }
        spokes
            .values_mut()
            .for_each(|recorders| drop_outdated(recorders, range));
        Ok(spokes)
    }
}

fn drop_outdated(recorders: &mut BTreeMap<i64, SpokeRecord>, range: Interval) {
    let reach = |record: &SpokeRecord| {
        record
            .recorded
            .observed
            .first()
            .filter(|it| it.0 <= range.0)
            .map(|it| it.1)
    };
    let latest = recorders.values().filter_map(reach).max();
    recorders.retain(|_, record| {
        reach(record) == latest
            || record
                .recorded
                .observed
                .last()
                .is_some_and(|it| it.1 > range.0)
    });
}
