//! From a filter to names, and from a name to objects.

use axum::{Json, extract::State, response::Response};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    Problem, Shared,
    at::AtParams,
    filter::{self, FilterParams, Filtered},
    page::{self, PageRequest},
    params::{self, ScopeParam},
    problem::Problems,
};
use crate::{
    document::{LookupDoc, NameDoc, ObjectDoc, Page},
    fleet::{NameList, objects::ObjectSelector},
    model::Kind,
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct NameParams {
    /// HostedCluster by default.
    kind: Option<Kind>,
    /// `shard` answers from this shard alone.
    scope: Option<ScopeParam>,
    /// 500 by default.
    limit: Option<usize>,
    /// From the page before.
    #[serde(rename = "continue")]
    next: Option<String>,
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
    scope: Option<ScopeParam>,
    /// 500 by default.
    limit: Option<usize>,
    /// From the page before.
    #[serde(rename = "continue")]
    next: Option<String>,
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
    filter::check_kind(kind, &filter, &[])?;
    let page = PageRequest {
        scope: query.scope,
        limit: query.limit,
        token: query.next,
    };
    page::respond(&app, NameList(ObjectSelector { kind, filter }), page).await
}

/// Among the objects that match the filters: the one with a name, or else those with a cluster's id.
#[utoipa::path(
    get, path = "/api/v1/lookup", tag = "objects", params(LookupParams, FilterParams),
    responses((status = OK, description = "What was found, if anything", body = LookupDoc<ObjectDoc>), Problems)
)]
pub async fn lookup(
    State(app): Shared,
    Filtered(filter, query): Filtered<LookupParams>,
) -> Result<Json<LookupDoc>, Problem> {
    let kind = query.kind.unwrap_or(Kind::HostedCluster);
    filter::check_kind(kind, &filter, &[])?;
    let limit = params::page_size(query.limit)?;
    let after = params::position(query.next.as_deref())?;
    let LookupParams { at, scope, .. } = query;
    let mut fan_out = AtParams { at, scope }.fan_out(&app, &filter, &[])?;
    let reference = query.reference.as_str().into();
    let selector = ObjectSelector { kind, filter };
    let (result, found) = fan_out.look_up(&reference, selector, after, limit).await?;
    let page = Page {
        items: found.items,
        next: found.next.as_ref().map(params::token),
        coverage: found.coverage,
    };
    Ok(Json(LookupDoc { result, page }))
}
