//! Rendezvous hashing. The ranking is a promise: it is the same on every platform and in every release.

use std::hash::{Hash, Hasher};

use rendezvous_hash::{IdNode, NodeHasher, RendezvousNodes};
use sha2::{Digest, Sha256};

use super::Index;

pub const MAX_SHARDS: u32 = 1024;

/// A shard's score is the first eight bytes of SHA-256(index ‖ name), both numbers big-endian. The highest wins.
struct Score;

impl NodeHasher<Index> for Score {
    fn hash<T: Hash>(&self, shard: &Index, spoke: &T) -> u64 {
        let mut hasher = Sha(Sha256::new_with_prefix(shard.to_be_bytes()));
        spoke.hash(&mut hasher);
        hasher.finish()
    }
}

struct Sha(Sha256);

impl Hasher for Sha {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        let digest = self.0.clone().finalize();
        digest
            .iter()
            .take(8)
            .fold(0, |score, &byte| score << 8 | u64::from(byte))
    }
}

/// Hashes as its bytes alone: what `str` feeds a hasher may change between Rust releases.
struct NameBytes<'a>(&'a str);

impl Hash for NameBytes<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(self.0.as_bytes());
    }
}

/// Orders shards for one spoke: the greater score ranks first, whatever the totals.
pub(super) fn score(shard: Index, spoke: &str) -> u64 {
    Score.hash(&shard, &NameBytes(spoke))
}

/// Where spokes belong in a fleet of a given size.
pub struct Placement {
    shards: RendezvousNodes<IdNode<Index>, Score>,
    copies: usize,
}

impl Placement {
    pub fn new(totals: u32, copies: u32) -> Self {
        let mut shards = RendezvousNodes::new(Score);
        shards.extend((0..totals).map(IdNode::new));
        Self {
            shards,
            copies: copies as usize,
        }
    }

    /// The shards that hold `spoke`, best first.
    pub fn holders(&self, spoke: &str) -> Vec<Index> {
        self.shards
            .calc_candidates(&NameBytes(spoke))
            .take(self.copies)
            .map(|shard| **shard)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owners(totals: u32) -> Vec<Index> {
        let placement = Placement::new(totals, 1);
        (0..1000)
            .map(|n| placement.holders(&format!("spoke-{n}"))[0])
            .collect()
    }

    /// The expected rankings come from Python's hashlib, by the formula on [`Score`].
    #[test]
    fn the_ranking_never_changes() {
        let placement = Placement::new(5, 5);
        for (spoke, ranking) in [
            ("local", [3, 1, 0, 4, 2]),
            ("east-1", [4, 0, 3, 2, 1]),
            ("east-2", [4, 2, 1, 3, 0]),
            ("west-1", [1, 0, 3, 4, 2]),
            (
                "arn:aws:eks:us-east-1:123456789012:cluster/mc",
                [3, 1, 2, 0, 4],
            ),
            ("default/api-mc:6443/kube:admin", [4, 0, 1, 3, 2]),
            ("zürich", [1, 2, 4, 0, 3]),
        ] {
            assert_eq!(placement.holders(spoke), ranking, "{spoke}");
        }
    }

    #[test]
    fn a_new_shard_takes_spokes_and_nothing_else_moves() {
        for totals in 1..8 {
            let moved: Vec<_> = owners(totals)
                .into_iter()
                .zip(owners(totals + 1))
                .filter(|(a, b)| a != b)
                .collect();
            assert!(!moved.is_empty());
            assert!(moved.iter().all(|&(_, to)| to == totals));
        }
    }

    #[test]
    fn a_thousand_spokes_on_five_shards_are_within_a_fifth_of_even() {
        let owners = owners(5);
        for shard in 0..5 {
            let load = owners.iter().filter(|&&owner| owner == shard).count();
            assert!((160..=240).contains(&load), "shard {shard} holds {load}");
        }
    }

    #[test]
    fn there_are_no_more_holders_than_shards() {
        assert_eq!(Placement::new(2, 3).holders("east-1").len(), 2);
    }
}
