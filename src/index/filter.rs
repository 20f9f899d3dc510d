//! The one filter, for lists, groups and summaries.

use serde::{Deserialize, Serialize};

use crate::model::{
    Attribute, AttributeKey, Health, InternedString, LabelSelector, Labels, Requirement, SpokeName,
};

/// Which objects are wanted. Every part that is given must match.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ObjectFilter {
    /// Any of these.
    pub spokes: Vec<SpokeName>,
    pub namespace: Option<InternedString>,
    pub name: Option<InternedString>,
    pub id: Option<InternedString>,
    pub cluster: Option<InternedString>,
    /// Any of these.
    pub health: Vec<Health>,
    pub cause: Option<InternedString>,
    /// The cause's reason, reduced to one word.
    pub reason: Option<InternedString>,
    /// Whether the cause is a fault.
    pub fault: Option<bool>,
    /// A type and its status.
    pub condition: Option<(InternedString, InternedString)>,
    pub version: Option<InternedString>,
    pub stuck: Option<bool>,
    pub silenced: Option<bool>,
    /// The id of an open incident.
    pub incident: Option<InternedString>,
    /// Part of a name or id, in lower case as they are.
    pub part: Option<String>,
    /// Words to find in what the object shows.
    pub text: Option<String>,
    pub requirements: Vec<Requirement>,
    pub selector: LabelSelector,
}

impl ObjectFilter {
    /// The spokes that it asks for by name. If there are any, no other spoke can match.
    pub fn named_spokes(&self) -> Vec<SpokeName> {
        self.spokes
            .iter()
            .cloned()
            .chain(self.required_spokes(false))
            .collect()
    }

    /// The spokes of each `where` on `spoke` that is, or is not, negated.
    pub fn required_spokes(&self, is_negated: bool) -> impl Iterator<Item = SpokeName> {
        let by_spoke = self
            .requirements
            .iter()
            .filter(move |it| it.key == Attribute::Spoke.into() && it.is_negated == is_negated);
        by_spoke.flat_map(|it| it.values.iter().cloned().map(SpokeName::from))
    }

    /// Whether it selects by something that an upgrade, or its failure, changes.
    pub fn selects_by_outcome(&self) -> bool {
        let Self {
            health,
            cause,
            reason,
            fault,
            condition,
            version,
            stuck,
            incident,
            requirements,
            ..
        } = self;
        let is_outcome = |it: &Requirement| match it.key {
            AttributeKey::Fixed(key) => {
                key.is_from_status() || matches!(key, Attribute::Version | Attribute::Minor)
            }
            _ => false,
        };
        let has_text = [cause, reason, version, incident]
            .iter()
            .any(|it| it.is_some());
        has_text
            || !health.is_empty()
            || fault.or(*stuck).is_some()
            || condition.is_some()
            || requirements.iter().any(is_outcome)
    }

    /// The first part of it, or of these keys, that the history has no record to answer. A snapshot that is
    /// rebuilt for one moment can answer more than the intervals can.
    pub fn first_unrecorded(&self, by: &[AttributeKey], is_one_moment: bool) -> Option<String> {
        let mut keys = self
            .requirements
            .iter()
            .map(|requirement| &requirement.key)
            .chain(by);
        let parts = [
            ("condition", self.condition.is_some()),
            ("stuck", self.stuck.is_some() && !is_one_moment),
            ("text", self.text.is_some() && !is_one_moment),
        ];
        let part = parts
            .into_iter()
            .find_map(|(name, is_set)| is_set.then(|| name.to_owned()));
        part.or_else(|| keys.find(|key| key.is_from_pods()).map(ToString::to_string))
    }

    /// Whether objects of this spoke could match, whatever they are. Labels that are not known rule nothing out.
    pub fn includes_spoke(&self, name: &SpokeName, labels: Option<&Labels>) -> bool {
        let allows = |requirement: &Requirement| match (&requirement.key, labels) {
            (AttributeKey::Fixed(Attribute::Spoke), _) => requirement.matches(name),
            (AttributeKey::SpokeLabel(key), Some(labels)) => {
                requirement.matches(labels.get(key).map_or("", InternedString::as_str))
            }
            _ => true,
        };
        (self.spokes.is_empty() || self.spokes.contains(name))
            && self.requirements.iter().all(allows)
    }
}
