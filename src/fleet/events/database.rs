//! Lists and streams of events from the database, which has each event once.

use std::time::Duration;

use tokio::time::Instant;

use super::{
    EventSelection, EventSelector,
    feed::{BATCH_EVENTS, EventBatch},
};
use crate::{
    fleet::{
        FanOut, ReadError,
        merge::{Merged, SortedRun, merge},
        pager::ListChunk,
    },
    history::{
        self, Cursor, Event, EventRecord,
        postgres::Progress,
        query::{EventQuery, Extent, Order},
    },
};

impl EventSelection {
    async fn fetch_from_database(
        &mut self,
        fan_out: &FanOut,
        order: Order,
        after: Option<Cursor>,
        limit: usize,
    ) -> Result<(Merged<Cursor, EventRecord>, Progress), ReadError> {
        let database = fan_out.database().ok_or(history::Error::Stopped)?;
        loop {
            let filters = [self.filter.clone()].into_iter().chain(self.spoke_filter());
            let queries = filters
                .map(|filter| EventQuery {
                    filter,
                    order,
                    after,
                    limit,
                })
                .collect();
            let (pages, progress) = database.fleet_events(queries).await?;
            // Not before: a cluster that is created between the two reads must not be passed with its spoke unknown.
            if let Some(name) = self.cluster_to_find() {
                let found = database
                    .spokes_of_cluster(self.filter.namespace.clone(), name.clone())
                    .await?;
                let known = self.spokes.get_or_insert_default();
                if !found.is_subset(known) {
                    known.extend(found);
                    continue;
                }
            }
            let mut merged = merge(
                pages
                    .into_iter()
                    .map(|(items, more)| SortedRun { items, more }),
                order,
                None,
            );
            merged.items.dedup_by_key(|(cursor, _)| *cursor);
            return Ok((
                merged.filter_map(|_, record| Some(record).filter(|it| self.is_wanted(it))),
                progress,
            ));
        }
    }
}

impl EventSelector {
    pub(super) async fn fetch_from_database(
        mut self,
        fan_out: &mut FanOut,
        after: Option<Cursor>,
        limit: usize,
    ) -> Result<ListChunk<Cursor, Event>, ReadError> {
        let filter = self.selection.filter.clone();
        let mut coverage = fan_out
            .database_coverage(filter.until, |it| it.coverage(filter.spoke.as_ref()))
            .await?;
        let (merged, progress) = self
            .selection
            .fetch_from_database(fan_out, self.order, after, limit)
            .await?;
        coverage.warnings.extend(
            progress
                .extent
                .cut(filter.since)
                .map(|start| format!("the history begins at {start}")),
        );
        Ok(ListChunk {
            merged: merged.filter_map(|_, record| Some(record.event)),
            coverage,
        })
    }
}

impl EventBatch {
    pub(super) async fn fetch_from_database(
        fan_out: &FanOut,
        selection: &mut EventSelection,
        after: Cursor,
    ) -> Result<Self, ReadError> {
        let requested_at = Instant::now();
        let (mut merged, progress) = selection
            .fetch_from_database(fan_out, Order::Oldest, Some(after), BATCH_EVENTS)
            .await?;
        let page_end = merged.watermark;
        merged.end_at(progress.extent.settled.into(), Order::Oldest);
        let topology = fan_out.topology();
        // The batch ends where the slowest active shard is, so only a silent one can be missing.
        let before_the_end = progress.extent.settled.time() - Duration::from_millis(1);
        let missing = progress.missing(
            topology.totals.unwrap_or(0),
            before_the_end,
            topology.known.keys(),
        );
        let present = progress
            .recorders
            .keys()
            .filter(|shard| !missing.contains(shard));
        let extents = present
            .map(|&shard| (Some(shard), Extent::default()))
            .chain([(None, progress.extent)])
            .collect();
        Ok(Self::new(
            requested_at,
            after,
            merged,
            page_end,
            extents,
            missing,
        ))
    }
}
