//! Turns the notes of the inbox into what the stores must write.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    ChangeKind, Event, Serial, describe,
    event::{EventRecord, Fingerprint, HealthVersions},
    inbox::Note,
    interval::Interval,
};
use crate::{
    index::{Change, ChangeDetail, Entry, Origin, View},
    model::{Key, Kind, Object, SpokeName, SpokeState, Text, Time},
};

#[derive(Debug)]
pub enum Write {
    Event(Box<EventRecord>),
    /// A span for which the spoke was watched without a break, as far as it has got.
    Sight(SpokeName, Interval),
    /// The same, once it has ended.
    PastSight(SpokeName, Interval),
    /// The process still runs, and serves the sights that go on as current.
    Alive(Time),
    /// A cluster's availability is from now on that of the entry, or it is gone.
    Stretch(SpokeName, Time, Arc<Object>, Option<Arc<Entry>>),
    /// An object's last known state, or that it is gone.
    Object(SpokeName, Arc<Object>, Option<Arc<Entry>>),
    /// All that the spoke has from now on.
    View(SpokeName, Time, Arc<View>),
    Release(SpokeName, Time),
}

#[derive(Default)]
pub struct Journal {
    last: Serial,
    /// The sights that go on.
    pub open: BTreeMap<SpokeName, Interval>,
    /// Those of them that have grown since they were written.
    grown: BTreeSet<SpokeName>,
    /// Every spoke of which this shard may have history.
    pub spokes: BTreeSet<SpokeName>,
    /// When each last changed state.
    linked: BTreeMap<SpokeName, Time>,
    /// The resource version of each cluster's last change of health.
    turns: BTreeMap<SpokeName, BTreeMap<Key, i64>>,
    writes: Vec<Write>,
}

impl Journal {
    pub fn digest(&mut self, notes: Vec<Note>) -> Vec<Write> {
        for note in notes {
            match note {
                Note::Change(change) => self.change(change),
                Note::Contact { spoke, time, at } => self.contact(spoke, time, at),
                Note::Missed { spoke, time } => {
                    self.close(&spoke);
                    let message = "changes came faster than they could be recorded, and some were dropped";
                    let gap = Event::new(ChangeKind::Gap, time, Some(spoke)).spanning(Some(time), None, message);
                    self.event(Fingerprint::new(&gap, "", None, Some(time)), gap, None);
                }
            }
        }
        let grown = std::mem::take(&mut self.grown).into_iter();
        self.writes.extend(grown.filter_map(|spoke| self.open.get(&spoke).map(|&sight| Write::Sight(spoke, sight))));
        std::mem::take(&mut self.writes)
    }

    fn change(&mut self, Change { time, spoke, what, origin, last_contact }: Change) {
        match what {
            ChangeDetail::Object { before, after } => {
                let version = if let Origin::Watch(version) = &origin { Some(&**version) } else { None };
                let Some(object) = after.as_ref().or(before.as_ref()).map(|entry| entry.object.clone()) else { return };
                for event in describe::object(&spoke, time, before.as_deref(), after.as_deref()) {
                    let mut fingerprint = Fingerprint::new(&event, &object.uid, version, last_contact);
                    if object.kind() == Kind::HostedCluster && event.change != ChangeKind::Condition {
                        let version = version.filter(|_| event.change == ChangeKind::Health);
                        fingerprint.health_versions =
                            self.health_versions(&spoke, &object.key, version.and_then(|version| version.parse().ok()));
                    }
                    self.event(fingerprint, event, Some(object.cluster_key().name));
                }
                let standing = |entry: &Option<Arc<Entry>>| entry.as_ref().map(|it| (it.serving(), it.id.clone()));
                if object.kind() == Kind::HostedCluster && standing(&before) != standing(&after) {
                    // The event itself shows that the spoke was in sight, sooner than its quietest watch will.
                    self.extend(&spoke, time);
                    self.writes.push(Write::Stretch(spoke.clone(), time, object.clone(), after.clone()));
                }
                self.writes.push(Write::Object(spoke, object, after));
            }
            ChangeDetail::Connection { from, connection: link } => {
                if link.state != SpokeState::Live {
                    self.close(&spoke);
                }
                let event = describe::link(&spoke, time, from, &link);
                // Another copy's word from before this one's last cannot stand for what follows that.
                let earliest = self.linked.insert(spoke.clone(), time).max(last_contact);
                self.event(Fingerprint::new(&event, "", None, earliest), event, None);
                self.spokes.insert(spoke);
            }
            ChangeDetail::Relisted => {
                let from = self.close(&spoke).max(last_contact);
                let message = "the spoke was not watched for a time; what differs since is dated by the new list";
                let gap = Event::new(ChangeKind::Gap, time, Some(spoke)).spanning(from, Some(time), message);
                self.event(Fingerprint::new(&gap, "", None, from), gap, None);
            }
            ChangeDetail::Contact { at, view } => {
                self.writes.push(Write::View(spoke.clone(), time, view));
                self.contact(spoke, time, at);
            }
            ChangeDetail::Released => {
                self.close(&spoke);
                self.turns.remove(&spoke);
                self.writes.push(Write::Release(spoke, time));
            }
        }
    }

    fn health_versions(&mut self, spoke: &SpokeName, cluster: &Key, version: Option<i64>) -> Option<HealthVersions> {
        let turns = self.turns.entry(spoke.clone()).or_default();
        let follows = turns.remove(cluster);
        turns.insert(cluster.clone(), version?);
        Some(HealthVersions { version: version?, follows })
    }

    fn event(&mut self, fingerprint: Fingerprint, event: Event, cluster: Option<Text>) {
        self.last = self.last.max(Serial::at(event.time)).next();
        self.writes.push(Write::Event(Box::new(EventRecord { serial: self.last, fingerprint, event, cluster })));
    }

    fn contact(&mut self, spoke: SpokeName, time: Time, at: Time) {
        self.open.entry(spoke.clone()).or_insert(Interval(time, time));
        self.extend(&spoke, at);
    }

    fn extend(&mut self, spoke: &SpokeName, to: Time) {
        if let Some(Interval(_, end)) = self.open.get_mut(spoke) {
            *end = to.max(*end);
            self.grown.insert(spoke.clone());
        }
    }

    /// Ends the spoke's sight at its last proof, and says when that was.
    fn close(&mut self, spoke: &SpokeName) -> Option<Time> {
        let sight = self.open.remove(spoke)?;
        self.writes.push(Write::PastSight(spoke.clone(), sight));
        Some(sight.1)
    }
}
