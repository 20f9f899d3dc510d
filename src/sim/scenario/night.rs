//! A bad night: three faults at once, each with its own factor, and a maintenance that is none.

use std::sync::Arc;

use fastrand::Rng;

use super::{
    Actor, MINUTE, StoryStep, draw,
    releases::{Releases, upgrade_operators},
};
use crate::sim::{ClusterPhase as C, PoolPhase as P, Spoke};

/// A smaller fleet has too few healthy clusters left for the faults to stand out from.
const MIN_SPOKES: usize = 4;
const MIN_CLUSTERS_PER_SPOKE: usize = 20;

/// It has no other clusters, and each has two pools.
const CUSTOMER: &str = "mosaic";
const CUSTOMER_CLUSTERS: usize = 6;

#[derive(Default)]
pub struct Night {
    /// The clusters that the night has taken, each with the time of its repair.
    cast: Vec<(Actor, i64)>,
    releases: Releases,
}

impl Night {
    /// Takes its clusters from `idle` and breaks them, as of the last half hour. A small fleet is left alone.
    pub fn begin(spokes: &[Arc<Spoke>], idle: &mut Vec<Actor>, now: i64, rng: &mut Rng) -> Self {
        if spokes.len() < MIN_SPOKES || idle.len() < spokes.len() * MIN_CLUSTERS_PER_SPOKE {
            return Self::default();
        }
        let mut cast = Vec::new();
        let mut releases = Releases::default();
        let mut onsets = rng.fork();
        let mut minutes_ago = |minutes: i64| now - minutes * MINUTE - onsets.i64(0..MINUTE);

        for mut actor in idle.extract_if(.., |actor| Arc::ptr_eq(&actor.spoke, &spokes[0])) {
            actor.enter(C::EtcdDown, minutes_ago(2));
            cast.push((actor, now + 4 * MINUTE));
        }

        releases.begin_bad(&spokes[1..], idle, now, rng);

        for mut actor in draw(&spokes[1..], idle, CUSTOMER_CLUSTERS, |_| true) {
            actor.cluster.sell_to(CUSTOMER);
            actor.spoke.put_cluster(actor.cluster.clone());
            for pool in &mut actor.pools {
                pool.exceed_quota(minutes_ago(7));
                actor.spoke.put_pool(pool.clone());
            }
            cast.push((actor, now + 6 * MINUTE));
        }

        if let Some(mut actor) = idle.pop() {
            actor.cluster.silence();
            actor.enter(C::ApiServerDown, minutes_ago(5));
            cast.push((actor, now + 3 * MINUTE));
        }

        releases.begin_good(idle, now, rng);
        releases.advance_to(now, rng);
        upgrade_operators(spokes, now);
        Self { cast, releases }
    }

    /// Whether a repair is still to come. A small fleet has none.
    pub fn is_playing(&self) -> bool {
        !self.cast.is_empty()
    }

    /// Moves the rollouts on, makes the repairs that are due, and gives the repaired clusters back.
    pub fn advance_to(&mut self, now: i64, rng: &mut Rng) -> impl Iterator<Item = Actor> {
        self.releases.advance_to(now, rng);
        self.cast
            .extract_if(.., move |(_, due)| *due <= now)
            .map(move |(mut actor, _)| {
                actor.enter(C::Ready, now);
                actor.take(StoryStep::Pools(P::Ready), now, rng);
                actor
            })
    }
}
