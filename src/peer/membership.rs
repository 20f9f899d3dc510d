//! Asks every peer for its roster, over and over. By default a silent peer is noticed within two seconds.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::future;
use tokio::{sync::watch, time::Instant};

use crate::{
    api::Peers,
    controller::Totals,
    peer::request::Ping,
    shard::{Index, MAX_SHARDS, ShardStatus},
};

const INTERVAL: Duration = Duration::from_millis(500);
/// A shard beyond the totals may still be handing over, so it is asked until it has been silent for this long.
const FAREWELL: Duration = Duration::from_secs(10);

/// One round of pings.
#[derive(Default)]
pub struct Round {
    /// `None` before the first round.
    pub began: Option<Instant>,
    pub asked: Vec<Index>,
    pub rosters: Vec<ShardStatus>,
}

pub fn start(peers: Arc<Peers>, me: Index, totals: watch::Receiver<Totals>) -> watch::Receiver<Round> {
    let (sender, receiver) = watch::channel(Round::default());
    crate::supervise::spawn("peer pings", async move {
        let mut heard = BTreeMap::<Index, Instant>::new();
        let mut trouble = BTreeMap::new();
        while !sender.is_closed() {
            let next = Instant::now() + INTERVAL;
            heard.extend(peers.take_callers().into_iter().map(|caller| (caller, Instant::now())));
            heard.retain(|_, at| at.elapsed() < FAREWELL);
            let theirs = sender.borrow().rosters.iter().filter_map(|roster| roster.totals).max();
            let known = totals.borrow().known();
            let mine = known.unwrap_or(me + 2);
            let span =
                mine.max(theirs.unwrap_or(0)).max(heard.keys().last().map_or(0, |last| last + 1)).min(MAX_SHARDS);
            let mut round = Round {
                began: Some(Instant::now()),
                asked: (0..span).filter(|&index| index != me).collect(),
                rosters: Vec::new(),
            };
            let ping = Ping { from: Some(me) };
            let replies =
                future::join_all(round.asked.iter().map(|&index| peers.ask(index, &ping, peers.timeout.mul_f32(0.75))))
                    .await;
            for (&peer, reply) in round.asked.iter().zip(replies) {
                let error = reply.as_ref().err();
                let is_a_guess = error.is_some() && known.or(theirs).is_none();
                if !is_a_guess && trouble.insert(peer, error.cloned()).as_ref().map(Option::as_ref) != Some(error) {
                    report(peer, error);
                }
                if let Ok(reply) = reply {
                    heard.insert(peer, Instant::now());
                    round.rosters.push(reply.roster);
                }
            }
            sender.send_replace(round);
            tokio::time::sleep_until(next).await;
        }
    });
    receiver
}

fn report(peer: Index, error: Option<&String>) {
    match error {
        Some(error) => tracing::warn!(peer, error, "peer is down"),
        None => tracing::info!(peer, "peer is up"),
    }
}
