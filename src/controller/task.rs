//! The task that owns one spoke's index. It applies each event, and publishes a snapshot.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Duration,
};

use futures::{FutureExt, StreamExt, future::OptionFuture};
use tokio::sync::watch;

use super::{SpokeManager, log, upstream::Upstream};
use crate::{
    clock::{self, sleep_until},
    discovery::SpokeSpec,
    index::{OperatorReading, SpokeIndex},
    model::{Failure, Moment, Source, Stage},
    source::{
        SourceEvent,
        control_plane::{ControlPlaneOutcome, ControlPlaneReader},
    },
    state::PublishedSpoke,
};

/// How long to wait before watching again after a panic, or after the spoke has outgrown a limit.
const RESTART_DELAY: Duration = Duration::from_secs(5);

/// What the shard controller wants of a spoke.
#[derive(Clone)]
pub struct Assignment {
    pub spec: SpokeSpec,
    pub exporting: bool,
}

/// What wakes the task.
enum TaskInput {
    Assigned,
    Released,
    Source(SourceEvent),
    Operators(OperatorReading),
    ControlPlane(ControlPlaneOutcome),
    Timer,
}

pub struct SpokeTask {
    manager: Arc<SpokeManager>,
    index: SpokeIndex,
    published: PublishedSpoke,
    assignment: watch::Receiver<Assignment>,
    /// The definition in force.
    spec: SpokeSpec,
    upstream: Option<Upstream>,
    /// There is no upstream until then.
    restart_at: Option<Moment>,
}

impl SpokeTask {
    pub fn new(
        manager: Arc<SpokeManager>,
        index: SpokeIndex,
        published: PublishedSpoke,
        mut assignment: watch::Receiver<Assignment>,
    ) -> Self {
        let spec = SpokeSpec {
            route: None,
            error: None,
            stale_reason: None,
            ..assignment.borrow().spec.clone()
        };
        assignment.mark_changed();
        Self {
            manager,
            index,
            published,
            assignment,
            spec,
            upstream: None,
            restart_at: None,
        }
    }

    /// One spoke's bug must not touch another's, so a panic restarts this spoke alone.
    pub async fn run(mut self) {
        let first_run = async {
            self.restore().await;
            self.run_until_released().await;
        };
        let mut outcome = AssertUnwindSafe(first_run).catch_unwind().await;
        while outcome.is_err() {
            self.recover(clock::moment());
            outcome = AssertUnwindSafe(self.run_until_released())
                .catch_unwind()
                .await;
        }
    }

    async fn restore(&mut self) {
        if let Some(history) = &self.manager.history
            && let Some(last_known) = history.last_known(&self.spec.name).await
        {
            self.index.restore(last_known, clock::moment());
        }
    }

    /// Replaces the index, which a panic may have left half updated. The last snapshot is whole, and is what readers
    /// and the history have seen. If that panics too, no objects are shown until the next list.
    fn recover(&mut self, now: Moment) {
        let recovered = catch_unwind(AssertUnwindSafe(|| {
            let mut index = self.manager.new_index(&self.spec);
            index.recover(&self.published.load(), now);
            index
        }));
        self.index = recovered.unwrap_or_else(|_| self.manager.new_index(&self.spec));
        self.index
            .set_exporting(self.assignment.borrow().exporting, now);
        let message = "the watch task panicked and is being restarted; please report this";
        self.restart(Failure::new(Stage::Watch, message).fatal(), now);
        self.index.set_misconfigured(self.spec.error.clone());
        self.index.force_lost(self.spec.lost_reason(), now);
        self.publish();
    }

    async fn run_until_released(&mut self) {
        loop {
            let input = self.wait().await;
            let now = clock::moment();
            self.index.expire(now);
            match input {
                TaskInput::Assigned => self.reconcile(now),
                TaskInput::Released => {
                    self.index.release(now);
                    return self.publish();
                }
                TaskInput::Source(event) => {
                    if !matches!(event, SourceEvent::Changed { .. }) {
                        self.index.credential_expiry = self
                            .upstream
                            .as_ref()
                            .and_then(|upstream| upstream.credentials.latest()?.expiry);
                    }
                    if let Err(failure) = event.apply_to(&mut self.index, now) {
                        self.restart(failure, now);
                    }
                }
                TaskInput::Operators(reading) => self.index.observe_operators(reading, now),
                TaskInput::ControlPlane(outcome) => {
                    if let Some(reader) = control_plane_reader(&mut self.upstream) {
                        reader.report(outcome, &mut self.index, now);
                    }
                }
                TaskInput::Timer => {
                    if self
                        .restart_at
                        .take_if(|at| at.instant <= now.instant)
                        .is_some()
                    {
                        self.reconcile(now);
                    }
                }
            }
            self.index.recheck(now);
            if let Some(upstream) = &mut self.upstream {
                self.index.reads_control_planes = upstream.control_planes.is_some();
                let is_watching = self.index.is_watching();
                upstream.watching.send_if_modified(|watching| {
                    std::mem::replace(watching, is_watching) != is_watching
                });
            }
            if let Some(reader) = control_plane_reader(&mut self.upstream) {
                reader.schedule(&mut self.index, now);
            }
            self.publish();
        }
    }

    async fn wait(&mut self) -> TaskInput {
        let timers = [
            self.restart_at.map(|at| at.instant),
            self.index.expires_at(),
            self.index.recheck_at(clock::moment()),
        ];
        let timer = timers.into_iter().flatten().min();
        let upstream = OptionFuture::from(self.upstream.as_mut().map(next_input));
        tokio::select! {
            changed = self.assignment.changed() => match changed {
                Ok(()) => TaskInput::Assigned,
                Err(_) => TaskInput::Released,
            },
            Some(input) = upstream => input,
            () = sleep_until(timer) => TaskInput::Timer,
        }
    }

    /// Brings the index and the upstream in line with the assignment. The objects stay until a list replaces them.
    fn reconcile(&mut self, now: Moment) {
        let Assignment {
            mut spec,
            exporting,
        } = self.assignment.borrow_and_update().clone();
        if (spec.source == Source::Ocm) != (self.spec.source == Source::Ocm) {
            // Objects from OCM feedback and from a direct watch share neither visibility nor UIDs.
            self.index.release(now);
            self.publish();
            self.index = self.manager.new_index(&spec);
            self.spec.error = None;
            self.spec.stale_reason = None;
        }
        self.index.set_exporting(exporting, now);
        if let Err(error) = self.connect(&spec) {
            spec.route = None;
            spec.error = Some(error);
        }
        if (&spec.error, spec.lost_reason()) != (&self.spec.error, self.spec.lost_reason()) {
            self.index.set_misconfigured(spec.error.clone());
            self.index.force_lost(spec.lost_reason(), now);
            if let Some(error) = spec.error.as_ref().filter(|_| spec.route.is_some()) {
                tracing::warn!(stage = %error.stage, error = error.message, "the spoke's definition is invalid; keeping the previous one");
            }
        }
        self.spec = spec;
    }

    fn connect(&mut self, spec: &SpokeSpec) -> Result<(), Failure> {
        let route = spec.route.as_ref().filter(|_| self.restart_at.is_none());
        self.upstream
            .take_if(|upstream| !route.is_some_and(|route| upstream.try_update(route)));
        if self.upstream.is_none()
            && let Some(route) = route
        {
            self.upstream = Some(Upstream::connect(&self.manager, &spec.name, route)?);
        }
        Ok(())
    }

    fn restart(&mut self, failure: Failure, now: Moment) {
        self.index.fail(failure, now);
        self.upstream = None;
        self.restart_at = Some(now + RESTART_DELAY);
    }

    /// The history gets the changes first, so that a reader who sees a change also finds its event.
    fn publish(&mut self) {
        let changes = self.index.take_changes();
        let snapshot = self.index.snapshot();
        if let Some(history) = &self.manager.history
            && !changes.is_empty()
        {
            for change in &changes {
                log::change(change);
            }
            history.observe(changes);
        }
        self.published.store(snapshot);
    }
}

/// Cancel safe.
async fn next_input(upstream: &mut Upstream) -> TaskInput {
    let control_planes = upstream
        .control_planes
        .as_mut()
        .map(ControlPlaneReader::finished);
    tokio::select! {
        Some(event) = upstream.events.next() => TaskInput::Source(event),
        Some(reading) = upstream.operators.next() => TaskInput::Operators(reading),
        Some(outcome) = OptionFuture::from(control_planes) => TaskInput::ControlPlane(outcome),
        else => std::future::pending().await,
    }
}

fn control_plane_reader(upstream: &mut Option<Upstream>) -> Option<&mut ControlPlaneReader> {
    upstream.as_mut()?.control_planes.as_mut()
}

#[cfg(test)]
mod tests;
