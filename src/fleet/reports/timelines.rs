//! Reads the timelines of objects from the histories of all shards, a slice at a time.

use crate::{
    document::Coverage,
    fleet::{
        FanOut, Fetch, LocalShard, ReadError, history_coverage::HistoryRange,
        read_ahead::ReadAhead, request::ShardRequest,
    },
    history::{IntervalQuery, Writers},
    index::{ObjectFilter, Snapshot, recorded::RecordedSlice},
    limits::{self, MIB},
    model::Time,
    report::{ObjectName, Piece, ReportQuery, ReportSlice, merge_slices},
};

/// How many spans one round should bring from all shards together. It bounds the memory of a walk.
const ROUND_SPANS: usize = 20_000;
/// About how much one round takes: its intervals, their spans, and the JSON of those from peers.
const ROUND_BYTES: usize = 16 * MIB;

/// The memory that it takes to walk the timelines. For one name that is next to nothing.
pub fn reading_bytes(query: &ReportQuery) -> usize {
    if query.filter.name.is_some() {
        0
    } else {
        ROUND_BYTES
    }
}

impl ShardRequest for ReportQuery {
    const ROUTE: &str = "report";

    type Body = Vec<ReportSlice>;

    /// A peer's slice is one of at least two in its round.
    fn estimate(&self, _: &Snapshot) -> usize {
        reading_bytes(self) / 2
    }

    async fn execute(&self, shard: &LocalShard, _: &Snapshot) -> Result<Self::Body, ReadError> {
        let slices = shard.history.intervals(self.into(), Writers::Own).await?;
        reduce(self, shard, slices.into_values().collect()).await
    }
}

/// This runs off the server's threads.
pub async fn reduce(
    query: &ReportQuery,
    shard: &LocalShard,
    slices: Vec<RecordedSlice>,
) -> Result<Vec<ReportSlice>, ReadError> {
    let query = query.clone();
    let incident_store = shard.state.incidents().incident_store;
    Ok(tokio::task::spawn_blocking(move || {
        slices
            .into_iter()
            .map(|slice| query.reduce(slice, &incident_store))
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
    /// The most objects that a round asks each shard for.
    max_objects: usize,
    coverage: Coverage,
    /// Where the oldest history of any shard begins.
    begins: Option<Time>,
    /// Up to when some of the history is from format 1.
    unrecorded_until: Option<Time>,
    read_ahead: ReadAhead,
}

impl TimelineReader {
    pub fn new(fan_out: FanOut, mut query: ReportQuery) -> Self {
        let max_objects = query.limit.min(limits::PEER_ITEMS);
        // Until the first round shows better, an object is taken to change every other day.
        let spans_per_object = 2 + query.range.length().as_secs() as usize / (2 * 86_400);
        query.limit = (ROUND_SPANS / spans_per_object / fan_out.shards()).clamp(1, max_objects);
        Self {
            fan_out,
            query,
            max_objects,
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
        let _permit = self.fan_out.acquire(Fetch::History).await?;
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
        let objects = slices.iter().flat_map(|slice| &slice.objects);
        let spans: usize = objects.map(|(_, spans)| spans.len()).sum();
        self.query.limit =
            (self.query.limit * ROUND_SPANS / spans.max(1)).clamp(1, self.max_objects);
        Ok(self.query.after.is_some())
    }

    /// The coverage of the whole walk, which also says where the history begins.
    pub fn finish(self, has_objects: bool) -> Coverage {
        let mut coverage = self.coverage;
        let warnings = &mut coverage.warnings;
        let range = self.query.range;
        match self.begins {
            None => warnings.push("there is no history yet".into()),
            Some(begins) if begins > range.0 => {
                warnings.push(format!(
                    "the history begins at {begins}, after the start of the range"
                ));
            }
            Some(_) => {}
        }
        if let Some(until) = self.unrecorded_until {
            warnings.push(format!(
                "the history before {until} was recorded by an earlier release, with no causes, silences, labels or \
                 attributes, so a filter or a key on those misses that time"
            ));
        }
        let has_history = self.begins.is_some_and(|begins| begins < range.1);
        if has_history && !has_objects && self.query.filter != ObjectFilter::default() {
            warnings.push("nothing matched the filters in this range; check the spelling".into());
        }
        coverage
    }

    async fn fetch(&mut self) -> Result<Vec<ReportSlice>, ReadError> {
        let Self {
            fan_out,
            query,
            coverage,
            read_ahead,
            ..
        } = self;
        let response = if fan_out.has_shared_history() {
            let shard = fan_out.reader.local.clone();
            fan_out
                .read_shared(Some(query.range.1), read_ahead.next(&shard, query))
                .await?
        } else {
            let mut response = fan_out.send(query).await?;
            fan_out
                .check_history(&mut response, HistoryRange::Intervals(query.range))
                .await;
            response
        };
        coverage.merge(response.coverage_of(&query.filter, &fan_out.topology()));
        Ok(response
            .responses
            .into_iter()
            .flat_map(|response| response.body)
            .collect())
    }
}
