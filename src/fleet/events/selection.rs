//! A filter of events that can also pick the `spoke` and `gap` events of the objects' spokes.
//!
//! Those are a second query with the first release's filters, so a shard of any release answers in full.

use std::collections::BTreeSet;

use super::{merge_shards, merge_stores};
use crate::{
    fleet::{
        FanOut, MergedResponse, ReadError,
        merge::Merged,
        objects::{ListObjects, ObjectSelector},
    },
    history::{
        ChangeKind, Cursor, Event, EventRecord, Serial,
        query::{EventFilter, EventQuery, EventSlice, Order},
    },
    index::ObjectFilter,
    limits,
    model::{InternedString, Kind, SpokeName, Time},
};

#[derive(Clone, Default)]
pub struct EventSelection {
    pub filter: EventFilter,
    /// The spokes whose own events are wanted too, as far as they are known. `None` if none are wanted.
    pub(super) spokes: Option<BTreeSet<SpokeName>>,
}

impl From<EventFilter> for EventSelection {
    fn from(filter: EventFilter) -> Self {
        Self {
            filter,
            spokes: None,
        }
    }
}

impl EventSelection {
    /// With the events of the filter's spoke, or else of each spoke that has or had the filter's cluster.
    pub fn with_spoke_events(filter: EventFilter) -> Self {
        Self {
            spokes: Some(filter.spoke.iter().cloned().collect()),
            filter,
        }
    }

    /// The cluster whose spokes must be looked up.
    pub(super) fn cluster_to_find(&self) -> Option<&InternedString> {
        self.filter
            .cluster
            .as_ref()
            .filter(|_| self.spokes.is_some() && self.filter.spoke.is_none())
    }

    async fn find_spokes(&mut self, fan_out: &mut FanOut) -> Result<(), ReadError> {
        let Some(name) = self.cluster_to_find().cloned() else {
            return Ok(());
        };
        let kind = Kind::HostedCluster;
        let limit = limits::PEER_ITEMS;
        let namespace = self.filter.namespace.clone();
        let filter = ObjectFilter {
            namespace: namespace.clone(),
            name: Some(name.clone()),
            ..ObjectFilter::default()
        };
        let present = fan_out
            .send(&ListObjects {
                selector: ObjectSelector { kind, filter },
                after: None,
                limit,
            })
            .await?;
        let changes = vec![ChangeKind::Health, ChangeKind::Created, ChangeKind::Deleted];
        let filter = EventFilter {
            namespace,
            name: Some(name),
            kind: Some(kind),
            changes,
            ..EventFilter::default()
        };
        let past = fan_out
            .send(&EventQuery {
                filter,
                order: Order::Newest,
                after: None,
                limit,
            })
            .await?;

        let present = present
            .responses
            .into_iter()
            .flat_map(|it| it.body.items)
            .map(|cluster| cluster.spoke);
        let past = past
            .responses
            .into_iter()
            .flat_map(|it| it.body.records)
            .map(|record| record.event.spoke);
        self.spokes
            .get_or_insert_default()
            .extend(present.chain(past).flatten());
        Ok(())
    }

    /// Picks the events of the wanted spokes. If there are several, it picks those of other spokes too.
    pub(super) fn spoke_filter(&self) -> Option<EventFilter> {
        let spokes = self.spokes.as_ref()?;
        let EventFilter {
            changes: wanted,
            since,
            until,
            ..
        } = &self.filter;
        let mut changes = vec![ChangeKind::Spoke, ChangeKind::Gap];
        changes.retain(|change| wanted.is_empty() || wanted.contains(change));
        let spoke = spokes.first().filter(|_| spokes.len() == 1).cloned();
        // With no spoke the range is empty. The response still tells which shards failed during the lookup.
        let until = if spokes.is_empty() {
            Some(Time::from_millis(0))
        } else {
            *until
        };
        (!changes.is_empty()).then(|| EventFilter {
            spoke,
            changes,
            since: *since,
            until,
            ..EventFilter::default()
        })
    }

    fn is_of_other_spoke(&self, event: &Event) -> bool {
        self.spokes
            .as_ref()
            .zip(event.spoke.as_ref())
            .is_some_and(|(spokes, spoke)| !spokes.contains(spoke))
    }

    /// False for what [`Self::spoke_filter`] picks beyond the wanted spokes.
    pub(super) fn is_wanted(&self, record: &EventRecord) -> bool {
        record.event.kind.is_some() || !self.is_of_other_spoke(&record.event)
    }

    /// Whether [`Self::fetch`] would return this event. `None` if only that can tell.
    pub(super) fn matches(
        &self,
        serial: Serial,
        event: &Event,
        cluster: Option<&InternedString>,
    ) -> Option<bool> {
        if let Some(name) = self
            .cluster_to_find()
            .filter(|_| self.is_of_other_spoke(event))
        {
            // A spoke's first list makes no event for the cluster.
            let is_live = event.change == ChangeKind::Spoke && event.to.as_deref() == Some("live");
            if is_live || (event.change == ChangeKind::Created && event.name.as_ref() == Some(name))
            {
                return None;
            }
        }
        match self.spoke_filter().filter(|_| event.kind.is_none()) {
            Some(filter) => {
                Some(!self.is_of_other_spoke(event) && filter.matches(serial, event, None)?)
            }
            None => self.filter.matches(serial, event, cluster),
        }
    }

    /// Asks each shard for up to `limit` events. The result still has each copy's record of an event.
    pub(super) async fn fetch(
        &mut self,
        fan_out: &mut FanOut,
        order: Order,
        after: Option<Cursor>,
        limit: usize,
    ) -> Result<(Merged<Cursor, EventRecord>, MergedResponse<EventSlice>), ReadError> {
        let query = EventQuery {
            filter: self.filter.clone(),
            order,
            after,
            limit,
        };
        let mut response = fan_out.send(&query).await?;
        // Not before: a cluster that is created between the two requests must not be passed with its spoke unknown.
        self.find_spokes(fan_out).await?;
        if let Some(filter) = self.spoke_filter() {
            // A shard that failed is not asked again, so the later response names all that are missing.
            let later = fan_out
                .send(&EventQuery {
                    filter,
                    order,
                    after,
                    limit,
                })
                .await?;
            for earlier in std::mem::replace(&mut response, later).responses {
                if let Some(same) = response
                    .responses
                    .iter_mut()
                    .find(|it| it.status.index == earlier.status.index)
                {
                    same.body = merge_stores([earlier.body, std::mem::take(&mut same.body)], order);
                }
            }
        }
        let merged = merge_shards(&query, &mut response.responses);
        Ok((
            merged.filter_map(|_, record| Some(record).filter(|it| self.is_wanted(it))),
            response,
        ))
    }
}
