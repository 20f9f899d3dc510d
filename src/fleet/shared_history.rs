//! Reads of a history that all shards write to. It answers for the fleet, so no peer is asked.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    FanOut, MergedResponse, ReadError, Scope, ShardResponse, history_coverage::describe_skew,
    request::ShardRequest,
};
use crate::{
    clock,
    history::Progress,
    model::{Source, SpokeState, Time},
    shard::{ReplicaStatus, ShardStatus},
};

impl FanOut {
    /// Whether this shard's history answers for all shards in scope.
    pub(super) fn has_shared_history(&self) -> bool {
        self.scope == Scope::Fleet && self.reader.local.history.is_shared()
    }

    /// Waits, once for each API request, until the shards have written all up to `until` or now.
    async fn await_writes(
        &mut self,
        until: Option<Time>,
    ) -> Result<(Time, Arc<Progress>), ReadError> {
        if let Some(known) = &self.progress {
            return Ok(known.clone());
        }
        let now = clock::now();
        let time = until.map_or(now, |until| until.min(now));
        let progress = self.reader.local.history.progress_beyond(time).await?;
        Ok(self.progress.insert((time, Arc::new(progress))).clone())
    }

    /// Runs a read up to `until`. The history stands for one shard that holds every spoke that is written that far.
    pub(super) async fn read_shared<B>(
        &mut self,
        until: Option<Time>,
        read: impl Future<Output = Result<B, ReadError>>,
    ) -> Result<MergedResponse<B>, ReadError> {
        let (time, progress) = self.await_writes(until).await?;
        let body = read.await?;
        let local = &self.reader.local;
        let mut status = local.state.snapshot().status();
        let of_peers = self
            .topology()
            .peer_only_spokes
            .clone()
            .into_values()
            .flatten();
        status.known.extend(of_peers);
        hold_written_spokes(&mut status, &progress, time);

        let index = status.index;
        let unsaved = local.history.status().unsaved.into_iter();
        let mut warnings: Vec<_> = unsaved
            .map(|unsaved| {
                format!(
                    "shard {index} cannot write to the database: {}",
                    unsaved.cause
                )
            })
            .collect();
        warnings.extend(progress.behind(time).into_iter().map(|shard| {
            format!(
                "shard {shard} has written its history only up to {}",
                progress.writers[&shard].written_through
            )
        }));
        let missing = progress.missing(status.totals.unwrap_or(0), time, status.known.keys());
        let reasons = missing.iter().map(|shard| match progress.writers.get(shard) {
            Some(silent) => format!(
                "shard {shard} has not written since {}, and may have history that no other copy has",
                silent.written_through
            ),
            None => format!("shard {shard} has never written to this database"),
        });
        let own = ShardResponse {
            status: status.into(),
            body,
        };
        let mut response = MergedResponse::fleet(vec![own], warnings, &BTreeMap::new());
        response.missing_history = reasons.chain(describe_skew()).collect();
        response.missing = missing;
        Ok(response)
    }

    pub(super) async fn read_shared_past<R: ShardRequest>(
        &mut self,
        request: &R,
        at: Time,
    ) -> Result<MergedResponse<R::Body>, ReadError> {
        self.await_writes(Some(at)).await?;
        let all = self.reader.local.execute_at(request, at, true).await?;
        let mut response = MergedResponse::fleet(vec![all], Vec::new(), &BTreeMap::new());
        response.missing.clear();
        response.missing_history.extend(describe_skew());
        response.explain_gaps_at(at);
        Ok(response)
    }
}

fn hold_written_spokes(status: &mut ShardStatus, progress: &Progress, time: Time) {
    let live = |partial| ReplicaStatus {
        state: SpokeState::Live,
        listed: true,
        leaving: false,
        exporting: false,
        partial,
        lost_since: None,
    };
    let written = progress.current_spokes(time).into_iter();
    status.held = written
        .map(|(spoke, partial)| (spoke, live(partial)))
        .collect();
    for spoke in progress.watched_spokes() {
        status.known.entry(spoke).or_insert(Source::Kubeconfig);
    }
}
