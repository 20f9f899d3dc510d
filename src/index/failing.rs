//! The objects that could be members of an incident.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;
use serde::{Deserialize, Serialize};

use super::{Entry, ViewContext};
use crate::{
    health::{
        control_plane::{FailingPod, PodProblem},
        roll_condition,
    },
    model::{
        Attribute, AttributeKey, FactorTerm, Health, IncidentCause, InternedString, Key, Kind,
        Membership, ObjectFailure, OpenIncident, Owner, SpokeName, Time,
    },
};

/// All that the analysis needs to know of one.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct FailingObject {
    pub spoke: SpokeName,
    /// The cluster that it is, or belongs to.
    pub cluster_key: Key,
    pub cause: IncidentCause,
    pub began: Time,
    pub health: Health,
    /// Its attributes and labels, and the nodes and images of its failing pods.
    pub terms: Vec<FactorTerm>,
    pub cannot_pull_image: bool,
}

impl FailingObject {
    pub fn cluster(&self) -> (&SpokeName, &Key) {
        (&self.spoke, &self.cluster_key)
    }

    pub fn failure(&self) -> ObjectFailure {
        ObjectFailure::new(self.cluster(), self.began)
    }

    pub fn fits(&self, membership: &Membership) -> bool {
        membership.includes(&self.cause, self.cluster(), self.began, |term| {
            self.terms.contains(term)
        })
    }
}

/// Equal for equal values, within one process.
pub fn digest(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

impl Entry {
    /// Its cause and when that began, if it fails and is not silenced.
    pub(super) fn incident_cause(&self) -> Option<(IncidentCause, Time)> {
        let Self {
            object,
            verdict,
            silenced: false,
            ..
        } = self
        else {
            return None;
        };
        let Some(root) = self.fault() else {
            let began = verdict
                .state
                .unrequested_roll
                .filter(|_| verdict.health == Health::Progressing)?;
            let type_ = roll_condition(object)?.type_.clone();
            let reason = IncidentCause::UNREQUESTED_ROLL.into();
            return Some((
                IncidentCause {
                    kind: Kind::NodePool,
                    type_,
                    reason,
                    code: None,
                    owner: Some(Owner::Operator),
                },
                began,
            ));
        };
        Some((root.incident_cause(object.kind()), self.fault_began()))
    }

    /// When the condition that is its cause last changed.
    pub(super) fn fault_began(&self) -> Time {
        let condition = self
            .verdict
            .cause
            .as_ref()
            .and_then(|root| self.object.conditions.get(&root.cause.type_));
        condition
            .and_then(|condition| condition.changed)
            .unwrap_or(self.verdict.since)
    }
}

impl<'a> ViewContext<'a> {
    /// The open incident that the entry is a member of. On a lost spoke it stays one.
    pub fn incident(self, entry: &'a Entry) -> Option<&'a InternedString> {
        self.open_incident(entry).map(|incident| &incident.id)
    }

    pub(super) fn open_incident(self, entry: &'a Entry) -> Option<&'a OpenIncident> {
        self.incidents.first()?;
        let (cause, began) = entry.incident_cause()?;
        let has =
            |(key, value): &FactorTerm| self.values(entry, key).any(|actual| *value == actual);
        let cluster = (&self.spoke.name, &entry.object.cluster_key());
        self.incidents
            .iter()
            .find(|incident| incident.membership.includes(&cause, cluster, began, has))
    }

    /// Like [`Self::value`], but all values of a key that can have several.
    pub(super) fn values(
        self,
        entry: &'a Entry,
        key: &AttributeKey,
    ) -> impl Iterator<Item = &'a str> {
        let pods = key
            .is_from_pods()
            .then(|| self.pods(entry))
            .into_iter()
            .flatten();
        let of_pods = pods.filter_map(move |pod| pod_value(pod, key));
        [self.value(entry, key)]
            .into_iter()
            .chain(of_pods.map(InternedString::as_str))
    }

    /// A cluster's failing control-plane pods, worst first.
    pub(super) fn pods(self, entry: &'a Entry) -> impl Iterator<Item = &'a FailingPod> {
        let report = self
            .spoke
            .control_planes
            .get(&entry.object.key)
            .filter(|_| entry.object.kind() == Kind::HostedCluster);
        report
            .into_iter()
            .flat_map(|report| &report.components)
            .flat_map(|component| &component.pods)
    }

    pub fn failing_objects(self) -> Vec<FailingObject> {
        let failing = |entry: &'a Entry| {
            let (cause, began) = entry.incident_cause()?;
            let attributes = self
                .attributes(entry)
                .map(|(key, value)| (key, InternedString::from(value)));
            let labels = entry
                .profile
                .labels()
                .map(|(name, value)| (AttributeKey::Label(name.clone()), value.clone()));
            let of_pods = [Attribute::Node, Attribute::Image]
                .map(AttributeKey::Fixed)
                .into_iter()
                .flat_map(|key| {
                    self.pods(entry)
                        .filter_map(move |pod| Some((key.clone(), pod_value(pod, &key)?.clone())))
                });
            let mut terms: Vec<_> = attributes
                .chain(labels)
                .chain(of_pods)
                .filter(|(_, value)| !value.is_empty())
                .collect();
            terms.sort_unstable();
            terms.dedup();
            let cannot_pull_image = self
                .pods(entry)
                .any(|pod| pod.problem == PodProblem::ImagePull);
            let spoke = self.spoke.name.clone();
            let cluster_key = entry.object.cluster_key();
            let health = entry.verdict.health;
            Some(FailingObject {
                spoke,
                cluster_key,
                cause,
                began,
                health,
                terms,
                cannot_pull_image,
            })
        };
        self.spoke
            .view
            .iter()
            .flat_map(|view| view.failing.values())
            .filter_map(|entry| failing(entry))
            .collect()
    }

    /// Changes when [`Self::failing_objects`] does.
    pub fn failures_digest(self) -> u64 {
        let pods = self
            .spoke
            .control_planes
            .values()
            .flat_map(|report| &report.components)
            .flat_map(|component| &component.pods);
        let pods = pods
            .map(|pod| digest((&pod.node, &pod.image, pod.problem == PodProblem::ImagePull)))
            .fold(0, u64::wrapping_add);
        digest((
            self.spoke.view.as_ref().map(|view| view.failures_digest),
            pods,
            self.spoke_attributes_digest(),
        ))
    }

    /// Changes when the number of objects with any factor does.
    pub fn population_digest(self, kind: Kind) -> u64 {
        digest((
            self.spoke
                .view
                .as_ref()
                .map(|view| view.profiles_digest[kind]),
            self.spoke_attributes_digest(),
        ))
    }

    fn spoke_attributes_digest(self) -> u64 {
        digest((self.spoke.operator.version(), self.spoke_labels))
    }
}

pub(super) fn pod_value<'a>(pod: &'a FailingPod, key: &AttributeKey) -> Option<&'a InternedString> {
    if *key == Attribute::Node.into() {
        pod.node.as_ref()
    } else {
        pod.image.as_ref()
    }
}
