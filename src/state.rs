//! The daemon's shared state: the pure [`index`](crate::index) types behind locks, with a clock.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::{Mutex, RwLock};

use crate::{
    clock::now,
    index::{Change, Snapshot, SpokeIndex, StuckAfter, Topology},
    model::{SpokeName, Time},
};

/// Hears of a spoke's changes in order, under its lock, so it must be quick.
pub type Observer = Arc<dyn Fn(Vec<Change>) + Send + Sync>;

/// One spoke. Each has its own lock, so that one's trouble never touches another.
#[derive(Clone)]
pub struct SharedSpoke {
    spoke: Arc<Mutex<SpokeIndex>>,
    observer: Observer,
}

impl SharedSpoke {
    pub fn new(spoke: SpokeIndex, observer: Observer) -> Self {
        Self { spoke: Arc::new(Mutex::new(spoke)), observer }
    }

    pub fn with<T>(&self, act: impl FnOnce(&mut SpokeIndex, Time) -> T) -> T {
        let mut spoke = self.spoke.lock();
        let now = now();
        spoke.expire(now);
        let result = act(&mut spoke, now);
        let changes = spoke.take_changes();
        if !changes.is_empty() {
            (self.observer)(changes);
        }
        result
    }
}

type Held = Arc<BTreeMap<SpokeName, SharedSpoke>>;

pub struct SharedState {
    current: RwLock<(Arc<Topology>, Held)>,
    stuck_after: StuckAfter,
}

impl SharedState {
    pub fn new(topology: Topology, stuck_after: StuckAfter) -> Self {
        Self { current: RwLock::new((Arc::new(topology), Held::default())), stuck_after }
    }

    pub fn topology(&self) -> Arc<Topology> {
        self.current.read().0.clone()
    }

    pub fn publish(&self, topology: Topology, held: BTreeMap<SpokeName, SharedSpoke>) {
        *self.current.write() = (Arc::new(topology), Arc::new(held));
    }

    pub fn snapshot(&self) -> Snapshot {
        let (topology, held) = self.current.read().clone();
        let spokes = held.values().map(|spoke| spoke.with(SpokeIndex::snapshot)).collect();
        Snapshot { now: now(), stuck_after: self.stuck_after, topology, spokes }
    }
}
