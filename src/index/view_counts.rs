//! Counts of objects by health and cause.

use imbl::OrdMap;
use serde::{Deserialize, Serialize};

use super::Entry;
use crate::model::{Counts, Health, InternedString, Kind, PerKind};

#[derive(Clone, Debug, Default)]
pub struct ViewCounts {
    pub by_health: PerKind<Counts>,
    /// The part of `by_health` that is silenced.
    pub silenced: PerKind<Counts>,
    pub causes: OrdMap<CauseKey, u64>,
}

/// What the objects that are counted together have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CauseKey {
    pub kind: Kind,
    pub type_: InternedString,
    pub reason: InternedString,
    /// False for the cause of an ordinary install, change or deletion.
    pub is_fault: bool,
    pub health: Health,
    pub silenced: bool,
}

impl ViewCounts {
    /// Counts an entry in, or with a negative number out.
    pub fn add(&mut self, entry: &Entry, by: i64) {
        let add = |count: &mut u64| *count = count.saturating_add_signed(by);
        let kind = entry.object.kind();
        let health = entry.verdict.health;
        let silenced = entry.silenced;
        add(&mut self.by_health[kind][health]);
        if silenced {
            add(&mut self.silenced[kind][health]);
        }
        if let Some(root) = &entry.verdict.cause {
            let type_ = root.cause.type_.clone();
            let reason = root.short_reason.clone();
            let key = CauseKey {
                kind,
                type_,
                reason,
                is_fault: entry.fault().is_some(),
                health,
                silenced,
            };
            let count = self.causes.entry(key.clone()).or_default();
            add(count);
            if *count == 0 {
                self.causes.remove(&key);
            }
        }
    }

    /// The same objects, as they count while their spoke is not live.
    pub fn all_unknown(&self) -> Self {
        let mut unknown = Self::default();
        for kind in Kind::ALL {
            unknown.by_health[kind] = self.by_health[kind].all_unknown();
            unknown.silenced[kind] = self.silenced[kind].all_unknown();
        }
        unknown
    }
}
