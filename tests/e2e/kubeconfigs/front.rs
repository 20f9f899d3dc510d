//! A reverse proxy in front of the API server, which holds each response until it is whole. It is an OIDC issuer too.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode, Uri},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use hyper::server::conn::http1;
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use serde_json::json;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use crate::support::{ApiServer, Http, RUNTIME, crypto_provider};

/// `/held` leads to the API server. `/moved` redirects to `/held`, and `/elsewhere` to the API server's own address.
pub struct Front {
    pub url: String,
    shared: Arc<Shared>,
    _listener: AbortOnDropHandle<()>,
}

struct Shared {
    url: String,
    upstream: String,
    http: Http,
    id_token: String,
    /// Also the only refresh token that is valid.
    refreshes: AtomicUsize,
}

impl Front {
    pub fn start(server: &ApiServer, id_token: String) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let upstream = server.url();
        let http = Http::trusting(&server.authority.pem());
        let shared = Arc::new(Shared {
            url: url.clone(),
            upstream,
            http,
            id_token,
            refreshes: AtomicUsize::new(0),
        });
        let discovery = Json(json!({"token_endpoint": format!("{url}/issuer/token?tenant=a")}));
        let routes = Router::new()
            .route(
                "/issuer/.well-known/openid-configuration",
                get(async move || discovery),
            )
            .route("/issuer/token", post(refresh))
            .fallback(relay)
            .with_state(shared.clone());
        let acceptor = acceptor(server);
        let listener = RUNTIME.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let accepting = acceptor.accept(socket);
                let service = TowerToHyperService::new(routes.clone());
                tokio::spawn(async move {
                    http1::Builder::new()
                        .serve_connection(TokioIo::new(accepting.await.ok()?), service)
                        .await
                        .ok()
                });
            }
        });
        Self {
            url,
            shared,
            _listener: AbortOnDropHandle::new(listener),
        }
    }

    pub fn refreshes(&self) -> usize {
        self.shared.refreshes.load(Relaxed)
    }
}

fn acceptor(server: &ApiServer) -> TlsAcceptor {
    let identity = server.authority.issue("front");
    let chain = vec![CertificateDer::from_pem_slice(identity.certificate.as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).unwrap();
    let builder = ServerConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions()
        .unwrap();
    Arc::new(
        builder
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .unwrap(),
    )
    .into()
}

/// It wants the client's secret in the form, which is the second way that a client tries.
async fn refresh(State(shared): State<Arc<Shared>>, body: String) -> Response {
    let form: HashMap<String, String> = serde_urlencoded::from_str(&body).unwrap();
    let given = form["refresh_token"].parse().ok().filter(|_| {
        form.get("client_secret")
            .is_some_and(|secret| secret == "s3cret")
    });
    match given.filter(|&given| {
        shared
            .refreshes
            .compare_exchange(given, given + 1, Relaxed, Relaxed)
            .is_ok()
    }) {
        Some(given) => {
            let next = (given + 1).to_string();
            Json(json!({"access_token": "unused", "id_token": shared.id_token, "refresh_token": next})).into_response()
        }
        None => (
            StatusCode::BAD_REQUEST,
            Json(json!({"error": "invalid_grant", "error_description": body})),
        )
            .into_response(),
    }
}

async fn relay(State(shared): State<Arc<Shared>>, url: Uri, headers: HeaderMap) -> Response {
    let target = url.to_string();
    let (prefix, rest) = target[1..].split_once('/').unwrap();
    let upstream = format!("{}/{rest}", shared.upstream);
    match prefix {
        "moved" => Redirect::temporary(&format!("{}/held/{rest}", shared.url)).into_response(),
        "elsewhere" => Redirect::temporary(&upstream).into_response(),
        _ => {
            let header = |name| {
                headers
                    .get(name)
                    .map_or("", |value| value.to_str().unwrap())
            };
            let http = shared
                .http
                .header("authorization", header("authorization"))
                .header("accept", header("accept"));
            // The API server may be gone before the last watch has ended.
            match tokio::task::spawn_blocking(move || http.send("GET", &upstream, ""))
                .await
                .unwrap()
            {
                Ok(reply) => {
                    let content_type = [("content-type", reply.header("content-type").to_owned())];
                    (
                        StatusCode::from_u16(reply.status).unwrap(),
                        content_type,
                        reply.body,
                    )
                        .into_response()
                }
                Err(_) => StatusCode::BAD_GATEWAY.into_response(),
            }
        }
    }
}
