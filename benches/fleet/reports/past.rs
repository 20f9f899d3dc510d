//! Makes up a fleet's history, and sums it up. Times are milliseconds since 1970.

use std::{collections::BTreeMap, ops::Range};

pub const CUSTOMER_LABEL: &str = "example.com/customer";
/// A cluster, and then its two pools.
pub const OBJECTS_PER_CLUSTER: usize = 3;
const CLUSTERS_PER_SPOKE: usize = 100;
const CLUSTERS_PER_CUSTOMER: usize = 5;

const MINUTE: i64 = 60_000;
const DAY: i64 = 24 * 60 * MINUTE;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum State {
    Healthy,
    Degraded,
    Upgrading,
    EtcdDown,
    LoadBalancerDown,
    Maintenance,
}

impl State {
    pub fn is_down(self) -> bool {
        matches!(
            self,
            Self::EtcdDown | Self::LoadBalancerDown | Self::Maintenance
        )
    }
}

pub struct Interval {
    pub object: usize,
    pub time: Range<i64>,
    pub state: State,
    /// How many upgrades the object has finished.
    pub upgrades: u8,
}

pub struct Past {
    pub clusters: usize,
    pub began: i64,
    pub ended: i64,
    /// The times between the daemon's restarts.
    pub observed: Vec<Range<i64>>,
    /// Ordered by their start.
    pub intervals: Vec<Interval>,
}

impl Past {
    pub fn generate(clusters: usize, ended: i64) -> Self {
        // An hour short of the retention, so that nothing expires during the benchmark.
        let began = ended - 400 * DAY + 60 * MINUTE;
        let restarts = (began..ended).step_by(7 * DAY as usize);
        let observed = restarts
            .map(|start| start..(start + 7 * DAY - MINUTE / 2).min(ended))
            .collect();
        let mut past = Self {
            clusters,
            began,
            ended,
            observed,
            intervals: Vec::new(),
        };
        let mut rng = fastrand::Rng::with_seed(1);
        for object in 0..clusters * OBJECTS_PER_CLUSTER {
            past.add_life(object, &mut rng);
        }
        past.intervals
            .sort_unstable_by_key(|interval| interval.time.start);
        past
    }

    /// An upgrade each month, and a fault and its repair about every five days. One fault in six is an outage.
    fn add_life(&mut self, object: usize, rng: &mut fastrand::Rng) {
        let mut now = self.began;
        let mut upgrades = 0;
        let mut next_upgrade = self.began + rng.i64(DAY..30 * DAY);
        while now < self.ended {
            let fault = now + rng.i64(MINUTE..10 * DAY);
            let (start, state) = match rng.u8(..24) {
                _ if next_upgrade <= fault => (next_upgrade.max(now + MINUTE), State::Upgrading),
                0 | 1 => (fault, State::EtcdDown),
                2 => (fault, State::LoadBalancerDown),
                3 => (fault, State::Maintenance),
                _ => (fault, State::Degraded),
            };
            let end = start
                + rng.i64(
                    MINUTE..if state.is_down() {
                        15 * MINUTE
                    } else {
                        60 * MINUTE
                    },
                );
            for (time, state) in [(now..start, State::Healthy), (start..end, state)] {
                let time = time.start..time.end.min(self.ended);
                self.intervals
                    .extend((!time.is_empty()).then_some(Interval {
                        object,
                        time,
                        state,
                        upgrades,
                    }));
            }
            if state == State::Upgrading {
                (upgrades, next_upgrade) = (upgrades + 1, next_upgrade + 30 * DAY);
            }
            now = end;
        }
    }

    pub fn spokes(&self) -> impl Iterator<Item = String> {
        (0..self.clusters).step_by(CLUSTERS_PER_SPOKE).map(spoke_of)
    }

    pub fn customer_of(&self, cluster: usize) -> String {
        format!(
            "customer-{:05}",
            cluster % self.clusters.div_ceil(CLUSTERS_PER_CUSTOMER)
        )
    }

    /// Each interval of a cluster that was observed in the range, and for how long it was.
    fn observed_between(&self, since: i64, until: i64) -> impl Iterator<Item = (&Interval, i64)> {
        let of_clusters = self
            .intervals
            .iter()
            .filter(|interval| interval.object % OBJECTS_PER_CLUSTER == 0);
        let measured = of_clusters.map(move |interval| {
            let start = interval.time.start.max(since);
            let end = interval.time.end.min(until);
            (
                interval,
                self.observed
                    .iter()
                    .map(|observed| (end.min(observed.end) - start.max(observed.start)).max(0))
                    .sum(),
            )
        });
        measured.filter(|&(_, length)| length > 0)
    }

    /// The available and the unavailable time of each customer.
    pub fn milliseconds_by_customer(&self, since: i64, until: i64) -> BTreeMap<String, [i64; 2]> {
        let mut sums = BTreeMap::<_, [i64; 2]>::new();
        for (interval, length) in self.observed_between(since, until) {
            let customer = self.customer_of(interval.object / OBJECTS_PER_CLUSTER);
            sums.entry(customer).or_default()[usize::from(interval.state.is_down())] += length;
        }
        sums
    }

    pub fn outages(&self, since: i64, until: i64) -> usize {
        self.observed_between(since, until)
            .filter(|(interval, _)| interval.state.is_down())
            .count()
    }
}

pub fn spoke_of(cluster: usize) -> String {
    format!("spoke-{:03}", cluster / CLUSTERS_PER_SPOKE)
}
