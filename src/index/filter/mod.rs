//! The one filter on objects.
//!
//! [`ObjectFilter`] declares it: its fields are the command line's flags, the API's parameters and what shards send
//! each other. It is made of [`Term`]s, and [`Term::matches`] evaluates those for live and recorded objects alike.

mod live;
mod parameters;
mod term;
mod text;
mod values;

use clap::Args;
use serde::{Deserialize, Serialize};

pub use self::{
    parameters::{Parameter, ParameterType},
    term::Term,
    values::{ConditionStatus, SearchText, Shorthand},
};
use crate::{
    health::Catalogue,
    index::Topology,
    model::{
        Attribute, AttributeKey, Health, InternedString, Kind, LabelSelector, Labels, Requirement,
        SelectorTerm, SpokeName,
    },
};
pub(super) use term::Candidate;

// A field's comment is its help, and its description in the OpenAPI document. Its `id` is its parameter's name.
/// Which objects are wanted. Every part that is given must match.
#[derive(Args, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[command(about = None, long_about = None, next_help_heading = "Filters")]
#[serde(default, deny_unknown_fields)]
pub struct ObjectFilter {
    /// Any of these spokes; repeatable
    #[arg(id = "spoke", long = "spoke", value_name = "SPOKE")]
    #[serde(rename = "spoke")]
    pub spokes: Vec<SpokeName>,
    /// Only this namespace
    #[arg(long, short)]
    pub namespace: Option<InternedString>,
    /// Only objects of this name
    #[arg(long)]
    pub name: Option<InternedString>,
    /// A cluster's id, which its pools share
    #[arg(long)]
    pub id: Option<InternedString>,
    /// Only this cluster, or its pools
    #[arg(id = "hostedcluster", long = "hostedcluster", value_name = "NAME")]
    #[serde(rename = "hostedcluster")]
    pub cluster: Option<InternedString>,
    /// Any of these health values, as in unavailable,degraded
    #[arg(long, value_delimiter = ',', value_parser = values::parse_health)]
    #[serde(deserialize_with = "values::deserialize_healths")]
    pub health: Vec<Health>,
    /// The condition type that is the cause, or several, comma-separated
    #[arg(long, value_name = "TYPE")]
    pub cause: Option<Shorthand<{ Attribute::Cause as usize }>>,
    /// The cause's reason in one word: its shortReason, which `status` shows
    #[arg(long)]
    pub reason: Option<InternedString>,
    /// Whether the cause is a fault, and not what an install or a change waits for
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub fault: Option<bool>,
    /// A condition with this status, as in Available=False
    #[arg(long, value_name = "TYPE=STATUS")]
    pub condition: Option<ConditionStatus>,
    /// The running OpenShift version, as in 4.19.7, or a minor release, as in 4.19
    #[arg(long)]
    pub version: Option<Shorthand<{ Attribute::Version as usize }>>,
    /// The version or minor release that the spec asks for
    #[arg(id = "targetVersion", long = "target-version", value_name = "VERSION")]
    #[serde(rename = "targetVersion")]
    pub target_version: Option<Shorthand<{ Attribute::TargetVersion as usize }>>,
    /// Installs, upgrades and deletions that are stuck
    #[arg(long, num_args = 0, default_missing_value = "true")]
    pub stuck: Option<bool>,
    /// Whether the object's alerts are silenced
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub silenced: Option<bool>,
    /// Only the members of this open incident
    #[arg(long, value_name = "ID")]
    pub incident: Option<InternedString>,
    /// Part of a name or id
    #[arg(id = "q", long = "search", value_name = "TEXT")]
    #[serde(rename = "q")]
    pub part: Option<SearchText>,
    /// Words, each of which must be in the name, id, health, cause, attributes or labels
    #[arg(long, value_name = "WORDS")]
    pub text: Option<SearchText>,
    /// A label selector, as in 'tier in (gold,silver),!trial'. A pool has its cluster's labels
    #[arg(
        id = "labelSelector",
        long = "selector",
        short = 'l',
        value_name = "SELECTOR"
    )]
    #[serde(rename = "labelSelector")]
    pub selectors: Vec<LabelSelector>,
    /// KEY=VALUE or KEY!=VALUE, where A,B is either; repeatable. A wrong KEY lists the right ones
    #[arg(id = "where", long = "where", value_name = "KEY=VALUE")]
    #[serde(rename = "where")]
    pub requirements: Vec<Requirement>,
}

impl ObjectFilter {
    /// All that an object must meet.
    pub fn terms(&self) -> impl Iterator<Item = Term<'_>> {
        // No `..`, so that a new field cannot be forgotten here.
        let Self {
            spokes,
            namespace,
            name,
            id,
            cluster,
            health,
            reason,
            fault,
            condition,
            stuck,
            silenced,
            incident,
            part,
            text,
            cause: _,
            version: _,
            target_version: _,
            requirements: _,
            selectors: _,
        } = self;
        let single = [
            (!spokes.is_empty()).then_some(Term::Spoke(spokes)),
            (!health.is_empty()).then_some(Term::Health(health)),
            namespace.as_ref().map(Term::Namespace),
            name.as_ref().map(Term::Name),
            cluster.as_ref().map(Term::Cluster),
            id.as_ref().map(Term::Id),
            reason.as_ref().map(Term::Reason),
            fault.map(Term::Fault),
            condition.as_ref().map(Term::Condition),
            stuck.map(Term::Stuck),
            silenced.map(Term::Silenced),
            incident.as_ref().map(Term::Incident),
            part.as_deref().map(Term::Part),
        ];
        single
            .into_iter()
            .flatten()
            .chain(self.all_requirements().map(Term::Where))
            .chain(self.label_terms().map(Term::Label))
            // The slowest test comes last.
            .chain(text.iter().flat_map(SearchText::words).map(Term::Word))
    }

    /// Each `where`, and the parameters that are short for one.
    pub fn all_requirements(&self) -> impl Iterator<Item = &Requirement> {
        let shorthands = [
            self.cause.as_deref(),
            self.version.as_deref(),
            self.target_version.as_deref(),
        ];
        self.requirements
            .iter()
            .chain(shorthands.into_iter().flatten())
    }

    /// The terms of all its label selectors.
    pub fn label_terms(&self) -> impl Iterator<Item = &SelectorTerm> {
        self.selectors.iter().flat_map(|selector| &selector.0)
    }

    /// Takes out the target versions that it asks for, so that objects with other versions match too.
    pub fn take_target_versions(&mut self) -> Vec<Requirement> {
        self.requirements
            .extract_if(.., |requirement| {
                requirement.key == Attribute::TargetVersion.into() && !requirement.is_negated
            })
            .chain(self.target_version.take().map(Requirement::from))
            .collect()
    }

    /// Reads what a person typed in the light of what exists: `a,b` is two spokes unless one has that name, and a
    /// condition may be in any case.
    pub fn normalize(&mut self, catalogue: &Catalogue, topology: &Topology) {
        for name in std::mem::take(&mut self.spokes) {
            if topology.known.contains_key(&name) {
                self.spokes.push(name);
            } else {
                self.spokes.extend(name.split(',').map(SpokeName::from));
            }
        }
        if let Some(condition) = &mut self.condition {
            condition.respell_type(catalogue.types());
        }
    }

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
        self.requirements
            .iter()
            .filter(move |requirement| {
                requirement.key == Attribute::Spoke.into() && requirement.is_negated == is_negated
            })
            .flat_map(|requirement| requirement.values.iter().cloned().map(SpokeName::from))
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

    /// The keys that it selects by, and then those of a grouping.
    pub fn keys<'a>(&'a self, by: &'a [AttributeKey]) -> impl Iterator<Item = &'a AttributeKey> {
        self.all_requirements()
            .map(|requirement| &requirement.key)
            .chain(by)
    }

    /// Pools, if it or the grouping has a key that only they have.
    pub fn implied_kind(&self, by: &[AttributeKey]) -> Option<Kind> {
        self.keys(by)
            .any(AttributeKey::is_for_pools_only)
            .then_some(Kind::NodePool)
    }

    /// Whether it selects by something that an upgrade, or its failure, changes.
    pub fn selects_by_outcome(&self) -> bool {
        self.terms().any(|term| match term {
            Term::Health(_)
            | Term::Reason(_)
            | Term::Fault(_)
            | Term::Condition(_)
            | Term::Stuck(_)
            | Term::Incident(_) => true,
            Term::Where(Requirement {
                key: AttributeKey::Fixed(key),
                ..
            }) => key.is_from_status() || matches!(key, Attribute::Version | Attribute::Minor),
            _ => false,
        })
    }

    /// The first part of it, or of these keys, that the history has no record to answer. A snapshot that is
    /// rebuilt for one moment can answer more than the intervals can.
    pub fn first_unrecorded(&self, by: &[AttributeKey], is_one_moment: bool) -> Option<String> {
        let parameter = self.terms().find_map(|term| match term {
            Term::Condition(_) => Some("condition"),
            Term::Stuck(_) if !is_one_moment => Some("stuck"),
            Term::Word(_) if !is_one_moment => Some("text"),
            _ => None,
        });
        let key = self.keys(by).find(|key| key.is_from_pods());
        parameter
            .map(str::to_owned)
            .or(key.map(AttributeKey::to_string))
    }
}
