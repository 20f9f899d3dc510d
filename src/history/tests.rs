//! A spoke, its queue, journal and store, driven by hand on a clock of the test's own.

use std::{collections::BTreeMap, path::Path, time::Duration};

use serde_json::{Value, json};

use super::{
    availability::{AvailabilityQuery, AvailabilitySlice},
    heartbeat::Heartbeat,
    journal::Journal,
    query::{EventFilter, EventQuery, EventSlice, Order},
    queue::ChangeQueue,
    store::Store,
    *,
};
use crate::{
    index::{Entry, SpokeIndex, Update, Visibility},
    model::{Health, Kind},
    peer::{
        PeerResponse,
        availability::merge_slices,
        events::{DuplicatePlan, merge_shards},
    },
    shard::{Index, ShardStatus},
    testing::{Builder, CATALOGUE, at, cluster, moment, new_cluster, pool},
};

const SPOKE: &str = "east-1";

struct TestShard {
    index: Index,
    spoke: SpokeIndex,
    queue: ChangeQueue,
    journal: Journal,
    store: Store,
}

impl TestShard {
    fn with(index: Index, store: Store) -> Self {
        let spoke = SpokeIndex::new(SPOKE.into(), Visibility::default(), Duration::from_secs(30), CATALOGUE.clone());
        Self { index, spoke, queue: ChangeQueue::new(6, at(0)), journal: Journal::default(), store }
    }

    /// Has listed a healthy `oak` at second 100.
    fn new(index: Index) -> Self {
        let mut holder = Self::with(index, Store::in_memory(1 << 20, true, at(0)).unwrap());
        holder.list(&[cluster("oak")], 100);
        holder
    }

    fn on_disk(directory: &Path, cap: u64) -> Self {
        Self::with(0, Store::open(&directory.join("history.db"), cap, at(0), &Heartbeat::default()).unwrap())
    }

    fn act(&mut self, act: impl FnOnce(&mut SpokeIndex)) {
        act(&mut self.spoke);
        self.spoke.take_changes().into_iter().for_each(|change| self.queue.push(change));
        self.store.write(&self.journal.digest(self.queue.take(usize::MAX, at(0)).0)).unwrap();
    }

    fn list(&mut self, objects: &[Builder], second: u64) {
        self.act(|spoke| spoke.replace(objects.iter().map(Builder::build).collect(), moment(second), moment(second)));
    }

    fn put(&mut self, object: Builder, version: u64, second: u64) {
        self.act(|spoke| spoke.apply(vec![Update::Put(object.build())], &version.to_string(), moment(second)));
    }

    fn prove(&mut self, second: u64) {
        self.act(|spoke| spoke.contact(moment(second), moment(second)));
    }

    fn reply(&self, question: &EventQuery) -> PeerResponse<EventSlice> {
        let answer =
            EventSlice { spokes: self.journal.spokes.clone(), ..self.store.events(question, self.index).unwrap() };
        PeerResponse { status: ShardStatus { index: self.index, ..ShardStatus::default() }.into(), body: answer }
    }

    fn entries(&mut self, kind: Kind) -> Vec<Entry> {
        self.spoke.snapshot().view.as_ref().unwrap().entries[kind].values().map(|entry| Entry::clone(entry)).collect()
    }
}

fn down() -> Builder {
    cluster("oak").with("Available=False")
}

/// The merged events of some sorts, fetched `limit` at a time.
fn paged(holders: &[&TestShard], changes: &[ChangeKind], order: Order, limit: usize) -> Vec<Event> {
    let filter = EventFilter { changes: changes.to_vec(), ..EventFilter::default() };
    let (mut question, mut events) = (EventQuery { filter, order, after: None, limit }, Vec::new());
    loop {
        let mut replies: Vec<_> = holders.iter().map(|holder| holder.reply(&question)).collect();
        let merged = merge_shards(&question, &mut replies);
        let DuplicatePlan { mut is_duplicate, probes } = DuplicatePlan::new(&merged.items, &replies);
        for holder in holders {
            for (position, probe) in probes.get(&holder.index).into_iter().flatten() {
                is_duplicate[*position] |= holder.store.has_duplicate(probe).unwrap();
            }
        }
        let first_records = merged.items.into_iter().zip(is_duplicate).filter(|(_, is_duplicate)| !is_duplicate);
        events.extend(first_records.map(|((_, record), _)| record.event));
        question.after = merged.horizon;
        if merged.horizon.is_none() {
            return events;
        }
    }
}

/// Each event of one sort, as its second and its `to`.
fn told(holders: &[&TestShard], change: ChangeKind) -> Vec<String> {
    let line = |event: Event| format!("{} {}", event.time.since(at(0)).as_secs(), event.to.unwrap_or_default());
    paged(holders, &[change], Order::Oldest, 100).into_iter().map(line).collect()
}

/// The seconds available, unavailable and unobserved of the one cluster, from second 0 to 1000.
fn seconds(holders: &[&TestShard]) -> [Value; 3] {
    let window = Interval(at(0), at(1000));
    let question = AvailabilityQuery { window, spoke: None, namespace: None, name: None, after: None, limit: 10 };
    let ledger =
        |holder: &&TestShard| -> AvailabilitySlice { holder.store.availability(&question, &BTreeMap::new()).unwrap() };
    let page = json!(merge_slices(&question, holders.iter().map(ledger)).items[0].1);
    ["available", "unavailable", "unobserved"].map(|state| page[format!("{state}Seconds")].clone())
}

#[test]
fn copies_show_each_flap_once_whatever_the_page_size_and_order() {
    let (mut a, mut b) = (TestShard::new(0), TestShard::new(1));
    for version in 0..10 {
        let object = if version % 2 == 0 { down() } else { cluster("oak") };
        a.put(object.clone(), version, 101 + version);
        // This copy is level at first, and later several flaps behind.
        b.put(object, version, 101 + version + version / 3);
    }
    let expected = paged(&[&a], &[], Order::Oldest, 100);
    assert_eq!(expected.len(), 21);
    for limit in [1, 2, 3, 7, 100] {
        assert_eq!(paged(&[&a, &b], &[], Order::Oldest, limit), expected);
        assert!(paged(&[&b, &a], &[], Order::Newest, limit).iter().rev().eq(&expected));
    }
}

#[test]
fn a_change_of_health_shows_once_whichever_watch_each_copy_hears_first() {
    let (mut a, mut b) = (TestShard::new(0), TestShard::new(1));
    for round in 0..3 {
        let second = 110 + 10 * round;
        let mut changes = [(pool(0, 2), second), (cluster("oak").with("Degraded=True"), second + 1)];
        for (lag, holder) in (0..).zip([&mut a, &mut b]) {
            changes.iter().for_each(|(object, version)| holder.put(object.clone(), *version, second + lag));
            changes.reverse();
            holder.put(pool(2, 2), second + 2, second + 2 + lag);
            holder.put(cluster("oak"), second + 3, second + 4 + lag);
        }
    }
    assert_eq!(told(&[&a, &b], ChangeKind::Health), told(&[&a], ChangeKind::Health));
}

#[test]
fn what_was_being_watched_when_a_process_ended_counts_up_to_that_end() {
    let directory = tempfile::tempdir().unwrap();
    let mut before = TestShard::on_disk(directory.path(), 1 << 20);
    before.list(&[cluster("oak")], 100);
    before.put(down(), 1, 101);
    before.store.write(&[journal::Write::Alive(at(106))]).unwrap();
    let after = TestShard::on_disk(directory.path(), 1 << 20);
    assert_eq!(seconds(&[&after]), [1.0, 5.0, 994.0]);
    assert_eq!(after.store.last_known(&SPOKE.into()).unwrap().unwrap().last_contact, Some(at(101)));
}

#[test]
fn what_one_copy_finds_by_a_list_is_no_news_and_no_gap_if_another_watched() {
    let (mut a, mut b) = (TestShard::new(0), TestShard::new(1));
    a.put(down(), 1, 105);
    a.prove(121);
    b.list(&[down()], 120);
    assert_eq!(told(&[&b], ChangeKind::Health), ["120 unavailable"]);
    assert_eq!(told(&[&a, &b], ChangeKind::Health), ["105 unavailable"]);
    assert_eq!([told(&[&b], ChangeKind::Gap).len(), told(&[&a, &b], ChangeKind::Gap).len()], [1, 0]);
}

#[test]
fn what_both_copies_find_by_a_list_shows_once_even_if_the_same_just_happened() {
    let mut holders = [TestShard::new(0), TestShard::new(1)];
    for (lag, holder) in (0..).zip(&mut holders) {
        holder.put(down(), 1, 101 + lag);
        holder.put(cluster("oak"), 2, 103 + lag);
        holder.list(&[down()], 110 + lag);
        holder.list(&[down()], 120 + lag);
    }
    let both = holders.each_ref();
    assert_eq!(told(&both, ChangeKind::Health), ["101 unavailable", "103 healthy", "110 unavailable"]);
    assert_eq!(told(&both, ChangeKind::Gap), [110, 120].map(|second| format!("{second} {}", at(second))));
}

#[test]
fn a_spoke_that_one_copy_lost_late_is_not_left_lost() {
    let (mut a, mut b) = (TestShard::new(0), TestShard::new(1));
    a.act(|spoke| spoke.expire(moment(130)));
    a.prove(131);
    b.act(|spoke| spoke.expire(moment(132)));
    b.prove(133);
    assert_eq!(told(&[&a, &b], ChangeKind::Spoke), ["100 live", "130 lost", "131 live", "132 lost", "133 live"]);
}

#[test]
fn a_reader_whose_shard_is_gone_is_not_sent_the_other_copy_of_its_last_events() {
    let (mut a, mut b) = (TestShard::new(0), TestShard::new(1));
    a.put(down(), 1, 101);
    b.put(down(), 1, 102);
    b.put(cluster("oak"), 2, 103);
    let after = paged(&[&a], &[], Order::Newest, 100)[0].id.parse().ok();
    let question = EventQuery { filter: EventFilter::default(), order: Order::Oldest, after, limit: 100 };
    let rest = merge_shards(&question, &mut [b.reply(&question)]).items;
    assert_eq!(rest.iter().map(|(_, each)| each.event.time).collect::<Vec<_>>(), [at(103); 2]);
}

#[test]
fn observed_time_ends_at_the_last_proof_and_copies_are_united() {
    let (mut a, mut b) = (TestShard::new(0), TestShard::new(1));
    a.put(down(), 1, 110);
    a.prove(120);
    a.act(|spoke| spoke.expire(moment(150)));
    assert_eq!(seconds(&[&a]), [10.0, 10.0, 980.0]);

    b.put(down(), 1, 111);
    b.put(cluster("oak"), 2, 125);
    b.prove(129);
    b.act(|spoke| spoke.release(moment(140)));
    b.prove(141);
    assert_eq!(seconds(&[&a, &b]), [14.0, 15.0, 971.0]);
}

#[test]
fn provisioning_and_deleting_are_unobserved() {
    let mut holder = TestShard::with(0, Store::in_memory(1 << 20, false, at(0)).unwrap());
    holder.list(&[new_cluster("oak").with("Available=False")], 100);
    holder.put(cluster("oak"), 1, 105);
    holder.put(cluster("oak").deleted(), 2, 112);
    holder.prove(120);
    assert_eq!(seconds(&[&holder]), [7.0, 0.0, 993.0]);
}

#[test]
fn an_overflow_is_one_gap_and_the_view_is_then_taken_afresh() {
    let mut holder = TestShard::new(0);
    holder.act(|spoke| {
        for version in 0..21 {
            let object = if version % 2 == 0 { down() } else { cluster("oak") };
            spoke.apply(vec![Update::Put(object.build())], &version.to_string(), moment(101 + version));
        }
    });
    assert_eq!(told(&[&holder], ChangeKind::Health).len(), 8);
    assert_eq!(told(&[&holder], ChangeKind::Gap), ["109 "]);
    holder.prove(125);
    holder.prove(135);
    assert_eq!(seconds(&[&holder]), [4.0, 14.0, 982.0]);
}

#[test]
fn a_restored_spoke_has_the_same_objects_and_verdicts() {
    let directory = tempfile::tempdir().unwrap();
    let mut before = TestShard::on_disk(directory.path(), 1 << 20);
    // Only memory says that this cluster has served, and that its pool lost a node.
    before.list(&[new_cluster("oak").with("Available=True"), pool(2, 2)], 100);
    before.put(new_cluster("oak").with("Available=False"), 1, 101);
    before.put(pool(1, 2), 2, 102);

    let mut after = TestShard::on_disk(directory.path(), 1 << 20);
    let last_known = after.store.last_known(&SPOKE.into()).unwrap().unwrap();
    after.spoke.restore(last_known, moment(500));
    for (kind, health) in [(Kind::HostedCluster, Health::Unavailable), (Kind::NodePool, Health::Degraded)] {
        let (was, is) = (before.entries(kind).remove(0), after.entries(kind).remove(0));
        assert_eq!(is.verdict.health, health);
        assert_eq!((is.object, is.verdict, is.id), (was.object, was.verdict, was.id));
    }
}

#[test]
fn an_empty_spoke_is_remembered_and_one_that_was_let_go_is_not() {
    let directory = tempfile::tempdir().unwrap();
    let mut holder = TestShard::on_disk(directory.path(), 1 << 20);
    holder.list(&[], 100);
    assert!(holder.store.last_known(&SPOKE.into()).unwrap().is_some());
    holder.put(cluster("oak"), 1, 101);
    holder.act(|spoke| spoke.release(moment(102)));
    assert!(holder.store.last_known(&SPOKE.into()).unwrap().is_none());
}

#[test]
fn retention_forgets_good_time_with_the_outages_around_it() {
    let mut holder = TestShard::new(0);
    holder.put(down(), 1, 101);
    holder.put(cluster("oak"), 2, 105);
    holder.prove(125);
    holder.store.expire(at(120), Some(vec![SPOKE.into()]));
    while holder.store.upkeep().unwrap() {}
    assert!(told(&[&holder], ChangeKind::Health).is_empty());
    assert_eq!(holder.store.extent().unwrap().pruned.time(), at(105));
    assert_eq!(seconds(&[&holder]), [5.0, 0.0, 995.0]);
}

#[test]
fn a_file_stays_within_its_size_and_keeps_the_newest() {
    let (directory, cap) = (tempfile::tempdir().unwrap(), 128 << 10);
    let mut holder = TestShard::on_disk(directory.path(), cap);
    holder.list(&[cluster("oak")], 100);
    for version in 0..800 {
        holder.put(if version % 2 == 0 { down() } else { cluster("oak") }, version, 101 + version);
    }
    let kept = told(&[&holder], ChangeKind::Health);
    assert!((20..400).contains(&kept.len()) && kept.ends_with(&["900 healthy".into()]), "{kept:?}");
    assert_ne!(seconds(&[&holder])[1], 0.0);
    drop(holder);
    assert!(directory.path().join("history.db").metadata().unwrap().len() <= cap);
}

#[test]
fn marks_are_the_same_in_every_release() {
    let event = Event { to: Some("live".into()), ..Event::new(ChangeKind::Spoke, at(0), Some(SPOKE.into())) };
    assert_eq!(event::Fingerprint::new(&event, "", Some("7"), None).identity, 4_999_349_969_973_502_953);
}
