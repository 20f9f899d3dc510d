//! The state of a cluster's workers, summarized from its pools.

use super::Verdict;
use crate::model::{Health, Object, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Workers {
    /// The pools cannot be known.
    Unknown,
    NoneWanted,
    /// Every pool that wants nodes is new, and waits for its first node.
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
}

impl From<Workers> for Pools {
    fn from(workers: Workers) -> Self {
        Self { workers, since: None }
    }
}

impl Pools {
    pub fn of<'a>(pools: impl IntoIterator<Item = (&'a Object, &'a Verdict)>) -> Self {
        let (mut workers, mut first_wanted, mut last_lost) = (Workers::NoneWanted, None, None);
        for (pool, verdict) in pools.into_iter().filter(|(pool, _)| pool.deleted.is_none()) {
            let own = Workers::of(pool, verdict);
            workers = workers.merge(own);
            if own != Workers::NoneWanted {
                first_wanted = first_wanted.into_iter().chain([verdict.since]).min();
            }
            if own == Workers::AllLost {
                last_lost = last_lost.max(Some(verdict.since));
            }
        }
        Self { workers, since: if workers == Workers::AllLost { last_lost } else { first_wanted } }
    }
}

impl Workers {
    fn of(object: &Object, verdict: &Verdict) -> Self {
        match object.pool().map(|pool| (pool.wanted, pool.replicas)) {
            None | Some((None, _)) => Self::Unknown,
            Some((Some(0), _)) => Self::NoneWanted,
            _ if verdict.health == Health::Unavailable => Self::AllLost,
            _ if verdict.health == Health::Provisioning => Self::NoneYet,
            Some((wanted, replicas)) if replicas >= wanted => Self::All,
            Some((_, None)) if object.conditions.truth("Ready") == Some(true) => Self::All,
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
