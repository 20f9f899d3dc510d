//! Chooses one of several clocks. A clock is given as its offset from the monotonic clock.

use std::{cmp::Reverse, fmt, ops::Add};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::shard::Index;

pub type Millis = i64;

/// Precise clocks this close agree, and a smaller error of the agreed time is left alone.
pub const TOLERANCE: Millis = 100;
/// An API server tells only whole seconds, and may be several machines.
const SERVER_TOLERANCE: Millis = 500;
/// Clocks further apart than this have not drifted: one of them was set wrongly.
const FAR: Millis = 5 * 60_000;

/// Whose clock it is. A tie goes to the first in this order, which is the same on every shard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Database,
    /// The system clock of a shard.
    Shard(Index),
    /// The `Date` header of a spoke or the hub.
    Server(ServerId),
}

impl Source {
    pub(super) fn is_server(self) -> bool {
        matches!(self, Self::Server(_))
    }

    /// By how much a reading may have been rounded down.
    pub(super) fn resolution(self) -> Millis {
        match self {
            Self::Database | Self::Shard(_) => 1,
            Self::Server(_) => 1000,
        }
    }

    fn tolerance(self) -> Millis {
        match self {
            Self::Database | Self::Shard(_) => TOLERANCE,
            Self::Server(_) => SERVER_TOLERANCE,
        }
    }
}

/// A hash of an API server's host and port. Spokes that are read through one server have one clock, and one vote.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ServerId(pub(super) u32);

impl ServerId {
    pub fn of(url: &http::Uri) -> Self {
        let hash = Sha256::digest(url.authority().map_or("", |authority| authority.as_str()));
        Self(u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]))
    }
}

/// The bounds of a clock's time minus the monotonic clock's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offset {
    pub min: Millis,
    pub max: Millis,
}

impl Offset {
    pub fn exactly(offset: Millis) -> Self {
        Self {
            min: offset,
            max: offset,
        }
    }

    pub fn middle(self) -> Millis {
        self.min.midpoint(self.max)
    }

    /// Zero if `offset` is within the bounds.
    pub fn distance(self, offset: Millis) -> Millis {
        (offset - offset.clamp(self.min, self.max)).abs()
    }

    /// Combines two readings of one clock. If they contradict each other, the clock has moved and the newer one holds.
    pub fn narrowed_by(self, newer: Self) -> Self {
        let min = self.min.max(newer.min);
        let max = self.max.min(newer.max);
        if min <= max { Self { min, max } } else { newer }
    }
}

impl Add for Offset {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            min: self.min + other.min,
            max: self.max + other.max,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Voter {
    pub source: Source,
    pub offset: Offset,
}

impl Voter {
    pub fn agrees_with(&self, offset: Millis) -> bool {
        self.offset.distance(offset) <= self.source.tolerance()
    }

    pub fn is_near(&self, offset: Millis) -> bool {
        self.offset.distance(offset) <= FAR
    }
}

/// What is known apart from the clocks. It counts only if no two of them agree.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Prior {
    Nothing,
    /// A right clock is not behind this offset, such as that of a clock that stood still since the store's last record.
    NotBefore(Millis),
    /// The offset in use, which two clocks have confirmed.
    Confirmed(Millis),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Choice {
    pub basis: Basis,
    pub offset: Offset,
    /// How many independent clocks agree with it, itself included.
    pub votes: usize,
}

impl Choice {
    pub fn is_confirmed(&self) -> bool {
        self.votes > 1
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Basis {
    Clock(Source),
    LastRecord,
}

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Clock(Source::Database) => f.write_str("the database"),
            Self::Clock(Source::Shard(index)) => write!(f, "the system clock of shard {index}"),
            Self::Clock(Source::Server(_)) => f.write_str("the API servers"),
            Self::LastRecord => f.write_str("the last record of the history"),
        }
    }
}

/// The clock that most others agree with. `None` means that the time in use should stay.
///
/// Going back cuts the history, so it takes two independent clocks. Going far back takes one of our own too, because
/// the API servers may be one gateway with several names.
pub fn choose(voters: &[Voter], prior: Prior) -> Option<Choice> {
    let choice = best(voters, voters)?;
    let offset = choice.offset.middle();
    let is_far_back =
        matches!(prior, Prior::NotBefore(floor) | Prior::Confirmed(floor) if floor - offset > FAR);
    let has_local_support = voters
        .iter()
        .any(|voter| !voter.source.is_server() && voter.is_near(offset));
    if choice.is_confirmed() && (has_local_support || !is_far_back) {
        return Some(choice);
    }
    let has_two_clocks = independent(voters) > 1;
    match prior {
        Prior::Nothing => Some(choice),
        Prior::NotBefore(floor) => earliest_from(floor, voters).or_else(|| {
            if has_two_clocks {
                let latest = voters.iter().map(|voter| voter.offset.middle()).max()?;
                return best(voters.iter().filter(|voter| voter.is_near(latest)), voters);
            }
            Some(Choice {
                basis: Basis::LastRecord,
                offset: Offset::exactly(floor),
                votes: 0,
            })
        }),
        // If all clocks have moved together, it is the monotonic clock that stood still: the machine was asleep.
        Prior::Confirmed(in_use) => {
            let moved_together = voters
                .iter()
                .all(|voter| voter.is_near(offset) && !voter.is_near(in_use));
            ((voters.len() == 1 || moved_together) && (offset > in_use || has_two_clocks))
                .then_some(choice)
        }
    }
}

/// The highest offset that both an API server and a shard or the database have reached.
pub fn reached<'a>(voters: impl IntoIterator<Item = &'a Voter>) -> Option<Millis> {
    let (servers, local): (Vec<&Voter>, _) = voters
        .into_iter()
        .partition(|voter| voter.source.is_server());
    let highest = |voters: Vec<&Voter>| voters.iter().map(|voter| voter.offset.min).max();
    highest(servers).min(highest(local))
}

/// How many clocks these are for certain. Shards and the database may share a node, so together they are one.
fn independent<'a>(voters: impl IntoIterator<Item = &'a Voter>) -> usize {
    let (servers, local): (Vec<&Voter>, _) = voters
        .into_iter()
        .partition(|voter| voter.source.is_server());
    servers.len() + local.len().min(1)
}

/// The candidate with the most independent supporters, and then the most of any kind.
fn best<'a>(candidates: impl IntoIterator<Item = &'a Voter>, voters: &[Voter]) -> Option<Choice> {
    let supporters = |candidate: &Voter| {
        let offset = candidate.offset.middle();
        voters.iter().filter(move |voter| voter.agrees_with(offset))
    };
    let winner = candidates.into_iter().max_by_key(|candidate| {
        (
            independent(supporters(candidate)),
            supporters(candidate).count(),
            Reverse(candidate.source),
        )
    })?;
    Some(Choice {
        basis: Basis::Clock(winner.source),
        offset: winner.offset,
        votes: independent(supporters(winner)),
    })
}

/// The earliest clock that is not before `floor`. Among those near it, the usual order decides.
fn earliest_from(floor: Millis, voters: &[Voter]) -> Option<Choice> {
    let possible = || {
        voters
            .iter()
            .filter(|voter| voter.offset.max + voter.source.tolerance() >= floor)
    };
    let earliest = possible().map(|voter| voter.offset.middle()).min()?;
    best(possible().filter(|voter| voter.is_near(earliest)), voters)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Millis = 3_600_000;

    fn precise(source: Source, offset: Millis) -> Voter {
        Voter {
            source,
            offset: Offset::exactly(offset),
        }
    }

    fn shard(index: Index, offset: Millis) -> Voter {
        precise(Source::Shard(index), offset)
    }

    fn database(offset: Millis) -> Voter {
        precise(Source::Database, offset)
    }

    fn server(id: u32, offset: Millis) -> Voter {
        Voter {
            source: Source::Server(ServerId(id)),
            offset: Offset {
                min: offset - 500,
                max: offset + 500,
            },
        }
    }

    /// Also checks that the order of the voters makes no difference.
    fn chosen(voters: &[Voter], prior: Prior) -> Option<Millis> {
        let reversed: Vec<_> = voters.iter().rev().copied().collect();
        let choice = choose(voters, prior);
        assert_eq!(choose(&reversed, prior), choice);
        choice.map(|choice| choice.offset.middle())
    }

    #[test]
    fn the_clock_that_most_agree_with_wins() {
        let voters = [database(HOUR), shard(0, 2000), shard(1, 0), server(1, 300)];
        assert_eq!(chosen(&voters, Prior::Nothing), Some(0));
    }

    #[test]
    fn a_tie_goes_to_the_database_and_then_the_lowest_shard() {
        let voters = [database(7000), shard(1, 2000), shard(2, 0)];
        assert_eq!(chosen(&voters, Prior::Nothing), Some(7000));
        assert_eq!(chosen(&voters[1..], Prior::Nothing), Some(2000));
        assert_eq!(chosen(&voters, Prior::NotBefore(-HOUR)), Some(7000));
    }

    #[test]
    fn servers_are_followed_only_if_they_outvote_every_precise_clock() {
        let voters = [shard(0, HOUR), server(1, 0), server(2, 0)];
        assert_eq!(chosen(&voters[..2], Prior::Nothing), Some(HOUR));
        assert_eq!(chosen(&voters, Prior::Nothing), Some(0));
        let supported = [shard(0, 0), server(1, 400), server(2, 400)];
        assert_eq!(chosen(&supported, Prior::Nothing), Some(0));
    }

    #[test]
    fn one_wrong_server_moves_nothing() {
        for wrong in [-HOUR, -5000, 5000, HOUR] {
            let voters = [shard(0, 0), server(1, wrong), server(2, 0)];
            assert_eq!(chosen(&voters, Prior::NotBefore(-2 * HOUR)), Some(0));
            assert_eq!(chosen(&voters[..2], Prior::Nothing), Some(0));
            assert_eq!(chosen(&voters[..2], Prior::NotBefore(-60_000)), Some(0));
            assert_eq!(chosen(&voters[..2], Prior::Confirmed(0)), None);
        }
    }

    #[test]
    fn the_last_record_decides_between_two_clocks_far_apart() {
        for wrong in [-HOUR, HOUR] {
            let voters = [shard(0, wrong), server(1, 0)];
            assert_eq!(chosen(&voters, Prior::NotBefore(-60_000)), Some(0));
            let voters = [database(wrong), shard(0, 0)];
            assert_eq!(chosen(&voters, Prior::NotBefore(-60_000)), Some(0));
        }
    }

    #[test]
    fn a_lone_clock_does_not_go_before_the_last_record_but_two_do() {
        let voters = [shard(0, 0), server(1, 0)];
        assert_eq!(chosen(&voters[..1], Prior::NotBefore(HOUR)), Some(HOUR));
        assert_eq!(chosen(&voters, Prior::NotBefore(HOUR)), Some(0));
    }

    #[test]
    fn a_confirmed_time_stays_unless_all_clocks_leave_it_together() {
        let confirmed = Prior::Confirmed(0);
        assert_eq!(chosen(&[shard(0, HOUR), shard(1, 0)], confirmed), None);
        assert_eq!(chosen(&[shard(0, HOUR), server(1, -HOUR)], confirmed), None);
        assert_eq!(
            chosen(&[shard(0, HOUR), server(1, HOUR + 9000)], confirmed),
            Some(HOUR)
        );
    }

    #[test]
    fn clocks_that_may_share_a_node_are_one_clock() {
        for wrong in [-HOUR, HOUR] {
            let node = [database(wrong), shard(0, wrong), shard(1, wrong)];
            assert!(!choose(&node, Prior::Nothing).unwrap().is_confirmed());
            assert_eq!(reached(&node), None);
            assert!(chosen(&node, Prior::NotBefore(0)) >= Some(0));
            let with_one = [&node[..], &[server(1, 0)]].concat();
            assert_eq!(chosen(&with_one, Prior::NotBefore(-60_000)), Some(0));
            assert_eq!(chosen(&with_one, Prior::Confirmed(0)), None);
            let with_two = [&with_one[..], &[server(2, 0)]].concat();
            assert_eq!(chosen(&with_two, Prior::Nothing), Some(0));
            assert_eq!(reached(&with_two), Some(wrong.min(-500)));
        }
    }

    #[test]
    fn two_clocks_that_disagree_go_back_only_as_far_as_the_later() {
        let voters = [shard(0, -HOUR), server(1, 0)];
        assert_eq!(chosen(&voters, Prior::NotBefore(HOUR)), Some(0));
    }

    #[test]
    fn a_gateway_with_two_names_neither_goes_far_back_nor_prunes() {
        let voters = |wrong| [shard(0, 0), server(1, wrong), server(2, wrong)];
        assert_eq!(chosen(&voters(-HOUR), Prior::NotBefore(-60_000)), Some(0));
        assert_eq!(chosen(&voters(-HOUR), Prior::Confirmed(0)), None);
        assert_eq!(reached(&voters(HOUR)), Some(0));
    }

    #[test]
    fn spokes_behind_one_gateway_are_one_server() {
        let id = |url: &str| ServerId::of(&url.parse().unwrap());
        assert_eq!(id("https://gateway/east"), id("https://gateway/west"));
        assert_ne!(id("https://east:6443"), id("https://west:6443"));
    }
}
