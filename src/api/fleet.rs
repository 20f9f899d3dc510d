//! The summary, spokes, and the version.

use axum::{Json, extract::State, http::StatusCode, response::Response};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    Problem, Shared,
    at::AtParams,
    filter::{FilterParams, Filtered},
    incidents,
    page::{self, PageRequest},
    params::{Path, Query, ScopeParam, ScopeQuery},
    problem::Problems,
};
use crate::{
    document::{FleetDoc, IncidentDoc, Page, SpokeDoc, VersionDoc},
    fleet::spokes::{ListSpokes, SpokeSelector},
    model::SpokeName,
};

/// The version of the shard that answers.
#[utoipa::path(get, path = "/api/v1/version", tag = "fleet", responses((status = OK, description = "The version", body = VersionDoc), Problems))]
pub async fn version() -> Json<VersionDoc> {
    Json(VersionDoc {
        version: env!("CARGO_PKG_VERSION").into(),
    })
}

/// The fleet, or the objects that match the filters, in counts, with causes grouped.
#[utoipa::path(get, path = "/api/v1/fleet", tag = "fleet", params(FilterParams, AtParams), responses((status = OK, description = "The summary", body = FleetDoc), Problems))]
pub async fn summary(
    State(app): Shared,
    Filtered(filter, at): Filtered<AtParams>,
) -> Result<Json<FleetDoc>, Problem> {
    let mut fan_out = at.fan_out(&app, &filter, &[])?;
    let incident_store = incidents::published(&app).await.incident_store;
    let incidents = IncidentDoc::ranked(
        fan_out
            .at
            .map(|at| incident_store.as_of(at))
            .as_ref()
            .unwrap_or(&incident_store)
            .open(),
    );
    Ok(Json(FleetDoc {
        incidents,
        ..fan_out.summary(filter).await?
    }))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct SpokeParams {
    /// Whether a spoke is not live, or has an error.
    failing: Option<bool>,
    /// `shard` answers from this shard alone.
    scope: Option<ScopeParam>,
    /// 500 by default.
    limit: Option<usize>,
    /// From the page before.
    #[serde(rename = "continue")]
    next: Option<String>,
}

/// Spokes, by name.
#[utoipa::path(
    get, path = "/api/v1/spokes", tag = "fleet",
    params(
        ("spoke" = Option<String>, Query, description = "Any of these spokes; repeatable."),
        ("name" = Option<String>, Query, description = "Only the spoke of this name."),
        ("labelSelector" = Option<String>, Query, description = "A label selector, for the spoke's own labels."),
        SpokeParams,
    ),
    responses((status = OK, description = "A page", body = Page<SpokeDoc>), Problems)
)]
pub async fn spokes(
    State(app): Shared,
    Filtered(filter, query): Filtered<SpokeParams>,
) -> Result<Response, Problem> {
    let page = PageRequest {
        scope: query.scope,
        limit: query.limit,
        token: query.next,
    };
    page::respond(&app, SpokeSelector::new(filter, query.failing)?, page).await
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
    let response = app.fan_out(scope).send(&ListSpokes::default()).await?;
    response
        .spoke(&name, &app.config.shard.state.topology())
        .map(Json)
        .ok_or_else(|| {
            if response.coverage(Some(&name)).complete {
                Problem::new(
                    StatusCode::NOT_FOUND,
                    response.absence_of(&name).unwrap_or_default(),
                )
            } else {
                Problem::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    format!("whether there is a spoke {name:?} is not known yet"),
                )
            }
        })
}
