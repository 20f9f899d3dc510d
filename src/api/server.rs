//! Accepts connections, and closes those of clients that are idle or do not read.

use std::{
    convert::Infallible,
    io,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use axum::{Router, response::Response};
use http::{HeaderValue, Request, header};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::{GracefulShutdown, Watcher},
};
use parking_lot::Mutex;
use tokio::{
    net::{TcpListener, TcpStream},
    time::{error::Elapsed, timeout},
};
use tokio_io_timeout::TimeoutStream;
use tokio_util::either::Either;
use tower::ServiceExt;
use tracing::Instrument;

use super::{
    connections::{Connection, Connections, GRACE, PEER_GRACE},
    log_limit::LogLimit,
};
use crate::{auth::Authenticator, tls::ServerIdentity};

const BACKLOG: i32 = 4096;
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);
/// How soon idle connections are closed when new spokes need their file descriptors.
const TRIM_INTERVAL: Duration = Duration::from_secs(1);
/// How long requests in flight get at shutdown.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);
/// The most that hyper buffers of a request's head, and of a response.
const BUFFER_BYTES: usize = 64 * 1024;

pub struct Security {
    pub authenticator: Option<Authenticator>,
    /// With it, only HTTPS is served.
    pub identity: Option<ServerIdentity>,
}

pub async fn bind(address: &str) -> Result<TcpListener> {
    let listen = async {
        let listener = TcpListener::bind(address).await?;
        // With the default backlog, a crowd that connects at once would make the kernel drop a probe's connection.
        socket2::SockRef::from(&listener).listen(BACKLOG)?;
        io::Result::Ok(listener)
    };
    listen.await.map_err(|error| match error.kind() {
        io::ErrorKind::AddrInUse => {
            anyhow!("cannot listen on {address}: the address is in use; pass another with --listen")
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
    connections: Arc<Connections>,
    shutdown: impl Future<Output = ()>,
) {
    if security.authenticator.is_none()
        && listener
            .local_addr()
            .is_ok_and(|address| !address.ip().to_canonical().is_loopback())
    {
        tracing::warn!(
            "serving beyond loopback with no --auth: whoever can connect can read the fleet's state"
        );
    }
    let router = match security.authenticator {
        Some(authenticator) => super::auth::protect(router, authenticator),
        None => router,
    };
    let tls = security.identity.map(|identity| TlsServer {
        identity,
        warnings: Mutex::default(),
    });
    let server = Arc::new(Server {
        tls,
        router,
        connections,
    });
    let graceful = GracefulShutdown::new();
    tokio::select! {
        never = server.accept(&listener, &graceful) => match never {},
        () = shutdown => {}
    }
    drop(listener);
    if timeout(SHUTDOWN_GRACE, graceful.shutdown()).await.is_err() {
        tracing::debug!("requests were still in flight at shutdown");
    }
}

struct Server {
    tls: Option<TlsServer>,
    router: Router,
    connections: Arc<Connections>,
}

impl Server {
    async fn accept(
        self: &Arc<Self>,
        listener: &TcpListener,
        graceful: &GracefulShutdown,
    ) -> Infallible {
        let mut failures = LogLimit::default();
        let mut evictions = LogLimit::default();
        loop {
            match timeout(TRIM_INTERVAL, listener.accept()).await {
                Ok(Ok((stream, client))) => {
                    let slot = self.connections.register();
                    let server = self.clone();
                    let shutdown = graceful.watcher();
                    let serving = async move {
                        tokio::select! {
                            biased;
                            () = server.serve_connection(stream, client, slot.connection.clone(), shutdown) => {}
                            () = slot.connection.closing() => tracing::debug!("closed to make room"),
                        }
                        drop(slot);
                    };
                    tokio::spawn(serving.instrument(tracing::debug_span!("connection", %client)));
                }
                Ok(Err(error)) => {
                    if let Some(suppressed) = failures.check(Instant::now()) {
                        tracing::warn!(%error, suppressed, "cannot accept a connection");
                    }
                    // Most likely the process is out of file descriptors, and some will be closed soon.
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
                Err(Elapsed { .. }) => {}
            }
            if self.connections.make_room().await > 0
                && let Some(suppressed) = evictions.check(Instant::now())
            {
                tracing::warn!(
                    limit = self.connections.capacity().connections,
                    suppressed,
                    "too many connections, so idle ones are closed; the limit follows from the limit on open files"
                );
            }
        }
    }

    async fn serve_connection(
        &self,
        stream: TcpStream,
        client: SocketAddr,
        connection: Arc<Connection>,
        shutdown: Watcher,
    ) {
        if let Err(error) = tune(&stream) {
            tracing::debug!(%error, "cannot set the socket's options");
        }
        let mut stream = TimeoutStream::new(stream);
        stream.set_write_timeout(Some(WRITE_TIMEOUT));
        let stream = match &self.tls {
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
        let service = service_fn(|request| self.respond(request, connection.clone()));
        if let Err(error) = shutdown
            .watch(http.serve_connection(TokioIo::new(stream), service))
            .await
        {
            tracing::debug!(%error, "the connection failed");
        }
    }

    async fn respond(
        &self,
        mut request: Request<Incoming>,
        connection: Arc<Connection>,
    ) -> Result<Response, Infallible> {
        let is_to_peer_route = request.uri().path().starts_with("/peer/");
        connection.keep_for(GRACE);
        request.extensions_mut().insert(connection.clone());
        let mut response = self.router.clone().oneshot(request).await?;
        if is_to_peer_route && response.status().is_success() {
            connection.keep_for(PEER_GRACE);
        } else if self.connections.is_full() {
            // Clients that never pause would otherwise keep every connection.
            response
                .headers_mut()
                .insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        Ok(response)
    }
}

fn tune(stream: &TcpStream) -> io::Result<()> {
    // Otherwise the kernel queues megabytes for a reader that has stalled, and charges them to the container.
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(stream).set_tcp_notsent_lowat(2 * BUFFER_BYTES as u32)?;
    stream.set_nodelay(true)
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
