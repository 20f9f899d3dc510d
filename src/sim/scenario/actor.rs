//! A cluster with its pools, and the steps that a story can make it take.

use std::sync::Arc;

use fastrand::Rng;

use crate::sim::{
    Cluster, ClusterPhase as C, Pool, PoolPhase as P, Resource, Spoke, objects::OcpRelease,
};

#[derive(Clone, Copy)]
pub enum StoryStep {
    Cluster(C),
    FirstPool(P),
    Pools(P),
    UpgradeTo(OcpRelease),
    RollBack,
    /// The cluster is deleted and a new one starts to install, so a spoke's size stays the same.
    Replace,
}

impl StoryStep {
    pub fn is_fault(self) -> bool {
        match self {
            Self::Cluster(phase) => C::FAULTS.contains(&phase),
            Self::FirstPool(phase) | Self::Pools(phase) => phase == P::MachineLost,
            Self::UpgradeTo(_) | Self::RollBack | Self::Replace => false,
        }
    }
}

/// A cluster that stories can happen to.
pub struct Actor {
    pub spoke: Arc<Spoke>,
    pub cluster: Cluster,
    pub pools: [Pool; 2],
}

impl Actor {
    pub fn all_of(spoke: &Arc<Spoke>) -> impl Iterator<Item = Self> {
        spoke.clusters().into_iter().map(|cluster| Self {
            spoke: spoke.clone(),
            pools: cluster.pools(),
            cluster,
        })
    }

    pub fn take(&mut self, step: StoryStep, now: i64, rng: &mut Rng) {
        match step {
            StoryStep::Cluster(phase) => self.enter(phase, now),
            StoryStep::FirstPool(phase) => self.move_pools(1, phase, now),
            StoryStep::Pools(phase) => self.move_pools(self.pools.len(), phase, now),
            StoryStep::UpgradeTo(release) => {
                self.cluster.upgrade_to(release, now);
                self.spoke.put_cluster(self.cluster.clone());
            }
            StoryStep::RollBack => {
                self.cluster.roll_back(now);
                self.spoke.put_cluster(self.cluster.clone());
            }
            StoryStep::Replace => {
                let namespace = self.cluster.namespace();
                for pool in &self.pools {
                    self.spoke
                        .delete(Resource::NODE_POOLS, namespace, pool.name());
                }
                (self.spoke).delete(Resource::HOSTED_CLUSTERS, namespace, self.cluster.name());
                self.install(self.spoke.new_cluster(self.cluster.platform(), rng), now);
            }
        }
    }

    pub fn enter(&mut self, phase: C, now: i64) {
        self.cluster.enter(phase, now);
        self.spoke.put_cluster(self.cluster.clone());
    }

    fn move_pools(&mut self, count: usize, phase: P, now: i64) {
        for pool in &mut self.pools[..count] {
            pool.follow(&self.cluster);
            pool.enter(phase, now);
            self.spoke.put_pool(pool.clone());
        }
    }

    pub fn install(&mut self, cluster: Cluster, since: i64) {
        self.cluster = cluster.installing_since(since);
        self.pools = self.cluster.pools();
        self.spoke.put_cluster(self.cluster.clone());
        for pool in &self.pools {
            self.spoke.put_pool(pool.clone());
        }
    }
}

/// Takes a cluster from each spoke in turn, so that they do not share one. It is a preferred one, where one is left.
pub fn draw(
    spokes: &[Arc<Spoke>],
    idle: &mut Vec<Actor>,
    count: usize,
    is_preferred: impl Fn(&Actor) -> bool,
) -> Vec<Actor> {
    let take = |spoke: &Arc<Spoke>| {
        let here = idle
            .iter()
            .enumerate()
            .filter(|(_, actor)| Arc::ptr_eq(&actor.spoke, spoke));
        let (index, _) = here.max_by_key(|(_, actor)| is_preferred(actor))?;
        Some(idle.swap_remove(index))
    };
    spokes.iter().cycle().take(count).filter_map(take).collect()
}
