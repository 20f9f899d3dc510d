//! A seeded month: what happens to the clusters, and when each copy watches each spoke. Times are seconds.

use fastrand::Rng;

pub const MONTH: u64 = 31 * 86_400;
pub const SPOKES: [&str; 3] = ["east", "north", "west"];
pub const CLUSTERS_PER_SPOKE: usize = 4;
pub const CLUSTERS: usize = SPOKES.len() * CLUSTERS_PER_SPOKE;
pub const COPIES: usize = 2;
/// A condition that is False, and its owner.
pub const CAUSES: [(&str, &str); 3] = [
    ("EtcdAvailable", "operator"),
    ("InfrastructureReady", "cloud"),
    ("ValidConfiguration", "user"),
];

/// How one copy stands to one spoke during a step. Only a live one observes it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Link {
    Live,
    Lost,
    /// Its watch has expired unnoticed, and it will list again.
    Relisting,
    HandedOver,
    Stopped,
    Killed,
}

#[derive(Clone, Debug)]
pub struct Operation {
    pub kind: &'static str,
    pub from: Option<u32>,
    pub to: Option<u32>,
    pub start: u64,
    pub ending: Ending,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Completed,
    /// By a deletion, or by an upgrade to a higher version.
    Abandoned,
    RolledBack,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cluster {
    /// It also tells one cluster from another of the same name.
    pub created: u64,
    pub deleted: Option<u64>,
    pub customer: u8,
    pub is_silenced: bool,
    /// The patch version that it should have.
    pub target: u32,
    /// Each version, when its rollout began, and whether that completed. Newest first, and empty until it is installed.
    pub history: Vec<(u32, u64, bool)>,
    /// One of [`CAUSES`]. It makes an installed cluster unavailable, and blocks an install.
    pub fault: Option<usize>,
    /// When it last turned available or unavailable.
    pub since: u64,
    /// Its place in [`Script::operations`].
    pub operation: Option<usize>,
}

impl Cluster {
    pub fn is_available(&self) -> Option<bool> {
        (self.deleted.is_none() && !self.history.is_empty()).then_some(self.fault.is_none())
    }

    pub fn version(&self) -> Option<u32> {
        self.history
            .iter()
            .find(|(.., is_complete)| *is_complete)
            .map(|&(version, ..)| version)
    }
}

/// Everything changes at the start of a step.
#[derive(Clone, Debug)]
pub struct Step {
    pub start: u64,
    pub end: u64,
    pub links: [[Link; SPOKES.len()]; COPIES],
    pub clusters: [Option<Cluster>; CLUSTERS],
}

impl Step {
    pub fn is_observed(&self, cluster: usize) -> bool {
        self.links
            .iter()
            .any(|links| links[cluster / CLUSTERS_PER_SPOKE] == Link::Live)
    }
}

pub struct Script {
    pub steps: Vec<Step>,
    pub operations: Vec<Operation>,
}

impl Script {
    pub fn new(rng: &mut Rng) -> Self {
        let mut script = Self {
            steps: Vec::new(),
            operations: Vec::new(),
        };
        let installed = Cluster {
            target: 1,
            history: vec![(1, 0, true)],
            ..Cluster::default()
        };
        let clusters = std::array::from_fn(|at| {
            Some(Cluster {
                customer: at as u8 % 3,
                ..installed.clone()
            })
        });
        let mut step = Step {
            start: 0,
            end: 600,
            links: [[Link::Live; _]; _],
            clusters,
        };
        // An operation that begins and ends unobserved can be in no report, so each stage waits until it was seen.
        let mut was_seen = [true; CLUSTERS];
        while step.start < MONTH {
            script.steps.push(step.clone());
            let length =
                [rng.u64(2..120), rng.u64(120..2400), rng.u64(2400..25_000)][rng.usize(..3)];
            (step.start, step.end) = (step.end, MONTH.min(step.end + length));
            for links in &mut step.links {
                change_links(links, rng);
            }
            for (at, was_seen) in was_seen.iter_mut().enumerate() {
                let cluster = &mut step.clusters[at];
                let is_busy = cluster
                    .as_ref()
                    .is_none_or(|cluster| cluster.operation.is_some());
                if *was_seen && rng.u8(..100) < if is_busy { 35 } else { 5 } {
                    *cluster = script.next_stage(cluster.take(), step.start, rng);
                    *was_seen = false;
                } else if let Some(cluster) = cluster {
                    disturb(cluster, step.start, rng);
                }
                *was_seen |= step.is_observed(at);
            }
        }
        script
    }

    fn next_stage(&mut self, cluster: Option<Cluster>, now: u64, rng: &mut Rng) -> Option<Cluster> {
        let Some(mut cluster) = cluster.clone().filter(|cluster| cluster.deleted.is_none()) else {
            return (cluster.is_none() || rng.u8(..4) == 0).then(|| {
                let operation = self.begin("provision", None, Some(1), now);
                Cluster {
                    created: now,
                    customer: rng.u8(..4),
                    target: 1,
                    operation,
                    ..Cluster::default()
                }
            });
        };
        let running = cluster.operation.take();
        let version = cluster.version();
        let (ending, target) = match (running, version, rng.u8(..10)) {
            (_, _, 0 | 1) => {
                (cluster.deleted, cluster.fault) = (Some(now), None);
                cluster.operation = self.begin("delete", version, None, now);
                (Ending::Abandoned, None)
            }
            (None, ..) | (_, Some(_), 2) => (
                Ending::Abandoned,
                cluster
                    .history
                    .iter()
                    .map(|(version, ..)| version + 1)
                    .max(),
            ),
            (_, Some(version), 3 | 4) if version < cluster.target => {
                (Ending::RolledBack, Some(version))
            }
            (_, Some(_), _) => {
                cluster.history[0].2 = true;
                (Ending::Completed, None)
            }
            (_, None, _) => {
                (cluster.history, cluster.fault, cluster.since) =
                    (vec![(cluster.target, cluster.created, true)], None, now);
                (Ending::Completed, None)
            }
        };
        if let Some(running) = running {
            self.operations[running].ending = ending;
        }
        if let Some(target) = target {
            cluster.operation = self.begin("upgrade", Some(cluster.target), Some(target), now);
            cluster.target = target;
            cluster.history.insert(0, (target, now, false));
        }
        Some(cluster)
    }

    fn begin(
        &mut self,
        kind: &'static str,
        from: Option<u32>,
        to: Option<u32>,
        start: u64,
    ) -> Option<usize> {
        self.operations.push(Operation {
            kind,
            from,
            to,
            start,
            ending: Ending::Completed,
        });
        Some(self.operations.len() - 1)
    }
}

fn disturb(cluster: &mut Cluster, now: u64, rng: &mut Rng) {
    match (rng.u8(..100), cluster.fault) {
        (0..2, _) => cluster.customer = rng.u8(..4),
        (2..5, _) => cluster.is_silenced = !cluster.is_silenced,
        _ if cluster.deleted.is_some() => {}
        (5..15, None) => (cluster.fault, cluster.since) = (Some(rng.usize(..CAUSES.len())), now),
        (5..30, Some(_)) => (cluster.fault, cluster.since) = (None, now),
        (30..50, Some(_)) => cluster.fault = Some(rng.usize(..CAUSES.len())),
        _ => {}
    }
}

fn change_links(links: &mut [Link; SPOKES.len()], rng: &mut Rng) {
    let is_down = matches!(links[0], Link::Stopped | Link::Killed);
    match rng.u8(..100) {
        0..50 if is_down => {}
        _ if is_down => links.fill_with(|| {
            [Link::Lost, Link::HandedOver]
                .get(rng.usize(..8))
                .copied()
                .unwrap_or(Link::Live)
        }),
        // A process counts up to its end, unless it has noticed that it does not observe.
        0..6 if !links.contains(&Link::Relisting) => links.fill(if rng.bool() {
            Link::Stopped
        } else {
            Link::Killed
        }),
        _ => links.iter_mut().for_each(|link| {
            *link = match (*link, rng.u8(..100)) {
                (Link::Live, 0..5) => Link::Lost,
                (Link::Live, 5..7) => Link::Relisting,
                (Link::Live | Link::Lost, 7..9) => Link::HandedOver,
                (Link::Relisting, _) | (_, 70..) => Link::Live,
                (same, _) => same,
            }
        }),
    }
}
