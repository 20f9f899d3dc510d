//! Spokes with different objects on one real API server: each namespace is served as a spoke of its name.

use std::{collections::BTreeMap, net::Ipv4Addr};

use axum::{Router, body::to_bytes, extract::Request};
use http::{StatusCode, header::HOST};
use serde_json::json;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::{ApiServer, Mode, RUNTIME, Relay, kubeconfig};

pub struct NamespaceSpokes {
    port: u16,
    relays: BTreeMap<&'static str, Relay>,
    _proxy: AbortOnDropHandle<()>,
}

impl NamespaceSpokes {
    /// Starts a proxy that acts as `admin`, with a relay in front of it for each spoke.
    pub fn start(server: &ApiServer, names: &[&'static str]) -> Self {
        let http = server.http.clone();
        let upstream = server.url();
        let proxy = Router::new().fallback(async move |request: Request| {
            let (mut head, body) = request.into_parts();
            let query = head.uri.query().unwrap_or_default();
            head.uri = format!("{upstream}{}?{query}", scoped(head.uri.path()))
                .parse()
                .unwrap();
            head.headers.remove(HOST);
            let body = to_bytes(body, usize::MAX)
                .await
                .map_err(|_| StatusCode::BAD_REQUEST)?;
            http.forward(http::Request::from_parts(head, body))
                .await
                .map_err(|_| StatusCode::BAD_GATEWAY)
        });
        let listener = RUNTIME
            .block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))
            .unwrap();
        let port = listener.local_addr().unwrap().port();
        let task = RUNTIME.spawn(async { axum::serve(listener, proxy).await.unwrap() });
        let relays = names.iter().map(|&name| (name, Relay::to(port))).collect();
        Self {
            port,
            relays,
            _proxy: AbortOnDropHandle::new(task),
        }
    }

    /// A context for each spoke, through its relay.
    pub fn kubeconfig(&self) -> String {
        self.contexts(|relay| relay.port)
    }

    /// The same contexts, which [`Self::set`] does not affect.
    pub fn direct_kubeconfig(&self) -> String {
        self.contexts(|_| self.port)
    }

    pub fn set(&mut self, spoke: &str, mode: Mode) {
        self.relays.get_mut(spoke).unwrap().set(mode);
    }

    fn contexts(&self, port: impl Fn(&Relay) -> u16) -> String {
        let cluster =
            |name, relay| json!({"server": format!("http://127.0.0.1:{}/{name}", port(relay))});
        kubeconfig(
            &self
                .relays
                .iter()
                .map(|(&name, relay)| (name, cluster(name, relay), json!({})))
                .collect::<Vec<_>>(),
        )
    }
}

/// The server's path for `/SPOKE/PATH`. A collection of all namespaces becomes that of the spoke's.
fn scoped(path: &str) -> String {
    let (spoke, path) = path[1..].split_once('/').unwrap_or_default();
    match path.split('/').collect::<Vec<_>>()[..] {
        ["apis", group, version, plural] => {
            format!("/apis/{group}/{version}/namespaces/{spoke}/{plural}")
        }
        _ => format!("/{path}"),
    }
}
