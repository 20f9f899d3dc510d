//! Which of an object's abnormal conditions is most likely the cause.

use std::cmp::Reverse;

use super::{
    Catalogue, Finding,
    findings::ConditionFinding,
    rule::{Role, Rule},
};
use crate::model::Object;

/// The precedence of invalid input. During an install, only that ranks above the error that blocks the install.
const INVALID_INPUT: u8 = 2;

/// Fields compare in order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct CauseRank {
    finding: Finding,
    is_not_availability: bool,
    /// On an object that serves, a rollout ranks above the conditions that it resets.
    is_the_rollout: bool,
    /// Set during an install, for invalid input and for the reconcile error. All else is then a symptom.
    explains_install: bool,
    precedence: u8,
    is_not_symptom: bool,
    /// Its `explains` chain leads to `Available` or `Ready`, and no condition on that chain is good.
    explains_availability: bool,
    depth: usize,
    /// Its reason is one of `faultReasons`. For example, a machine that cannot be created explains why none has booted.
    explicit: bool,
    blocks: bool,
    position: Reverse<Option<usize>>,
}

impl CauseRank {
    pub fn of(
        found: &ConditionFinding,
        object: &Object,
        catalogue: &Catalogue,
        installing: bool,
    ) -> Self {
        let kind = object.kind();
        let platform = &object.platform;
        let ancestors = || {
            found
                .rule
                .into_iter()
                .flat_map(|rule| catalogue.ancestors(kind, rule))
        };
        let is_fine =
            |rule: &Rule| rule.good.is_some() && object.conditions.truth(&rule.type_) == rule.good;
        let mut chain =
            ancestors().skip_while(|rule| rule.role != Role::Availability && !is_fine(rule));
        let precedence = found.rule.map_or(0, |rule| rule.precedence);
        Self {
            finding: found.finding,
            is_not_availability: found.role() != Some(Role::Availability),
            is_the_rollout: !installing
                && found.finding == Finding::Change
                && found.role() == Some(Role::Progress),
            explains_install: installing
                && found.finding == Finding::Fault
                && (precedence >= INVALID_INPUT
                    || found.rule.is_some_and(|rule| rule.explains_install)),
            precedence,
            is_not_symptom: !found
                .rule
                .is_some_and(|rule| rule.is_symptom(found.condition, platform)),
            explains_availability: chain
                .next()
                .is_some_and(|rule| rule.role == Role::Availability),
            depth: ancestors().count(),
            explicit: found
                .rule
                .is_some_and(|rule| rule.is_explicit_fault(found.condition, platform)),
            blocks: found.role() == Some(Role::Blocks),
            position: Reverse(
                catalogue
                    .find(kind, found.condition.type_)
                    .map(|(position, _)| position),
            ),
        }
    }
}
