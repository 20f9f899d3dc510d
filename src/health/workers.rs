//! The state of a cluster's workers, summarized from its pools.

use super::{Verdict, pool::has_no_machines};
use crate::model::{Health, Object, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Workers {
    /// The pools cannot be known, or do not count their nodes.
    Unknown,
    NoneWanted,
    /// Every pool that wants nodes waits for its first node, or scales from zero.
    NoneYet,
    Some,
    All,
    /// There is no node left, and there were some.
    AllLost,
}

#[derive(Clone, Copy, Debug)]
pub struct Pools {
    pub workers: Workers,
    /// When the last node was lost, or else the earliest sign that nodes are wanted.
    pub since: Option<Time>,
    /// The latest sign that nodes are coming or going.
    pub progress: Option<Time>,
    /// The earliest time since which a pool has had nodes and has not been changing.
    pub settled: Option<Time>,
    /// A pool wants no nodes or is being deleted, so a node that is still there may be its last.
    pub has_idle: bool,
}

impl From<Workers> for Pools {
    fn from(workers: Workers) -> Self {
        Self {
            workers,
            since: None,
            progress: None,
            settled: None,
            has_idle: false,
        }
    }
}

impl Pools {
    pub fn of<'a>(pools: impl IntoIterator<Item = (&'a Object, &'a Verdict)>) -> Self {
        let earlier = |a: Option<Time>, b: Option<Time>| a.into_iter().chain(b).min();
        let mut all = Self::from(Workers::NoneWanted);
        let mut last_lost = None;
        for (pool, verdict) in pools {
            let own = if pool.deleted.is_some() {
                Workers::NoneWanted
            } else {
                Workers::of(pool, verdict)
            };
            let is_changing = matches!(
                verdict.health,
                Health::Provisioning | Health::Progressing | Health::Deleting
            );
            let ready_changed = pool.conditions.get("Ready").and_then(|ready| ready.changed);
            let signs = [
                pool.created,
                ready_changed,
                verdict.state.progressed,
                is_changing.then_some(verdict.since),
            ];
            all.progress = all.progress.max(signs.into_iter().flatten().max());
            all.workers = all.workers.merge(own);
            match own {
                Workers::NoneWanted => all.has_idle = true,
                Workers::AllLost => last_lost = last_lost.max(Some(verdict.since)),
                _ => all.since = earlier(all.since, Some(verdict.since)),
            }
            if own == Workers::All || (own == Workers::Some && !is_changing) {
                all.settled = earlier(all.settled, ready_changed.or(pool.created));
            }
        }
        Self {
            since: if all.workers == Workers::AllLost {
                last_lost
            } else {
                all.since
            },
            ..all
        }
    }
}

impl Workers {
    fn of(object: &Object, verdict: &Verdict) -> Self {
        let Some(pool) = object.pool().filter(|pool| !has_no_machines(object, pool)) else {
            return Self::Unknown;
        };
        match (pool.wanted, pool.replicas) {
            (None, _) => Self::Unknown,
            // An autoscaled pool with no node seems to want none, so its verdict comes first.
            _ if verdict.health == Health::Unavailable => Self::AllLost,
            (Some(0), _) if !pool.autoscaled || verdict.health == Health::Healthy => {
                Self::NoneWanted
            }
            _ if verdict.health == Health::Provisioning => Self::NoneYet,
            (Some(0), _) if verdict.health != Health::Progressing => Self::NoneWanted,
            (_, Some(0)) => Self::NoneYet,
            (wanted, replicas) if replicas >= wanted => Self::All,
            (_, None) if object.conditions.truth("Ready") == Some(true) => Self::All,
            _ => Self::Some,
        }
    }

    fn merge(self, other: Self) -> Self {
        match (self, other) {
            (Self::NoneWanted, only) | (only, Self::NoneWanted) => only,
            (Self::Unknown, _) | (_, Self::Unknown) => Self::Unknown,
            // A replacement pool ends the outage only once it has a node.
            (Self::AllLost, Self::NoneYet) | (Self::NoneYet, Self::AllLost) => Self::AllLost,
            _ if self == other => self,
            _ => Self::Some,
        }
    }
}
