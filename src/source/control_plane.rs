//! Lists the control-plane namespaces of clusters that are not healthy.
//!
//! A watch would bring every pod of every healthy cluster too, which is nearly all that a spoke holds.

use std::{convert::Infallible, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use tokio::time::sleep;

use super::Direct;
use crate::{
    access::{self, Access},
    clock::now,
    health::control_plane::{self, Component, ControlPlane, Survey, WorkloadKind},
    k8s::{
        Collection, Endpoint, Follower, Timing,
        client::{Client, Stop},
        credentials::Credentials,
        list::ListPermit,
    },
    model::{Failure, Stage},
};

/// The pause after a namespace, which bounds the load on a spoke whose clusters all fail at once.
const URGENT_PAUSE: Duration = Duration::from_millis(250);
const ROUTINE_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

fn resources() -> impl Iterator<Item = (WorkloadKind, &'static Access)> {
    use WorkloadKind::*;
    [Deployment, StatefulSet, DaemonSet, CronJob, Pod, ControlPlaneComponent].into_iter().zip(access::CONTROL_PLANES)
}

impl Follower<Direct> {
    /// Runs beside [`Self::run`], with its credentials, until it is dropped. One namespace is read at a time.
    pub async fn read_control_planes(&self) -> Infallible {
        let Direct { spoke, credentials, .. } = &self.mirror;
        let mut failing = None;
        loop {
            let credentials = credentials.lock().clone();
            let next = |_: &_| spoke.with(|spoke, now| spoke.planes()?.next(self.timing.stale_after / 2, now));
            let Some((job, credentials)) = credentials.as_ref().and_then(next).zip(credentials) else {
                sleep(URGENT_PAUSE).await;
                continue;
            };
            // Boxed, so that a spoke with nothing to read does not carry its size.
            let found =
                Box::pin(read(&credentials, control_plane::namespace(&job.cluster), self.workers.turn().await)).await;
            if let Some(error) = found.error.as_ref().filter(|error| failing != Some(error.stage)) {
                let name = spoke.with(|spoke, now| spoke.snapshot(now).name);
                tracing::warn!(spoke = name.as_str(), stage = %error.stage, error = error.message, "cannot read control planes");
            }
            failing = found.error.as_ref().map(|error| error.stage);
            let pause = if job.routine || failing.is_some() { ROUTINE_PAUSE } else { URGENT_PAUSE };
            let asked = found.error.as_ref().and_then(|error| error.retry_after).unwrap_or_default();
            spoke.with(|spoke, _| spoke.planes().map(|planes| planes.report(job, found)));
            sleep(asked.clamp(pause, LONGEST_PAUSE)).await;
        }
    }
}

async fn read(credentials: &Credentials, namespace: String, mut turn: ListPermit) -> ControlPlane {
    let (checked_at, mut survey, mut gaps) = (now(), Survey::default(), Gaps::default());
    let reading = async {
        // The name came from the spoke, and is about to become part of a path.
        if !namespace.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')) {
            return Err(Failure::config("the cluster's namespace and name make no valid namespace"));
        }
        let client = Client::new(credentials)?;
        for (resource, access) in resources() {
            let collection = Collection::new(access, Some(namespace.clone()));
            let add = |json: &str| {
                if let Err(error) = survey.add(resource, json, checked_at) {
                    let message = format!("one of the {collection} cannot be read: {error}");
                    gaps.other.get_or_insert(Failure::new(Stage::Watch, client.quote(&message)));
                }
                Ok(())
            };
            let listed = client.list(&collection, &mut turn, add).await;
            gaps.note(resource, access, listed)?;
        }
        Ok(())
    };
    // The spoke's watches share this task, and must outlive a bug here.
    let panicked = |_| Err(Failure::new(Stage::Watch, "reading the control plane panicked; please report this"));
    let error =
        AssertUnwindSafe(reading).catch_unwind().await.unwrap_or_else(panicked).and_then(|()| gaps.verdict()).err();
    let found =
        if error.is_none() && survey.is_empty() { vec![Component::nothing_in(&namespace)] } else { survey.finish() };
    ControlPlane::new(namespace, checked_at, error, found)
}

/// Whether control planes could be read in any namespace.
pub async fn probe_control_planes(endpoint: Arc<Endpoint>, timing: Timing) -> Result<(), Failure> {
    let client = Client::new(&Credentials::load(endpoint).await?)?;
    let mut gaps = Gaps::default();
    for (resource, access) in resources() {
        gaps.note(resource, access, client.version(&Collection::new(access, None), timing.answer(None)).await)?;
    }
    gaps.verdict()
}

/// What could not be read, though the rest could.
#[derive(Default)]
struct Gaps {
    forbidden: Vec<String>,
    other: Option<Failure>,
}

impl Gaps {
    /// Fails if there is no point in asking for the next resource.
    fn note(&mut self, resource: WorkloadKind, access: &Access, listed: Result<String, Stop>) -> Result<(), Failure> {
        match listed {
            Ok(_) => {}
            Err(Stop::Expired) => {
                self.other = Some(Failure::new(Stage::Watch, format!("cannot list {access}: the list expired midway")));
            }
            Err(Stop::Failed(failure)) => match failure.stage {
                Stage::Access => self.forbidden.push(access.to_string()),
                // Older releases of HyperShift have no such CRD.
                Stage::Kinds if resource == WorkloadKind::ControlPlaneComponent => {}
                _ => return Err(failure),
            },
        }
        Ok(())
    }

    fn verdict(self) -> Result<(), Failure> {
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
