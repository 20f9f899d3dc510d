//! Opens a connection to a server: TCP, then any proxy, then TLS.
//!
//! kube's own connector cannot be given a verifier, and webpki alone refuses servers that kubectl takes.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::Duration,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use futures::{FutureExt, future::BoxFuture};
use http::Uri;
use hyper_rustls::MaybeHttpsStream;
use hyper_util::{
    client::legacy::connect::{
        HttpConnector,
        proxy::{SocksV5, Tunnel},
    },
    rt::TokioIo,
};
use tokio::{net::TcpStream, time::timeout};
use tower::{BoxError, Service, ServiceExt, service_fn};
use tracing::warn;

use super::{
    proxy::{self, Proxy},
    tls::Tls,
};

/// For TCP and TLS together. client-go gives a TLS handshake as long. Priority and Fairness queues only after it.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// For a direct connection, when there is a proxy to fall back on.
const DIRECT_TIMEOUT: Duration = Duration::from_secs(3);
const PROXIED_LOOPBACK: &str = "the server is reached only through HTTPS_PROXY, which kubectl does not use for loopback; set proxy-url";

/// It has TLS of its own only if it leads through an HTTPS proxy.
type Socket = MaybeHttpsStream<TokioIo<TcpStream>>;

#[derive(Clone)]
pub struct Connector(Arc<Settings>);

struct Settings {
    proxy: Option<Proxy>,
    tls: Tls,
    has_proxied_loopback: AtomicBool,
}

impl Connector {
    pub fn new(proxy: Option<Proxy>, tls: Tls) -> Self {
        Self(Arc::new(Settings {
            proxy,
            tls,
            has_proxied_loopback: AtomicBool::new(false),
        }))
    }

    pub fn proxy(&self) -> Option<&Proxy> {
        self.0.proxy.as_ref()
    }

    pub fn tls(&self) -> &Tls {
        &self.0.tls
    }

    /// What its connections so far have shown.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.0
            .has_proxied_loopback
            .load(Relaxed)
            .then_some(PROXIED_LOOPBACK)
            .into_iter()
            .chain(self.tls().warning())
    }

    async fn open(self, server: Uri) -> Result<Socket, BoxError> {
        let direct = async { Ok(MaybeHttpsStream::Http(tcp().oneshot(server.clone()).await?)) };
        match self.proxy() {
            None => direct.await,
            Some(proxy) if !proxy.is_fallback => self.through(proxy, server.clone()).await,
            Some(proxy) => match within(DIRECT_TIMEOUT, direct).await {
                Ok(socket) => Ok(socket),
                Err(error) => {
                    let socket = self
                        .through(proxy, server.clone())
                        .await
                        .map_err(|_| error)?;
                    if proxy::is_loopback(&server)
                        && !self.0.has_proxied_loopback.swap(true, Relaxed)
                    {
                        warn!(%server, "{PROXIED_LOOPBACK}");
                    }
                    Ok(socket)
                }
            },
        }
    }

    async fn through(&self, proxy: &Proxy, server: Uri) -> Result<Socket, BoxError> {
        let login = proxy.username_and_password.clone();
        if proxy.is_socks() {
            let mut socks = SocksV5::new(proxy.url.clone(), tcp());
            if let Some((username, password)) = login {
                socks = socks.with_auth(username, password);
            }
            return Ok(MaybeHttpsStream::Http(socks.oneshot(server).await?));
        }
        // Go, too, verifies an HTTPS proxy with the cluster's settings.
        let mut tunnel = Tunnel::new(proxy.url.clone(), self.tls().over(tcp()));
        if let Some((username, password)) = login {
            tunnel = tunnel.with_auth(
                format!(
                    "Basic {}",
                    STANDARD.encode(format!("{username}:{password}"))
                )
                .parse()?,
            );
        }
        Ok(tunnel.oneshot(server).await?)
    }
}

impl Service<Uri> for Connector {
    type Response = MaybeHttpsStream<Socket>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, server: Uri) -> Self::Future {
        let connector = self.clone();
        let socket = service_fn(move |server| connector.clone().open(server).boxed());
        within(CONNECT_TIMEOUT, self.tls().over(socket).call(server)).boxed()
    }
}

fn tcp() -> HttpConnector {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector
}

async fn within<T>(
    limit: Duration,
    connecting: impl Future<Output = Result<T, BoxError>>,
) -> Result<T, BoxError> {
    timeout(limit, connecting)
        .await
        .map_err(|_| io::Error::from(io::ErrorKind::TimedOut))?
}
