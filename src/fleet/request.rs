//! What every request to a shard has in common, and the routes on which peers send them.

use std::sync::Arc;

use axum::Router;
use serde::{Serialize, de::DeserializeOwned};

use super::{
    LocalShard, ReadError,
    history_coverage::GetLifetimes,
    incidents::requests::{GetDigests, GetIncidents, ListFailing},
    names::ListNames,
    objects::{GetObject, ListObjects},
    spokes::ListSpokes,
};
use crate::{
    history::query::{DuplicateCheck, EventQuery},
    index::{CountQuery, Grouping, RolloutQuery, Snapshot},
    peer::{PeerClient, PeerServer, membership::Ping},
    report::ReportQuery,
};

/// A read of one shard's own state. It is the same for this shard and for a peer.
pub trait ShardRequest: Clone + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The last segment of its route.
    const ROUTE: &str;

    type Body: Serialize + DeserializeOwned + Send + 'static;

    /// `snapshot` is the one from which the response's shard status is made, so the two agree.
    fn execute(
        &self,
        shard: &LocalShard,
        snapshot: &Snapshot,
    ) -> impl Future<Output = Result<Self::Body, ReadError>> + Send;
}

impl ShardRequest for Ping {
    const ROUTE: &str = Ping::ROUTE;
    type Body = ();

    async fn execute(&self, _: &LocalShard, _: &Snapshot) -> Result<(), ReadError> {
        Ok(())
    }
}

pub struct PeerRoutes<S> {
    /// Cheap, and urgent: a shard that misses a ping counts as down.
    pub ping: Router<S>,
    pub reads: Router<S>,
}

impl<S: Clone + Send + Sync + 'static> PeerRoutes<S> {
    pub fn new(shard: &LocalShard, client: Option<Arc<PeerClient>>) -> Self {
        let server = PeerServer::default();
        let routes = [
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
            route::<S, DuplicateCheck>,
            route::<S, GetLifetimes>,
            route::<S, ReportQuery>,
        ];
        let reads = routes.iter().map(|route| route(&server, shard));
        let reads = reads.fold(Router::new(), Router::merge);
        let shard = shard.clone();
        let ping = server.route(Ping::ROUTE, move |ping: Ping, _| {
            if let Some(client) = &client {
                client.note_sender(&ping);
            }
            let shard = shard.clone();
            async move { shard.execute(&ping, None).await }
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
    server.route(R::ROUTE, move |request: R, at| {
        let shard = shard.clone();
        async move { shard.execute(&request, at).await }
    })
}
