//! The HTTP client with which peers and the command line call a fleetwatch server.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Result, anyhow, bail};
use http::{Method, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use reqwest::{Body, Client, RequestBuilder, Response, redirect};
use rustls::ClientConfig;
use serde::de::DeserializeOwned;

use crate::{
    auth::{TokenSource, tls},
    limits,
    reload::Reloaded,
};

/// Shorter than the server's idle timeout, so that a connection is never reused just as the server closes it.
const IDLE_TIMEOUT: Duration = Duration::from_secs(20);

/// A response whose status is not a success.
#[derive(Debug, thiserror::Error)]
#[error("{detail} (HTTP {})", status.as_u16())]
pub struct HttpStatusError {
    pub status: StatusCode,
    detail: String,
}

#[derive(Clone)]
pub struct HttpClient {
    connections: ConnectionPool,
    token: Option<TokenSource>,
}

#[derive(Clone)]
enum ConnectionPool {
    Fixed(Client),
    /// A changed CA file makes a new pool, so that no connection is reused after its CA is removed.
    FromCaFile(Arc<Reloaded<Client>>),
}

impl HttpClient {
    /// A client for servers with the scheme of `url`. It trusts the PEM file `ca`, or else the system's CA certificates.
    pub fn new(url: &str, ca: Option<&Path>, token: Option<TokenSource>) -> Result<Self> {
        let connections = match ca {
            Some(ca) => ConnectionPool::FromCaFile(Arc::new(Reloaded::open([ca], |[pem]| {
                client(tls::trusting(pem)?)
            })?)),
            None if url.starts_with("https:") => {
                ConnectionPool::Fixed(client(tls::trusting_the_system()?)?)
            }
            None => ConnectionPool::Fixed(client(tls::trusting_nobody()?)?),
        };
        Ok(Self { connections, token })
    }

    pub async fn get_json<T: DeserializeOwned>(&self, url: &str) -> Result<T> {
        json(send(self.get(url)?).await?).await
    }

    pub async fn post_json<T: DeserializeOwned>(&self, url: &str, body: Vec<u8>) -> Result<T> {
        json(
            send(
                self.request(Method::POST, url)?
                    .header(header::CONTENT_TYPE, "application/json")
                    .body(body),
            )
            .await?,
        )
        .await
    }

    /// Opens a stream of server-sent events, which resumes after `last_event_id` if there is one.
    pub async fn get_events(&self, url: &str, last_event_id: Option<&str>) -> Result<Response> {
        send(
            last_event_id
                .into_iter()
                .fold(self.get(url)?, |request, id| {
                    request.header("last-event-id", id)
                }),
        )
        .await
    }

    fn get(&self, url: &str) -> Result<RequestBuilder> {
        self.request(Method::GET, url)
    }

    fn request(&self, method: Method, url: &str) -> Result<RequestBuilder> {
        let request = match &self.connections {
            ConnectionPool::Fixed(client) => client.request(method, url),
            ConnectionPool::FromCaFile(client) => client.current().request(method, url),
        };
        let Some(token) = &self.token else {
            return Ok(request);
        };
        Ok(request.headers(
            [(header::AUTHORIZATION, token.current().header()?)]
                .into_iter()
                .collect(),
        ))
    }
}

/// The token goes only to the server that was named: there are no redirects, and no proxies from the environment.
fn client(tls: ClientConfig) -> Result<Client> {
    let builder = Client::builder()
        .tls_backend_preconfigured(tls)
        .redirect(redirect::Policy::none())
        .no_proxy();
    Ok(builder.pool_idle_timeout(IDLE_TIMEOUT).build()?)
}

/// Returns a successful response. A problem document becomes an [`HttpStatusError`].
async fn send(request: RequestBuilder) -> Result<Response> {
    let response = request.send().await.map_err(root_cause)?;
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

async fn json<T: DeserializeOwned>(response: Response) -> Result<T> {
    let body = Limited::new(Body::from(response), limits::REPLY_BYTES)
        .collect()
        .await;
    let body = body.map_err(|error| root_cause(anyhow!(error)))?.to_bytes();
    serde_json::from_slice(&body)
        .map_err(|error| anyhow!("the answer is not from fleetwatch: {error}"))
}

/// The outer errors only repeat the URL.
fn root_cause(error: impl Into<anyhow::Error>) -> anyhow::Error {
    anyhow!("{}", error.into().root_cause())
}
