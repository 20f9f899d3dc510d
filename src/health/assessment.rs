//! What [`cluster`](super::cluster) and [`pool`](super::pool) make of an object.

use super::{
    VerdictState,
    findings::{Findings, Subject},
};
use crate::model::{Cause, Operation, Owner, Time};

pub enum ServingState {
    NotYet,
    Unknown,
    Down,
    Up,
}

/// The types that an [`InferredCause`] can have.
pub const INFERRED_TYPES: [&str; 7] = [
    "Available",
    "ControlPlaneOperator",
    "NodePools",
    "ObservedGeneration",
    "Readable",
    "Replicas",
    "VersionHistory",
];

/// A fault or change that no condition states, such as a replica count.
pub struct InferredCause {
    pub cause: Cause,
    pub since: Option<Time>,
}

impl InferredCause {
    pub fn new(
        type_: &str,
        status: &str,
        reason: &str,
        message: &str,
        owner: Option<Owner>,
    ) -> Self {
        debug_assert!(
            INFERRED_TYPES.contains(&type_),
            "a filter would call {type_} misspelt"
        );
        let type_ = type_.into();
        let status = status.into();
        let reason = reason.into();
        let message = message.into();
        Self {
            cause: Cause {
                type_,
                status,
                reason,
                message,
                code: None,
                owner,
            },
            since: None,
        }
    }

    pub fn since(self, since: Option<Time>) -> Self {
        Self { since, ..self }
    }
}

pub struct Assessment<'a> {
    pub findings: Findings<'a>,
    pub service: ServingState,
    /// Why the conditions cannot be trusted. It is the cause, whatever they say.
    pub doubt: Option<InferredCause>,
    pub fault: Option<InferredCause>,
    pub change: Option<InferredCause>,
    pub change_began: Option<Time>,
    /// What is being rolled out on an object that serves.
    pub rolling_out: Option<Operation>,
    /// A cluster has no workers, and its version history can get no further without them.
    pub awaits_workers: bool,
    /// When the grace period of an inferred change ends.
    pub grace_end: Option<Time>,
    pub state: VerdictState,
}

impl Assessment<'_> {
    /// For an object whose conditions say nothing, for this reason.
    pub fn unknown(doubt: InferredCause, state: VerdictState) -> Self {
        Self {
            findings: Findings::default(),
            service: ServingState::Unknown,
            doubt: Some(doubt),
            fault: None,
            change: None,
            change_began: None,
            rolling_out: None,
            awaits_workers: false,
            grace_end: None,
            state,
        }
    }

    /// Reports a fault if the operator has not read the spec for a grace period. An operator can hang and still hold its Lease.
    pub fn check_generation(
        &mut self,
        Subject {
            object,
            catalogue,
            now,
        }: Subject,
    ) {
        const TYPE: &str = "ObservedGeneration";
        let Some(spec) = object
            .unobserved
            .as_ref()
            .filter(|_| object.deleted.is_none())
        else {
            return;
        };
        let Some(end) = catalogue.grace_end(object, TYPE, self.state.unobserved_since) else {
            return;
        };
        if now < end {
            self.grace_end = self.grace_end.into_iter().chain([end]).min();
            return;
        }
        let message = match spec.observed_generation {
            0 if object.pool().is_some() => "the HyperShift operator has never written a status for this pool; \
                check that spec.clusterName names a HostedCluster in its namespace, and then the operator's log"
                .to_owned(),
            0 => "the HyperShift operator has never written a status for this cluster; check its log".to_owned(),
            observed => format!(
                "the spec is at generation {}, and the HyperShift operator last read generation {observed}; check its log",
                spec.generation
            ),
        };
        let unread = InferredCause::new(
            TYPE,
            "False",
            "SpecNotObserved",
            &message,
            Some(Owner::Operator),
        );
        self.fault.get_or_insert(unread.since(Some(end)));
    }
}
