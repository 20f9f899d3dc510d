//! What was seen of an object earlier, under the same UID, and cannot be read from it now.

use super::Verdict;
use crate::model::{Condition, InternedString, Object, Time};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct VerdictState {
    pub served: bool,
    /// A pool lost nodes that it wants, and does not have them back yet.
    pub lost_nodes: bool,
    /// A pool was asked for more nodes, and does not have them yet.
    pub growing: bool,
    /// A pool is new, and has never had all its nodes.
    pub filling: bool,
    /// A cluster's pools were scaled to zero or deleted, and it is still connected to a node.
    pub emptying: bool,
    /// When its nodes were last seen to make progress, or a new change of them was asked for.
    pub progressed: Option<Time>,
    /// When a pool's spec was last seen to change.
    pub spec_changed: Option<Time>,
    /// Since when a pool replaces its nodes although its spec has not changed.
    pub unrequested_roll: Option<Time>,
    /// A pool's latest change of version. Its status keeps no history.
    pub pool_upgrade: Option<Box<PoolUpgrade>>,
    /// Since when the operator has not read the spec.
    pub unobserved_since: Option<Time>,
    /// The last renewal of a control-plane operator that has stopped.
    pub operator_stopped: Option<Time>,
    /// When each of these types turned abnormal. Their `lastTransitionTime` does not say so.
    pub abnormal_since: Box<[(InternedString, Time)]>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PoolUpgrade {
    pub previous_version: InternedString,
    /// `None` until it is seen under way.
    pub started: Option<Time>,
}

impl VerdictState {
    /// When the condition took on its present meaning.
    pub(super) fn began(&self, condition: Condition) -> Option<Time> {
        let remembered = self
            .abnormal_since
            .iter()
            .find(|(type_, _)| type_ == condition.type_);
        remembered.map(|&(_, since)| since).max(condition.changed)
    }

    /// Notes the conditions that may turn abnormal with no new `lastTransitionTime`: those that have none, and those
    /// whose reason alone changed, as from `AutoNodeNotConfigured` to `AutoNodeProgressing`.
    pub(super) fn note_transitions<'a>(
        &mut self,
        bad: impl Iterator<Item = Condition<'a>>,
        before: Option<(&Object, &Verdict)>,
        now: Time,
    ) {
        let was_harmless = |condition: Condition| {
            before.is_some_and(|(object, verdict)| {
                let mut abnormal = verdict
                    .findings
                    .iter()
                    .filter_map(|&(index, _)| object.conditions.get_index(index));
                let earlier = object.conditions.get(condition.type_);
                earlier.is_some_and(|earlier| {
                    earlier.changed == condition.changed && earlier.reason != condition.reason
                }) && abnormal.all(|other| other.type_ != condition.type_)
            })
        };
        let since = |condition: Condition| {
            let known = self
                .abnormal_since
                .iter()
                .find(|(type_, _)| type_ == condition.type_)
                .cloned();
            let is_new =
                was_harmless(condition) || (known.is_none() && condition.changed.is_none());
            if is_new {
                Some((condition.type_.clone(), now))
            } else {
                known
            }
        };
        self.abnormal_since = bad.filter_map(since).collect();
    }

    /// Keeps the time from which the spec has gone unread. Further edits do not move it.
    pub(super) fn note_generation(&mut self, object: &Object, before: Option<&Object>, now: Time) {
        let Some(spec) = &object.unobserved else {
            self.unobserved_since = None;
            return;
        };
        let earlier = before.and_then(|before| before.unobserved.as_ref());
        self.unobserved_since = match before {
            Some(_)
                if earlier.is_some_and(|earlier| {
                    earlier.observed_generation == spec.observed_generation
                }) =>
            {
                self.unobserved_since.or(Some(now))
            }
            Some(_) => Some(now),
            None if spec.observed_generation == 0 => object.created.or(Some(now)),
            // Without managedFields, the best evidence is the last time that the operator wrote anything.
            None => spec
                .written
                .or(object
                    .conditions
                    .iter()
                    .filter_map(|condition| condition.changed)
                    .max())
                .or(Some(now)),
        };
    }
}
