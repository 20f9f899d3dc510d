//! What shards ask each other about events, and how the answers are merged.
//!
//! These types are on the wire under `/peer/v1/`: add fields with defaults, and never change one.

use std::{cmp::Ordering, collections::BTreeSet, time::Duration};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    ChangeKind, Cursor, Event, Serial,
    event::{EventRecord, Fingerprint},
};
use crate::{
    model::{Kind, SpokeName, Text, Time},
    peer::{PeerResponse, request::PeerRequest},
    shard::Index,
};

/// Which events are wanted. Every part that is given must match.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EventFilter {
    pub spoke: Option<SpokeName>,
    pub namespace: Option<Text>,
    pub name: Option<Text>,
    pub cluster: Option<Text>,
    pub kind: Option<Kind>,
    pub type_: Option<Text>,
    /// A gap is of no one object, and passes the parts above all the same.
    pub with_gaps: bool,
    pub changes: Vec<ChangeKind>,
    pub since: Option<Time>,
    pub until: Option<Time>,
}

/// Which events come first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    #[default]
    Oldest,
    Newest,
}

impl Order {
    pub fn compare<T: Ord>(self, a: &T, b: &T) -> Ordering {
        if self == Self::Oldest { a.cmp(b) } else { b.cmp(a) }
    }
}

/// Asks for the first `limit` matching events past a cursor.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EventQuery {
    pub filter: EventFilter,
    pub order: Order,
    pub after: Option<Cursor>,
    pub limit: usize,
}

impl PeerRequest for EventQuery {
    const NAME: &str = "events";
    type Answer = EventSlice;
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct EventSlice {
    pub records: Vec<EventRecord>,
    pub more: bool,
    pub extent: Extent,
    /// The spokes of which this shard may have events, held now or not.
    pub spokes: BTreeSet<SpokeName>,
}

impl EventSlice {
    /// What two stores of one shard have between them.
    pub fn unite(self, other: Self, order: Order) -> Self {
        let ends = [&self, &other].into_iter().filter(|slice| slice.more).filter_map(|slice| slice.records.last());
        let horizon = ends.map(|record| record.serial).min_by(|a, b| order.compare(a, b));
        let mut records: Vec<_> = self.records.into_iter().chain(other.records).collect();
        records.retain(|record| horizon.is_none_or(|horizon| order.compare(&record.serial, &horizon).is_le()));
        records.sort_by(|a, b| order.compare(&a.serial, &b.serial));
        records.dedup_by_key(|record| record.serial);
        let (began, pruned) = (self.extent.began.min(other.extent.began), self.extent.pruned.max(other.extent.pruned));
        Self { records, more: horizon.is_some(), extent: Extent { began, pruned, ..self.extent }, ..self }
    }
}

/// How far one shard's history reaches.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Extent {
    pub began: Serial,
    /// The last event that was removed for its age or for room.
    pub pruned: Serial,
    /// No event will be added before this.
    pub settled: Serial,
    /// Changes that the rest of the API already shows were still waiting to be written.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub behind: bool,
}

impl Extent {
    /// When the history begins, if that cuts short a question about everything from `since` on.
    pub fn cut(self, since: Option<Time>) -> Option<Time> {
        let begins = if since.is_some() { self.began.max(self.pruned) } else { self.pruned };
        (begins > since.map_or(Serial::default(), Serial::at)).then(|| begins.time())
    }
}

impl EventQuery {
    /// The serials that shard `index` must look between, both excluded.
    pub fn bounds(&self, index: Index) -> (Serial, Serial) {
        let low = self.filter.since.map_or(Serial::default(), Serial::at);
        let high = self.filter.until.map_or(Serial::MAX, |until| Serial::at(until + Duration::from_millis(1)));
        let Some(Cursor { serial, shard, .. }) = self.after else { return (low, high) };
        // Of two events with one serial, that of the lower shard is the older.
        match self.order {
            Order::Oldest => (low.max(Serial(serial.0.saturating_sub((index > shard).into()))), high),
            Order::Newest => (low, high.min(Serial(serial.0.saturating_add((index < shard).into())))),
        }
    }

    /// Every shard's events in order, as far as none can be missing, and that place if there may be more beyond it.
    /// With `settled`, that leaves out what is so new that another shard may yet record something older.
    pub fn merge(&self, replies: &mut [PeerResponse<EventSlice>], settled: bool) -> (Vec<ShardEvent>, Option<Cursor>) {
        let (mut all, mut ends) = (Vec::new(), Vec::new());
        let orphaned = self.after.filter(|after| replies.iter().all(|reply| reply.roster.index != after.shard));
        for PeerResponse { roster, answer } in replies {
            let mut theirs: Vec<_> = answer.records.drain(..).map(|it| ShardEvent::new(it, roster.index)).collect();
            ends.extend(theirs.last().filter(|_| answer.more).map(|last| last.cursor));
            ends.extend(settled.then_some(Cursor::from(answer.extent.settled)));
            if let Some(after) = orphaned.filter(|_| self.order == Order::Oldest) {
                skip_through_twin(&mut theirs, after);
            }
            all.append(&mut theirs);
        }
        let horizon = ends.into_iter().min_by(|a, b| self.order.compare(a, b));
        all.retain(|each| horizon.is_none_or(|horizon| self.order.compare(&each.cursor, &horizon).is_le()));
        all.sort_by(|a, b| self.order.compare(&a.cursor, &b.cursor));
        (all, horizon)
    }
}

/// The shard whose event was served last is gone, so it cannot say that this copy's later records repeat its own.
fn skip_through_twin(events: &mut Vec<ShardEvent>, served: Cursor) {
    let soon = |each: &&ShardEvent| each.cursor.serial.time().since(served.serial.time()) < Duration::from_secs(10);
    if let Some(twin) = events.iter().take_while(soon).find(|each| each.cursor.identity == served.identity) {
        let (spoke, cursor) = (twin.event.spoke.clone(), twin.cursor);
        events.retain(|each| each.event.spoke != spoke || each.cursor > cursor);
    }
}

/// One shard's record of an event, placed among those of all.
#[derive(Debug)]
pub struct ShardEvent {
    pub cursor: Cursor,
    pub event: Event,
    fingerprint: Fingerprint,
}

impl ShardEvent {
    fn new(EventRecord { serial, fingerprint, event, .. }: EventRecord, shard: Index) -> Self {
        let cursor = Cursor { serial, shard, identity: fingerprint.identity };
        Self { cursor, fingerprint, event: Event { id: cursor.to_string(), ..event } }
    }

    /// What to ask the shard that gave `reply`, if it could have recorded this event too.
    pub fn probe(&self, reply: &PeerResponse<EventSlice>) -> Option<DuplicateProbe> {
        let (Cursor { serial, shard, .. }, other) = (self.cursor, reply.roster.index);
        let spoke = self.event.spoke.as_ref().filter(|spoke| other != shard && reply.answer.spokes.contains(*spoke))?;
        Some(DuplicateProbe {
            fingerprint: self.fingerprint,
            before: if other < shard { serial.next() } else { serial },
            gap_in: (self.event.change == ChangeKind::Gap).then(|| spoke.clone()),
        })
    }
}

/// Asks, of each of another shard's events, whether this shard recorded it first. The first record is the one shown.
#[derive(Clone, Serialize, Deserialize)]
pub struct DuplicateCheck(pub Vec<DuplicateProbe>);

impl PeerRequest for DuplicateCheck {
    const NAME: &str = "twins";
    type Answer = Vec<bool>;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DuplicateProbe {
    #[serde(rename = "mark")]
    pub fingerprint: Fingerprint,
    pub before: Serial,
    /// One copy's gap is none if another had this spoke in sight all through it.
    pub gap_in: Option<SpokeName>,
}

impl DuplicateProbe {
    /// Where to start looking. A version is exact, so it leaves room for clocks that differ.
    pub fn after(&self) -> Serial {
        let Some(earliest) = self.fingerprint.earliest else { return Serial::default() };
        Serial::at(match self.gap_in {
            // A gap that ended about when this one began is the one before.
            Some(_) => earliest + self.before.time().since(earliest) / 2,
            None if self.fingerprint.watched => earliest - Duration::from_mins(1),
            None => earliest,
        })
    }
}
