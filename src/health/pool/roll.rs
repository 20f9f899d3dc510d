//! A pool that replaces its nodes although nobody changed its spec, as when a new operator renders another configuration.

use std::time::Duration;

use crate::{
    health::{Verdict, VerdictState},
    model::{Condition, Object, Pool, Time},
};

/// The longest that the operator is expected to take from a change of the spec to the start of its roll.
const REACTION_TIME: Duration = Duration::from_mins(5);

/// The condition that says that its nodes are being replaced for anything but a new version.
pub fn roll_condition(object: &Object) -> Option<Condition<'_>> {
    let if_true = |type_| {
        object
            .conditions
            .get(type_)
            .filter(|condition| condition.truth() == Some(true))
    };
    if_true("UpdatingConfig")
        .or_else(|| if_true("UpdatingPlatformMachineTemplate"))
        .filter(|_| if_true("UpdatingVersion").is_none())
}

pub(super) fn track(
    state: &mut VerdictState,
    object: &Object,
    pool: &Pool,
    before: Option<(&Object, &Verdict)>,
    now: Time,
) {
    let earlier = before.and_then(|(before, _)| Some((before, before.pool()?.generation?)));
    if earlier.is_some_and(|(_, generation)| Some(generation) != pool.generation) {
        state.spec_changed = Some(now);
    }
    let is_original = pool.generation == Some(1);
    let changed = pool
        .spec_written
        .filter(|_| !is_original)
        .max(state.spec_changed);
    // If the roll began before the pool was first seen, only managedFields can tell when the spec changed.
    let saw_start = state.unrequested_roll.is_some()
        || earlier.is_some_and(|(before, _)| roll_condition(before).is_none());
    let is_known = is_original || saw_start || changed.is_some();
    let began = roll_condition(object)
        .map(|condition| condition.changed.or(state.unrequested_roll).unwrap_or(now));
    state.unrequested_roll = began.filter(|&began| {
        is_known && !state.filling && changed.is_none_or(|changed| changed + REACTION_TIME < began)
    });
}
