//! Counts objects by the values of some keys.

use foldhash::HashMap;

use super::{ObjectFilter, Snapshot, ViewContext};
use crate::model::{AttributeKey, Counts, Health, Kind, SpokeName};

#[derive(Clone, Debug)]
pub struct Grouping {
    pub kind: Kind,
    pub filter: ObjectFilter,
    pub by: Vec<AttributeKey>,
}

/// One shard's counts. They stay apart by spoke, because only one holder's view of each spoke may count.
#[derive(Debug, Default)]
pub struct GroupCounts {
    /// Each group's value for each key.
    pub groups: Vec<Vec<String>>,
    pub spokes: Vec<(SpokeName, Vec<GroupCount>)>,
}

/// An index into [`GroupCounts::groups`], a health, and how many objects have both.
pub type GroupCount = (usize, Health, u64);

impl Grouping {
    pub fn count(&self, snapshot: &Snapshot) -> GroupCounts {
        let (mut counts, mut indexes) = (GroupCounts::default(), HashMap::<Vec<&str>, usize>::default());
        let (mut values, mut members) = (Vec::new(), Vec::new());
        for spoke in &snapshot.spokes {
            let context = ViewContext::new(snapshot, spoke);
            members.clear();
            for entry in self.filter.select(context, self.kind, None) {
                values.clear();
                values.extend(self.by.iter().map(|key| context.value(entry, key)));
                let index = indexes.get(&values).copied().unwrap_or_else(|| {
                    indexes.insert(values.clone(), counts.groups.len());
                    counts.groups.push(values.iter().map(|&value| value.into()).collect());
                    counts.groups.len() - 1
                });
                members.push((index, context.health(entry)));
            }
            members.sort_unstable();
            let runs = members.chunk_by(PartialEq::eq).map(|run| (run[0].0, run[0].1, run.len() as u64));
            counts.spokes.push((spoke.name.clone(), runs.collect()));
        }
        counts
    }
}

impl GroupCounts {
    /// Each group that has objects on the spokes that `counts` accepts, with their sum.
    pub fn sum(&self, counts: impl Fn(&SpokeName) -> bool) -> impl Iterator<Item = (&[String], Counts)> {
        let mut sums = vec![Counts::default(); self.groups.len()];
        for &(group, health, count) in self.spokes.iter().filter(|(name, _)| counts(name)).flat_map(|(_, rows)| rows) {
            if let Some(sum) = sums.get_mut(group) {
                sum[health] += count;
            }
        }
        self.groups.iter().map(Vec::as_slice).zip(sums).filter(|(_, sum)| sum.total() > 0)
    }
}
