//! What runs where.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Error, FanOut,
    objects::{self, ObjectSelector, Position},
    pager::Collected,
    spokes::SpokeSelector,
};
use crate::{
    document::{Coverage, GroupDoc, InventoryDoc, ObjectDoc, SpokeLoad, VersionSpread},
    index::{Grouping, ObjectFilter},
    model::{Attribute, Kind, Requirement, version::SKEW_LIMIT},
};

/// A place among the pools near the skew limit: a skew, and a pool that has it.
pub type SkewPosition = (i64, Position);

impl FanOut {
    /// The inventory, with the first `limit` pools near the skew limit after a position, and where the next begin.
    pub async fn inventory(
        &mut self,
        filter: &ObjectFilter,
        after: Option<SkewPosition>,
        limit: usize,
    ) -> Result<(InventoryDoc, Option<SkewPosition>), Error> {
        use Attribute::{Skew, Spoke, TargetVersion, Version};
        let (pools, mut coverage) = self
            .all_groups(Kind::NodePool, filter, &[Version, Skew])
            .await?;
        let mut clusters = Vec::new();
        if filter.implied_kind(&[]) != Some(Kind::NodePool) {
            let (groups, of_clusters) = self
                .all_groups(
                    Kind::HostedCluster,
                    filter,
                    &[Version, Spoke, TargetVersion],
                )
                .await?;
            clusters = groups;
            // A filter may match clusters that have no pools, so only the warnings about clusters count.
            coverage.warnings.clear();
            coverage.merge(of_clusters);
        }

        let lagging_pools = lagging_pools(&pools);
        let skews = lagging_pools.range(SKEW_LIMIT - 1..).rev();
        let skews = skews.map(|(&skew, _)| skew).collect();
        let mut near_limit = self.pools_by_skew(filter, skews, after, limit).await?;
        near_limit.coverage.warnings.clear();
        coverage.merge(near_limit.coverage);

        let inventory = InventoryDoc {
            versions: versions(&clusters, &pools),
            lagging_pools,
            near_skew_limit: near_limit.items,
            spokes: self.spoke_loads(filter, &clusters).await?,
            next: None,
            coverage,
        };
        Ok((inventory, near_limit.next))
    }

    async fn all_groups(
        &mut self,
        kind: Kind,
        filter: &ObjectFilter,
        by: &[Attribute],
    ) -> Result<(Vec<GroupDoc>, Coverage), Error> {
        let grouping = Grouping {
            kind,
            filter: filter.clone(),
            by: by.iter().map(|&key| key.into()).collect(),
        };
        let page = self.groups(&grouping, None, usize::MAX).await?;
        Ok((page.items, page.coverage))
    }

    /// One page of the pools that have these skews, which are in falling order.
    async fn pools_by_skew(
        &mut self,
        filter: &ObjectFilter,
        mut skews: Vec<i64>,
        mut after: Option<SkewPosition>,
        limit: usize,
    ) -> Result<Collected<SkewPosition, ObjectDoc>, Error> {
        skews.retain(|skew| after.as_ref().is_none_or(|(reached, _)| skew <= reached));
        let mut page = Collected {
            items: Vec::new(),
            next: None,
            coverage: Coverage::complete(),
        };
        for &skew in &skews {
            let mut filter = filter.clone();
            filter.requirements.push(Requirement {
                key: Attribute::Skew.into(),
                is_negated: false,
                values: vec![skew.to_string().into()],
            });
            let kind = Kind::NodePool;
            let from = after.take_if(|(reached, _)| *reached == skew);
            let from = from.map(|(_, position)| position);
            let room = limit - page.items.len();
            let pools = self
                .collect(ObjectSelector { kind, filter }, from, room)
                .await?;
            page.items.extend(pools.items);
            page.coverage.merge(pools.coverage);
            if page.items.len() == limit {
                let has_more = pools.next.is_some() || skews.last() != Some(&skew);
                let last = page.items.last().filter(|_| has_more);
                page.next = last.map(|pool| (skew, objects::position(pool)));
                break;
            }
        }
        Ok(page)
    }

    async fn spoke_loads(
        &mut self,
        filter: &ObjectFilter,
        clusters: &[GroupDoc],
    ) -> Result<Vec<SpokeLoad>, Error> {
        let is_filtered = filter.terms().next().is_some();
        let with_match: BTreeSet<_> = clusters
            .iter()
            .map(|group| value(group, Attribute::Spoke))
            .collect();
        let spokes = self.collect(SpokeSelector::default(), None, usize::MAX);
        let mut loads: Vec<_> = (spokes.await?.items.into_iter())
            .filter(|spoke| !is_filtered || with_match.contains(spoke.name.as_str()))
            .map(|spoke| SpokeLoad {
                name: spoke.name,
                hosted_clusters: spoke.hosted_clusters.map(|counts| counts.total()),
                capacity: spoke.capacity,
            })
            .collect();
        loads.sort_by(|a, b| alphanumeric_sort::compare_str(&*a.name, &*b.name));
        Ok(loads)
    }
}

fn value(group: &GroupDoc, key: Attribute) -> &str {
    group.key.get(key.as_str()).map_or("", String::as_str)
}

fn lagging_pools(pools: &[GroupDoc]) -> BTreeMap<i64, u64> {
    let mut by_skew = BTreeMap::new();
    for group in pools {
        if let Ok(skew @ 1..) = value(group, Attribute::Skew).parse() {
            *by_skew.entry(skew).or_default() += group.total;
        }
    }
    by_skew
}

/// The newest first.
fn versions(clusters: &[GroupDoc], pools: &[GroupDoc]) -> Vec<VersionSpread> {
    let mut spreads = BTreeMap::<&str, VersionSpread>::new();
    let mut seen_on_spoke = BTreeSet::new();
    for group in clusters {
        let version = value(group, Attribute::Version);
        let spread = spreads.entry(version).or_default();
        spread.hosted_clusters += group.total;
        if seen_on_spoke.insert((version, value(group, Attribute::Spoke))) {
            spread.spokes += 1;
        }
        let target = value(group, Attribute::TargetVersion);
        if target != version {
            spreads.entry(target).or_default().incoming += group.total;
        }
    }
    for group in pools {
        let version = value(group, Attribute::Version);
        spreads.entry(version).or_default().node_pools += group.total;
    }
    let mut spreads: Vec<_> = spreads
        .into_iter()
        .map(|(version, spread)| VersionSpread {
            version: version.into(),
            ..spread
        })
        .collect();
    spreads.sort_by(|a, b| alphanumeric_sort::compare_str(&b.version, &a.version));
    spreads
}
