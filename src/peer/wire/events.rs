//! Requests for events, and their responses.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{BodyV1, clamp_limit, convert_all, duplicates::FingerprintV1, same_fields};
use crate::{
    history::{
        ChangeKind, Cursor, Event, EventRecord, Serial,
        query::{EventFilter, EventQuery, EventSlice, Extent, Order},
    },
    model::{InternedString, Kind, SpokeName, Time},
    shard::Index,
};

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct EventFilterV1 {
    spoke: Option<SpokeName>,
    namespace: Option<InternedString>,
    name: Option<InternedString>,
    cluster: Option<InternedString>,
    kind: Option<Kind>,
    type_: Option<InternedString>,
    with_gaps: bool,
    changes: Vec<ChangeKind>,
    since: Option<Time>,
    until: Option<Time>,
}

same_fields!(
    EventFilter,
    EventFilterV1 {
        spoke,
        namespace,
        name,
        cluster,
        kind,
        type_,
        with_gaps,
        changes,
        since,
        until
    }
);

#[derive(Serialize, Deserialize)]
struct CursorV1 {
    serial: Serial,
    shard: Index,
    identity: i64,
}

same_fields!(
    Cursor,
    CursorV1 {
        serial,
        shard,
        identity
    }
);

#[derive(Serialize, Deserialize)]
pub struct EventQueryV1 {
    filter: EventFilterV1,
    order: Order,
    after: Option<CursorV1>,
    limit: usize,
}

impl From<EventQuery> for EventQueryV1 {
    fn from(
        EventQuery {
            filter,
            order,
            after,
            limit,
        }: EventQuery,
    ) -> Self {
        Self {
            filter: filter.into(),
            order,
            after: after.map(Into::into),
            limit,
        }
    }
}

impl From<EventQueryV1> for EventQuery {
    fn from(
        EventQueryV1 {
            filter,
            order,
            after,
            limit,
        }: EventQueryV1,
    ) -> Self {
        Self {
            filter: filter.into(),
            order,
            after: after.map(Into::into),
            limit: clamp_limit(limit),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct EventRecordV1 {
    serial: Serial,
    #[serde(rename = "mark")]
    fingerprint: FingerprintV1,
    event: Event,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cluster: Option<InternedString>,
}

impl From<EventRecord> for EventRecordV1 {
    fn from(
        EventRecord {
            serial,
            fingerprint,
            event,
            cluster,
        }: EventRecord,
    ) -> Self {
        Self {
            serial,
            fingerprint: fingerprint.into(),
            event,
            cluster,
        }
    }
}

impl From<EventRecordV1> for EventRecord {
    fn from(
        EventRecordV1 {
            serial,
            fingerprint,
            event,
            cluster,
        }: EventRecordV1,
    ) -> Self {
        Self {
            serial,
            fingerprint: fingerprint.into(),
            event,
            cluster,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct ExtentV1 {
    began: Serial,
    pruned: Serial,
    settled: Serial,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    behind: bool,
}

same_fields!(
    Extent,
    ExtentV1 {
        began,
        pruned,
        settled,
        behind
    }
);

#[derive(Serialize, Deserialize)]
pub struct EventSliceV1 {
    records: Vec<EventRecordV1>,
    more: bool,
    extent: ExtentV1,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    spokes: Option<BTreeSet<SpokeName>>,
}

impl From<EventSlice> for EventSliceV1 {
    fn from(
        EventSlice {
            records,
            more,
            extent,
            spokes,
        }: EventSlice,
    ) -> Self {
        Self {
            records: convert_all(records),
            more,
            extent: extent.into(),
            spokes: Some(spokes),
        }
    }
}

impl From<EventSliceV1> for EventSlice {
    fn from(
        EventSliceV1 {
            records,
            more,
            extent,
            spokes,
        }: EventSliceV1,
    ) -> Self {
        Self {
            records: convert_all(records),
            more,
            extent: extent.into(),
            spokes: spokes.unwrap_or_default(),
        }
    }
}

impl BodyV1 for EventSliceV1 {
    fn reduce_to_baseline(&mut self) {
        self.records
            .iter_mut()
            .for_each(|record| record.cluster = None);
        self.extent.behind = false;
    }

    fn spoke_set(&mut self) -> Option<&mut Option<BTreeSet<SpokeName>>> {
        Some(&mut self.spokes)
    }
}
