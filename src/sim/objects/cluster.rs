//! A generated HostedCluster.

use std::sync::{Arc, LazyLock};

use fastrand::Rng;

use super::{
    ClusterPhase, Platform, Pool,
    cluster_conditions::{HEALTHY, PAUSED},
    conditions::{ConditionRow, ConditionTimes},
    template::Template,
    text::{OcpRelease, cluster_name, put, put_quoted, suffix, time, uuid},
};
use crate::sim::store::NamespacedName;

const DAY: i64 = 86_400;

static TEMPLATES: LazyLock<[Template; 2]> = LazyLock::new(|| {
    Template::for_platforms(
        include_str!("hostedcluster.json"),
        &HEALTHY.map(|row| row.0),
    )
});

/// Namespaces, each with the environment that its clusters are labelled with.
static NAMESPACES: LazyLock<[(Arc<str>, &str); 2]> = LazyLock::new(|| {
    [
        ("clusters".into(), "production"),
        ("staging".into(), "staging"),
    ]
});

const CUSTOMERS: [&str; 12] = [
    "anvil", "beacon", "compass", "drift", "ember", "fathom", "granite", "harbor", "ingot",
    "jetty", "kiln", "lantern",
];
const SIZES: [&str; 5] = ["small", "small", "small", "medium", "large"];
/// For each platform, in the order of [`COMPASS`].
const REGIONS: [[&str; 4]; 2] = [
    ["us-east-1", "us-west-2", "eu-north-1", "ap-south-1"],
    ["eastus", "westus3", "northeurope", "southindia"],
];
/// What the names of generated spokes begin with.
pub(in crate::sim) const COMPASS: [&str; 4] = ["east", "west", "north", "south"];

/// What a cluster and its pools have in common.
#[derive(Clone, Debug)]
pub(super) struct Identity {
    pub namespace: Arc<str>,
    pub cluster: Arc<str>,
    pub platform: Platform,
    /// An index into [`COMPASS`].
    pub region: usize,
    pub release: OcpRelease,
    pub seed: u64,
    pub created: i64,
}

impl Identity {
    /// One of the choices, always the same for this cluster and this `salt`.
    pub fn pick<T: Copy>(&self, salt: u64, choices: &[T]) -> T {
        choices[Rng::with_seed(self.seed ^ salt).usize(..choices.len())]
    }

    pub fn fill(&self, hole: &str, out: &mut String) {
        match hole {
            "namespace" => out.push_str(&self.namespace),
            "cluster" => out.push_str(&self.cluster),
            "region" => out.push_str(REGIONS[self.platform as usize][self.region]),
            "channel" => out.push_str(self.pick(1, &["stable", "stable", "stable", "fast"])),
            "fips" => put(out, self.pick(2, &[false, false, false, false, true])),
            "created" | "specWritten" => put(out, time(self.created)),
            "release" => put(out, self.release),
            "image" => put(out, self.release.image()),
            "infra" => put(out, format_args!("{}-{}", self.cluster, suffix(self.seed))),
            "account" => put(out, 100_000_000_000 + self.seed % 900_000_000_000),
            "hex" => put(out, format_args!("{:017x}", self.seed)),
            // Any other hole is a UUID of its own.
            other => put(
                out,
                uuid(
                    other
                        .bytes()
                        .fold(self.seed, |a, b| a.rotate_left(7) ^ u64::from(b)),
                ),
            ),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Cluster {
    pub(super) identity: Identity,
    phase: ClusterPhase,
    pub(super) since: i64,
    /// When the newest release started and finished rolling out.
    rollout: (i64, i64),
    /// If the newest rollout is a rollback: when the release that it left started and finished rolling out.
    abandoned: Option<(i64, i64)>,
    generation: u32,
    upgraded: bool,
    paused: bool,
    silenced: bool,
    /// In place of the one that its seed picks.
    customer: Option<&'static str>,
    wave: Option<&'static str>,
    conditions: ConditionTimes<30>,
}

impl Cluster {
    /// A healthy cluster that was made between two days and a year before `now`.
    pub fn random(platform: Platform, rng: &mut Rng, now: i64) -> Self {
        let seed = rng.u64(..);
        let created = now - rng.i64(2 * DAY..365 * DAY);
        let started = rng.i64(created + DAY..now - DAY / 2);
        Self {
            identity: Identity {
                namespace: NAMESPACES[usize::from(rng.u8(..5) == 0)].0.clone(),
                cluster: cluster_name(rng).into(),
                platform,
                region: 0,
                release: OcpRelease::random(rng),
                seed,
                created,
            },
            phase: ClusterPhase::Ready,
            since: started,
            rollout: (started, started + rng.i64(600..2400)),
            abandoned: None,
            generation: rng.u32(2..9),
            upgraded: true,
            paused: false,
            silenced: false,
            customer: None,
            wave: None,
            conditions: ConditionTimes::new(&HEALTHY, seed, created, now),
        }
    }

    /// The same cluster, as if its install had begun at `created`.
    pub fn installing_since(mut self, created: i64) -> Self {
        self.identity.created = created;
        self.conditions = ConditionTimes::new(&HEALTHY, self.identity.seed, created, created);
        self.generation = 1;
        self.upgraded = false;
        self.rollout = (created, created);
        self.enter(ClusterPhase::AwaitingInfrastructure, created);
        self
    }

    /// The same cluster, in the region that this spoke's name suggests.
    pub(in crate::sim) fn placed_on(mut self, spoke: &str) -> Self {
        self.identity.region = COMPASS
            .iter()
            .position(|start| spoke.starts_with(start))
            .unwrap_or(0);
        self
    }

    pub fn namespace(&self) -> &str {
        &self.identity.namespace
    }

    pub fn name(&self) -> &str {
        &self.identity.cluster
    }

    pub fn platform(&self) -> Platform {
        self.identity.platform
    }

    pub fn phase(&self) -> ClusterPhase {
        self.phase
    }

    /// Its two pools: ready, or while it installs, without nodes.
    pub fn pools(&self) -> [Pool; 2] {
        [0, 1].map(|index| Pool::new(self.identity.clone(), index, self.phase.is_installing()))
    }

    pub fn enter(&mut self, phase: ClusterPhase, now: i64) {
        if self.is_rolling_out() {
            self.rollout.1 = now;
        }
        if phase == ClusterPhase::Upgrading {
            self.identity.release.0 += 1;
            self.generation += 1;
            self.upgraded = true;
            self.rollout.0 = now;
            self.abandoned = None;
        }
        // A replica that is missing is a fault only after a grace period, so this phase begins an hour in the past.
        let began = if phase == ClusterPhase::ReplicasMissing {
            now - 3600
        } else {
            now
        };
        self.change(began, |cluster| cluster.phase = phase);
    }

    pub(in crate::sim) fn release(&self) -> OcpRelease {
        self.identity.release
    }

    /// Starts an upgrade to this release, from the one before it.
    pub(in crate::sim) fn upgrade_to(&mut self, release: OcpRelease, now: i64) {
        self.identity.release = OcpRelease(release.0 - 1);
        self.enter(ClusterPhase::Upgrading, now);
    }

    /// Starts to go back to the release before the one that it has.
    pub(in crate::sim) fn roll_back(&mut self, now: i64) {
        let abandoned = self.rollout;
        self.upgrade_to(OcpRelease(self.identity.release.0 - 1), now);
        self.abandoned = Some(abandoned);
    }

    pub(in crate::sim) fn join_wave(&mut self, wave: &'static str) {
        self.wave = Some(wave);
    }

    pub(in crate::sim) fn sell_to(&mut self, customer: &'static str) {
        self.customer = Some(customer);
    }

    pub fn pause(&mut self, now: i64) {
        self.change(now, |cluster| cluster.paused = true);
    }

    pub fn silence(&mut self) {
        self.silenced = true;
    }

    fn change(&mut self, now: i64, change: impl FnOnce(&mut Self)) {
        let before = self.overrides();
        change(self);
        self.conditions.transition(&before, &self.overrides(), now);
        self.since = now;
    }

    fn overrides(&self) -> [&'static [ConditionRow]; 4] {
        let [a, b, c] = self.phase.overrides();
        [if self.paused { PAUSED } else { &[] }, a, b, c]
    }

    fn is_rolling_out(&self) -> bool {
        self.phase.is_installing() || self.phase == ClusterPhase::Upgrading
    }

    pub(in crate::sim) fn key(&self) -> NamespacedName {
        (
            self.identity.namespace.clone(),
            self.identity.cluster.clone(),
        )
    }

    /// Sorted by key.
    pub(super) fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        let namespace = NAMESPACES.iter().find(|n| n.0 == self.identity.namespace);
        let environment = namespace.map(|n| ("api.openshift.com/environment", n.1));
        let silence = ("hypershift.openshift.io/silence-cluster-alerts", "true");
        (environment.into_iter())
            .chain([("api.openshift.com/name", self.name())])
            .chain([(
                "customer",
                self.customer
                    .unwrap_or_else(|| self.identity.pick(3, &CUSTOMERS)),
            )])
            .chain([(
                "hypershift.openshift.io/hosted-cluster-size",
                self.identity.pick(4, &SIZES),
            )])
            .chain(self.silenced.then_some(silence))
            .chain(self.wave.map(|wave| ("wave", wave)))
    }

    pub(super) fn render(&self, version: Option<u64>, out: &mut String) {
        let Identity { platform, seed, .. } = self.identity;
        let deleted = (self.phase == ClusterPhase::Deleting).then(|| time(self.since));
        TEMPLATES[platform as usize].render(out, |hole, out| match hole {
            "resourceVersion" => put_quoted(out, version),
            "generation" => put(out, self.generation),
            "since" => put(out, time(self.since)),
            "deleted" => put_quoted(out, deleted),
            "paused" => put_quoted(out, self.paused.then_some(true)),
            "served" => put_quoted(out, self.phase.has_served().then_some(true)),
            "labels" => self.render_labels(out),
            "history" => self.render_history(out),
            "conditions" => (self.conditions).render(&self.overrides(), self.generation, seed, out),
            other => self.identity.fill(other, out),
        });
    }

    fn render_labels(&self, out: &mut String) {
        for (index, (key, value)) in self.labels().enumerate() {
            out.extend([
                if index == 0 { "{\"" } else { ",\"" },
                key,
                "\":\"",
                value,
                "\"",
            ]);
        }
        out.push('}');
    }

    /// Newest first.
    fn render_history(&self, out: &mut String) {
        let Identity {
            release, created, ..
        } = self.identity;
        let finished = (!self.is_rolling_out()).then_some(self.rollout.1);
        out.push('[');
        render_rollout(release, self.rollout.0, finished, out);
        if let Some((started, finished)) = self.abandoned {
            out.push(',');
            render_rollout(OcpRelease(release.0 + 1), started, Some(finished), out);
        }
        if self.upgraded {
            out.push(',');
            let finished = self.rollout.0.min(created + 900);
            let first = if self.abandoned.is_some() {
                release
            } else {
                OcpRelease(release.0 - 1)
            };
            render_rollout(first, created, Some(finished), out);
        }
        out.push(']');
    }
}

fn render_rollout(release: OcpRelease, started: i64, finished: Option<i64>, out: &mut String) {
    out.push_str(r#"{"completionTime":"#);
    match finished {
        Some(finished) => put_quoted(out, Some(time(finished))),
        None => out.push_str("null"),
    }
    let image = release.image();
    let started = time(started);
    let state = finished.map_or("Partial", |_| "Completed");
    put(
        out,
        format_args!(
            r#","image":"{image}","startedTime":"{started}","state":"{state}","verified":false,"version":"{release}"}}"#
        ),
    );
}
