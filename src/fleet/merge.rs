//! The one paged merge: sorted runs in, sorted items and a watermark out.

use crate::history::query::Order;

/// The first items of one shard's or one store's list, each with its sort key.
pub struct SortedRun<K, T> {
    pub items: Vec<(K, T)>,
    /// The list goes on after the last item.
    pub more: bool,
}

/// A part of a merged list that has no holes.
#[derive(Debug)]
pub struct Merged<K, T> {
    pub items: Vec<(K, T)>,
    /// The key up to which `items` is complete, and after which the list continues. `None` at the end of the list.
    pub watermark: Option<K>,
}

/// Merges the items that come after `after`. Items with equal keys stay in the order of their runs.
///
/// A run that has more may lack anything beyond its last key, so the earliest such key is the watermark. The watermark is
/// always beyond `after`, so a caller that continues from it makes progress whatever a peer sends.
pub fn merge<K: Ord + Clone, T>(
    runs: impl IntoIterator<Item = SortedRun<K, T>>,
    order: Order,
    after: Option<&K>,
) -> Merged<K, T> {
    let mut items = Vec::new();
    let mut ends = Vec::new();
    for mut run in runs {
        run.items
            .retain(|(key, _)| after.is_none_or(|after| order.compare(key, after).is_gt()));
        ends.extend(
            run.items
                .last()
                .filter(|_| run.more)
                .map(|(key, _)| key.clone()),
        );
        items.append(&mut run.items);
    }
    items.sort_by(|(a, _), (b, _)| order.compare(a, b));
    let mut merged = Merged {
        items,
        watermark: None,
    };
    for end in ends {
        merged.end_at(end, order);
    }
    merged
}

impl<K: Ord + Clone, T> Merged<K, T> {
    /// Moves the watermark back to `end`, unless it is earlier already.
    pub fn end_at(&mut self, end: K, order: Order) {
        if self
            .watermark
            .as_ref()
            .is_none_or(|watermark| order.compare(&end, watermark).is_lt())
        {
            self.items.truncate(
                self.items
                    .partition_point(|(key, _)| order.compare(key, &end).is_le()),
            );
            self.watermark = Some(end);
        }
    }

    /// Keeps the first `limit` items, which must be at least one and have distinct keys.
    pub fn truncate(&mut self, limit: usize) {
        if self.items.len() > limit {
            self.items.truncate(limit);
            self.watermark = self.items.last().map(|(key, _)| key.clone());
        }
    }

    pub fn filter_map<U>(self, mut map: impl FnMut(&K, T) -> Option<U>) -> Merged<K, U> {
        let items = self
            .items
            .into_iter()
            .filter_map(|(key, item)| map(&key, item).map(|item| (key, item)));
        Merged {
            items: items.collect(),
            watermark: self.watermark,
        }
    }
}
