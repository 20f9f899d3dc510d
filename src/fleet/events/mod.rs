//! One list of events from the history of all shards, with each event in it once.

mod feed;
mod selection;
mod sent;
mod subscription;

use std::time::Duration;

pub use self::{
    feed::{EventFeed, FeedEvent},
    selection::EventSelection,
    subscription::subscribe,
};
use super::{
    FanOut, Fetch, ListRequest, MergedResponse, ReadError, ShardResponse,
    merge::{Merged, SortedRun, merge},
    pager::ListChunk,
};
use crate::{
    document::Coverage,
    history::{
        Cursor, Event, EventRecord,
        duplicates::{Evidence, EvidenceQuery},
        query::{EventFilter, EventQuery, EventSlice, Order},
    },
    model::SpokeName,
    shard::Index,
};

/// How much later than another copy a shard can record the same event.
const COPY_LAG: Duration = Duration::from_secs(10);
/// How many records one request for evidence is about, so that it stays within a request's size.
const EVIDENCE_RECORDS: usize = 2000;

/// Takes the records out of `responses` and merges them. The result still has each copy's record of an event.
pub fn merge_slices(
    query: &EventQuery,
    responses: &mut [ShardResponse<EventSlice>],
) -> Merged<Cursor, EventRecord> {
    let is_gone = |after: &Cursor| {
        responses
            .iter()
            .all(|response| !response.body.writers.contains(&after.shard))
    };
    let orphaned = query
        .after
        .filter(|after| query.order == Order::Oldest && is_gone(after));
    let mut runs = Vec::new();
    let mut served = Vec::new();
    for page in responses
        .iter_mut()
        .flat_map(|response| response.body.pages.drain(..))
    {
        served.extend(orphaned.and_then(|after| copy_of(after, &page.records)));
        runs.push(SortedRun {
            items: page.records,
            more: page.more,
        });
    }
    let mut merged = merge(runs, query.order, query.after.as_ref());
    // Both filters of a query can pick an event.
    merged.items.dedup_by_key(|(cursor, _)| *cursor);
    merged.items.retain(|(cursor, record)| {
        !served.iter().any(|(last, spoke)| {
            last.shard == cursor.shard && cursor <= last && *spoke == record.event.spoke
        })
    });
    merged
}

/// Finds another shard's record of the event that was served last, and its spoke.
///
/// The shard that served that event is gone, so it can give no evidence. But the reader already has this spoke's events
/// up to that record.
fn copy_of(
    served: Cursor,
    records: &[(Cursor, EventRecord)],
) -> Option<(Cursor, Option<SpokeName>)> {
    records
        .iter()
        .take_while(|(cursor, _)| cursor.serial.time().since(served.serial.time()) < COPY_LAG)
        .find(|(cursor, _)| cursor.identity == served.identity)
        .map(|(cursor, record)| (*cursor, record.event.spoke.clone()))
}

/// Leaves one record of each event. Returns the shards that gave records and then no evidence.
async fn remove_duplicates(
    records: &mut Vec<(Cursor, EventRecord)>,
    slices: &MergedResponse<EventSlice>,
    fan_out: &mut FanOut,
) -> Result<Vec<Index>, ReadError> {
    let writers = slices
        .responses
        .iter()
        .flat_map(|response| &response.body.writers);
    if writers.count() < 2 {
        return Ok(Vec::new());
    }
    let mut evidence = Evidence::default();
    let mut failed = Vec::new();
    for query in records
        .chunks(EVIDENCE_RECORDS)
        .map(EvidenceQuery::new)
        .filter(|query| !query.is_empty())
    {
        let answers = fan_out.ask_history(&query).await?;
        failed = answers.missing;
        for answer in answers.responses {
            evidence.merge(answer.body);
        }
    }
    evidence.remove_duplicates(records);
    failed.retain(|shard| !slices.missing.contains(shard));
    Ok(failed)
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
        let range = Some((&self.selection.filter).into());
        let (mut merged, response) = self
            .selection
            .fetch(fan_out, self.order, after, limit, range)
            .await?;
        let mut coverage = response.coverage(self.selection.filter.spoke.as_ref());
        for shard in remove_duplicates(&mut merged.items, &response, fan_out).await? {
            coverage.warnings.push(format!(
                "events may show twice: shard {shard} stopped answering"
            ));
        }
        for ShardResponse { status, body } in &response.responses {
            let shard = Some(status.index).filter(|_| !fan_out.has_shared_history());
            note_extent(&mut coverage, shard, body, &self.selection.filter);
        }
        Ok(ListChunk {
            merged: merged.filter_map(|_, record| Some(record.event)),
            coverage,
        })
    }
}

/// A history that is short or late must not look like a quiet time. One that all share is no one shard's.
fn note_extent(
    coverage: &mut Coverage,
    shard: Option<Index>,
    slice: &EventSlice,
    filter: &EventFilter,
) {
    let history = shard.map_or("the history".into(), |shard| {
        format!("the history of shard {shard}")
    });
    if let Some(start) = slice.extent.cut(filter.since) {
        coverage
            .warnings
            .push(format!("{history} begins at {start}"));
    }
    // A shard that cannot write at all has been named already, with the cause.
    if let Some(shard) = shard.filter(|_| slice.extent.behind && slice.silent.is_empty()) {
        coverage.add_missing_history(&format!(
            "shard {shard} is still writing its history, so its latest events may be missing"
        ));
    }
}
