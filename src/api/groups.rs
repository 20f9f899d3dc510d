//! Counts of objects by any keys.

use axum::{Json, extract::State};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    Problem, Shared,
    at::AtParams,
    filter::{self, FilterParams, Filtered},
    params::{self, ScopeParam},
    problem::Problems,
};
use crate::{
    document::{GroupDoc, Page},
    fleet::GroupPage,
    index::Grouping,
    limits,
    model::{AttributeKey, Kind},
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
    scope: Option<ScopeParam>,
    /// 500 by default.
    limit: Option<usize>,
    /// From the page before.
    #[serde(rename = "continue")]
    next: Option<String>,
}

/// Counts by health for each combination of values, ordered by those values.
#[utoipa::path(get, path = "/api/v1/groups", tag = "fleet", params(GroupParams, FilterParams), responses((status = OK, description = "A page", body = Page<GroupDoc>), Problems))]
pub async fn groups(
    State(app): Shared,
    Filtered(
        filter,
        GroupParams {
            by,
            kind,
            at,
            scope,
            limit,
            next,
        },
    ): Filtered<GroupParams>,
) -> Result<Json<Page<GroupDoc>>, Problem> {
    let kind = kind.unwrap_or(Kind::HostedCluster);
    let by = keys(by.as_deref()).map_err(filter::invalid("by"))?;
    filter::check_kind(kind, &filter, &by)?;
    let limit = params::page_size(limit)?;
    let after = params::position::<Vec<String>>(next.as_deref())?;
    let mut fan_out = AtParams { at, scope }.fan_out(&app, &filter, &by)?;
    let grouping = Grouping { kind, filter, by };
    let GroupPage {
        items,
        next,
        coverage,
    } = fan_out.groups(&grouping, after.as_deref(), limit).await?;
    Ok(Json(Page {
        items,
        next: next.as_ref().map(params::token),
        coverage,
    }))
}

pub(super) fn keys(list: Option<&str>) -> Result<Vec<AttributeKey>, String> {
    let mut keys = Vec::new();
    for key in list.into_iter().flat_map(|list| list.split(',')) {
        let key = key.trim().parse()?;
        if !keys.contains(&key) {
            keys.push(key);
        }
    }
    if keys.len() > limits::GROUP_KEYS {
        Err(format!("give {} keys at most", limits::GROUP_KEYS))
    } else {
        Ok(keys)
    }
}
