//! Reads a report's next slices from a shared history while the current one is merged, so that both ends are busy.

use std::collections::VecDeque;

use tokio_util::task::AbortOnDropHandle;

use super::{LocalShard, ReadError, reports::timelines::reduce};
use crate::{
    history::Writers,
    limits,
    report::{ObjectName, ReportQuery, ReportSlice},
};

/// One of the pool's connections stays free.
const SLICES_IN_FLIGHT: usize = limits::HISTORY_READERS - 1;

type SliceTask = AbortOnDropHandle<Result<Vec<ReportSlice>, ReadError>>;

#[derive(Default)]
pub struct ReadAhead {
    /// Each with the object after which it begins.
    tasks: VecDeque<(Option<ObjectName>, SliceTask)>,
    /// A slice did not end where its names did, as it had too many intervals. Those that follow would do the same.
    has_missed: bool,
}

impl ReadAhead {
    /// Each writer's slice after `query.after`.
    pub async fn next(
        &mut self,
        shard: &LocalShard,
        query: &ReportQuery,
    ) -> Result<Vec<ReportSlice>, ReadError> {
        let current = match self.tasks.pop_front() {
            Some((after, task)) if after == query.after => task,
            missed => {
                self.has_missed |= missed.is_some();
                self.tasks.clear();
                spawn_read(shard, query.clone())
            }
        };

        // A smaller limit is that of one page of a list.
        while !self.has_missed
            && query.limit == limits::PEER_ITEMS
            && self.tasks.len() + 1 < SLICES_IN_FLIGHT
        {
            let last = ReportQuery {
                after: self
                    .tasks
                    .back()
                    .map_or(&query.after, |(after, _)| after)
                    .clone(),
                ..query.clone()
            };
            let after @ Some(_) = shard.history.slice_end(&(&last).into()).await? else {
                break;
            };
            self.tasks.push_back((
                after.clone(),
                spawn_read(shard, ReportQuery { after, ..last }),
            ));
        }
        current.await?
    }
}

fn spawn_read(shard: &LocalShard, query: ReportQuery) -> SliceTask {
    let shard = shard.clone();
    AbortOnDropHandle::new(tokio::spawn(async move {
        let slices = shard
            .history
            .intervals((&query).into(), Writers::All)
            .await?;
        reduce(&query, &shard, slices.into_values().collect()).await
    }))
}
