//! Judges one object's part in a rollout.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Entry, ViewContext};
use crate::{
    health::upgrade::{self, UpgradeProgress},
    model::{
        AttributeKey, Condition, Health, IncidentCause, InternedString, Key, Operation,
        RolloutKind, SpokeName, Time, UpgradeFailure, UpgradeState,
    },
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Upgrade {
    pub spoke: SpokeName,
    pub key: Key,
    pub state: UpgradeState,
    /// Why and since when it has failed.
    pub failure: Option<(UpgradeFailure, Time)>,
    pub started: Option<Time>,
    pub completed: Option<Time>,
    pub health: Health,
    pub paused: bool,
    /// The refusal or the newer fault.
    pub cause: Option<IncidentCause>,
    /// The open incident that it is a member of by that cause.
    pub incident: Option<InternedString>,
}

/// An [`Upgrade`] without its names, which most objects are counted without.
pub(super) struct Outcome<'a> {
    pub progress: UpgradeProgress<'a>,
    pub state: UpgradeState,
    pub failure: Option<(UpgradeFailure, Time)>,
    pub cause: Option<IncidentCause>,
    pub incident: Option<&'a InternedString>,
}

impl<'a> ViewContext<'a> {
    /// `target` is the entry's value for the kind's attribute, or the version that this digest is known to be.
    pub(super) fn outcome(
        self,
        entry: &'a Entry,
        kind: RolloutKind,
        target: &InternedString,
        soak: Duration,
    ) -> Outcome<'a> {
        let Entry {
            object, verdict, ..
        } = entry;
        let progress = self.progress(entry, kind, target);
        let outcome = |state| Outcome {
            progress,
            state,
            failure: None,
            cause: None,
            incident: None,
        };
        if self.health(entry) == Health::Unknown {
            return outcome(UpgradeState::Unknown);
        }
        let root = entry.fault();
        let newer = root
            .and(progress.exposed_since)
            .and_then(|since| upgrade::newer_fault(object, verdict, since));
        let failure = match (
            progress.refusal,
            self.stuck_since(entry, kind, progress),
            newer,
        ) {
            (Some(refusal), ..) => (
                UpgradeFailure::Refused,
                refusal.changed.unwrap_or(verdict.since),
            ),
            (_, Some(stuck), _) => (
                UpgradeFailure::Stuck,
                newer.map_or(stuck, |newer| newer.began.min(stuck)),
            ),
            (.., Some(newer)) => (UpgradeFailure::Fault, newer.began),
            _ => {
                return outcome(match progress.completed {
                    None => UpgradeState::InProgress,
                    Some(completed) if self.now.since(completed) < soak => UpgradeState::Soaking,
                    Some(_) => UpgradeState::Done,
                });
            }
        };

        // Membership goes by root cause. Ignore the incident if the new fault is not the root cause.
        let hidden = progress
            .refusal
            .or(newer.and_then(|newer| newer.behind_cause))
            .filter(|condition| root.is_none_or(|root| root.cause.type_ != *condition.type_));
        let root =
            root.filter(|_| hidden.is_none() && (progress.refusal.is_some() || newer.is_some()));
        let is_root_newer =
            root.is_some() || newer.is_some_and(|newer| newer.behind_cause.is_none());
        let incident = self.open_incident(entry).filter(|_| is_root_newer);
        let cause = root
            .map(|root| root.incident_cause(object.kind()))
            .or(hidden.map(|condition| plain_cause(entry, condition)));

        let key = AttributeKey::from(kind.attribute());
        let is_own = |(suspect, value): &(_, InternedString)| {
            *suspect == key && *value == self.value(entry, &key)
        };
        let (state, failure) = match incident {
            Some(incident) if !incident.suspects.iter().any(is_own) => {
                (UpgradeState::Inconclusive, None)
            }
            _ => (UpgradeState::Failed, Some(failure)),
        };
        Outcome {
            progress,
            state,
            failure,
            cause,
            incident: incident.map(|incident| &incident.id),
        }
    }

    fn progress(
        self,
        entry: &'a Entry,
        kind: RolloutKind,
        target: &InternedString,
    ) -> UpgradeProgress<'a> {
        if kind != RolloutKind::Operator {
            return upgrade::progress(&entry.object, &entry.verdict, target);
        }
        let since = self
            .spoke
            .operator
            .version
            .as_ref()
            .map(|version| version.since);
        UpgradeProgress {
            started: since,
            completed: since,
            exposed_since: since,
            previous_version: None,
            refusal: None,
        }
    }

    /// For an operator, any install or upgrade counts that began under it.
    fn stuck_since(
        self,
        entry: &Entry,
        kind: RolloutKind,
        progress: UpgradeProgress,
    ) -> Option<Time> {
        let underway = entry.verdict.underway;
        let (operation, since) = match (kind, progress.completed) {
            (RolloutKind::Operator, _) => underway
                .filter(|underway| underway.timed && Some(underway.since) >= progress.started)
                .map(|underway| (underway.operation, underway.since))?,
            (_, Some(_)) => return None,
            (_, None) => {
                let began = if entry.object.pool().is_some() {
                    progress.exposed_since
                } else {
                    progress.started
                };
                let since = began.max(underway.map(|underway| underway.since));
                (
                    underway.map_or(Operation::Upgrade, |underway| underway.operation),
                    since?,
                )
            }
        };
        entry
            .stuck_at(operation, since, self.stuck_after)
            .filter(|&at| at <= self.now)
    }
}

impl Outcome<'_> {
    pub fn named(&self, context: ViewContext, entry: &Entry) -> Upgrade {
        Upgrade {
            spoke: context.spoke.name.clone(),
            key: entry.object.key.clone(),
            state: self.state,
            failure: self.failure,
            started: self.progress.started,
            completed: self.progress.completed,
            health: context.health(entry),
            paused: entry.verdict.paused,
            cause: self.cause.clone(),
            incident: self.incident.cloned(),
        }
    }
}

/// Only the root cause has a code and an owner.
fn plain_cause(entry: &Entry, condition: Condition) -> IncidentCause {
    let reason = condition.reasons().next().unwrap_or_default().into();
    IncidentCause {
        kind: entry.object.kind(),
        type_: condition.type_.clone(),
        reason,
        code: None,
        owner: None,
    }
}
