//! This shard's own part of every read.

use std::sync::Arc;

use super::{ShardResponse, past::PastSnapshots, request::ShardRequest};
use crate::{
    health::Catalogue,
    history::{self, History},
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
    pub(super) async fn execute<R: ShardRequest>(
        &self,
        request: &R,
        at: Option<Time>,
    ) -> Result<ShardResponse<R::Body>, ReadError> {
        match at {
            Some(at) => self.execute_at(request, at, false).await,
            None => self.execute_on(request, &self.state.snapshot()).await,
        }
    }

    /// With `of_fleet`, it runs on what the database has of all shards.
    pub(super) async fn execute_at<R: ShardRequest>(
        &self,
        request: &R,
        at: Time,
        of_fleet: bool,
    ) -> Result<ShardResponse<R::Body>, ReadError> {
        let present = Snapshot {
            incidents: self
                .state
                .incidents()
                .incident_store
                .as_of(at)
                .open_incidents(),
            ..self.state.snapshot()
        };
        let snapshot = self
            .past
            .clone()
            .at(self.history.clone(), of_fleet, at, present)
            .await?;
        self.execute_on(request, &snapshot).await
    }

    async fn execute_on<R: ShardRequest>(
        &self,
        request: &R,
        snapshot: &Snapshot,
    ) -> Result<ShardResponse<R::Body>, ReadError> {
        let body = request.execute(self, snapshot).await?;
        Ok(ShardResponse {
            status: Arc::new(snapshot.status()),
            body,
        })
    }
}
