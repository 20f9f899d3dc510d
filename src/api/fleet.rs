//! The summary, and spokes.

use axum::{Json, extract::State, http::StatusCode, response::Response};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    Problem, Shared,
    page::{self, PageRequest},
    params::{Path, Query, ScopeParam, ScopeQuery},
    problem::Problems,
};
use crate::{
    document::{FleetDoc, Page, SpokeDoc},
    model::SpokeName,
    peer::spokes::ListSpokes,
};

/// The fleet in counts, with causes grouped.
#[utoipa::path(get, path = "/api/v1/fleet", tag = "fleet", params(ScopeQuery), responses((status = OK, description = "The summary", body = FleetDoc), Problems))]
pub async fn summary(
    State(app): Shared,
    Query(ScopeQuery { scope }): Query<ScopeQuery>,
) -> Result<Json<FleetDoc>, Problem> {
    let response = app.fan_out(scope).send(&ListSpokes).await?;
    Ok(Json(response.summary(&app.config.shard.state.topology().sources)))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct SpokeParams {
    /// `shard` answers from this shard alone.
    scope: Option<ScopeParam>,
    /// 500 by default.
    limit: Option<usize>,
    /// From the page before.
    #[serde(rename = "continue")]
    next: Option<String>,
}

/// Spokes, by name.
#[utoipa::path(get, path = "/api/v1/spokes", tag = "fleet", params(SpokeParams), responses((status = OK, description = "A page", body = Page<SpokeDoc>), Problems))]
pub async fn spokes(
    State(app): Shared,
    Query(SpokeParams { scope, limit, next }): Query<SpokeParams>,
) -> Result<Response, Problem> {
    page::respond(&app, ListSpokes, PageRequest { scope, limit, token: next }).await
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
    let response = app.fan_out(scope).send(&ListSpokes).await?;
    response.spoke(&name).map(Json).ok_or_else(|| {
        if response.coverage(Some(&name)).complete {
            Problem::new(StatusCode::NOT_FOUND, response.absence_of(&name).unwrap_or_default())
        } else {
            Problem::new(StatusCode::SERVICE_UNAVAILABLE, format!("whether there is a spoke {name:?} is not known yet"))
        }
    })
}
