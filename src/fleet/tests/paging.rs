use std::{collections::BTreeMap, sync::Arc};

use crate::{
    document::Coverage,
    fleet::{ListPart, merge::Merged, query::token},
};
use futures::StreamExt;
use futures::executor::block_on;
use proptest::{collection::vec, prelude::*};
use serde_json::json;

use super::status;
use crate::{
    document::ObjectDoc,
    fleet::{
        MergedResponse, ReadError, ShardResponse,
        merge::{SortedRun, merge},
        objects::{ObjectSlice, Position, position},
        pager::{ChunkSource, ListChunk, Pager},
    },
    history::query::Order,
    shard::ShardStatus,
    testing::{at, seeded},
};

/// Shards in memory, each with its objects in order.
struct TestFleet(Vec<(Arc<ShardStatus>, Vec<ObjectDoc>)>);

impl ChunkSource for &TestFleet {
    type Key = Position;
    type Item = ObjectDoc;

    async fn fetch(
        &mut self,
        after: Option<Position>,
        limit: usize,
    ) -> Result<ListChunk<Position, ObjectDoc>, ReadError> {
        let responses = self.0.iter().map(|(status, docs)| {
            let rest = &docs[docs.partition_point(|doc| Some(position(doc)) <= after)..];
            let body = ObjectSlice {
                items: rest.iter().take(limit).cloned().collect(),
                more: rest.len() > limit,
            };
            ShardResponse {
                status: status.clone(),
                body,
            }
        });
        let response = MergedResponse::fleet(responses.collect(), Vec::new(), &BTreeMap::new());
        Ok(ListChunk {
            coverage: response.coverage(None),
            merged: response.merge(after.as_ref()),
        })
    }
}

fn docs(spoke: &str, prefix: &str, count: usize) -> Vec<ObjectDoc> {
    let doc = json!({
        "kind": "HostedCluster", "spoke": spoke, "namespace": "clusters", "name": "", "health": "healthy",
        "since": at(0), "stuck": false, "paused": false, "silenced": false, "stale": false,
        "labels": {}, "attributes": {},
        "labels": {}, "attributes": {},
    });
    let doc: ObjectDoc = serde_json::from_value(doc).unwrap();
    (0..count)
        .map(|number| ObjectDoc {
            name: format!("{prefix}{number:04}").into(),
            ..doc.clone()
        })
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, ..seeded() })]

    /// Each spoke has a live holder, and a holder whose stale view has other objects, which come first or last.
    #[test]
    fn every_page_but_the_last_is_full_and_each_live_object_comes_once(
        spokes in vec((0..3usize, 0..60usize, 0..700usize, any::<bool>()), 1..4),
        limit in prop_oneof![1..4usize, 20..900usize],
    ) {
        let mut shards = vec![(Vec::new(), Vec::new()); 3];
        let mut expected = Vec::new();
        for (name, (holder, live, stale, stale_first)) in ["p", "q", "r"].into_iter().zip(spokes) {
            expected.extend(docs(name, "m", live).iter().map(position));
            let stale = docs(name, if stale_first { "a" } else { "z" }, stale);
            for (shard, is_live, docs) in [(holder, true, docs(name, "m", live)), ((holder + 1) % 3, false, stale)] {
                shards[shard].0.push((name, is_live));
                shards[shard].1.extend(docs);
            }
        }
        let fleet = (0..).zip(shards).map(|(index, (spokes, docs))| (Arc::new(status(index, spokes)), docs));
        let fleet = TestFleet(fleet.collect());

        let mut seen = Vec::new();
        let mut after = None;
        loop {
            let mut pager = Pager::new(&fleet, after, limit);
            let chunks = std::iter::repeat_with(|| block_on(pager.next_items()).unwrap());
            let page: Vec<_> = chunks.take_while(|items| !items.is_empty()).flatten().collect();
            prop_assert_eq!(page.len(), limit.min(expected.len() - seen.len()));
            seen.extend(page.iter().map(position));
            after = pager.finish().0;
            if after.is_none() {
                break;
            }
        }
        prop_assert_eq!(seen, expected);
    }
}

fn run(keys: &[u8], more: bool) -> SortedRun<u8, ()> {
    SortedRun {
        items: keys.iter().map(|&key| (key, ())).collect(),
        more,
    }
}

fn merged<const N: usize>(
    runs: [SortedRun<u8, ()>; N],
    order: Order,
    after: Option<u8>,
) -> (Vec<u8>, Option<u8>) {
    let merged = merge(runs, order, after.as_ref());
    (
        merged.items.into_iter().map(|(key, ())| key).collect(),
        merged.watermark,
    )
}

#[test]
fn a_merge_ends_with_the_first_run_that_has_more() {
    let runs = [run(&[1, 4], true), run(&[2], false), run(&[3, 6], true)];
    assert_eq!(
        merged(runs, Order::Oldest, None),
        (vec![1, 2, 3, 4], Some(4))
    );
    assert_eq!(
        merged(
            [run(&[4, 1], true), run(&[6, 3], true)],
            Order::Newest,
            None
        ),
        (vec![6, 4, 3], Some(3))
    );
}

#[test]
fn a_peer_that_has_more_but_sends_nothing_new_cannot_loop_the_reader() {
    let runs = [run(&[], true), run(&[1, 2], true), run(&[3], false)];
    assert_eq!(merged(runs, Order::Oldest, Some(2)), (vec![3], None));
}

/// Gives one number for each chunk, and misses the shard of that number. The third chunk fails.
struct FailingSource;

impl ChunkSource for FailingSource {
    type Key = u32;
    type Item = u32;

    async fn fetch(
        &mut self,
        after: Option<u32>,
        _: usize,
    ) -> Result<ListChunk<u32, u32>, ReadError> {
        let number = after.unwrap_or(0) + 1;
        if number == 3 {
            return Err(ReadError::Busy);
        }
        Ok(ListChunk {
            merged: Merged {
                items: vec![(number, number)],
                watermark: Some(number),
            },
            coverage: Coverage {
                complete: number != 1,
                missing_shards: vec![number],
                ..Coverage::complete()
            },
        })
    }
}

#[tokio::test]
async fn a_page_whose_later_chunk_fails_ends_with_a_continue_and_the_coverage_of_all_chunks() {
    let listing = Pager::new(FailingSource, None, 10)
        .start(None)
        .await
        .unwrap();
    let parts: Vec<_> = listing.collect().await;
    let [
        ListPart::Items(first),
        ListPart::Items(second),
        ListPart::End(end),
    ] = &parts[..]
    else {
        panic!("the page has {} parts", parts.len());
    };
    assert_eq!([first[..].to_vec(), second[..].to_vec()], [[1], [2]]);
    assert_eq!(end.next, Some(token(&2)));
    let warning = format!(
        "this page ends early, so continue from it: {}",
        ReadError::Busy
    );
    let expected = Coverage {
        complete: false,
        missing_shards: vec![1, 2],
        unknown_spokes: vec![],
        warnings: vec![warning],
    };
    assert_eq!(end.coverage, expected);
}
