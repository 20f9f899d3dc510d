//! The HTTP server. It only ever reads the state.

mod auth;
mod availability;
mod events;
mod fleet;
mod guard;
mod history;
mod objects;
mod params;
mod peers;
mod probes;
mod problem;
pub mod server;

use std::sync::Arc;

use axum::{Json, Router, http::StatusCode, middleware, routing::get};
pub use peers::{PeerUrl, Peers};
use problem::Problem;
use tokio_util::sync::CancellationToken;
use tower_http::{CompressionLevel, compression::CompressionLayer};
use utoipa::OpenApi;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    history::{
        History,
        availability::AvailabilityQuery,
        query::{DuplicateCheck, EventQuery, Order},
    },
    metrics::ConditionMetrics,
    peer::request,
    state::SharedState,
    web,
};

pub struct App {
    pub state: Arc<SharedState>,
    pub history: Arc<History>,
    /// Ends the event streams, which would otherwise hold up a shutdown.
    pub closing: CancellationToken,
    pub peers: Option<Arc<Peers>>,
    pub condition_metrics: ConditionMetrics,
}

type Shared = axum::extract::State<Arc<App>>;

#[derive(OpenApi)]
#[openapi(
    info(description = "The health of HostedClusters and NodePools across many management clusters."),
    components(schemas(params::Scope, Order, Problem))
)]
struct Spec;

pub fn router(app: Arc<App>) -> Router {
    let (api, spec) = OpenApiRouter::with_openapi(Spec::openapi())
        .routes(routes!(fleet::summary))
        .routes(routes!(fleet::spokes))
        .routes(routes!(fleet::spoke))
        .routes(routes!(objects::hosted_clusters))
        .routes(routes!(objects::hosted_cluster))
        .routes(routes!(objects::node_pools))
        .routes(routes!(objects::node_pool))
        .routes(routes!(events::list))
        .routes(routes!(availability::availability))
        .split_for_parts();
    let (streams, spec) = OpenApiRouter::with_openapi(spec).routes(routes!(events::stream)).split_for_parts();
    let spec = Arc::new(spec);
    let api = api.route("/api/openapi.json", get(async move || Json(spec))).route("/", get(async || web::page()));
    let peer = Router::new()
        .merge(peers::route::<request::Ping>())
        .merge(peers::route::<request::SpokesRequest>())
        .merge(peers::route::<request::ListRequest>())
        .merge(peers::route::<request::GetRequest>())
        .merge(peers::route::<EventQuery>())
        .merge(peers::route::<DuplicateCheck>())
        .merge(peers::route::<AvailabilityQuery>());
    let metrics = Router::new().route("/metrics", get(probes::metrics));
    let probes = Router::new().route("/healthz", get(probes::healthz)).route("/readyz", get(probes::readyz));

    // Each group has places of its own, so that a flood of one kind of request starves no other.
    let guarded = [api, streams, peer, metrics]
        .into_iter()
        .map(|group| group.route_layer(middleware::from_fn_with_state(guard::places(), guard::admit)));
    guarded
        .fold(Router::new(), Router::merge)
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "there is no such route; /api/openapi.json lists them"))
        .merge(probes)
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "fleetwatch only reads; use GET")
        })
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest))
        .with_state(app)
}
