//! A shard at one moment: what every reader works from.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use super::{
    InstallCounts, StuckAfter, View, control_planes::ControlPlaneReports, counters::Counters,
};
use crate::{
    model::{
        Connection, Counts, Failure, InternedString, Kind, Labels, Moment, OpenIncident, Operator,
        OperatorState, PerKind, Source, SpokeName, SpokeState, Stage, Time,
    },
    shard::{Index, ReplicaStatus, ShardStatus},
};

/// This shard's place in the fleet.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Topology {
    pub index: Index,
    /// `None` until the StatefulSet has been read.
    pub totals: Option<u32>,
    pub copies: u32,
    pub watch_scope: InternedString,
    /// Every spoke in the fleet.
    pub known: BTreeMap<SpokeName, Source>,
    /// The labels of each of those spokes.
    pub spoke_labels: Arc<BTreeMap<SpokeName, Labels>>,
    /// `--spoke-capacity`.
    pub spoke_capacity: Option<u32>,
    /// Spokes that only another shard knew when it last answered. They must not vanish with it.
    pub peer_only_spokes: BTreeMap<Index, BTreeMap<SpokeName, Source>>,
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

/// A spoke as its task last published it. Never changes.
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
    pub reads_control_planes: bool,
    pub exporting: bool,
    pub counters: Arc<Counters>,
    pub installs: InstallCounts,
    pub errors: [u64; Stage::ALL.len()],
    pub events: PerKind<u64>,
    pub credential_expiry: Option<Time>,
    pub(super) operator: Operator,
    pub(super) is_operator_version_read: bool,
    pub(super) connection: Connection,
    /// For how long it has been exported, and proven to be observed.
    pub(super) observed_time: Duration,
}

impl SpokeSnapshot {
    /// This snapshot, or a lost one if its last contact is too old by `now`.
    ///
    /// The spoke's task does the same when its timer fires. Readers do not rely on that, so old data is never passed
    /// off as current, even if the task is late.
    pub fn as_of(self: Arc<Self>, now: Moment) -> Arc<Self> {
        if !self.connection.is_expired(now) {
            return self;
        }
        let mut lost = Self {
            control_planes: ControlPlaneReports::default(),
            ..Self::clone(&self)
        };
        lost.connection.expire(now);
        Arc::new(Self {
            state: lost.connection.state,
            error: lost.connection.error().cloned(),
            ..lost
        })
    }

    pub fn is_live(&self) -> bool {
        self.state == SpokeState::Live
    }

    /// Nothing is known of the operator of a spoke that is lost for another reason.
    pub fn operator(&self) -> Operator {
        let is_current = self.is_live()
            || self
                .error
                .as_ref()
                .is_some_and(|error| error.stage == Stage::Operator);
        let state = if is_current {
            self.operator.state
        } else {
            OperatorState::Unknown
        };
        Operator {
            state,
            ..self.operator.clone()
        }
    }

    pub fn counts(&self, kind: Kind) -> Option<Counts> {
        let counts = self.view.as_ref()?.counts.by_health[kind];
        Some(if self.is_live() {
            counts
        } else {
            counts.all_unknown()
        })
    }
}

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub now: Moment,
    pub stuck_after: StuckAfter,
    pub topology: Arc<Topology>,
    /// The open incidents. An object that fits several belongs to the first.
    pub incidents: Arc<[OpenIncident]>,
    /// The spokes that this shard holds, by name.
    pub spokes: Vec<Arc<SpokeSnapshot>>,
}

impl Snapshot {
    pub fn spoke(&self, name: &SpokeName) -> Option<&SpokeSnapshot> {
        Some(
            &self.spokes[self
                .spokes
                .binary_search_by(|spoke| spoke.name.cmp(name))
                .ok()?],
        )
    }

    /// Whether the first reading of a spoke's operator version is still to come. Through OCM there is none.
    pub fn is_operator_unread(&self, spoke: &SpokeSnapshot) -> bool {
        !spoke.is_operator_version_read
            && self.topology.known.get(&spoke.name) != Some(&Source::Ocm)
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
            held: self
                .spokes
                .iter()
                .map(|spoke| (spoke.name.clone(), claim(spoke)))
                .collect(),
        }
    }
}
