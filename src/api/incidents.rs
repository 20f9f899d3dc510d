//! Incidents.

use axum::{Json, extract::State};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    Problem, Shared,
    params::{self, Path, Query},
    problem::Problems,
};
use crate::{
    document::{IncidentDoc, Page},
    fleet::{IncidentState, IncidentsQuery, Paging},
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct IncidentParams {
    /// `open` by default, or `all` with `since`.
    state: Option<IncidentState>,
    /// Only those that were open at or after this time: RFC 3339, a date (UTC), or an age such as `1h`.
    since: Option<String>,
    /// 500 by default.
    limit: Option<usize>,
    /// From the page before.
    #[serde(rename = "continue")]
    token: Option<String>,
}

/// Open incidents worst first, and then resolved ones latest first.
#[utoipa::path(get, path = "/api/v1/incidents", tag = "incidents", params(IncidentParams), responses((status = OK, description = "A page", body = Page<IncidentDoc>), Problems))]
pub async fn list(
    State(app): Shared,
    Query(params): Query<IncidentParams>,
) -> Result<Json<Page<IncidentDoc>>, Problem> {
    let since = params.since.map(|text| text.parse().map_err(String::from));
    let query = IncidentsQuery {
        state: params.state,
        since: since.transpose().map_err(params::invalid("since"))?,
    };
    let paging = Paging {
        limit: params.limit,
        token: params.token,
    };
    Ok(Json(app.fleet.incidents(query, &paging).await?))
}

/// One incident, open or resolved.
#[utoipa::path(
    get, path = "/api/v1/incidents/{id}", tag = "incidents",
    params(("id" = String, Path)),
    responses((status = OK, description = "The incident", body = IncidentDoc), Problems)
)]
pub async fn get(State(app): Shared, Path(id): Path<String>) -> Result<Json<IncidentDoc>, Problem> {
    Ok(Json(app.fleet.incident(&id).await?))
}
