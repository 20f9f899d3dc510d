//! A blocking HTTP and HTTPS client that opens a connection for each request.

use bytes::Bytes;
use http::{HeaderMap, Request};
use http_body_util::{BodyExt, Full};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use serde_json::Value;

use super::{RUNTIME, crypto_provider, wait::WAIT_LIMIT};

#[derive(Clone)]
pub struct Http {
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    headers: HeaderMap,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// A plain GET that must get an answer, of any status.
#[track_caller]
pub fn get(url: &str) -> Reply {
    Http::new().get(url)
}

impl Http {
    pub fn new() -> Self {
        Self::trusting("")
    }

    /// A client that trusts the certificates in this PEM.
    pub fn trusting(pem: &str) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
        let tls = ClientConfig::builder_with_provider(crypto_provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls)
            .https_or_http();
        let client = Client::builder(TokioExecutor::new())
            .pool_max_idle_per_host(0)
            .build(connector.enable_http1().build());
        Self {
            client,
            headers: HeaderMap::new(),
        }
    }

    /// The same client, sending this header too.
    pub fn header(&self, name: &'static str, value: &str) -> Self {
        let mut http = self.clone();
        http.headers.insert(name, value.parse().unwrap());
        http
    }

    pub fn bearer(&self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    #[track_caller]
    pub fn get(&self, url: &str) -> Reply {
        match self.send("GET", url, "") {
            Ok(reply) => reply,
            Err(error) => panic!("GET {url}: {error:#}"),
        }
    }

    /// Whether a GET answers 200 now.
    pub fn is_ok(&self, url: &str) -> bool {
        self.send("GET", url, "")
            .is_ok_and(|reply| reply.status == 200)
    }

    pub fn send(&self, method: &str, url: &str, body: &str) -> anyhow::Result<Reply> {
        let request = Request::builder().method(method).uri(url);
        let mut request = request.body(Full::from(body.to_owned()))?;
        *request.headers_mut() = self.headers.clone();
        let exchange = async {
            let (head, body) = self.client.request(request).await?.into_parts();
            Ok(Reply {
                status: head.status.as_u16(),
                headers: head.headers,
                body: body.collect().await?.to_bytes(),
            })
        };
        RUNTIME.block_on(async { tokio::time::timeout(WAIT_LIMIT, exchange).await? })
    }

    /// Sends a request on with this client's headers added, and streams the answer.
    pub(super) async fn forward(
        &self,
        mut request: Request<Bytes>,
    ) -> anyhow::Result<axum::response::Response> {
        request.headers_mut().extend(self.headers.clone());
        Ok(self
            .client
            .request(request.map(Full::from))
            .await?
            .map(axum::body::Body::new))
    }
}

impl Reply {
    /// The same reply, if its status is 2xx.
    #[track_caller]
    pub fn ok(self) -> Self {
        assert!(self.status / 100 == 2, "{}: {}", self.status, self.text());
        self
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_slice(&self.body) {
            Ok(value) => value,
            Err(error) => panic!("{error} in a {}: {}", self.status, self.text()),
        }
    }

    /// A header's value, or nothing if it is absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }
}
