//! Counts each install of a HostedCluster once, by the first outcome that it has.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use imbl::OrdMap;

use super::{Entry, StuckAfter};
use crate::model::{Attribute, Health, InternedString, Key, Kind, Operation, Owner, Time};

/// Regions are free text, and their series live as long as the spoke.
const MAX_REGIONS: usize = 64;
/// For a cluster that has no region, or one too many.
const NO_REGION: &str = "none";

/// As in the report on operations, except that a stuck install stays stuck, however it ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum InstallOutcome {
    Succeeded,
    /// It was deleted while all was well.
    Cancelled,
    /// It failed or got stuck while its alerts were silenced.
    Silenced,
    /// It was deleted while it had a fault, of this owner.
    Failed(Option<Owner>),
    Stuck(Option<Owner>),
}

impl InstallOutcome {
    fn all() -> impl Iterator<Item = Self> {
        let owners = Owner::ALL.map(Some).into_iter().chain([None]);
        let bad = owners.flat_map(|owner| [Self::Failed(owner), Self::Stuck(owner)]);
        [Self::Succeeded, Self::Cancelled, Self::Silenced]
            .into_iter()
            .chain(bad)
    }

    /// Its name, and the owner of its cause.
    pub fn labels(self) -> (&'static str, Option<Owner>) {
        match self {
            Self::Succeeded => ("succeeded", None),
            Self::Cancelled => ("cancelled", None),
            Self::Silenced => ("silenced", None),
            Self::Failed(owner) => ("failed", owner),
            Self::Stuck(owner) => ("stuck", owner),
        }
    }
}

/// What is published.
#[derive(Clone, Debug, Default)]
pub struct InstallCounts {
    /// Every region of the spoke's clusters has every outcome, from zero.
    pub by_region: OrdMap<InternedString, BTreeMap<InstallOutcome, u64>>,
    /// The installs that have no outcome yet, each as it last was with a known health.
    undecided: OrdMap<Key, Arc<Entry>>,
}

impl InstallCounts {
    /// The undecided installs that have a fault which is neither silenced nor the user's.
    pub fn blocked(&self, region: &str) -> usize {
        let is_blocked = |entry: &Entry| {
            entry.fault().is_some() && owner(entry) != Some(Owner::User) && !entry.silenced
        };
        self.undecided
            .values()
            .filter(|entry| is_blocked(entry) && self.region(entry) == region)
            .count()
    }

    fn region(&self, entry: &Entry) -> InternedString {
        let own = entry.profile.attributes.get(Attribute::Region);
        let has_room = |region: &&InternedString| {
            self.by_region.len() < MAX_REGIONS || self.by_region.contains_key(*region)
        };
        own.filter(has_room)
            .cloned()
            .unwrap_or_else(|| NO_REGION.into())
    }
}

#[derive(Debug, Default)]
pub(super) struct Installs {
    pub counts: InstallCounts,
    pub stuck_after: StuckAfter,
    /// A standby follows the installs too, so that it counts none again when it takes over.
    pub exporting: bool,
    /// These are still under way, and have had their outcome.
    stuck: BTreeSet<Key>,
}

impl Installs {
    /// Follows one change of an object.
    pub fn note(&mut self, before: Option<&Arc<Entry>>, after: Option<&Arc<Entry>>) {
        let Some(entry) = after
            .or(before)
            .filter(|entry| entry.object.kind() == Kind::HostedCluster)
        else {
            return;
        };
        let key = &entry.object.key;
        let zeros = || InstallOutcome::all().map(|outcome| (outcome, 0)).collect();
        let region = self.counts.region(entry);
        if !self.counts.by_region.contains_key(&region) {
            self.counts.by_region.insert(region, zeros());
        }
        let state = after.map(|after| {
            let operation = after.verdict.underway.map(|underway| underway.operation);
            (after.verdict.health, operation)
        });
        match state {
            Some((Health::Unknown, _)) => {}
            Some((_, Some(Operation::Provision))) if self.stuck.contains(key) => {}
            Some((_, Some(Operation::Provision))) => {
                self.counts.undecided.insert(key.clone(), entry.clone());
            }
            ended => {
                self.stuck.remove(key);
                let Some(last) = self.counts.undecided.remove(key) else {
                    return;
                };
                let outcome = match ended {
                    None | Some((Health::Deleting, _)) if last.fault().is_some() => {
                        InstallOutcome::Failed(owner(&last))
                    }
                    None | Some((Health::Deleting, _)) => InstallOutcome::Cancelled,
                    Some(_) => InstallOutcome::Succeeded,
                };
                self.count(&last, outcome);
            }
        }
    }

    /// Counts the installs that have taken too long by `now`.
    pub fn count_stuck(&mut self, now: Time) {
        for entry in self.take_stuck(now) {
            self.count(&entry, InstallOutcome::Stuck(owner(&entry)));
        }
    }

    /// An earlier process or another shard has counted the installs that were stuck by then.
    pub fn skip_stuck(&mut self, then: Time) {
        self.take_stuck(then);
    }

    fn take_stuck(&mut self, now: Time) -> Vec<Arc<Entry>> {
        let stuck = self
            .counts
            .undecided
            .values()
            .filter(|entry| entry.stuck(&self.stuck_after, now).is_some());
        let stuck: Vec<_> = stuck.cloned().collect();
        for key in stuck.iter().map(|entry| &entry.object.key) {
            self.counts.undecided.remove(key);
            self.stuck.insert(key.clone());
        }
        stuck
    }

    fn count(&mut self, entry: &Entry, outcome: InstallOutcome) {
        let outcome = match outcome {
            InstallOutcome::Failed(_) | InstallOutcome::Stuck(_) if entry.silenced => {
                InstallOutcome::Silenced
            }
            _ => outcome,
        };
        let region = self.counts.region(entry);
        *self
            .counts
            .by_region
            .entry(region)
            .or_default()
            .entry(outcome)
            .or_default() += u64::from(self.exporting);
    }
}

fn owner(entry: &Entry) -> Option<Owner> {
    entry.verdict.cause.as_ref()?.cause.owner
}
