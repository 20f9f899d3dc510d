//! What it means for an object to match.

use std::collections::BTreeMap;

use super::{ConditionStatus, ObjectFilter};
use crate::{
    index::columns::ColumnKey,
    model::{
        Attribute, AttributeKey, Health, InternedString, Requirement, SelectorTerm, SpokeName,
    },
};

/// One thing that a filter asks of an object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Term<'a> {
    /// Any of these.
    Spoke(&'a [SpokeName]),
    /// Any of these.
    Health(&'a [Health]),
    Namespace(&'a InternedString),
    Condition(&'a ConditionStatus),
    Where(&'a Requirement),
    Label(&'a SelectorTerm),
    Name(&'a InternedString),
    Id(&'a InternedString),
    Cluster(&'a InternedString),
    Reason(&'a InternedString),
    Incident(&'a InternedString),
    Fault(bool),
    Stuck(bool),
    Silenced(bool),
    /// Part of a name or id, in lower case.
    Part(&'a str),
    /// A word of `text`, in lower case.
    Word(&'a str),
}

/// An object as a filter sees it: live, or as the history recorded it.
pub trait Candidate {
    fn name(&self) -> &InternedString;
    fn id(&self) -> &InternedString;
    /// The name of the cluster that it is, or belongs to.
    fn cluster(&self) -> &InternedString;
    fn value(&self, key: &AttributeKey) -> Option<&str>;
    /// Its cause's reason, in one word.
    fn reason(&self) -> Option<&InternedString>;
    fn incident(&self) -> Option<&InternedString>;
    fn has_fault(&self) -> bool;
    fn is_silenced(&self) -> bool;

    // The history does not keep what the rest need, so `ObjectFilter::first_unrecorded` refuses to ask it.

    /// Every value of a key that can have several. The empty one stands for none.
    fn values(&self, key: &AttributeKey) -> impl Iterator<Item = &str> {
        std::iter::once(self.value(key).unwrap_or_default())
    }

    fn condition_status(&self, _type: &str) -> Option<&str> {
        None
    }

    fn is_stuck(&self) -> bool {
        false
    }

    fn shows(&self, _word: &str) -> bool {
        false
    }
}

impl ObjectFilter {
    pub(in crate::index) fn matches(&self, object: &impl Candidate) -> bool {
        self.terms().all(|term| term.matches(object))
    }

    /// Whether it asks only for what a spoke has too: a name and labels.
    pub fn applies_to_spokes(&self) -> bool {
        self.terms()
            .all(|term| matches!(term, Term::Spoke(_) | Term::Name(_) | Term::Label(_)))
    }

    /// Whether a spoke itself matches, as opposed to its objects.
    pub fn matches_spoke(
        &self,
        name: &SpokeName,
        labels: &BTreeMap<InternedString, InternedString>,
    ) -> bool {
        self.terms().all(|term| match term {
            Term::Spoke(_) => term.accepts(Some(name)),
            Term::Name(wanted) => *wanted == name.as_str(),
            Term::Label(label) => term.accepts(labels.get(&label.key).map(InternedString::as_str)),
            _ => false,
        })
    }
}

impl Term<'_> {
    pub(super) fn matches(self, object: &impl Candidate) -> bool {
        match self {
            Self::Name(name) => object.name() == name,
            Self::Id(id) => object.id() == id,
            Self::Cluster(cluster) => object.cluster() == cluster,
            Self::Reason(reason) => object
                .reason()
                .is_some_and(|actual| actual.eq_ignore_ascii_case(reason)),
            Self::Incident(id) => object.incident() == Some(id),
            Self::Fault(fault) => object.has_fault() == fault,
            Self::Stuck(stuck) => object.is_stuck() == stuck,
            Self::Silenced(silenced) => object.is_silenced() == silenced,
            Self::Part(part) => object.name().contains(part) || object.id().contains(part),
            Self::Word(word) => object.shows(word),
            Self::Where(requirement) => {
                requirement.matches_several(object.values(&requirement.key))
            }
            Self::Spoke(_) => self.accepts(object.value(&Attribute::Spoke.into())),
            Self::Health(_) => self.accepts(object.value(&Attribute::Health.into())),
            Self::Namespace(_) => self.accepts(object.value(&Attribute::Namespace.into())),
            Self::Condition(wanted) => self.accepts(object.condition_status(&wanted.type_)),
            Self::Label(term) => self.accepts(object.value(&AttributeKey::Label(term.key.clone()))),
        }
    }

    /// The column whose value alone decides the term, if there is one.
    pub(super) fn column(self) -> Option<ColumnKey> {
        let key = match self {
            Self::Condition(wanted) => return Some(ColumnKey::Condition(wanted.type_.clone())),
            Self::Spoke(_) => Attribute::Spoke.into(),
            Self::Health(_) => Attribute::Health.into(),
            Self::Namespace(_) => Attribute::Namespace.into(),
            Self::Where(requirement) if !requirement.key.is_from_pods() => requirement.key.clone(),
            Self::Label(term) => AttributeKey::Label(term.key.clone()),
            _ => return None,
        };
        Some(ColumnKey::Attribute(key))
    }

    /// Whether an object with this value in the term's [column](Self::column) matches.
    pub(super) fn accepts(self, value: Option<&str>) -> bool {
        match self {
            Self::Spoke(names) => names.iter().any(|name| value == Some(name.as_str())),
            Self::Health(healths) => healths.iter().any(|health| value == Some(health.as_str())),
            Self::Namespace(namespace) => value == Some(namespace.as_str()),
            Self::Condition(wanted) => value == Some(wanted.status.as_str()),
            Self::Where(requirement) => requirement.matches(value.unwrap_or_default()),
            Self::Label(term) => term.test.passes(value),
            _ => false,
        }
    }
}
