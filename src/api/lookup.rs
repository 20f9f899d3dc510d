//! From a filter to names, and from a name to objects.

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
    document::{LookupDoc, NameDoc, ObjectDoc, Page},
    fleet::{Paging, Scope},
    model::Kind,
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct NameParams {
    /// HostedCluster by default.
    kind: Option<Kind>,
    /// `shard` answers from this shard alone.
    scope: Option<Scope>,
    /// 500 by default.
    limit: Option<usize>,
    /// From the page before.
    #[serde(rename = "continue")]
    token: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct LookupParams {
    /// A name, `NAMESPACE/NAME`, `SPOKE/NAMESPACE/NAME`, or a cluster's id.
    #[serde(rename = "ref")]
    reference: String,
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

/// Only the spoke, namespace and name of each object that matches, in that order.
#[utoipa::path(
    get, path = "/api/v1/names", tag = "objects", params(FilterParams, NameParams),
    responses((status = OK, description = "A page", body = Page<NameDoc>), Problems)
)]
pub async fn names(
    State(app): Shared,
    Filtered(filter, query): Filtered<NameParams>,
) -> Result<Response, Problem> {
    let kind = query.kind.unwrap_or(Kind::HostedCluster);
    let selection = params::selection(filter, query.scope, None)?;
    let paging = Paging {
        limit: query.limit,
        token: query.token,
    };
    Ok(respond::listing(
        app.fleet.names(kind, selection, &paging).await?,
    ))
}

/// Among the objects that match the filters: the one with a name, or else those with a cluster's id.
#[utoipa::path(
    get, path = "/api/v1/lookup", tag = "objects", params(LookupParams, FilterParams),
    responses((status = OK, description = "What was found, if anything", body = LookupDoc<ObjectDoc>), Problems)
)]
pub async fn lookup(
    State(app): Shared,
    Filtered(filter, query): Filtered<LookupParams>,
) -> Result<Response, Problem> {
    let kind = query.kind.unwrap_or(Kind::HostedCluster);
    let selection = params::selection(filter, query.scope, query.at.as_deref())?;
    let paging = Paging {
        limit: query.limit,
        token: query.token,
    };
    respond::held(
        app.fleet
            .look_up(&query.reference, kind, selection, &paging)
            .await?,
    )
}
