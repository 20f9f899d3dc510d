//! Pings every peer for its status, over and over. By default a silent peer is noticed within two seconds.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures::future;
use serde::{Deserialize, Serialize};
use tokio::{sync::watch, time::Instant};

use super::{PeerClient, PeerError};
use crate::{
    clock,
    controller::Totals,
    shard::{Index, MAX_SHARDS, ShardStatus},
};

const INTERVAL: Duration = Duration::from_millis(500);
/// A shard beyond the totals may still be handing over, so it is pinged until it has been silent for this long.
const FORGET_AFTER: Duration = Duration::from_secs(10);

/// Asks for the status that comes with every response, and for a [`clock::Report`].
#[derive(Clone, Serialize, Deserialize)]
pub struct Ping {
    /// The sender. A shard has no other way to learn of a peer that is beyond everyone's totals.
    pub from: Option<Index>,
}

impl Ping {
    pub const ROUTE: &str = "ping";
}

/// One round of pings.
#[derive(Default)]
pub struct Round {
    /// `None` before the first round.
    pub began: Option<Instant>,
    pub asked: Vec<Index>,
    /// The status of each peer that responded.
    pub statuses: Vec<ShardStatus>,
}

pub fn start(
    client: Arc<PeerClient>,
    me: Index,
    totals: watch::Receiver<Totals>,
) -> watch::Receiver<Round> {
    let (sender, receiver) = watch::channel(Round::default());
    crate::supervise::spawn("peer pings", async move {
        let mut last_seen = BTreeMap::<Index, Instant>::new();
        let mut logged = BTreeMap::new();
        while !sender.is_closed() {
            let began = Instant::now();
            last_seen.retain(|_, seen| began - *seen < FORGET_AFTER);
            let own_totals = totals.borrow().known();
            let peer_totals = sender
                .borrow()
                .statuses
                .iter()
                .filter_map(|status| status.totals)
                .max();
            // Without totals of its own, a shard asks those below it and the next one.
            let count = own_totals
                .unwrap_or(me + 2)
                .max(peer_totals.unwrap_or(0))
                .min(MAX_SHARDS);
            let members: BTreeSet<_> = (0..count).chain(last_seen.keys().copied()).collect();
            // Anyone can name any sender in a ping. That index is pinged once, and is a member only if it responds.
            let announced = std::mem::take(&mut *client.announced.lock());
            let asked: Vec<_> = members
                .union(&announced)
                .copied()
                .filter(|&peer| peer != me)
                .collect();

            let request = Ping { from: Some(me) };
            let timeout = client.timeout.mul_f32(0.75);
            let ping = |&peer| ping(&client, peer, &request, timeout);
            let mut statuses = Vec::new();
            for (&peer, response) in asked
                .iter()
                .zip(future::join_all(asked.iter().map(ping)).await)
            {
                let error = response.as_ref().err().cloned();
                let should_exist = members.contains(&peer) && own_totals.or(peer_totals).is_some();
                if (error.is_none() || should_exist) && logged.get(&peer) != Some(&error) {
                    log_change(peer, error.as_ref());
                    logged.insert(peer, error);
                }
                if let Ok(status) = response {
                    last_seen.insert(peer, Instant::now());
                    statuses.push(Arc::unwrap_or_clone(status));
                }
            }
            sender.send_replace(Round {
                began: Some(began),
                asked,
                statuses,
            });
            tokio::time::sleep_until(began + INTERVAL).await;
        }
    });
    receiver
}

async fn ping(
    client: &PeerClient,
    peer: Index,
    request: &Ping,
    timeout: Duration,
) -> Result<Arc<ShardStatus>, PeerError> {
    let asked = Instant::now().into_std();
    let response = client
        .send(peer, Ping::ROUTE, request, None, timeout)
        .await?;
    clock::observe_peer(peer, response.body, asked);
    Ok(response.status)
}

fn log_change(peer: Index, error: Option<&PeerError>) {
    match error {
        Some(error) => tracing::warn!(peer, error = error.describe(peer), "peer is down"),
        None => tracing::info!(peer, "peer is up"),
    }
}
