//! Reads the timelines of objects from the histories of all shards, a slice at a time.

use super::{
    FanOut, LocalShard, ReadError, history_coverage::HistoryRange, read_ahead::ReadAhead,
    request::ShardRequest,
};
use crate::{
    document::Coverage,
    history::IntervalQuery,
    index::{Snapshot, recorded::RecordedSlice},
    model::Time,
    report::{ObjectName, Piece, ReportQuery, ReportSlice, merge_slices},
};

impl ShardRequest for ReportQuery {
    const ROUTE: &str = "report";
    /// One slice for each of the shard's stores.
    type Body = Vec<ReportSlice>;

    async fn execute(&self, shard: &LocalShard, _: &Snapshot) -> Result<Self::Body, ReadError> {
        reduce(self, shard, shard.history.intervals(self.into()).await?).await
    }
}

/// This runs off the server's threads.
pub(super) async fn reduce(
    query: &ReportQuery,
    shard: &LocalShard,
    slices: Vec<RecordedSlice>,
) -> Result<Vec<ReportSlice>, ReadError> {
    let query = query.clone();
    let incident_store = shard.state.incidents().incident_store;
    Ok(tokio::task::spawn_blocking(move || {
        slices
            .into_iter()
            .map(|it| query.reduce(it, &incident_store))
            .collect()
    })
    .await?)
}

impl From<&ReportQuery> for IntervalQuery {
    fn from(query: &ReportQuery) -> Self {
        let ReportQuery {
            kind,
            range,
            filter,
            after,
            limit,
            ..
        } = query.clone();
        Self {
            kind,
            range,
            filter,
            with_attributes: query.needs_attributes(),
            after,
            limit,
        }
    }
}

/// A walk through all objects that a query matches.
pub struct TimelineReader {
    fan_out: FanOut,
    /// Its `after` is how far the walk has got.
    pub query: ReportQuery,
    pub coverage: Coverage,
    /// Where the oldest history of any shard begins.
    pub begins: Option<Time>,
    /// Up to when some of the history is from format 1.
    pub unrecorded_until: Option<Time>,
    read_ahead: ReadAhead,
}

impl TimelineReader {
    pub fn new(mut fan_out: FanOut, query: ReportQuery) -> Self {
        fan_out.history_range = Some(HistoryRange::Intervals(query.range));
        Self {
            fan_out,
            query,
            coverage: Coverage::complete(),
            begins: None,
            unrecorded_until: None,

            read_ahead: ReadAhead::default(),
        }
    }

    /// Visits the next few objects, in order. False once there are no more.
    pub async fn advance(
        &mut self,
        visit: impl FnMut(&ObjectName, &[Piece]),
    ) -> Result<bool, ReadError> {
        let reader = self.fan_out.reader.clone();
        let _permit = self.fan_out.acquire(&reader.history_fetches).await;
        let slices = self.fetch().await?;
        self.begins = self
            .begins
            .into_iter()
            .chain(slices.iter().filter_map(|slice| slice.begins))
            .min();
        self.unrecorded_until = slices
            .iter()
            .map(|slice| slice.unrecorded_until)
            .fold(self.unrecorded_until, Ord::max);
        let watermark = merge_slices(&slices, self.query.range, visit);
        // The walk gets on whatever a peer sends.
        self.query.after =
            watermark.filter(|watermark| Some(watermark) > self.query.after.as_ref());
        Ok(self.query.after.is_some())
    }

    async fn fetch(&mut self) -> Result<Vec<ReportSlice>, ReadError> {
        let Self {
            fan_out,
            query,
            coverage,

            read_ahead,
            ..
        } = self;
        if fan_out.database().is_some() {
            let topology = fan_out.topology();
            coverage.merge(
                fan_out
                    .database_coverage(Some(query.range.1), |it| {
                        it.coverage_of(&query.filter, &topology)
                    })
                    .await?,
            );
            return read_ahead.next(&fan_out.reader.local, query).await;
        }
        let response = fan_out.send(query).await?;
        coverage.merge(response.coverage_of(&query.filter, &fan_out.topology()));
        Ok(response
            .responses
            .into_iter()
            .flat_map(|response| response.body)
            .collect())
    }
}
