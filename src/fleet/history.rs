//! Sends a read to the fleet's history, whether each shard keeps its own or all share one.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{
    FanOut, LocalShard, MergedResponse, ReadError, ShardResponse, history_coverage::HistoryRange,
    request::ShardRequest,
};
use crate::{
    history::{
        self, History, Writers,
        duplicates::{Evidence, EvidenceQuery},
        query::{EventQuery, EventSlice},
    },
    index::Snapshot,
    limits,
    model::{InternedString, SpokeName},
};

/// A request that only reads the history.
pub trait HistoryRequest: ShardRequest {
    fn read(
        &self,
        history: &History,
        writers: Writers,
    ) -> impl Future<Output = Result<Self::Body, history::Error>> + Send;
}

impl FanOut {
    /// With what the responses may lack of `range`.
    pub(super) async fn read_history<R: HistoryRequest>(
        &mut self,
        request: &R,
        range: HistoryRange,
    ) -> Result<MergedResponse<R::Body>, ReadError> {
        if self.has_shared_history() {
            let history = self.reader.local.history.clone();
            let read = async { Ok(request.read(&history, Writers::All).await?) };
            return self.read_shared(range.end(), read).await;
        }
        let mut response = self.send(request).await?;
        self.check_history(&mut response, range).await;
        Ok(response)
    }

    /// Says only which shards failed, and waits for no other shard's writer.
    pub(super) async fn ask_history<R: HistoryRequest>(
        &mut self,
        request: &R,
    ) -> Result<MergedResponse<R::Body>, ReadError> {
        if !self.has_shared_history() {
            return self.send(request).await;
        }
        let local = &self.reader.local;
        let body = request.read(&local.history, Writers::All).await?;
        let status = local.state.snapshot().status().into();
        Ok(MergedResponse::local(ShardResponse { status, body }))
    }
}

/// Asks which spokes have or had a cluster of a name.
#[derive(Clone, Serialize, Deserialize)]
pub struct FindSpokes {
    pub namespace: Option<InternedString>,
    pub name: InternedString,
}

impl HistoryRequest for FindSpokes {
    async fn read(&self, history: &History, _: Writers) -> Result<Self::Body, history::Error> {
        history
            .spokes_of_cluster(self.namespace.as_ref(), &self.name)
            .await
    }
}

impl HistoryRequest for EventQuery {
    async fn read(
        &self,
        history: &History,
        writers: Writers,
    ) -> Result<EventSlice, history::Error> {
        let limit = self.limit.clamp(1, limits::PEER_ITEMS);
        history
            .events(
                &Self {
                    limit,
                    ..self.clone()
                },
                writers,
            )
            .await
    }
}

impl HistoryRequest for EvidenceQuery {
    async fn read(&self, history: &History, writers: Writers) -> Result<Evidence, history::Error> {
        history.evidence(self, writers).await
    }
}

/// A shard answers each from its own records.
macro_rules! shard_requests {
    ($($request:ty: $route:literal => $body:ty,)+) => {$(
        impl ShardRequest for $request {
            const ROUTE: &str = $route;
            type Body = $body;

            async fn execute(&self, shard: &LocalShard, _: &Snapshot) -> Result<$body, ReadError> {
                Ok(self.read(&shard.history, Writers::Own).await?)
            }
        }
    )+};
}

shard_requests! {
    FindSpokes: "find-spokes" => BTreeSet<SpokeName>,
    EventQuery: "events" => EventSlice,
    EvidenceQuery: "evidence" => Evidence,
}
