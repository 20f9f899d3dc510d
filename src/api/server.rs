//! Accepts connections, and gives up on clients that neither ask nor read.

use std::{io, sync::Arc, time::Duration};

use anyhow::{Result, anyhow};
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::{GracefulShutdown, Watcher},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpStream},
    time::timeout,
};
use tokio_io_timeout::TimeoutStream;
use tokio_util::either::Either;

use crate::auth::{Authenticator, tls::ServerIdentity};

const IDLE: Duration = Duration::from_secs(30);
const STALLED_READER: Duration = Duration::from_secs(60);
/// How long requests in flight get at shutdown.
const LAST_REQUESTS: Duration = Duration::from_secs(2);

pub struct Security {
    pub gate: Option<Authenticator>,
    /// With it, only HTTPS is served.
    pub identity: Option<ServerIdentity>,
}

pub async fn bind(address: &str) -> Result<TcpListener> {
    TcpListener::bind(address).await.map_err(|error| match error.kind() {
        io::ErrorKind::AddrInUse => {
            anyhow!("cannot listen on {address}: the address is in use; pass another with --listen")
        }
        _ => anyhow!("cannot listen on {address}: {error}; pass another HOST:PORT with --listen"),
    })
}

pub async fn serve(listener: TcpListener, security: Security, router: Router, shutdown: impl Future<Output = ()>) {
    if security.gate.is_none() && listener.local_addr().is_ok_and(|address| !address.ip().to_canonical().is_loopback())
    {
        tracing::warn!("serving beyond loopback with no --auth: whoever can connect can read the fleet's state");
    }
    let router = security.gate.into_iter().fold(router, super::auth::protect);
    let identity = security.identity.map(Arc::new);
    let connections = GracefulShutdown::new();
    let accepting = async {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                // Out of file descriptors, most likely. Some will come free.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            tokio::spawn(converse(stream, identity.clone(), router.clone(), connections.watcher()));
        }
    };
    tokio::select! {
        () = accepting => {}
        () = shutdown => {}
    }
    drop(listener);
    let _ = timeout(LAST_REQUESTS, connections.shutdown()).await;
}

async fn converse(stream: TcpStream, identity: Option<Arc<ServerIdentity>>, router: Router, watcher: Watcher) {
    let _ = stream.set_nodelay(true);
    let mut stream = TimeoutStream::new(stream);
    stream.set_write_timeout(Some(STALLED_READER));
    let stream = match identity {
        None => Either::Left(Box::pin(stream)),
        Some(identity) => match timeout(IDLE, identity.current().accept(Box::pin(stream))).await {
            Ok(Ok(stream)) => Either::Right(stream),
            _ => return,
        },
    };
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE).max_buf_size(128 * 1024);
    let _ = watcher.watch(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router))).await;
}
