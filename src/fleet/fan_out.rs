//! Sends a request to every shard in scope, side by side.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::future;

use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::Instant,
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Fleet, MergedResponse, PeerClient, PeerError, ReadError, ShardResponse,
    history_coverage::HistoryRange, request::ShardRequest,
};
use crate::{
    history::{Lifetimes, postgres::Progress},
    index::Topology,
    model::Time,
    shard::Index,
};

/// Which shards a read covers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    Fleet,
    Shard,
}

/// The requests to shards that one API request needs. A peer that has failed is not asked again.
#[derive(Clone)]
pub struct FanOut {
    pub(super) reader: Arc<Fleet>,
    pub(super) scope: Scope,
    /// An earlier moment, to read in place of the present.
    pub at: Option<Time>,
    /// Set for a read of the history, so that each response says whose history it may lack.
    pub(super) history_range: Option<HistoryRange>,
    /// Those of the shards that have been asked.
    pub(super) lifetimes: BTreeMap<Index, Lifetimes>,
    failed: BTreeMap<Index, PeerError>,
    /// With a database: the time up to which the request reads, and how far the shards had then written.
    pub(super) progress: Option<(Time, Arc<Progress>)>,
}

impl FanOut {
    pub(super) fn new(reader: Arc<Fleet>, scope: Scope) -> Self {
        Self {
            reader,
            scope,
            at: None,
            history_range: None,
            lifetimes: BTreeMap::new(),
            failed: BTreeMap::new(),
            progress: None,
        }
    }

    pub fn topology(&self) -> Arc<Topology> {
        self.reader.local.state.topology()
    }

    /// How long the peers get. A tenth of `--peer-timeout` is kept for merging and responding.
    pub(super) fn timeout(&self) -> Duration {
        self.reader
            .peers
            .as_ref()
            .map_or(Duration::ZERO, |peers| peers.timeout.mul_f32(0.9))
    }

    /// Waits for a permit. A peer that timed out meanwhile has had its time from this request too, and is not asked.
    /// So the requests that queue behind a hung peer wait for one timeout in all, not one for each batch before them.
    pub(super) async fn acquire<'a>(
        &mut self,
        fetches: &'a Semaphore,
    ) -> Option<SemaphorePermit<'a>> {
        let queued = Instant::now();
        let permit = fetches.acquire().await.ok();
        let timeouts = self.reader.timeouts.lock();
        let hung = timeouts.iter().filter(|&(_, &at)| at > queued);
        self.failed
            .extend(hung.map(|(&peer, _)| (peer, PeerError::Timeout)));
        permit
    }

    pub async fn send<R: ShardRequest>(
        &mut self,
        request: &R,
    ) -> Result<MergedResponse<R::Body>, ReadError> {
        if let Some(at) = self.at.filter(|_| self.database().is_some()) {
            return self.read_past_from_database(request, at).await;
        }
        let Fleet { local, peers, .. } = &*self.reader;
        if self.scope == Scope::Shard {
            return Ok(MergedResponse::local(
                local.execute(request, self.at).await?,
            ));
        }
        let topology = local.state.topology();
        let mut requests = Vec::new();
        for (client, (&peer, &is_up)) in peers.iter().cycle().zip(&topology.peers) {
            if !self.failed.contains_key(&peer) {
                // A peer that missed its last ping may be back, but must not slow down every response.
                let timeout = if is_up {
                    self.timeout()
                } else {
                    client.timeout / 8
                };
                let response = spawn_request(client, peer, request.clone(), self.at, timeout);
                requests.push(async move { (peer, response.await) });
            }
        }
        let mut responses = vec![local.execute(request, self.at).await?];
        for (peer, response) in future::join_all(requests).await {
            match response {
                Ok(response) => responses.push(response),
                Err(error) => {
                    if error == PeerError::Timeout {
                        self.reader.timeouts.lock().insert(peer, Instant::now());
                    }
                    self.failed.insert(peer, error);
                }
            }
        }
        let mut warnings: Vec<_> = self
            .failed
            .iter()
            .map(|(&peer, error)| error.describe(peer))
            .collect();
        if peers.is_none() && topology.totals.is_some_and(|totals| totals > 1) {
            warnings.push("there is no --peer-url, so the other shards cannot be asked".into());
        }
        let mut response = MergedResponse::fleet(responses, warnings, &topology.peer_only_spokes);
        self.at
            .into_iter()
            .for_each(|at| response.explain_gaps_at(at));
        if let Some(range) = self.at.map(HistoryRange::At).or(self.history_range) {
            self.check_history(&mut response, range).await;
        }
        Ok(response)
    }

    /// Sends a request to one shard, which may be this one.
    pub(super) async fn send_to<R: ShardRequest>(
        &self,
        shard: Index,
        request: R,
        timeout: Duration,
    ) -> Result<R::Body, PeerError> {
        let Fleet { local, peers, .. } = &*self.reader;
        match peers
            .as_ref()
            .filter(|_| shard != local.state.topology().index)
        {
            Some(client) => Ok(spawn_request(client, shard, request, None, timeout)
                .await?
                .body),
            None => (request.execute(local, &local.state.snapshot()).await)
                .map_err(|error| PeerError::Request(error.to_string())),
        }
    }

    pub(super) fn record_failure(&mut self, shard: Index, error: PeerError) {
        if shard != self.reader.local.state.topology().index {
            self.failed.insert(shard, error);
        }
    }
}

/// The request runs as its own task, so that the time which the caller waits for CPU is not held against the peer.
fn spawn_request<R: ShardRequest>(
    client: &Arc<PeerClient>,
    peer: Index,
    request: R,
    at: Option<Time>,
    timeout: Duration,
) -> impl Future<Output = Result<ShardResponse<R::Body>, PeerError>> + use<R> {
    let client = client.clone();
    let exchange = async move { client.send(peer, R::ROUTE, &request, at, timeout).await };
    let task = AbortOnDropHandle::new(tokio::spawn(exchange));
    async {
        task.await
            .unwrap_or_else(|error| Err(PeerError::Request(error.to_string())))
    }
}
