//! The availability of clusters, from the histories of all shards.

use super::{
    FanOut, ListRequest, LocalShard, ReadError,
    merge::{Merged, SortedRun, merge},
    objects::Position,
    pager::ListChunk,
    request::{BaselineFilters, PeerRequest},
    wire,
};
use crate::{
    history::{
        availability::{Availability, AvailabilityQuery, AvailabilitySlice},
        query::Order,
    },
    index::Snapshot,
};

impl PeerRequest for AvailabilityQuery {
    const ROUTE: &str = "uptime";
    const BASELINE_FILTERS: Option<BaselineFilters> =
        Some(BaselineFilters { pointer: "", fields: &["window", "spoke", "namespace", "name", "after", "limit"] });
    /// One slice for each of the shard's stores.
    type Body = Vec<AvailabilitySlice>;
    type RequestV1 = wire::AvailabilityQueryV1;
    type BodyV1 = wire::AvailabilitySlicesV1;

    async fn execute(&self, shard: &LocalShard, _: &Snapshot) -> Result<Self::Body, ReadError> {
        Ok(shard.history.availability(self).await?)
    }
}

impl ListRequest for AvailabilityQuery {
    type Key = Position;
    type Item = Availability;
    const READS_HISTORY: bool = true;

    async fn fetch(
        self,
        fan_out: &mut FanOut,
        after: Option<Position>,
        limit: usize,
    ) -> Result<ListChunk<Position, Availability>, ReadError> {
        let query = Self { after, limit, ..self };
        let response = fan_out.send(&query).await?;
        let coverage = response.coverage(query.spoke.as_ref());
        let slices = response.responses.into_iter().flat_map(|response| response.body);
        Ok(ListChunk { merged: merge_slices(&query, slices), coverage })
    }
}

/// One row for each cluster, from the intervals that all stores have of it.
pub fn merge_slices(
    query: &AvailabilityQuery,
    slices: impl IntoIterator<Item = AvailabilitySlice>,
) -> Merged<Position, Availability> {
    let runs = slices.into_iter().map(|slice| SortedRun { more: slice.more, items: slice.into_observed() });
    let mut merged = merge(runs, Order::Oldest, query.after.as_ref());
    merged.items.dedup_by(|(position, other), (first_position, first)| {
        let is_same_cluster = position == first_position;
        if is_same_cluster {
            first.unite(std::mem::take(other));
        }
        is_same_cluster
    });
    merged.filter_map(|position, intervals| Some(Availability::new(position.clone(), intervals, query.window)))
}
