//! Queries for events and intervals, and their results.

use std::{cmp::Ordering, time::Duration};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{ChangeKind, Cursor, Event, EventRecord, Serial};
use crate::{
    index::ObjectFilter,
    model::{InternedString, Interval, Key, Kind, SpokeName, Time},
    shard::Index,
};

/// Which events are wanted. Every part that is given must match.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EventFilter {
    pub spoke: Option<SpokeName>,
    pub namespace: Option<InternedString>,
    pub name: Option<InternedString>,
    pub cluster: Option<InternedString>,
    pub kind: Option<Kind>,
    pub type_: Option<InternedString>,
    /// Gaps are about no single object. With this, they match whatever the five parts above say.
    pub with_gaps: bool,
    pub changes: Vec<ChangeKind>,
    pub since: Option<Time>,
    pub until: Option<Time>,
}

impl EventFilter {
    /// The serials that `since` and `until` allow lie between these two, both excluded.
    pub fn bounds(&self) -> (Serial, Serial) {
        let low = self.since.map_or(Serial::default(), Serial::at);
        (
            low,
            self.until.map_or(Serial::MAX, |until| {
                Serial::at(until + Duration::from_millis(1))
            }),
        )
    }

    /// Whether a store would return this event for this filter.
    pub fn matches(&self, serial: Serial, event: &Event, cluster: Option<&InternedString>) -> bool {
        fn allows<T: PartialEq>(wanted: &Option<T>, actual: &Option<T>) -> bool {
            wanted.is_none() || wanted == actual
        }
        let (low, high) = self.bounds();
        let in_scope = (low < serial && serial < high)
            && allows(&self.spoke, &event.spoke)
            && (self.changes.is_empty() || self.changes.contains(&event.change));
        if !in_scope || (self.with_gaps && event.change == ChangeKind::Gap) {
            return in_scope;
        }
        allows(&self.namespace, &event.namespace)
            && allows(&self.name, &event.name)
            && allows(&self.kind, &event.kind)
            && allows(&self.type_, &event.type_)
            && (self.cluster.is_none() || self.cluster.as_ref() == cluster)
    }

    /// Whether it picks only events about spokes. Those are few and have no name, so an index finds them.
    pub(super) fn is_of_spokes(&self) -> bool {
        let is_of_spoke =
            |change: &ChangeKind| matches!(change, ChangeKind::Spoke | ChangeKind::Gap);
        !self.changes.is_empty() && self.changes.iter().all(is_of_spoke)
    }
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
        if self == Self::Oldest {
            a.cmp(b)
        } else {
            b.cmp(a)
        }
    }
}

/// Asks for the first `limit` matching events after a cursor.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EventQuery {
    pub filter: EventFilter,
    /// Picks more events. A filter of its own can use an index of its own.
    pub also: Option<EventFilter>,
    pub order: Order,
    pub after: Option<Cursor>,
    pub limit: usize,
}

impl EventQuery {
    pub(super) fn filters(&self) -> impl Iterator<Item = &EventFilter> {
        [&self.filter].into_iter().chain(&self.also)
    }
}

/// The first events that match one filter, with every copy's record of each.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct EventPage {
    pub records: Vec<(Cursor, EventRecord)>,
    pub more: bool,
}

impl EventPage {
    /// A page whose messages are longer than this, on average over its limit, is cut short.
    const MESSAGE_BYTES: usize = 4096;

    /// Takes only as many of `records` as fit. Each comes with its writer.
    pub(super) fn fill<E>(
        limit: usize,
        records: impl Iterator<Item = Result<(Index, EventRecord), E>>,
    ) -> Result<Self, E> {
        let mut page = Self::default();
        let mut room = limit.saturating_mul(Self::MESSAGE_BYTES);
        for record in records {
            page.more = page.records.len() == limit || room == 0;
            if page.more {
                break;
            }
            let (writer, mut record) = record?;
            let cursor = Cursor::of(writer, &record);
            record.event.id = cursor.to_string();
            room = room.saturating_sub(record.event.text_bytes());
            page.records.push((cursor, record));
        }
        Ok(page)
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct EventSlice {
    /// One for each filter of the query.
    pub pages: Vec<EventPage>,
    pub extent: Extent,
    /// The shards whose records were read.
    pub writers: Vec<Index>,
    /// The shards that cannot write, and may have events that no other copy has.
    pub silent: Vec<Index>,
}

/// How far one history reaches.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Extent {
    pub began: Serial,
    /// The last event that was removed for its age or to free space.
    pub pruned: Serial,
    /// No shard that is writing will add an event before this. `None` if none is writing.
    pub settled: Option<Serial>,
    /// Changes that the rest of the API already shows were still waiting to be written.
    pub behind: bool,
}

impl Extent {
    /// When the history begins, if that is too late for a query from `since` on.
    pub fn cut(self, since: Option<Time>) -> Option<Time> {
        let begins = if since.is_some() {
            self.began.max(self.pruned)
        } else {
            self.pruned
        };
        (begins > since.map_or(Serial::default(), Serial::at)).then(|| begins.time())
    }
}

/// Asks for the intervals that overlap a range, of the first `limit` objects after a position that have any.
#[derive(Clone)]
pub struct IntervalQuery {
    pub kind: Kind,
    pub range: Interval,
    /// Only its parts about spokes' and objects' names are applied.
    pub filter: ObjectFilter,
    /// Without them, every interval's attributes are empty.
    pub with_attributes: bool,
    pub after: Option<(SpokeName, Key)>,
    pub limit: usize,
}
