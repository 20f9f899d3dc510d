//! What an earlier process knew of a spoke.

use std::sync::Arc;

use crate::{
    health::{Catalogue, Underway, Verdict, VerdictState, Workers, judge},
    model::{Health, Object, Time},
};

#[derive(Debug, Default)]
pub struct LastKnown {
    pub last_contact: Option<Time>,
    pub objects: Vec<LastKnownObject>,
}

/// An object, and the parts of its verdict that depend on its past.
#[derive(Debug)]
pub struct LastKnownObject {
    pub object: Arc<Object>,
    pub health: Health,
    pub since: Time,
    pub underway: Option<Underway>,
    pub state: VerdictState,
}

impl LastKnownObject {
    /// A verdict that serves only as the previous one, for the next judgement.
    pub(super) fn verdict(&self, catalogue: &Catalogue, now: Time) -> Verdict {
        let Self {
            ref object,
            health,
            since,
            underway,
            ref state,
        } = *self;
        Verdict {
            health,
            since,
            underway,
            state: state.clone().into(),
            ..judge(object, None, Workers::Unknown.into(), catalogue, now)
        }
    }
}
