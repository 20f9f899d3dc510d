//! The responses of several shards, and which shard's view counts for each spoke.

use std::{collections::BTreeMap, sync::OnceLock};

use crate::{
    document::Coverage,
    index::{ObjectFilter, Topology},
    model::{Source, SpokeName, Time},
    peer::ShardResponse,
    shard::{Index, ReplicaStatus, ShardStatus, freshest},
};

/// A spoke in the scope of a read.
#[derive(Clone, Copy, Debug)]
pub struct ScopedSpoke {
    pub source: Source,
    /// The holder whose view counts, if any holder responded.
    pub holder: Option<(Index, ReplicaStatus)>,
}

#[derive(Debug)]
pub struct MergedResponse<B> {
    /// This shard's own response comes first.
    pub responses: Vec<ShardResponse<B>>,
    /// The shards that should exist and did not respond.
    pub missing: Vec<Index>,
    /// Why a read of the history may lack some of it.
    pub missing_history: Vec<String>,
    /// The spokes that only missing shards know.
    orphans: Vec<(SpokeName, Source)>,
    failures: Vec<String>,
    is_local: bool,
    /// Computed on first use: it hashes every spoke's name, and a poll for events does not need it.
    spokes: OnceLock<BTreeMap<SpokeName, ScopedSpoke>>,
}

impl<B> MergedResponse<B> {
    /// `scope=shard`: only the spokes that this shard holds are in scope.
    pub fn local(own: ShardResponse<B>) -> Self {
        Self {
            is_local: true,
            missing: Vec::new(),
            ..Self::fleet(vec![own], Vec::new(), &BTreeMap::new())
        }
    }

    /// `failures` says why peers are missing. `peer_only` has the spokes that each peer knew and this shard does not.
    pub fn fleet(
        responses: Vec<ShardResponse<B>>,
        failures: Vec<String>,
        peer_only: &BTreeMap<Index, BTreeMap<SpokeName, Source>>,
    ) -> Self {
        let totals = responses
            .iter()
            .filter_map(|response| response.status.totals)
            .max()
            .unwrap_or(0);
        let missing: Vec<_> = (0..totals)
            .filter(|&index| {
                responses
                    .iter()
                    .all(|response| response.status.index != index)
            })
            .collect();
        let orphans = missing
            .iter()
            .filter_map(|index| peer_only.get(index))
            .flatten();
        let orphans = orphans
            .map(|(name, &source)| (name.clone(), source))
            .collect();
        Self {
            responses,
            missing,
            missing_history: Vec::new(),
            orphans,
            failures,
            is_local: false,
            spokes: OnceLock::new(),
        }
    }

    /// For a read of an earlier moment.
    pub fn explain_gaps_at(&mut self, at: Time) {
        if !self.coverage(None).complete {
            self.failures.push(format!(
                "at {at}, some spokes were not watched, or the history does not reach back that far"
            ));
        }
    }

    fn statuses(&self) -> impl Iterator<Item = &ShardStatus> + Clone {
        self.responses.iter().map(|response| &*response.status)
    }

    /// How many shards there are, as this shard sees it.
    pub fn totals(&self) -> Option<u32> {
        self.statuses().next()?.totals
    }

    /// Every spoke in scope.
    pub fn spokes(&self) -> &BTreeMap<SpokeName, ScopedSpoke> {
        self.spokes.get_or_init(|| {
            let known = self.statuses().flat_map(|status| {
                status
                    .known
                    .iter()
                    .filter(move |(name, _)| !self.is_local || status.held.contains_key(name))
            });
            let mut spokes = BTreeMap::new();
            for (name, &source) in
                known.chain(self.orphans.iter().map(|(name, source)| (name, source)))
            {
                spokes.entry(name.clone()).or_insert_with(|| {
                    let replicas = self
                        .statuses()
                        .filter_map(|status| Some((status.index, *status.held.get(name)?)));
                    ScopedSpoke {
                        source,
                        holder: freshest(name, replicas),
                    }
                });
            }
            spokes
        })
    }

    /// Whether `shard` has the view of `spoke` that counts.
    pub fn is_preferred(&self, shard: Index, spoke: &SpokeName) -> bool {
        self.spokes()
            .get(spoke)
            .and_then(|spoke| spoke.holder)
            .is_some_and(|(holder, _)| holder == shard)
    }

    /// Why a spoke is not in scope, if it is not.
    pub fn absence_of(&self, spoke: &SpokeName) -> Option<String> {
        let none = if self.is_local {
            "this shard holds no"
        } else {
            "there is no"
        };
        (!self.spokes().contains_key(spoke)).then(|| format!("{none} spoke {spoke:?}"))
    }

    /// The coverage of a query about one spoke, or about all spokes.
    pub fn coverage(&self, only: Option<&SpokeName>) -> Coverage {
        self.coverage_within(only.map(std::slice::from_ref).unwrap_or_default(), |name| {
            only.is_none_or(|only| only == name)
        })
    }

    /// The coverage of a query with this filter.
    pub fn coverage_of(&self, filter: &ObjectFilter, topology: &Topology) -> Coverage {
        let mut coverage = self.coverage_within(&filter.named_spokes(), |name| {
            filter.includes_spoke(name, topology.spoke_labels.get(name))
        });
        coverage.warnings.extend(
            filter
                .required_spokes(true)
                .filter_map(|name| self.absence_of(&name)),
        );
        coverage
    }

    /// `named` are the spokes that the query names, if it is limited to some.
    fn coverage_within(
        &self,
        named: &[SpokeName],
        includes: impl Fn(&SpokeName) -> bool,
    ) -> Coverage {
        let in_scope = self.spokes().iter().filter(|(name, _)| includes(name));
        let replicas =
            in_scope.map(|(name, spoke)| (name, spoke.holder.map(|(_, replica)| replica)));
        let partial = replicas
            .clone()
            .filter(|(_, replica)| replica.is_some_and(|replica| replica.partial));
        let partial: Vec<_> = partial
            .map(|(name, _)| format!("objects of spoke {name:?} may be missing; see its error"))
            .collect();
        let unknown = replicas.filter(|(_, replica)| !replica.is_some_and(ReplicaStatus::is_live));
        let unknown_spokes: Vec<_> = unknown.map(|(name, _)| name.clone()).collect();
        let is_scope_known = (!named.is_empty()
            && named.iter().all(|name| self.spokes().contains_key(name)))
            || self
                .statuses()
                .any(|status| status.discovered && status.totals.is_some());
        let mistyped = named
            .iter()
            .filter(|_| is_scope_known)
            .filter_map(|name| self.absence_of(name));
        let mut coverage = Coverage {
            complete: is_scope_known && unknown_spokes.is_empty() && partial.is_empty(),
            missing_shards: self.missing.clone(),
            unknown_spokes,
            warnings: self
                .warnings()
                .into_iter()
                .chain(partial)
                .chain(mistyped)
                .collect(),
        };
        for reason in &self.missing_history {
            coverage.add_missing_history(reason);
        }
        coverage
    }

    fn warnings(&self) -> Vec<String> {
        let mut warnings = self.failures.clone();
        if let Some(own) = self.statuses().next() {
            warnings.extend(
                self.statuses()
                    .skip(1)
                    .filter_map(|peer| disagreement(own, peer)),
            );
        }
        if !self.statuses().any(|status| status.discovered) {
            warnings
                .push("a source of spokes has not answered yet, so spokes may be missing".into());
        }
        if self.statuses().all(|status| status.totals.is_none()) {
            warnings.push(
                "the number of shards is not known, so no spoke is watched; check --statefulset"
                    .into(),
            );
        }
        warnings
    }
}

fn disagreement(own: &ShardStatus, peer: &ShardStatus) -> Option<String> {
    let me = own.index;
    let other = peer.index;
    match (own.totals, peer.totals) {
        (Some(mine), Some(theirs)) if mine != theirs => Some(format!(
            "shard {other} counts {theirs} shards, and shard {me} counts {mine}"
        )),
        _ if own.copies != peer.copies => Some(format!(
            "shard {other} keeps {} copies, and shard {me} keeps {}",
            peer.copies, own.copies
        )),
        _ if own.watch_scope != peer.watch_scope => Some(format!(
            "shard {other} and shard {me} differ in --namespace or --selector"
        )),
        _ => (!own.known.keys().eq(peer.known.keys()))
            .then(|| format!("shard {other} and shard {me} know different spokes")),
    }
}
