//! One row of the catalogue.

use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;

use super::{grace::GracePeriod, pattern::Patterns};
use crate::model::{Condition, InternedString, Owner};

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rule {
    #[serde(rename = "type")]
    pub type_: InternedString,
    /// The status that means all is well; `None` if either does.
    #[serde(default, deserialize_with = "good_status")]
    pub good: Option<bool>,
    pub role: Role,
    /// The type that goes bad when this one does.
    pub explains: Option<InternedString>,
    pub owner: Option<Owner>,
    /// A condition with a higher precedence is the cause, whatever its depth in the `explains` chain.
    #[serde(default)]
    pub precedence: u8,
    #[serde(default)]
    pub ordinary_when: Vec<Situation>,
    /// Reasons that are a fault under either status, and that only a pause excuses.
    #[serde(default)]
    pub fault_reasons: Patterns,
    /// Reasons that make the bad status a change in progress, not a fault.
    #[serde(default)]
    pub waiting_reasons: Patterns,
    /// Reasons that are ordinary only while a pool gains or sheds machines.
    #[serde(default)]
    pub scaling_reasons: Patterns,
    /// Reasons that only repeat what another condition says. That other one is then the cause.
    #[serde(default)]
    pub symptom_reasons: Patterns,
    /// For how long `ordinary_when` and `waiting_reasons` excuse the bad status.
    #[serde(default)]
    pub grace_period: GracePeriod,
    /// Its message holds the error behind an install that is blocked, of which other conditions show the symptoms.
    #[serde(default)]
    pub explains_install: bool,
    #[serde(default)]
    pub empty_is_fault: bool,
    #[serde(default)]
    pub while_deleting: WhileDeleting,
    /// `--rules` sets the owner, so the built-in codes do not.
    #[serde(skip)]
    pub has_custom_owner: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Role {
    /// `Available` or `Ready`, which every other condition may explain.
    Availability,
    Blocks,
    Degrades,
    Progress,
    Advice,
    Info,
}

/// Most conditions freeze when a deletion begins, and a few start to matter only then.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WhileDeleting {
    #[default]
    Ignored,
    Too,
    Only,
}

/// An ordinary state of an object, in which some conditions have a bad status although nothing is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Situation {
    Installing,
    Paused,
    NoWorkers,
    WorkersJoining,
    WorkersLeaving,
    FirstRollout,
    ControlPlaneCurrent,
    NoNodesWanted,
    AllNodes,
    Scaling,
    Rolling,
}

impl Situation {
    /// Whether this situation can last for ever. If so, the conditions that it excuses are harmless, not changes.
    pub fn is_steady(self) -> bool {
        matches!(
            self,
            Self::NoWorkers | Self::ControlPlaneCurrent | Self::NoNodesWanted | Self::AllNodes
        )
    }

    /// Whether it lasts while nodes come or go.
    pub fn is_about_nodes(self) -> bool {
        matches!(
            self,
            Self::WorkersJoining | Self::WorkersLeaving | Self::Scaling | Self::Rolling
        )
    }
}

impl Rule {
    pub fn is_bad(&self, condition: Condition) -> bool {
        self.good
            .is_some_and(|good| condition.truth() == Some(!good))
    }

    /// Whether the condition reports a fault that its status may not show.
    pub fn is_explicit_fault(&self, condition: Condition, platform: &str) -> bool {
        let by_reason = || {
            condition
                .reasons()
                .any(|reason| self.fault_reasons.matches(reason, platform))
        };
        (self.empty_is_fault && condition.status.is_empty())
            || (!self.fault_reasons.is_empty() && condition.truth().is_some() && by_reason())
    }

    pub fn is_waiting(&self, condition: Condition, platform: &str) -> bool {
        has_only(&self.waiting_reasons, condition, platform)
    }

    pub fn is_symptom(&self, condition: Condition, platform: &str) -> bool {
        has_only(&self.symptom_reasons, condition, platform)
    }
}

fn has_only(patterns: &Patterns, condition: Condition, platform: &str) -> bool {
    let mut reasons = condition.reasons().peekable();
    reasons.peek().is_some() && reasons.all(|reason| patterns.matches(reason, platform))
}

/// YAML makes a boolean of `True` and a string of `"True"`; people write both.
fn good_status<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<bool>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Bool(good) => Ok(Some(good)),
        Value::String(text) if text.eq_ignore_ascii_case("true") => Ok(Some(true)),
        Value::String(text) if text.eq_ignore_ascii_case("false") => Ok(Some(false)),
        Value::String(text) if text.eq_ignore_ascii_case("any") => Ok(None),
        other => Err(D::Error::custom(format!(
            "expected True, False or any, not {other}"
        ))),
    }
}
