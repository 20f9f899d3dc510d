//! Applies a query's filter and keys to each recorded interval, as they were then, and joins those that come out alike.

use super::{ObjectName, ReportQuery, ReportSlice, Span, SpanState, Topic};
use crate::{
    analysis::{Incident, IncidentStore},
    index::recorded::{
        RecordedObject, RecordedSlice, RecordedSpoke, RecordedStatus, StateInterval,
    },
    model::{
        Attribute, AttributeKey, FactorTerm, Health, InternedString, Interval, Key, Kind, Time,
    },
};

impl ReportQuery {
    /// Whether anything depends on the attributes that many objects share, which take the longest to read.
    pub fn needs_attributes(&self) -> bool {
        use Attribute::{Namespace, Spoke, Subscription};
        let is_shared = |key: &AttributeKey| match *key {
            AttributeKey::Fixed(Spoke | Namespace | Subscription) => false,
            AttributeKey::Fixed(attribute) => !attribute.is_from_status(),
            AttributeKey::Label(_) | AttributeKey::SpokeLabel(_) => false,
        };
        self.topic != Topic::Availability
            || self.filter.incident.is_some()
            || self.filter.keys(&self.by).any(is_shared)
    }

    pub fn reduce(&self, slice: RecordedSlice, incident_store: &IncidentStore) -> ReportSlice {
        let RecordedSlice {
            begins,
            spokes,
            objects,
            watermark,
        } = slice;
        let none = RecordedSpoke::default();
        let unrecorded = objects
            .iter()
            .flat_map(|(_, states)| states)
            .filter(|state| state.status.health.is_none());
        let unrecorded_until = unrecorded
            .map(|state| state.interval.1.min(self.range.1))
            .max();
        let objects = objects.into_iter().filter_map(|(name, states)| {
            let spans = self.spans(
                &name,
                &states,
                spokes.get(&name.0).unwrap_or(&none),
                incident_store,
            );
            spans
                .iter()
                .any(|span| span.state.group.is_some())
                .then_some((name, spans))
        });
        let objects = objects.collect();
        ReportSlice {
            begins,
            unrecorded_until,
            observed: spokes
                .into_iter()
                .map(|(name, spoke)| (name, spoke.observed))
                .collect(),
            objects,
            watermark,
        }
    }

    fn spans(
        &self,
        name: &ObjectName,
        states: &[StateInterval],
        spoke: &RecordedSpoke,
        incident_store: &IncidentStore,
    ) -> Vec<Span> {
        let mut spans = Vec::<Span>::new();
        for state in states {
            let Interval(mut start, end) = state.interval.within(self.range);
            let mut created = state.created;
            let spoke_changes = spoke.attributes.iter().map(|&(since, _)| since);
            let cuts: Vec<_> = spoke_changes
                .filter(|&since| start < since && since < end)
                .collect();
            for end in cuts.into_iter().chain([end]) {
                let interval = Interval(std::mem::replace(&mut start, end), end);
                let state = self.state(
                    RecordedObject {
                        spoke: &name.0,
                        key: &name.1,
                        state,
                        spoke_attributes: spoke.attributes_at(interval.0),
                        incident: None,
                    },
                    incident_store,
                );
                match spans.last_mut() {
                    Some(last) if last.interval.1 >= interval.0 && last.state == state => {
                        last.interval.1 = end;
                    }
                    _ if interval.is_empty() => {}
                    _ => spans.push(Span {
                        interval,
                        created: created.take(),
                        state,
                    }),
                }
            }
        }
        // Format 1 has no labels to match. If the object matches afterwards, that time is unobserved, and not absent.
        let recorded_from = states
            .iter()
            .find(|state| state.status.health.is_some())
            .map(|state| state.interval.0);
        let unrecorded = spans.partition_point(|span| Some(span.interval.1) <= recorded_from);
        let (earlier, later) = spans.split_at_mut(unrecorded);
        for span in earlier.iter_mut().filter(|span| span.state.group.is_none()) {
            let group = later.first().and_then(|next| next.state.group.clone());
            span.state = SpanState {
                group,
                id: span.state.id.clone(),
                ..SpanState::default()
            };
        }
        spans
    }

    fn state(&self, object: RecordedObject, incident_store: &IncidentStore) -> SpanState {
        let StateInterval {
            status,
            identity,
            health_since,
            operation_since,
            ..
        } = object.state;
        let is_down = status.available == Some(false);
        let wants_incident =
            (self.topic == Topic::Outages && is_down) || self.filter.incident.is_some();
        let incident = wants_incident
            .then(|| incident_of(object, self.kind, incident_store))
            .flatten();
        let matches = RecordedObject {
            incident: incident.as_ref(),
            ..object
        }
        .matches(&self.filter);
        let group = matches.then(|| self.by.iter().map(|key| object.value(key).into()).collect());
        let nothing = RecordedStatus::default();
        let state = SpanState {
            group,
            id: identity.id.clone(),
            status: nothing.clone(),
            since: None,
            versions: None,
            incident: None,
        };

        let RecordedStatus {
            health,
            available,
            silenced,
            paused,
            operation,
            ..
        } = **status;
        let fault = status.cause.as_ref().filter(|cause| cause.is_fault);
        match self.topic {
            Topic::Operations => {
                // Only whether its health is known matters, and its fault only during an operation.
                let health = health.map(|health| {
                    if health == Health::Unknown {
                        health
                    } else {
                        Health::Healthy
                    }
                });
                let cause = operation.and(fault.cloned());
                let upgrade_from = status.upgrade_from.clone();
                let version =
                    |attribute: Attribute| InternedString::from(object.value(&attribute.into()));
                let versions = Some((
                    version(Attribute::Version),
                    version(Attribute::TargetVersion),
                ));
                let status = RecordedStatus {
                    health,
                    paused,
                    cause,
                    operation,
                    upgrade_from,
                    ..nothing
                };
                SpanState {
                    status,
                    since: *operation_since,
                    versions,
                    ..state
                }
            }
            _ if is_down => {
                let status = RecordedStatus {
                    health,
                    available,
                    silenced,
                    cause: status.cause.clone(),
                    ..nothing
                };
                SpanState {
                    status,
                    since: health_since.filter(|_| self.topic == Topic::Outages),
                    incident,
                    ..state
                }
            }
            _ => SpanState {
                status: RecordedStatus {
                    health: health.filter(|_| available.is_none()),
                    available,
                    ..nothing
                },
                ..state
            },
        }
    }
}

/// The incident that an object was a member of, by the incident's own rule.
fn incident_of(
    object: RecordedObject,
    kind: Kind,
    incident_store: &IncidentStore,
) -> Option<InternedString> {
    let StateInterval {
        interval,
        status,
        health_since,
        ..
    } = object.state;
    let cause = status
        .cause
        .as_ref()
        .filter(|cause| cause.is_fault && status.silenced != Some(true))?
        .incident_cause(kind);
    let cluster = Key {
        name: object.state.identity.cluster.clone(),
        ..object.key.clone()
    };
    let had_it = |incident: &&Incident| {
        let was_open = Interval(
            incident.since,
            incident.until.unwrap_or(Time::from_millis(u64::MAX)),
        );
        // Pods are not recorded, so any failure by the cause on its spokes is taken for a member.
        let has = |(key, value): &FactorTerm| {
            if key.is_from_pods() {
                incident.peak.spokes.contains_key(object.spoke)
            } else {
                **value == *object.value(key)
            }
        };
        !was_open.within(*interval).is_empty()
            && incident.membership.includes(
                &cause,
                (object.spoke, &cluster),
                health_since.unwrap_or(interval.0),
                has,
            )
    };
    incident_store
        .incidents
        .iter()
        .find(had_it)
        .map(|incident| incident.id.clone())
}
