//! Keeps the readings of all clocks, and decides when the result of the vote takes effect.
//!
//! `now` is always the monotonic clock.

use std::collections::BTreeMap;

use super::{
    peers::{Peers, Report, Skew},
    vote::{self, Choice, Millis, Offset, Prior, Source, TOLERANCE, Voter},
};
use crate::shard::Index;

/// For how long the vote must want a change before it is made.
const HOLD: Millis = 30_000;
/// A result that moves by more than this is another change, and its wait starts again.
const SAME_CHANGE: Millis = 1000;
/// Longer than the longest watch, which is how rarely a quiet spoke may respond.
const EXPIRY: Millis = 300_000;
/// Only the servers with the lowest ids vote. So every shard counts the same ones, and a ping stays small.
const MAX_SERVERS: usize = 15;

#[derive(Debug, PartialEq)]
pub enum Change {
    SystemStepped { by: Millis },
    Corrected { by: Millis, choice: Choice },
}

pub struct Agreement {
    /// The agreed time minus the monotonic clock is the middle of this.
    adopted: Offset,
    shard: Index,
    system: Offset,
    /// Another clock has contradicted the system clock since its last step.
    is_system_disputed: bool,
    /// The clocks that this shard reads itself.
    observed: BTreeMap<Source, Sample>,
    peers: Peers,
    /// See [`Prior::NotBefore`].
    floor: Option<Millis>,
    /// The floor while no API server answers. It is the weaker one: what follows the last contact was dated by one clock.
    last_record: Option<Millis>,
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
            adopted: Offset::exactly(system),
            shard: 0,
            system: Offset::exactly(system),
            is_system_disputed: false,
            observed: BTreeMap::new(),
            peers: Peers::default(),
            floor: None,
            last_record: None,
            is_confirmed: false,
            pending: None,
        }
    }

    pub fn set_shard(&mut self, shard: Index) {
        self.shard = shard;
    }

    /// The agreed time minus the monotonic clock.
    pub fn offset(&self) -> Millis {
        self.adopted.middle()
    }

    pub fn is_confirmed(&self) -> bool {
        self.is_confirmed
    }

    pub fn observe(&mut self, source: Source, offset: Offset, now: Millis) -> Option<Change> {
        self.is_system_disputed |= !Voter { source, offset }.agrees_with(self.system.middle());
        let known = self.observed.get(&source).copied();
        let offset = known.map_or(offset, |known| known.offset.narrowed_by(offset));
        self.observed.insert(source, Sample { offset, taken: now });
        if known.is_some() {
            return None;
        }
        self.correct_if_unconfirmed(now)
    }

    /// Takes the report that `peer` made at some moment between `asked` and `now`.
    pub fn observe_peer(
        &mut self,
        peer: Index,
        report: Report,
        asked: Millis,
        now: Millis,
    ) -> Option<Change> {
        let known = self.peers.clocks_of(peer).count();
        self.peers.insert(peer, report, asked, now);
        let system = self.system.middle();
        self.is_system_disputed |= self
            .peers
            .clocks_of(peer)
            .any(|clock| !clock.agrees_with(system));
        if self.peers.clocks_of(peer).count() <= known {
            return None;
        }
        self.correct_if_unconfirmed(now)
    }

    pub fn not_before(
        &mut self,
        last_record: Millis,
        last_contact: Option<Millis>,
        now: Millis,
    ) -> Option<Change> {
        self.last_record = Some(last_record);
        self.floor = self.floor.max(last_contact);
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
        self.observed
            .retain(|_, sample| now - sample.taken < EXPIRY);
        self.peers.expire(now);

        let Some(choice) = self.wanted_change(now) else {
            self.pending = None;
            return changes;
        };
        let offset = choice.offset.middle();
        self.pending
            .take_if(|pending| choice.offset.distance(pending.offset) > SAME_CHANGE);
        let pending = self.pending.get_or_insert(Pending { offset, since: now });
        // A better reading of a time that was only roughly known is no change of mind.
        let is_refinement = self.adopted.distance(offset) == 0;
        if is_refinement || now - pending.since >= HOLD {
            changes.push(self.adopt(choice));
        }
        changes
    }

    /// The highest offset that two independent clocks have reached.
    pub fn reached(&self, now: Millis) -> Option<Millis> {
        vote::reached(&self.voters(now))
    }

    pub fn report(&self, now: Millis) -> Report {
        let servers = self.observed(now).filter_map(|voter| match voter.source {
            Source::Server(id) => Some((id, voter.offset)),
            Source::Database | Source::Shard(_) => None,
        });
        Report {
            monotonic: now,
            agreed: self.offset(),
            system: self.system,
            servers: servers.take(MAX_SERVERS).collect(),
        }
    }

    pub fn skew(&self) -> Option<Skew> {
        self.peers.skew(self.shard, self.offset())
    }

    fn observed(&self, now: Millis) -> impl Iterator<Item = Voter> {
        self.observed
            .iter()
            .filter(move |(_, sample)| now - sample.taken < EXPIRY)
            .map(|(&source, sample)| Voter {
                source,
                offset: sample.offset,
            })
    }

    /// Of a server that several shards read, the lowest shard's reading counts.
    fn voters(&self, now: Millis) -> Vec<Voter> {
        let system = Voter {
            source: Source::Shard(self.shard),
            offset: self.system,
        };
        // The database comes first, and then the servers by id.
        let own = self.observed(now).take(1 + MAX_SERVERS).chain([system]);
        let mut read: Vec<_> = own.map(|voter| (self.shard, voter)).collect();
        read.extend(self.peers.clocks());
        read.sort_unstable_by_key(|&(reader, voter)| (voter.source, reader));
        read.dedup_by_key(|(_, voter)| voter.source);
        let precise = read.partition_point(|(_, voter)| !voter.source.is_server());
        read.truncate(precise + MAX_SERVERS);
        read.into_iter().map(|(_, voter)| voter).collect()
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
        let in_use = self.offset();
        // Two clocks that roughly agree vouch for what is being recorded, so neither can later go back alone.
        let near = voters.iter().filter(|voter| voter.is_near(in_use));
        let vouched = vote::reached(near).map(|reached| reached.min(in_use));
        self.floor = self.floor.max(vouched);
        let has_server = voters.iter().any(|voter| voter.source.is_server());
        let floor = self.floor.max(self.last_record.filter(|_| !has_server));
        // A wrong clock does not become right when the others can no longer be reached.
        let is_alone = if self.is_confirmed {
            !has_server
        } else {
            voters.len() == 1 && floor <= Some(in_use)
        };
        if is_alone && self.is_system_disputed {
            return None;
        }
        let prior = if self.is_confirmed {
            Prior::Confirmed(in_use)
        } else {
            floor.map_or(Prior::Nothing, Prior::NotBefore)
        };
        let choice = vote::choose(&voters, prior)?;
        if choice.offset.distance(in_use) > TOLERANCE {
            return Some(choice);
        }
        self.is_confirmed |= choice.is_confirmed();
        None
    }

    fn adopt(&mut self, choice: Choice) -> Change {
        let by = choice.offset.middle() - self.offset();
        self.adopted = choice.offset;
        self.floor = self.floor.min(Some(self.offset()));
        self.last_record = self.last_record.min(Some(self.offset()));
        self.is_confirmed = choice.is_confirmed();
        self.pending = None;
        Change::Corrected { by, choice }
    }
}
