//! A filter of events that can also pick the `spoke` and `gap` events of the objects' spokes.

use std::collections::BTreeSet;

use super::merge_slices;
use crate::{
    fleet::{
        FanOut, MergedResponse, ReadError, history::FindSpokes, history_coverage::HistoryRange,
        merge::Merged,
    },
    history::{
        ChangeKind, Cursor, Event, EventRecord,
        query::{EventFilter, EventQuery, EventSlice, Order},
    },
    model::{InternedString, SpokeName},
    shard::Index,
};

#[derive(Clone, Default)]
pub struct EventSelection {
    pub filter: EventFilter,
    /// The spokes whose own events are wanted too, as far as they are known. `None` if none are wanted.
    spokes: Option<BTreeSet<SpokeName>>,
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
    fn cluster_to_find(&self) -> Option<&InternedString> {
        self.filter
            .cluster
            .as_ref()
            .filter(|_| self.spokes.is_some() && self.filter.spoke.is_none())
    }

    /// True if it found a spoke that was not known, or if more shards than the `missing` ones failed.
    async fn find_spokes(
        &mut self,
        fan_out: &mut FanOut,
        missing: &[Index],
    ) -> Result<bool, ReadError> {
        let Some(name) = self.cluster_to_find().cloned() else {
            return Ok(false);
        };
        let namespace = self.filter.namespace.clone();
        let found = fan_out.ask_history(&FindSpokes { namespace, name }).await?;
        let has_new_failure = found.missing.iter().any(|shard| !missing.contains(shard));
        let spokes = self.spokes.get_or_insert_default();
        let known = spokes.len();
        spokes.extend(
            found
                .responses
                .into_iter()
                .flat_map(|response| response.body),
        );
        Ok(spokes.len() > known || has_new_failure)
    }

    /// Picks the events of the wanted spokes. If there are several, it picks those of other spokes too.
    fn spoke_filter(&self) -> Option<EventFilter> {
        let spokes = self.spokes.as_ref().filter(|spokes| !spokes.is_empty())?;
        let wanted = &self.filter.changes;
        let mut changes = vec![ChangeKind::Spoke, ChangeKind::Gap];
        changes.retain(|change| wanted.is_empty() || wanted.contains(change));
        (!changes.is_empty()).then(|| EventFilter {
            spoke: spokes.first().filter(|_| spokes.len() == 1).cloned(),
            changes,
            since: self.filter.since,
            until: self.filter.until,
            ..EventFilter::default()
        })
    }

    fn is_of_other_spoke(&self, event: &Event) -> bool {
        self.spokes
            .as_ref()
            .zip(event.spoke.as_ref())
            .is_some_and(|(spokes, spoke)| !spokes.contains(spoke))
    }

    /// Whether [`Self::fetch`] would return this event. `None` if only that can tell.
    pub(super) fn matches(
        &self,
        EventRecord {
            serial,
            event,
            cluster,
            ..
        }: &EventRecord,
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
        Some(match self.spoke_filter().filter(|_| event.kind.is_none()) {
            Some(filter) => !self.is_of_other_spoke(event) && filter.matches(*serial, event, None),
            None => self.filter.matches(*serial, event, cluster.as_ref()),
        })
    }

    /// Asks each history for up to `limit` events. The result still has each copy's record of an event.
    ///
    /// With a `range`, the response says what it may lack of that.
    pub(super) async fn fetch(
        &mut self,
        fan_out: &mut FanOut,
        order: Order,
        after: Option<Cursor>,
        limit: usize,
        range: Option<HistoryRange>,
    ) -> Result<(Merged<Cursor, EventRecord>, MergedResponse<EventSlice>), ReadError> {
        loop {
            let query = EventQuery {
                filter: self.filter.clone(),
                also: self.spoke_filter(),
                order,
                after,
                limit,
            };
            let mut response = match range {
                Some(range) => fan_out.read_history(&query, range).await?,
                None => fan_out.ask_history(&query).await?,
            };
            // Not before: a cluster that is created between the two reads must not be passed with its spoke unknown.
            if self.find_spokes(fan_out, &response.missing).await? {
                continue;
            }
            let mut merged = merge_slices(&query, &mut response.responses);
            merged.items.retain(|(_, record)| {
                record.event.kind.is_some() || !self.is_of_other_spoke(&record.event)
            });
            return Ok((merged, response));
        }
    }
}
