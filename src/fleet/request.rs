//! What every request to a shard has in common, and the routes on which peers send them.

use std::sync::Arc;

use axum::{Router, http::StatusCode};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    Error, LocalShard, ReadError,
    history::FindSpokes,
    history_coverage::GetHistoryStatus,
    incidents::requests::{GetDigests, GetIncidents, ListFailing},
    names::ListNames,
    objects::{GetObject, ListObjects},
    past::PreparePast,
    spokes::ListSpokes,
};
use crate::{
    api::Problem,
    clock,
    history::{duplicates::EvidenceQuery, query::EventQuery},
    index::{CountQuery, Grouping, RolloutQuery, Snapshot},
    peer::{PeerClient, PeerServer, membership::Ping},
    report::ReportQuery,
};

/// A read of one shard's own state. It is the same for this shard and for a peer.
pub trait ShardRequest: Clone + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The last segment of its route.
    const ROUTE: &str;

    type Body: Serialize + DeserializeOwned + Send + 'static;

    /// About how much memory it takes to answer, if that can be much.
    fn estimate(&self, _: &Snapshot) -> usize {
        0
    }

    /// `snapshot` is the one from which the response's shard status is made, so the two agree.
    fn execute(
        &self,
        shard: &LocalShard,
        snapshot: &Snapshot,
    ) -> impl Future<Output = Result<Self::Body, ReadError>> + Send;
}

impl ShardRequest for Ping {
    const ROUTE: &str = Ping::ROUTE;
    type Body = clock::Report;

    async fn execute(&self, _: &LocalShard, _: &Snapshot) -> Result<Self::Body, ReadError> {
        Ok(clock::report())
    }
}

pub struct PeerRoutes<S> {
    /// Cheap, and urgent: a shard that misses a ping counts as down.
    pub ping: Router<S>,
    pub reads: Router<S>,
}

impl<S: Clone + Send + Sync + 'static> PeerRoutes<S> {
    pub(super) fn new(shard: &LocalShard, client: Option<Arc<PeerClient>>) -> Self {
        let server = PeerServer::default();
        let routes = [
            route::<S, PreparePast>,
            route::<S, ListSpokes>,
            route::<S, ListObjects>,
            route::<S, ListNames>,
            route::<S, GetObject>,
            route::<S, Grouping>,
            route::<S, RolloutQuery>,
            route::<S, GetIncidents>,
            route::<S, GetDigests>,
            route::<S, ListFailing>,
            route::<S, CountQuery>,
            route::<S, EventQuery>,
            route::<S, EvidenceQuery>,
            route::<S, FindSpokes>,
            route::<S, GetHistoryStatus>,
            route::<S, ReportQuery>,
        ];
        let reads = routes.iter().map(|route| route(&server, shard));
        let reads = reads.fold(Router::new(), Router::merge);
        let shard = shard.clone();
        let ping = server.route(Ping::ROUTE, move |ping: Ping, _, timeout| {
            if let Some(client) = &client {
                client.note_sender(&ping);
            }
            let shard = shard.clone();
            async move { shard.serve(&ping, None, timeout).await.map_err(problem) }
        });
        Self { ping, reads }
    }
}

fn route<S, R>(server: &PeerServer, shard: &LocalShard) -> Router<S>
where
    S: Clone + Send + Sync + 'static,
    R: ShardRequest,
{
    let shard = shard.clone();
    server.route(R::ROUTE, move |request: R, at, timeout| {
        let shard = shard.clone();
        async move { shard.serve(&request, at, timeout).await.map_err(problem) }
    })
}

/// A busy shard has a status of its own, so that its peer asks again and does not count it as missing.
fn problem(error: ReadError) -> Problem {
    match error.into() {
        busy @ Error::Busy => Problem::new(StatusCode::TOO_MANY_REQUESTS, busy.to_string()),
        error => error.into(),
    }
}
