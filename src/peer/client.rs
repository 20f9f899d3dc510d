//! Sends a request to one peer.

use std::{
    collections::{BTreeMap, BTreeSet},
    str::FromStr,
    time::Duration,
};

use http::StatusCode;
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};

use super::{
    ShardResponse,
    membership::Ping,
    protocol::{self, RequestEnvelope, ResponseEnvelope},
    version::Versioned,
};
use crate::{
    http_client::{HttpClient, HttpStatusError},
    model::Time,
    shard::{Index, MAX_SHARDS, ShardStatus},
};

/// `--peer-url`.
#[derive(Clone, Debug)]
pub struct PeerUrl(String);

impl PeerUrl {
    pub fn of(&self, index: Index) -> String {
        self.0.replace("{index}", &index.to_string())
    }
}

impl FromStr for PeerUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = Self(text.trim_end_matches('/').into());
        let is_url = url
            .of(0)
            .parse()
            .is_ok_and(|uri: http::Uri| matches!(uri.scheme_str(), Some("http" | "https")));
        let usable = is_url && text.contains("{index}");
        usable.then_some(url).ok_or(
            "write a URL with {index} in it, as in http://fleetwatch-{index}.fleetwatch:8080",
        )
    }
}

/// Why a peer counts as missing. Each message goes after "shard N".
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum PeerError {
    #[error("did not answer in time")]
    Timeout,
    #[error("is busy with other large reads")]
    Busy,
    #[error("did not answer: {0}")]
    Request(String),
    #[error("speaks another protocol; finish the upgrade, or check --peer-url")]
    OtherProtocol,
    #[error("answers as shard {0}; check --peer-url and --index")]
    WrongIndex(Index),
    #[error("sent changes to a version of its state that this shard does not have")]
    UnknownVersion,
}

impl PeerError {
    pub fn describe(&self, peer: Index) -> String {
        format!("shard {peer} {self}")
    }
}

pub struct PeerClient {
    url: PeerUrl,
    http: HttpClient,
    /// `--peer-timeout`.
    pub timeout: Duration,
    /// The latest status of each peer.
    statuses: Mutex<BTreeMap<Index, Versioned<ShardStatus>>>,
    /// The indexes that pings have named as their sender since the last round of pings. They are not verified.
    pub(super) announced: Mutex<BTreeSet<Index>>,
}

impl PeerClient {
    pub fn new(url: PeerUrl, http: HttpClient, timeout: Duration) -> Self {
        Self {
            url,
            http,
            timeout,
            statuses: Mutex::default(),
            announced: Mutex::default(),
        }
    }

    /// Has the sender of a ping pinged in turn.
    pub fn note_sender(&self, ping: &Ping) {
        self.announced
            .lock()
            .extend(ping.from.filter(|&from| from < MAX_SHARDS));
    }

    /// With `at`, the peer reads its snapshot of that earlier moment.
    #[tracing::instrument(level = "debug", skip(self, request, at, timeout))]
    pub async fn send<B: DeserializeOwned>(
        &self,
        peer: Index,
        route: &str,
        request: &impl Serialize,
        at: Option<Time>,
        timeout: Duration,
    ) -> Result<ShardResponse<B>, PeerError> {
        // The response is relative to this copy, whatever other requests store meanwhile.
        let known = self.statuses.lock().get(&peer).cloned();
        let envelope = RequestEnvelope {
            request,
            at,
            timeout,
            known_status: known.as_ref().map(|&(version, _)| version),
        };
        let url = self.url.of(peer) + &protocol::path(route);
        let exchange = async {
            self.http
                .post_json(&url, serde_json::to_vec(&envelope)?)
                .await
        };
        let response: ResponseEnvelope<B> = tokio::time::timeout(timeout, exchange)
            .await
            .map_err(|_| PeerError::Timeout)?
            .map_err(|error| match error.downcast_ref() {
                Some(HttpStatusError {
                    status: StatusCode::NOT_FOUND,
                    ..
                }) => PeerError::OtherProtocol,
                Some(HttpStatusError {
                    status: StatusCode::TOO_MANY_REQUESTS,
                    ..
                }) => PeerError::Busy,
                _ => PeerError::Request(format!("{error:#}")),
            })?;
        let (version, status) = response.status.apply(known)?;
        if status.index != peer {
            return Err(PeerError::WrongIndex(status.index));
        }
        self.statuses.lock().insert(peer, (version, status.clone()));
        Ok(ShardResponse {
            status,
            body: response.body,
        })
    }
}
