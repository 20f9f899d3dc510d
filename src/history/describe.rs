//! The events that a change amounts to.

use std::cmp::Reverse;

use super::{ChangeKind, Event};
use crate::{
    index::Entry,
    model::{Condition, Connection, InternedString, Object, SpokeName, SpokeState, Time},
};

/// Conditions come first, in the order in which they changed, and then the health that follows from them.
pub fn object(
    spoke: &SpokeName,
    time: Time,
    before: Option<&Entry>,
    after: Option<&Entry>,
) -> Vec<Event> {
    let about = |entry: &Entry, change| Event {
        kind: Some(entry.object.kind()),
        namespace: Some(entry.object.key.namespace.clone()),
        name: Some(entry.object.key.name.clone()),
        ..Event::new(change, time, Some(spoke.clone()))
    };
    let (before, after) = match (before, after) {
        (Some(before), Some(after)) => (before, after),
        (None, Some(after)) => return vec![about(after, ChangeKind::Created)],
        (Some(before), None) => return vec![about(before, ChangeKind::Deleted)],
        (None, None) => return Vec::new(),
    };
    let condition = |(old, new): (Option<Condition>, Option<Condition>)| Event {
        type_: new.or(old).map(|either| either.type_.clone()),
        from: old.map(|old| old.status.clone()),
        to: new.map(|new| new.status.clone()),
        reason: new.map(|new| new.reason.clone()),
        message: new.map(|new| new.message.clone()),
        last_transition_time: new.and_then(|new| new.changed),
        ..about(after, ChangeKind::Condition)
    };
    let mut events: Vec<_> = changed_conditions(&before.object, &after.object)
        .map(condition)
        .collect();
    events.sort_by_cached_key(|event| {
        let depth = [before, after]
            .map(|entry| cause_depth(entry, event.type_.as_ref()))
            .into_iter()
            .max();
        (
            event.last_transition_time.is_none(),
            event.last_transition_time,
            Reverse(depth),
        )
    });
    if before.verdict.health != after.verdict.health {
        let cause = after.verdict.cause.as_ref().map(|blame| &blame.cause);
        events.push(Event {
            type_: cause.map(|cause| cause.type_.clone()),
            from: Some(before.verdict.health.as_str().into()),
            to: Some(after.verdict.health.as_str().into()),
            reason: cause.map(|cause| cause.reason.clone()),
            message: cause.map(|cause| cause.message.clone()),
            ..about(after, ChangeKind::Health)
        });
    }
    events
}

/// Higher for a root cause than for its symptoms, and 0 for a condition that is normal.
///
/// `lastTransitionTime` has only whole seconds, so this orders the conditions that changed within one.
fn cause_depth(entry: &Entry, type_: Option<&InternedString>) -> usize {
    let has_type = |&(at, _): &(usize, _)| {
        entry
            .object
            .conditions
            .get_index(at)
            .map(|condition| condition.type_)
            == type_
    };
    entry
        .verdict
        .findings
        .iter()
        .rev()
        .position(has_type)
        .map_or(0, |from_last| from_last + 1)
}

/// The conditions whose status or reason differs, or that only one side has. None if either side is unreadable.
fn changed_conditions<'a>(
    before: &'a Object,
    after: &'a Object,
) -> impl Iterator<Item = (Option<Condition<'a>>, Option<Condition<'a>>)> {
    let readable = before.unreadable.is_none() && after.unreadable.is_none();
    let present = after
        .conditions
        .beside(&before.conditions)
        .filter_map(|(new, old)| {
            old.is_none_or(|old| (old.status, old.reason) != (new.status, new.reason))
                .then_some((old, Some(new)))
        });
    let removed = before
        .conditions
        .beside(&after.conditions)
        .filter(|(_, new)| new.is_none());
    present
        .chain(removed.map(|(old, _)| (Some(old), None)))
        .filter(move |_| readable)
}

pub fn connection(
    spoke: &SpokeName,
    time: Time,
    from: SpokeState,
    connection: &Connection,
) -> Event {
    Event {
        from: Some(from.as_str().into()),
        to: Some(connection.state.as_str().into()),
        reason: connection.error().map(|error| error.stage.as_str().into()),
        message: connection
            .error()
            .map(|error| error.message.as_str().into()),
        ..Event::new(ChangeKind::Spoke, time, Some(spoke.clone()))
    }
}
