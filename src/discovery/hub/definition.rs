//! What each object on the hub defines, and which spokes all the objects of a source make together.

use std::collections::BTreeMap;

use crate::{
    discovery::{SkippedObject, SpokeSpec},
    model::{SpokeName, Time},
};

/// An object on the hub that stands for a cluster.
#[derive(Debug, PartialEq)]
pub(super) struct Definition {
    /// It has neither a route nor an error if the object is skipped.
    pub spec: SpokeSpec,
    /// Why the cluster is no spoke.
    pub skip_reason: Option<&'static str>,
    /// `None` for a source whose objects are never copied.
    pub location: Option<Location>,
}

/// What tells two clusters with one name apart.
#[derive(Debug, PartialEq)]
pub(super) struct Location {
    pub manager: String,
    /// Each is a server, with the proxy and the TLS name by which it is reached.
    pub addresses: Vec<[String; 3]>,
}

impl Definition {
    /// Of several copies the first in this order is used: the oldest that works.
    fn precedence(&self) -> (bool, bool, bool, Option<Time>) {
        let has_address = self
            .location
            .as_ref()
            .is_some_and(|location| !location.addresses.is_empty());
        (
            self.spec.route.is_none(),
            self.skip_reason.is_none(),
            !has_address,
            self.spec.created,
        )
    }

    /// `other` has the same name. A new copy has no address until its cluster manager has written its status.
    fn is_copy_of(&self, other: &Self) -> bool {
        match (&self.location, &other.location) {
            (Some(ours), Some(theirs)) if ours.addresses.is_empty() => {
                ours.manager == theirs.manager
            }
            (Some(ours), Some(theirs)) => ours
                .addresses
                .iter()
                .any(|address| theirs.addresses.contains(address)),
            _ => false,
        }
    }
}

/// The spokes, and the objects that make none. Different clusters with one name stay, for the registry to report.
pub(super) fn resolve<'a>(
    definitions: impl Iterator<Item = &'a Definition>,
) -> (Vec<SpokeSpec>, Vec<SkippedObject>) {
    let mut definitions: Vec<_> = definitions.collect();
    definitions.sort_by_key(|definition| definition.precedence());
    let mut spokes = Vec::new();
    let mut skipped = Vec::new();
    let mut originals = BTreeMap::<&SpokeName, Vec<&Definition>>::new();
    for definition in definitions {
        let spec = &definition.spec;
        let namesakes = originals.entry(&definition.spec.name).or_default();
        let original = namesakes
            .iter()
            .copied()
            .find(|other| definition.is_copy_of(other));
        if original.is_none() {
            namesakes.push(definition);
        }
        let copy_reason =
            || original.map(|original| format!("it is a copy of {}", original.spec.origin));
        match definition
            .skip_reason
            .map(String::from)
            .or_else(copy_reason)
        {
            Some(reason) => skipped.push(SkippedObject {
                object: spec.origin.clone(),
                reason,
            }),
            None => spokes.push(spec.clone()),
        }
    }
    spokes.sort_by(|a, b| a.origin.cmp(&b.origin));
    skipped.sort_by(|a, b| a.object.cmp(&b.object));
    (spokes, skipped)
}
