//! How much of a window each cluster was available for.

use std::time::Duration;

use axum::{extract::State, response::Response};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    Problem, Shared,
    page::{self, PageRequest},
    params::{Query, ScopeParam},
    problem::Problems,
};
use crate::{
    clock::now,
    document::Page,
    history::{
        Interval,
        availability::{Availability, AvailabilityQuery},
    },
    model::{SpokeName, Text},
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AvailabilityParams {
    /// How far back from now; `30d` by default.
    window: Option<String>,
    spoke: Option<SpokeName>,
    namespace: Option<Text>,
    name: Option<Text>,
    /// `shard` answers from this shard alone.
    scope: Option<ScopeParam>,
    /// 500 by default.
    limit: Option<usize>,
    /// From the page before.
    #[serde(rename = "continue")]
    next: Option<String>,
}

/// The availability of each cluster that existed in the window, by spoke, namespace and name.
#[utoipa::path(
    get, path = "/api/v1/availability", tag = "history", params(AvailabilityParams),
    responses((status = OK, description = "A page", body = Page<Availability>), Problems)
)]
pub async fn availability(
    State(app): Shared,
    Query(AvailabilityParams { window, spoke, namespace, name, scope, limit, next }): Query<AvailabilityParams>,
) -> Result<Response, Problem> {
    let length = humantime::parse_duration(window.as_deref().unwrap_or("30d")).ok();
    let length = (length.filter(|length| (Duration::from_secs(1)..=Duration::from_hours(24 * 3660)).contains(length)))
        .ok_or_else(|| Problem::bad_request("window must be a duration from 1s to 10y, such as 12h or 30d"))?;
    let now = now();
    // The pager sets `after` and `limit` for each chunk.
    let query =
        AvailabilityQuery { window: Interval(now - length, now), spoke, namespace, name, after: None, limit: 0 };
    page::respond(&app, query, PageRequest { scope, limit, token: next }).await
}
