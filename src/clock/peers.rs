//! What shards tell each other of the clocks that they see, so that all of them hold the same vote.

use std::{collections::BTreeMap, fmt};

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::vote::{Millis, Offset, ServerId, Source, Voter};
use crate::shard::Index;

/// Many rounds of pings.
const EXPIRY: Millis = 10_000;
/// Shards whose agreed times are further apart than this may record one event as two.
const MAX_SKEW: Millis = 500;
/// Beyond any date, and small enough to add without overflow.
const MAX_MILLIS: u64 = 1 << 53;

/// The answer to a ping. Its offsets are from the sender's monotonic clock.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub(super) monotonic: Millis,
    pub(super) agreed: Millis,
    pub(super) system: Offset,
    /// Only those that the sender reads itself, so that a reading cannot outlive its server.
    pub(super) servers: Vec<(ServerId, Offset)>,
}

impl Report {
    fn clocks(&self, sender: Index) -> impl Iterator<Item = (Source, Offset)> {
        let servers = self
            .servers
            .iter()
            .map(|&(id, offset)| (Source::Server(id), offset));
        servers.chain([(Source::Shard(sender), self.system)])
    }

    fn is_valid(&self) -> bool {
        let is_in_range = |millis: Millis| millis.unsigned_abs() < MAX_MILLIS;
        is_in_range(self.monotonic)
            && is_in_range(self.agreed)
            && self
                .clocks(0)
                .all(|(_, Offset { min, max })| min <= max && is_in_range(min) && is_in_range(max))
    }
}

/// Two shards that use different times.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Skew {
    pub(super) ahead: Index,
    pub(super) behind: Index,
    pub(super) by: Millis,
}

impl fmt::Display for Skew {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { ahead, behind, by } = *self;
        let by = SignedDuration::from_millis((by + 50) / 100 * 100);
        write!(
            f,
            "the time of shard {ahead} is {by:#} ahead of shard {behind}, so events may be doubled or out of order; \
             check the clocks of their nodes"
        )
    }
}

/// The latest report of each peer that answers pings.
#[derive(Default)]
pub struct Peers(BTreeMap<Index, Peer>);

struct Peer {
    report: Report,
    /// Its monotonic clock minus ours.
    shift: Offset,
    received: Millis,
}

impl Peers {
    pub fn insert(&mut self, index: Index, report: Report, asked: Millis, now: Millis) {
        if !report.is_valid() {
            return;
        }
        // Both monotonic clocks were rounded down to a millisecond.
        let shift = Offset {
            min: report.monotonic - now - 1,
            max: report.monotonic - asked + 1,
        };
        let known = self.0.get(&index);
        let peer = Peer {
            report,
            shift: known.map_or(shift, |known| known.shift.narrowed_by(shift)),
            received: now,
        };
        self.0.insert(index, peer);
    }

    pub fn expire(&mut self, now: Millis) {
        self.0.retain(|_, peer| now - peer.received < EXPIRY);
    }

    /// Every reported clock, with the shard that read it.
    pub fn clocks(&self) -> impl Iterator<Item = (Index, Voter)> {
        self.0
            .keys()
            .flat_map(|&index| self.clocks_of(index).map(move |voter| (index, voter)))
    }

    pub fn clocks_of(&self, index: Index) -> impl Iterator<Item = Voter> {
        self.0.get(&index).into_iter().flat_map(move |peer| {
            peer.report.clocks(index).map(|(source, offset)| Voter {
                source,
                offset: offset + peer.shift,
            })
        })
    }

    /// The two shards that are furthest apart, if that is certainly too far. A slow ping alone is no skew.
    pub fn skew(&self, own_index: Index, own_offset: Millis) -> Option<Skew> {
        let agreed = || {
            self.0
                .iter()
                .map(|(&index, peer)| (index, Offset::exactly(peer.report.agreed) + peer.shift))
                .chain([(own_index, Offset::exactly(own_offset))])
        };
        let (ahead, latest) = agreed().max_by_key(|(_, offset)| offset.min)?;
        let (behind, earliest) = agreed().min_by_key(|(_, offset)| offset.max)?;
        (latest.min - earliest.max > MAX_SKEW).then(|| Skew {
            ahead,
            behind,
            by: latest.middle() - earliest.middle(),
        })
    }
}
