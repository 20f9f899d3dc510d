//! The fleet that `demo` shows: mostly healthy, with a few stories playing out at any time.

mod actor;
mod night;
mod releases;

use std::sync::Arc;

use fastrand::Rng;

use self::{
    actor::{Actor, StoryStep, draw},
    night::Night,
    releases::{BAD_RELEASE, GOOD_RELEASE},
};
use super::{
    ClusterPhase as C, Fault, PoolPhase as P, Resource, Simulator, Spoke, Target,
    life::{LifePlan, LifeStep, PROVIDERS},
    now,
};

const MINUTE: i64 = 60;

/// The last spoke goes silent for these seconds of each period.
const SILENCE: std::ops::Range<i64> = 120..200;
const SILENCE_PERIOD: i64 = 360;
/// A large fleet plays each story many times at once. Its faults are dated over this many seconds, so that they are no burst.
const ONSET_SPREAD: i64 = 12 * 3600;

/// Steps, each with the seconds for which it lasts, give or take half.
type Story = &'static [(StoryStep, i64)];

const RECOVER: (StoryStep, i64) = (StoryStep::Cluster(C::Ready), 0);
const SETTLE: (StoryStep, i64) = (StoryStep::Pools(P::Ready), 0);

#[rustfmt::skip]
const STORIES: [Story; 10] = [
    &[(StoryStep::Cluster(C::EtcdDown), 70), RECOVER],
    &[(StoryStep::Cluster(C::Upgrading), 50), RECOVER, (StoryStep::Pools(P::Rolling), 25), SETTLE],
    &[(StoryStep::Cluster(C::ReplicasMissing), 10), RECOVER],
    &[
        (StoryStep::Pools(P::Deleting), 0), (StoryStep::Cluster(C::Deleting), 45), (StoryStep::Replace, 15),
        (StoryStep::Cluster(C::AwaitingEtcd), 20), (StoryStep::Cluster(C::AwaitingWorkers), 25), SETTLE, RECOVER,
    ],
    &[(StoryStep::FirstPool(P::MachineLost), 50), (StoryStep::FirstPool(P::Ready), 0)],
    &[(StoryStep::Cluster(C::OperatorFailing), 80), RECOVER],
    &[(StoryStep::FirstPool(P::ScalingUp), 20), (StoryStep::FirstPool(P::Ready), 0)],
    &[(StoryStep::Cluster(C::ReplicasMissing), 8), (StoryStep::Cluster(C::ApiServerDown), 25), RECOVER],
    &[(StoryStep::Cluster(C::Upgrading), 80), RECOVER, (StoryStep::Pools(P::Rolling), 30), SETTLE],
    &[(StoryStep::FirstPool(P::Empty), 30), (StoryStep::FirstPool(P::Ready), 0)],
];

/// A cluster that is replaced by one that lives a whole life, on each platform in turn.
struct Living {
    actor: Actor,
    lives: usize,
    steps: std::vec::IntoIter<LifeStep>,
}

struct Playing {
    actor: Actor,
    rest: Story,
    due: i64,
}

/// The same seed gives the same fleet and the same stories.
pub struct Scenario {
    rng: Rng,
    started: i64,
    idle: Vec<Actor>,
    playing: Vec<Playing>,
    living: Option<Living>,
    night: Night,
    /// How many stories play at once, and how many have begun.
    at_once: usize,
    begun: usize,
    flaky: Option<Arc<Spoke>>,
}

impl Scenario {
    /// Fills the simulator with a fleet in which the first stories have already begun, and so has the night, if it is big enough.
    pub fn new(simulator: &Simulator, spokes: usize, clusters: usize, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let started = now();
        let spokes = simulator.populate(spokes, clusters, rng.u64(..));
        let mut idle: Vec<_> = spokes.iter().flat_map(Actor::all_of).collect();
        rng.shuffle(&mut idle);
        let size = idle.len();
        let night = Night::begin(&spokes, &mut idle, started, &mut rng);
        let mut scenario = Self {
            rng,
            started,
            idle,
            playing: Vec::new(),
            living: None,
            night,
            at_once: (size / 4).clamp(1, STORIES.len()).max(size / 25),
            begun: 0,
            flaky: spokes.last().filter(|_| spokes.len() > 1).cloned(),
        };
        scenario.set_fixtures();
        if scenario.idle.len() > STORIES.len() {
            scenario.living = scenario.idle.pop().map(|actor| Living {
                actor,
                lives: 0,
                steps: Vec::new().into_iter(),
            });
        }
        scenario.advance_to(started);
        scenario
    }

    /// Plays whatever has become due. Call it about once a second.
    pub fn advance(&mut self) {
        self.advance_to(now());
    }

    /// The versions of the good release and of the bad one, while the night plays.
    pub(crate) fn releases(&self) -> Option<[String; 2]> {
        self.night
            .is_playing()
            .then(|| [GOOD_RELEASE, BAD_RELEASE].map(|release| release.to_string()))
    }

    /// A stuck install, a paused cluster and a silenced one, if the fleet has enough clusters.
    fn set_fixtures(&mut self) {
        let now = self.started;
        let fixtures: [&dyn Fn(&mut Actor); 3] = [
            &|actor| actor.install(actor.cluster.clone(), now - 2 * 3600),
            &|actor| actor.cluster.pause(now - 5 * 3600),
            &|actor| actor.cluster.silence(),
        ];
        for fixture in fixtures {
            if self.idle.len() > 3
                && let Some(mut actor) = self.idle.pop()
            {
                fixture(&mut actor);
                actor.spoke.put_cluster(actor.cluster);
            }
        }
    }

    fn advance_to(&mut self, now: i64) {
        self.idle.extend(self.night.advance_to(now, &mut self.rng));
        while self.playing.len() < self.at_once && !self.idle.is_empty() {
            let actor = self.idle.swap_remove(self.rng.usize(..self.idle.len()));
            let rest = STORIES[self.begun % STORIES.len()];
            self.playing.push(Playing {
                actor,
                rest,
                due: now,
            });
            self.begun += 1;
        }
        for story in &mut self.playing {
            while story.due <= now
                && let Some(&(step, seconds)) = story.rest.split_off_first()
            {
                let is_spread = step.is_fault() && self.at_once > STORIES.len();
                let onset = if is_spread {
                    now - self.rng.i64(0..ONSET_SPREAD)
                } else {
                    now
                };
                story.actor.take(step, onset, &mut self.rng);
                story.due = now + self.rng.i64(seconds / 2..=seconds * 3 / 2);
            }
        }
        let over = self.playing.extract_if(.., |story| story.rest.is_empty());
        self.idle.extend(over.map(|story| story.actor));
        if let Some(living) = &mut self.living {
            living.advance_to(now);
        }
        if let Some(spoke) = &self.flaky {
            if SILENCE.contains(&((now - self.started) % SILENCE_PERIOD)) {
                spoke.inject(Target::All, Fault::Hang);
            } else {
                spoke.heal();
            }
        }
    }
}

impl Living {
    fn advance_to(&mut self, now: i64) {
        let Actor {
            spoke,
            cluster,
            pools,
        } = &self.actor;
        let namespace = cluster.namespace();
        let name = cluster.name();
        // The last step removes the cluster. The next life takes its place at once, so the spoke keeps its size.
        if self
            .steps
            .as_slice()
            .first()
            .is_none_or(|step| step.cluster.is_none())
        {
            for pool in pools {
                spoke.delete(Resource::NODE_POOLS, namespace, pool.name());
            }
            let provider = PROVIDERS[self.lives % PROVIDERS.len()];
            let in_place = self.lives % 2 == 1;
            self.steps = LifePlan {
                provider,
                in_place,
                namespace,
                name,
                start: now,
                pace: 3,
                rest: 5,
            }
            .steps()
            .into_iter();
            self.lives += 1;
        }
        while self
            .steps
            .as_slice()
            .first()
            .is_some_and(|step| step.at <= now)
            && let Some(LifeStep {
                cluster: Some(cluster),
                pool,
                ..
            }) = self.steps.next()
        {
            spoke.put_json(Resource::HOSTED_CLUSTERS, cluster);
            match pool {
                Some(pool) => spoke.put_json(Resource::NODE_POOLS, pool),
                None => {
                    spoke.delete(Resource::NODE_POOLS, namespace, &format!("{name}-workers"));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::Cluster;

    #[test]
    fn every_phase_plays_while_the_fleet_keeps_its_size_and_stays_mostly_ready() {
        let simulator = Simulator::start().unwrap();
        let mut scenario = Scenario::new(&simulator, 3, 10, 7);
        let mut unseen = C::ALL.to_vec();
        for second in 0..900 {
            scenario.advance_to(scenario.started + second);
            let spokes: Vec<_> = simulator.spokes().iter().map(|s| s.clusters()).collect();
            let size = |spoke: &Arc<Spoke>| {
                spoke
                    .state
                    .borrow()
                    .objects(Resource::HOSTED_CLUSTERS)
                    .count()
            };
            assert_eq!(
                simulator.spokes().iter().map(size).collect::<Vec<_>>(),
                [10, 10, 10]
            );
            let phases: Vec<_> = spokes.iter().flatten().map(Cluster::phase).collect();
            assert!(phases.iter().filter(|&&phase| phase == C::Ready).count() >= 20);
            unseen.retain(|phase| !phases.contains(phase));
        }
        assert_eq!(unseen, []);
        assert!(scenario.living.unwrap().lives > 1);
    }

    #[test]
    fn the_night_breaks_its_clusters_and_pools_and_repairs_them_all() {
        let simulator = Simulator::start().unwrap();
        let spokes = simulator.populate(4, 20, 3);
        let mut rng = Rng::with_seed(3);
        let mut idle: Vec<_> = spokes.iter().flat_map(Actor::all_of).collect();
        let broken = || {
            let clusters: Vec<_> = spokes.iter().flat_map(|spoke| spoke.clusters()).collect();
            let pools = spokes
                .iter()
                .flat_map(|spoke| spoke.objects(Resource::NODE_POOLS));
            let phases = [C::EtcdDown, C::OperatorFailing, C::ApiServerDown];
            (
                phases.map(|phase| {
                    clusters
                        .iter()
                        .filter(|cluster| cluster.phase() == phase)
                        .count()
                }),
                pools
                    .filter(|pool| pool["status"].to_string().contains("quota"))
                    .count(),
            )
        };
        let mut night = Night::begin(&spokes, &mut idle, now(), &mut rng);
        assert_eq!(broken(), ([20, 5, 1], 12));
        idle.extend(night.advance_to(now() + 600, &mut rng));
        // The two releases keep their 16 and 6 clusters.
        assert_eq!((broken(), idle.len()), (([0, 0, 0], 0), 58));
    }

    #[test]
    fn a_seed_fixes_the_fleet() {
        let names = |seed| {
            let simulator = Simulator::start().unwrap();
            Scenario::new(&simulator, 1, 5, seed);
            simulator.spokes()[0]
                .clusters()
                .iter()
                .map(Cluster::key)
                .collect::<Vec<_>>()
        };
        assert_eq!(names(1), names(1));
        assert_ne!(names(1), names(2));
    }
}
