//! Keeps this shard holding and exporting the spokes that [`shard`](crate::shard) says it should.

use std::{collections::BTreeMap, convert::Infallible, sync::Arc, time::Duration};

use futures::future::OptionFuture;
use tokio::{
    sync::watch::Receiver,
    time::{Instant, sleep},
};

use super::{SpokeHandle, SpokeManager, Totals};
use crate::{
    discovery::{DiscoveredSpokes, SpokeSpec},
    index::{SpokeIndex, Topology},
    model::{SpokeName, SpokeState},
    peer::membership::Round,
    shard::{ExportState, Index, Placement, ReplicaStatus, SpokeContext},
    state::SharedState,
};

/// The longest between two steps. News brings one at once.
const TICK: Duration = Duration::from_secs(1);
/// A scale-down's SIGTERM can arrive before the news of the new totals.
const LATE_NEWS: Duration = Duration::from_secs(1);

struct Held {
    watched: SpokeHandle,
    holders: Vec<Index>,
    duty: ExportState,
}

pub struct ShardController {
    state: Arc<SharedState>,
    watcher: SpokeManager,
    discovered: Receiver<DiscoveredSpokes>,
    totals: Receiver<Totals>,
    pings: Option<Receiver<Round>>,
    handover: Duration,
    totals_settled: bool,
    /// Every peer has been asked once. Until then, this shard would take itself for the best holder of everything.
    introduced: bool,
    topology: Topology,
    /// The spokes as they were when they were last placed.
    placed: Arc<BTreeMap<SpokeName, SpokeSpec>>,
    held: BTreeMap<SpokeName, Held>,
    /// The spokes that readiness waits for, once it is known which they are.
    awaited: Option<Vec<SpokeName>>,
}

impl ShardController {
    pub fn new(
        state: Arc<SharedState>,
        watcher: SpokeManager,
        discovered: Receiver<DiscoveredSpokes>,
        totals: Receiver<Totals>,
        pings: Option<Receiver<Round>>,
        handover: Duration,
    ) -> Self {
        let topology = Topology::clone(&state.topology());
        Self {
            state,
            watcher,
            discovered,
            totals,
            introduced: pings.is_none(),
            pings,
            handover,
            totals_settled: false,
            topology,
            placed: Arc::default(),
            held: BTreeMap::new(),
            awaited: None,
        }
    }

    pub async fn run(&mut self) -> Infallible {
        loop {
            let pinged = OptionFuture::from(self.pings.as_mut().map(Receiver::changed));
            tokio::select! {
                () = sleep(if self.topology.ready { TICK } else { TICK / 40 }) => {}
                Ok(()) = self.discovered.changed() => {}
                Ok(()) = self.totals.changed() => {}
                Some(Ok(())) = pinged => {}
            }
            self.step();
        }
    }

    /// Turns unready, and ends when no peer needs this shard any longer.
    pub async fn drain(&mut self) {
        self.topology.draining = true;
        // The totals' sender is alive only while they follow a StatefulSet.
        let wait = if self.totals.has_changed().is_ok() { LATE_NEWS } else { Duration::ZERO };
        let informed_at = Instant::now() + wait;
        if self.step() {
            tracing::info!("handing over to peers; a second signal ends that");
        }
        loop {
            let informed = match &self.pings {
                Some(pings) => pings.borrow().began >= Some(informed_at),
                None => Instant::now() >= informed_at,
            };
            if !self.step() && informed {
                return;
            }
            sleep(TICK / 8).await;
        }
    }

    /// Brings everything up to date, and says whether a peer is yet to take over from this shard.
    pub fn step(&mut self) -> bool {
        let placed = self.place();
        let handing_over = self.assign_duties();
        self.check_readiness();
        // A spoke that is let go was displaced, so that shows in the topology too.
        if placed || self.topology != *self.state.topology() {
            let spokes = self.held.iter().map(|(name, held)| (name.clone(), held.watched.spoke.clone()));
            self.state.publish(self.topology.clone(), spokes.collect());
        }
        handing_over
    }

    /// Starts the spokes that have come to this shard, and stops those that have left the fleet. Says if it had to.
    fn place(&mut self) -> bool {
        let (spokes, sources) = {
            let discovered = self.discovered.borrow();
            (discovered.spokes.clone(), discovered.sources())
        };
        self.topology.sources = sources;
        let said = *self.totals.borrow();
        self.totals_settled = said != Totals::Awaited;
        let totals = match said {
            // Started while the hub is down: the peers remember what it last said.
            Totals::Unknown => {
                let theirs =
                    self.pings.as_ref().and_then(|pings| pings.borrow().statuses.iter().find_map(|peer| peer.totals));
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
        self.topology.known = spokes.values().map(|spec| (spec.name.clone(), spec.source)).collect();
        for (_, gone) in self.held.extract_if(.., |name, _| !spokes.contains_key(name)) {
            gone.watched.spoke.with(SpokeIndex::release);
        }
        let placement = Placement::new(totals.unwrap_or(0), self.topology.copies);
        for (name, spec) in spokes.iter() {
            let holders = placement.holders(name);
            if let Some(held) = self.held.get_mut(name) {
                self.watcher.update(&mut held.watched, spec);
                held.holders = holders;
            } else if holders.contains(&self.topology.index) && !self.topology.draining {
                self.held.insert(
                    name.clone(),
                    Held { watched: self.watcher.start(spec), holders, duty: ExportState::default() },
                );
            }
        }
        self.placed = spokes;
        true
    }

    fn assign_duties(&mut self) -> bool {
        let round = self.pings.as_ref().map(Receiver::borrow);
        let Topology { index, totals, draining, known, hearsay, displaced, peers, .. } = &mut self.topology;
        displaced.clear();
        if let Some(round) = &round {
            let expected = || (0..totals.unwrap_or(0)).filter(|peer| peer != index);
            let answering = round.statuses.iter().map(|peer| (peer.index, true));
            *peers = expected().map(|peer| (peer, false)).chain(answering).collect();
            for peer in &round.statuses {
                let theirs_alone = peer.known.iter().filter(|(name, _)| !known.contains_key(name));
                hearsay.insert(peer.index, theirs_alone.map(|(name, &source)| (name.clone(), source)).collect());
            }
            hearsay.retain(|peer, spokes| peers.contains_key(peer) && !spokes.is_empty());
            self.introduced |=
                self.totals_settled && round.began.is_some() && expected().all(|peer| round.asked.contains(&peer));
        }
        if !self.introduced {
            return false;
        }
        let mut handing_over = false;
        self.held.retain(|name, Held { watched, holders, duty }| {
            let is_displaced = !holders.contains(index);
            let keep = watched.spoke.with(|spoke, now| {
                let (leaving, exporting) = (*draining || is_displaced, duty.exporting);
                let mine = ReplicaStatus {
                    state: spoke.state(),
                    listed: spoke.is_listed(),
                    leaving,
                    exporting,
                    partial: false,
                    lost_since: None,
                };
                let peers = round.as_ref().map(|round| &round.statuses[..]);
                let outlook = SpokeContext { spoke: name, index: *index, mine, holders, peers };
                duty.update(outlook, self.handover, now);
                spoke.set_exporting(duty.exporting, now);
                handing_over |= duty.is_handing_over(outlook);
                !duty.is_over(outlook, now)
            });
            if !keep {
                watched.spoke.with(SpokeIndex::release);
                tracing::info!(spoke = name.as_str(), "spoke is handed over");
            } else if is_displaced {
                displaced.insert(name.clone());
            }
            keep
        });
        handing_over
    }

    fn check_readiness(&mut self) {
        let settled = self.totals_settled
            && self.topology.sources.iter().all(|source| source.state != SpokeState::Connecting)
            && self.introduced;
        if settled && !self.topology.ready {
            let awaited = self.awaited.get_or_insert_with(|| self.held.keys().cloned().collect());
            let connecting = |held: &Held| held.watched.spoke.with(|spoke, _| spoke.state()) == SpokeState::Connecting;
            awaited.retain(|name| self.held.get(name).is_some_and(connecting));
            self.topology.ready = awaited.is_empty();
        }
    }
}
