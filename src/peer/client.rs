//! Sends a request to one peer.

use std::{
    collections::{BTreeMap, BTreeSet},
    str::FromStr,
    sync::Arc,
    time::Duration,
};

use http::StatusCode;
use parking_lot::Mutex;

use super::{
    PeerResponse,
    request::PeerRequest,
    wire::{PROTOCOL, PeerCache, ResponseV1},
};
use crate::{
    http_client::{HttpClient, HttpStatusError},
    model::Time,
    shard::Index,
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
    #[error("did not answer: {0}")]
    Request(String),
    #[error("is too old for this request; upgrade it")]
    UnknownRoute,
    #[error("answers as shard {0}; check --peer-url and --index")]
    WrongIndex(Index),
    #[error("speaks protocol {0}, not {PROTOCOL}")]
    WrongProtocol(u32),
    #[error("sent changes to a version of its state that this shard does not have")]
    UnknownVersion,
    #[error("is too old to apply the filter {0:?}; upgrade it")]
    UnsupportedFilter(String),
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
    pub(super) timeout: Duration,
    caches: Mutex<BTreeMap<Index, PeerCache>>,
    /// The indexes that pings have named as their sender since the last round of pings. They are not verified.
    pub(super) announced: Mutex<BTreeSet<Index>>,
}

impl PeerClient {
    pub fn new(url: PeerUrl, http: HttpClient, timeout: Duration) -> Self {
        Self {
            url,
            http,
            timeout,
            caches: Mutex::default(),
            announced: Mutex::default(),
        }
    }

    /// Until a peer has, a 404 more likely means a wrong URL than an old release.
    fn has_answered(&self, peer: Index) -> bool {
        self.caches.lock().contains_key(&peer)
    }

    /// With `at`, the peer reads its snapshot of that earlier moment.
    pub(super) async fn send<R: PeerRequest>(
        self: Arc<Self>,
        peer: Index,
        request: R,
        at: Option<Time>,
        timeout: Duration,
    ) -> Result<PeerResponse<R::Body>, PeerError> {
        // The response is relative to this copy, whatever other requests store meanwhile.
        let mut cache = self.caches.lock().get(&peer).cloned().unwrap_or_default();
        let request = R::RequestV1::from(request);
        let exchange = async {
            let query = cache.query(&(!R::IS_LONG).then_some(&request))?;
            let moment = at
                .map(|at| format!("at/{}/", at.millis()))
                .unwrap_or_default();
            let url = format!(
                "{}/peer/v{PROTOCOL}/{moment}{}?{query}",
                self.url.of(peer),
                R::ROUTE
            );
            if R::IS_LONG {
                self.http
                    .post_json(&url, serde_json::to_vec(&request)?)
                    .await
            } else {
                self.http.get_json(&url).await
            }
        };
        let response: ResponseV1<R::BodyV1> = (tokio::time::timeout(timeout, exchange).await)
            .map_err(|_| PeerError::Timeout)?
            .map_err(|error| match error.downcast_ref() {
                Some(HttpStatusError {
                    status: StatusCode::NOT_FOUND,
                    ..
                }) if self.has_answered(peer) => PeerError::UnknownRoute,
                _ => PeerError::Request(format!("{error:#}")),
            })?;

        let baseline = R::BASELINE_FILTERS.filter(|_| !response.has_strict_filters());
        let PeerResponse { status, body } = cache.decode(response)?;
        if status.index != peer {
            return Err(PeerError::WrongIndex(status.index));
        }
        if let Some(filter) = baseline.and_then(|baseline| baseline.first_unsupported(&request)) {
            return Err(PeerError::UnsupportedFilter(filter));
        }
        self.caches.lock().insert(peer, cache);
        Ok(PeerResponse {
            status,
            body: body.into(),
        })
    }
}
