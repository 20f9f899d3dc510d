//! The HTTP server. Its handlers parse a request, ask the [`Fleet`], and print the answer.

mod admission;

mod auth;
mod capacity;
mod connections;
mod events;
mod filter;
mod fleet;
mod gate;
mod groups;
mod incidents;
mod inventory;
mod log_limit;
mod lookup;
mod objects;

mod params;
mod probes;
mod problem;
mod reports;
mod respond;
mod rollouts;
pub mod runtime;
pub mod server;
mod stream;
mod throttle;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::Request,
    http::StatusCode,
    middleware::{Next, from_fn, from_fn_with_state},
    response::Response,
    routing::get,
};

use admission::{Group, WhenFull};
pub use capacity::SocketDemand;
pub use connections::Connections;
pub use problem::Problem;
use serde_json::value::RawValue;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tower_http::{CompressionLevel, compression::CompressionLayer};
use utoipa::OpenApi;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    fleet::{Fleet, IncidentState, Scope},
    history::query::Order,
    metrics::MetricOptions,
    web,
};

/// What the routes need from the rest of the daemon.
pub struct App {
    pub fleet: Arc<Fleet>,
    /// Ends the event streams, which would otherwise hold up a shutdown.
    pub closing: CancellationToken,
    pub metric_options: MetricOptions,
    /// The runtimes whose tasks `fleetwatch_tasks` counts.
    pub runtimes: [Handle; 2],
}

type Shared = axum::extract::State<Arc<App>>;

#[derive(OpenApi)]
#[openapi(
    info(
        description = "The health of HostedClusters and NodePools across many management clusters."
    ),
    components(schemas(Scope, IncidentState, reports::FormatParam, Order, Problem))
)]
struct Spec;

pub fn router(app: App, connections: &Arc<Connections>) -> Router {
    let (api, spec) = OpenApiRouter::with_openapi(Spec::openapi())
        .routes(routes!(fleet::summary))
        .routes(routes!(fleet::version))
        .routes(routes!(groups::groups))
        .routes(routes!(inventory::inventory))
        .routes(routes!(fleet::spokes))
        .routes(routes!(fleet::spoke))
        .routes(routes!(objects::hosted_clusters))
        .routes(routes!(objects::hosted_cluster))
        .routes(routes!(objects::node_pools))
        .routes(routes!(objects::node_pool))
        .routes(routes!(lookup::lookup))
        .routes(routes!(lookup::names))
        .routes(routes!(incidents::list))
        .routes(routes!(incidents::get))
        .routes(routes!(rollouts::list))
        .routes(routes!(rollouts::get))
        .routes(routes!(gate::gate))
        .routes(routes!(events::list))
        .routes(routes!(reports::availability))
        .routes(routes!(reports::outages))
        .routes(routes!(reports::operations))
        .split_for_parts();
    let (streams, spec) = OpenApiRouter::with_openapi(spec)
        .routes(routes!(stream::events))
        .split_for_parts();
    // As text it takes a tenth of the memory.
    let spec = serde_json::value::to_raw_value(&spec)
        .map(Arc::<RawValue>::from)
        .expect("its keys are strings");
    let api = api
        .route("/api/openapi.json", get(async move || Json(spec)))
        .route("/", get(async || web::page()));
    let peer = app.fleet.peer_routes();
    let metrics = Router::new().route("/metrics", get(probes::metrics));
    let probes = Router::new()
        .route("/healthz", get(probes::healthz))
        .route("/readyz", get(probes::readyz));

    // Each group has permits of its own, so that a flood of one kind of request starves no other kind.
    let compression = CompressionLayer::new().quality(CompressionLevel::Fastest);
    let throttled = |routes: Router<_>| {
        routes
            .route_layer(compression.clone())
            .route_layer(from_fn_with_state(throttle::permits(), throttle::throttle))
    };
    let admitted = |routes: Router<_>, when_full| {
        let group = Group::new(connections.clone(), when_full);
        routes.route_layer(from_fn_with_state(group, admission::admit))
    };
    probes
        .merge(admitted(throttled(api), WhenFull::Refuse))
        .merge(admitted(throttled(streams), WhenFull::Refuse))
        .merge(admitted(throttled(metrics), WhenFull::ReplaceStalled))
        .merge(admitted(throttled(peer.reads), WhenFull::ReplaceStalled))
        .merge(admitted(peer.ping, WhenFull::ReplaceStalled))
        .fallback(async || {
            Problem::new(
                StatusCode::NOT_FOUND,
                "there is no such route; /api/openapi.json lists them",
            )
        })
        .method_not_allowed_fallback(async || {
            Problem::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "fleetwatch only reads; use GET",
            )
        })
        .layer(from_fn(trace))
        .with_state(Arc::new(app))
}

/// Runs a request in a span, up to the head of its response.
#[tracing::instrument(level = "debug", name = "request", skip_all, fields(method = %request.method(), path = request.uri().path()))]
async fn trace(request: Request, next: Next) -> Response {
    let response = next.run(request).await;
    tracing::trace!(status = response.status().as_u16(), "answered");
    response
}
