//! Turns the messages of the queue into what the store must write.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use super::{
    ChangeKind, Event, Serial, describe,
    event::{EventRecord, Fingerprint, HealthVersions},
    queue::QueueMessage,
    rows::Rewind,
};
use crate::{
    index::{
        Change, ChangeDetail, Entry, Origin, Proof, Snapshot, View, recorded::SpokeAttributes,
    },
    model::{InternedString, Interval, Key, Kind, Labels, Object, SpokeName, Time},
};

#[derive(Debug)]
pub enum Write {
    Event(Box<EventRecord>),
    /// An interval in which the spoke has been watched without a break, and which goes on.
    Observing(SpokeName, Interval),
    /// The same, once it has ended.
    Observed(SpokeName, Interval),
    /// From this time on, an object's state is that of the entry, or the object is gone.
    State(SpokeName, Time, Arc<Object>, Option<Arc<Entry>>),
    SpokeAttributes(SpokeName, Time, SpokeAttributes),
    /// An object's last known state, or that it is gone.
    Object(SpokeName, Arc<Object>, Option<Arc<Entry>>),
    /// All of the spoke's objects at this time.
    View(SpokeName, Time, Arc<View>),
    Release(SpokeName, Time),
    Rewind(Rewind),
}

#[derive(Default)]
pub struct Journal {
    last: Serial,
    /// The observed intervals that have not ended.
    ongoing: BTreeMap<SpokeName, Interval>,
    /// The spokes whose ongoing interval has grown since it was written.
    grown: BTreeSet<SpokeName>,
    /// The spokes that have been listed since this shard took them on.
    listed: BTreeSet<SpokeName>,
    /// The spokes that this process has released.
    released: BTreeSet<SpokeName>,
    /// When each spoke last changed state.
    state_changed: BTreeMap<SpokeName, Time>,
    /// The resourceVersion of each cluster's last change of health.
    health_changes: BTreeMap<SpokeName, BTreeMap<Key, i64>>,
    /// As they were last written.
    spoke_attributes: BTreeMap<SpokeName, (Option<InternedString>, Labels)>,
    writes: Vec<Write>,
}

impl Journal {
    pub fn digest(&mut self, messages: Vec<QueueMessage>) -> Vec<Write> {
        for message in messages {
            match message {
                QueueMessage::Change(change) => self.change(change),
                QueueMessage::Contact { spoke, time, at } => {
                    self.prove(&spoke, time, Proof::Contact(at));
                }
                QueueMessage::Dropped {
                    spoke,
                    time,
                    from,
                    to,
                    why,
                } => {
                    self.close(&spoke);
                    self.spoke_attributes.remove(&spoke);
                    let gap =
                        Event::new(ChangeKind::Gap, time, Some(spoke)).spanning(from, to, why);
                    self.event(Fingerprint::new(&gap, "", None, from), gap, None);
                }
                QueueMessage::ClockSetBack(time) => self.rewind(time),
            }
        }
        for spoke in std::mem::take(&mut self.grown) {
            if let Some(&observed) = self.ongoing.get(&spoke) {
                self.writes.push(Write::Observing(spoke, observed));
            }
        }
        std::mem::take(&mut self.writes)
    }

    /// Notes the live spokes whose labels or operator version have changed, which no message says.
    pub fn note_spokes(&mut self, snapshot: &Snapshot) {
        for spoke in snapshot
            .spokes
            .iter()
            .filter(|spoke| spoke.is_live() && !snapshot.is_operator_unread(spoke))
        {
            let labels = snapshot
                .topology
                .spoke_labels
                .get(&spoke.name)
                .cloned()
                .unwrap_or_default();
            let current = (spoke.operator().version().cloned(), labels);
            if self.spoke_attributes.get(&spoke.name) != Some(&current) {
                let attributes = SpokeAttributes {
                    operator_version: current.0.clone(),
                    labels: current.1.to_map(),
                };
                self.writes.push(Write::SpokeAttributes(
                    spoke.name.clone(),
                    snapshot.now.time,
                    attributes,
                ));
                self.spoke_attributes.insert(spoke.name.clone(), current);
            }
        }
    }

    /// Releases the spokes that an earlier process held and this one has not, as of when each was last observed.
    pub fn release_inherited(&mut self, spokes: BTreeMap<SpokeName, Time>) {
        for (spoke, last_observed) in spokes {
            if !self.listed.contains(&spoke) && !self.released.contains(&spoke) {
                // Just after, because an interval that ends while it is observed is a deletion.
                self.writes.push(Write::Release(
                    spoke,
                    last_observed + Duration::from_millis(1),
                ));
            }
        }
    }

    fn rewind(&mut self, time: Time) {
        for (spoke, observed) in std::mem::take(&mut self.ongoing) {
            self.writes.push(Write::Observed(spoke, observed));
        }
        self.writes.push(Write::Rewind(Rewind(time)));
        self.last = Serial::at(time);
        self.state_changed.clear();
    }

    fn change(&mut self, change: Change) {
        let interrupted_at = change
            .proof()
            .and_then(|proof| self.prove(&change.spoke, change.time, proof));
        let Change {
            time,
            spoke,
            what,
            origin,
            last_contact,
        } = change;
        match what {
            ChangeDetail::Object { before, after } => {
                let version = if let Origin::Watch(version) = &origin {
                    Some(&**version)
                } else {
                    None
                };
                let Some(object) = after
                    .as_ref()
                    .or(before.as_ref())
                    .map(|entry| entry.object.clone())
                else {
                    return;
                };
                for mut event in describe::object(&spoke, time, before.as_deref(), after.as_deref())
                {
                    event.relisted = Some(origin == Origin::Relist);
                    let mut fingerprint =
                        Fingerprint::new(&event, &object.uid, version, last_contact);
                    if object.kind() == Kind::HostedCluster && event.change != ChangeKind::Condition
                    {
                        let version = version.filter(|_| event.change == ChangeKind::Health);
                        fingerprint.health_versions = self.health_versions(
                            &spoke,
                            &object.key,
                            version.and_then(|version| version.parse().ok()),
                        );
                    }
                    self.event(fingerprint, event, Some(object.cluster_key().name));
                }
                if before
                    .as_ref()
                    .zip(after.as_ref())
                    .is_none_or(|(before, after)| !before.is_recorded_as(after))
                {
                    self.writes.push(Write::State(
                        spoke.clone(),
                        time,
                        object.clone(),
                        after.clone(),
                    ));
                }
                self.writes.push(Write::Object(spoke, object, after));
            }
            ChangeDetail::Connection { from, connection } => {
                let event = describe::connection(&spoke, time, from, &connection);
                // Only match duplicates that are newer than our previous state change.
                let earliest = self
                    .state_changed
                    .insert(spoke.clone(), time)
                    .max(last_contact);
                self.event(Fingerprint::new(&event, "", None, earliest), event, None);
            }
            ChangeDetail::Relisted => {
                let from = interrupted_at.max(last_contact);
                let message = "the spoke was not watched for a time; changes in that time are recorded at the time of the new list";
                let gap = Event::new(ChangeKind::Gap, time, Some(spoke)).spanning(
                    from,
                    Some(time),
                    message,
                );
                self.event(Fingerprint::new(&gap, "", None, from), gap, None);
            }
            ChangeDetail::Contact { view, .. } => {
                self.listed.insert(spoke.clone());
                self.writes.push(Write::View(spoke, time, view));
            }
            ChangeDetail::Released => {
                self.listed.remove(&spoke);
                self.released.insert(spoke.clone());
                self.health_changes.remove(&spoke);
                self.spoke_attributes.remove(&spoke);
                self.writes.push(Write::Release(spoke, time));
            }
        }
    }

    fn health_versions(
        &mut self,
        spoke: &SpokeName,
        cluster: &Key,
        version: Option<i64>,
    ) -> Option<HealthVersions> {
        let changes = self.health_changes.entry(spoke.clone()).or_default();
        let follows = changes.remove(cluster);
        changes.insert(cluster.clone(), version?);
        Some(HealthVersions {
            version: version?,
            follows,
        })
    }

    fn event(&mut self, fingerprint: Fingerprint, event: Event, cluster: Option<InternedString>) {
        self.last = self.last.max(Serial::at(event.time)).next();
        self.writes.push(Write::Event(Box::new(EventRecord {
            serial: self.last,
            fingerprint,
            first_list: event
                .spoke
                .as_ref()
                .is_some_and(|spoke| !self.listed.contains(spoke)),
            late: false,
            event,
            cluster,
        })));
    }

    /// Returns the end of the observed interval, if the proof ends one.
    fn prove(&mut self, spoke: &SpokeName, time: Time, proof: Proof) -> Option<Time> {
        match proof {
            Proof::Contact(at) => {
                self.ongoing
                    .entry(spoke.clone())
                    .or_insert(Interval(time, time));
                self.extend(spoke, at);
            }
            Proof::ClusterChanged => self.extend(spoke, time),
            Proof::Interrupted => return self.close(spoke),
        }
        None
    }

    fn extend(&mut self, spoke: &SpokeName, to: Time) {
        if let Some(Interval(_, end)) = self.ongoing.get_mut(spoke) {
            *end = to.max(*end);
            self.grown.insert(spoke.clone());
        }
    }

    /// Ends the spoke's observed interval at its last contact, and returns that time.
    fn close(&mut self, spoke: &SpokeName) -> Option<Time> {
        let observed = self.ongoing.remove(spoke)?;
        self.writes.push(Write::Observed(spoke.clone(), observed));
        Some(observed.1)
    }
}
