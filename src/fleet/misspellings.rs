//! Tells a filter that matches nothing because all is well from one that is misspelt.

use super::{
    FanOut, ReadError,
    objects::{ListObjects, ObjectSelector},
};
use crate::{
    health::Catalogue,
    index::ObjectFilter,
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
        for (what, probe) in probes(suspect).into_iter().take(MAX_PROBES) {
            if probe == *filter || !self.finds_any(kinds, &probe).await? {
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
        .selector
        .0
        .iter()
        .filter(|term| matches!(&term.test, LabelTest::In(values) if values.len() > 1));
    ObjectFilter {
        requirements: filter
            .requirements
            .iter()
            .filter(|it| it.values.len() > 1)
            .cloned()
            .collect(),
        selector: LabelSelector(terms.cloned().collect()),
        ..ObjectFilter::default()
    }
}

/// No object with some cause is good news, if there is such a cause.
fn not_in_catalogue(filter: &ObjectFilter, catalogue: &Catalogue) -> Vec<String> {
    let required = |attribute: Attribute| {
        let requirements = filter
            .requirements
            .iter()
            .filter(move |it| it.key == attribute.into() && !it.is_negated);
        requirements
            .flat_map(|it| &it.values)
            .filter(|value| !value.is_empty())
    };
    let types = filter
        .cause
        .iter()
        .chain(filter.condition.iter().map(|(type_, _)| type_))
        .chain(required(Attribute::Cause));
    let types = types.filter(|type_| {
        !catalogue
            .types()
            .any(|known| known.eq_ignore_ascii_case(type_))
    });
    let codes = required(Attribute::Code).filter(|code| {
        !catalogue
            .codes()
            .any(|known| known.eq_ignore_ascii_case(code))
    });
    let statuses = filter.condition.iter().map(|(_, status)| status);
    let statuses =
        statuses.filter(|status| !["True", "False", "Unknown"].contains(&status.as_str()));
    let warn = |noun: &'static str| {
        move |value: &InternedString| format!("{value:?} is not a known {noun}; check the spelling")
    };
    (types
        .map(warn("type of condition"))
        .chain(codes.map(warn("code")))
        .chain(statuses.map(warn("status"))))
    .collect()
}

/// Each value that the filter asks for and that could be misspelt, in words and as a filter for it alone.
fn probes(filter: &ObjectFilter) -> Vec<(String, ObjectFilter)> {
    let all = ObjectFilter::default;
    let ObjectFilter {
        namespace,
        cluster,
        id,
        version,
        reason,
        ..
    } = filter.clone();
    let fields = [
        (
            "namespace",
            &filter.namespace,
            ObjectFilter { namespace, ..all() },
        ),
        (
            "hostedcluster",
            &filter.cluster,
            ObjectFilter { cluster, ..all() },
        ),
        ("id", &filter.id, ObjectFilter { id, ..all() }),
        ("reason", &filter.reason, ObjectFilter { reason, ..all() }),
        (
            "version",
            &filter.version,
            ObjectFilter { version, ..all() },
        ),
    ];
    let fields = fields
        .into_iter()
        .filter_map(|(name, value, probe)| Some((format!("{name}={}", value.as_ref()?), probe)));

    let requirements = filter
        .requirements
        .iter()
        .filter(|it| !it.is_negated && has_free_values(&it.key));
    let requirements = requirements.flat_map(|requirement| {
        requirement
            .values
            .iter()
            .filter(|value| !value.is_empty())
            .map(|value| {
                let one = Requirement {
                    values: vec![value.clone()],
                    ..requirement.clone()
                };
                (
                    one.to_string(),
                    ObjectFilter {
                        requirements: vec![one],
                        ..all()
                    },
                )
            })
    });

    let terms = filter
        .selector
        .0
        .iter()
        .flat_map(|SelectorTerm { key, test }| {
            let tests = match test {
                LabelTest::In(values) => values
                    .iter()
                    .map(|value| LabelTest::In(vec![value.clone()]))
                    .collect(),
                LabelTest::Exists | LabelTest::Compare(..) => vec![LabelTest::Exists],
                LabelTest::NotIn(_) | LabelTest::DoesNotExist => Vec::new(),
            };
            tests.into_iter().map(|test| SelectorTerm {
                key: key.clone(),
                test,
            })
        });
    let terms = terms.map(|term| {
        (
            format!("the label {term}"),
            ObjectFilter {
                selector: LabelSelector(vec![term]),
                ..all()
            },
        )
    });
    fields.chain(requirements).chain(terms).collect()
}

/// The values of the other keys are checked against a list.
fn has_free_values(key: &AttributeKey) -> bool {
    use Attribute::{Fips, Proxy, Skew, Spoke};
    !matches!(*key, AttributeKey::Fixed(it) if (it.is_from_status() && !it.is_from_pods()) || matches!(it, Spoke | Proxy | Fips | Skew))
}
