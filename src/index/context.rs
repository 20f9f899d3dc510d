//! What an entry means at one moment. While its spoke is not live, nothing current is known of it.

use std::time::Duration;

use super::{Entry, Snapshot, SpokeSnapshot, StuckAfter, failing::pod_value};
use crate::model::{
    Attribute, AttributeKey, Health, InternedString, Labels, OpenIncident, Operation, Owner, Time,
};

/// The spoke and the time at which entries are read.
#[derive(Clone, Copy)]
pub struct ViewContext<'a> {
    pub spoke: &'a SpokeSnapshot,
    pub spoke_labels: Option<&'a Labels>,
    pub incidents: &'a [OpenIncident],
    pub stuck_after: &'a StuckAfter,
    pub now: Time,
    /// For how long the spoke has been observed.
    pub observed_time: Duration,
}

impl<'a> ViewContext<'a> {
    pub fn new(snapshot: &'a Snapshot, spoke: &'a SpokeSnapshot) -> Self {
        Self {
            spoke,
            spoke_labels: snapshot.topology.spoke_labels.get(&spoke.name),
            incidents: &snapshot.incidents,
            stuck_after: &snapshot.stuck_after,
            now: snapshot.now.time,
            observed_time: spoke.observed_time,
        }
    }

    /// The entry, unless its spoke is not live.
    pub fn current<'e>(&self, entry: &'e Entry) -> Option<&'e Entry> {
        self.spoke.is_live().then_some(entry)
    }

    pub fn health(&self, entry: &Entry) -> Health {
        self.current(entry)
            .map_or(Health::Unknown, |entry| entry.verdict.health)
    }

    pub fn since(&self, entry: &Entry) -> Time {
        self.current(entry)
            .map_or(self.spoke.last_contact.unwrap_or(self.now), |entry| {
                entry.verdict.since
            })
    }

    pub fn stuck(&self, entry: &Entry) -> Option<Operation> {
        self.current(entry)?.stuck(self.stuck_after, self.now)
    }

    pub(super) fn condition_status(&self, entry: &'a Entry, type_: &str) -> Option<&'a str> {
        let condition = self.current(entry)?.object.conditions.get(type_)?;
        Some(condition.status.as_str())
    }

    /// The entry's value for a key. It is empty if there is none.
    pub fn value(&self, entry: &'a Entry, key: &AttributeKey) -> &'a str {
        self.lookup(entry, key).unwrap_or_default()
    }

    /// The same, but a label with an empty value differs from no label.
    pub(super) fn lookup(&self, entry: &'a Entry, key: &AttributeKey) -> Option<&'a str> {
        let cause = || Some(&self.current(entry)?.verdict.cause.as_ref()?.cause);
        let text = match key {
            AttributeKey::Label(name) => entry.profile.label(name),
            AttributeKey::SpokeLabel(name) => self.spoke_labels.and_then(|labels| labels.get(name)),
            AttributeKey::Fixed(Attribute::Spoke) => return Some(&self.spoke.name),
            AttributeKey::Fixed(Attribute::Namespace) => Some(&entry.object.key.namespace),
            AttributeKey::Fixed(Attribute::OperatorVersion) => self.spoke.operator.version(),
            AttributeKey::Fixed(Attribute::Health) => return Some(self.health(entry).as_str()),
            AttributeKey::Fixed(Attribute::Cause) => cause().map(|cause| &cause.type_),
            AttributeKey::Fixed(Attribute::Code) => cause().and_then(|cause| cause.code.as_ref()),
            AttributeKey::Fixed(Attribute::Owner) => {
                return cause().and_then(|cause| cause.owner).map(Owner::as_str);
            }
            AttributeKey::Fixed(Attribute::Node | Attribute::Image) => {
                self.pods(entry).find_map(|pod| pod_value(pod, key))
            }
            AttributeKey::Fixed(attribute) => entry.profile.attributes.get(*attribute),
        };
        text.map(InternedString::as_str)
    }

    /// Every key that has a value, but for the entry's labels and its verdict.
    pub fn attributes(self, entry: &'a Entry) -> impl Iterator<Item = (AttributeKey, &'a str)> {
        let fixed = Attribute::ALL
            .into_iter()
            .filter(|attribute| !attribute.is_from_status())
            .map(AttributeKey::Fixed);
        let spoke_labels = self
            .spoke_labels
            .into_iter()
            .flat_map(|labels| labels.iter());
        let keys =
            fixed.chain(spoke_labels.map(|(name, _)| AttributeKey::SpokeLabel(name.clone())));
        keys.map(move |key| (self.value(entry, &key), key))
            .filter(|(value, _)| !value.is_empty())
            .map(|(value, key)| (key, value))
    }
}
