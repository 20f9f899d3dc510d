//! Events as server-sent events.

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use axum::{body::Body, extract::State, http::HeaderMap, response::IntoResponse};
use bytes::Bytes;
use futures::{Stream, StreamExt};

use super::{Problem, Shared, events::EventParams, params::Query, problem::Problems};
use crate::{
    clock::now,
    fleet::{
        ReadError,
        events::{FeedEvent, subscribe},
    },
    history::{Cursor, Event, Serial, StreamPosition, query::Order},
    model::escape,
};

/// How far in the future a `Last-Event-ID` may be.
const CLOCK_SKEW: Duration = Duration::from_mins(5);
const HEARTBEAT: Duration = Duration::from_secs(5);

/// The same as server-sent events, from now on unless `Last-Event-ID` or `since` is given.
#[utoipa::path(
    get, path = "/api/v1/events/stream", tag = "history", operation_id = "event_stream",
    params(EventParams, ("Last-Event-ID" = Option<String>, Header, description = "The id of the last event that was read")),
    responses((status = OK, description = "A message for each event", content_type = "text/event-stream", body = Event), Problems)
)]
pub async fn events(
    State(app): Shared,
    headers: HeaderMap,
    Query(params): Query<EventParams>,
) -> Result<impl IntoResponse, Problem> {
    if params.order == Some(Order::Newest) || params.limit.is_some() || params.next.is_some() {
        return Err(Problem::bad_request(
            "order, limit and continue are for /api/v1/events; a stream has no pages",
        ));
    }
    let now = now();
    let scope = params.scope.unwrap_or_default();
    let selection = params.selection(now, true)?;
    let position = match last_event_id(&headers)? {
        Some(cursor) if cursor.serial.time().since(now) > CLOCK_SKEW => {
            return Err(Problem::bad_request(
                "Last-Event-ID is in the future; start again without it",
            ));
        }
        Some(cursor) => StreamPosition::new(cursor, true),
        None => StreamPosition::new(
            Serial::at(selection.filter.since.unwrap_or(now)).into(),
            false,
        ),
    };
    let feed = app.fleet.event_feed(scope).await?;
    let headers = [
        ("content-type", "text/event-stream".to_owned()),
        ("cache-control", "no-cache".to_owned()),
        // Without this, nginx holds events back until its buffer is full.
        ("x-accel-buffering", "no".to_owned()),
        // A reader that is disconnected before its first event resumes from here.
        ("last-event-id", position.cursor.to_string()),
    ];
    let frames = frames(subscribe(feed, selection, position))
        .take_until(app.closing.clone().cancelled_owned());
    Ok((headers, Body::from_stream(frames.map(Ok::<_, Infallible>))))
}

fn last_event_id(headers: &HeaderMap) -> Result<Option<Cursor>, Problem> {
    let Some(id) = headers.get("last-event-id").filter(|id| !id.is_empty()) else {
        return Ok(None);
    };
    let cursor = id.to_str().ok().and_then(|id| id.parse().ok());
    cursor.map(Some).ok_or_else(|| {
        Problem::bad_request("Last-Event-ID is not an event's id; start again without it")
    })
}

/// One frame for each batch, so that a batch costs one write. axum's `Sse` makes a frame for each event.
fn frames(
    batches: impl Stream<Item = Result<Vec<Arc<FeedEvent>>, ReadError>>,
) -> impl Stream<Item = Bytes> {
    async_stream::stream! {
        yield Bytes::from(": connected\n\n");
        let mut batches = pin!(batches);
        loop {
            let frame = match tokio::time::timeout(HEARTBEAT, batches.next()).await {
                Ok(Some(Ok(batch))) => messages(&batch),
                Ok(Some(Err(error))) => format!(": {}\n\n", escape(&error.to_string())).into(),
                Ok(None) => return,
                Err(_) => Bytes::from(":\n\n"),
            };
            yield frame;
        }
    }
}

fn messages(batch: &[Arc<FeedEvent>]) -> Bytes {
    let parts = batch.iter().flat_map(|each| {
        [
            "id: ",
            &each.record.event.id,
            "\ndata: ",
            each.json(),
            "\n\n",
        ]
    });
    parts.collect::<Vec<_>>().concat().into()
}
