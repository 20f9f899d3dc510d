//! Three rollouts: a good release in waves, a bad one that is rolled back, and a new HyperShift operator.

use std::{collections::VecDeque, ops::Range, sync::Arc};

use fastrand::Rng;
use serde_json::json;

use super::{Actor, MINUTE, StoryStep, draw};
use crate::sim::{
    ClusterPhase as C, PoolPhase as P, Resource, Spoke,
    objects::{OcpRelease, time},
};

/// Both are well ahead of the releases that ordinary upgrades reach.
pub const GOOD_RELEASE: OcpRelease = OcpRelease(19_018);
pub const BAD_RELEASE: OcpRelease = OcpRelease(20_024);

/// How many clusters have the bad release, and how many of them it degrades.
const UPGRADED: usize = 15;
const DEGRADED: usize = 5;

/// Each wave's label, its size in sixths of the rollout, and when its upgrades end, in seconds from the start.
const WAVES: [(&str, usize, Range<i64>); 3] = [
    ("1", 1, -75 * MINUTE..-65 * MINUTE),
    ("2", 2, -28 * MINUTE..-18 * MINUTE),
    ("3", 3, -MINUTE..3 * MINUTE),
];

/// Steps in order, each with its time.
type Script = Vec<(i64, StoryStep)>;

/// Its clusters never return to the ordinary stories, whose faults and upgrades would change the gate's decisions.
#[derive(Default)]
pub struct Releases {
    cast: Vec<(Actor, VecDeque<(i64, StoryStep)>)>,
}

impl Releases {
    /// Gives the bad release to clusters of these spokes. One more cluster had it first, and is already rolled back.
    pub fn begin_bad(
        &mut self,
        spokes: &[Arc<Spoke>],
        idle: &mut Vec<Actor>,
        now: i64,
        rng: &mut Rng,
    ) {
        let has_same_minor = |actor: &Actor| actor.cluster.release().minor() == BAD_RELEASE.minor();
        for (index, actor) in draw(spokes, idle, UPGRADED + 1, has_same_minor)
            .into_iter()
            .enumerate()
        {
            let start = if index == UPGRADED {
                now - 12 * MINUTE
            } else {
                now
            };
            let mut script = upgrade(BAD_RELEASE, start - rng.i64(13 * MINUTE..20 * MINUTE), rng);
            if index < DEGRADED || index == UPGRADED {
                script.push((
                    start - 11 * MINUTE - rng.i64(0..MINUTE),
                    StoryStep::Cluster(C::OperatorFailing),
                ));
                let back = start + 8 * MINUTE;
                script.extend([
                    (back, StoryStep::RollBack),
                    (back, StoryStep::Pools(P::Rolling)),
                    (
                        back + rng.i64(MINUTE..2 * MINUTE),
                        StoryStep::Pools(P::Ready),
                    ),
                    (
                        back + rng.i64(2 * MINUTE..4 * MINUTE),
                        StoryStep::Cluster(C::Ready),
                    ),
                ]);
            }
            self.add(actor, script);
        }
    }

    /// Gives the good release to about a sixth of the idle clusters, and labels each with its wave.
    pub fn begin_good(&mut self, idle: &mut Vec<Actor>, now: i64, rng: &mut Rng) {
        let sixth = (idle.len() / 36).max(1);
        for (label, sixths, ends) in WAVES {
            let size = sixth * sixths;
            let wave = idle
                .extract_if(.., |actor| {
                    actor.cluster.release().minor() == GOOD_RELEASE.minor()
                })
                .take(size);
            for (mut actor, place) in wave.zip(1..) {
                actor.cluster.join_wave(label);
                let end = now + ends.start + (ends.end - ends.start) * place / size as i64
                    - rng.i64(0..15);
                self.add(actor, upgrade(GOOD_RELEASE, end, rng));
            }
        }
    }

    fn add(&mut self, actor: Actor, mut script: Script) {
        script.sort_by_key(|&(at, _)| at);
        self.cast.push((actor, script.into()));
    }

    /// Plays the steps that are due. Each is dated as its script says, so the first call writes the past.
    pub fn advance_to(&mut self, now: i64, rng: &mut Rng) {
        self.cast.retain_mut(|(actor, script)| {
            while let Some(&(at, step)) = script.front().filter(|&&(at, _)| at <= now) {
                actor.take(step, at, rng);
                script.pop_front();
            }
            !script.is_empty()
        });
    }
}

/// A cluster's upgrade that ends at `end`, and then its pools'.
fn upgrade(release: OcpRelease, end: i64, rng: &mut Rng) -> Script {
    let pools_start = end + rng.i64(10..40);
    vec![
        (
            end - rng.i64(9 * MINUTE..19 * MINUTE),
            StoryStep::UpgradeTo(release),
        ),
        (end, StoryStep::Cluster(C::Ready)),
        (pools_start, StoryStep::Pools(P::Rolling)),
        (
            pools_start + rng.i64(3 * MINUTE..7 * MINUTE),
            StoryStep::Pools(P::Ready),
        ),
    ]
}

/// The second and third spokes have a new operator, and the others have had theirs for weeks.
pub fn upgrade_operators(spokes: &[Arc<Spoke>], now: i64) {
    for (index, spoke) in spokes.iter().enumerate() {
        let (version, age) = match index {
            1 => ("0.1.72", 50 * MINUTE),
            2 => ("0.1.72", 4 * MINUTE),
            _ => ("0.1.71", 20 * 24 * 60 * MINUTE),
        };
        let manager = json!({
            "manager": "hypershift-operator", "operation": "Update", "apiVersion": "v1", "time": time(now - age).to_string(),
            "fieldsType": "FieldsV1", "fieldsV1": {"f:data": {".": {}, "f:server-version": {}}},
        });
        let metadata = json!({"namespace": "hypershift", "name": "supported-versions", "managedFields": [manager]});
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"server-version": version}});
        spoke.put_json(Resource::CONFIG_MAPS, map);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::{Simulator, now};

    #[test]
    fn the_good_release_completes_and_the_degraded_clusters_are_rolled_back() {
        let simulator = Simulator::start().unwrap();
        let spokes = simulator.populate(3, 40, 3);
        let mut rng = Rng::with_seed(3);
        let start = now();
        let mut idle: Vec<_> = spokes.iter().flat_map(Actor::all_of).collect();
        let mut releases = Releases::default();
        releases.begin_bad(&spokes, &mut idle, start, &mut rng);
        releases.begin_good(&mut idle, start, &mut rng);
        let objects = |resource| spokes.iter().flat_map(move |spoke| spoke.objects(resource));
        // The clusters with this history, newest first, whose newest entry has this state.
        let clusters = |versions: &[&str], state: &str| {
            let histories = objects(Resource::HOSTED_CLUSTERS)
                .map(|mut cluster| cluster["status"]["version"]["history"].take());
            let matches = |history: &serde_json::Value| {
                history[0]["state"] == state
                    && history
                        .as_array()
                        .unwrap()
                        .iter()
                        .map(|entry| &entry["version"])
                        .eq(versions)
            };
            histories.filter(matches).count()
        };
        let updating_pools = || {
            let conditions = objects(Resource::NODE_POOLS)
                .filter_map(|pool| pool["status"]["conditions"].as_array().cloned());
            conditions
                .flatten()
                .filter(|condition| {
                    condition["type"] == "UpdatingVersion" && condition["status"] == "True"
                })
                .count()
        };
        let good = ["4.19.18", "4.19.17"];
        let bad = ["4.20.24", "4.20.23"];
        let back = ["4.20.23", "4.20.24", "4.20.23"];

        releases.advance_to(start, &mut rng);
        assert_eq!(
            [clusters(&good, "Completed"), clusters(&good, "Partial")],
            [7, 5]
        );
        assert_eq!(
            [clusters(&bad, "Completed"), clusters(&back, "Completed")],
            [15, 1]
        );

        releases.advance_to(start + 3 * MINUTE, &mut rng);
        assert_eq!(clusters(&good, "Completed"), 12);
        assert!(updating_pools() >= 8);

        releases.advance_to(start + 12 * MINUTE, &mut rng);
        assert_eq!(
            [clusters(&bad, "Completed"), clusters(&back, "Completed")],
            [10, 6]
        );
        assert_eq!((updating_pools(), releases.cast.len()), (0, 0));
    }
}
