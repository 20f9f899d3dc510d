//! Says which of a control plane's workloads are failing or rolling, and which pods are to blame. No I/O and no clock.

mod pod;
mod reading;
#[cfg(test)]
mod tests;
mod wire;
mod workload;

pub use reading::{ControlPlaneReading, WorkloadKind};

use crate::{
    limits,
    model::{Failure, InternedString, Key, Stage, Time, string_enum},
};

/// Where HyperShift runs a cluster's control plane.
pub fn namespace(cluster: &Key) -> String {
    format!("{}-{}", cluster.namespace, cluster.name.replace('.', "-"))
}

/// What was found in a cluster's control-plane namespace.
#[derive(Clone, Debug)]
pub struct ControlPlane {
    pub namespace: String,
    pub checked_at: Time,
    /// Why `components` may lack something.
    pub error: Option<Failure>,
    /// Only those that are failing or rolling, worst first.
    pub components: Vec<Component>,
}

impl ControlPlane {
    /// Keeps the worst of `components`, and says so if that is not all.
    pub fn new(
        namespace: String,
        checked_at: Time,
        error: Option<Failure>,
        mut components: Vec<Component>,
    ) -> Self {
        let found = components.len();
        let limit = limits::COMPONENTS;
        let cut = || {
            Failure::new(
                Stage::Watch,
                format!("only the worst {limit} of {found} components are shown"),
            )
        };
        components.truncate(limit);
        components.shrink_to_fit();
        Self {
            namespace,
            checked_at,
            error: error.or_else(|| (found > limit).then(cut)),
            components,
        }
    }
}

/// A workload, a ControlPlaneComponent, or whatever else owns a failing pod.
#[derive(Clone, Debug, Default)]
pub struct Component {
    /// `Pod` for a pod that has no owner.
    pub kind: InternedString,
    pub name: InternedString,
    pub available: bool,
    pub progressing: bool,
    pub degraded: bool,
    pub reason: InternedString,
    pub message: InternedString,
    /// Pods wanted. Null for a kind that keeps no set number.
    pub replicas: Option<u32>,
    pub ready_replicas: Option<u32>,
    pub pods: Vec<FailingPod>,
}

/// One problem of one pod.
#[derive(Clone, Debug)]
pub struct FailingPod {
    pub name: InternedString,
    /// Null if the problem is the whole pod's.
    pub container: Option<InternedString>,
    pub node: Option<InternedString>,
    /// That container's.
    pub image: Option<InternedString>,
    pub problem: PodProblem,
    pub reason: InternedString,
    pub message: InternedString,
    pub restarts: u32,
}

string_enum! {
    /// Why a pod does not serve. The most informative come first.
    PodProblem {
        OomKilled = "oomKilled",
        CrashLoop = "crashLoop",
        ImagePull = "imagePull",
        CannotStart = "cannotStart",
        Unschedulable = "unschedulable",
        Failed = "failed",
        NotReady = "notReady",
    }
}

fn truncate(message: &str) -> InternedString {
    let message = message.trim();
    match &message[..message.floor_char_boundary(limits::WORKLOAD_MESSAGE_BYTES)] {
        start if start.len() < message.len() => format!("{start}…").into(),
        whole => whole.into(),
    }
}
