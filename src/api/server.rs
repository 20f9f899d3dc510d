//! Accepts connections, and closes those of clients that are idle or do not read.

use std::{
    io,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::{GracefulShutdown, Watcher},
    service::TowerToHyperService,
};
use parking_lot::Mutex;
use tokio::{
    net::{TcpListener, TcpStream},
    time::timeout,
};
use tokio_io_timeout::TimeoutStream;
use tokio_util::either::Either;

use super::log_limit::LogLimit;
use crate::{auth::Authenticator, tls::ServerIdentity};

const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);
/// How long requests in flight get at shutdown.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);
/// The most that hyper buffers of a request's head, and of a response.
const BUFFER_BYTES: usize = 64 * 1024;

pub struct Security {
    pub gate: Option<Authenticator>,
    /// With it, only HTTPS is served.
    pub identity: Option<ServerIdentity>,
}

pub async fn bind(address: &str) -> Result<TcpListener> {
    TcpListener::bind(address)
        .await
        .map_err(|error| match error.kind() {
            io::ErrorKind::AddrInUse => {
                anyhow!(
                    "cannot listen on {address}: the address is in use; pass another with --listen"
                )
            }
            _ => {
                anyhow!("cannot listen on {address}: {error}; pass another HOST:PORT with --listen")
            }
        })
}

pub async fn serve(
    listener: TcpListener,
    security: Security,
    router: Router,
    shutdown: impl Future<Output = ()>,
) {
    if security.gate.is_none()
        && listener
            .local_addr()
            .is_ok_and(|address| !address.ip().to_canonical().is_loopback())
    {
        tracing::warn!(
            "serving beyond loopback with no --auth: whoever can connect can read the fleet's state"
        );
    }
    let router = security.gate.into_iter().fold(router, super::auth::protect);
    let tls = security.identity.map(|identity| {
        Arc::new(TlsServer {
            identity,
            warnings: Mutex::default(),
        })
    });
    let connections = GracefulShutdown::new();
    let accepting = async {
        let mut warnings = LogLimit::default();
        loop {
            match listener.accept().await {
                Ok((stream, client)) => {
                    tokio::spawn(serve_connection(
                        stream,
                        client,
                        tls.clone(),
                        router.clone(),
                        connections.watcher(),
                    ));
                }
                Err(error) => {
                    if let Some(suppressed) = warnings.check(Instant::now()) {
                        tracing::warn!(%error, suppressed, "cannot accept a connection");
                    }
                    // Most likely the process is out of file descriptors, and some will be closed soon.
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    };
    tokio::select! {
        () = accepting => {}
        () = shutdown => {}
    }
    drop(listener);
    let _ = timeout(SHUTDOWN_GRACE, connections.shutdown()).await;
}

struct TlsServer {
    identity: ServerIdentity,
    warnings: Mutex<LogLimit>,
}

impl TlsServer {
    fn log_failure(&self, client: SocketAddr, error: &io::Error) {
        // TCP health checks and port scanners connect and leave, and that is no fault.
        if matches!(
            error.kind(),
            io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset
        ) {
            tracing::debug!(%client, %error, "a client left before the TLS handshake ended");
        } else if let Some(suppressed) = self.warnings.lock().check(Instant::now()) {
            tracing::warn!(%client, %error, suppressed, "TLS handshake failed");
        }
    }
}

async fn serve_connection(
    stream: TcpStream,
    client: SocketAddr,
    tls: Option<Arc<TlsServer>>,
    router: Router,
    shutdown: Watcher,
) {
    let _ = stream.set_nodelay(true);
    // Otherwise the kernel queues megabytes for a reader that has stalled, and charges them to the container.
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(&stream).set_tcp_notsent_lowat(2 * BUFFER_BYTES as u32);
    let mut stream = TimeoutStream::new(stream);
    stream.set_write_timeout(Some(WRITE_TIMEOUT));
    let stream = match tls {
        None => Either::Left(Box::pin(stream)),
        Some(tls) => {
            let handshake = timeout(
                IDLE_TIMEOUT,
                tls.identity.current().accept(Box::pin(stream)),
            )
            .await;
            match handshake.unwrap_or_else(|elapsed| Err(elapsed.into())) {
                Ok(stream) => Either::Right(Box::new(stream)),
                Err(error) => return tls.log_failure(client, &error),
            }
        }
    };
    let mut http = http1::Builder::new();
    // With `writev`, hyper queues frames and does not copy them. Admission relies on that.
    http.timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIMEOUT)
        .max_buf_size(BUFFER_BYTES)
        .writev(true);
    let _ = shutdown
        .watch(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)))
        .await;
}
