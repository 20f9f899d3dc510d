//! HostedClusters and NodePools.

use axum::{Json, extract::State, http::StatusCode, response::Response};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    App, Problem, Shared,
    page::{self, PageRequest},
    params::{Path, Query, ScopeParam, ScopeQuery},
    problem::Problems,
};
use crate::{
    document::{DetailDoc, ObjectDoc, Page},
    index::ObjectFilter,
    model::{Key, Kind, SpokeName, Text},
    peer::objects::{GetObject, ObjectSelector},
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ObjectParams {
    spoke: Option<SpokeName>,
    namespace: Option<Text>,
    name: Option<Text>,
    /// A cluster's id, which its pools share.
    id: Option<Text>,
    /// A cluster's name, for it or its pools.
    hostedcluster: Option<Text>,
    /// One or more healths, comma-separated.
    health: Option<String>,
    /// The type of the cause.
    cause: Option<Text>,
    /// `Type=Status`.
    condition: Option<String>,
    version: Option<Text>,
    stuck: Option<bool>,
    /// Part of a name or id.
    q: Option<String>,
    /// `shard` answers from this shard alone.
    scope: Option<ScopeParam>,
    /// 500 by default.
    limit: Option<usize>,
    /// From the page before.
    #[serde(rename = "continue")]
    next: Option<String>,
}

impl ObjectParams {
    fn filter(self) -> Result<ObjectFilter, Problem> {
        let healths = self.health.iter().flat_map(|list| list.split(','));
        let health: Result<_, String> = healths.map(|health| health.trim().parse()).collect();
        let condition = self.condition.map(|text| match text.split_once('=') {
            Some((type_, status)) if !type_.is_empty() => {
                // Otherwise `Available=false` would match nothing, which looks like good news.
                let usual = ["True", "False", "Unknown"].into_iter().find(|usual| usual.eq_ignore_ascii_case(status));
                Ok((type_.into(), usual.unwrap_or(status).into()))
            }
            _ => Err(Problem::bad_request("condition must read Type=Status, as in Available=False")),
        });
        Ok(ObjectFilter {
            spoke: self.spoke,
            namespace: self.namespace,
            name: self.name,
            id: self.id,
            cluster: self.hostedcluster,
            health: health.map_err(|error| Problem::bad_request(format!("health: {error}")))?,
            cause: self.cause,
            condition: condition.transpose()?,
            version: self.version,
            stuck: self.stuck,
            part: self.q.map(|part| part.to_lowercase()),
        })
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct ObjectPath {
    spoke: SpokeName,
    namespace: Text,
    name: Text,
}

type Listed = Result<Response, Problem>;
type Detailed = Result<Json<DetailDoc>, Problem>;

/// HostedClusters, by spoke, namespace and name.
#[utoipa::path(get, path = "/api/v1/hostedclusters", tag = "objects", params(ObjectParams), responses((status = OK, description = "A page", body = Page<ObjectDoc>), Problems))]
pub async fn hosted_clusters(State(app): Shared, Query(params): Query<ObjectParams>) -> Listed {
    list(&app, Kind::HostedCluster, params).await
}

/// NodePools, by spoke, namespace and name.
#[utoipa::path(get, path = "/api/v1/nodepools", tag = "objects", params(ObjectParams), responses((status = OK, description = "A page", body = Page<ObjectDoc>), Problems))]
pub async fn node_pools(State(app): Shared, Query(params): Query<ObjectParams>) -> Listed {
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
pub async fn node_pool(State(app): Shared, Path(path): Path<ObjectPath>, Query(scoped): Query<ScopeQuery>) -> Detailed {
    get(&app, Kind::NodePool, path, scoped).await
}

async fn list(app: &App, kind: Kind, mut params: ObjectParams) -> Listed {
    let page = PageRequest { scope: params.scope, limit: params.limit, token: params.next.take() };
    page::respond(app, ObjectSelector { kind, filter: params.filter()? }, page).await
}

async fn get(
    app: &App,
    kind: Kind,
    ObjectPath { spoke, namespace, name }: ObjectPath,
    ScopeQuery { scope }: ScopeQuery,
) -> Detailed {
    let request = GetObject { kind, spoke, key: Key { namespace, name } };
    let GetObject { spoke, key: Key { namespace, name }, .. } = &request;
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
