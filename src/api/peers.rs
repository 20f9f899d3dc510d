//! Asks the other shards, and answers them.
//!
//! A question travels as `GET /peer/v1/NAME?q=JSON`, and its reply carries the roster of the shard that gave it.

use std::{collections::BTreeSet, str::FromStr, sync::Arc, time::Duration};

use axum::{Json, Router, extract::State, routing::get};
use futures::future;
use parking_lot::Mutex;
use serde::Deserialize;

use super::{
    App, Problem, Shared,
    params::{Query, Scope},
};
use crate::{
    http_client::HttpClient,
    peer::{
        MergedResponse, PeerResponse,
        request::{FromSnapshot, PeerRequest, Ping},
    },
    shard::{Index, MAX_SHARDS, PROTOCOL},
};

/// `--peer-url`.
#[derive(Clone, Debug)]
pub struct PeerUrl(String);

impl PeerUrl {
    pub fn of(&self, index: Index) -> String {
        self.0.replace("{index}", &index.to_string())
    }
}

impl FromStr for PeerUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = Self(text.trim_end_matches('/').into());
        let is_url = url.of(0).parse().is_ok_and(|uri: http::Uri| matches!(uri.scheme_str(), Some("http" | "https")));
        let usable = is_url && text.contains("{index}");
        usable.then_some(url).ok_or("write a URL with {index} in it, as in http://fleetwatch-{index}.fleetwatch:8080")
    }
}

pub struct Peers {
    pub url: PeerUrl,
    pub client: HttpClient,
    pub timeout: Duration,
    /// The shards that have pinged this one since it last looked.
    callers: Mutex<BTreeSet<Index>>,
}

impl Peers {
    pub fn new(url: PeerUrl, client: HttpClient, timeout: Duration) -> Self {
        Self { url, client, timeout, callers: Mutex::default() }
    }

    pub fn take_callers(&self) -> BTreeSet<Index> {
        std::mem::take(&mut self.callers.lock())
    }

    /// The error is a sentence about that shard.
    pub async fn ask<Q: PeerRequest>(
        &self,
        index: Index,
        question: &Q,
        deadline: Duration,
    ) -> Result<PeerResponse<Q::Answer>, String> {
        let question = serde_json::to_string(question).map_err(|error| error.to_string())?;
        let query = form_urlencoded::Serializer::new(String::new()).append_pair("q", &question).finish();
        let url = format!("{}/peer/v{PROTOCOL}/{}?{query}", self.url.of(index), Q::NAME);
        let reply: PeerResponse<Q::Answer> = (tokio::time::timeout(deadline, self.client.get_json(&url)).await)
            .map_err(|_| format!("shard {index} did not answer in time"))?
            .map_err(|error| format!("shard {index} did not answer: {error:#}"))?;
        match (reply.roster.protocol, reply.roster.index) {
            (PROTOCOL, said) if said == index => Ok(reply),
            (PROTOCOL, said) => Err(format!("shard {index} answers as shard {said}; check --peer-url and --index")),
            (other, _) => Err(format!("shard {index} speaks protocol {other}, not {PROTOCOL}")),
        }
    }
}

/// A question that this shard can answer for the spokes that it holds.
pub trait Answerable: PeerRequest {
    fn reply(&self, app: &App) -> impl Future<Output = Result<PeerResponse<Self::Answer>, Problem>> + Send;
}

impl<Q: FromSnapshot> Answerable for Q {
    async fn reply(&self, app: &App) -> Result<PeerResponse<Q::Answer>, Problem> {
        let snapshot = app.state.snapshot();
        Ok(PeerResponse { roster: snapshot.roster(), answer: self.answer(&snapshot) })
    }
}

impl Answerable for Ping {
    async fn reply(&self, app: &App) -> Result<PeerResponse<()>, Problem> {
        if let Some(peers) = &app.peers {
            peers.callers.lock().extend(self.from.filter(|&from| from < MAX_SHARDS));
        }
        Ok(PeerResponse { roster: app.state.snapshot().roster(), answer: () })
    }
}

impl App {
    /// How long the peers may take over one request. A tenth of the deadline is kept for merging and replying.
    pub(super) fn patience(&self) -> Duration {
        self.peers.as_ref().map_or(Duration::MAX, |peers| peers.timeout.mul_f32(0.9))
    }

    /// Puts `question` to every shard in scope, side by side.
    pub(super) async fn gather<Q: Answerable>(
        &self,
        question: &Q,
        scope: Option<Scope>,
    ) -> Result<MergedResponse<Q::Answer>, Problem> {
        self.gather_within(self.patience(), question, scope).await
    }

    pub(super) async fn gather_within<Q: Answerable>(
        &self,
        patience: Duration,
        question: &Q,
        scope: Option<Scope>,
    ) -> Result<MergedResponse<Q::Answer>, Problem> {
        if scope == Some(Scope::Shard) {
            return Ok(MergedResponse::local(question.reply(self).await?));
        }
        let topology = self.state.topology();
        let mut asking = Vec::new();
        for (peers, (&index, &up)) in self.peers.iter().cycle().zip(&topology.peers) {
            // One that missed the last ping may be back, but must not slow every answer.
            asking.push(peers.ask(index, question, if up { patience } else { patience.min(peers.timeout / 8) }));
        }
        let (theirs, own) = future::join(future::join_all(asking), question.reply(self)).await;
        let (mut replies, mut warnings) = (vec![own?], Vec::new());
        for reply in theirs {
            match reply {
                Ok(reply) => replies.push(reply),
                Err(warning) => warnings.push(warning),
            }
        }
        if self.peers.is_none() && topology.totals.is_some_and(|totals| totals > 1) {
            warnings.push("there is no --peer-url, so the other shards cannot be asked".into());
        }
        Ok(MergedResponse::new(replies, warnings).expecting_all(&topology))
    }
}

#[derive(Deserialize)]
struct Asked {
    q: String,
}

pub(super) fn route<Q: Answerable>() -> Router<Arc<App>> {
    let answer = async |State(app): Shared, Query(Asked { q }): Query<Asked>| {
        let question: Q = serde_json::from_str(&q).map_err(|error| Problem::bad_request(format!("q: {error}")))?;
        question.reply(&app).await.map(Json)
    };
    Router::new().route(&format!("/peer/v{PROTOCOL}/{}", Q::NAME), get(answer))
}
