//! Events, as a list and as a stream.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Json,
    extract::State,
    http::HeaderMap,
    response::{
        IntoResponse,
        sse::{self, KeepAlive, Sse},
    },
};
use futures::{Stream, StreamExt, stream};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    App, Problem, Shared,
    params::{self, Query, Scope},
    problem::Problems,
};
use crate::{
    clock::now,
    document::Page,
    history::{
        Cursor, Event, Serial, StreamPosition,
        query::{EventFilter, EventQuery, Order},
    },
    model::{Kind, SpokeName, Text, Time},
};

/// How many events beyond the limit a page asks for, as some will be another copy's.
const SPARE: usize = 32;
/// A page that is still short after so many rounds, or a quarter of the time, is served as it is.
const ROUNDS: usize = 4;
/// What a stream holds for its reader, from each shard.
const BATCH: usize = 200;
const POLL: Duration = Duration::from_millis(250);
const CLOCK_SKEW: Duration = Duration::from_mins(5);
const HEARTBEAT: Duration = Duration::from_secs(5);

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Selection {
    spoke: Option<SpokeName>,
    namespace: Option<Text>,
    name: Option<Text>,
    /// A cluster's name, for it and its pools.
    hostedcluster: Option<Text>,
    kind: Option<Kind>,
    /// The type of the condition, or of the cause of a new health.
    #[serde(rename = "type")]
    type_: Option<Text>,
    /// One or more of condition, health, created, deleted, spoke and gap, comma-separated.
    change: Option<String>,
    /// An RFC 3339 time, or how long ago, as in `1h`.
    since: Option<String>,
    /// The same. A stream ends there.
    until: Option<String>,
    /// `shard` answers from this shard alone.
    scope: Option<Scope>,
    /// `oldest` by default. Not for the stream.
    order: Option<Order>,
    /// 500 by default. Not for the stream.
    limit: Option<usize>,
    /// From the page before. Not for the stream.
    #[serde(rename = "continue")]
    next: Option<String>,
}

impl Selection {
    fn filter(self, now: Time) -> Result<EventFilter, Problem> {
        let changes = self.change.iter().flat_map(|list| list.split(','));
        let changes: Result<_, String> = changes.map(|change| change.trim().parse()).collect();
        Ok(EventFilter {
            spoke: self.spoke,
            namespace: self.namespace,
            name: self.name,
            cluster: self.hostedcluster,
            kind: self.kind,
            type_: self.type_,
            with_gaps: false,
            changes: changes.map_err(|error| Problem::bad_request(format!("change: {error}")))?,
            since: self.since.map(|text| moment("since", &text, now)).transpose()?,
            until: self.until.map(|text| moment("until", &text, now)).transpose()?,
        })
    }
}

fn moment(parameter: &str, text: &str, now: Time) -> Result<Time, Problem> {
    // An offset's plus sign arrives as a space unless it was encoded.
    let time = text.replace(' ', "+").parse::<jiff::Timestamp>().map(Time::from);
    time.or_else(|_| humantime::parse_duration(text).map(|ago| now - ago)).map_err(|_| {
        Problem::bad_request(format!(
            "{parameter} must be a time such as 2026-03-04T10:00:00Z or a duration such as 1h"
        ))
    })
}

/// Changes of conditions, of health and of spokes, oldest first.
#[utoipa::path(
    get, path = "/api/v1/events", tag = "history", operation_id = "events", params(Selection),
    responses((status = OK, description = "A page", body = Page<Event>), Problems)
)]
pub async fn list(State(app): Shared, Query(selection): Query<Selection>) -> Result<Json<Page<Event>>, Problem> {
    let (scope, order) = (selection.scope, selection.order.unwrap_or_default());
    let (limit, after) = (params::page_size(selection.limit)?, params::position(selection.next.as_deref())?);
    let mut question = EventQuery { filter: selection.filter(now())?, order, after, limit: limit + SPARE };
    let (mut events, mut rounds) = (Vec::new(), 0);
    let (began, patience) = (Instant::now(), app.patience());
    let (mut coverage, extents) = loop {
        let batch = app.batch(&question, scope, false, patience.saturating_sub(began.elapsed())).await?;
        events.extend(batch.events);
        (question.after, rounds) = (batch.horizon, rounds + 1);
        if events.len() >= limit || batch.horizon.is_none() || rounds == ROUNDS || began.elapsed() > patience / 4 {
            break (batch.coverage, batch.extents);
        }
    };
    // A short history must not read as a quiet time.
    let cuts = extents.iter().filter_map(|(shard, extent)| Some((shard, extent.cut(question.filter.since)?)));
    coverage.warnings.extend(cuts.map(|(shard, begins)| format!("the history of shard {shard} begins at {begins}")));
    let next = if events.len() > limit { Some(events[limit - 1].0) } else { question.after };
    let items = events.into_iter().take(limit).map(|(_, event)| event).collect();
    Ok(Json(Page { items, next: next.as_ref().map(params::token), coverage }))
}

/// The same as server-sent events, from now on unless `Last-Event-ID` or `since` is given.
#[utoipa::path(
    get, path = "/api/v1/events/stream", tag = "history", operation_id = "event_stream",
    params(Selection, ("Last-Event-ID" = Option<String>, Header, description = "The id of the last event that was read")),
    responses((status = OK, description = "A message for each event", content_type = "text/event-stream", body = Event), Problems)
)]
pub async fn stream(
    State(app): Shared,
    headers: HeaderMap,
    Query(selection): Query<Selection>,
) -> Result<impl IntoResponse, Problem> {
    if selection.order == Some(Order::Newest) || selection.limit.is_some() || selection.next.is_some() {
        return Err(Problem::bad_request("order, limit and continue are for /api/v1/events; a stream has no pages"));
    }
    let (now, scope) = (now(), selection.scope);
    let filter = EventFilter { with_gaps: true, ..selection.filter(now)? };
    let reader = match last_event_id(&headers)? {
        Some(cursor) if cursor.serial.time().since(now) > CLOCK_SKEW => {
            return Err(Problem::bad_request("Last-Event-ID is in the future; start again without it"));
        }
        Some(cursor) => StreamPosition::new(cursor, true),
        None => StreamPosition::new(Serial::at(filter.since.unwrap_or(now)).into(), false),
    };
    // nginx would hold events back until its buffer is full. The id is for a reader that breaks before its first event.
    let headers = [("x-accel-buffering", "no".to_owned()), ("last-event-id", reader.cursor.to_string())];
    let closing = app.closing.clone().cancelled_owned();
    let events = follow(app, filter, scope, reader).map(|event| sse::Event::default().id(&event.id).json_data(event));
    let messages = stream::iter([Ok(sse::Event::default().comment("connected"))]).chain(events).take_until(closing);
    Ok((headers, Sse::new(messages).keep_alive(KeepAlive::new().interval(HEARTBEAT))))
}

fn last_event_id(headers: &HeaderMap) -> Result<Option<Cursor>, Problem> {
    let Some(id) = headers.get("last-event-id").filter(|id| !id.is_empty()) else { return Ok(None) };
    let cursor = id.to_str().ok().and_then(|id| id.parse().ok());
    cursor.map(Some).ok_or_else(|| Problem::bad_request("Last-Event-ID is not an event's id; start again without it"))
}

/// Reads the stores only as fast as the reader takes the events, so one that stalls costs a batch and no more.
fn follow(
    app: Arc<App>,
    filter: EventFilter,
    scope: Option<Scope>,
    mut reader: StreamPosition,
) -> impl Stream<Item = Event> {
    async_stream::stream! {
        let mut question = EventQuery { filter, order: Order::Oldest, after: Some(reader.cursor), limit: BATCH };
        while let Ok(batch) = app.batch(&question, scope, true, Duration::MAX).await {
            for gap in reader.gaps(&batch.extents, &batch.coverage.missing_shards, now()) {
                yield gap;
            }
            for (_, event) in batch.events {
                yield event;
            }
            let before = reader.cursor;
            reader.cursor = before.max(batch.horizon.unwrap_or(before));
            question.after = Some(reader.cursor);
            if question.filter.until.is_some_and(|until| reader.cursor.serial.time() > until) {
                break;
            }
            if !batch.cut_short || reader.cursor == before {
                tokio::time::sleep(POLL).await;
            }
        }
    }
}
