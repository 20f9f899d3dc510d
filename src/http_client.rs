//! An HTTP client of fleetwatch itself, for peers and for the terminal.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Result, anyhow, bail};
use bytes::Bytes;
use http::{Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Empty, Limited};
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use rustls::ClientConfig;
use serde::de::DeserializeOwned;

use crate::{
    auth::{Reloaded, TokenSource, tls},
    limits,
};

type Pool = legacy::Client<HttpsConnector<HttpConnector>, Empty<Bytes>>;

/// An answer that is not a success.
#[derive(Debug, thiserror::Error)]
#[error("{detail} (HTTP {})", status.as_u16())]
pub struct Rejection {
    pub status: StatusCode,
    detail: String,
}

#[derive(Clone)]
pub struct HttpClient {
    connections: Connections,
    token: Option<TokenSource>,
}

#[derive(Clone)]
enum Connections {
    Fixed(Box<Pool>),
    /// A new CA file makes a new pool, so that no connection outlives the trust in it.
    Trusting(Arc<Reloaded<Pool>>),
}

impl HttpClient {
    /// A client of servers like the one at `url`. It trusts the PEM file `ca`, or else the system's authorities.
    pub fn new(url: &str, ca: Option<&Path>, token: Option<TokenSource>) -> Result<Self> {
        let fixed = |tls| Connections::Fixed(Box::new(pool(tls)));
        let connections = match ca {
            Some(ca) => Connections::Trusting(Arc::new(Reloaded::open([ca], |[pem]| tls::trusting(pem).map(pool))?)),
            None if url.starts_with("https:") => fixed(tls::trusting_the_system()?),
            None => fixed(tls::trusting_nobody()?),
        };
        Ok(Self { connections, token })
    }

    fn send(&self, mut request: Request<Empty<Bytes>>) -> Result<legacy::ResponseFuture> {
        if let Some(token) = &self.token {
            request.headers_mut().insert(header::AUTHORIZATION, token.current().header()?);
        }
        Ok(match &self.connections {
            Connections::Fixed(pool) => pool.request(request),
            Connections::Trusting(pool) => pool.current().request(request),
        })
    }

    /// A good response. A problem document becomes the error.
    pub async fn get(&self, url: &str) -> Result<Response<Incoming>> {
        self.resume(url, None).await
    }

    /// As [`Self::get`], for a stream that is to go on after this event.
    pub async fn resume(&self, url: &str, last_event: Option<&str>) -> Result<Response<Incoming>> {
        let request = last_event.into_iter().fold(Request::get(url), |request, id| request.header("last-event-id", id));
        let sent = self.send(request.body(Empty::new())?)?;
        let response = sent.await.map_err(|error| anyhow!("{}", anyhow!(error).root_cause()))?;
        let status = response.status();
        if !status.is_success() {
            let problem: serde_json::Value = json(response).await.unwrap_or_default();
            let detail = problem["detail"].as_str().unwrap_or("the answer is not fleetwatch's").into();
            bail!(Rejection { status, detail });
        }
        Ok(response)
    }

    pub async fn get_json<T: DeserializeOwned>(&self, url: &str) -> Result<T> {
        json(self.get(url).await?).await
    }
}

fn pool(tls: ClientConfig) -> Pool {
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    connector.enforce_http(false);
    let connector =
        HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().wrap_connector(connector);
    let mut builder = legacy::Client::builder(TokioExecutor::new());
    // Shorter than the server's own patience, so that a connection is never reused as it closes.
    builder.pool_timer(TokioTimer::new()).pool_idle_timeout(Duration::from_secs(20));
    builder.build(connector)
}

async fn json<T: DeserializeOwned>(response: Response<Incoming>) -> Result<T> {
    let body =
        Limited::new(response.into_body(), limits::REPLY_BYTES).collect().await.map_err(|error| anyhow!(error))?;
    serde_json::from_slice(&body.to_bytes()).map_err(|error| anyhow!("the answer is not fleetwatch's: {error}"))
}
