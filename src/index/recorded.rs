//! What the history keeps of an object's state. The types with serde are stored, so their JSON must not change.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Entry, ObjectFilter, filter::Candidate};
use crate::{
    health::{RootCause, upgrade},
    model::{
        Attribute, AttributeKey, Attributes, Health, IncidentCause, InternedString, Interval, Key,
        Kind, Labels, Operation, Owner, SpokeName, Time,
    },
};

/// A verdict, less its times and its messages. Format 1 recorded only `available`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RecordedStatus {
    pub health: Option<Health>,
    /// `None` while it is provisioning, deleting or unknown.
    pub available: Option<bool>,
    pub silenced: Option<bool>,
    pub progressing: bool,
    pub degraded: bool,
    pub paused: bool,
    pub cause: Option<RecordedCause>,
    /// An install, a change of version, or a deletion.
    pub operation: Option<Operation>,
    /// The version that an upgrade began from.
    pub upgrade_from: Option<InternedString>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordedCause {
    #[serde(rename = "type")]
    pub type_: InternedString,
    pub status: InternedString,
    /// Reduced to one word.
    pub reason: InternedString,
    pub code: Option<InternedString>,
    pub owner: Option<Owner>,
    pub is_fault: bool,
}

/// Whose an object is. It is kept apart from the other attributes, which many objects share and upgrades change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Identity {
    pub id: InternedString,
    /// The name of the cluster that it is, or belongs to.
    pub cluster: InternedString,
    pub subscription: Option<InternedString>,
    pub labels: BTreeMap<InternedString, InternedString>,
}

/// The attributes that an object has from its spoke.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SpokeAttributes {
    pub operator_version: Option<InternedString>,
    pub labels: BTreeMap<InternedString, InternedString>,
}

/// A time for which nothing that is recorded of an object changed.
#[derive(Clone, Debug)]
pub struct StateInterval {
    /// It counts only where its spoke was observed.
    pub interval: Interval,
    /// The object's `creationTimestamp`, on an interval that continues no other.
    pub created: Option<Time>,
    pub health_since: Option<Time>,
    pub operation_since: Option<Time>,
    pub status: Arc<RecordedStatus>,
    pub attributes: Attributes,
    pub identity: Arc<Identity>,
}

/// What one store has of some objects, within a range of time.
#[derive(Debug, Default)]
pub struct RecordedSlice {
    /// Where its history of intervals begins.
    pub begins: Option<Time>,
    pub spokes: BTreeMap<SpokeName, RecordedSpoke>,
    /// Ordered, and so are each one's intervals.
    pub objects: Vec<((SpokeName, Key), Vec<StateInterval>)>,
    /// The last object that was looked at, if more follow.
    pub watermark: Option<(SpokeName, Key)>,
}

#[derive(Debug, Default)]
pub struct RecordedSpoke {
    /// Those within the range, after the last one before it. That one shows which copy watched last.
    pub observed: Vec<Interval>,
    /// Each holds from its time until the next. The first also holds before its time.
    pub attributes: Vec<(Time, SpokeAttributes)>,
}

impl RecordedSpoke {
    pub fn attributes_at(&self, time: Time) -> Option<&SpokeAttributes> {
        let at = self.attributes.partition_point(|&(since, _)| since <= time);
        self.attributes
            .get(at.saturating_sub(1))
            .map(|(_, attributes)| attributes)
    }
}

/// One object during one interval.
#[derive(Clone, Copy)]
pub struct RecordedObject<'a> {
    pub spoke: &'a SpokeName,
    pub key: &'a Key,
    pub state: &'a StateInterval,
    pub spoke_attributes: Option<&'a SpokeAttributes>,
    /// The incident that it was a member of. The history does not keep that, so the reader works it out.
    pub incident: Option<&'a InternedString>,
}

impl<'a> RecordedObject<'a> {
    /// Whether it matched the filter then.
    pub fn matches(self, filter: &ObjectFilter) -> bool {
        filter.matches(&self)
    }

    /// Its value for a key. It is empty if there is none.
    pub fn value(self, key: &AttributeKey) -> &'a str {
        self.lookup(key).unwrap_or_default()
    }

    /// The same, but a label with an empty value differs from no label.
    fn lookup(self, key: &AttributeKey) -> Option<&'a str> {
        let StateInterval {
            status,
            attributes,
            identity,
            ..
        } = self.state;
        let cause = status.cause.as_ref();
        let text = match key {
            AttributeKey::Label(name) => identity.labels.get(name),
            AttributeKey::SpokeLabel(name) => self.spoke_attributes?.labels.get(name),
            AttributeKey::Fixed(attribute) => match attribute {
                Attribute::Spoke => return Some(self.spoke),
                Attribute::Namespace => Some(&self.key.namespace),
                Attribute::OperatorVersion => self.spoke_attributes?.operator_version.as_ref(),
                Attribute::Subscription => identity.subscription.as_ref(),
                Attribute::Health => return status.health.map(Health::as_str),
                Attribute::Owner => return cause?.owner.map(Owner::as_str),
                Attribute::Cause => Some(&cause?.type_),
                Attribute::Code => cause?.code.as_ref(),
                _ => attributes.get(*attribute),
            },
        };
        text.map(InternedString::as_str)
    }
}

impl Candidate for RecordedObject<'_> {
    fn name(&self) -> &InternedString {
        &self.key.name
    }

    fn id(&self) -> &InternedString {
        &self.state.identity.id
    }

    fn cluster(&self) -> &InternedString {
        &self.state.identity.cluster
    }

    fn value(&self, key: &AttributeKey) -> Option<&str> {
        self.lookup(key)
    }

    fn reason(&self) -> Option<&InternedString> {
        Some(&self.state.status.cause.as_ref()?.reason)
    }

    fn incident(&self) -> Option<&InternedString> {
        self.incident
    }

    fn has_fault(&self) -> bool {
        let cause = self.state.status.cause.as_ref();
        cause.is_some_and(|cause| cause.is_fault)
    }

    fn is_silenced(&self) -> bool {
        self.state.status.silenced == Some(true)
    }
}

impl RecordedCause {
    fn new(root: &RootCause, is_fault: bool) -> Self {
        Self {
            type_: root.cause.type_.clone(),
            status: root.cause.status.clone(),
            reason: root.short_reason.clone(),
            code: root.cause.code.clone(),
            owner: root.cause.owner,
            is_fault,
        }
    }

    pub fn incident_cause(&self, kind: Kind) -> IncidentCause {
        let Self {
            type_,
            reason,
            code,
            owner,
            ..
        } = self.clone();
        IncidentCause {
            kind,
            type_,
            reason,
            code,
            owner,
        }
    }
}

impl SpokeAttributes {
    pub fn labels(&self) -> Labels {
        self.labels.clone().into_iter().collect()
    }
}

impl Entry {
    /// Its status, and when its operation began if the object says so.
    pub fn recorded_status(&self) -> (RecordedStatus, Option<Time>) {
        let Self {
            object, verdict, ..
        } = self;
        let target = self
            .profile
            .attributes
            .get(Attribute::TargetVersion)
            .filter(|_| verdict.health != Health::Unknown);
        let upgrade = || {
            let progress = upgrade::progress(object, verdict, target?);
            (progress.completed.is_none() && progress.previous_version.is_some())
                .then_some(progress)
        };
        let mut status = RecordedStatus {
            health: Some(verdict.health),
            available: self.serving(),
            silenced: Some(self.silenced),
            progressing: verdict.progressing,
            degraded: verdict.degraded,
            paused: verdict.paused,
            cause: verdict
                .cause
                .as_deref()
                .map(|root| RecordedCause::new(root, self.fault().is_some())),
            operation: None,
            upgrade_from: None,
        };
        let mut since = None;
        if let Some(underway) = verdict.underway
            && underway.operation != Operation::Upgrade
        {
            status.operation = Some(underway.operation);
            since = Some(underway.since);
        } else if let Some(progress) = upgrade() {
            status.operation = Some(Operation::Upgrade);
            status.upgrade_from = progress.previous_version.cloned();
            since = progress.started;
        }
        (status, since)
    }

    pub fn identity(&self) -> Identity {
        Identity {
            id: self.id.clone(),
            cluster: self.object.cluster_key().name,
            subscription: self
                .profile
                .attributes
                .get(Attribute::Subscription)
                .cloned(),
            labels: self.profile.labels().cloned().collect(),
        }
    }

    /// Whether the history would record the same of both.
    pub fn is_recorded_as(&self, other: &Self) -> bool {
        (&self.id, &self.profile, self.verdict.since)
            == (&other.id, &other.profile, other.verdict.since)
            && self.recorded_status() == other.recorded_status()
    }
}
