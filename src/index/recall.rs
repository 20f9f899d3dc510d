//! Rebuilds a shard's snapshot of an earlier moment from its history, so that the usual reads can run on it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use super::{
    Entry, Profile, Snapshot, SpokeSnapshot, Topology, View,
    entry::AvailabilityTime,
    recorded::{RecordedCause, RecordedSlice, RecordedSpoke, RecordedStatus, StateInterval},
};
use crate::{
    health::{RootCause, Underway, Verdict, VerdictState},
    model::{
        Attribute, Cause, Connection, Detail, Health, InternedString, Interval, Key, Kind, Moment,
        Object, Operation, Operator, OperatorVersion, Source, SpokeName, SpokeState, Time,
    },
};

/// A snapshot of an earlier moment, while its objects are read.
#[derive(Default)]
pub struct Recall {
    by_store: BTreeMap<(SpokeName, i64), (RecordedSpoke, Option<View>)>,
    objects: usize,
}

impl Recall {
    /// `slice` holds intervals that were current at the moment.
    pub fn add(&mut self, kind: Kind, store: i64, slice: RecordedSlice) {
        for (name, spoke) in slice.spokes {
            self.by_store.entry((name, store)).or_insert((spoke, None));
        }
        self.objects += slice.objects.len();
        for ((spoke, key), intervals) in slice.objects {
            let (_, view) = self.by_store.entry((spoke, store)).or_default();
            let entry = intervals
                .last()
                .map(|state| Arc::new(entry(kind, &key, state)));
            view.get_or_insert_default().set(kind, &key, entry);
        }
    }

    /// How many have been added, counting each store's copy.
    pub fn objects(&self) -> usize {
        self.objects
    }

    /// `present` gives all that the history does not. Where two stores have a spoke, one that observed it counts.
    pub fn finish(self, time: Time, present: &Snapshot) -> Snapshot {
        let mut topology = Topology {
            displaced: Default::default(),
            draining: false,
            ..Topology::clone(&present.topology)
        };
        let mut spokes = BTreeMap::<_, SpokeSnapshot>::new();
        for ((name, _), (recorded, view)) in self.by_store {
            let is_observed =
                Interval::find(&recorded.observed, time, |&interval| interval).is_some();
            if !is_observed && (view.is_none() || spokes.contains_key(&name)) {
                continue;
            }
            let attributes = recorded.attributes_at(time);
            topology
                .known
                .entry(name.clone())
                .or_insert(Source::Kubeconfig);
            Arc::make_mut(&mut topology.spoke_labels)
                .extend(attributes.map(|attributes| (name.clone(), attributes.labels())));
            let version = attributes.and_then(|attributes| attributes.operator_version.clone());
            spokes.insert(
                name.clone(),
                spoke(name, is_observed, view.unwrap_or_default(), version, time),
            );
        }
        Snapshot {
            now: Moment {
                time,
                ..present.now
            },
            topology: Arc::new(topology),
            spokes: spokes.into_values().map(Arc::new).collect(),
            ..present.clone()
        }
    }
}

fn spoke(
    name: SpokeName,
    is_observed: bool,
    view: View,
    operator: Option<InternedString>,
    time: Time,
) -> SpokeSnapshot {
    SpokeSnapshot {
        reads_control_planes: false,
        name,
        state: if is_observed {
            SpokeState::Live
        } else {
            SpokeState::Lost
        },
        last_contact: None,
        error: None,
        view: Some(Arc::new(view)),
        has_blind_spot: false,
        control_planes: Default::default(),
        exporting: false,
        counters: Arc::default(),
        installs: Default::default(),
        errors: Default::default(),
        events: Default::default(),
        credential_expiry: None,
        operator: Operator {
            version: operator.map(|version| OperatorVersion {
                version,
                since: time,
            }),
            ..Operator::default()
        },
        is_operator_version_read: true,
        connection: Connection::new(Duration::ZERO),
        observed_time: Default::default(),
    }
}

fn entry(kind: Kind, key: &Key, state: &StateInterval) -> Entry {
    let StateInterval {
        status,
        attributes,
        identity,
        ..
    } = state;
    let text = |attribute| attributes.get(attribute).cloned().unwrap_or_default();
    let subscription = identity
        .subscription
        .clone()
        .map(|subscription| (Attribute::Subscription, subscription));
    let mut object = Object {
        platform: text(Attribute::Platform),
        version: text(Attribute::Version),
        attributes: attributes.iter().chain(subscription).collect(),
        labels: identity.labels.clone().into_iter().collect(),
        ..Object::bare(kind, key.clone())
    };
    if let Detail::Pool(pool) = &mut object.detail {
        pool.cluster = identity.cluster.clone();
    }
    let id = identity.id.clone();
    let silenced = status.silenced == Some(true);
    let profile = Profile::new(&object, None);
    Entry {
        object: Arc::new(object),
        verdict: verdict(state),
        id,
        silenced,
        profile,
        availability_time: AvailabilityTime::default(),
    }
}

fn verdict(state: &StateInterval) -> Verdict {
    let RecordedStatus {
        health,
        available,
        progressing,
        degraded,
        paused,
        ref cause,
        operation,
        ..
    } = *state.status;
    let since = state.health_since.unwrap_or(state.interval.0);
    // Format 1 tells an outage, but not a healthy cluster from a degraded one.
    let health = health.unwrap_or(if available == Some(false) {
        Health::Unavailable
    } else {
        Health::Unknown
    });
    let cause = cause.clone().map(
        |RecordedCause {
             type_,
             status,
             reason,
             code,
             owner,
             ..
         }| {
            let cause = Cause {
                type_,
                status,
                reason: reason.clone(),
                message: InternedString::default(),
                code,
                owner,
            };
            Box::new(RootCause {
                cause,
                short_reason: reason,
            })
        },
    );
    let operation = operation
        .filter(|&operation| operation != Operation::Upgrade)
        .or(progressing.then_some(Operation::Upgrade));
    Verdict {
        health,
        since,
        available: available.or((health == Health::Provisioning).then_some(false)),
        progressing,
        degraded,
        paused,
        awaits_workers: false,
        cause,
        underway: operation.map(|operation| Underway {
            operation,
            since: state.operation_since.unwrap_or(since),
            timed: true,
        }),
        findings: Box::default(),
        recheck_at: None,
        state: VerdictState::default().into(),
    }
}
