//! Wiring: starts the parts, and stops them.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use tokio::{
    net::TcpListener,
    signal::unix::{Signal, SignalKind, signal},
    sync::watch,
};
use tokio_util::sync::CancellationToken;

use crate::{
    api::{self, App, Peers, server::Security},
    controller::{ShardController, SpokeManager, Totals},
    discovery::DiscoveredSpokes,
    history::History,
    index::{StuckAfter, Topology},
    metrics::ConditionMetrics,
    peer::membership,
    shard::Index,
    state::SharedState,
};

pub struct Daemon {
    pub index: Index,
    pub copies: u32,
    pub totals: watch::Receiver<Totals>,
    pub discovered: watch::Receiver<DiscoveredSpokes>,
    pub watcher: SpokeManager,
    pub history: Arc<History>,
    pub peers: Option<Arc<Peers>>,
    pub handover: Duration,
    pub drain_timeout: Duration,
    pub stuck_after: StuckAfter,
    pub condition_metrics: ConditionMetrics,
    pub listener: TcpListener,
    pub security: Security,
}

impl Daemon {
    /// Runs until SIGTERM or SIGINT, and then for as long as peers need to take over.
    pub async fn run(self) -> Result<()> {
        let mut signals = Signals([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]);
        let watch_scope = self.watcher.watch_scope.to_string().into();
        let topology = Topology { index: self.index, copies: self.copies, watch_scope, ..Topology::default() };
        let state = Arc::new(SharedState::new(topology, self.stuck_after));
        self.history.start(state.clone())?;
        let pings = self.peers.clone().map(|peers| membership::start(peers, self.index, self.totals.clone()));
        let mut holder =
            ShardController::new(state.clone(), self.watcher, self.discovered, self.totals, pings, self.handover);
        holder.step();

        let closing = CancellationToken::new();
        let app = App {
            state,
            history: self.history.clone(),
            closing: closing.clone(),
            peers: self.peers,
            condition_metrics: self.condition_metrics,
        };
        tracing::info!(address = %self.listener.local_addr()?, index = self.index, "listening");
        let holding = async {
            tokio::select! {
                never = holder.run() => match never {},
                () = signals.next() => {}
            }
            tokio::select! {
                drained = tokio::time::timeout(self.drain_timeout, holder.drain()) => if drained.is_err() {
                    tracing::warn!("--drain-timeout ran out before the handover ended; series may have a gap");
                },
                () = signals.next() => {}
            }
            tracing::info!("shutting down");
            closing.cancel();
        };
        api::server::serve(self.listener, self.security, api::router(Arc::new(app)), holding).await;
        self.history.close().await;
        Ok(())
    }
}

struct Signals([Signal; 2]);

impl Signals {
    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}
