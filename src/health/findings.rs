//! Checks an object's conditions against the catalogue.

use std::cmp::Reverse;

use super::{
    Catalogue, VerdictState,
    rank::CauseRank,
    rule::{Role, Rule, Situation, WhileDeleting},
};
use crate::model::{Cause, Condition, InternedString, Object, Time, string_enum};

string_enum! {
    /// What a condition shows, if it shows anything. In rising order of concern.
    Finding {
        /// The catalogue lacks this type, so it is not known whether the status is good.
        Unlisted = "unlisted",
        Advice = "advice",
        Change = "change",
        Fault = "fault",
    }
}

/// An object at one time, with the rules that judge it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub object: &'a Object,
    pub catalogue: &'a Catalogue,
    pub now: Time,
}

impl<'a> Subject<'a> {
    /// The conditions that have their bad status, each with its rule.
    pub fn bad_conditions(self) -> impl Iterator<Item = (Condition<'a>, &'a Rule)> {
        let with_rule = move |condition: Condition<'a>| {
            Some((
                condition,
                self.catalogue.find(self.object.kind(), condition.type_)?.1,
            ))
        };
        self.object
            .conditions
            .iter()
            .filter_map(with_rule)
            .filter(|&(condition, rule)| rule.is_bad(condition))
    }
}

/// The situations that an object is in. They change what its conditions mean.
#[derive(Default)]
pub struct Situations {
    active: Vec<Situation>,
    /// A pool that was seen losing nodes is not merely waiting for more.
    pub lost_nodes: bool,
    /// The last sign of progress of the nodes. It restarts the grace period of the conditions that depend on them.
    pub node_progress: Option<Time>,
    /// The last transition of a condition about machines. It restarts the period of `Ready`, which a long roll keeps False.
    pub machines_changed: Option<Time>,
}

impl Situations {
    pub fn set(&mut self, situation: Situation, holds: bool) {
        if holds {
            self.active.push(situation);
        }
    }

    pub fn is(&self, situation: Situation) -> bool {
        self.active.contains(&situation)
    }
}

pub struct ConditionFinding<'a> {
    /// The condition's index in the object's list.
    pub index: usize,
    pub condition: Condition<'a>,
    pub rule: Option<&'a Rule>,
    pub finding: Finding,
    /// When its grace period ends or ended, if it has one.
    pub grace_end: Option<Time>,
}

impl ConditionFinding<'_> {
    pub fn role(&self) -> Option<Role> {
        self.rule.map(|rule| rule.role)
    }

    pub fn cause(
        &self,
        Subject {
            object, catalogue, ..
        }: Subject,
    ) -> Cause {
        let fault = self.rule.filter(|_| self.finding == Finding::Fault);
        let (code, owner) = fault
            .map(|rule| catalogue.blame(self.condition, rule, &object.platform))
            .unzip();
        Cause {
            type_: self.condition.type_.clone(),
            status: self.condition.status.clone(),
            reason: self.condition.reason.clone(),
            message: self.condition.message.clone(),
            code: code.flatten(),
            owner: owner.or(self.rule.and_then(|rule| rule.owner)),
        }
    }

    /// One word for a label. Of comma-joined reasons, a fault reason comes first and a waiting reason last.
    pub fn short_reason(&self, platform: &str) -> InternedString {
        const MAX_LENGTH: usize = 64;
        let order = |reason| {
            let is_in = |rule: &Rule| {
                [&rule.fault_reasons, &rule.waiting_reasons]
                    .map(|reasons| reasons.matches(reason, platform))
            };
            let [is_fault, is_waiting] = self.rule.map(is_in).unwrap_or_default();
            (!is_fault, is_waiting, reason)
        };
        let reason = self
            .condition
            .reasons()
            .min_by_key(|&reason| order(reason))
            .unwrap_or_default();
        // Only a CamelCase word is from a closed set. Free text may name a machine.
        let is_word = reason.len() <= MAX_LENGTH
            && reason
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b == b'_');
        if is_word { reason } else { "Other" }.into()
    }
}

/// The abnormal conditions, most likely cause first.
#[derive(Default)]
pub struct Findings<'a> {
    pub ranked: Vec<ConditionFinding<'a>>,
    /// When the last condition that affects health turned good.
    pub last_recovery: Option<Time>,
}

impl<'a> Findings<'a> {
    pub fn of(subject: Subject<'a>, situations: &Situations, state: &VerdictState) -> Self {
        let Subject {
            object,
            catalogue,
            now,
        } = subject;
        let mut findings = Self::default();
        for (index, condition) in object.conditions.iter().enumerate() {
            let Some((_, rule)) = catalogue.find(object.kind(), condition.type_) else {
                let unlisted = ConditionFinding {
                    index,
                    condition,
                    rule: None,
                    finding: Finding::Unlisted,
                    grace_end: None,
                };
                findings.ranked.push(unlisted);
                continue;
            };
            if let Some(finding) = classify(condition, rule, subject, situations) {
                let is_excused = finding == Finding::Change && rule.role != Role::Progress;
                let grace_end = is_excused
                    .then(|| grace_end(condition, rule, object, situations, state))
                    .flatten();
                let finding = if grace_end.is_some_and(|end| end <= now) {
                    Finding::Fault
                } else {
                    finding
                };
                findings.ranked.push(ConditionFinding {
                    index,
                    condition,
                    rule: Some(rule),
                    finding,
                    grace_end,
                });
            } else if !matches!(rule.role, Role::Advice | Role::Info)
                && rule.good.is_some()
                && condition.truth() == rule.good
            {
                findings.last_recovery = findings.last_recovery.max(condition.changed);
            }
        }
        let installing = situations.is(Situation::Installing);
        if installing && findings.has(Finding::Fault) {
            findings.end_grace_of_install_errors();
        }
        findings.ranked.sort_by_cached_key(|found| {
            Reverse(CauseRank::of(found, object, catalogue, installing))
        });
        findings
    }

    /// HyperShift resets the reconcile error's time whenever its message changes, so its own period may never end.
    fn end_grace_of_install_errors(&mut self) {
        for found in self
            .ranked
            .iter_mut()
            .filter(|found| found.rule.is_some_and(|rule| rule.explains_install))
        {
            if found.finding == Finding::Change {
                found.finding = Finding::Fault;
                found.grace_end = None;
            }
        }
    }

    pub fn all(&self, finding: Finding) -> impl Iterator<Item = &ConditionFinding<'a>> {
        self.ranked
            .iter()
            .filter(move |found| found.finding == finding)
    }

    pub fn has(&self, finding: Finding) -> bool {
        self.all(finding).next().is_some()
    }

    /// When the oldest change began.
    pub fn change_began(&self) -> Option<Time> {
        self.all(Finding::Change)
            .filter_map(|found| found.condition.changed)
            .min()
    }

    /// When the oldest fault began. One that had a grace period began when that ended.
    pub fn fault_began(&self) -> Option<Time> {
        self.all(Finding::Fault)
            .filter_map(|found| found.grace_end.or(found.condition.changed))
            .min()
    }

    /// Whether there is a fault other than `Available` or `Ready` itself.
    pub fn has_deeper_fault(&self) -> bool {
        self.all(Finding::Fault)
            .any(|found| found.role() != Some(Role::Availability))
    }
}

/// What a condition shows, before any grace period has ended.
fn classify(
    condition: Condition,
    rule: &Rule,
    subject: Subject,
    situations: &Situations,
) -> Option<Finding> {
    let object = subject.object;
    let platform = &subject.object.platform;
    let applies = match rule.while_deleting {
        WhileDeleting::Ignored => object.deleted.is_none(),
        WhileDeleting::Too => true,
        WhileDeleting::Only => object.deleted.is_some(),
    };
    let exemptions = || {
        rule.ordinary_when
            .iter()
            .copied()
            .filter(|&situation| situations.is(situation))
    };
    if !applies || exemptions().any(Situation::is_steady) {
        return None;
    }
    if rule.is_explicit_fault(condition, platform)
        && !exemptions().any(|situation| situation == Situation::Paused)
    {
        return Some(Finding::Fault);
    }
    if !rule.is_bad(condition) {
        return None;
    }
    let is_transient = || {
        let is_excused = exemptions().any(|situation| situation != Situation::Paused)
            || (rule.is_waiting(condition, platform) && !situations.lost_nodes);
        is_excused
            && !subject
                .catalogue
                .code(condition, platform)
                .is_some_and(|row| row.immediate)
    };
    match rule.role {
        Role::Info => rule
            .is_waiting(condition, platform)
            .then_some(Finding::Change),
        Role::Advice => Some(Finding::Advice),
        Role::Progress => Some(Finding::Change),
        _ if is_transient() => Some(Finding::Change),
        _ => Some(Finding::Fault),
    }
}

fn grace_end(
    condition: Condition,
    rule: &Rule,
    object: &Object,
    situations: &Situations,
    state: &VerdictState,
) -> Option<Time> {
    if situations.is(Situation::Paused) && situations.is(Situation::Installing) {
        return None;
    }
    let progress = situations.node_progress.filter(|_| {
        rule.ordinary_when
            .iter()
            .any(|situation| situation.is_about_nodes())
    });
    let machines = situations
        .machines_changed
        .filter(|_| rule.role == Role::Availability);
    rule.grace_period.end(
        &object.platform,
        state.began(condition).max(progress).max(machines),
    )
}
