//! HostedClusters and NodePools.

use axum::{Json, extract::State, response::Response};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    App, Problem, Shared,
    filter::{FilterParams, Filtered},
    params::{self, Path, Query, ScopeQuery},
    problem::Problems,
    respond,
};
use crate::{
    document::{DetailDoc, ObjectDoc, Page},
    fleet::{Paging, Scope},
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
    scope: Option<Scope>,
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

async fn list(app: &App, kind: Kind, Filtered(filter, params): Filtered<ListParams>) -> Listed {
    let selection = params::selection(filter, params.scope, params.at.as_deref())?;
    let paging = Paging {
        limit: params.limit,
        token: params.token,
    };
    Ok(respond::listing(
        app.fleet.objects(kind, selection, &paging).await?,
    ))
}

async fn get(app: &App, kind: Kind, path: ObjectPath, query: ScopeQuery) -> Detailed {
    let scope = query.scope.unwrap_or_default();
    let key = Key {
        namespace: path.namespace,
        name: path.name,
    };
    Ok(Json(app.fleet.object(scope, kind, path.spoke, key).await?))
}
