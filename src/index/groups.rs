//! Counts objects by the values of some keys.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{
    ObjectFilter, Snapshot, ViewContext,
    columns::{Column, ColumnKey},
};
use crate::model::{Attribute, AttributeKey, Counts, Health, Kind, SpokeName};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grouping {
    pub kind: Kind,
    pub filter: ObjectFilter,
    pub by: Vec<AttributeKey>,
}

/// One shard's counts. They stay apart by spoke, because only one holder's view of each spoke may count.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct GroupCounts {
    /// Each group's value for each key.
    pub groups: Vec<Vec<String>>,
    pub spokes: Vec<(SpokeName, Vec<GroupCount>)>,
}

/// An index into [`GroupCounts::groups`], a health, and how many objects have both.
pub type GroupCount = (usize, Health, u64);

impl Grouping {
    pub fn count(&self, snapshot: &Snapshot) -> GroupCounts {
        // Each group's values, each with a NUL after it, and its index.
        let mut counts = GroupCounts::default();
        let mut indexes = HashMap::<String, usize>::default();
        let mut joined = String::new();
        for (spoke, view) in snapshot
            .spokes
            .iter()
            .filter_map(|spoke| Some((spoke, spoke.view.as_ref()?)))
        {
            let context = ViewContext::new(snapshot, spoke);
            let rows = self.filter.rows(context, view, self.kind);
            if rows.is_empty() {
                continue;
            }
            let keys = self.by.iter().cloned().chain([Attribute::Health.into()]);
            let columns: Vec<_> = keys
                .map(|key| context.column(view, self.kind, ColumnKey::Attribute(key)))
                .collect();
            let by = &columns[..self.by.len()];
            let health = &columns[self.by.len()];
            let mut on_spoke = Vec::new();
            for (row, count) in distinct_rows(&columns, &rows) {
                joined.clear();
                joined.extend(by.iter().flat_map(|column| [column.value(row), "\0"]));
                let index = indexes.get(&joined).copied().unwrap_or_else(|| {
                    indexes.insert(joined.clone(), counts.groups.len());
                    counts
                        .groups
                        .push(by.iter().map(|column| column.value(row).into()).collect());
                    counts.groups.len() - 1
                });
                on_spoke.push((
                    index,
                    health.value(row).parse().unwrap_or(Health::Unknown),
                    count,
                ));
            }
            counts.spokes.push((spoke.name.clone(), on_spoke));
        }
        counts
    }
}

/// One of the rows for each combination of the columns' values, and how many rows have that combination.
fn distinct_rows(columns: &[Arc<Column>], rows: &[usize]) -> Vec<(usize, u64)> {
    // Each column splits the combinations so far. They are numbered in the order of their first rows.
    let mut combinations = vec![0; rows.len()];
    let mut numbers = HashMap::default();
    numbers.reserve(rows.len());
    for column in columns.iter().filter(|column| column.values.len() > 1) {
        numbers.clear();
        for (combination, &row) in combinations.iter_mut().zip(rows) {
            let next = numbers.len();
            *combination = *numbers
                .entry((*combination, column.index(row)))
                .or_insert(next);
        }
    }
    let mut distinct = Vec::<(usize, u64)>::new();
    for (combination, &row) in combinations.into_iter().zip(rows) {
        match distinct.get_mut(combination) {
            Some((_, count)) => *count += 1,
            None => distinct.push((row, 1)),
        }
    }
    distinct
}

impl GroupCounts {
    /// Each group that has objects on the spokes that `counts` accepts, with their sum.
    pub fn sum(
        &self,
        counts: impl Fn(&SpokeName) -> bool,
    ) -> impl Iterator<Item = (&[String], Counts)> {
        let mut sums = vec![Counts::default(); self.groups.len()];
        for &(group, health, count) in self
            .spokes
            .iter()
            .filter(|(name, _)| counts(name))
            .flat_map(|(_, rows)| rows)
        {
            if let Some(sum) = sums.get_mut(group) {
                sum[health] += count;
            }
        }
        self.groups
            .iter()
            .map(Vec::as_slice)
            .zip(sums)
            .filter(|(_, sum)| sum.total() > 0)
    }
}
