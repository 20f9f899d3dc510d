//! Sends a request to every shard in scope, side by side.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::future;

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::Instant,
};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::{
    Fleet, MergedResponse, PeerClient, PeerError, ReadError, Scope, ShardResponse,
    history_coverage::HistoryRange, past::PreparePast, request::ShardRequest,
};
use crate::{
    history::{HistoryStatus, Progress},
    index::Topology,
    limits,
    model::Time,
    shard::Index,
};

/// How many fetches of each sort run at once. Each holds every shard's response until they are merged.
const CONCURRENT_FETCHES: usize = 8;
/// The pause before a busy peer is asked again.
const BUSY_PAUSE: Duration = Duration::from_millis(100);

/// What a fetch reads. Each sort has its own permits, so that a slow disk does not hold up what is served from memory.
#[derive(Clone, Copy)]
pub enum Fetch {
    Snapshots,
    History,
}

pub struct FetchPermits {
    snapshots: Arc<Semaphore>,
    pub history: Arc<Semaphore>,
}

impl Default for FetchPermits {
    fn default() -> Self {
        Self {
            snapshots: Arc::new(Semaphore::new(CONCURRENT_FETCHES)),
            history: Arc::new(Semaphore::new(CONCURRENT_FETCHES)),
        }
    }
}

/// The requests to shards that one API request needs. A peer that has failed is not asked again.
#[derive(Clone)]
pub struct FanOut {
    pub(super) reader: Arc<Fleet>,
    pub(super) scope: Scope,
    /// An earlier moment, to read in place of the present.
    pub at: Option<Time>,
    /// Those of the shards that have been asked.
    pub(super) histories: BTreeMap<Index, HistoryStatus>,
    failed: BTreeMap<Index, PeerError>,
    /// With a shared history: the time up to which the request reads, and how far the shards had then written.
    pub(super) progress: Option<(Time, Arc<Progress>)>,
}

impl FanOut {
    pub(super) fn new(reader: Arc<Fleet>, scope: Scope) -> Self {
        Self {
            reader,
            scope,
            at: None,
            histories: BTreeMap::new(),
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
    pub(super) async fn acquire(
        &mut self,
        fetch: Fetch,
    ) -> Result<Option<OwnedSemaphorePermit>, ReadError> {
        // Building an earlier moment is slow, and may wait for memory. No permit is held for that.
        if self.at.is_some() {
            self.send(&PreparePast).await?;
        }
        let permits = match fetch {
            Fetch::Snapshots => &self.reader.fetches.snapshots,
            Fetch::History => &self.reader.fetches.history,
        };
        let queued = Instant::now();
        let permit = permits.clone().acquire_owned().await.ok();
        let timeouts = self.reader.timeouts.lock();
        let hung = timeouts.iter().filter(|&(_, &at)| at > queued);
        self.failed
            .extend(hung.map(|(&peer, _)| (peer, PeerError::Timeout)));
        Ok(permit)
    }

    /// About how much memory the responses of all shards in scope take, if they hold as much as this one.
    pub(super) fn estimate(&self, request: &impl ShardRequest) -> usize {
        request.estimate(&self.reader.local.state.snapshot()) * self.shards()
    }

    /// How many shards are in scope.
    pub(super) fn shards(&self) -> usize {
        match self.scope {
            Scope::Fleet => 1 + self.topology().peers.len(),
            Scope::Shard => 1,
        }
    }

    pub async fn send<R: ShardRequest>(
        &mut self,
        request: &R,
    ) -> Result<MergedResponse<R::Body>, ReadError> {
        if let Some(at) = self.at.filter(|_| self.has_shared_history()) {
            return self.read_shared_past(request, at).await;
        }
        let Fleet { local, peers, .. } = &*self.reader;
        if self.scope == Scope::Shard {
            let mut response = MergedResponse::local(local.execute(request, self.at).await?);
            if let Some(at) = self.at {
                self.check_history(&mut response, HistoryRange::At(at))
                    .await;
            }
            return Ok(response);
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
                Err(PeerError::Busy) => return Err(ReadError::Busy),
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
        if let Some(at) = self.at {
            response.explain_gaps_at(at);
            self.check_history(&mut response, HistoryRange::At(at))
                .await;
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
/// A busy peer is asked again, for as long as a read may wait for memory.
fn spawn_request<R: ShardRequest>(
    client: &Arc<PeerClient>,
    peer: Index,
    request: R,
    at: Option<Time>,
    timeout: Duration,
) -> impl Future<Output = Result<ShardResponse<R::Body>, PeerError>> + use<R> {
    let client = client.clone();
    let exchange = async move {
        let began = Instant::now();
        loop {
            match client.send(peer, R::ROUTE, &request, at, timeout).await {
                Err(PeerError::Busy) if began.elapsed() < limits::READ_WAIT => {
                    tokio::time::sleep(BUSY_PAUSE).await;
                }
                response => return response,
            }
        }
    };
    let task = AbortOnDropHandle::new(tokio::spawn(exchange.in_current_span()));
    async {
        task.await
            .unwrap_or_else(|error| Err(PeerError::Request(error.to_string())))
    }
}
