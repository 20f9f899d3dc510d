//! A bad night: three faults at once, each with its own factor, and a maintenance that is none.

use std::sync::Arc;

use fastrand::Rng;

use super::{Actor, StoryStep};
use crate::sim::{ClusterPhase as C, PoolPhase as P, Spoke, objects::OcpRelease};

/// A smaller fleet has too few healthy clusters left for the faults to stand out from.
const MIN_SPOKES: usize = 4;
const MIN_CLUSTERS_PER_SPOKE: usize = 20;

/// Well ahead of the releases that ordinary upgrades reach.
const BAD_RELEASE: OcpRelease = OcpRelease(20_024);
const UPGRADED: usize = 15;
const DEGRADED: usize = 5;

/// It has no other clusters, and each has two pools.
const CUSTOMER: &str = "mosaic";
const CUSTOMER_CLUSTERS: usize = 6;

const MINUTE: i64 = 60;

/// The clusters that the night has taken, each with the time of its repair.
#[derive(Default)]
pub struct Night {
    cast: Vec<(Actor, i64)>,
}

impl Night {
    /// Takes its clusters from `idle` and breaks them, as of the last half hour. A small fleet is left alone.
    pub fn begin(spokes: &[Arc<Spoke>], idle: &mut Vec<Actor>, now: i64, rng: &mut Rng) -> Self {
        let mut cast = Vec::new();
        if spokes.len() < MIN_SPOKES || idle.len() < spokes.len() * MIN_CLUSTERS_PER_SPOKE {
            return Self { cast };
        }
        let mut minutes_ago = |minutes: i64| now - minutes * MINUTE - rng.i64(0..MINUTE);

        for mut actor in idle.extract_if(.., |actor| Arc::ptr_eq(&actor.spoke, &spokes[0])) {
            actor.enter(C::EtcdDown, minutes_ago(2));
            cast.push((actor, now + 4 * MINUTE));
        }

        let has_same_minor = |actor: &Actor| actor.cluster.release().minor() == BAD_RELEASE.minor();
        for (index, mut actor) in draw(&spokes[1..], idle, UPGRADED, has_same_minor).into_iter().enumerate() {
            actor.cluster.upgrade_to(BAD_RELEASE, minutes_ago(28));
            actor.enter(C::Ready, minutes_ago(14));
            actor.move_pools(actor.pools.len(), P::Ready, minutes_ago(13));
            if index < DEGRADED {
                actor.enter(C::OperatorFailing, minutes_ago(11));
            }
            cast.push((actor, now + 8 * MINUTE));
        }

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
        Self { cast }
    }

    /// Makes the repairs that are due, and gives those clusters back.
    pub fn advance_to(&mut self, now: i64, rng: &mut Rng) -> impl Iterator<Item = Actor> {
        self.cast.extract_if(.., move |(_, due)| *due <= now).map(move |(mut actor, _)| {
            actor.enter(C::Ready, now);
            actor.take(StoryStep::Pools(P::Ready), now, rng);
            actor
        })
    }
}

/// Takes a cluster from each spoke in turn, so that they do not share one. It is a preferred one, where one is left.
fn draw(
    spokes: &[Arc<Spoke>],
    idle: &mut Vec<Actor>,
    count: usize,
    is_preferred: impl Fn(&Actor) -> bool,
) -> Vec<Actor> {
    let take = |spoke: &Arc<Spoke>| {
        let here = idle.iter().enumerate().filter(|(_, actor)| Arc::ptr_eq(&actor.spoke, spoke));
        let (index, _) = here.max_by_key(|(_, actor)| is_preferred(actor))?;
        Some(idle.swap_remove(index))
    };
    spokes.iter().cycle().take(count).filter_map(take).collect()
}
