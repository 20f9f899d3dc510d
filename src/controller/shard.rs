//! Keeps this shard holding and exporting the spokes that [`shard`](crate::shard) says it should.

use std::{collections::BTreeMap, convert::Infallible, sync::Arc, time::Duration};

use futures::future::OptionFuture;
use tokio::{
    sync::watch::Receiver,
    time::{Instant, sleep},
};

use super::{SpokeHandle, SpokeManager, Totals};
use crate::{
    clock,
    discovery::{DiscoveredSpokes, SpokeLabel, SpokeSpec},
    index::Topology,
    model::{SpokeName, SpokeState},
    peer::membership::Round,
    shard::{ExportState, Index, Placement, ReplicaStatus, SpokeContext},
    state::SharedState,
};

/// The longest time between two runs. A change of spokes, totals or peers starts one at once.
const INTERVAL: Duration = Duration::from_secs(1);
/// A scale-down's SIGTERM can arrive before the new totals do.
const TOTALS_DELAY: Duration = Duration::from_secs(1);

struct HeldSpoke {
    handle: SpokeHandle,
    holders: Vec<Index>,
    export: ExportState,
}

impl HeldSpoke {
    fn status(&self, leaving: bool) -> ReplicaStatus {
        let spoke = self.handle.snapshot();
        ReplicaStatus {
            state: spoke.state,
            listed: spoke.view.is_some(),
            leaving,
            exporting: self.export.exporting,
            partial: false,
            lost_since: None,
        }
    }
}

pub struct ShardController {
    state: Arc<SharedState>,
    manager: Arc<SpokeManager>,
    discovered: Receiver<DiscoveredSpokes>,
    totals: Receiver<Totals>,
    pings: Option<Receiver<Round>>,
    handover: Duration,
    spoke_labels: Vec<SpokeLabel>,
    totals_settled: bool,
    /// Every peer has been asked once. Until then, this shard would wrongly export every spoke that it holds.
    has_pinged_all: bool,
    topology: Topology,
    /// The spokes as they were when they were last placed.
    placed: Arc<BTreeMap<SpokeName, SpokeSpec>>,
    held: BTreeMap<SpokeName, HeldSpoke>,
    /// The spokes that readiness waits for, once it is known which they are.
    pending: Option<Vec<SpokeName>>,
}

impl ShardController {
    pub fn new(
        state: Arc<SharedState>,
        manager: Arc<SpokeManager>,
        discovered: Receiver<DiscoveredSpokes>,
        totals: Receiver<Totals>,
        pings: Option<Receiver<Round>>,
        handover: Duration,
        spoke_labels: Vec<SpokeLabel>,
    ) -> Self {
        let topology = Topology::clone(&state.topology());
        Self {
            state,
            manager,
            discovered,
            totals,
            has_pinged_all: pings.is_none(),
            pings,
            handover,
            spoke_labels,
            totals_settled: false,
            topology,
            placed: Arc::default(),
            held: BTreeMap::new(),
            pending: None,
        }
    }

    pub async fn run(&mut self) -> Infallible {
        loop {
            let pinged = OptionFuture::from(self.pings.as_mut().map(Receiver::changed));
            tokio::select! {
                () = sleep(if self.topology.ready { INTERVAL } else { INTERVAL / 40 }) => {}
                Ok(()) = self.discovered.changed() => {}
                Ok(()) = self.totals.changed() => {}
                Some(Ok(())) = pinged => {}
            }
            self.reconcile();
        }
    }

    /// Turns unready, and ends when no peer needs this shard any longer.
    pub async fn drain(&mut self) {
        self.topology.draining = true;
        // The totals' sender is alive only while they follow a StatefulSet.
        let wait = if self.totals.has_changed().is_ok() {
            TOTALS_DELAY
        } else {
            Duration::ZERO
        };
        let totals_due_at = Instant::now() + wait;
        if self.reconcile() {
            tracing::info!("handing over to peers; a second signal ends that");
        }
        loop {
            let has_latest_totals = match &self.pings {
                Some(pings) => pings.borrow().began >= Some(totals_due_at),
                None => Instant::now() >= totals_due_at,
            };
            if !self.reconcile() && has_latest_totals {
                return;
            }
            sleep(INTERVAL / 8).await;
        }
    }

    /// Brings everything up to date, and says whether a peer is yet to take over from this shard.
    pub fn reconcile(&mut self) -> bool {
        let placed = self.place();
        self.observe_peers();
        let handing_over = self.assign_exports();
        self.check_readiness();
        // A spoke is displaced before it is released, so a release changes the topology too.
        if placed || self.topology != *self.state.topology() {
            let spokes = self.held.values().map(|held| held.handle.published.clone());
            self.state.publish(self.topology.clone(), spokes.collect());
        }
        self.state.heartbeat();
        handing_over
    }

    /// Starts the spokes that have come to this shard, and stops those that have left the fleet. Says whether anything changed.
    fn place(&mut self) -> bool {
        let (spokes, sources) = {
            let discovered = self.discovered.borrow();
            (discovered.spokes.clone(), discovered.sources())
        };
        self.topology.sources = sources;
        let reported = *self.totals.borrow();
        self.totals_settled = reported != Totals::Pending;
        let totals = match reported {
            // Started while the hub is down: the peers remember what it last said.
            Totals::Unknown => {
                let theirs = self
                    .pings
                    .as_ref()
                    .and_then(|pings| pings.borrow().statuses.iter().find_map(|peer| peer.totals));
                self.topology.totals.or(theirs)
            }
            totals => totals.known(),
        };
        if totals == self.topology.totals && Arc::ptr_eq(&spokes, &self.placed) {
            return false;
        }
        if totals != self.topology.totals {
            tracing::info!(totals, "placing spokes");
        }
        self.topology.totals = totals;
        self.topology.known = spokes
            .values()
            .map(|spec| (spec.name.clone(), spec.source))
            .collect();
        let labels = spokes
            .values()
            .map(|spec| (spec.name.clone(), spec.labels_with(&self.spoke_labels)));
        self.topology.spoke_labels = Arc::new(labels.collect());
        self.held.retain(|name, _| spokes.contains_key(name));
        let placement = Placement::new(totals.unwrap_or(0), self.topology.copies);
        for (name, spec) in spokes.iter() {
            let holders = placement.holders(name);
            if let Some(held) = self.held.get_mut(name) {
                held.handle.set_spec(spec);
                held.holders = holders;
            } else if holders.contains(&self.topology.index) && !self.topology.draining {
                self.held.insert(
                    name.clone(),
                    HeldSpoke {
                        handle: self.manager.start(spec),
                        holders,
                        export: ExportState::default(),
                    },
                );
            }
        }
        self.placed = spokes;
        true
    }

    /// Takes in the last round of pings.
    fn observe_peers(&mut self) {
        let Some(pings) = &self.pings else { return };
        let round = pings.borrow();
        let Topology {
            index,
            totals,
            known,
            peer_only_spokes,
            peers,
            ..
        } = &mut self.topology;
        let expected = || (0..totals.unwrap_or(0)).filter(|peer| peer != index);
        *peers = expected().map(|peer| (peer, false)).collect();
        for peer in &round.statuses {
            peers.insert(peer.index, true);
            let only_theirs = peer
                .known
                .iter()
                .filter(|(name, _)| !known.contains_key(name))
                .map(|(name, &source)| (name.clone(), source));
            peer_only_spokes.insert(peer.index, only_theirs.collect());
        }
        peer_only_spokes.retain(|peer, spokes| peers.contains_key(peer) && !spokes.is_empty());
        self.has_pinged_all |= self.totals_settled
            && round.began.is_some()
            && expected().all(|peer| round.asked.contains(&peer));
    }

    /// Decides which spokes are exported and which are released. Says whether a peer is yet to take one over.
    fn assign_exports(&mut self) -> bool {
        let Topology {
            index,
            draining,
            displaced,
            ..
        } = &mut self.topology;
        displaced.clear();
        if !self.has_pinged_all {
            return false;
        }
        let round = self.pings.as_ref().map(Receiver::borrow);
        let peers = round.as_ref().map(|round| &round.statuses[..]);
        let mut handing_over = false;
        let now = clock::moment();
        self.held.retain(|name, held| {
            let is_displaced = !held.holders.contains(index);
            let context = SpokeContext {
                spoke: name,
                index: *index,
                mine: held.status(*draining || is_displaced),
                holders: &held.holders,
                peers,
            };
            held.export.update(context, self.handover, now);
            held.handle.set_exporting(held.export.exporting);
            handing_over |= held.export.is_handing_over(context);
            if held.export.can_release(context, now) {
                tracing::info!(spoke = name.as_str(), "spoke is handed over");
                return false;
            }
            if is_displaced {
                displaced.insert(name.clone());
            }
            true
        });
        handing_over
    }

    fn check_readiness(&mut self) {
        let settled = self.totals_settled
            && self
                .topology
                .sources
                .iter()
                .all(|source| source.state != SpokeState::Connecting)
            && self.has_pinged_all;
        if settled && !self.topology.ready {
            let pending = self
                .pending
                .get_or_insert_with(|| self.held.keys().cloned().collect());
            // A ready shard's first scrape must have the spoke's series, so the task must have begun to export.
            let connecting = |held: &HeldSpoke| {
                let spoke = held.handle.snapshot();
                spoke.state == SpokeState::Connecting || spoke.exporting != held.export.exporting
            };
            pending.retain(|name| self.held.get(name).is_some_and(connecting));
            self.topology.ready = pending.is_empty();
        }
    }
}
