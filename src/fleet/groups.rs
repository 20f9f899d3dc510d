//! Groups of objects, counted on each shard and merged as counts.

use std::sync::Arc;

use foldhash::HashMap;

use super::{
    Error, FanOut, Fetch, Fleet, Held, LocalShard, MergedResponse, Paging, ReadError, Selection,
    query::{check_keys, token_at},
    request::ShardRequest,
};
use crate::{
    document::{GroupDoc, GroupKey, Page},
    index::{GroupCounts, Grouping, Snapshot},
    limits::MIB,
    model::{Attribute, AttributeKey, Counts, InternedString, Kind},
};

#[derive(Clone, Debug)]
pub struct GroupsQuery {
    pub kind: Kind,
    pub selection: Selection,
    /// Without keys, all objects are one group.
    pub by: Vec<AttributeKey>,
}

impl GroupsQuery {
    pub(super) async fn answer(
        self,
        fleet: &Arc<Fleet>,
        paging: &Paging,
    ) -> Result<Held<Page<GroupDoc>>, Error> {
        let Self {
            kind,
            selection,
            by,
        } = self;
        check_keys(kind, &selection.filter, &by)?;
        let limit = paging.limit()?;
        let (filter, mut fan_out) = fleet.select(selection, &by)?;
        let after = &paging.position_at::<Vec<String>>(&mut fan_out.at)?;
        let grouping = &Grouping { kind, filter, by };
        let estimate = fan_out.estimate(grouping);
        let page = fleet.local.budget.groupings.run(estimate, |reservation| {
            let mut fan_out = fan_out.clone();
            async move {
                let page = read_page(&mut fan_out, grouping, after.as_deref(), limit).await?;
                let bytes = page.items.len() * group_bytes(&grouping.by);
                reservation.hold(page, bytes).await
            }
        });
        Ok(page.await?)
    }
}

/// About how much memory one group takes, as counts, as a document or as JSON.
pub(super) fn group_bytes(by: &[AttributeKey]) -> usize {
    300 + 70 * by.len()
}

/// What it may take to count a shard's objects by these keys. A few keys with few values take next to nothing.
pub(super) fn counting_bytes(
    snapshot: &Snapshot,
    kinds: impl Iterator<Item = Kind>,
    by: &[AttributeKey],
) -> usize {
    let has_many_values = |key: &AttributeKey| {
        matches!(
            key,
            AttributeKey::Label(_)
                | AttributeKey::Fixed(Attribute::Namespace | Attribute::Subscription)
        )
    };
    if by.len() <= 2 && !by.iter().any(has_many_values) {
        return 0;
    }
    let objects: u64 = kinds
        .flat_map(|kind| {
            snapshot
                .spokes
                .iter()
                .filter_map(move |spoke| spoke.counts(kind))
        })
        .map(|counts| counts.total())
        .sum();
    // Other shards may hold far more, and so may an earlier moment.
    (objects as usize * group_bytes(by)).max(8 * MIB)
}

impl ShardRequest for Grouping {
    const ROUTE: &str = "groups";
    type Body = GroupCounts;

    fn estimate(&self, snapshot: &Snapshot) -> usize {
        counting_bytes(snapshot, [self.kind].into_iter(), &self.by)
    }

    async fn execute(&self, _: &LocalShard, snapshot: &Snapshot) -> Result<GroupCounts, ReadError> {
        Ok(self.count(snapshot))
    }
}

impl MergedResponse<GroupCounts> {
    /// Each group's values and counts, in no order. Each spoke counts as its preferred holder has it.
    pub(super) fn groups(&self) -> Vec<(&[String], Counts)> {
        let mut groups = HashMap::<_, Counts>::default();
        for response in &self.responses {
            let shard = response.status.index;
            for (values, counts) in response.body.sum(|spoke| self.is_preferred(shard, spoke)) {
                *groups.entry(values).or_default() += counts;
            }
        }
        groups.into_iter().collect()
    }
}

/// The first `limit` groups after a position, ordered by their values.
pub(super) async fn read_page(
    fan_out: &mut FanOut,
    grouping: &Grouping,
    after: Option<&[String]>,
    limit: usize,
) -> Result<Page<GroupDoc>, ReadError> {
    let Grouping { kind, filter, by } = grouping;
    let _permit = fan_out.acquire(Fetch::Snapshots).await?;
    let response = fan_out.send(grouping).await?;
    let mut groups = response.groups();
    let mut coverage = response.coverage_of(filter, &fan_out.topology());
    let misspelt = fan_out
        .misspellings(&[*kind], filter, groups.is_empty())
        .await?;
    coverage.warnings.extend(misspelt);
    coverage.warnings.extend(absent_labels(by, &groups));

    groups.retain(|(values, _)| after.is_none_or(|after| *values > after));
    let has_more = groups.len() > limit;
    if has_more {
        groups.select_nth_unstable_by_key(limit, |(values, _)| *values);
        groups.truncate(limit);
    }
    groups.sort_unstable_by_key(|(values, _)| *values);
    let last = groups.last().filter(|_| has_more);
    let next = last.map(|(values, _)| token_at(fan_out.at, values));
    let items = groups.into_iter().map(|(values, health)| GroupDoc {
        key: GroupKey::new(
            by,
            values
                .iter()
                .map(|value| InternedString::from(value.as_str())),
        ),
        total: health.total(),
        health,
    });
    Ok(Page {
        items: items.collect(),
        next,
        coverage,
    })
}

/// A warning for each label in `by` that no object has.
fn absent_labels(by: &[AttributeKey], groups: &[(&[String], Counts)]) -> Vec<String> {
    let is_absent = |column: usize| {
        let mut values = groups.iter().map(|(values, _)| values.get(column));
        !groups.is_empty() && values.all(|value| value.is_none_or(String::is_empty))
    };
    by.iter()
        .enumerate()
        .filter(|&(column, key)| !matches!(key, AttributeKey::Fixed(_)) && is_absent(column))
        .map(|(_, key)| format!("none of these objects has {key}; check the spelling"))
        .collect()
}
