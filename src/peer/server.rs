//! Serves `GET /peer/v1/ROUTE?q=JSON` from this shard's own state.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{State, rejection::JsonRejection},
    routing::{get, post},
};

use super::{
    LocalShard, PeerClient, PeerResponse,
    incidents::requests::{GetDigests, GetLedger, ListFailing},
    membership::Ping,
    objects::{GetObject, ListObjects},
    request::PeerRequest,
    spokes::ListSpokes,
    wire::{PROTOCOL, ParamsV1, ResponseEncoder, ResponseV1},
};
use crate::{
    api::{Problem, Query},
    history::{
        availability::AvailabilityQuery,
        query::{DuplicateCheck, EventQuery},
    },
    index::{Census, Grouping, RolloutSurvey},
    shard::MAX_SHARDS,
};

pub struct PeerRoutes<S> {
    /// Cheap, and urgent: a shard that misses a ping counts as down.
    pub ping: Router<S>,
    pub reads: Router<S>,
}

struct PeerServer {
    shard: LocalShard,
    client: Option<Arc<PeerClient>>,
    encoder: ResponseEncoder,
}

type Served<R> = Result<Json<ResponseV1<<R as PeerRequest>::BodyV1>>, Problem>;

pub fn routes<S>(shard: LocalShard, client: Option<Arc<PeerClient>>) -> PeerRoutes<S> {
    let server = Arc::new(PeerServer { shard, client, encoder: ResponseEncoder::default() });
    let reads = Router::new()
        .route(&path::<ListSpokes>(), get(read::<ListSpokes>))
        .route(&path::<ListObjects>(), get(read::<ListObjects>))
        .route(&path::<Grouping>(), get(read::<Grouping>))
        .route(&path::<RolloutSurvey>(), post(read_long::<RolloutSurvey>))
        .route(&path::<GetLedger>(), get(read::<GetLedger>))
        .route(&path::<GetDigests>(), get(read::<GetDigests>))
        .route(&path::<ListFailing>(), post(read_long::<ListFailing>))
        .route(&path::<Census>(), post(read_long::<Census>))
        .route(&path::<GetObject>(), get(read::<GetObject>))
        .route(&path::<EventQuery>(), get(read::<EventQuery>))
        .route(&path::<DuplicateCheck>(), get(read::<DuplicateCheck>))
        .route(&path::<AvailabilityQuery>(), get(read::<AvailabilityQuery>));
    PeerRoutes {
        ping: Router::new().route(&path::<Ping>(), get(ping)).with_state(server.clone()),
        reads: reads.with_state(server),
    }
}

fn path<R: PeerRequest>() -> String {
    format!("/peer/v{PROTOCOL}/{}", R::ROUTE)
}

async fn read<R: PeerRequest>(State(server): State<Arc<PeerServer>>, Query(params): Query<ParamsV1>) -> Served<R> {
    server.respond(&parse::<R>(&params)?, &params).await
}

async fn read_long<R: PeerRequest>(
    State(server): State<Arc<PeerServer>>,
    Query(params): Query<ParamsV1>,
    request: Result<Json<R::RequestV1>, JsonRejection>,
) -> Served<R> {
    let Json(request) = request.map_err(|rejection| Problem::bad_request(rejection.body_text()))?;
    server.respond::<R>(&request.into(), &params).await
}

async fn ping(State(server): State<Arc<PeerServer>>, Query(params): Query<ParamsV1>) -> Served<Ping> {
    let ping: Ping = parse(&params)?;
    if let Some(client) = &server.client {
        client.announced.lock().extend(ping.from.filter(|&from| from < MAX_SHARDS));
    }
    server.respond(&ping, &params).await
}

fn parse<R: PeerRequest>(params: &ParamsV1) -> Result<R, Problem> {
    let request = serde_json::from_str::<R::RequestV1>(&params.q);
    request.map(Into::into).map_err(|error| Problem::bad_request(format!("q: {error}")))
}

impl PeerServer {
    async fn respond<R: PeerRequest>(&self, request: &R, params: &ParamsV1) -> Served<R> {
        let PeerResponse { status, body } = self.shard.execute(request).await?;
        Ok(Json(self.encoder.encode(PeerResponse { status, body: body.into() }, params)))
    }
}
