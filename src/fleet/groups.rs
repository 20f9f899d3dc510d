//! Groups of objects, counted on each shard and merged as counts.

use foldhash::HashMap;

use super::{FanOut, LocalShard, MergedResponse, ReadError, request::ShardRequest};
use crate::{
    document::{Coverage, GroupDoc},
    index::{GroupCounts, Grouping, Snapshot},
    model::{AttributeKey, Counts},
};

impl ShardRequest for Grouping {
    const ROUTE: &str = "groups";
    type Body = GroupCounts;

    async fn execute(&self, _: &LocalShard, snapshot: &Snapshot) -> Result<GroupCounts, ReadError> {
        Ok(self.count(snapshot))
    }
}

impl MergedResponse<GroupCounts> {
    /// Each group's values and counts, in no order. Each spoke counts as its preferred holder has it.
    pub(super) fn groups(&self) -> Vec<(&[String], Counts)> {
        let mut groups = HashMap::<_, Counts>::default();
        for response in &self.responses {
            for (values, counts) in response
                .body
                .sum(|spoke| self.is_preferred(response.status.index, spoke))
            {
                *groups.entry(values).or_default() += counts;
            }
        }
        groups.into_iter().collect()
    }
}

pub struct GroupPage {
    pub items: Vec<GroupDoc>,
    /// The values of the last group, if more follow.
    pub next: Option<Vec<String>>,
    pub coverage: Coverage,
}

impl FanOut {
    /// The first `limit` groups after a position, ordered by their values. `limit` is at least 1.
    pub async fn groups(
        &mut self,
        grouping: &Grouping,
        after: Option<&[String]>,
        limit: usize,
    ) -> Result<GroupPage, ReadError> {
        let reader = self.reader.clone();
        let _permit = self.acquire(&reader.snapshot_fetches).await;
        let response = self.send(grouping).await?;
        let mut coverage = response.coverage_of(&grouping.filter, &self.topology());
        let mut groups = response.groups();
        coverage.warnings.extend(
            self.misspellings(&[grouping.kind], &grouping.filter, groups.is_empty())
                .await?,
        );
        for (at, key) in grouping
            .by
            .iter()
            .enumerate()
            .filter(|(_, key)| !matches!(key, AttributeKey::Fixed(_)))
        {
            if !groups.is_empty()
                && groups
                    .iter()
                    .all(|(values, _)| values.get(at).is_none_or(String::is_empty))
            {
                coverage.warnings.push(format!(
                    "none of these objects has {key}; check the spelling"
                ));
            }
        }
        groups.retain(|(values, _)| after.is_none_or(|after| *values > after));
        let has_more = groups.len() > limit;
        if has_more {
            groups.select_nth_unstable_by_key(limit, |(values, _)| *values);
            groups.truncate(limit);
        }
        groups.sort_unstable_by_key(|(values, _)| *values);
        let next = groups
            .last()
            .filter(|_| has_more)
            .map(|(values, _)| values.to_vec());
        let document = |(values, health): (&[String], Counts)| GroupDoc {
            key: grouping
                .by
                .iter()
                .map(AttributeKey::to_string)
                .zip(values.iter().cloned())
                .collect(),
            total: health.total(),
            health,
        };
        Ok(GroupPage {
            items: groups.into_iter().map(document).collect(),
            next,
            coverage,
        })
    }
}
