//! Answers from this shard's history, and makes one list of events out of every shard's.

use std::time::{Duration, Instant};

use axum::http::StatusCode;
use futures::{StreamExt, stream};

use super::{App, Problem, params::Scope, peers::Answerable};
use crate::{
    document::Coverage,
    history::{
        self, Cursor, Event,
        availability::AvailabilityQuery,
        query::{DuplicateCheck, DuplicateProbe, EventQuery, EventSlice, Extent, ShardEvent},
    },
    peer::PeerResponse,
    shard::Index,
};

/// As many as fit in a peer's URL.
const PROBES_AT_ONCE: usize = 100;
const REQUESTS_AT_ONCE: usize = 8;

impl Answerable for EventQuery {
    async fn reply(&self, app: &App) -> Result<PeerResponse<EventSlice>, Problem> {
        let index = app.state.topology().index;
        app.consult(async {
            let slices = app.history.events(self, index).await?;
            Ok(slices.into_iter().reduce(|a, b| a.unite(b, self.order)).unwrap_or_default())
        })
        .await
    }
}

impl Answerable for DuplicateCheck {
    async fn reply(&self, app: &App) -> Result<PeerResponse<Self::Answer>, Problem> {
        app.consult(app.history.duplicates(self)).await
    }
}

impl Answerable for AvailabilityQuery {
    async fn reply(&self, app: &App) -> Result<PeerResponse<Self::Answer>, Problem> {
        app.consult(app.history.availability(self)).await
    }
}

/// The fleet's events past a cursor, each once.
pub struct Batch {
    pub events: Vec<(Cursor, Event)>,
    /// How far they reach, if there may be more.
    pub horizon: Option<Cursor>,
    /// A shard had more than it sent.
    pub cut_short: bool,
    pub extents: Vec<(Index, Extent)>,
    pub coverage: Coverage,
}

impl App {
    async fn consult<A>(
        &self,
        read: impl Future<Output = Result<A, history::Error>>,
    ) -> Result<PeerResponse<A>, Problem> {
        // The snapshot comes first, as taking it is what finds a silent spoke lost.
        let roster = self.state.snapshot().roster();
        let answer = read.await.map_err(|error| {
            Problem::new(StatusCode::SERVICE_UNAVAILABLE, format!("the history cannot be read: {error}"))
        })?;
        Ok(PeerResponse { roster, answer })
    }

    /// See [`EventQuery::merge`] for `settled`. `patience` is for all that the peers are asked.
    pub(super) async fn batch(
        &self,
        question: &EventQuery,
        scope: Option<Scope>,
        settled: bool,
        patience: Duration,
    ) -> Result<Batch, Problem> {
        let began = Instant::now();
        let mut gathered = self.gather_within(patience.min(self.patience()), question, scope).await?;
        let mut coverage = gathered.coverage(question.filter.spoke.as_ref());
        let (sighted, horizon) = question.merge(&mut gathered.replies, settled);
        // A hung peer takes all the time there is, and the others still have to be asked.
        let left = patience.saturating_sub(began.elapsed()).max(self.patience() / 10);
        let repeated = tokio::time::timeout(left, self.repeated(&sighted, &gathered.replies)).await;
        let repeated =
            repeated.unwrap_or_else(|_| Err("a shard did not answer in time".into())).unwrap_or_else(|why| {
                coverage.warnings.push(format!("events may show twice: {why}"));
                vec![false; sighted.len()]
            });
        let first = sighted.into_iter().zip(repeated).filter(|&(_, repeated)| !repeated);
        Ok(Batch {
            events: first.map(|(each, _)| (each.cursor, each.event)).collect(),
            horizon,
            cut_short: gathered.replies.iter().any(|reply| reply.answer.more),
            extents: gathered.replies.iter().map(|reply| (reply.roster.index, reply.answer.extent)).collect(),
            coverage,
        })
    }

    /// For each event, whether another shard recorded it first. Asking keeps that true across pages.
    async fn repeated(&self, events: &[ShardEvent], replies: &[PeerResponse<EventSlice>]) -> Result<Vec<bool>, String> {
        let mut asking = Vec::new();
        for reply in replies {
            let probes: Vec<_> =
                (events.iter().enumerate()).filter_map(|(at, it)| Some((at, it.probe(reply)?))).collect();
            asking.extend(probes.chunks(PROBES_AT_ONCE).map(|chunk| self.found(reply.roster.index, chunk.to_vec())));
        }
        let mut answers = stream::iter(asking).buffer_unordered(REQUESTS_AT_ONCE);
        let mut repeated = vec![false; events.len()];
        while let Some(answer) = answers.next().await {
            answer?.into_iter().for_each(|at| repeated[at] = true);
        }
        Ok(repeated)
    }

    /// The numbers of the probes for which `shard` has a twin.
    async fn found(&self, shard: Index, probes: Vec<(usize, DuplicateProbe)>) -> Result<Vec<usize>, String> {
        let (numbers, probes): (Vec<_>, _) = probes.into_iter().unzip();
        let question = DuplicateCheck(probes);
        let reply = match self.peers.as_ref().filter(|_| shard != self.state.topology().index) {
            Some(peers) => peers.ask(shard, &question, peers.timeout).await?,
            None => question.reply(self).await.map_err(|_| format!("shard {shard} cannot read its history"))?,
        };
        Ok(numbers.into_iter().zip(reply.answer).filter_map(|(number, found)| found.then_some(number)).collect())
    }
}
