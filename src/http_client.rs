//! The HTTP client with which peers and the command line call a fleetwatch server.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Result, anyhow, bail};
use bytes::Bytes;
use http::{Request, Response, StatusCode, header, request::Builder};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper_rustls::HttpsConnector;
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use rustls::ClientConfig;
use serde::de::DeserializeOwned;

use crate::{auth::TokenSource, limits, reload::Reloaded, tls};

/// Shorter than the server's idle timeout, so that a connection is never reused just as the server closes it.
const IDLE_TIMEOUT: Duration = Duration::from_secs(20);
/// Between TCP keepalive probes.
const KEEPALIVE: Duration = Duration::from_secs(15);

/// A response whose status is not a success.
#[derive(Debug, thiserror::Error)]
#[error("{detail} (HTTP {})", status.as_u16())]
pub struct HttpStatusError {
    pub status: StatusCode,
    pub detail: String,
}

#[derive(Clone)]
pub struct HttpClient {
    connections: Connections,
    token: Option<TokenSource>,
}

/// It follows no redirect and takes no proxy from the environment, so the token goes only to the server that was named.
type Pool = Client<HttpsConnector<HttpConnector>, Full<Bytes>>;

#[derive(Clone)]
enum Connections {
    Fixed(Arc<Pool>),
    /// A changed CA file makes a new pool, so that no connection is reused after its CA is removed.
    FromCaFile(Reloaded<Arc<Pool>>),
}

impl HttpClient {
    /// A client for servers with the scheme of `url`. It trusts the PEM file `ca`, or else the system's CA certificates.
    pub fn new(url: &str, ca: Option<&Path>, token: Option<TokenSource>) -> Result<Self> {
        let connections = match ca {
            Some(ca) => {
                Connections::FromCaFile(Reloaded::open([ca], |[pem]| tls::trusting(pem).map(pool))?)
            }
            None if url.starts_with("https:") => {
                Connections::Fixed(pool(tls::trusting_the_system()?))
            }
            None => Connections::Fixed(pool(tls::trusting_nobody()?)),
        };
        Ok(Self { connections, token })
    }

    pub async fn get_json<T: DeserializeOwned>(&self, url: &str) -> Result<T> {
        json(self.send(Request::get(url), Vec::new()).await?).await
    }

    pub async fn post_json<T: DeserializeOwned>(&self, url: &str, body: Vec<u8>) -> Result<T> {
        let request = Request::post(url).header(header::CONTENT_TYPE, "application/json");
        json(self.send(request, body).await?).await
    }

    /// Opens a stream of server-sent events, which resumes after `last_event_id` if there is one.
    pub async fn get_events(
        &self,
        url: &str,
        last_event_id: Option<&str>,
    ) -> Result<Response<Incoming>> {
        let mut request = Request::get(url);
        if let Some(id) = last_event_id {
            request = request.header("last-event-id", id);
        }
        self.send(request, Vec::new()).await
    }

    /// Returns a successful response. A problem document becomes an [`HttpStatusError`].
    async fn send(&self, mut request: Builder, body: Vec<u8>) -> Result<Response<Incoming>> {
        if let Some(token) = &self.token {
            request = request.header(header::AUTHORIZATION, token.current().header()?);
        }
        let pool = match &self.connections {
            Connections::Fixed(pool) => pool.clone(),
            Connections::FromCaFile(pool) => pool.current(),
        };
        let response = pool
            .request(request.body(body.into())?)
            .await
            .map_err(root_cause)?;
        let status = response.status();
        if !status.is_success() {
            let problem: serde_json::Value = json(response).await.unwrap_or_default();
            let detail = problem["detail"]
                .as_str()
                .unwrap_or("the answer is not from fleetwatch")
                .into();
            bail!(HttpStatusError { status, detail });
        }
        Ok(response)
    }
}

fn pool(tls: ClientConfig) -> Arc<Pool> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(KEEPALIVE));
    tcp.set_keepalive_interval(Some(KEEPALIVE));
    tcp.set_keepalive_retries(Some(3));
    let pool = Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE_TIMEOUT)
        .build(HttpsConnector::from((tcp, tls)));
    Arc::new(pool)
}

async fn json<T: DeserializeOwned>(response: Response<Incoming>) -> Result<T> {
    let body = Limited::new(response.into_body(), limits::REPLY_BYTES)
        .collect()
        .await;
    let body = body.map_err(|error| root_cause(anyhow!(error)))?.to_bytes();
    serde_json::from_slice(&body)
        .map_err(|error| anyhow!("the answer is not from fleetwatch: {error}"))
}

/// The outer errors say only at which step the request failed.
fn root_cause(error: impl Into<anyhow::Error>) -> anyhow::Error {
    anyhow!("{}", error.into().root_cause())
}
