//! Tells a filter that matches nothing because all is well from one that is misspelt.

use super::{
    FanOut, ReadError,
    objects::{ListObjects, ObjectSelector},
};
use crate::{
    health::Catalogue,
    index::{ConditionStatus, ObjectFilter, Term},
    model::{
        Attribute, AttributeKey, InternedString, Kind, LabelSelector, LabelTest, Requirement,
        SelectorTerm,
    },
};

/// Each probe is a request to every shard.
const MAX_PROBES: usize = 8;

impl FanOut {
    /// A warning for each value in the filter that no object of these kinds has.
    pub async fn misspellings(
        &mut self,
        kinds: &[Kind],
        filter: &ObjectFilter,
        is_empty: bool,
    ) -> Result<Vec<String>, ReadError> {
        let alternatives = alternatives(filter);
        // Where something matched, only one of several alternatives can be wrong.
        let suspect = if is_empty { filter } else { &alternatives };
        let mut warnings = not_in_catalogue(suspect, &self.reader.local.catalogue);
        if let Some(id) = &suspect.incident {
            warnings.extend(
                match self.reader.local.state.incidents().incident_store.find(id) {
                    None => Some(format!("there is no incident {id:?}")),
                    Some(incident) => (!incident.is_open())
                        .then(|| format!("incident {id} is resolved, so it has no members")),
                },
            );
        }
        let probes: Vec<_> = suspect.terms().flat_map(probes).take(MAX_PROBES).collect();
        for (what, probe) in probes {
            let is_whole_filter = probe.terms().eq(filter.terms());
            if is_whole_filter || !self.finds_any(kinds, &probe).await? {
                let noun = if let [kind] = kinds {
                    kind.as_str()
                } else {
                    "object"
                };
                warnings.push(format!("no {noun} has {what}; check the spelling"));
            }
        }
        Ok(warnings)
    }

    async fn finds_any(
        &mut self,
        kinds: &[Kind],
        filter: &ObjectFilter,
    ) -> Result<bool, ReadError> {
        for &kind in kinds {
            let request = ListObjects {
                selector: ObjectSelector {
                    kind,
                    filter: filter.clone(),
                },
                after: None,
                limit: 1,
            };
            if self
                .send(&request)
                .await?
                .responses
                .iter()
                .any(|response| !response.body.items.is_empty())
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The parts of a filter that take any of several values.
fn alternatives(filter: &ObjectFilter) -> ObjectFilter {
    let terms = filter
        .label_terms()
        .filter(|term| matches!(&term.test, LabelTest::In(values) if values.len() > 1));
    ObjectFilter {
        requirements: filter
            .all_requirements()
            .filter(|requirement| requirement.values.len() > 1)
            .cloned()
            .collect(),
        selectors: vec![LabelSelector(terms.cloned().collect())],
        ..ObjectFilter::default()
    }
}

/// No object with some cause is good news, if there is such a cause.
fn not_in_catalogue(filter: &ObjectFilter, catalogue: &Catalogue) -> Vec<String> {
    let required = |attribute: Attribute| {
        filter
            .all_requirements()
            .filter(move |required| required.key == attribute.into() && !required.is_negated)
            .flat_map(|required| &required.values)
            .filter(|value| !value.is_empty())
    };
    let condition = filter.condition.as_ref();
    let types = required(Attribute::Cause)
        .chain(condition.map(|condition| &condition.type_))
        .filter(|type_| {
            !catalogue
                .types()
                .any(|known| known.eq_ignore_ascii_case(type_))
        });
    let codes = required(Attribute::Code).filter(|code| {
        !catalogue
            .codes()
            .any(|known| known.eq_ignore_ascii_case(code))
    });
    let status = condition
        .map(|condition| &condition.status)
        .filter(|status| !ConditionStatus::STATUSES.contains(&status.as_str()));
    let warn = |noun: &'static str| {
        move |value: &InternedString| format!("{value:?} is not a known {noun}; check the spelling")
    };
    types
        .map(warn("type of condition"))
        .chain(codes.map(warn("code")))
        .chain(status.map(warn("status")))
        .collect()
}

/// Each value of a term that could be misspelt, in words and as a filter for it alone.
fn probes(term: Term) -> Vec<(String, ObjectFilter)> {
    let mut probe = ObjectFilter::default();
    let (parameter, field, value) = match term {
        Term::Namespace(value) => ("namespace", &mut probe.namespace, value),
        Term::Cluster(value) => ("hostedcluster", &mut probe.cluster, value),
        Term::Id(value) => ("id", &mut probe.id, value),
        Term::Reason(value) => ("reason", &mut probe.reason, value),
        Term::Where(requirement) => return requirement_probes(requirement),
        Term::Label(term) => return label_probes(term),
        _ => return Vec::new(),
    };
    *field = Some(value.clone());
    vec![(format!("{parameter}={value}"), probe)]
}

fn requirement_probes(requirement: &Requirement) -> Vec<(String, ObjectFilter)> {
    if requirement.is_negated || !has_free_values(&requirement.key) {
        return Vec::new();
    }
    let probe = |value: &InternedString| {
        let single = Requirement {
            values: vec![value.clone()],
            ..requirement.clone()
        };
        let words = single.to_string();
        let filter = ObjectFilter {
            requirements: vec![single],
            ..ObjectFilter::default()
        };
        (words, filter)
    };
    let values = requirement.values.iter();
    values
        .filter(|value| !value.is_empty())
        .map(probe)
        .collect()
}

fn label_probes(SelectorTerm { key, test }: &SelectorTerm) -> Vec<(String, ObjectFilter)> {
    let probe = |test| {
        let key = key.clone();
        let term = SelectorTerm { key, test };
        let words = format!("the label {term}");
        let filter = ObjectFilter {
            selectors: vec![LabelSelector(vec![term])],
            ..ObjectFilter::default()
        };
        (words, filter)
    };
    match test {
        LabelTest::In(values) => values
            .iter()
            .map(|value| probe(LabelTest::In(vec![value.clone()])))
            .collect(),
        LabelTest::Exists | LabelTest::Compare(..) => vec![probe(LabelTest::Exists)],
        LabelTest::NotIn(_) | LabelTest::DoesNotExist => Vec::new(),
    }
}

/// The values of the other keys are checked against a list.
fn has_free_values(key: &AttributeKey) -> bool {
    use Attribute::{Fips, Proxy, Skew, Spoke};
    match *key {
        AttributeKey::Fixed(Spoke | Proxy | Fips | Skew) => false,
        AttributeKey::Fixed(attribute) => attribute.is_from_pods() || !attribute.is_from_status(),
        AttributeKey::Label(_) | AttributeKey::SpokeLabel(_) => true,
    }
}
