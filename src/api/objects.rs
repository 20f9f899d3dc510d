//! HostedClusters and NodePools.

use axum::{Json, extract::State, http::StatusCode};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    App, Problem, Shared,
    params::{self, Path, Query, Scope, Scoped},
    problem::Problems,
};
use crate::{
    document::{DetailDoc, ObjectDoc, Page},
    index::ObjectFilter,
    model::{Key, Kind, SpokeName, Text},
    peer::request::{GetRequest, ListRequest},
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Listing {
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
    scope: Option<Scope>,
    /// 500 by default.
    limit: Option<usize>,
    /// From the page before.
    #[serde(rename = "continue")]
    next: Option<String>,
}

impl Listing {
    fn filter(self) -> Result<ObjectFilter, Problem> {
        let healths = self.health.iter().flat_map(|list| list.split(','));
        let health: Result<_, String> = healths.map(|health| health.trim().parse()).collect();
        let condition = self.condition.map(|text| match text.split_once('=') {
            Some((type_, status)) if !type_.is_empty() => {
                // Or `Available=false` would match nothing, and read as good news.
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
pub struct Address {
    spoke: SpokeName,
    namespace: Text,
    name: Text,
}

type Listed = Result<Json<Page<ObjectDoc>>, Problem>;
type Detailed = Result<Json<DetailDoc>, Problem>;

/// HostedClusters, by spoke, namespace and name.
#[utoipa::path(get, path = "/api/v1/hostedclusters", tag = "objects", params(Listing), responses((status = OK, description = "A page", body = Page<ObjectDoc>), Problems))]
pub async fn hosted_clusters(State(app): Shared, Query(listing): Query<Listing>) -> Listed {
    list(&app, Kind::HostedCluster, listing).await
}

/// NodePools, by spoke, namespace and name.
#[utoipa::path(get, path = "/api/v1/nodepools", tag = "objects", params(Listing), responses((status = OK, description = "A page", body = Page<ObjectDoc>), Problems))]
pub async fn node_pools(State(app): Shared, Query(listing): Query<Listing>) -> Listed {
    list(&app, Kind::NodePool, listing).await
}

/// One HostedCluster, with its conditions and pools.
#[utoipa::path(
    get, path = "/api/v1/hostedclusters/{spoke}/{namespace}/{name}", tag = "objects",
    params(Address, Scoped),
    responses((status = OK, description = "The cluster", body = DetailDoc), Problems)
)]
pub async fn hosted_cluster(
    State(app): Shared,
    Path(address): Path<Address>,
    Query(scoped): Query<Scoped>,
) -> Detailed {
    get(&app, Kind::HostedCluster, address, scoped).await
}

/// One NodePool, with its conditions.
#[utoipa::path(
    get, path = "/api/v1/nodepools/{spoke}/{namespace}/{name}", tag = "objects",
    params(Address, Scoped),
    responses((status = OK, description = "The pool", body = DetailDoc), Problems)
)]
pub async fn node_pool(State(app): Shared, Path(address): Path<Address>, Query(scoped): Query<Scoped>) -> Detailed {
    get(&app, Kind::NodePool, address, scoped).await
}

async fn list(app: &App, kind: Kind, listing: Listing) -> Listed {
    let (scope, limit, after) =
        (listing.scope, params::page_size(listing.limit)?, params::position(listing.next.as_deref())?);
    let question = ListRequest { kind, filter: listing.filter()?, after, limit };
    let gathered = app.gather(&question, scope).await?;
    let coverage = gathered.coverage(question.filter.spoke.as_ref());
    let (items, next) = gathered.page(limit);
    Ok(Json(Page { items, next: next.as_ref().map(params::token), coverage }))
}

async fn get(app: &App, kind: Kind, Address { spoke, namespace, name }: Address, Scoped { scope }: Scoped) -> Detailed {
    let question = GetRequest { kind, spoke, key: Key { namespace, name } };
    let GetRequest { spoke, key: Key { namespace, name }, .. } = &question;
    let gathered = app.gather(&question, scope).await?;
    gathered.detail(spoke).map(Json).ok_or_else(|| {
        if gathered.coverage(Some(spoke)).complete {
            let not_there = || format!("there is no {kind} {namespace}/{name} on spoke {spoke:?}");
            Problem::new(StatusCode::NOT_FOUND, gathered.absence_of(spoke).unwrap_or_else(not_there))
        } else {
            let detail = format!(
                "spoke {spoke:?} is not wholly in sight of any shard that answered, so {kind} {namespace}/{name} may well exist"
            );
            Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail)
        }
    })
}
