//! One stream of events. It follows the shared feed, and makes queries of its own while it is behind.

use std::{sync::Arc, time::Duration};

use futures::Stream;

use super::{
    EventFeed, EventSelection, FeedEvent,
    feed::{ClockWatch, EventBatch},
    sent::Sent,
};
use crate::{
    clock,
    fleet::ReadError,
    history::{self, Cursor, StreamPosition},
};

const RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// The matching events after `position`, a batch at a time, with the gaps that the reader must know of.
///
/// It fetches only as fast as it is read, so a reader that stalls holds one batch. It ends at the filter's `until`,
/// or when a read fails. While the store is down it yields that error, and tries again.
pub fn subscribe(
    feed: Arc<EventFeed>,
    mut selection: EventSelection,
    position: StreamPosition,
) -> impl Stream<Item = Result<Vec<Arc<FeedEvent>>, ReadError>> {
    let mut reader = Reader {
        position,
        sent: Sent::default(),
    };
    let mut clock = ClockWatch::new();
    async_stream::stream! {
        let mut batches;
        loop {
            // Subscribe before the query, so that the feed goes on from where the query ends, or from earlier.
            batches = feed.batches();
            clock.correct(&mut reader.position.cursor);
            let own = match feed.query(&mut selection, reader.position.cursor).await {
                Ok(own) => own,
                Err(error @ ReadError::History(history::Error::Database(_) | history::Error::Unsaved(_))) => {
                    yield Err(error);
                    tokio::time::sleep(RETRY_INTERVAL).await;
                    continue;
                }
                Err(_) => return,
            };
            let queried_at = own.requested_at;
            let is_caught_up = !own.more;
            let mut events = reader.advance(&own, own.events.clone());
            drop(own);
            loop {
                if !events.is_empty() {
                    yield Ok(events);
                }
                if selection.filter.until.is_some_and(|until| reader.position.cursor.serial.time() > until) {
                    return;
                }
                if !is_caught_up {
                    break;
                }
                let Ok(batch) = batches.recv().await else { break };
                if clock.correct(&mut reader.position.cursor) {
                    break;
                }
                // An older batch would bring outdated news of which shards are missing.
                events = if batch.requested_at < queried_at {
                    Vec::new()
                } else {
                    let Some(selected) = select(&batch, &selection, reader.position.cursor) else { break };
                    reader.advance(&batch, selected)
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
    for event in batch.events.iter().filter(|event| event.cursor > cursor) {
        if selection.matches(&event.record)? {
            selected.push(event.clone());
        }
    }
    Some(selected)
}

struct Reader {
    position: StreamPosition,
    sent: Sent,
}

impl Reader {
    /// Moves past the batch, and returns those of `events` that are new to the reader, with any gaps before them.
    fn advance(
        &mut self,
        batch: &EventBatch,
        mut events: Vec<Arc<FeedEvent>>,
    ) -> Vec<Arc<FeedEvent>> {
        if batch.has_copies {
            events.retain(|event| self.sent.admit(event.cursor, &event.record));
        }
        let cursor = self.position.cursor;
        let gaps = self
            .position
            .gaps(&batch.extents, &batch.missing, clock::now());
        self.position.cursor = cursor.max(batch.through);
        gaps.into_iter()
            .map(|gap| FeedEvent::own_gap(cursor, gap))
            .chain(events)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;
    use crate::{
        history::{ChangeKind, Event, Serial},
        testing::at,
    };

    fn cursor(second: u64) -> Cursor {
        Serial::at(at(second)).next().into()
    }

    #[test]
    fn a_shared_batch_serves_only_a_stream_that_has_reached_its_start() {
        let event = |second| {
            FeedEvent::own_gap(
                cursor(second),
                Event::new(ChangeKind::Gap, at(second), None),
            )
        };
        let batch = EventBatch {
            requested_at: Instant::now(),
            after: cursor(10),
            through: cursor(14),
            events: (11..=13).map(event).collect(),
            more: false,
            extents: Vec::new(),
            missing: Vec::new(),
            has_copies: false,
        };
        let count = |second| {
            select(&batch, &EventSelection::default(), cursor(second)).map(|events| events.len())
        };
        assert_eq!(
            [9, 10, 12, 15].map(count),
            [None, Some(3), Some(1), Some(0)]
        );
    }
}
