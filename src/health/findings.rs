//! Checks an object's conditions against the catalogue, and ranks the abnormal ones.

use std::cmp::Reverse;

use super::{
    Catalogue,
    rule::{Role, Rule, Situation, WhileDeleting},
};
use crate::model::{Cause, Condition, Object, Text, Time, string_enum};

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

/// The situations that an object is in. They change what its conditions mean.
#[derive(Default)]
pub struct Situations {
    active: Vec<Situation>,
    /// A pool that was seen losing nodes is not merely waiting for more.
    pub lost_nodes: bool,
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
    pub at: usize,
    pub condition: &'a Condition,
    pub rule: Option<&'a Rule>,
    pub finding: Finding,
}

impl ConditionFinding<'_> {
    pub fn role(&self) -> Option<Role> {
        self.rule.map(|rule| rule.role)
    }

    pub fn cause(&self) -> Cause {
        Cause {
            type_: self.condition.type_.clone(),
            status: self.condition.status.clone(),
            reason: self.condition.reason.clone(),
            message: self.condition.message.clone(),
            owner: self.rule.and_then(|rule| rule.owner),
        }
    }

    /// One word for a label. Of comma-joined reasons, it is the alphabetically first that is not a waiting reason.
    pub fn short_reason(&self) -> Text {
        const MAX_LENGTH: usize = 64;
        let waiting = |reason| self.rule.is_some_and(|rule| rule.waiting_reasons.contains(reason));
        let reason = self.condition.reasons().min_by_key(|&reason| (waiting(reason), reason)).unwrap_or_default();
        // Only a CamelCase word is from a closed set. Free text may name a machine.
        let is_word = reason.len() <= MAX_LENGTH && reason.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
        if is_word { reason } else { "Other" }.into()
    }
}

/// The abnormal conditions, most likely cause first.
pub struct Findings<'a> {
    pub ranked: Vec<ConditionFinding<'a>>,
    /// When the last condition that affects health turned good.
    pub last_recovery: Option<Time>,
}

impl<'a> Findings<'a> {
    pub fn of(object: &'a Object, catalogue: &'a Catalogue, situations: &Situations) -> Self {
        let mut findings = Self { ranked: Vec::new(), last_recovery: None };
        for (at, condition) in object.conditions.iter().enumerate() {
            let rule = catalogue.find(object.kind(), &condition.type_).map(|(_, rule)| rule);
            let finding = rule.map_or(Some(Finding::Unlisted), |rule| classify(condition, rule, object, situations));
            if let Some(finding) = finding {
                findings.ranked.push(ConditionFinding { at, condition, rule, finding });
            } else if rule.is_some_and(|rule| {
                rule.role != Role::Advice && rule.good.is_some_and(|good| condition.truth() == Some(good))
            }) {
                findings.last_recovery = findings.last_recovery.max(condition.changed);
            }
        }
        let installing = situations.is(Situation::Installing);
        findings.ranked.sort_by_cached_key(|found| Reverse(CauseRank::of(found, object, catalogue, installing)));
        findings
    }

    pub fn all(&self, finding: Finding) -> impl Iterator<Item = &ConditionFinding<'a>> {
        self.ranked.iter().filter(move |found| found.finding == finding)
    }

    pub fn has(&self, finding: Finding) -> bool {
        self.all(finding).next().is_some()
    }

    /// The `inferred` start if there is one, else the oldest transition among the conditions with this finding.
    pub fn began(&self, finding: Finding, inferred: Option<Time>) -> Option<Time> {
        inferred.or_else(|| self.all(finding).filter_map(|found| found.condition.changed).min())
    }

    /// Whether there is a fault other than `Available` or `Ready` itself.
    pub fn has_deeper_fault(&self) -> bool {
        self.all(Finding::Fault).any(|found| found.role() != Some(Role::Availability))
    }
}

fn classify(condition: &Condition, rule: &Rule, object: &Object, situations: &Situations) -> Option<Finding> {
    let applies = match rule.while_deleting {
        WhileDeleting::Ignored => object.deleted.is_none(),
        WhileDeleting::Too => true,
        WhileDeleting::Only => object.deleted.is_some(),
    };
    if !applies {
        return None;
    }
    let exemptions = || rule.ordinary_when.iter().copied().filter(|&situation| situations.is(situation));
    if exemptions().any(Situation::is_steady) {
        return None;
    }
    if rule.is_explicit_fault(condition) && !exemptions().any(|situation| situation == Situation::Paused) {
        return Some(Finding::Fault);
    }
    if !rule.is_bad(condition) {
        return None;
    }
    let is_transient = || {
        exemptions().any(|situation| situation != Situation::Paused)
            || (rule.is_waiting(condition) && !situations.lost_nodes)
    };
    match rule.role {
        Role::Info => None,
        Role::Advice => Some(Finding::Advice),
        Role::Progress => Some(Finding::Change),
        _ if is_transient() => Some(Finding::Change),
        _ => Some(Finding::Fault),
    }
}

/// How likely a condition is to be the cause. Fields compare in order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CauseRank {
    finding: Finding,
    is_not_availability: bool,
    /// On an object that serves, a rollout ranks above the conditions that it resets.
    is_the_rollout: bool,
    precedence: u8,
    /// Its `explains` chain leads to `Available` or `Ready`, and no condition on that chain is good.
    explains_availability: bool,
    depth: usize,
    /// Its reason is one of `faultReasons`. For example, a machine that cannot be created explains why none has booted.
    explicit: bool,
    blocks: bool,
    position: Reverse<Option<usize>>,
}

impl CauseRank {
    fn of(found: &ConditionFinding, object: &Object, catalogue: &Catalogue, installing: bool) -> Self {
        let kind = object.kind();
        let ancestors = || found.rule.into_iter().flat_map(|rule| catalogue.ancestors(kind, rule));
        let is_fine = |rule: &Rule| rule.good.is_some() && object.conditions.truth(&rule.type_) == rule.good;
        let mut chain = ancestors().skip_while(|rule| rule.role != Role::Availability && !is_fine(rule));
        Self {
            finding: found.finding,
            is_not_availability: found.role() != Some(Role::Availability),
            is_the_rollout: !installing && found.finding == Finding::Change && found.role() == Some(Role::Progress),
            precedence: found.rule.map_or(0, |rule| rule.precedence),
            explains_availability: chain.next().is_some_and(|rule| rule.role == Role::Availability),
            depth: ancestors().count(),
            explicit: found.rule.is_some_and(|rule| rule.is_explicit_fault(found.condition)),
            blocks: found.role() == Some(Role::Blocks),
            position: Reverse(catalogue.find(kind, &found.condition.type_).map(|(position, _)| position)),
        }
    }
}
