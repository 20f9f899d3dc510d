//! Counts of objects by any keys.

use axum::{extract::State, response::Response};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    Problem, Shared,
    filter::{FilterParams, Filtered},
    params,
    problem::Problems,
    respond,
};
use crate::{
    document::{GroupDoc, Page},
    fleet::{GroupsQuery, Paging, Scope},
    model::Kind,
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct GroupParams {
    /// Keys, comma-separated, as in `region,version`. Without any, all objects are one group.
    by: Option<String>,
    /// HostedCluster by default.
    kind: Option<Kind>,
    /// As they were then: RFC 3339, a date (UTC), or an age such as `1h`.
    at: Option<String>,
    /// `shard` answers from this shard alone.
    scope: Option<Scope>,
    /// 500 by default.
    limit: Option<usize>,
    /// From the page before.
    #[serde(rename = "continue")]
    token: Option<String>,
}

/// Counts by health for each combination of values, ordered by those values.
#[utoipa::path(get, path = "/api/v1/groups", tag = "fleet", params(GroupParams, FilterParams), responses((status = OK, description = "A page", body = Page<GroupDoc>), Problems))]
pub async fn groups(
    State(app): Shared,
    Filtered(filter, params): Filtered<GroupParams>,
) -> Result<Response, Problem> {
    let query = GroupsQuery {
        kind: params.kind.unwrap_or(Kind::HostedCluster),
        by: params::keys(params.by.as_deref())?,
        selection: params::selection(filter, params.scope, params.at.as_deref())?,
    };
    let paging = Paging {
        limit: params.limit,
        token: params.token,
    };
    respond::held(app.fleet.groups(query, &paging).await?)
}
