//! This shard's own part of every read.

use std::{sync::Arc, time::Duration};

use super::{
    Error, ReadError, ShardResponse,
    budget::Budget,
    past::{PastMoment, PastSnapshots},
    request::ShardRequest,
};
use crate::{
    analysis::IncidentStore, health::Catalogue, history::History, index::Snapshot, model::Time,
    state::SharedState, supervise,
};

#[derive(Clone)]
pub struct LocalShard {
    pub state: Arc<SharedState>,
    pub history: Arc<History>,
    pub catalogue: Arc<Catalogue>,
    pub budget: Arc<Budget>,
    past: Arc<PastSnapshots>,
}

/// What a shard's series are made from.
pub struct ShardMetrics {
    pub snapshot: Snapshot,
    pub incidents: Arc<IncidentStore>,
    pub is_history_up: bool,
}

impl LocalShard {
    pub fn new(state: Arc<SharedState>, history: Arc<History>, catalogue: Arc<Catalogue>) -> Self {
        let budget = Arc::new(Budget::default());
        Self {
            past: Arc::new(PastSnapshots::new(&budget.history)),
            state,
            history,
            catalogue,
            budget,
        }
    }

    pub async fn execute<R: ShardRequest>(
        &self,
        request: &R,
        at: Option<Time>,
    ) -> Result<ShardResponse<R::Body>, ReadError> {
        match at {
            Some(at) => self.execute_at(request, at, false).await,
            None => self.execute_on(request, &self.state.snapshot()).await,
        }
    }

    /// With `of_fleet`, it runs on what a shared history has of all shards.
    pub async fn execute_at<R: ShardRequest>(
        &self,
        request: &R,
        time: Time,
        of_fleet: bool,
    ) -> Result<ShardResponse<R::Body>, ReadError> {
        let past = self
            .past
            .at(self, PastMoment { time, of_fleet }, None)
            .await?;
        self.execute_on(request, &past).await
    }

    /// Answers a peer that waits for `timeout`. The response's memory stays reserved while the second value lives.
    ///
    /// If it would have to wait for too long it says so in time, so that the peer does not take this shard for hung.
    pub async fn serve<R: ShardRequest>(
        &self,
        request: &R,
        at: Option<Time>,
        timeout: Duration,
    ) -> Result<(ShardResponse<R::Body>, impl Send + use<R>), ReadError> {
        let began = tokio::time::Instant::now();
        let past = match at {
            Some(time) => {
                let moment = PastMoment {
                    time,
                    of_fleet: false,
                };
                Some(
                    self.past
                        .at(self, moment, Some(timeout.mul_f32(0.75)))
                        .await?,
                )
            }
            None => None,
        };
        let present = self.state.snapshot();
        let snapshot = past.as_ref().map_or(&present, |past| past);
        // The other half is for the work itself.
        let reserving = self.budget.peers.reserve(request.estimate(snapshot));
        let reservation =
            tokio::time::timeout((timeout / 2).saturating_sub(began.elapsed()), reserving)
                .await
                .map_err(|_| ReadError::Busy)??;
        Ok((self.execute_on(request, snapshot).await?, reservation))
    }

    async fn execute_on<R: ShardRequest>(
        &self,
        request: &R,
        snapshot: &Snapshot,
    ) -> Result<ShardResponse<R::Body>, ReadError> {
        let body = request.execute(self, snapshot).await?;
        Ok(ShardResponse {
            status: Arc::new(snapshot.status()),
            body,
        })
    }

    pub fn metrics(&self) -> ShardMetrics {
        ShardMetrics {
            snapshot: self.state.snapshot(),
            incidents: self.state.incidents().incident_store,
            is_history_up: self.history.is_up(),
        }
    }

    pub fn readiness(&self) -> Result<(), Error> {
        let topology = self.state.topology();
        if topology.draining {
            Err(Error::Unavailable("this shard is shutting down".into()))
        } else if !topology.ready {
            Err(Error::Unavailable("this shard is still connecting".into()))
        } else {
            Ok(())
        }
    }
}

pub fn liveness(is_controller_stuck: bool) -> Result<(), Error> {
    let message = match supervise::failed() {
        Some(task) => format!(
            "the task \"{task}\" panicked; restart this process, and report the panic in its log"
        ),
        None if is_controller_stuck => {
            "the threads that watch the spokes are stuck; restart this process".into()
        }
        None => return Ok(()),
    };
    Err(Error::Unavailable(message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn liveness_names_a_task_that_panicked() {
        supervise::tests::in_own_process(async {
            assert!(liveness(false).is_ok() && liveness(true).is_err());
            supervise::spawn("pinger", async { panic!("a bug") })
                .await
                .unwrap();
            let message = liveness(false).unwrap_err().to_string();
            assert!(message.contains("\"pinger\" panicked"), "{message}");
        });
    }
}
