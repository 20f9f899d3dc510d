//! Keeps the readings of all clocks, and decides when the result of the vote takes effect.
//!
//! `now` is always the monotonic clock.

use std::collections::{BTreeMap, btree_map::Entry};

use super::vote::{self, Choice, Millis, Offset, Prior, Source, TOLERANCE, Voter};
use crate::shard::Index;

/// For how long the vote must want a change before it is made.
const HOLD: Millis = 30_000;
/// A result that moves by more than this is another change, and its wait starts again.
const SAME_CHANGE: Millis = 1000;
/// Longer than the longest watch, which is how rarely a quiet spoke may respond.
const EXPIRY: Millis = 300_000;
/// Only the servers with the lowest ids vote, so a vote costs the same in any fleet.
const MAX_SERVERS: usize = 15;

#[derive(Debug, PartialEq)]
pub enum Change {
    SystemStepped { by: Millis },
    Corrected { by: Millis, choice: Choice },
}

pub struct Agreement {
    /// The agreed time minus the monotonic clock.
    offset: Millis,
    shard: Index,
    system: Offset,
    /// Another clock has contradicted the system clock since its last step.
    is_system_disputed: bool,
    others: BTreeMap<Source, Sample>,
    floor: Option<Millis>,
    is_confirmed: bool,
    pending: Option<Pending>,
}

#[derive(Clone, Copy)]
struct Sample {
    offset: Offset,
    taken: Millis,
}

#[derive(Clone, Copy)]
struct Pending {
    offset: Millis,
    since: Millis,
}

impl Agreement {
    pub fn new(system: Millis) -> Self {
        Self {
            offset: system,
            shard: 0,
            system: Offset::exactly(system),
            is_system_disputed: false,
            others: BTreeMap::new(),
            floor: None,
            is_confirmed: false,
            pending: None,
        }
    }

    pub fn offset(&self) -> Millis {
        self.offset
    }

    pub fn observe(&mut self, source: Source, offset: Offset, now: Millis) -> Option<Change> {
        self.is_system_disputed |= !Voter { source, offset }.agrees_with(self.system.middle());
        match self.others.entry(source) {
            Entry::Occupied(mut known) => {
                let offset = known.get().offset.narrowed_by(offset);
                known.insert(Sample { offset, taken: now });
                None
            }
            Entry::Vacant(new) => {
                new.insert(Sample { offset, taken: now });
                self.correct_if_unconfirmed(now)
            }
        }
    }

    pub fn not_before(&mut self, floor: Millis, now: Millis) -> Option<Change> {
        self.floor = Some(floor);
        self.correct_if_unconfirmed(now)
    }

    /// Takes a new reading of the system clock, and makes a change that the vote has wanted for long enough.
    pub fn tick(&mut self, system: Offset, now: Millis) -> Vec<Change> {
        let mut changes = Vec::new();
        let before = self.system.middle();
        if system.distance(before) > TOLERANCE {
            changes.push(Change::SystemStepped {
                by: system.middle() - before,
            });
            self.is_system_disputed = false;
        }
        self.system = self.system.narrowed_by(system);
        self.others.retain(|_, sample| now - sample.taken < EXPIRY);

        let Some(choice) = self.wanted_change(now) else {
            self.pending = None;
            return changes;
        };
        let offset = choice.offset.middle();
        self.pending
            .take_if(|pending| choice.offset.distance(pending.offset) > SAME_CHANGE);
        let pending = self.pending.get_or_insert(Pending { offset, since: now });
        if now - pending.since >= HOLD {
            changes.push(self.adopt(choice));
        }
        changes
    }

    /// The highest offset that two independent clocks have reached.
    pub fn reached(&self, now: Millis) -> Option<Millis> {
        let others = self
            .others(now)
            .filter(|voter| !matches!(voter.source, Source::Shard(_)));
        let mut offsets: Vec<_> = others.map(|voter| voter.offset.min).collect();
        offsets.push(self.system.min);
        offsets.sort_unstable();
        offsets.into_iter().nth_back(1)
    }

    fn others(&self, now: Millis) -> impl Iterator<Item = Voter> {
        self.others
            .iter()
            .filter(move |(_, sample)| now - sample.taken < EXPIRY)
            .map(|(&source, sample)| Voter {
                source,
                offset: sample.offset,
            })
    }

    fn voters(&self, now: Millis) -> Vec<Voter> {
        let is_server = |voter: &Voter| matches!(voter.source, Source::Server(_));
        let mut voters = vec![Voter {
            source: Source::Shard(self.shard),
            offset: self.system,
        }];
        voters.extend(self.others(now).filter(|voter| !is_server(voter)));
        voters.extend(self.others(now).filter(is_server).take(MAX_SERVERS));
        voters
    }

    fn correct_if_unconfirmed(&mut self, now: Millis) -> Option<Change> {
        if self.is_confirmed {
            return None;
        }
        let choice = self.wanted_change(now)?;
        Some(self.adopt(choice))
    }

    /// Holds a vote, and returns its result if that is not the time in use.
    fn wanted_change(&mut self, now: Millis) -> Option<Choice> {
        let voters = self.voters(now);
        // A wrong clock does not become right when the others can no longer be reached.
        if voters.len() == 1 && self.is_system_disputed {
            return None;
        }
        let prior = if self.is_confirmed {
            Prior::Confirmed(self.offset)
        } else {
            self.floor.map_or(Prior::Nothing, Prior::NotBefore)
        };
        let choice = vote::choose(&voters, prior)?;
        if choice.offset.distance(self.offset) > TOLERANCE {
            return Some(choice);
        }
        self.is_confirmed |= choice.is_confirmed;
        None
    }

    fn adopt(&mut self, choice: Choice) -> Change {
        let by = choice.offset.middle() - self.offset;
        self.offset += by;
        self.is_confirmed |= choice.is_confirmed;
        self.pending = None;
        Change::Corrected { by, choice }
    }
}
