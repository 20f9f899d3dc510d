//! Serves `GET /peer/v1/ROUTE?q=JSON` from this shard's own state.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{State, rejection::JsonRejection},
    routing::{get, post},
};

use super::{
    LocalShard, PeerClient, PeerResponse,
    availability::AvailabilityQuery,
    history_coverage::GetLifetimes,
    incidents::requests::{GetDigests, GetIncidents, ListFailing},
    membership::Ping,
    objects::{GetObject, ListObjects},
    request::PeerRequest,
    spokes::ListSpokes,
    wire::{PROTOCOL, ParamsV1, ResponseEncoder, ResponseV1},
};
use crate::{
    api::{Path, Problem, Query},
    history::query::{DuplicateCheck, EventQuery},
    index::{CountQuery, Grouping, RolloutQuery},
    model::Time,
    report::ReportQuery,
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
    let server = Arc::new(PeerServer {
        shard,
        client,
        encoder: ResponseEncoder::default(),
    });
    let reads = Router::new()
        .route(&path::<ListSpokes>(), get(read::<ListSpokes>))
        .route(&path::<ListObjects>(), get(read::<ListObjects>))
        .route(&path::<Grouping>(), get(read::<Grouping>))
        .route(&path::<RolloutQuery>(), post(read_long::<RolloutQuery>))
        .route(&past_path::<ListSpokes>(), get(read_past::<ListSpokes>))
        .route(&past_path::<ListObjects>(), get(read_past::<ListObjects>))
        .route(&past_path::<Grouping>(), get(read_past::<Grouping>))
        .route(&path::<ReportQuery>(), get(read::<ReportQuery>))
        .route(&path::<GetIncidents>(), get(read::<GetIncidents>))
        .route(&path::<GetDigests>(), get(read::<GetDigests>))
        .route(&path::<ListFailing>(), post(read_long::<ListFailing>))
        .route(&path::<CountQuery>(), post(read_long::<CountQuery>))
        .route(&path::<GetObject>(), get(read::<GetObject>))
        .route(&path::<EventQuery>(), get(read::<EventQuery>))
        .route(&path::<GetLifetimes>(), get(read::<GetLifetimes>))
        .route(&path::<DuplicateCheck>(), get(read::<DuplicateCheck>))
        .route(&path::<AvailabilityQuery>(), get(read::<AvailabilityQuery>));
    PeerRoutes {
        ping: Router::new()
            .route(&path::<Ping>(), get(ping))
            .with_state(server.clone()),
        reads: reads.with_state(server),
    }
}

fn path<R: PeerRequest>() -> String {
    format!("/peer/v{PROTOCOL}/{}", R::ROUTE)
}

fn past_path<R: PeerRequest>() -> String {
    format!("/peer/v{PROTOCOL}/at/{{millis}}/{}", R::ROUTE)
}

async fn read<R: PeerRequest>(
    State(server): State<Arc<PeerServer>>,
    Query(params): Query<ParamsV1>,
) -> Served<R> {
    server.respond(&parse::<R>(&params)?, None, &params).await
}

async fn read_past<R: PeerRequest>(
    State(server): State<Arc<PeerServer>>,
    Path(millis): Path<u64>,
    Query(params): Query<ParamsV1>,
) -> Served<R> {
    server
        .respond(
            &parse::<R>(&params)?,
            Some(Time::from_millis(millis)),
            &params,
        )
        .await
}

async fn read_long<R: PeerRequest>(
    State(server): State<Arc<PeerServer>>,
    Query(params): Query<ParamsV1>,
    request: Result<Json<R::RequestV1>, JsonRejection>,
) -> Served<R> {
    let Json(request) = request.map_err(|rejection| Problem::bad_request(rejection.body_text()))?;
    server.respond::<R>(&request.into(), None, &params).await
}

async fn ping(
    State(server): State<Arc<PeerServer>>,
    Query(params): Query<ParamsV1>,
) -> Served<Ping> {
    let ping: Ping = parse(&params)?;
    if let Some(client) = &server.client {
        client
            .announced
            .lock()
            .extend(ping.from.filter(|&from| from < MAX_SHARDS));
    }
    server.respond(&ping, None, &params).await
}

fn parse<R: PeerRequest>(params: &ParamsV1) -> Result<R, Problem> {
    let request = serde_json::from_str::<R::RequestV1>(&params.q);
    request
        .map(Into::into)
        .map_err(|error| Problem::bad_request(format!("q: {error}")))
}

impl PeerServer {
    async fn respond<R: PeerRequest>(
        &self,
        request: &R,
        at: Option<Time>,
        params: &ParamsV1,
    ) -> Served<R> {
        let PeerResponse { status, body } = self.shard.execute(request, at).await?;
        Ok(Json(self.encoder.encode(
            PeerResponse {
                status,
                body: body.into(),
            },
            params,
        )))
    }
}
