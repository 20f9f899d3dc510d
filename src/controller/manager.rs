//! Starts and stops the task that watches one spoke.

use std::sync::Arc;

use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    access,
    clock::now,
    discovery::{Route, SpokeSpec},
    health::Catalogue,
    history::History,
    index::{SpokeIndex, Visibility},
    k8s::{Collection, Follower, ListSemaphore, Timing},
    model::{Failure, Source},
    source::{Direct, Feedback, WatchScope, decode::Decoder},
    state::{Observer, SharedSpoke},
};

/// What all spokes are watched with.
pub struct SpokeManager {
    pub watch_scope: WatchScope,
    pub control_planes: bool,
    pub timing: Timing,
    pub workers: ListSemaphore,
    pub catalogue: Arc<Catalogue>,
    pub decoder: Arc<Decoder>,
    pub observer: Observer,
    /// Where to find what was known of a spoke before a restart.
    pub history: Option<Arc<History>>,
}

/// A spoke that is being watched, until this is dropped.
pub struct SpokeHandle {
    pub spoke: SharedSpoke,
    spec: SpokeSpec,
    task: Option<AbortOnDropHandle<()>>,
}

impl SpokeManager {
    pub fn start(&self, spec: &SpokeSpec) -> SpokeHandle {
        let scope =
            Visibility { selected: self.watch_scope.selector.is_some(), pools_unknown: spec.source == Source::Ocm };
        let mut spoke = SpokeIndex::new(spec.name.clone(), scope, self.timing.stale_after, self.catalogue.clone());
        if let Some(last_known) = self.history.as_ref().and_then(|history| history.recall(&spec.name)) {
            spoke.restore(last_known, now());
        }
        let undefined = SpokeSpec { route: None, fault: None, doubt: None, ..spec.clone() };
        let mut watched =
            SpokeHandle { spoke: SharedSpoke::new(spoke, self.observer.clone()), spec: undefined, task: None };
        self.update(&mut watched, spec);
        watched
    }

    /// Follows a change of definition. The view stays, and is listed again only if the route has changed.
    pub fn update(&self, watched: &mut SpokeHandle, spec: &SpokeSpec) {
        if (spec.source == Source::Ocm) != (watched.spec.source == Source::Ocm) {
            // A view from feedback and a direct one share neither scope nor UIDs.
            watched.spoke.with(SpokeIndex::release);
            *watched = self.start(spec);
            return;
        }
        let mut spec = spec.clone();
        if spec.route != watched.spec.route {
            watched.task = None;
            watched.spoke.with(|spoke, _| spoke.reroute());
            match spec.route.as_ref().map(|route| self.spawn(&spec, route, watched.spoke.clone())).transpose() {
                Ok(task) => watched.task = task,
                Err(fault) => (spec.route, spec.fault) = (None, Some(fault)),
            }
        }
        if (&spec.fault, spec.bar()) != (&watched.spec.fault, watched.spec.bar()) {
            watched.spoke.with(|spoke, now| {
                spoke.set_misconfigured(spec.fault.clone());
                spoke.bar(spec.bar(), now);
            });
            if let Some(fault) = spec.fault.as_ref().filter(|_| spec.route.is_some()) {
                let (spoke, error) = (spec.name.as_str(), fault.message.as_str());
                tracing::warn!(spoke, stage = %fault.stage, error, "spoke is still watched as it was defined before");
            }
        }
        watched.spec = spec;
    }

    fn spawn(&self, spec: &SpokeSpec, route: &Route, spoke: SharedSpoke) -> Result<AbortOnDropHandle<()>, Failure> {
        let decoder = self.decoder.clone();
        let task = match route {
            Route::Direct { endpoint, namespaces } => {
                let collections = self.watch_scope.within(namespaces)?.collections();
                let follower = self.follower(Direct { spoke, decoder, credentials: Default::default() }, collections);
                let (_, endpoints) = watch::channel(endpoint.clone());
                let control_planes = self.control_planes;
                tokio::spawn(async move {
                    tokio::select! {
                        never = follower.run(endpoints) => match never {},
                        never = follower.read_control_planes(), if control_planes => match never {},
                    }
                })
            }
            Route::Feedback { hub } => {
                let works = Collection::new(&access::MANIFEST_WORKS, Some(spec.name.to_string()));
                let follower = self.follower(Feedback::new(spoke, decoder, &self.watch_scope)?, vec![works]);
                let hub = hub.clone();
                tokio::spawn(async move { match follower.run(hub).await {} })
            }
        };
        Ok(AbortOnDropHandle::new(task))
    }

    fn follower<M>(&self, mirror: M, collections: Vec<Collection>) -> Follower<M> {
        Follower { mirror, collections, timing: self.timing, workers: self.workers.clone() }
    }
}
