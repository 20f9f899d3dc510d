//! The replies of several shards, and whose word counts for each spoke.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    document::Coverage,
    index::Topology,
    model::{Source, SpokeName},
    shard::{Index, ReplicaStatus, ShardStatus, freshest},
};

/// A shard's answer, with what it held at that same moment.
#[derive(Debug, Serialize, Deserialize)]
pub struct PeerResponse<A> {
    pub roster: ShardStatus,
    pub answer: A,
}

#[derive(Debug)]
pub struct MergedResponse<A> {
    /// The asking shard's own reply comes first.
    pub replies: Vec<PeerResponse<A>>,
    /// Every spoke in scope, and the holder whose view counts if any answered.
    pub spokes: BTreeMap<SpokeName, (Source, Option<(Index, ReplicaStatus)>)>,
    missing: Vec<Index>,
    warnings: Vec<String>,
    is_local: bool,
}

impl<A> MergedResponse<A> {
    /// `scope=shard`: only what this shard holds is in scope.
    pub fn local(mut own: PeerResponse<A>) -> Self {
        let ShardStatus { known, held, .. } = &mut own.roster;
        known.retain(|spoke, _| held.contains_key(spoke));
        Self { is_local: true, ..Self::new(vec![own], Vec::new()) }
    }

    /// `replies` starts with this shard's own. `warnings` says what was wrong with any that were thrown out.
    pub fn new(replies: Vec<PeerResponse<A>>, mut warnings: Vec<String>) -> Self {
        let rosters = || replies.iter().map(|reply| &reply.roster);
        let mut spokes = BTreeMap::new();
        for (name, &source) in rosters().flat_map(|roster| &roster.known) {
            spokes.entry(name.clone()).or_insert_with(|| {
                let claims = rosters().filter_map(|roster| Some((roster.index, *roster.held.get(name)?)));
                (source, freshest(name, claims))
            });
        }
        if let Some(own) = rosters().next() {
            warnings.extend(rosters().skip(1).filter_map(|peer| disagreement(own, peer)));
        }
        if !rosters().any(|roster| roster.discovered) {
            warnings.push("a source of spokes has not answered yet, so spokes may be missing".into());
        }
        if rosters().all(|roster| roster.totals.is_none()) {
            warnings.push("the number of shards is not known, so no spoke is watched; check --statefulset".into());
        }
        Self { replies, spokes, missing: Vec::new(), warnings, is_local: false }
    }

    /// Notes which of the shards that should exist did not answer, and the spokes that only they knew.
    pub fn expecting_all(mut self, topology: &Topology) -> Self {
        let totals = self.replies.iter().filter_map(|reply| reply.roster.totals).max().unwrap_or(0);
        self.missing =
            (0..totals).filter(|&index| self.replies.iter().all(|reply| reply.roster.index != index)).collect();
        for (name, &source) in self.missing.iter().filter_map(|index| topology.hearsay.get(index)).flatten() {
            self.spokes.entry(name.clone()).or_insert((source, None));
        }
        self
    }

    /// Whether this shard's view of `spoke` is the one that counts.
    pub fn speaks_for(&self, shard: Index, spoke: &SpokeName) -> bool {
        matches!(self.spokes.get(spoke), Some((_, Some((holder, _)))) if *holder == shard)
    }

    /// Why a spoke is not in scope, if it is not.
    pub fn absence_of(&self, spoke: &SpokeName) -> Option<String> {
        let none = if self.is_local { "this shard holds no" } else { "there is no" };
        (!self.spokes.contains_key(spoke)).then(|| format!("{none} spoke {spoke:?}"))
    }

    /// The coverage of a query about one spoke, or about all.
    pub fn coverage(&self, only: Option<&SpokeName>) -> Coverage {
        let in_scope = self.spokes.iter().filter(|(name, _)| only.is_none_or(|only| only == *name));
        let partial = in_scope.clone().filter(|(_, (_, holder))| holder.is_some_and(|(_, claim)| claim.partial));
        let partial: Vec<_> =
            partial.map(|(name, _)| format!("objects of spoke {name:?} may be missing; see its error")).collect();
        let unknown = in_scope.filter(|(_, (_, holder))| !holder.is_some_and(|(_, claim)| claim.is_live()));
        let unknown_spokes: Vec<_> = unknown.map(|(name, _)| name.clone()).collect();
        let all_named = only.is_some_and(|only| self.spokes.contains_key(only))
            || self.replies.iter().any(|reply| reply.roster.discovered && reply.roster.totals.is_some());
        let mistyped = only.filter(|_| all_named).and_then(|only| self.absence_of(only));
        Coverage {
            complete: all_named && unknown_spokes.is_empty() && partial.is_empty(),
            missing_shards: self.missing.clone(),
            unknown_spokes,
            warnings: self.warnings.iter().cloned().chain(partial).chain(mistyped).collect(),
        }
    }
}

fn disagreement(own: &ShardStatus, peer: &ShardStatus) -> Option<String> {
    let (me, other) = (own.index, peer.index);
    match (own.totals, peer.totals) {
        (Some(mine), Some(theirs)) if mine != theirs => {
            Some(format!("shard {other} counts {theirs} shards, and shard {me} counts {mine}"))
        }
        _ if own.copies != peer.copies => {
            Some(format!("shard {other} keeps {} copies, and shard {me} keeps {}", peer.copies, own.copies))
        }
        _ if own.narrowing != peer.narrowing => {
            Some(format!("shard {other} and shard {me} differ in --namespace or --selector"))
        }
        _ => (!own.known.keys().eq(peer.known.keys()))
            .then(|| format!("shard {other} and shard {me} know different spokes")),
    }
}
