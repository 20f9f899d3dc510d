use foldhash::{HashMap, HashSet};

use crate::model::Factor;

/// How many objects of one kind there are on the live spokes, in all and with each factor that was asked about.
#[derive(Debug, Default)]
pub struct Population {
    pub total: u64,
    counts: HashMap<Factor, u64>,
    /// The factors that were asked about, and have no count yet.
    wanted: HashSet<Factor>,
    /// How often there was no count to give.
    pub(super) misses: usize,
}

impl Population {
    pub fn new(total: u64) -> Self {
        Self {
            total,
            ..Self::default()
        }
    }

    /// `None` until the fleet has been asked.
    pub(super) fn count(&mut self, factor: &Factor) -> Option<u64> {
        let count = if factor.0.is_empty() {
            Some(self.total)
        } else {
            self.counts.get(factor).copied()
        };
        if count.is_none() {
            self.misses += 1;
            self.wanted.insert(factor.clone());
        }
        count
    }

    pub fn take_wanted(&mut self) -> Vec<Factor> {
        self.wanted.drain().collect()
    }

    pub fn learn(&mut self, counts: impl IntoIterator<Item = (Factor, u64)>) {
        self.counts.extend(counts);
    }
}
