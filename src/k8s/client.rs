//! Requests through kube's client, with deadlines, size limits and failures that name their stage.

use std::time::Duration;

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use http::{Request, header, request::Builder};
use http_body_util::BodyExt;
use kube::{client::Body, config::AuthInfo};
use secrecy::{ExposeSecret, SecretString};
use tokio::time::timeout;

use super::{credentials::Credentials, diagnose};
use crate::{
    limits::MIB,
    model::{Failure, Stage, Time},
};

/// Why a list or a watch cannot go on.
#[derive(Debug)]
pub enum Stop {
    /// The server no longer has the version that was asked for. A new list mends that.
    Expired,
    Failed(Failure),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// A pool of connections to one API server, closed when the last clone is dropped.
#[derive(Clone)]
pub struct Client {
    inner: kube::Client,
    /// The server and any proxy, as messages name them.
    pub(super) address: String,
    pub(super) certificate_expiry: Option<Time>,
    /// In every form that is sent.
    secrets: Vec<SecretString>,
}

impl Client {
    pub fn new(credentials: &Credentials) -> Result<Self, Failure> {
        let config = &credentials.config;
        // Never the authority as written, which may hold a password.
        let host = |uri: &http::Uri| {
            let port = uri.port().map(|port| format!(":{port}")).unwrap_or_default();
            format!("{}{port}", uri.host().unwrap_or_default())
        };
        let via = config.proxy_url.as_ref().map(|proxy| format!(" through the proxy {}", host(proxy)));
        let AuthInfo { token, username, password, .. } = &config.auth_info;
        let basic = username.as_ref().zip(password.as_ref());
        let basic = basic.map(|(name, word)| STANDARD.encode(format!("{name}:{}", word.expose_secret())).into());
        Ok(Self {
            inner: kube::Client::try_from(config.clone()).map_err(|error| diagnose::unusable(&error))?,
            address: host(&config.cluster_url) + &via.unwrap_or_default(),
            certificate_expiry: credentials.certificate_expiry,
            secrets: [token.clone(), basic, password.clone()].into_iter().flatten().collect(),
        })
    }

    /// Sends a GET, and returns the body of a good answer. `doing` reads like "list nodepools".
    pub async fn get(&self, path: &str, doing: &str, deadline: Duration) -> Result<Body, Stop> {
        self.send(Request::get(path), Body::empty(), doing, deadline).await
    }

    pub(super) async fn send(
        &self,
        request: Builder,
        body: Body,
        doing: &str,
        deadline: Duration,
    ) -> Result<Body, Stop> {
        let request = request
            .header(header::ACCEPT, "application/json")
            .header(header::USER_AGENT, concat!("fleetwatch/", env!("CARGO_PKG_VERSION")))
            .body(body)
            .map_err(|_| Failure::config(format!("cannot {doing}: that makes no valid URL")))?;
        let response = timeout(deadline, self.inner.send(request)).await;
        let response =
            response.map_err(|_| self.silent(deadline))?.map_err(|error| diagnose::transport(self, &error))?;
        let (head, body) = response.into_parts();
        if head.headers.get(header::CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
            let message = format!(
                "cannot {doing}: the answer is compressed, which was not asked for; check the proxy in between"
            );
            return Err(Failure::new(Stage::Watch, message).fatal().into());
        }
        if head.status.is_success() {
            return Ok(body);
        }
        let body = timeout(deadline, self.read(body, MIB, doing, deadline)).await.ok().and_then(Result::ok);
        let mut stop = diagnose::refusal(self, head.status.as_u16(), &body.unwrap_or_default(), doing);
        if let Stop::Failed(failure) = &mut stop {
            let seconds = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            failure.retry_after = seconds.map(Duration::from_secs).or(failure.retry_after);
        }
        Err(stop)
    }

    /// Reads a whole body of at most `limit` bytes, which may pause for `patience` at most.
    pub async fn read(
        &self,
        mut body: Body,
        limit: usize,
        doing: &str,
        patience: Duration,
    ) -> Result<Vec<u8>, Failure> {
        let mut bytes = Vec::new();
        while let Some(chunk) = timeout(patience, self.chunk(&mut body)).await.map_err(|_| self.silent(patience))?? {
            if bytes.len() + chunk.len() > limit {
                return Err(over_limit(doing, "a page", limit));
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    pub(super) async fn chunk(&self, body: &mut Body) -> Result<Option<Bytes>, Failure> {
        let frame = body.frame().await.transpose().map_err(|error| diagnose::transport(self, &error))?;
        Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
    }

    pub(super) fn silent(&self, waited: Duration) -> Failure {
        let message =
            format!("no answer from {} within {waited:.0?}; check the network path and any proxy", self.address);
        Failure::new(Stage::Reach, message)
    }

    /// A server's words, fit to be shown: short, and without our credential should it echo that.
    pub fn quote(&self, words: &str) -> String {
        let secrets = self.secrets.iter().map(ExposeSecret::expose_secret).filter(|secret| !secret.is_empty());
        let words = secrets.fold(words.to_owned(), |words, secret| words.replace(secret, "<secret>"));
        words.chars().take(500).collect()
    }
}

pub(super) fn over_limit(doing: &str, what: &str, limit: usize) -> Failure {
    Failure::new(Stage::Watch, format!("cannot {doing}: {what} is larger than the limit of {} MiB", limit / MIB))
        .fatal()
}
