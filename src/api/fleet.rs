//! The summary, spokes, and the version.

use axum::{Json, extract::State, response::Response};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    Problem, Shared,
    filter::{FilterParams, Filtered},
    params::{self, Path, Query, ScopeQuery},
    problem::Problems,
    respond,
};
use crate::{
    document::{FleetDoc, Page, SpokeDoc, VersionDoc},
    fleet::{Paging, Scope},
    model::SpokeName,
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct SummaryParams {
    /// Health, causes and attributes as they were then: RFC 3339, a date (UTC), or an age such as `1h`.
    at: Option<String>,
    /// `shard` answers from this shard alone.
    scope: Option<Scope>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct SpokesParams {
    /// Whether a spoke is not live, or has an error.
    failing: Option<bool>,
    /// `shard` answers from this shard alone.
    scope: Option<Scope>,
    /// 500 by default.
    limit: Option<usize>,
    /// From the page before.
    #[serde(rename = "continue")]
    token: Option<String>,
}

/// The version of the shard that answers.
#[utoipa::path(get, path = "/api/v1/version", tag = "fleet", responses((status = OK, description = "The version", body = VersionDoc), Problems))]
pub async fn version() -> Json<VersionDoc> {
    Json(VersionDoc {
        version: env!("CARGO_PKG_VERSION").into(),
    })
}

/// The fleet, or the objects that match the filters, in counts, with causes grouped.
#[utoipa::path(get, path = "/api/v1/fleet", tag = "fleet", params(FilterParams, SummaryParams), responses((status = OK, description = "The summary", body = FleetDoc), Problems))]
pub async fn summary(
    State(app): Shared,
    Filtered(filter, params): Filtered<SummaryParams>,
) -> Result<Json<FleetDoc>, Problem> {
    let selection = params::selection(filter, params.scope, params.at.as_deref())?;
    Ok(Json(app.fleet.summary(selection).await?))
}

/// Spokes, by name.
#[utoipa::path(
    get, path = "/api/v1/spokes", tag = "fleet",
    params(
        ("spoke" = Option<String>, Query, description = "Any of these spokes; repeatable."),
        ("name" = Option<String>, Query, description = "Only the spoke of this name."),
        ("labelSelector" = Option<String>, Query, description = "A label selector, for the spoke's own labels."),
        SpokesParams,
    ),
    responses((status = OK, description = "A page", body = Page<SpokeDoc>), Problems)
)]
pub async fn spokes(
    State(app): Shared,
    Filtered(filter, params): Filtered<SpokesParams>,
) -> Result<Response, Problem> {
    let selection = params::selection(filter, params.scope, None)?;
    let paging = Paging {
        limit: params.limit,
        token: params.token,
    };
    let spokes = app.fleet.spokes(selection, params.failing, &paging).await?;
    Ok(respond::listing(spokes))
}

/// One spoke.
#[utoipa::path(
    get, path = "/api/v1/spokes/{spoke}", tag = "fleet",
    params(("spoke" = String, Path), ScopeQuery),
    responses((status = OK, description = "The spoke", body = SpokeDoc), Problems)
)]
pub async fn spoke(
    State(app): Shared,
    Path(name): Path<SpokeName>,
    Query(ScopeQuery { scope }): Query<ScopeQuery>,
) -> Result<Json<SpokeDoc>, Problem> {
    Ok(Json(
        app.fleet.spoke(scope.unwrap_or_default(), &name).await?,
    ))
}
