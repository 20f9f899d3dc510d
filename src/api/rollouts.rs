//! Rollouts: each target version, and one in full.

use axum::{extract::State, response::Response};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    Problem, Shared,
    filter::{FilterParams, Filtered},
    params::{self, Path},
    problem::Problems,
    respond,
};
use crate::{
    document::{Page, RolloutDetailDoc, RolloutDoc},
    fleet::{Paging, RolloutsQuery},
    model::RolloutKind,
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListParams {
    /// All three by default.
    kind: Option<RolloutKind>,
    /// Keys, comma-separated, by which to count each rollout's objects as well.
    by: Option<String>,
    /// How long an object must have run its version to be done. `30m` by default.
    soak: Option<String>,
    /// 500 by default.
    limit: Option<usize>,
    /// From the page before.
    #[serde(rename = "continue")]
    token: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct DetailParams {
    /// HostedCluster by default.
    kind: Option<RolloutKind>,
    /// Keys, comma-separated, by which to count its objects as well.
    by: Option<String>,
    /// How long an object must have run the version to be done. `30m` by default.
    soak: Option<String>,
}

/// Each target version, the active ones first. `targetVersion` picks rollouts, and the other filters pick objects.
#[utoipa::path(get, path = "/api/v1/rollouts", tag = "rollouts", operation_id = "rollouts", params(ListParams, FilterParams), responses((status = OK, description = "A page", body = Page<RolloutDoc>), Problems))]
pub async fn list(
    State(app): Shared,
    Filtered(filter, params): Filtered<ListParams>,
) -> Result<Response, Problem> {
    let query = RolloutsQuery {
        kind: params.kind,
        filter,
        by: params::keys(params.by.as_deref())?,
        soak: params::soak(params.soak.as_deref())?,
    };
    let paging = Paging {
        limit: params.limit,
        token: params.token,
    };
    respond::held(app.fleet.rollouts(query, &paging).await?)
}

/// One rollout, with its progress over time and the objects that are not done.
#[utoipa::path(
    get, path = "/api/v1/rollouts/{version}", tag = "rollouts", operation_id = "rollout",
    params(("version" = String, Path, description = "A version, or a release image's digest"), DetailParams, FilterParams),
    responses((status = OK, description = "The rollout", body = RolloutDetailDoc), Problems)
)]
pub async fn get(
    State(app): Shared,
    Path(version): Path<String>,
    Filtered(filter, params): Filtered<DetailParams>,
) -> Result<Response, Problem> {
    let query = RolloutsQuery {
        kind: params.kind,
        filter,
        by: params::keys(params.by.as_deref())?,
        soak: params::soak(params.soak.as_deref())?,
    };
    respond::held(app.fleet.rollout(&version, query).await?)
}
