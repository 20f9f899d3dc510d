use std::{sync::Arc, time::Duration};

use proptest::prelude::*;

use super::{
    request::{FromSnapshot, ListRequest},
    *,
};
use crate::{
    index::{ObjectFilter, Snapshot, SpokeIndex, StuckAfter, Topology, Visibility},
    model::{Kind, Source},
    testing::{CATALOGUE, at, cluster, seeded},
};

const STALE_AFTER: u64 = 1000;

/// A shard that holds, for each of these spokes, clusters with these one-letter names.
fn shard(index: u32, spokes: &[(&str, &str, bool)]) -> Snapshot {
    let held = |&(name, clusters, live): &(&str, &str, bool)| {
        let clusters: Vec<_> = clusters.chars().map(|name| cluster(&name.to_string()).build()).collect();
        let mut spoke =
            SpokeIndex::new(name.into(), Visibility::default(), Duration::from_secs(STALE_AFTER), CATALOGUE.clone());
        spoke.replace(clusters, at(100), at(100));
        spoke.expire(at(if live { 100 } else { 100 + STALE_AFTER }));
        spoke.snapshot(at(100))
    };
    let known = spokes.iter().map(|spoke| (spoke.0.into(), Source::Kubeconfig)).collect();
    let topology = Topology { index, totals: Some(3), known, ..Topology::default() };
    Snapshot {
        now: at(100),
        stuck_after: StuckAfter::default(),
        topology: Arc::new(topology),
        spokes: spokes.iter().map(held).collect(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20, ..seeded() })]
    #[test]
    fn paging_gives_each_object_of_the_best_holders_once_and_in_order(limit in 1..12usize) {
        let shards = [shard(0, &[("p", "abcdwxyz", false), ("r", "ab", true)]), shard(1, &[("p", "ce", true), ("q", "abc", true)]), shard(2, &[("q", "abc", true)])];
        let (mut seen, mut after) = (String::new(), None);
        loop {
            let question = ListRequest { kind: Kind::HostedCluster, filter: ObjectFilter::default(), after, limit };
            let replies = shards.iter().map(|shard| PeerResponse { roster: shard.roster(), answer: question.answer(shard) });
            let (items, next) = MergedResponse::new(replies.collect(), Vec::new()).page(limit);
            prop_assert!(items.len() <= limit);
            seen.extend(items.iter().map(|item| format!("{}{} ", item.spoke.as_ref().unwrap(), item.name)));
            after = next;
            if after.is_none() {
                break;
            }
        }
        prop_assert_eq!(seen, "pc pe qa qb qc ra rb ");
    }
}
