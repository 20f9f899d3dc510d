//! Serves the requests of other shards.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::rejection::JsonRejection,
    http::{StatusCode, header},
    routing::post,
};
use bytes::Bytes;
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
    /// `answer` gets the request, the earlier moment that it is about if any, and how long the client waits. Beside the
    /// response it returns a guard, which is dropped when the last byte has been sent.
    pub fn route<S, R, B, G, F>(
        &self,
        route: &str,
        answer: impl Fn(R, Option<Time>, Duration) -> F + Clone + Send + Sync + 'static,
    ) -> Router<S>
    where
        S: Clone + Send + Sync + 'static,
        R: DeserializeOwned + Send + 'static,
        B: Serialize + Send + 'static,
        G: Send + 'static,
        F: Future<Output = Result<(ShardResponse<B>, G), Problem>> + Send,
    {
        let sent = self.sent.clone();
        let handler = move |envelope: Result<Json<RequestEnvelope<R>>, JsonRejection>| async move {
            let Json(envelope) =
                envelope.map_err(|rejection| Problem::bad_request(rejection.body_text()))?;
            let (ShardResponse { status, body }, _guard) =
                answer(envelope.request, envelope.at, envelope.timeout).await?;
            let status = StatusUpdate::new(&mut sent.lock(), envelope.known_status, status);
            let json = serde_json::to_vec(&ResponseEnvelope { status, body }).map_err(|error| {
                Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
            })?;
            let body = Bytes::from_owner(Guarded { json, _guard });
            Ok::<_, Problem>(([(header::CONTENT_TYPE, "application/json")], body))
        };
        Router::new().route(&protocol::path(route), post(handler))
    }
}

struct Guarded<G> {
    json: Vec<u8>,
    _guard: G,
}

impl<G> AsRef<[u8]> for Guarded<G> {
    fn as_ref(&self) -> &[u8] {
        &self.json
    }
}
