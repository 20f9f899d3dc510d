//! Holds an object's conditions against the catalogue, and ranks what stands out.

use std::cmp::Reverse;

use super::{
    Catalogue,
    rule::{Role, Rule, Situation, WhileDeleting},
};
use crate::model::{Cause, Condition, Object, Text, Time, string_enum};

string_enum! {
    /// What a condition shows, if it shows anything. In rising order of concern.
    Finding {
        /// The catalogue lacks this type, so nobody can say that it is fine.
        Unlisted = "unlisted",
        Advice = "advice",
        Change = "change",
        Fault = "fault",
    }
}

/// The object's state, as far as it changes what its conditions mean.
#[derive(Default)]
pub struct Setting {
    situations: Vec<Situation>,
    /// A pool that was seen losing nodes is not merely waiting for more.
    pub lost_nodes: bool,
}

impl Setting {
    pub fn set(&mut self, situation: Situation, holds: bool) {
        if holds {
            self.situations.push(situation);
        }
    }

    pub fn is(&self, situation: Situation) -> bool {
        self.situations.contains(&situation)
    }
}

pub struct Found<'a> {
    /// Where the condition stands in the object's list.
    pub at: usize,
    pub condition: &'a Condition,
    pub rule: Option<&'a Rule>,
    pub finding: Finding,
}

impl Found<'_> {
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

    /// One word for a label: of joined reasons, the first in the alphabet that is not a mere wait.
    pub fn short_reason(&self) -> Text {
        const LONGEST: usize = 64;
        let waiting = |reason| self.rule.is_some_and(|rule| rule.waiting_reasons.contains(reason));
        let reason = self.condition.reasons().min_by_key(|&reason| (waiting(reason), reason)).unwrap_or_default();
        // Only a CamelCase word is from a closed set. Free text may name a machine.
        let is_word = reason.len() <= LONGEST && reason.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
        if is_word { reason } else { "Other" }.into()
    }
}

/// The conditions that stand out, best cause first.
pub struct Reading<'a> {
    pub found: Vec<Found<'a>>,
    /// When the last condition that bears on health turned good.
    pub last_mended: Option<Time>,
}

impl<'a> Reading<'a> {
    pub fn of(object: &'a Object, catalogue: &'a Catalogue, setting: &Setting) -> Self {
        let mut reading = Self { found: Vec::new(), last_mended: None };
        for (at, condition) in object.conditions.iter().enumerate() {
            let rule = catalogue.find(object.kind(), &condition.type_).map(|(_, rule)| rule);
            let finding = rule.map_or(Some(Finding::Unlisted), |rule| read(condition, rule, object, setting));
            if let Some(finding) = finding {
                reading.found.push(Found { at, condition, rule, finding });
            } else if rule.is_some_and(|rule| {
                rule.role != Role::Advice && rule.good.is_some_and(|good| condition.truth() == Some(good))
            }) {
                reading.last_mended = reading.last_mended.max(condition.changed);
            }
        }
        let installing = setting.is(Situation::Installing);
        reading.found.sort_by_cached_key(|found| Reverse(Rank::of(found, object, catalogue, installing)));
        reading
    }

    pub fn all(&self, finding: Finding) -> impl Iterator<Item = &Found<'a>> {
        self.found.iter().filter(move |found| found.finding == finding)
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

fn read(condition: &Condition, rule: &Rule, object: &Object, setting: &Setting) -> Option<Finding> {
    let judged = match rule.while_deleting {
        WhileDeleting::Ignored => object.deleted.is_none(),
        WhileDeleting::Too => true,
        WhileDeleting::Only => object.deleted.is_some(),
    };
    if !judged {
        return None;
    }
    let excuses = || rule.ordinary_when.iter().copied().filter(|&situation| setting.is(situation));
    if excuses().any(Situation::is_settled) {
        return None;
    }
    if rule.is_outright_fault(condition) && !excuses().any(|situation| situation == Situation::Paused) {
        return Some(Finding::Fault);
    }
    if !rule.is_bad(condition) {
        return None;
    }
    let passing = || {
        excuses().any(|situation| situation != Situation::Paused) || (rule.is_waiting(condition) && !setting.lost_nodes)
    };
    match rule.role {
        Role::Info => None,
        Role::Advice => Some(Finding::Advice),
        Role::Progress => Some(Finding::Change),
        _ if passing() => Some(Finding::Change),
        _ => Some(Finding::Fault),
    }
}

/// How good a cause a condition is. Fields compare in order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    finding: Finding,
    not_the_headline: bool,
    /// On an object that serves, the rollout is the news and what it resets is not.
    names_the_change: bool,
    precedence: u8,
    /// It leads to the headline, and nothing on the way says that it is fine.
    in_the_chain: bool,
    depth: usize,
    /// Its reason names the fault. A machine that was never made explains why none has booted.
    outright: bool,
    blocks: bool,
    position: Reverse<Option<usize>>,
}

impl Rank {
    fn of(found: &Found, object: &Object, catalogue: &Catalogue, installing: bool) -> Self {
        let kind = object.kind();
        let above = || found.rule.into_iter().flat_map(|rule| catalogue.above(kind, rule));
        let is_fine = |rule: &Rule| rule.good.is_some() && object.conditions.truth(&rule.type_) == rule.good;
        let mut way = above().skip_while(|rule| rule.role != Role::Availability && !is_fine(rule));
        Self {
            finding: found.finding,
            not_the_headline: found.role() != Some(Role::Availability),
            names_the_change: !installing && found.finding == Finding::Change && found.role() == Some(Role::Progress),
            precedence: found.rule.map_or(0, |rule| rule.precedence),
            in_the_chain: way.next().is_some_and(|rule| rule.role == Role::Availability),
            depth: above().count(),
            outright: found.rule.is_some_and(|rule| rule.is_outright_fault(found.condition)),
            blocks: found.role() == Some(Role::Blocks),
            position: Reverse(catalogue.find(kind, &found.condition.type_).map(|(position, _)| position)),
        }
    }
}
