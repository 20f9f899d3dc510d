//! One stream of events. It follows the shared feed, and makes queries of its own while it is behind.

use std::{sync::Arc, time::Duration};

use futures::Stream;

use super::{EventFeed, EventSelection, FeedEvent, feed::EventBatch};
use crate::{
    clock::now,
    fleet::ReadError,
    history::{self, Cursor, StreamPosition},
};

const RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// The matching events after `position`, a batch at a time, with the gaps that the reader must know of.
///
/// It fetches only as fast as it is read, so a reader that stalls holds one batch. It ends at the filter's `until`,
/// or when this shard's own history cannot be read. While the database is unavailable it yields that error, and tries again.
pub fn subscribe(
    feed: Arc<EventFeed>,
    mut selection: EventSelection,
    mut position: StreamPosition,
) -> impl Stream<Item = Result<Vec<Arc<FeedEvent>>, ReadError>> {
    async_stream::stream! {
        let mut batches;
        loop {
            // Subscribe before the query, so that the feed goes on from where the query ends, or from earlier.
            batches = feed.batches();
            let own = match feed.query(&mut selection, position.cursor).await {
                Ok(own) => own,
                Err(error @ ReadError::History(history::Error::Database(_))) => {
                    yield Err(error);
                    tokio::time::sleep(RETRY_INTERVAL).await;
                    continue;
                }
                Err(_) => return,
            };
            let (queried_at, is_caught_up) = (own.requested_at, !own.more);
            let events = own.events.clone();
            let mut events = advance(&mut position, &{ own }, events);
            loop {
                if !events.is_empty() {
                    yield Ok(events);
                }
                if selection.filter.until.is_some_and(|until| position.cursor.serial.time() > until) {
                    return;
                }
                if !is_caught_up {
                    break;
                }
                let Ok(batch) = batches.recv().await else { break };
                // An older batch would bring outdated news of which shards are missing.
                events = if batch.requested_at < queried_at {
                    Vec::new()
                } else {
                    let Some(selected) = select(&batch, &selection, position.cursor) else { break };
                    advance(&mut position, &batch, selected)
                };
            }
        }
    }
}

/// The events of a shared batch that are after `cursor` and match. `None` if only a query can tell which those are.
fn select(
    batch: &EventBatch,
    selection: &EventSelection,
    cursor: Cursor,
) -> Option<Vec<Arc<FeedEvent>>> {
    if batch.after > cursor {
        return None;
    }
    let mut selected = Vec::new();
    for each in batch.events.iter().filter(|each| each.cursor > cursor) {
        if selection.matches(each.cursor.serial, &each.event, each.cluster.as_ref())? {
            selected.push(each.clone());
        }
    }
    Some(selected)
}

/// Moves `position` past the batch, and returns `events` with any gaps before them.
fn advance(
    position: &mut StreamPosition,
    batch: &EventBatch,
    events: Vec<Arc<FeedEvent>>,
) -> Vec<Arc<FeedEvent>> {
    let cursor = position.cursor;
    let gaps = position.gaps(&batch.extents, &batch.missing, now());
    position.cursor = cursor.max(batch.through);
    gaps.into_iter()
        .map(|gap| FeedEvent::new(cursor, gap, None))
        .chain(events)
        .collect()
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;
    use crate::{
        history::{ChangeKind, Event, Serial, query::EventFilter},
        model::Kind,
        testing::at,
    };

    fn cursor(second: u64) -> Cursor {
        Serial::at(at(second)).next().into()
    }

    /// Events of a pool at seconds 11 to 13.
    fn batch(cluster: Option<&str>) -> EventBatch {
        let event = |second| {
            let event = Event {
                kind: Some(Kind::NodePool),
                ..Event::new(ChangeKind::Health, at(second), None)
            };
            FeedEvent::new(cursor(second), event, cluster.map(Into::into))
        };
        let events = (11..=13).map(event).collect();
        let extents = Vec::new();
        let missing = Vec::new();
        let requested_at = Instant::now();
        EventBatch {
            requested_at,
            after: cursor(10),
            through: cursor(14),
            events,
            more: false,
            extents,
            missing,
        }
    }

    #[test]
    fn a_shared_batch_serves_only_a_stream_that_has_reached_its_start() {
        let count = |second| {
            select(&batch(None), &EventSelection::default(), cursor(second))
                .map(|events| events.len())
        };
        assert_eq!(
            [9, 10, 12, 15].map(count),
            [None, Some(3), Some(1), Some(0)]
        );
    }

    #[test]
    fn a_pool_event_without_its_cluster_needs_a_query() {
        let filter = EventFilter {
            cluster: Some("oak".into()),
            ..EventFilter::default()
        }
        .into();
        let count =
            |cluster| select(&batch(cluster), &filter, cursor(10)).map(|events| events.len());
        assert_eq!(
            [Some("oak"), Some("elm"), None].map(count),
            [Some(3), Some(0), None]
        );
    }
}
