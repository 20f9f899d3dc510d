//! Serves the requests of other shards.

use std::sync::Arc;

use axum::{Json, Router, extract::rejection::JsonRejection, routing::post};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};

use super::{
    ShardResponse,
    protocol::{self, RequestEnvelope, ResponseEnvelope, StatusUpdate},
    version::VersionLog,
};
use crate::{api::Problem, model::Time, shard::ShardStatus};

/// Makes routes that share one log of the statuses that were sent.
#[derive(Default)]
pub struct PeerServer {
    sent: Arc<Mutex<VersionLog<ShardStatus>>>,
}

impl PeerServer {
    /// `answer` gets the request, and the earlier moment that it is about, if any.
    pub fn route<S, R, B, E, F>(
        &self,
        route: &str,
        answer: impl Fn(R, Option<Time>) -> F + Clone + Send + Sync + 'static,
    ) -> Router<S>
    where
        S: Clone + Send + Sync + 'static,
        R: DeserializeOwned + Send + 'static,
        B: Serialize + Send + 'static,
        E: Into<Problem>,
        F: Future<Output = Result<ShardResponse<B>, E>> + Send,
    {
        let sent = self.sent.clone();
        let handler = move |envelope: Result<Json<RequestEnvelope<R>>, JsonRejection>| async move {
            let Json(envelope) =
                envelope.map_err(|rejection| Problem::bad_request(rejection.body_text()))?;
            let ShardResponse { status, body } = answer(envelope.request, envelope.at)
                .await
                .map_err(Into::into)?;
            let status = StatusUpdate::new(&mut sent.lock(), envelope.known_status, status);
            Ok::<_, Problem>(Json(ResponseEnvelope { status, body }))
        };
        Router::new().route(&protocol::path(route), post(handler))
    }
}
