//! One poller of new events, shared by all open streams of a scope.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{sync::broadcast, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use super::{EventSelection, remove_duplicates};
use crate::{
    clock,
    fleet::{FanOut, Fleet, ReadError, Scope},
    history::{
        self, Cursor, Event, EventRecord, Fingerprint, Serial,
        query::{Extent, Order},
    },
    model::Moment,
    shard::Index,
};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// The most events in a batch from each history.
const BATCH_EVENTS: usize = 200;
/// A stream that is more batches behind than this catches up with queries of its own.
const BUFFERED_BATCHES: usize = 8;

/// An event that many streams may send.
pub struct FeedEvent {
    pub cursor: Cursor,
    pub record: EventRecord,
    json: OnceLock<String>,
}

impl FeedEvent {
    pub(super) fn new(cursor: Cursor, record: EventRecord) -> Arc<Self> {
        Arc::new(Self {
            cursor,
            record,
            json: OnceLock::new(),
        })
    }

    /// A gap in one stream, which no history has.
    pub(super) fn own_gap(cursor: Cursor, gap: Event) -> Arc<Self> {
        let fingerprint = Fingerprint::new(&gap, "", None, None);
        Self::new(cursor, EventRecord::new(cursor.serial, fingerprint, gap))
    }

    /// The event as one line of JSON, which only the first caller has to write.
    pub fn json(&self) -> &str {
        self.json
            .get_or_init(|| serde_json::to_string(&self.record.event).unwrap_or_default())
    }
}

/// Every matching event from after one cursor up to another, oldest first and each once.
pub(super) struct EventBatch {
    pub requested_at: Instant,
    pub after: Cursor,
    pub through: Cursor,
    pub events: Vec<Arc<FeedEvent>>,
    /// The next batch can be fetched at once.
    pub more: bool,
    /// A history that all shards share has no shard.
    pub extents: Vec<(Option<Index>, Extent)>,
    pub missing: Vec<Index>,
    /// More than one shard has written events, so there can be duplicates.
    pub has_copies: bool,
}

impl EventBatch {
    async fn fetch(
        mut fan_out: FanOut,
        selection: &mut EventSelection,
        after: Cursor,
    ) -> Result<Self, ReadError> {
        let requested_at = Instant::now();
        let (mut merged, response) = selection
            .fetch(&mut fan_out, Order::Oldest, Some(after), BATCH_EVENTS, None)
            .await?;
        let slices = || response.responses.iter().map(|response| &response.body);
        // A stream never goes back, so it must wait until no shard can still record an older event.
        let settled = slices().filter_map(|slice| slice.extent.settled).min();
        if settled.is_none()
            && let Some(unsaved) = fan_out.reader.local.history.status().unsaved
        {
            return Err(history::Error::Unsaved(unsaved.cause).into());
        }
        let page_end = merged.watermark;
        merged.end_at(settled.map_or(after, Cursor::from), Order::Oldest);
        remove_duplicates(&mut merged.items, &response, &mut fan_out).await?;

        let is_shared = fan_out.has_shared_history();
        let extents = response.responses.iter().map(|response| {
            (
                Some(response.status.index).filter(|_| !is_shared),
                response.body.extent,
            )
        });
        let silent = slices().flat_map(|slice| &slice.silent);
        Ok(Self {
            requested_at,
            after,
            through: merged
                .watermark
                .map_or(after, |watermark| watermark.max(after)),
            more: page_end.is_some() && page_end == merged.watermark,
            events: merged
                .items
                .into_iter()
                .map(|(cursor, record)| FeedEvent::new(cursor, record))
                .collect(),
            extents: extents.collect(),
            missing: response.missing.iter().chain(silent).copied().collect(),
            has_copies: slices().map(|slice| slice.writers.len()).sum::<usize>()
                + response.missing.len()
                > 1,
        })
    }
}

/// Keeps a cursor from being left in the future when the clock is set back.
pub(super) struct ClockWatch(Moment);

impl ClockWatch {
    pub fn new() -> Self {
        Self(clock::moment())
    }

    /// True if it had to move the cursor.
    pub fn correct(&mut self, cursor: &mut Cursor) -> bool {
        let now = clock::moment();
        let last = std::mem::replace(&mut self.0, now);
        // When the last check was, by the clock as it is now.
        let checked = now.time - now.since(last);
        let is_set_back = last.time.since(checked) > history::CLOCK_STEP;
        if is_set_back {
            *cursor = Cursor::from(Serial::at(checked)).min(*cursor);
        }
        is_set_back
    }
}

pub struct EventFeed {
    fleet: Arc<Fleet>,
    scope: Scope,
    /// The poller owns the sender, and ends when the last stream has closed.
    poller: Mutex<Option<broadcast::WeakSender<Arc<EventBatch>>>>,
}

impl EventFeed {
    pub fn new(fleet: Arc<Fleet>, scope: Scope) -> Self {
        Self {
            fleet,
            scope,
            poller: Mutex::default(),
        }
    }

    /// The unfiltered batches from now on. This starts the poller if it is not running.
    pub(super) fn batches(&self) -> broadcast::Receiver<Arc<EventBatch>> {
        let mut poller = self.poller.lock();
        if let Some(sender) = poller.as_ref().and_then(broadcast::WeakSender::upgrade) {
            return sender.subscribe();
        }
        let (sender, receiver) = broadcast::channel(BUFFERED_BATCHES);
        *poller = Some(sender.downgrade());
        tokio::spawn(poll(
            self.fleet.fan_out(self.scope),
            Serial::at(clock::now()).into(),
            sender,
        ));
        receiver
    }

    /// One batch for one stream. Like a chunk of a list, it is fetched by a task of its own.
    pub(super) async fn query(
        &self,
        selection: &mut EventSelection,
        after: Cursor,
    ) -> Result<EventBatch, ReadError> {
        let fleet = self.fleet.clone();
        let scope = self.scope;
        let mut own = selection.clone();
        let task = tokio::spawn(async move {
            let _permit = fleet.fetches.history.acquire().await;
            let batch = EventBatch::fetch(fleet.fan_out(scope), &mut own, after).await;
            (batch, own)
        });
        let (batch, updated) = AbortOnDropHandle::new(task).await?;
        *selection = updated;
        batch
    }
}

/// If the history cannot be read, this ends. Each stream then makes its own query, and meets the error itself.
#[tracing::instrument(name = "event feed", level = "debug", skip_all)]
async fn poll(fan_out: FanOut, mut cursor: Cursor, sender: broadcast::Sender<Arc<EventBatch>>) {
    let mut clock = ClockWatch::new();
    let mut more = false;
    loop {
        if !more {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        clock.correct(&mut cursor);
        let Ok(batch) =
            EventBatch::fetch(fan_out.clone(), &mut EventSelection::default(), cursor).await
        else {
            return;
        };
        cursor = batch.through;
        more = batch.more;
        if sender.send(Arc::new(batch)).is_err() {
            return;
        }
    }
}
