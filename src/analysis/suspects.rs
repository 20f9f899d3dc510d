//! Which versions an incident may be due to. Its members count as failures of those rollouts, and of no others.

use std::collections::BTreeMap;

use super::{MIN_MEMBERS, Population, chance::Sample, factor::MIN_ODDS_RATIO};
use crate::{
    index::FailingObject,
    model::{Attribute, AttributeKey, Factor, FactorTerm},
};

/// In mid-upgrade `version` is the old release, so a factor with any of these may only describe who is being upgraded.
const RELEASE_KEYS: [Attribute; 4] = [
    Attribute::TargetVersion,
    Attribute::Version,
    Attribute::Minor,
    Attribute::Skew,
];

/// How many of the objects have each target version and each operator version.
pub fn versions<'a>(objects: &[&'a FailingObject]) -> BTreeMap<&'a FactorTerm, usize> {
    let is_version = |(key, _): &&FactorTerm| {
        matches!(
            key,
            AttributeKey::Fixed(Attribute::TargetVersion | Attribute::OperatorVersion)
        )
    };
    let mut counts = BTreeMap::new();
    for term in objects
        .iter()
        .flat_map(|object| &object.terms)
        .filter(is_version)
    {
        *counts.entry(term).or_default() += 1;
    }
    counts
}

/// The members' versions that the factor does not rule out. A version whose count is missing stays a suspect.
pub fn suspects(
    factor: &Factor,
    members: &[&FailingObject],
    population: &mut Population,
) -> Vec<FactorTerm> {
    let has_key = |attribute: Attribute| factor.0.iter().any(|(key, _)| *key == attribute.into());
    // An image may be the release's own, so it explains as little as no factor does.
    let explains_nothing = factor.0.is_empty() || has_key(Attribute::Image);
    let all = Sample::new(members.len(), population.total as f64);
    let with_factor = if factor.is_from_pods() {
        None
    } else {
        population.count(factor)
    };
    let is_suspect = |&(term, failing): &(&FactorTerm, usize)| {
        let is_named = match term.0 {
            AttributeKey::Fixed(Attribute::OperatorVersion) => has_key(Attribute::OperatorVersion),
            _ => RELEASE_KEYS.into_iter().any(has_key),
        };
        let Some(with_version) = population.count(&Factor(vec![term.clone()])) else {
            return true;
        };
        let exposed = Sample::new(failing, with_version as f64);
        let others = all.without(exposed);
        if is_named {
            true
        } else if explains_nothing {
            others.failing < MIN_MEMBERS as f64 || exposed.has_odds(MIN_ODDS_RATIO, others)
        } else {
            // The factor selects exactly the objects that have the version, as a canary spoke can.
            failing == members.len() && with_factor == Some(with_version)
        }
    };
    versions(members)
        .into_iter()
        .filter(is_suspect)
        .map(|(term, _)| term.clone())
        .collect()
}
