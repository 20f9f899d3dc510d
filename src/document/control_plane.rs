//! A cluster's failing workloads.

use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::FailureDoc;
use crate::{
    health::control_plane::{Component, ControlPlane, FailingPod, PodProblem},
    model::{InternedString, Time},
};

/// What was found in a cluster's control-plane namespace.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = ControlPlane)]
pub struct ControlPlaneDoc {
    pub namespace: String,
    pub checked_at: Time,
    /// Why `components` may be incomplete.
    pub error: Option<FailureDoc>,
    /// Only the components that are failing or rolling out, worst first.
    pub components: Vec<ComponentDoc>,
}

/// A workload, a ControlPlaneComponent, or whatever else owns a failing pod.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = ControlPlaneComponent)]
pub struct ComponentDoc {
    /// `Pod` for a pod that has no owner.
    pub kind: InternedString,
    pub name: InternedString,
    pub available: bool,
    pub progressing: bool,
    pub degraded: bool,
    pub reason: InternedString,
    pub message: InternedString,
    /// Desired pods. Null for a kind that has no fixed number.
    pub replicas: Option<u32>,
    pub ready_replicas: Option<u32>,
    pub pods: Vec<FailingPodDoc>,
}

/// One problem of one pod.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = FailingPod)]
pub struct FailingPodDoc {
    pub name: InternedString,
    /// Null if the problem is the whole pod's.
    pub container: Option<InternedString>,
    /// Null if it has not been scheduled.
    pub node: Option<InternedString>,
    pub image: Option<InternedString>,
    #[serde(deserialize_with = "known_problem")]
    pub problem: PodProblem,
    pub reason: InternedString,
    pub message: InternedString,
    pub restarts: u32,
}

/// A problem that only a peer of a later release knows reads as `notReady`.
fn known_problem<'de, D: Deserializer<'de>>(field: D) -> Result<PodProblem, D::Error> {
    Ok(String::deserialize(field)?
        .parse()
        .unwrap_or(PodProblem::NotReady))
}

impl From<&ControlPlane> for ControlPlaneDoc {
    fn from(
        ControlPlane {
            namespace,
            checked_at,
            error,
            components,
        }: &ControlPlane,
    ) -> Self {
        Self {
            namespace: namespace.clone(),
            checked_at: *checked_at,
            error: error.as_ref().map(FailureDoc::from),
            components: components.iter().cloned().map(ComponentDoc::from).collect(),
        }
    }
}

impl From<Component> for ComponentDoc {
    fn from(component: Component) -> Self {
        let Component {
            kind,
            name,
            available,
            progressing,
            degraded,
            reason,
            message,
            replicas,
            ready_replicas,
            pods,
        } = component;
        let pods = pods.into_iter().map(FailingPodDoc::from).collect();
        Self {
            kind,
            name,
            available,
            progressing,
            degraded,
            reason,
            message,
            replicas,
            ready_replicas,
            pods,
        }
    }
}

impl From<FailingPod> for FailingPodDoc {
    fn from(
        FailingPod {
            name,
            container,
            node,
            image,
            problem,
            reason,
            message,
            restarts,
        }: FailingPod,
    ) -> Self {
        Self {
            name,
            container,
            node,
            image,
            problem,
            reason,
            message,
            restarts,
        }
    }
}
