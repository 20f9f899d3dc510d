//! What runs where.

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
    document::InventoryDoc,
    fleet::{Paging, Scope},
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct InventoryParams {
    /// `shard` answers from this shard alone.
    scope: Option<Scope>,
    /// How many pools `nearSkewLimit` lists. 500 by default.
    limit: Option<usize>,
    /// From the page before.
    #[serde(rename = "continue")]
    token: Option<String>,
}

/// How versions are spread, which pools lag, and how full each spoke is.
#[utoipa::path(
    get, path = "/api/v1/inventory", tag = "fleet", params(FilterParams, InventoryParams),
    responses((status = OK, description = "The inventory", body = InventoryDoc), Problems)
)]
pub async fn inventory(
    State(app): Shared,
    Filtered(filter, query): Filtered<InventoryParams>,
) -> Result<Response, Problem> {
    let selection = params::selection(filter, query.scope, None)?;
    let paging = Paging {
        limit: query.limit,
        token: query.token,
    };
    respond::held(app.fleet.inventory(selection, &paging).await?)
}
