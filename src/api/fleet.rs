//! The summary, and spokes.

use axum::{Json, extract::State, http::StatusCode};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    Problem, Shared,
    params::{self, Path, Query, Scope, Scoped},
    problem::Problems,
};
use crate::{
    document::{FleetDoc, Page, SpokeDoc},
    model::SpokeName,
    peer::request::SpokesRequest,
};

/// The fleet in counts, with causes grouped.
#[utoipa::path(get, path = "/api/v1/fleet", tag = "fleet", params(Scoped), responses((status = OK, description = "The summary", body = FleetDoc), Problems))]
pub async fn summary(State(app): Shared, Query(Scoped { scope }): Query<Scoped>) -> Result<Json<FleetDoc>, Problem> {
    Ok(Json(app.gather(&SpokesRequest {}, scope).await?.fleet(app.state.topology().sources.clone())))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// `shard` answers from this shard alone.
    scope: Option<Scope>,
    /// 500 by default.
    limit: Option<usize>,
    /// From the page before.
    #[serde(rename = "continue")]
    next: Option<String>,
}

/// Spokes, by name.
#[utoipa::path(get, path = "/api/v1/spokes", tag = "fleet", params(Paging), responses((status = OK, description = "A page", body = Page<SpokeDoc>), Problems))]
pub async fn spokes(State(app): Shared, Query(paging): Query<Paging>) -> Result<Json<Page<SpokeDoc>>, Problem> {
    let limit = params::page_size(paging.limit)?;
    let after: Option<SpokeName> = params::position(paging.next.as_deref())?;
    let gathered = app.gather(&SpokesRequest {}, paging.scope).await?;
    let mut rest =
        gathered.spoke_docs().into_iter().filter(|spoke| after.as_ref().is_none_or(|after| spoke.name > *after));
    let items: Vec<_> = rest.by_ref().take(limit).collect();
    let next = rest.next().and(items.last()).map(|last| params::token(&last.name));
    Ok(Json(Page { items, next, coverage: gathered.coverage(None) }))
}

/// One spoke.
#[utoipa::path(
    get, path = "/api/v1/spokes/{spoke}", tag = "fleet",
    params(("spoke" = String, Path), Scoped),
    responses((status = OK, description = "The spoke", body = SpokeDoc), Problems)
)]
pub async fn spoke(
    State(app): Shared,
    Path(name): Path<SpokeName>,
    Query(Scoped { scope }): Query<Scoped>,
) -> Result<Json<SpokeDoc>, Problem> {
    let gathered = app.gather(&SpokesRequest {}, scope).await?;
    gathered.spoke_docs().into_iter().find(|spoke| spoke.name == name).map(Json).ok_or_else(|| {
        if gathered.coverage(Some(&name)).complete {
            Problem::new(StatusCode::NOT_FOUND, gathered.absence_of(&name).unwrap_or_default())
        } else {
            Problem::new(StatusCode::SERVICE_UNAVAILABLE, format!("whether there is a spoke {name:?} is not known yet"))
        }
    })
}
