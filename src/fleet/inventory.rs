//! What runs where.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Error, FanOut, Held, Paging, ReadError,
    budget::Reservation,
    groups,
    objects::{self, ObjectSelector, Position},
    pager::{Collected, ITEM_BYTES},
    query::token,
    spokes::SpokeSelector,
};
use crate::{
    document::{Coverage, GroupDoc, InventoryDoc, ObjectDoc, SpokeLoad, VersionSpread},
    index::{Grouping, ObjectFilter},
    model::{Attribute, Kind, Requirement, version::SKEW_LIMIT},
};

/// A place among the pools near the skew limit: a skew, and a pool that has it.
pub type SkewPosition = (i64, Position);

pub async fn answer(
    fan_out: &FanOut,
    filter: &ObjectFilter,
    paging: &Paging,
) -> Result<Held<InventoryDoc>, Error> {
    let limit = paging.limit()?;
    let after = &paging.position::<SkewPosition>()?;
    let attempt = |mut reservation: Reservation| async move {
        let inventory = read(
            &mut fan_out.clone(),
            filter,
            after.clone(),
            limit,
            &mut reservation,
        )
        .await?;
        let bytes = inventory.near_skew_limit.len() * ITEM_BYTES;
        reservation.hold(inventory, bytes).await
    };
    Ok(fan_out
        .reader
        .local
        .budget
        .groupings
        .run(0, attempt)
        .await?)
}

/// The inventory, with the first `limit` pools near the skew limit after a position.
async fn read(
    fan_out: &mut FanOut,
    filter: &ObjectFilter,
    after: Option<SkewPosition>,
    limit: usize,
    reservation: &mut Reservation,
) -> Result<InventoryDoc, ReadError> {
    use Attribute::{Skew, Spoke, TargetVersion, Version};
    let (pools, mut coverage) =
        all_groups(fan_out, Kind::NodePool, filter, &[Version, Skew]).await?;
    let mut clusters = Vec::new();
    if filter.implied_kind(&[]) != Some(Kind::NodePool) {
        let (groups, of_clusters) = all_groups(
            fan_out,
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
    let mut near_limit = pools_by_skew(fan_out, filter, skews, after, limit, reservation).await?;
    near_limit.coverage.warnings.clear();
    coverage.merge(near_limit.coverage);

    Ok(InventoryDoc {
        versions: versions(&clusters, &pools),
        lagging_pools,
        near_skew_limit: near_limit.items,
        spokes: spoke_loads(fan_out, filter, &clusters, reservation).await?,
        next: near_limit.next.as_ref().map(token),
        coverage,
    })
}

async fn all_groups(
    fan_out: &mut FanOut,
    kind: Kind,
    filter: &ObjectFilter,
    by: &[Attribute],
) -> Result<(Vec<GroupDoc>, Coverage), ReadError> {
    let grouping = Grouping {
        kind,
        filter: filter.clone(),
        by: by.iter().map(|&key| key.into()).collect(),
    };
    let page = groups::read_page(fan_out, &grouping, None, usize::MAX).await?;
    Ok((page.items, page.coverage))
}

/// One page of the pools that have these skews, which are in falling order.
async fn pools_by_skew(
    fan_out: &mut FanOut,
    filter: &ObjectFilter,
    mut skews: Vec<i64>,
    mut after: Option<SkewPosition>,
    limit: usize,
    reservation: &mut Reservation,
) -> Result<Collected<SkewPosition, ObjectDoc>, ReadError> {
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
        let pools = fan_out
            .collect(ObjectSelector { kind, filter }, from, room, reservation)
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
    fan_out: &mut FanOut,
    filter: &ObjectFilter,
    clusters: &[GroupDoc],
    reservation: &mut Reservation,
) -> Result<Vec<SpokeLoad>, ReadError> {
    let is_filtered = filter.terms().next().is_some();
    let with_match: BTreeSet<_> = clusters
        .iter()
        .map(|group| value(group, Attribute::Spoke))
        .collect();
    let spokes = fan_out.collect(SpokeSelector::default(), None, usize::MAX, reservation);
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

fn value(group: &GroupDoc, key: Attribute) -> &str {
    group.key.get(key.as_str()).unwrap_or_default()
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
