//! One poller of new events, shared by all open streams of a scope.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{sync::broadcast, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use super::{EventSelection, duplicates};
use crate::{
    clock::now,
    fleet::{FanOut, Fleet, ReadError, Scope, merge::Merged},
    history::{
        Cursor, Event, EventRecord, Serial,
        query::{Extent, Order},
    },
    model::InternedString,
    shard::Index,
};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// The most events in a batch from each shard.
pub(super) const BATCH_EVENTS: usize = 200;
/// A stream that is more batches behind than this catches up with queries of its own.
const BUFFERED_BATCHES: usize = 8;

/// An event that many streams may send.
pub struct FeedEvent {
    pub cursor: Cursor,
    pub event: Event,
    /// The cluster that it is about, if the shard that recorded it said so.
    pub(super) cluster: Option<InternedString>,
    json: OnceLock<String>,
}

impl FeedEvent {
    pub(super) fn new(cursor: Cursor, event: Event, cluster: Option<InternedString>) -> Arc<Self> {
        Arc::new(Self {
            cursor,
            event,
            cluster,
            json: OnceLock::new(),
        })
    }

    /// The event as one line of JSON, which only the first caller has to write.
    pub fn json(&self) -> &str {
        self.json
            .get_or_init(|| serde_json::to_string(&self.event).unwrap_or_default())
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
    pub extents: Vec<(Option<Index>, Extent)>,
    pub missing: Vec<Index>,
}

impl EventBatch {
    async fn fetch(
        mut fan_out: FanOut,
        selection: &mut EventSelection,
        after: Cursor,
    ) -> Result<Self, ReadError> {
        if fan_out.database().is_some() {
            return Self::fetch_from_database(&fan_out, selection, after).await;
        }
        let requested_at = Instant::now();
        let (mut merged, response) = selection
            .fetch(&mut fan_out, Order::Oldest, Some(after), BATCH_EVENTS)
            .await?;
        let extents: Vec<_> = response
            .responses
            .iter()
            .map(|it| (Some(it.status.index), it.body.extent))
            .collect();
        // A stream never goes back, so it must wait until no shard can still record an older event.
        let page_end = merged.watermark;
        extents
            .iter()
            .for_each(|(_, extent)| merged.end_at(extent.settled.into(), Order::Oldest));
        let timeout = fan_out.timeout();
        duplicates::remove(
            &mut merged.items,
            &response.responses,
            &mut fan_out,
            timeout,
        )
        .await;
        Ok(Self::new(
            requested_at,
            after,
            merged,
            page_end,
            extents,
            response.missing,
        ))
    }

    /// `page_end` is the watermark that `merged` had before it was cut at what is settled.
    pub(super) fn new(
        requested_at: Instant,
        after: Cursor,
        merged: Merged<Cursor, EventRecord>,
        page_end: Option<Cursor>,
        extents: Vec<(Option<Index>, Extent)>,
        missing: Vec<Index>,
    ) -> Self {
        let events = merged
            .items
            .into_iter()
            .map(|(at, record)| FeedEvent::new(at, record.event, record.cluster));
        Self {
            requested_at,
            after,
            through: merged
                .watermark
                .map_or(after, |watermark| watermark.max(after)),
            events: events.collect(),
            more: page_end.is_some() && page_end == merged.watermark,
            extents,
            missing,
        }
    }
}

pub struct EventFeed {
    reader: Arc<Fleet>,
    scope: Scope,
    /// The poller owns the sender, and ends when the last stream has closed.
    poller: Mutex<Option<broadcast::WeakSender<Arc<EventBatch>>>>,
}

impl EventFeed {
    pub fn new(reader: Arc<Fleet>, scope: Scope) -> Self {
        Self {
            reader,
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
            self.reader.fan_out(self.scope),
            Serial::at(now()).into(),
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
        let reader = self.reader.clone();
        let scope = self.scope;
        let mut own = selection.clone();
        let task = tokio::spawn(async move {
            let _permit = reader.fetches.history.acquire().await;
            (
                EventBatch::fetch(reader.fan_out(scope), &mut own, after).await,
                own,
            )
        });
        let batch;
        (batch, *selection) = AbortOnDropHandle::new(task).await?;
        batch
    }
}

/// If the history cannot be read, this ends. Each stream then makes its own query, and meets the error itself.
async fn poll(fan_out: FanOut, mut cursor: Cursor, sender: broadcast::Sender<Arc<EventBatch>>) {
    let mut more = false;
    loop {
        if !more {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        let Ok(batch) =
            EventBatch::fetch(fan_out.clone(), &mut EventSelection::default(), cursor).await
        else {
            return;
        };
        (cursor, more) = (batch.through, batch.more);
        if sender.send(Arc::new(batch)).is_err() {
            return;
        }
    }
}
