//! Removes the records of events that another copy recorded first.
//!
//! That first record may be on an earlier page, or not match the filter, so the other copy is asked for it.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use futures::{StreamExt, stream};
use tokio::time::Instant;

use crate::{
    fleet::{FanOut, LocalShard, ReadError, ShardResponse, request::ShardRequest},
    history::{
        Cursor, EventRecord,
        query::{DuplicateCheck, DuplicateProbe, EventSlice},
    },
    index::Snapshot,
    shard::Index,
};

/// As many as fit in a peer's URL.
const PROBES_PER_REQUEST: usize = 100;
const CONCURRENT_REQUESTS: usize = 8;

impl ShardRequest for DuplicateCheck {
    const ROUTE: &str = "twins";
    type Body = Vec<bool>;

    async fn execute(&self, shard: &LocalShard, _: &Snapshot) -> Result<Vec<bool>, ReadError> {
        Ok(shard.history.duplicates(self).await?)
    }
}

/// What is known, and what must be asked, about a list of records.
pub struct DuplicatePlan {
    /// For each record, whether it is known to be a duplicate.
    pub is_duplicate: Vec<bool>,
    /// For each shard, its probes, each with the position of its record in the list.
    pub probes: BTreeMap<Index, Vec<(usize, DuplicateProbe)>>,
}

impl DuplicatePlan {
    /// Copies mostly record a watch event at nearly the same time. When both records are in the list, no probe is needed.
    pub fn new(records: &[(Cursor, EventRecord)], responses: &[ShardResponse<EventSlice>]) -> Self {
        let watched = records
            .iter()
            .filter(|(_, record)| record.fingerprint.watched);
        let serials: HashMap<_, _> = watched
            .map(|(at, _)| ((at.shard, at.identity), at.serial))
            .collect();
        let mut plan = Self {
            is_duplicate: vec![false; records.len()],
            probes: BTreeMap::new(),
        };
        for (position, (cursor, record)) in records.iter().enumerate() {
            let Some(spoke) = &record.event.spoke else {
                continue;
            };
            let copies = responses
                .iter()
                .filter(|it| it.status.index != cursor.shard && it.body.spokes.contains(spoke));
            for other in copies.map(|response| response.status.index) {
                let probe = DuplicateProbe::new(record, cursor.shard, other);
                match serials.get(&(other, cursor.identity)) {
                    Some(&serial) if probe.after() < serial && serial < probe.before => {
                        plan.is_duplicate[position] = true;
                    }
                    // A cluster's change of health can also match a record with another resourceVersion.
                    Some(&serial)
                        if serial >= probe.before
                            && record.fingerprint.health_versions.is_none() => {}
                    _ => plan
                        .probes
                        .entry(other)
                        .or_default()
                        .push((position, probe)),
                }
            }
        }
        plan.probes
            .values_mut()
            .for_each(|probes| probes.retain(|&(position, _)| !plan.is_duplicate[position]));
        plan
    }
}

/// Returns a message for each shard that could not be checked. In doubt, a record stays.
pub async fn remove(
    records: &mut Vec<(Cursor, EventRecord)>,
    responses: &[ShardResponse<EventSlice>],
    fan_out: &mut FanOut,
    timeout: Duration,
) -> Vec<String> {
    let DuplicatePlan {
        mut is_duplicate,
        probes,
    } = DuplicatePlan::new(records, responses);
    let began = Instant::now();
    let sender = &*fan_out;
    let mut checks = Vec::new();
    for (&shard, probes) in &probes {
        for chunk in probes.chunks(PROBES_PER_REQUEST) {
            checks.push(async move {
                let check = DuplicateCheck(chunk.iter().map(|(_, probe)| probe.clone()).collect());
                (
                    shard,
                    chunk,
                    sender
                        .send_to(shard, check, timeout.saturating_sub(began.elapsed()))
                        .await,
                )
            });
        }
    }
    let results: Vec<_> = stream::iter(checks)
        .buffer_unordered(CONCURRENT_REQUESTS)
        .collect()
        .await;
    let mut errors = BTreeMap::new();
    for (shard, chunk, result) in results {
        match result {
            Ok(found) => chunk
                .iter()
                .zip(found)
                .for_each(|(&(position, _), found)| is_duplicate[position] |= found),
            Err(error) => drop(errors.insert(shard, error)),
        }
    }
    let mut is_duplicate = is_duplicate.into_iter();
    records.retain(|_| is_duplicate.next() == Some(false));

    let messages = errors
        .iter()
        .map(|(&shard, error)| error.describe(shard))
        .collect();
    errors
        .into_iter()
        .for_each(|(shard, error)| fan_out.record_failure(shard, error));
    messages
}
