//! This shard's own part of every read.

use std::sync::Arc;

use super::{PeerResponse, request::PeerRequest};
use crate::{
    health::Catalogue,
    history::{self, History, PastSnapshots},
    index::Snapshot,
    model::Time,
    state::SharedState,
};

/// Why this shard cannot serve a read. A peer that fails is no error: it only reduces the coverage.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("the history cannot be read: {0}")]
    History(#[from] history::Error),
    #[error("the read was interrupted: {0}")]
    Interrupted(#[from] tokio::task::JoinError),
}

#[derive(Clone)]
pub struct LocalShard {
    pub state: Arc<SharedState>,
    pub history: Arc<dyn History>,
    pub past: PastSnapshots,
    pub catalogue: Arc<Catalogue>,
}

impl LocalShard {
    pub(super) async fn execute<R: PeerRequest>(
        &self,
        request: &R,
        at: Option<Time>,
    ) -> Result<PeerResponse<R::Body>, ReadError> {
        let mut snapshot = self.state.snapshot();
        if let Some(at) = at {
            snapshot.incidents = self.state.incidents().ledger.as_of(at).open_incidents();
            snapshot = Snapshot::clone(&*self.past.clone().at(self.history.clone(), at, snapshot).await?);
        }
        let body = request.execute(self, &snapshot).await?;
        Ok(PeerResponse { status: Arc::new(snapshot.status()), body })
    }
}
