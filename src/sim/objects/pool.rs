//! A generated NodePool.

use std::sync::{Arc, LazyLock};

use super::{
    Cluster, PoolPhase,
    cluster::Identity,
    conditions::{ConditionRow, ConditionTimes},
    pool_conditions::{HEALTHY, OVER_QUOTA, UPDATING_VERSION},
    template::Template,
    text::{OcpRelease, put, put_quoted, time, uuid},
};
use crate::sim::store::NamespacedName;

// A pool's conditions are one atomic list, so managedFields does not name them.
static TEMPLATES: LazyLock<[Template; 2]> =
    LazyLock::new(|| Template::for_platforms(include_str!("nodepool.json"), &[]));

#[derive(Clone, Debug)]
pub struct Pool {
    identity: Identity,
    name: Arc<str>,
    seed: u64,
    size: u32,
    /// The release that it is rolling away from, if any.
    outgoing: Option<OcpRelease>,
    phase: PoolPhase,
    over_quota: bool,
    updating_version: bool,
    since: i64,
    generation: u32,
    spec_written: i64,
    conditions: ConditionTimes<18>,
}

impl Pool {
    pub(super) fn new(mut identity: Identity, index: usize, creating: bool) -> Self {
        // Some second pools were left behind by up to three minor releases.
        if index == 1
            && !creating
            && identity.pick(5, &[true, false, false, false, false, false, false, false])
        {
            identity.release.0 -= 1000 * identity.pick(6, &[1, 1, 1, 2, 3]);
        }
        let role = ["workers", "infra"][index];
        let seed = identity.seed.wrapping_add(index as u64 + 1);
        let created = identity.created;
        let settled = if creating { created } else { created + 600 };
        Self {
            name: format!("{}-{role}", identity.cluster).into(),
            identity,
            seed,
            size: 2 + (seed % 7) as u32,
            outgoing: None,
            phase: if creating {
                PoolPhase::Creating
            } else {
                PoolPhase::Ready
            },
            over_quota: false,
            updating_version: false,
            since: settled,
            generation: 1,
            spec_written: created,
            conditions: ConditionTimes::new(&HEALTHY, seed, created, settled),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Moves to the release that its cluster now has.
    pub fn follow(&mut self, cluster: &Cluster) {
        let before = std::mem::replace(&mut self.identity.release, cluster.identity.release);
        self.outgoing = Some(before).filter(|before| before.0 != cluster.identity.release.0);
    }

    pub fn enter(&mut self, phase: PoolPhase, now: i64) {
        self.change(phase, false, now);
    }

    /// Asks for one more node, which the cloud refuses until the pool enters another phase.
    pub(in crate::sim) fn exceed_quota(&mut self, now: i64) {
        self.change(PoolPhase::ScalingUp, true, now);
    }

    fn change(&mut self, phase: PoolPhase, over_quota: bool, now: i64) {
        let is_requested = matches!(
            phase,
            PoolPhase::ScalingUp | PoolPhase::Empty | PoolPhase::Rolling
        ) || self.phase == PoolPhase::Empty
            || (self.outgoing.is_some() && self.phase != PoolPhase::Rolling);
        if is_requested {
            self.generation += 1;
            self.spec_written = now;
        }
        let before = self.overrides();
        self.size += u32::from(phase == PoolPhase::ScalingUp);
        self.outgoing = self.outgoing.filter(|_| phase == PoolPhase::Rolling);
        self.updating_version = self.outgoing.is_some();
        self.phase = phase;
        self.over_quota = over_quota;
        self.since = now;
        self.conditions.transition(&before, &self.overrides(), now);
    }

    fn overrides(&self) -> [&'static [ConditionRow]; 4] {
        let [a, b] = self.phase.overrides();
        [
            if self.over_quota { OVER_QUOTA } else { &[] },
            if self.updating_version {
                UPDATING_VERSION
            } else {
                &[]
            },
            a,
            b,
        ]
    }

    pub(in crate::sim) fn key(&self) -> NamespacedName {
        (self.identity.namespace.clone(), self.name.clone())
    }

    pub(super) fn render(&self, version: Option<u64>, out: &mut String) {
        let (wanted, ready) = match self.phase {
            PoolPhase::Creating => (self.size, 0),
            PoolPhase::Empty => (0, 0),
            PoolPhase::ScalingUp | PoolPhase::MachineLost => (self.size, self.size - 1),
            _ => (self.size, self.size),
        };
        let outgoing = self.outgoing.filter(|_| self.phase == PoolPhase::Rolling);
        let served = (self.phase != PoolPhase::Creating)
            .then_some(outgoing.unwrap_or(self.identity.release));
        let old = outgoing.map(|release| (release, ready / 2, 0));
        // A rollout adds one node before it takes one away.
        let unready = u32::from(matches!(
            self.phase,
            PoolPhase::Rolling | PoolPhase::MachineLost
        ));
        let new = (ready > 0).then(|| {
            (
                self.identity.release,
                ready - old.map_or(0, |old| old.1),
                unready,
            )
        });
        let deleted = (self.phase == PoolPhase::Deleting).then(|| time(self.since));
        TEMPLATES[self.identity.platform as usize].render(out, |hole, out| match hole {
            "name" => out.push_str(&self.name),
            "poolUid" => put(out, uuid(self.seed)),
            "resourceVersion" => put_quoted(out, version),
            "generation" => put(out, self.generation),
            "specWritten" => put(out, time(self.spec_written)),
            "since" => put(out, time(self.since)),
            "deleted" => put_quoted(out, deleted),
            "wanted" => put(out, wanted),
            "ready" => put(out, ready),
            "nodes" => render_nodes(old.into_iter().chain(new), out),
            "served" => put_quoted(out, served),
            "conditions" => {
                (self.conditions).render(&self.overrides(), self.generation, self.seed, out);
            }
            other => self.identity.fill(other, out),
        });
    }
}

/// Each release with its ready and unready nodes. A pool with no nodes leaves the field out.
fn render_nodes(versions: impl Iterator<Item = (OcpRelease, u32, u32)>, out: &mut String) {
    let start = out.len();
    for (release, ready, unready) in versions {
        out.push_str(if out.len() == start {
            r#"{"nodeVersions":["#
        } else {
            ","
        });
        let kubelet = release.0 / 1000 + 13;
        put(
            out,
            format_args!(r#"{{"kubeletVersion":"v1.{kubelet}.4","ocpVersion":"{release}","#),
        );
        put(
            out,
            format_args!(r#""readyNodeCount":{ready},"unreadyNodeCount":{unready}}}"#),
        );
    }
    if out.len() > start {
        out.push_str("]}");
    }
}
