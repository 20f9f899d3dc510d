//! Lists the control-plane namespaces of clusters that are not healthy.
//!
//! A watch would bring every pod of every healthy cluster too, which is nearly all that a spoke holds.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use tokio::time::sleep;

use crate::{
    access, clock,
    health::control_plane::{self, Component, ControlPlane, ControlPlaneReading, WorkloadKind},
    index::{ControlPlaneJob, SpokeIndex},
    k8s::{ApiResource, Client, Collection, CredentialSource, ListSemaphore, RequestError, Timing},
    model::{Failure, Moment, Stage},
};

/// The pause after a namespace, which bounds the load on a spoke whose clusters all fail at once.
const URGENT_PAUSE: Duration = Duration::from_millis(250);
const ROUTINE_PAUSE: Duration = Duration::from_secs(1);
const MAX_PAUSE: Duration = Duration::from_secs(60);

fn resources() -> impl Iterator<Item = (WorkloadKind, &'static ApiResource)> {
    use WorkloadKind::*;
    [
        Deployment,
        StatefulSet,
        DaemonSet,
        CronJob,
        Pod,
        ControlPlaneComponent,
    ]
    .into_iter()
    .zip(access::CONTROL_PLANES)
}

/// A job and what it found, or `None` for the end of a pause.
pub type ControlPlaneOutcome = Option<(ControlPlaneJob, ControlPlane)>;

/// Reads one spoke's control planes, one namespace at a time. The spoke's task drives it.
pub struct ControlPlaneReader {
    credentials: CredentialSource,
    lists: ListSemaphore,
    timing: Timing,
    /// A read or a pause.
    running: Option<BoxFuture<'static, ControlPlaneOutcome>>,
    /// The stage at which the last read failed.
    failing: Option<Stage>,
}

impl ControlPlaneReader {
    pub fn new(credentials: CredentialSource, lists: ListSemaphore, timing: Timing) -> Self {
        Self {
            credentials,
            lists,
            timing,
            running: None,
            failing: None,
        }
    }

    /// Starts the most urgent read, unless a read or a pause is running.
    pub fn schedule(&mut self, index: &mut SpokeIndex, now: Moment) {
        let Some(planes) = index
            .control_planes()
            .filter(|planes| self.running.is_none() && !planes.is_all_healthy())
        else {
            return;
        };
        let Some(job) = planes.next_job(self.timing.stale_after / 2, now) else {
            return self.pause(URGENT_PAUSE);
        };
        let credentials = self.credentials.clone();
        let lists = self.lists.clone();
        let timing = self.timing;
        self.running = Some(Box::pin(async move {
            let found = read(
                credentials,
                &lists,
                timing,
                control_plane::namespace(&job.cluster),
            )
            .await;
            Some((job, found))
        }));
    }

    /// Ends with the running read or pause. Cancel safe.
    pub async fn finished(&mut self) -> ControlPlaneOutcome {
        let Some(running) = &mut self.running else {
            return std::future::pending().await;
        };
        let outcome = running.await;
        self.running = None;
        outcome
    }

    pub fn report(&mut self, outcome: ControlPlaneOutcome, index: &mut SpokeIndex, now: Moment) {
        let Some((job, found)) = outcome else { return };
        if let Some(error) = found
            .error
            .as_ref()
            .filter(|error| self.failing != Some(error.stage))
        {
            tracing::warn!(stage = %error.stage, error = error.message, "cannot read control planes");
        }
        self.failing = found.error.as_ref().map(|error| error.stage);
        let pause = if job.routine || self.failing.is_some() {
            ROUTINE_PAUSE
        } else {
            URGENT_PAUSE
        };
        let retry_after = found
            .error
            .as_ref()
            .and_then(|error| error.retry_after)
            .unwrap_or_default();
        self.pause(retry_after.clamp(pause, MAX_PAUSE));
        if let Some(planes) = index.control_planes() {
            planes.report(job, found, now);
        }
    }

    fn pause(&mut self, length: Duration) {
        self.running = Some(sleep(length).map(|()| None).boxed());
    }
}

#[tracing::instrument(name = "control_plane", skip_all)]
async fn read(
    mut credentials: CredentialSource,
    lists: &ListSemaphore,
    timing: Timing,
    namespace: String,
) -> ControlPlane {
    let checked_at = clock::now();
    let mut reading = ControlPlaneReading::default();
    let mut unread = Unread::default();
    let listing = async {
        // The name came from the spoke, and is about to become part of a path.
        if !namespace
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        {
            return Err(Failure::config(
                "the cluster's namespace and name make no valid namespace",
            ));
        }
        let client = Client::new(credentials.current().await?);
        for (kind, resource) in resources() {
            let collection = Collection::new(resource, Some(namespace.clone()));
            let add = |json: &str| {
                if let Err(error) = reading.add(kind, json, checked_at) {
                    let message = format!("one of the {collection} cannot be read: {error}");
                    unread
                        .other
                        .get_or_insert(Failure::new(Stage::Watch, client.quote(&message)));
                }
                Ok(())
            };
            let listed = client.list(&collection, lists, timing, add).await;
            unread.note(kind, resource, listed.err())?;
        }
        Ok(())
    };
    // The spoke's watches share this task, and must outlive a bug here.
    let panicked = |_| {
        Err(Failure::new(
            Stage::Watch,
            "reading the control plane panicked; please report this",
        ))
    };
    let outcome = AssertUnwindSafe(listing)
        .catch_unwind()
        .await
        .unwrap_or_else(panicked);
    let error = outcome.and_then(|()| unread.into_result()).err();
    let found = if error.is_none() && reading.is_empty() {
        vec![Component::nothing_in(&namespace)]
    } else {
        reading.finish()
    };
    ControlPlane::new(namespace, checked_at, error, found)
}

/// Whether control planes could be read in any namespace.
pub async fn probe(mut credentials: CredentialSource, timing: Timing) -> Result<(), Failure> {
    let client = Client::new(credentials.current().await?);
    let mut unread = Unread::default();
    for (kind, resource) in resources() {
        unread.note(
            kind,
            resource,
            client
                .resource_version(&Collection::new(resource, None), timing)
                .await
                .err(),
        )?;
    }
    unread.into_result()
}

/// What could not be read, though the rest could.
#[derive(Default)]
struct Unread {
    forbidden: Vec<String>,
    other: Option<Failure>,
}

impl Unread {
    /// Fails if there is no point in asking for the next resource.
    fn note(
        &mut self,
        kind: WorkloadKind,
        resource: &ApiResource,
        error: Option<RequestError>,
    ) -> Result<(), Failure> {
        match error {
            None => {}
            Some(RequestError::Expired) => {
                self.other = Some(Failure::new(
                    Stage::Watch,
                    format!("cannot list {resource}: the list expired midway"),
                ));
            }
            Some(RequestError::Failed(failure)) => match failure.stage {
                Stage::Access => self.forbidden.push(resource.to_string()),
                // Older releases of HyperShift have no such CRD.
                Stage::Kinds if kind == WorkloadKind::ControlPlaneComponent => {}
                _ => return Err(failure),
            },
        }
        Ok(())
    }

    fn into_result(self) -> Result<(), Failure> {
        if self.forbidden.is_empty() {
            return self.other.map_or(Ok(()), Err);
        }
        let message = format!(
            "cannot list {}: grant that verb (`fleetwatch bootstrap rbac --control-planes` prints the role)",
            self.forbidden.join(", ")
        );
        Err(Failure::new(Stage::Access, message))
    }
}
