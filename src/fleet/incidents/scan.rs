//! The leader's view of the fleet: the failing objects of every live spoke, and counts of the others.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;

use super::requests::{GetDigests, ListFailing, SpokeDigest};
use crate::{
    analysis::Population,
    document::Coverage,
    fleet::{FanOut, request::ShardRequest},
    index::{CountQuery, FailingObject, digest},
    model::{Factor, Kind, PerKind, SpokeName},
    shard::Index,
};

/// How many factors one request may hold.
const QUERY_FACTORS: usize = 4000;

/// A shard failed between two requests, or no longer has a spoke. The next scan sees that.
pub struct Interrupted;

#[derive(Default)]
pub struct FleetScan {
    /// What each shard that responds last said.
    shards: BTreeMap<Index, (u64, Vec<SpokeDigest>)>,
    /// Each live spoke, as its preferred holder has it.
    live: BTreeMap<SpokeName, ScannedSpoke>,
    /// Every spoke in the fleet, if they are all known.
    all_spokes: Option<BTreeSet<SpokeName>>,
    population_digests: PerKind<Option<u64>>,
    /// Set by a change, and cleared by the caller.
    pub has_changed: bool,
}

struct ScannedSpoke {
    holder: Index,
    digest: SpokeDigest,
    /// `None` until they have been fetched.
    failing: Option<Vec<FailingObject>>,
}

impl FleetScan {
    pub fn responders(&self) -> Vec<Index> {
        self.shards.keys().copied().collect()
    }

    pub fn failing(&self) -> Vec<&FailingObject> {
        self.live
            .values()
            .filter_map(|spoke| spoke.failing.as_ref())
            .flatten()
            .collect()
    }

    pub fn is_unknown(&self, spoke: &SpokeName) -> bool {
        !self.live.contains_key(spoke)
            && self
                .all_spokes
                .as_ref()
                .is_none_or(|all| all.contains(spoke))
    }

    /// Fetches what has changed. In a quiet fleet that is one small request to each shard.
    pub async fn refresh(&mut self, fan_out: &mut FanOut) -> Result<Coverage, Interrupted> {
        let known = self
            .shards
            .iter()
            .map(|(&shard, (digest, _))| (shard, *digest))
            .collect();
        let mut response = fan_out
            .send(&GetDigests { known })
            .await
            .map_err(|_| Interrupted)?;
        let mut earlier = std::mem::take(&mut self.shards);
        let mut has_news = earlier.len() != response.responses.len();
        for answer in &mut response.responses {
            let shard = answer.status.index;
            has_news |= answer.body.is_some();
            self.shards.extend(
                answer
                    .body
                    .take()
                    .or_else(|| earlier.remove(&shard))
                    .map(|digests| (shard, digests)),
            );
        }
        let coverage = response.coverage(None);
        let is_whole = response.missing.is_empty()
            && response
                .responses
                .iter()
                .all(|answer| answer.status.discovered);
        let all_spokes = is_whole.then(|| response.spokes().keys().cloned().collect());
        self.has_changed |= std::mem::replace(&mut self.all_spokes, all_spokes) != self.all_spokes;

        let is_kept =
            |(name, spoke): (&SpokeName, &ScannedSpoke)| response.is_preferred(spoke.holder, name);
        if has_news || !self.live.iter().all(is_kept) {
            self.has_changed = true;
            let mut before = std::mem::take(&mut self.live);
            for (&holder, (_, spokes)) in &self.shards {
                for digest in spokes
                    .iter()
                    .filter(|digest| response.is_preferred(holder, &digest.spoke))
                {
                    let same = before.remove(&digest.spoke).filter(|known| {
                        (known.holder, known.digest.failures) == (holder, digest.failures)
                    });
                    let spoke = ScannedSpoke {
                        holder,
                        digest: digest.clone(),
                        failing: same.and_then(|known| known.failing),
                    };
                    self.live.insert(digest.spoke.clone(), spoke);
                }
            }
        }
        let lists = self
            .ask(
                fan_out,
                |spoke| spoke.failing.is_none(),
                |spokes| ListFailing { spokes },
            )
            .await?;
        for (name, failing) in lists
            .into_iter()
            .flat_map(|(spokes, lists)| spokes.into_iter().zip(lists))
        {
            self.live
                .entry(name)
                .and_modify(|spoke| spoke.failing = Some(failing));
        }
        Ok(coverage)
    }

    /// Replaces each population whose objects have changed, which drops its counts.
    pub fn renew(&mut self, populations: &mut PerKind<Population>) {
        for kind in Kind::ALL {
            let spokes: Vec<_> = self
                .live
                .iter()
                .map(|(name, spoke)| (name, spoke.digest.populations[kind as usize]))
                .collect();
            if self.population_digests[kind].replace(digest(&spokes))
                != self.population_digests[kind]
            {
                populations[kind] =
                    Population::new(spokes.iter().map(|(_, (total, _))| total).sum());
            }
        }
    }

    /// How many objects have each factor. Each shard counts the spokes that it is the preferred holder of.
    pub async fn count_query(
        &self,
        fan_out: &FanOut,
        kind: Kind,
        factors: &[Factor],
    ) -> Result<Vec<u64>, Interrupted> {
        let mut counts = vec![0; factors.len()];
        for (factors, counts) in factors
            .chunks(QUERY_FACTORS)
            .zip(counts.chunks_mut(QUERY_FACTORS))
        {
            for (_, of_shard) in self
                .ask(
                    fan_out,
                    |_| true,
                    |spokes| CountQuery {
                        kind,
                        spokes,
                        factors: factors.into(),
                    },
                )
                .await?
            {
                for (sum, count) in counts.iter_mut().zip(of_shard) {
                    *sum += count;
                }
            }
        }
        Ok(counts)
    }

    /// Asks each holder about those of its spokes that are wanted.
    async fn ask<T, R: ShardRequest<Body = Option<T>>>(
        &self,
        fan_out: &FanOut,
        is_wanted: impl Fn(&ScannedSpoke) -> bool,
        request: impl Fn(Vec<SpokeName>) -> R,
    ) -> Result<Vec<(Vec<SpokeName>, T)>, Interrupted> {
        let mut by_holder = BTreeMap::<_, Vec<_>>::new();
        for (name, spoke) in self.live.iter().filter(|(_, spoke)| is_wanted(spoke)) {
            by_holder
                .entry(spoke.holder)
                .or_default()
                .push(name.clone());
        }
        let requests: Vec<_> = by_holder
            .into_iter()
            .map(|(holder, spokes)| {
                let response = fan_out.send_to(holder, request(spokes.clone()), fan_out.timeout());
                async { Ok((spokes, response.await.ok().flatten().ok_or(Interrupted)?)) }
            })
            .collect();
        try_join_all(requests).await
    }
}
