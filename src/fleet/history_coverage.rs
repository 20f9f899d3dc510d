//! Says whose history a read may lack, where every shard keeps its own.

use std::{collections::BTreeMap, time::Duration};

use futures::future;
use serde::{Deserialize, Serialize};

use super::{FanOut, LocalShard, MergedResponse, ReadError, Scope, request::ShardRequest};
use crate::{
    clock::now,
    history::{HistoryStatus, LostHistory, Retention, Unsaved, query::EventFilter},
    index::Snapshot,
    model::{Interval, Time},
    shard::Index,
};

/// A shard answers this from memory.
#[derive(Clone, Serialize, Deserialize)]
pub struct GetHistoryStatus;

impl ShardRequest for GetHistoryStatus {
    const ROUTE: &str = "history-status";
    type Body = HistoryStatus;

    async fn execute(&self, shard: &LocalShard, _: &Snapshot) -> Result<HistoryStatus, ReadError> {
        Ok(shard.history.status())
    }
}

/// The part of the history that a read is about.
#[derive(Clone, Copy)]
pub enum HistoryRange {
    Events {
        since: Option<Time>,
        until: Option<Time>,
    },
    Intervals(Interval),
    At(Time),
}

impl From<&EventFilter> for HistoryRange {
    fn from(filter: &EventFilter) -> Self {
        Self::Events {
            since: filter.since,
            until: filter.until,
        }
    }
}

impl HistoryRange {
    /// `None` for one that reaches to the present.
    pub(super) fn end(self) -> Option<Time> {
        match self {
            Self::Events { until, .. } => until,
            Self::Intervals(Interval(_, end)) | Self::At(end) => Some(end),
        }
    }

    /// What is older than the retention would be gone with any shard.
    fn retained(self, retention: Retention, now: Time) -> Interval {
        let after = |time| time + Duration::from_millis(1);
        let (since, end, retention) = match self {
            Self::Events { since, until } => (since, after(until.unwrap_or(now)), retention.events),
            Self::Intervals(Interval(start, end)) => (Some(start), end, retention.intervals),
            Self::At(time) => (Some(time), after(time), retention.intervals),
        };
        let oldest = now - retention;
        Interval(since.map_or(oldest, |since| since.max(oldest)), end)
    }
}

impl FanOut {
    /// Marks `response` if it may lack a shard's history of `range`.
    pub(super) async fn check_history<B>(
        &mut self,
        response: &mut MergedResponse<B>,
        range: HistoryRange,
    ) {
        let range = range.retained(self.reader.local.history.retention(), now());
        let shards: Vec<_> = response
            .responses
            .iter()
            .map(|response| response.status.index)
            .collect();
        let mut reasons = self.ask_for_statuses(&shards).await;
        reasons.extend(response.missing.iter().map(|shard| {
    format!("none came from shard {shard}; with --database-url, any shard answers for all of them")
}));
        let mut lifetimes = BTreeMap::new();
        for shard in shards {
            let status = self.histories.get(&shard).cloned().unwrap_or_default();
            reasons.extend(
                status
                    .unsaved
                    .and_then(|unsaved| describe_unsaved(shard, &unsaved, range)),
            );
            lifetimes.insert(shard, status.lifetimes);
        }
        if self.scope == Scope::Fleet {
            reasons.extend(describe_skew());
            let lost = LostHistory::find(&lifetimes, range);
            reasons.extend(
                lost.iter()
                    .filter(|lost| !response.missing.contains(&lost.shard()))
                    .map(describe),
            );
        }
        response.missing_history = reasons;
    }

    /// Asks each of `shards` once. They have just answered, so none of them is known to hang. Returns the failures.
    async fn ask_for_statuses(&mut self, shards: &[Index]) -> Vec<String> {
        let unasked: Vec<_> = shards
            .iter()
            .copied()
            .filter(|shard| !self.histories.contains_key(shard))
            .collect();
        let answers = future::join_all(
            unasked
                .iter()
                .map(|&shard| self.send_to(shard, GetHistoryStatus, self.timeout())),
        );
        let mut failures = Vec::new();
        for (shard, answer) in unasked.iter().copied().zip(answers.await) {
            match answer {
                Ok(status) => {
                    self.histories.insert(shard, status);
                }
                Err(error) => {
                    failures.push(format!(
                        "when asked what its history lacks, {}",
                        error.describe(shard)
                    ));
                    self.record_failure(shard, error);
                }
            }
        }
        failures
    }
}

fn describe_unsaved(
    shard: Index,
    Unsaved { since, cause }: &Unsaved,
    range: Interval,
) -> Option<String> {
    match since {
        None => Some(format!("shard {shard} cannot open its history: {cause}")),
        Some(since) => (*since < range.1)
            .then(|| format!("shard {shard} has saved no history since {since}: {cause}")),
    }
}

/// Copies that are dated by different times cannot be merged rightly.
pub(super) fn describe_skew() -> Option<String> {
    crate::clock::skew().map(|skew| skew.to_string())
}

fn describe(lost: &LostHistory) -> String {
    match *lost {
        LostHistory::Departed {
            shard,
            ran: Interval(first, last),
        } => format!(
            "shard {shard} ran from {first} to {last} and has left; keep history with --database-url, \
             and add that shard's state directory with `fleetwatch history import`"
        ),
        LostHistory::Restarted {
            shard,
            first_seen,
            began,
        } => format!(
            "shard {shard} ran from {first_seen} and lost its history at {began}; \
             keep history with --database-url, or with --state-dir on a volume that lasts"
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::at;

    #[test]
    fn a_range_is_cut_to_the_retention_of_what_it_reads() {
        let retention = Retention {
            events: Duration::from_secs(100),
            intervals: Duration::from_secs(500),
        };
        let retained = |range: HistoryRange| range.retained(retention, at(1000));
        let after = |second| at(second) + Duration::from_millis(1);
        let events = |since, until| retained(HistoryRange::Events { since, until });
        assert_eq!(events(None, None), Interval(at(900), after(1000)));
        assert_eq!(
            events(Some(at(950)), Some(at(950))),
            Interval(at(950), after(950))
        );
        assert_eq!(
            retained(HistoryRange::Intervals(Interval(at(0), at(700)))),
            Interval(at(500), at(700))
        );
        assert_eq!(
            retained(HistoryRange::At(at(600))),
            Interval(at(600), after(600))
        );
        assert!(retained(HistoryRange::At(at(400))).is_empty());
    }
}
