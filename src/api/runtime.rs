//! The threads that serve HTTP. They are apart from those of the watches, so no number of requests can delay a watch.

use std::{io, sync::Arc};

use axum::Router;
use tokio::{
    net::TcpListener,
    runtime::{Builder, Handle, Runtime},
    task::JoinHandle,
};
use tokio_util::sync::CancellationToken;

use super::{
    Connections,
    server::{self, Security},
};
use crate::runtime::thread_count;

/// Unlike a plain [`Runtime`], it may be dropped in async code.
pub struct ServerRuntime {
    pub handle: Handle,
    runtime: Option<Runtime>,
}

impl ServerRuntime {
    pub fn start() -> io::Result<Self> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(thread_count())
            .thread_name("http")
            .enable_all()
            .build()?;
        Ok(Self {
            handle: runtime.handle().clone(),
            runtime: Some(runtime),
        })
    }

    /// Serves on these threads until `shutdown`, and then until the requests in flight are done.
    pub fn serve(
        &self,
        listener: TcpListener,
        security: Security,
        router: Router,
        connections: Arc<Connections>,
        shutdown: CancellationToken,
    ) -> io::Result<JoinHandle<()>> {
        // A socket belongs to the I/O driver of the runtime that registered it.
        let _runtime = self.handle.enter();
        let listener = TcpListener::from_std(listener.into_std()?)?;
        Ok(tokio::spawn(server::serve(
            listener,
            security,
            router,
            connections,
            shutdown.cancelled_owned(),
        )))
    }
}

impl Drop for ServerRuntime {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
