//! A shard at one moment: what every reader works from.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use super::{StuckAfter, View, control_planes::ControlPlaneReports, counters::Counters};
use crate::{
    model::{Counts, Failure, Kind, PerKind, Source, SpokeName, SpokeState, Stage, Text, Time},
    shard::{Index, ReplicaStatus, ShardStatus},
};

/// This shard's place in the fleet.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Topology {
    pub index: Index,
    /// `None` until the StatefulSet has been read.
    pub totals: Option<u32>,
    pub copies: u32,
    pub watch_scope: Text,
    /// Every spoke in the fleet.
    pub known: BTreeMap<SpokeName, Source>,
    /// Spokes that only another shard knew when it last answered. They must not vanish with it.
    pub hearsay: BTreeMap<Index, BTreeMap<SpokeName, Source>>,
    /// Spokes that are held only until their new holders have them.
    pub displaced: BTreeSet<SpokeName>,
    pub sources: Vec<SourceStatus>,
    /// Whether each other shard answers.
    pub peers: BTreeMap<Index, bool>,
    pub ready: bool,
    pub draining: bool,
}

/// How one source of spokes is doing.
#[derive(Clone, Debug, PartialEq)]
pub struct SourceStatus {
    pub source: Source,
    pub state: SpokeState,
    /// It has answered at least once. Until then, spokes may be missing without a name.
    pub listed: bool,
    pub error: Option<Failure>,
}

/// A spoke at one moment. Cheap to take, and never changes.
#[derive(Clone, Debug)]
pub struct SpokeSnapshot {
    pub name: SpokeName,
    pub state: SpokeState,
    pub last_contact: Option<Time>,
    pub error: Option<Failure>,
    /// `None` if the spoke was never listed, which is not the same as empty.
    pub view: Option<Arc<View>>,
    pub has_blind_spot: bool,
    pub control_planes: ControlPlaneReports,
    pub exporting: bool,
    pub stopwatch: Duration,
    pub counters: Arc<Counters>,
    pub errors: [u64; Stage::ALL.len()],
    pub events: PerKind<u64>,
    pub credential_expiry: Option<Time>,
}

impl SpokeSnapshot {
    pub fn is_live(&self) -> bool {
        self.state == SpokeState::Live
    }

    pub fn counts(&self, kind: Kind) -> Option<Counts> {
        let counts = self.view.as_ref()?.counts[kind];
        Some(if self.is_live() { counts } else { counts.all_unknown() })
    }
}

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub now: Time,
    pub stuck_after: StuckAfter,
    pub topology: Arc<Topology>,
    /// The spokes that this shard holds, by name.
    pub spokes: Vec<SpokeSnapshot>,
}

impl Snapshot {
    pub fn spoke(&self, name: &SpokeName) -> Option<&SpokeSnapshot> {
        self.spokes.get(self.spokes.binary_search_by(|spoke| spoke.name.cmp(name)).ok()?)
    }

    pub fn status(&self) -> ShardStatus {
        let topology = &self.topology;
        let claim = |spoke: &SpokeSnapshot| ReplicaStatus {
            state: spoke.state,
            listed: spoke.view.is_some(),
            leaving: topology.draining || topology.displaced.contains(&spoke.name),
            exporting: spoke.exporting,
            partial: spoke.has_blind_spot,
            lost_since: spoke.last_contact.filter(|_| !spoke.is_live()),
        };
        ShardStatus {
            index: topology.index,
            totals: topology.totals,
            copies: topology.copies,
            watch_scope: topology.watch_scope.clone(),
            draining: topology.draining,
            discovered: topology.sources.iter().all(|source| source.listed),
            known: topology.known.clone(),
            held: self.spokes.iter().map(|spoke| (spoke.name.clone(), claim(spoke))).collect(),
        }
    }
}
