//! Turns the notes of the inbox into what the stores must write.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    ChangeKind, Event, Serial, describe,
    event::{Mark, Record, Turn},
    inbox::Note,
    interval::Span,
};
use crate::{
    index::{Change, Entry, Origin, View, What},
    model::{Key, Kind, Object, SpokeName, SpokeState, Text, Time},
};

#[derive(Debug)]
pub enum Write {
    /// With the name of the cluster that it is about, or whose pool it is about.
    Event(Box<Record>, Option<Text>),
    /// A span for which the spoke was watched without a break, as far as it has got.
    Sight(SpokeName, Span),
    /// The same, once it has ended.
    PastSight(SpokeName, Span),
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
    pub open: BTreeMap<SpokeName, Span>,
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
                    self.event(Mark::new(&gap, "", None, Some(time)), gap, None);
                }
            }
        }
        let grown = std::mem::take(&mut self.grown).into_iter();
        self.writes.extend(grown.filter_map(|spoke| self.open.get(&spoke).map(|&sight| Write::Sight(spoke, sight))));
        std::mem::take(&mut self.writes)
    }

    fn change(&mut self, Change { time, spoke, what, origin, last_contact }: Change) {
        match what {
            What::Object { before, after } => {
                let version = if let Origin::Watch(version) = &origin { Some(&**version) } else { None };
                let Some(object) = after.as_ref().or(before.as_ref()).map(|entry| entry.object.clone()) else { return };
                for event in describe::object(&spoke, time, before.as_deref(), after.as_deref()) {
                    let mut mark = Mark::new(&event, &object.uid, version, last_contact);
                    if object.kind() == Kind::HostedCluster && event.change != ChangeKind::Condition {
                        let version = version.filter(|_| event.change == ChangeKind::Health);
                        mark.turn = self.turn(&spoke, &object.key, version.and_then(|version| version.parse().ok()));
                    }
                    self.event(mark, event, Some(object.cluster_key().name));
                }
                let standing = |entry: &Option<Arc<Entry>>| entry.as_ref().map(|it| (it.serving(), it.id.clone()));
                if object.kind() == Kind::HostedCluster && standing(&before) != standing(&after) {
                    // The event itself shows that the spoke was in sight, sooner than its quietest watch will.
                    self.extend(&spoke, time);
                    self.writes.push(Write::Stretch(spoke.clone(), time, object.clone(), after.clone()));
                }
                self.writes.push(Write::Object(spoke, object, after));
            }
            What::Link { from, link } => {
                if link.state != SpokeState::Live {
                    self.close(&spoke);
                }
                let event = describe::link(&spoke, time, from, &link);
                // Another copy's word from before this one's last cannot stand for what follows that.
                let earliest = self.linked.insert(spoke.clone(), time).max(last_contact);
                self.event(Mark::new(&event, "", None, earliest), event, None);
                self.spokes.insert(spoke);
            }
            What::Relisted => {
                let from = self.close(&spoke).max(last_contact);
                let message = "the spoke was not watched for a time; what differs since is dated by the new list";
                let gap = Event::new(ChangeKind::Gap, time, Some(spoke)).spanning(from, Some(time), message);
                self.event(Mark::new(&gap, "", None, from), gap, None);
            }
            What::Contact { at, view } => {
                self.writes.push(Write::View(spoke.clone(), time, view));
                self.contact(spoke, time, at);
            }
            What::Released => {
                self.close(&spoke);
                self.turns.remove(&spoke);
                self.writes.push(Write::Release(spoke, time));
            }
        }
    }

    fn turn(&mut self, spoke: &SpokeName, cluster: &Key, version: Option<i64>) -> Option<Turn> {
        let turns = self.turns.entry(spoke.clone()).or_default();
        let follows = turns.remove(cluster);
        turns.insert(cluster.clone(), version?);
        Some(Turn { version: version?, follows })
    }

    fn event(&mut self, mark: Mark, event: Event, cluster: Option<Text>) {
        self.last = self.last.max(Serial::at(event.time)).next();
        self.writes.push(Write::Event(Box::new(Record { serial: self.last, mark, event }), cluster));
    }

    fn contact(&mut self, spoke: SpokeName, time: Time, at: Time) {
        self.open.entry(spoke.clone()).or_insert(Span(time, time));
        self.extend(&spoke, at);
    }

    fn extend(&mut self, spoke: &SpokeName, to: Time) {
        if let Some(Span(_, end)) = self.open.get_mut(spoke) {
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
