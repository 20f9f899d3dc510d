//! The list of events, and the filters that it shares with the stream.

use axum::{extract::State, response::Response};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    Problem, Shared,
    params::{Query, parse_time},
    problem::Problems,
    respond,
};
use crate::{
    clock::now,
    document::Page,
    fleet::{
        Paging, Scope,
        events::{EventSelection, EventSelector},
    },
    history::{
        Event,
        query::{EventFilter, Order},
    },
    model::{InternedString, Kind, SpokeName, Time},
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct EventParams {
    spoke: Option<SpokeName>,
    namespace: Option<InternedString>,
    name: Option<InternedString>,
    /// A cluster's name, for it and its pools.
    hostedcluster: Option<InternedString>,
    kind: Option<Kind>,
    /// The type of the condition, or of the cause of a new health.
    #[serde(rename = "type")]
    type_: Option<InternedString>,
    /// One or more of condition, health, created, deleted, spoke and gap, comma-separated.
    change: Option<String>,
    /// An RFC 3339 time, or how long ago, as in `1h`.
    since: Option<String>,
    /// The same. A stream ends there.
    until: Option<String>,
    /// Adds the `spoke` and `gap` events of `spoke`, or else of each spoke that has or had `hostedcluster`.
    #[serde(rename = "withSpokeEvents")]
    with_spoke_events: Option<bool>,
    /// `shard` answers from this shard alone.
    pub scope: Option<Scope>,
    /// `oldest` by default. Not for the stream.
    pub order: Option<Order>,
    /// 500 by default. Not for the stream.
    pub limit: Option<usize>,
    /// From the page before. Not for the stream.
    #[serde(rename = "continue")]
    pub next: Option<String>,
}

impl EventParams {
    /// `with_gaps` lets the gaps of all spokes pass, unless only certain spokes' events are asked for.
    pub fn selection(self, now: Time, with_gaps: bool) -> Result<EventSelection, Problem> {
        let changes = self.change.iter().flat_map(|list| list.split(','));
        let changes: Result<_, String> = changes.map(|change| change.trim().parse()).collect();
        let filter = EventFilter {
            spoke: self.spoke,
            namespace: self.namespace,
            name: self.name,
            cluster: self.hostedcluster,
            kind: self.kind,
            type_: self.type_,
            with_gaps: false,
            changes: changes.map_err(|error| Problem::bad_request(format!("change: {error}")))?,
            since: self
                .since
                .map(|text| parse_time("since", &text, now))
                .transpose()?,
            until: self
                .until
                .map(|text| parse_time("until", &text, now))
                .transpose()?,
        };
        if let Some((since, until)) = filter
            .since
            .zip(filter.until)
            .filter(|(since, until)| since > until)
        {
            return Err(Problem::bad_request(format!(
                "since, which is {since}, must not be after until, which is {until}"
            )));
        }
        match self.with_spoke_events {
            None | Some(false) => Ok(EventFilter {
                with_gaps,
                ..filter
            }
            .into()),
            Some(true) if filter.spoke.is_some() || filter.cluster.is_some() => {
                Ok(EventSelection::with_spoke_events(filter))
            }
            Some(true) => Err(Problem::bad_request(
                "withSpokeEvents needs hostedcluster or spoke",
            )),
        }
    }
}

/// Changes of conditions, of health and of spokes, oldest first.
#[utoipa::path(
    get, path = "/api/v1/events", tag = "history", operation_id = "events", params(EventParams),
    responses((status = OK, description = "A page", body = Page<Event>), Problems)
)]
pub async fn list(
    State(app): Shared,
    Query(mut params): Query<EventParams>,
) -> Result<Response, Problem> {
    let scope = params.scope.unwrap_or_default();
    let paging = Paging {
        limit: params.limit,
        token: params.next.take(),
    };
    let selector = EventSelector {
        order: params.order.unwrap_or_default(),
        selection: params.selection(now(), false)?,
    };
    Ok(respond::listing(
        app.fleet.events(scope, selector, &paging).await?,
    ))
}
