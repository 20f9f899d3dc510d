//! Reports on a range of time: availability, outages and operations.
//!
//! A [`ReportRequest`] becomes a [`plan`]. The [`timelines`] of all objects then pass through one of the [`topics`]
//! into a [`table`], which is cached for its following pages. Any shard can compute it again from a page's token.

mod gaps;
pub(super) mod order;
pub(super) mod plan;
mod range;
pub(super) mod table;
pub(super) mod timelines;
pub(super) mod topics;

use std::sync::Arc;

use tracing::Span;

pub use self::{plan::ReportRequest, range::ReportRange, table::ReportPage};
use self::{
    plan::{Plan, Window},
    table::{Table, TableBuilder},
    timelines::TimelineReader,
    topics::Accumulator,
};
use super::{
    Error, Fleet, Held, ReadError,
    budget::{Reservation, Share},
    cache::Cache,
};
use crate::{clock, limits, report::ReportQuery};

/// Answers the requests for one topic.
pub(super) struct Reporter<A: Accumulator> {
    /// By the JSON of their plans.
    tables: Cache<String, Held<Table<A>>>,
}

impl<A: Accumulator> Reporter<A> {
    pub fn new(share: &Share) -> Self {
        Self {
            tables: Cache::new(share.clone()),
        }
    }

    pub async fn answer(
        &self,
        fleet: &Arc<Fleet>,
        mut request: ReportRequest,
    ) -> Result<ReportPage<A::Item, A::Totals>, Error> {
        request.filter = fleet.normalize(request.filter);
        let stuck_after = fleet.local.state.snapshot().stuck_after;
        let (plan, window) = request.plan::<A>(clock::now(), stuck_after)?;
        let key =
            serde_json::to_string(&plan).map_err(|error| Error::Invalid(error.to_string()))?;
        // The budget does not pay for a report on one name, which is quick to compute again.
        let is_cached = plan.stop_after.is_none() && plan.filter.name.is_none();
        // A first page is always computed, so that it has what was written since the last one.
        let table = match window.after.as_ref().and_then(|_| self.tables.get(&key)) {
            Some(table) => table,
            None => Arc::new(compute(fleet, Arc::new(plan), &window).await?),
        };
        let page = Table::page(table.clone(), &window);
        if is_cached && page.frame.next.is_some() {
            self.tables.keep(key, table);
        }
        Ok(page)
    }
}

async fn compute<A: Accumulator>(
    fleet: &Arc<Fleet>,
    plan: Arc<Plan>,
    window: &Window,
) -> Result<Held<Table<A>>, ReadError> {
    let last_served = window.after.as_ref().and_then(|(_, key)| key.name.clone());
    let query = ReportQuery {
        topic: A::TOPIC,
        kind: plan.kind,
        range: plan.range,
        filter: plan.filter.clone(),
        by: plan.by.clone(),
        after: plan.stop_after.and(last_served),
        limit: plan
            .stop_after
            .map_or(limits::PEER_ITEMS, |limit| limit + 1),
    };
    let share = &fleet.local.budget.history;
    let attempt = |reservation| {
        let reader = TimelineReader::new(fleet.fan_out(plan.scope), query.clone());
        fill(TableBuilder::new(plan.clone()), reader, reservation)
    };
    share.run(timelines::reading_bytes(&query), attempt).await
}

#[tracing::instrument(level = "debug", name = "compute", skip_all)]
async fn fill<A: Accumulator>(
    mut builder: TableBuilder<A>,
    mut reader: TimelineReader,
    mut reservation: Reservation,
) -> Result<Held<Table<A>>, ReadError> {
    let reading_bytes = timelines::reading_bytes(&reader.query);
    loop {
        let has_more = reader
            .advance(|name, pieces| builder.add(name, pieces))
            .await?;
        if builder.rows() > limits::REPORT_ROWS {
            return Err(ReadError::TooManyRows);
        }
        reservation
            .grow_to(reading_bytes + builder.peak_bytes())
            .await?;
        if !has_more || builder.is_full() {
            break;
        }
    }
    // The sort cannot be interrupted, so the reservation goes with it.
    let span = Span::current();
    let sorting = tokio::task::spawn_blocking(move || {
        let table = span.in_scope(|| builder.finish(|has_objects| reader.finish(has_objects)));
        (table, reservation)
    });
    let (table, reservation) = sorting.await?;
    let bytes = table.bytes();
    reservation.hold(table, bytes).await
}
