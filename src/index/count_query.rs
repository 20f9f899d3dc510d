//! Counts the objects that have each of many factors, in one pass over the spokes.

use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{Snapshot, ViewContext, columns::ColumnKey};
use crate::model::{AttributeKey, Factor, Kind, SpokeName};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CountQuery {
    pub kind: Kind,
    pub spokes: Vec<SpokeName>,
    /// Each has one term or two.
    pub factors: Vec<Factor>,
}

impl CountQuery {
    /// A count for each factor. `None` if this shard lacks one of the spokes.
    pub fn count(&self, snapshot: &Snapshot) -> Option<Vec<u64>> {
        // Each term gets a number, and each factor is filed under its first term.
        let mut numbers = HashMap::<&AttributeKey, HashMap<&str, usize>>::default();
        let mut factors_by_term = Vec::<Vec<(usize, Vec<usize>)>>::new();
        for (at, Factor(terms)) in self.factors.iter().enumerate() {
            let terms: Vec<_> = terms
                .iter()
                .map(|(key, value)| {
                    *numbers
                        .entry(key)
                        .or_default()
                        .entry(value)
                        .or_insert_with(|| {
                            factors_by_term.push(Vec::new());
                            factors_by_term.len() - 1
                        })
                })
                .collect();
            factors_by_term[*terms.first()?].push((at, terms));
        }

        let mut counts = vec![0; self.factors.len()];
        for name in &self.spokes {
            let spoke = snapshot.spoke(name)?;
            let context = ViewContext::new(snapshot, spoke);
            let view = spoke.view.as_ref()?;
            let size = view.entries[self.kind].len();
            let mut rows_by_term = HashMap::<usize, FixedBitSet>::default();
            for (&key, numbers) in &numbers {
                let column = context.column(view, self.kind, ColumnKey::Attribute(key.clone()));
                let wanted = |value: &Option<Box<str>>| {
                    Some((
                        *numbers.get(value.as_deref()?)?,
                        FixedBitSet::with_capacity(size),
                    ))
                };
                let mut by_value: Vec<_> = column.values.iter().map(wanted).collect();
                for row in 0..size {
                    if let Some((_, rows)) = &mut by_value[column.index(row)] {
                        rows.insert(row);
                    }
                }
                rows_by_term.extend(by_value.into_iter().flatten());
            }
            for (&first, rows) in &rows_by_term {
                for (at, terms) in &factors_by_term[first] {
                    let second = terms.last().and_then(|term| rows_by_term.get(term));
                    counts[*at] +=
                        second.map_or(0, |second| rows.intersection_count(second) as u64);
                }
            }
        }
        Some(counts)
    }
}
