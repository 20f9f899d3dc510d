//! What runs where.

use axum::{Json, extract::State};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    Problem, Shared,
    filter::{FilterParams, Filtered},
    params::{self, ScopeParam},
    problem::Problems,
};
use crate::document::InventoryDoc;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct InventoryParams {
    /// `shard` answers from this shard alone.
    scope: Option<ScopeParam>,
    /// How many pools `nearSkewLimit` lists. 500 by default.
    limit: Option<usize>,
    /// From the page before.
    #[serde(rename = "continue")]
    next: Option<String>,
}

/// How versions are spread, which pools lag, and how full each spoke is.
#[utoipa::path(
    get, path = "/api/v1/inventory", tag = "fleet", params(FilterParams, InventoryParams),
    responses((status = OK, description = "The inventory", body = InventoryDoc), Problems)
)]
pub async fn inventory(
    State(app): Shared,
    Filtered(filter, query): Filtered<InventoryParams>,
) -> Result<Json<InventoryDoc>, Problem> {
    let limit = params::page_size(query.limit)?;
    let after = params::position(query.next.as_deref())?;
    let mut fan_out = app.fan_out(query.scope);
    let (mut inventory, next) = fan_out.inventory(&filter, after, limit).await?;
    inventory.next = next.as_ref().map(params::token);
    Ok(Json(inventory))
}
