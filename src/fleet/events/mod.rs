//! One list of events from the histories of all shards, with each event in it once.

mod database;
mod duplicates;
mod feed;
mod selection;
mod subscription;

use std::time::Duration;

#[cfg(test)]
pub use duplicates::DuplicatePlan;
pub use feed::{EventFeed, FeedEvent};
pub use selection::EventSelection;
pub use subscription::subscribe;
use tokio::time::Instant;

use super::{
    FanOut, Fetch, ListRequest, LocalShard, MergedResponse, ReadError, ShardResponse,
    merge::{Merged, SortedRun, merge},
    pager::ListChunk,
    request::ShardRequest,
};
use crate::{
    history::{
        Cursor, Event, EventRecord,
        query::{EventFilter, EventQuery, EventSlice, Extent, Order},
    },
    index::Snapshot,
    model::SpokeName,
};

/// How much later than another copy a shard can record the same event.
const COPY_LAG: Duration = Duration::from_secs(10);

impl ShardRequest for EventQuery {
    const ROUTE: &str = "events";
    type Body = EventSlice;

    async fn execute(
        &self,
        shard: &LocalShard,
        snapshot: &Snapshot,
    ) -> Result<EventSlice, ReadError> {
        let stores = shard.history.events(self, snapshot.topology.index).await?;
        Ok(stores
            .into_iter()
            .reduce(|a, b| merge_stores([a, b], self.order))
            .unwrap_or_default())
    }
}

/// The events of a shard's two stores. An event that is in both has the same serial in both.
pub fn merge_stores([a, b]: [EventSlice; 2], order: Order) -> EventSlice {
    let began = a.extent.began.min(b.extent.began);
    let pruned = a.extent.pruned.max(b.extent.pruned);
    let runs = [(a.records, a.more), (b.records, b.more)].map(|(records, more)| SortedRun {
        items: records
            .into_iter()
            .map(|record| (record.serial, record))
            .collect(),
        more,
    });
    let Merged {
        mut items,
        watermark,
    } = merge(runs, order, None);
    items.dedup_by_key(|(serial, _)| *serial);
    let records = items.into_iter().map(|(_, record)| record).collect();
    EventSlice {
        records,
        more: watermark.is_some(),
        extent: Extent {
            began,
            pruned,
            ..a.extent
        },
        spokes: a.spokes,
    }
}

/// Takes the records out of `responses` and merges them. The result still has each copy's record of an event.
pub fn merge_shards(
    query: &EventQuery,
    responses: &mut [ShardResponse<EventSlice>],
) -> Merged<Cursor, EventRecord> {
    let is_gone = |after: &Cursor| {
        responses
            .iter()
            .all(|response| response.status.index != after.shard)
    };
    let orphaned = query
        .after
        .filter(|after| query.order == Order::Oldest && is_gone(after));
    let mut runs = Vec::new();
    let mut served = Vec::new();
    for ShardResponse { status, body } in responses {
        let cursor = |record: &EventRecord| Cursor {
            serial: record.serial,
            shard: status.index,
            identity: record.fingerprint.identity,
        };
        let items: Vec<_> = body
            .records
            .drain(..)
            .map(|record| (cursor(&record), record))
            .collect();
        served.extend(orphaned.and_then(|after| copy_of(after, &items)));
        runs.push(SortedRun {
            items,
            more: body.more,
        });
    }
    merge(runs, query.order, query.after.as_ref()).filter_map(|cursor, mut record| {
        let was_served = served.iter().any(|(last, spoke)| {
            last.shard == cursor.shard && cursor <= last && *spoke == record.event.spoke
        });
        record.event.id = cursor.to_string();
        record.event.relisted = record.relisted();
        (!was_served).then_some(record)
    })
}

/// Finds another shard's record of the event that was served last, and its spoke.
///
/// The shard that served that event is gone, so it cannot answer a duplicate check. But the reader already has this
/// spoke's events up to that record.
fn copy_of(
    served: Cursor,
    records: &[(Cursor, EventRecord)],
) -> Option<(Cursor, Option<SpokeName>)> {
    let mut soon_after = records
        .iter()
        .take_while(|(at, _)| at.serial.time().since(served.serial.time()) < COPY_LAG);
    soon_after
        .find(|(at, _)| at.identity == served.identity)
        .map(|(at, record)| (*at, record.event.spoke.clone()))
}

/// Which events a list holds, and in what order.
#[derive(Clone)]
pub struct EventSelector {
    pub selection: EventSelection,
    pub order: Order,
}

impl ListRequest for EventSelector {
    type Key = Cursor;
    type Item = Event;
    const FETCH: Fetch = Fetch::History;

    async fn fetch(
        mut self,
        fan_out: &mut FanOut,
        after: Option<Cursor>,
        limit: usize,
    ) -> Result<ListChunk<Cursor, Event>, ReadError> {
        if fan_out.database().is_some() {
            return self.fetch_from_database(fan_out, after, limit).await;
        }
        let began = Instant::now();
        fan_out.history_range = Some((&self.selection.filter).into());
        let (mut merged, response) = self
            .selection
            .fetch(fan_out, self.order, after, limit)
            .await?;
        let mut coverage = response.coverage(self.selection.filter.spoke.as_ref());
        // A hung peer uses up the whole timeout, and the other peers must still be checked.
        let timeout = fan_out
            .timeout()
            .saturating_sub(began.elapsed())
            .max(fan_out.timeout() / 10);
        let failures =
            duplicates::remove(&mut merged.items, &response.responses, fan_out, timeout).await;
        coverage.warnings.extend(
            failures
                .iter()
                .map(|failure| format!("events may show twice: {failure}")),
        );
        coverage
            .warnings
            .extend(extent_warnings(&response, &self.selection.filter));
        Ok(ListChunk {
            merged: merged.filter_map(|_, record| Some(record.event)),
            coverage,
        })
    }
}

/// A history that is short or late must not look like a quiet time.
pub(super) fn extent_warnings(
    response: &MergedResponse<EventSlice>,
    filter: &EventFilter,
) -> Vec<String> {
    let mut warnings = Vec::new();
    for ShardResponse { status, body } in &response.responses {
        let shard = status.index;
        if let Some(start) = body.extent.cut(filter.since) {
            warnings.push(format!("the history of shard {shard} begins at {start}"));
        }
        if body.extent.behind {
            warnings.push(format!(
                "shard {shard} is still writing its history, so its latest events may be missing"
            ));
        }
    }
    warnings
}
