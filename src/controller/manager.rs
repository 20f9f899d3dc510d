//! Starts the task for a spoke, and passes on what the shard controller decides about it.

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use tokio::sync::watch;
use tracing::{Instrument, error_span};

use super::task::{Assignment, SpokeTask};
use crate::{
    clock,
    discovery::SpokeSpec,
    health::Catalogue,
    history::History,
    index::{SpokeIndex, SpokeSnapshot, StuckAfter, Visibility},
    k8s::{CredentialSource, ListSemaphore, PluginSemaphore, Timing},
    model::Source,
    source::{WatchScope, decode::Decoder, operators::OperatorReader},
    state::PublishedSpoke,
    supervise,
};

/// What all spokes are watched with.
pub struct SpokeManager {
    pub watch_scope: WatchScope,
    pub control_planes: bool,
    pub timing: Timing,
    pub operator_stale_after: Duration,
    pub stuck_after: StuckAfter,
    pub lists: ListSemaphore,
    pub plugins: PluginSemaphore,
    pub catalogue: Arc<Catalogue>,
    pub decoder: Arc<Decoder>,
    /// Without a history, as in `fleetwatch check`, changes are neither recorded nor logged.
    pub history: Option<Arc<History>>,
}

/// A spoke that this shard holds. Dropping the handle releases the spoke and ends its task.
pub struct SpokeHandle {
    pub published: PublishedSpoke,
    assignment: watch::Sender<Assignment>,
}

impl SpokeManager {
    pub fn start(self: &Arc<Self>, spec: &SpokeSpec) -> SpokeHandle {
        let index = self.new_index(spec);
        let published = Arc::new(ArcSwap::new(index.snapshot()));
        let (assignment, receiver) = watch::channel(Assignment {
            spec: spec.clone(),
            exporting: false,
        });
        let task = SpokeTask::new(self.clone(), index, published.clone(), receiver);
        let span = error_span!(parent: None, "spoke", spoke = spec.name.as_str());
        supervise::spawn("spoke", task.run().instrument(span));
        SpokeHandle {
            published,
            assignment,
        }
    }

    pub fn operator_reader(&self, credentials: CredentialSource) -> OperatorReader {
        OperatorReader {
            credentials,
            lists: self.lists.clone(),
            timing: self.timing,
            stale_after: self.operator_stale_after,
        }
    }

    pub(super) fn new_index(&self, spec: &SpokeSpec) -> SpokeIndex {
        let visibility = Visibility {
            selected: self.watch_scope.selector.is_some(),
            pools_unknown: spec.source == Source::Ocm,
        };
        SpokeIndex::new(
            spec.name.clone(),
            visibility,
            self.timing.stale_after,
            self.catalogue.clone(),
        )
        .with_stuck_after(self.stuck_after)
    }
}

impl SpokeHandle {
    pub fn snapshot(&self) -> Arc<SpokeSnapshot> {
        self.published.load_full().as_of(clock::moment())
    }

    pub fn set_spec(&self, spec: &SpokeSpec) {
        if self.assignment.borrow().spec != *spec {
            self.assignment
                .send_modify(|assignment| assignment.spec = spec.clone());
        }
    }

    pub fn set_exporting(&self, exporting: bool) {
        self.assignment.send_if_modified(|assignment| {
            std::mem::replace(&mut assignment.exporting, exporting) != exporting
        });
    }
}
