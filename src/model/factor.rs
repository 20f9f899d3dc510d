//! What the members of an incident share. These types are stored and sent to peers, so their JSON must not change.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{Deserialize, Serialize};

use super::{AttributeKey, InternedString, Key, Kind, Owner, SpokeName, Time};

/// A key with one value.
pub type FactorTerm = (AttributeKey, InternedString);

/// Terms that all hold, sorted by key. With no term it holds for the whole fleet.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Factor(pub Vec<FactorTerm>);

impl Factor {
    /// Whether it names a node or an image, of which the fleet has no count.
    pub fn is_from_pods(&self) -> bool {
        self.0.iter().any(|(key, _)| key.is_from_pods())
    }

    pub fn to_map(&self) -> BTreeMap<String, String> {
        self.0
            .iter()
            .map(|(key, value)| (key.to_string(), value.to_string()))
            .collect()
    }
}

impl FromIterator<FactorTerm> for Factor {
    fn from_iter<I: IntoIterator<Item = FactorTerm>>(terms: I) -> Self {
        let mut terms: Vec<_> = terms.into_iter().collect();
        terms.sort();
        Self(terms)
    }
}

impl fmt::Display for Factor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .0
                .iter()
                .map(|(key, value)| format!("{key}={value}"))
                .collect::<Vec<_>>()
                .join(","),
        )
    }
}

/// The parts of a cause that must be the same for objects to fail "by one cause".
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct IncidentCause {
    pub kind: Kind,
    #[serde(rename = "type")]
    pub type_: InternedString,
    pub reason: InternedString,
    pub code: Option<InternedString>,
    pub owner: Option<Owner>,
}

impl IncidentCause {
    /// The reason of a pool that replaces its nodes although its spec has not changed. That alone is no fault.
    pub const UNREQUESTED_ROLL: &str = "SpecUnchanged";
}

/// One failure: the spoke and the cluster that it is in, and when it began.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectFailure {
    pub spoke: SpokeName,
    pub cluster: Key,
    pub began: Time,
}

impl ObjectFailure {
    pub fn new((spoke, cluster): (&SpokeName, &Key), began: Time) -> Self {
        Self {
            spoke: spoke.clone(),
            cluster: cluster.clone(),
            began,
        }
    }
}

/// Which failing objects an incident takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Membership {
    pub cause: IncidentCause,
    pub factor: Factor,
    /// Only faults that began at or after this time.
    pub began_from: Option<Time>,
    /// Only faults that began at or before this time.
    pub began_until: Option<Time>,
    /// Members that have lost the factor and still fail, as when a bad release is rolled back.
    pub retained: BTreeSet<ObjectFailure>,
}

impl Membership {
    pub fn includes(
        &self,
        cause: &IncidentCause,
        cluster: (&SpokeName, &Key),
        began: Time,
        has: impl Fn(&FactorTerm) -> bool,
    ) -> bool {
        let is_retained = || {
            !self.retained.is_empty() && self.retained.contains(&ObjectFailure::new(cluster, began))
        };
        self.cause == *cause
            && ((self.is_in_time(began) && self.factor.0.iter().all(has)) || is_retained())
    }

    pub fn is_in_time(&self, began: Time) -> bool {
        self.began_from.is_none_or(|from| began >= from)
            && self.began_until.is_none_or(|until| began <= until)
    }
}

/// What a reader needs to know of an open incident.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenIncident {
    pub id: InternedString,
    pub membership: Membership,
    /// The `targetVersion` and `operatorVersion` terms of its members that no other factor clears of the blame.
    pub suspects: Vec<FactorTerm>,
}
