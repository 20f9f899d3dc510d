//! Pages through a list that is ranked again for every request, such as the incidents.
//!
//! Neither an offset nor a rank will do as a position: an item that moves across it is skipped or sent twice. So the
//! first page fixes the order. Its token names the leading items, whose rank may change, in the order that they had.
//! All other items follow by a key that does not change.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::index::digest;

/// The most items that a token names, which keeps it under 4 KB.
const MAX_LEADERS: usize = 256;

pub struct Ranked<K, T> {
    pub item: T,
    /// A digest of what identifies it, from [`identify`].
    pub id: u32,
    /// Unique, and the same for every page. Items whose rank is settled must be in the order of their keys.
    pub key: K,
    pub may_move: bool,
}

/// Two items with the same digest only come side by side.
pub fn identify(id: impl std::hash::Hash) -> u32 {
    digest(id) as u32
}

#[derive(Serialize, Deserialize)]
pub struct RankedPosition<K> {
    leaders: Vec<u32>,
    /// The last item's place among the leaders, and its key.
    after: (usize, K),
}

/// The page after `position`, and the position of the next. `items` are in the order of their present rank.
pub fn page<K: Ord, T>(
    items: Vec<Ranked<K, T>>,
    position: Option<RankedPosition<K>>,
    limit: usize,
) -> (Vec<T>, Option<RankedPosition<K>>) {
    let (leaders, after) = match position {
        Some(RankedPosition { leaders, after }) => (leaders, Some(after)),
        None if items.len() <= limit => {
            return (items.into_iter().map(|ranked| ranked.item).collect(), None);
        }
        None => {
            let last_moving = items.iter().rposition(|ranked| ranked.may_move);
            let count = last_moving.map_or(0, |last| MAX_LEADERS.min(last + 1));
            (
                items[..count].iter().map(|ranked| ranked.id).collect(),
                None,
            )
        }
    };
    let places: HashMap<u32, usize> = leaders.iter().copied().zip(0..).collect();
    let mut rest: Vec<_> = items
        .into_iter()
        .map(|ranked| {
            let place = places.get(&ranked.id).copied().unwrap_or(leaders.len());
            ((place, ranked.key), ranked.item)
        })
        .filter(|(key, _)| after.as_ref().is_none_or(|after| key > after))
        .collect();
    rest.sort_by(|(a, _), (b, _)| a.cmp(b));
    let has_more = rest.len() > limit;
    rest.truncate(limit);
    let (mut keys, items): (Vec<_>, Vec<_>) = rest.into_iter().unzip();
    let last = keys.pop().filter(|_| has_more);
    (items, last.map(|after| RankedPosition { leaders, after }))
}
