//! HostedClusters and NodePools.

use axum::{Json, extract::State, http::StatusCode, response::Response};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    App, Problem, Shared,
    at::AtParams,
    filter::{self, FilterParams, Filtered},
    page::{self, PageRequest},
    params::{Path, Query, ScopeParam, ScopeQuery},
    problem::Problems,
};
use crate::{
    document::{DetailDoc, ObjectDoc, Page},
    fleet::objects::{GetObject, ObjectSelector},
    model::{InternedString, Key, Kind, SpokeName},
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct ObjectPath {
    spoke: SpokeName,
    namespace: InternedString,
    name: InternedString,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListParams {
    /// As they were then, with no messages or replica counts: RFC 3339, a date (UTC), or an age such as `1h`.
    at: Option<String>,
    /// `shard` answers from this shard alone.
    scope: Option<ScopeParam>,
    /// 500 by default.
    limit: Option<usize>,
    /// From the page before.
    #[serde(rename = "continue")]
    token: Option<String>,
}

type Listed = Result<Response, Problem>;
type Detailed = Result<Json<DetailDoc>, Problem>;

/// HostedClusters, by spoke, namespace and name.
#[utoipa::path(get, path = "/api/v1/hostedclusters", tag = "objects", params(FilterParams, ListParams), responses((status = OK, description = "A page", body = Page<ObjectDoc>), Problems))]
pub async fn hosted_clusters(State(app): Shared, params: Filtered<ListParams>) -> Listed {
    list(&app, Kind::HostedCluster, params).await
}

/// NodePools, by spoke, namespace and name.
#[utoipa::path(get, path = "/api/v1/nodepools", tag = "objects", params(FilterParams, ListParams), responses((status = OK, description = "A page", body = Page<ObjectDoc>), Problems))]
pub async fn node_pools(State(app): Shared, params: Filtered<ListParams>) -> Listed {
    list(&app, Kind::NodePool, params).await
}

/// One HostedCluster, with its conditions and pools.
#[utoipa::path(
    get, path = "/api/v1/hostedclusters/{spoke}/{namespace}/{name}", tag = "objects",
    params(ObjectPath, ScopeQuery),
    responses((status = OK, description = "The cluster", body = DetailDoc), Problems)
)]
pub async fn hosted_cluster(
    State(app): Shared,
    Path(path): Path<ObjectPath>,
    Query(scoped): Query<ScopeQuery>,
) -> Detailed {
    get(&app, Kind::HostedCluster, path, scoped).await
}

/// One NodePool, with its conditions.
#[utoipa::path(
    get, path = "/api/v1/nodepools/{spoke}/{namespace}/{name}", tag = "objects",
    params(ObjectPath, ScopeQuery),
    responses((status = OK, description = "The pool", body = DetailDoc), Problems)
)]
pub async fn node_pool(
    State(app): Shared,
    Path(path): Path<ObjectPath>,
    Query(scoped): Query<ScopeQuery>,
) -> Detailed {
    get(&app, Kind::NodePool, path, scoped).await
}

async fn list(
    app: &App,
    kind: Kind,
    Filtered(
        filter,
        ListParams {
            at,
            scope,
            limit,
            token,
        },
    ): Filtered<ListParams>,
) -> Listed {
    filter::check_kind(kind, &filter, &[])?;
    let fan_out = AtParams { at, scope }.fan_out(app, &filter, &[])?;
    page::respond_from(
        fan_out,
        ObjectSelector { kind, filter },
        PageRequest {
            scope,
            limit,
            token,
        },
    )
    .await
}

async fn get(
    app: &App,
    kind: Kind,
    ObjectPath {
        spoke,
        namespace,
        name,
    }: ObjectPath,
    ScopeQuery { scope }: ScopeQuery,
) -> Detailed {
    let request = GetObject {
        kind,
        spoke,
        key: Key { namespace, name },
    };
    let GetObject {
        spoke,
        key: Key { namespace, name },
        ..
    } = &request;
    let response = app.fan_out(scope).send(&request).await?;
    response.detail(spoke).map(Json).ok_or_else(|| {
        if response.coverage(Some(spoke)).complete {
            let not_there = || format!("there is no {kind} {namespace}/{name} on spoke {spoke:?}");
            Problem::new(StatusCode::NOT_FOUND, response.absence_of(spoke).unwrap_or_else(not_there))
        } else {
            let detail = format!(
                "no shard has a current and complete view of spoke {spoke:?}, so {kind} {namespace}/{name} may exist"
            );
            Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail)
        }
    })
}
