//! Where tasks publish snapshots, and readers pick them up. Neither side ever waits for the other.

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use tokio::sync::watch;

use crate::{
    analysis::IncidentStore,
    clock,
    document::Coverage,
    index::{Snapshot, SpokeSnapshot, StuckAfter, Topology},
    model::{Moment, OpenIncident},
};

/// The shard controller runs every second. After this long without it, the watches' threads must be stuck.
const CONTROLLER_TIMEOUT: Duration = Duration::from_mins(1);

/// The latest snapshot of one spoke. Only that spoke's task stores to it.
pub type PublishedSpoke = Arc<ArcSwap<SpokeSnapshot>>;

struct PublishedShard {
    topology: Arc<Topology>,
    /// Ordered by name.
    spokes: Vec<PublishedSpoke>,
}

/// The fleet's incidents, as this shard has found them or copied them from the leader.
#[derive(Clone, Default)]
pub struct PublishedIncidents {
    pub incident_store: Arc<IncidentStore>,
    pub open: Arc<[OpenIncident]>,
    /// When the leader last looked at the fleet, and what it could not see. `None` until it first has.
    pub checked: Option<(Moment, Coverage)>,
}

impl PublishedIncidents {
    pub fn new(incident_store: Arc<IncidentStore>, checked: Option<(Moment, Coverage)>) -> Self {
        Self {
            open: incident_store.open_incidents(),
            incident_store,
            checked,
        }
    }
}

pub struct SharedState {
    /// A channel, so that followers can wait for a change.
    pub incidents: watch::Sender<PublishedIncidents>,
    shard: ArcSwap<PublishedShard>,
    heartbeat: ArcSwap<Moment>,
    stuck_after: StuckAfter,
}

impl SharedState {
    pub fn new(topology: Topology, stuck_after: StuckAfter) -> Self {
        let shard = PublishedShard {
            topology: Arc::new(topology),
            spokes: Vec::new(),
        };
        Self {
            incidents: watch::Sender::default(),
            shard: ArcSwap::from_pointee(shard),
            heartbeat: ArcSwap::from_pointee(clock::moment()),
            stuck_after,
        }
    }

    pub fn topology(&self) -> Arc<Topology> {
        self.shard.load().topology.clone()
    }

    pub fn incidents(&self) -> PublishedIncidents {
        self.incidents.borrow().clone()
    }

    pub fn snapshot(&self) -> Snapshot {
        let now = clock::moment();
        let shard = self.shard.load();
        let spokes = shard
            .spokes
            .iter()
            .map(|spoke| spoke.load_full().as_of(now))
            .collect();
        Snapshot {
            now,
            stuck_after: self.stuck_after,
            topology: shard.topology.clone(),
            incidents: self.incidents.borrow().open.clone(),
            spokes,
        }
    }

    /// `spokes` must be ordered by name.
    pub fn publish(&self, topology: Topology, spokes: Vec<PublishedSpoke>) {
        self.shard.store(Arc::new(PublishedShard {
            topology: Arc::new(topology),
            spokes,
        }));
    }

    /// The shard controller calls this on every run.
    pub fn heartbeat(&self) {
        self.heartbeat.store(Arc::new(clock::moment()));
    }

    /// Requests are served on threads of their own, so `/healthz` has to ask whether the other threads still run.
    pub fn is_controller_stuck(&self) -> bool {
        clock::moment().since(**self.heartbeat.load()) >= CONTROLLER_TIMEOUT
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_controller_that_stops_running_is_noticed() {
        let state = SharedState::new(Topology::default(), StuckAfter::default());
        tokio::time::advance(CONTROLLER_TIMEOUT / 2).await;
        assert!(!state.is_controller_stuck());
        tokio::time::advance(CONTROLLER_TIMEOUT / 2).await;
        assert!(state.is_controller_stuck());
        state.heartbeat();
        assert!(!state.is_controller_stuck());
    }
}
