//! `fleetwatch run`: its flags, and the wiring that starts the parts and stops them.

pub mod flags;

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use futures::FutureExt;
use tokio::{
    net::TcpListener,
    runtime::Handle,
    signal::unix::{Signal, SignalKind, signal},
    sync::watch,
};
use tokio_util::sync::CancellationToken;

use crate::{
    api::{self, App, runtime::ServerRuntime, server::Security},
    controller::{ShardController, SpokeManager, Totals},
    discovery::{DiscoveredSpokes, SpokeLabel},
    fleet::{Fleet, IncidentTracker},
    history::History,
    index::{StuckAfter, Topology},
    metrics::MetricOptions,
    peer::{PeerClient, membership},
    shard::Index,
    state::SharedState,
    supervise,
};

pub struct Daemon {
    pub index: Index,
    pub copies: u32,
    pub totals: watch::Receiver<Totals>,
    pub discovered: watch::Receiver<DiscoveredSpokes>,
    pub spoke_labels: Vec<SpokeLabel>,
    pub spoke_capacity: Option<u32>,
    pub manager: SpokeManager,
    pub history: Arc<History>,
    pub peers: Option<Arc<PeerClient>>,
    pub handover: Duration,
    pub drain_timeout: Duration,
    pub stuck_after: StuckAfter,
    pub metric_options: MetricOptions,
    pub listener: TcpListener,
    pub security: Security,
}

impl Daemon {
    /// Runs until SIGTERM or SIGINT, and then for as long as peers need to take over.
    pub async fn run(self) -> Result<()> {
        crate::clock::set_shard(self.index);
        let mut signals = Signals::listen()?;
        let watch_scope = self.manager.watch_scope.to_string().into();
        let namespaces = self.manager.watch_scope.namespaces.len();
        let topology = Topology {
            index: self.index,
            copies: self.copies,
            watch_scope,
            spoke_capacity: self.spoke_capacity,
            ..Topology::default()
        };
        let state = Arc::new(SharedState::new(topology, self.stuck_after));
        self.history.start(state.clone())?;
        let server = ServerRuntime::start()?;
        let pings = self.peers.clone().map(|peers| {
            // Pings share their connections with API requests, and a connection stays on the runtime that opened it.
            let _runtime = server.handle.enter();
            membership::start(peers, self.index, self.totals.clone())
        });
        let catalogue = self.manager.catalogue.clone();
        let mut controller = ShardController::new(
            state.clone(),
            Arc::new(self.manager),
            self.discovered,
            self.totals,
            pings,
            self.handover,
            self.spoke_labels,
        );
        controller.reconcile();

        let connections = limit_connections(state.clone(), namespaces)?;
        let closing = CancellationToken::new();
        let fleet = Fleet::new(state, self.history.clone(), catalogue, self.peers);
        let incidents = {
            let _runtime = server.handle.enter();
            supervise::spawn("incidents", IncidentTracker::new(fleet.clone()).run())
        };
        let app = App {
            fleet,
            closing: closing.clone(),
            metric_options: self.metric_options,
            runtimes: [Handle::current(), server.handle.clone()],
        };
        let router = api::router(app, &connections);
        tracing::info!(address = %self.listener.local_addr()?, index = self.index, "listening");
        let serving = server.serve(
            self.listener,
            self.security,
            router,
            connections,
            closing.clone(),
        )?;
        let holding = async {
            tokio::select! {
                never = controller.run() => match never {},
                () = signals.next() => {}
            }
            tokio::select! {
                drained = tokio::time::timeout(self.drain_timeout, controller.drain()) => if drained.is_err() {
                    tracing::warn!("--drain-timeout ran out before the handover ended; series may have a gap");
                },
                () = signals.next() => {}
            }
            tracing::info!("shutting down");
            incidents.abort();
            closing.cancel();
        };
        tokio::try_join!(holding.map(Ok), serving)?;
        self.history.close().await;
        Ok(())
    }
}

/// Gives clients the file descriptors that this shard's spokes and peers leave, as those come and go.
fn limit_connections(state: Arc<SharedState>, namespaces: usize) -> Result<Arc<api::Connections>> {
    let (file_limit, _) = rlimit::Resource::NOFILE.get()?;
    let connections = Arc::new(api::Connections::new(
        file_limit.try_into().unwrap_or(usize::MAX),
    ));
    let limited = connections.clone();
    supervise::spawn("connection limit", async move {
        loop {
            let snapshot = state.snapshot();
            limited.leave_room_for(api::SocketDemand {
                spokes: snapshot.spokes.len(),
                namespaces,
                peers: snapshot.topology.peers.len(),
            });
            drop(snapshot);
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    });
    Ok(connections)
}

/// The signals that ask the daemon to stop.
struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    fn listen() -> Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}
