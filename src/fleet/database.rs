//! Fleet-wide reads of the history when all shards write to one database. No peer is asked.

use std::{collections::BTreeMap, sync::Arc};

use super::{FanOut, MergedResponse, ReadError, Scope, ShardResponse, request::ShardRequest};
use crate::{
    clock,
    document::Coverage,
    history::postgres::{PostgresHistory, Progress},
    model::{Source, SpokeState, Time},
    shard::{ReplicaStatus, ShardStatus},
};

impl FanOut {
    /// The database, if it answers for the shards in scope.
    pub fn database(&self) -> Option<&PostgresHistory> {
        self.reader
            .local
            .history
            .database()
            .filter(|_| self.scope == Scope::Fleet)
    }

    /// Waits, once for each API request, until the shards have written all up to `until` or now.
    async fn await_writes(
        &mut self,
        until: Option<Time>,
    ) -> Result<(Time, Arc<Progress>), ReadError> {
        if let (None, Some(database)) = (&self.progress, self.database()) {
            let time = until
                .unwrap_or(Time::from_millis(u64::MAX))
                .min(clock::now());
            self.progress = Some((time, Arc::new(database.progress_beyond(time).await?)));
        }
        Ok(self
            .progress
            .clone()
            .unwrap_or_else(|| (clock::now(), Arc::default())))
    }

    /// What a read of the database up to `until` may lack. Call it before that read. `within` picks the spokes in scope.
    pub(super) async fn database_coverage(
        &mut self,
        until: Option<Time>,
        within: impl FnOnce(&MergedResponse<()>) -> Coverage,
    ) -> Result<Coverage, ReadError> {
        let (time, progress) = self.await_writes(until).await?;
        let failure = self.database().and_then(PostgresHistory::write_failure);
        let snapshot = self.reader.local.state.snapshot();
        let topology = self.topology();
        let mut status = snapshot.status();
        status.known.extend(
            topology
                .peer_only_spokes
                .values()
                .flatten()
                .map(|(name, &source)| (name.clone(), source)),
        );
        Ok(coverage(status, &progress, time, failure, within))
    }

    pub(super) async fn read_past_from_database<R: ShardRequest>(
        &mut self,
        request: &R,
        at: Time,
    ) -> Result<MergedResponse<R::Body>, ReadError> {
        self.await_writes(Some(at)).await?;
        let all = self.reader.local.execute_at(request, at, true).await?;
        let mut response = MergedResponse::fleet(vec![all], Vec::new(), &BTreeMap::new());
        response.missing.clear();
        response.explain_gaps_at(at);
        Ok(response)
    }
}

/// The database stands for one shard that holds every spoke whose history is written up to `time`.
fn coverage(
    mut status: ShardStatus,
    progress: &Progress,
    time: Time,
    failure: Option<String>,
    within: impl FnOnce(&MergedResponse<()>) -> Coverage,
) -> Coverage {
    let live = |partial| ReplicaStatus {
        state: SpokeState::Live,
        listed: true,
        leaving: false,
        exporting: false,
        partial,
        lost_since: None,
    };
    status.held = progress
        .current_spokes(time)
        .into_iter()
        .map(|(spoke, partial)| (spoke, live(partial)))
        .collect();
    progress
        .watched_spokes()
        .into_iter()
        .for_each(|spoke| _ = status.known.entry(spoke).or_insert(Source::Kubeconfig));
    let index = status.index;
    let missing = progress.missing(status.totals.unwrap_or(0), time, status.known.keys());

    let mut warnings: Vec<_> = failure
        .map(|error| format!("shard {index} cannot write to the database: {error}"))
        .into_iter()
        .collect();
    warnings.extend(progress.behind(time).into_iter().map(|shard| {
        format!(
            "shard {shard} has written its history only up to {}",
            progress.recorders[&shard].written_through
        )
    }));
    warnings.extend(missing.iter().map(|shard| match progress.recorders.get(shard) {
        Some(silent) => format!(
            "shard {shard} has not written since {}, and may have history that no other copy has",
            silent.written_through
        ),
        None => format!("shard {shard} has never written to this database, so its history is lacking"),
    }));

    let mut response = MergedResponse::fleet(
        vec![ShardResponse {
            status: status.into(),
            body: (),
        }],
        warnings,
        &BTreeMap::new(),
    );
    response.missing = missing;
    let coverage = within(&response);
    Coverage {
        complete: coverage.complete && response.missing.is_empty(),
        ..coverage
    }
}
