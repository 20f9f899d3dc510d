//! Applies a query's filter and keys to each recorded interval, as they were then, and joins those that come out alike.

use super::{ObjectName, ReportQuery, ReportSlice, Span, SpanState, Topic};
use crate::{
    analysis::{Incident, IncidentStore},
    index::{
        ObjectFilter,
        recorded::{RecordedSlice, RecordedSpoke, RecordedStatus, SpokeAttributes, StateInterval},
    },
    model::{
        Attribute, AttributeKey, FactorTerm, Health, InternedString, Interval, Key, Kind, Time,
    },
};

/// One object during one interval.
#[derive(Clone, Copy)]
struct Recorded<'a> {
    name: &'a ObjectName,
    state: &'a StateInterval,
    spoke: Option<&'a SpokeAttributes>,
}

impl ReportQuery {
    fn keys(&self) -> impl Iterator<Item = &AttributeKey> {
        self.by.iter().chain(
            self.filter
                .requirements
                .iter()
                .map(|requirement| &requirement.key),
        )
    }

    /// Whether anything depends on the attributes that many objects share, which take the longest to read.
    pub fn needs_attributes(&self) -> bool {
        use Attribute::{Namespace, Spoke, Subscription};
        let is_shared = |key: &AttributeKey| matches!(*key, AttributeKey::Fixed(it) if !it.is_from_status() && !matches!(it, Spoke | Namespace | Subscription));
        let has_filter = self.filter.version.is_some() || self.filter.incident.is_some();
        self.topic != Topic::Availability || has_filter || self.keys().any(is_shared)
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
                .map(|(name, it)| (name, it.observed))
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
                    Recorded {
                        name,
                        state,
                        spoke: spoke.attributes_at(interval.0),
                    },
                    incident_store,
                );
                match spans.last_mut() {
                    Some(last) if last.interval.1 >= interval.0 && last.state == state => {
                        last.interval.1 = end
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

    fn state(&self, object: Recorded, incident_store: &IncidentStore) -> SpanState {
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
            .then(|| object.incident(self.kind, incident_store))
            .flatten();
        let matches = object.matches(&self.filter)
            && (self.filter.incident.is_none() || self.filter.incident == incident);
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

impl<'a> Recorded<'a> {
    fn value(self, key: &AttributeKey) -> &'a str {
        let value = match key {
            AttributeKey::Fixed(Attribute::Spoke) => Some(self.name.0.as_str()),
            AttributeKey::Fixed(Attribute::Namespace) => Some(self.name.1.namespace.as_str()),
            AttributeKey::Fixed(Attribute::OperatorVersion) => {
                self.spoke.and_then(|it| it.operator_version.as_deref())
            }
            AttributeKey::SpokeLabel(name) => self
                .spoke
                .and_then(|it| it.labels.get(name))
                .map(InternedString::as_str),
            _ => self.state.value(key),
        };
        value.unwrap_or_default()
    }

    /// The store has applied the parts about names. [`ObjectFilter::first_unrecorded`] refuses what cannot be answered.
    fn matches(self, filter: &ObjectFilter) -> bool {
        let StateInterval {
            status, identity, ..
        } = self.state;
        let is = |wanted: &Option<InternedString>, actual: &str| {
            wanted.as_ref().is_none_or(|wanted| **wanted == *actual)
        };
        let cause = status.cause.as_ref();
        let value = |attribute: Attribute| self.value(&attribute.into());
        is(&filter.id, &identity.id)
            && is(&filter.cluster, &identity.cluster)
            && is(&filter.cause, value(Attribute::Cause))
            && is(&filter.version, value(Attribute::Version))
            && (filter.health.is_empty()
                || status
                    .health
                    .is_some_and(|health| filter.health.contains(&health)))
            && filter
                .reason
                .as_ref()
                .is_none_or(|reason| cause.is_some_and(|it| it.reason.eq_ignore_ascii_case(reason)))
            && filter
                .fault
                .is_none_or(|fault| fault == cause.is_some_and(|cause| cause.is_fault))
            && filter
                .silenced
                .is_none_or(|silenced| silenced == (status.silenced == Some(true)))
            && filter
                .part
                .as_ref()
                .is_none_or(|part| self.name.1.name.contains(part) || identity.id.contains(part))
            && filter
                .requirements
                .iter()
                .all(|requirement| requirement.matches(self.value(&requirement.key)))
            && filter.selector.matches(|key| identity.labels.get(key))
    }

    /// The incident that it was a member of, by the incident's own rule.
    fn incident(self, kind: Kind, incident_store: &IncidentStore) -> Option<InternedString> {
        let StateInterval {
            interval,
            status,
            health_since,
            ..
        } = self.state;
        let cause = status
            .cause
            .as_ref()
            .filter(|cause| cause.is_fault && status.silenced != Some(true))?
            .incident_cause(kind);
        let cluster = Key {
            name: self.state.identity.cluster.clone(),
            ..self.name.1.clone()
        };
        let had_it = |incident: &&Incident| {
            let was_open = Interval(
                incident.since,
                incident.until.unwrap_or(Time::from_millis(u64::MAX)),
            );
            // Pods are not recorded, so any failure by the cause on its spokes is taken for a member.
            let has = |(key, value): &FactorTerm| {
                if key.is_from_pods() {
                    incident.peak.spokes.contains_key(&self.name.0)
                } else {
                    **value == *self.value(key)
                }
            };
            !was_open.within(*interval).is_empty()
                && incident.membership.includes(
                    &cause,
                    (&self.name.0, &cluster),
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
}
