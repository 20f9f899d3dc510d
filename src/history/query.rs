//! Queries for events and intervals, and their results.

use std::{cmp::Ordering, collections::BTreeSet, time::Duration};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{ChangeKind, Cursor, Event, EventRecord, Fingerprint, HealthVersions, Serial};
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
    ///
    /// `None` if that depends on the cluster of a pool, and `cluster` is absent. The first release does not send it.
    pub fn matches(
        &self,
        serial: Serial,
        event: &Event,
        cluster: Option<&InternedString>,
    ) -> Option<bool> {
        fn allows<T: PartialEq>(wanted: &Option<T>, actual: &Option<T>) -> bool {
            wanted.is_none() || wanted == actual
        }
        let (low, high) = self.bounds();
        let in_scope = (low < serial && serial < high)
            && allows(&self.spoke, &event.spoke)
            && (self.changes.is_empty() || self.changes.contains(&event.change));
        if !in_scope || (self.with_gaps && event.change == ChangeKind::Gap) {
            return Some(in_scope);
        }
        let is_of_object = allows(&self.namespace, &event.namespace)
            && allows(&self.name, &event.name)
            && allows(&self.kind, &event.kind)
            && allows(&self.type_, &event.type_);
        match (self.cluster.as_ref().filter(|_| is_of_object), event.kind) {
            (None, _) => Some(is_of_object),
            (Some(_), None) => Some(false),
            (Some(wanted), Some(Kind::HostedCluster)) => Some(event.name.as_ref() == Some(wanted)),
            (Some(wanted), Some(Kind::NodePool)) => Some(cluster? == wanted),
        }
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
    pub order: Order,
    pub after: Option<Cursor>,
    pub limit: usize,
}

impl EventQuery {
    /// The serials that shard `index` must look between, both excluded.
    pub fn bounds(&self, index: Index) -> (Serial, Serial) {
        let (low, high) = self.filter.bounds();
        let Some(Cursor { serial, shard, .. }) = self.after else {
            return (low, high);
        };
        // Of two events with the same serial, the event of the lower shard is the older.
        match self.order {
            Order::Oldest => (
                low.max(Serial(serial.0.saturating_sub((index > shard).into()))),
                high,
            ),
            Order::Newest => (
                low,
                high.min(Serial(serial.0.saturating_add((index < shard).into()))),
            ),
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct EventSlice {
    pub records: Vec<EventRecord>,
    pub more: bool,
    pub extent: Extent,
    /// The spokes of which this shard may have events, whether it still holds them or not.
    pub spokes: BTreeSet<SpokeName>,
}

/// How far one shard's history reaches.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Extent {
    pub began: Serial,
    /// The last event that was removed for its age or to free space.
    pub pruned: Serial,
    /// No event will be added before this.
    pub settled: Serial,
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

/// Asks, for each of another shard's events, whether this shard recorded it first. Only the first record is shown.
#[derive(Clone, Serialize, Deserialize)]
pub struct DuplicateCheck(pub Vec<DuplicateProbe>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DuplicateProbe {
    pub fingerprint: Fingerprint,
    pub before: Serial,
    /// Set for a gap. The gap is not shown if the probed shard watched this spoke for the whole of it.
    pub gap_in: Option<SpokeName>,
}

impl DuplicateProbe {
    /// The probe for shard `other` about a record of shard `recorder`.
    pub fn new(record: &EventRecord, recorder: Index, other: Index) -> Self {
        Self {
            fingerprint: record.fingerprint,
            before: if other < recorder {
                record.serial.next()
            } else {
                record.serial
            },
            gap_in: record
                .event
                .spoke
                .clone()
                .filter(|_| record.event.is_gap_before_list()),
        }
    }

    /// Decides from what the probed shard has on the same subject, between [`Self::after`] and `before`. Each is asked
    /// only if it matters.
    pub fn is_duplicate<E>(
        &self,
        same_version: impl FnOnce() -> Result<bool, E>,
        same_health_change: impl FnOnce(i64) -> Result<bool, E>,
        same_latest_outcome: impl FnOnce() -> Result<bool, E>,
        watched_through: impl FnOnce() -> Result<bool, E>,
    ) -> Result<bool, E> {
        Ok(match self.fingerprint.health_versions {
            Some(HealthVersions {
                follows: Some(follows),
                ..
            }) => same_version()? || same_health_change(follows)?,
            Some(HealthVersions { follows: None, .. }) => same_version()? || same_latest_outcome()?,
            None if self.fingerprint.watched => same_version()?,
            None => same_latest_outcome()? || (self.gap_in.is_some() && watched_through()?),
        })
    }

    /// Where to start looking. A resourceVersion matches exactly, so with one there is a margin for clock skew.
    pub fn after(&self) -> Serial {
        let Some(earliest) = self.fingerprint.earliest else {
            return Serial::default();
        };
        Serial::at(match self.gap_in {
            // A gap that ended at about the start of this gap is an earlier gap, not a duplicate.
            Some(_) => earliest + self.before.time().since(earliest) / 2,
            None if self.fingerprint.watched => earliest - Duration::from_mins(1),
            None => earliest,
        })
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

#[cfg(test)]
mod tests;
