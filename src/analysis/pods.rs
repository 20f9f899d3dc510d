//! The node and the image of failing pods, as factors.
//!
//! Pods are read only for clusters that are not healthy, so nothing says how many healthy ones share a node or an image.

use foldhash::HashMap;

use super::{MIN_MEMBERS, Population};
use crate::{
    index::FailingObject,
    model::{Attribute, AttributeKey, Factor, FactorTerm},
};

/// A given pod of a control plane is taken to be on a given node once in this many times. Real spokes have more nodes.
const NODES: u64 = 8;

/// How many clusters to take as exposed to a node or an image. `None` if its failures are no evidence by themselves.
pub fn assumed_total(
    term: &FactorTerm,
    holders: &[&FailingObject],
    population: &mut Population,
) -> Option<u64> {
    let mut total_with_same = |attribute: Attribute| {
        let term = holders[0]
            .terms
            .iter()
            .find(|(key, _)| *key == attribute.into())?;
        holders
            .iter()
            .all(|object| object.terms.contains(term))
            .then(|| population.count(&Factor(vec![term.clone()])))?
    };
    let at_least = 2 * holders.len() as u64;
    if term.0 == Attribute::Node.into() {
        return Some((total_with_same(Attribute::Spoke)? / NODES).max(at_least));
    }
    // Clusters of one release share their images anyway, and then the release is the better name.
    let same_release =
        total_with_same(Attribute::TargetVersion).is_some_and(|total| total < population.total);
    (!same_release && holders.iter().all(|object| object.cannot_pull_image)).then_some(at_least)
}

/// A node or an image that is a more specific factor than `factor` for these members of an incident.
pub fn sharpen(factor: &Factor, members: &[&FailingObject]) -> Option<Factor> {
    let keys: &[Attribute] = match &factor.0[..] {
        [] => &[Attribute::Node, Attribute::Image],
        [(AttributeKey::Fixed(Attribute::Spoke), _)] => &[Attribute::Node],
        _ => &[],
    };
    keys.iter().find_map(|&key| {
        let mut counts = HashMap::<_, usize>::default();
        for term in members
            .iter()
            .flat_map(|object| &object.terms)
            .filter(|(other, _)| *other == key.into())
        {
            *counts.entry(term).or_default() += 1;
        }
        // If they all have failing pods on two nodes, neither node is to blame.
        counts.retain(|_, count| *count >= MIN_MEMBERS && *count * 10 >= members.len() * 9);
        let only = counts.keys().next().filter(|_| counts.len() == 1)?;
        Some(Factor(vec![(*only).clone()]))
    })
}
