//! Two copies of a spoke make one list of events.

use super::*;

on_both_stores!(
    a_record_that_is_written_late_gives_way_to_the_one_that_streams_have_sent,
    a_timer_that_a_frozen_copy_fires_late_adds_no_event,
    a_gap_is_not_the_duplicate_of_a_shorter_one,
    copies_show_each_flap_once_whatever_the_page_size_and_order,
    a_change_of_health_shows_once_whichever_watch_each_copy_receives_first,
    a_relist_adds_no_event_and_no_gap_if_another_copy_watched_through_it,
    a_copy_that_lists_while_it_is_behind_adds_no_event,
    a_list_is_shown_if_the_other_copy_missed_the_change_before_it,
    what_both_copies_find_by_a_list_shows_once_even_if_the_same_just_happened,
    a_spoke_that_one_copy_lost_late_is_not_left_lost,
    a_reader_whose_shard_is_gone_is_not_sent_the_other_copy_of_its_last_events,
);

fn copies_show_each_flap_once_whatever_the_page_size_and_order(storage: &Storage) {
    let mut a = TestShard::new(storage, 0);
    let mut b = TestShard::new(storage, 1);
    for version in 0..10 {
        let object = if version % 2 == 0 {
            down()
        } else {
            cluster("oak")
        };
        a.put(object.clone(), version, 101 + version);
        // This copy keeps up at first, and is later several flaps behind.
        b.put(object, version, 101 + version + version / 3);
    }
    let expected = paged(&[&a], &[], Order::Oldest, 100);
    assert_eq!(expected.len(), 21);
    for limit in [1, 2, 3, 7, 100] {
        assert_eq!(paged(&[&a, &b], &[], Order::Oldest, limit), expected);
        assert!(
            paged(&[&b, &a], &[], Order::Newest, limit)
                .iter()
                .rev()
                .eq(&expected)
        );
    }
}

fn a_change_of_health_shows_once_whichever_watch_each_copy_receives_first(storage: &Storage) {
    let mut a = TestShard::new(storage, 0);
    let mut b = TestShard::new(storage, 1);
    for round in 0..3 {
        let second = 110 + 10 * round;
        let mut changes = [
            (pool(0, 2), second),
            (cluster("oak").with("Degraded=True"), second + 1),
        ];
        for (lag, shard) in (0..).zip([&mut a, &mut b]) {
            for (object, version) in &changes {
                shard.put(object.clone(), *version, second + lag);
            }
            changes.reverse();
            shard.put(pool(2, 2), second + 2, second + 2 + lag);
            shard.put(cluster("oak"), second + 3, second + 4 + lag);
        }
    }
    assert_eq!(
        summary(&[&a, &b], ChangeKind::Health),
        summary(&[&a], ChangeKind::Health)
    );
}

fn a_relist_adds_no_event_and_no_gap_if_another_copy_watched_through_it(storage: &Storage) {
    let mut a = TestShard::new(storage, 0);
    let mut b = TestShard::new(storage, 1);
    a.put(down(), 1, 105);
    a.contact(121);
    b.list(&[down()], 120);
    assert_eq!(summary(&[&b], ChangeKind::Health), ["120 unavailable"]);
    assert_eq!(summary(&[&a, &b], ChangeKind::Health), ["105 unavailable"]);
    assert_eq!(
        [
            summary(&[&b], ChangeKind::Gap).len(),
            summary(&[&a, &b], ChangeKind::Gap).len()
        ],
        [1, 0]
    );
}

fn a_copy_that_lists_while_it_is_behind_adds_no_event(storage: &Storage) {
    let mut behind = TestShard::new(storage, 0);
    // It begins after the other's last contact, so it did not watch throughout the gap.
    let mut steady = TestShard::start(storage, 1);
    steady.list(&[cluster("oak"), pool(2, 2)], 101);
    let state = |version: u64| {
        if version.is_multiple_of(2) {
            down()
        } else {
            cluster("oak")
        }
    };
    for version in 0..9 {
        steady.put(state(version), version, 102 + version);
    }
    for version in 0..8 {
        behind.put(state(version), version, 115 + version);
    }
    behind.list(&[down(), pool(2, 2)], 130);
    steady.contact(131);
    for change in [ChangeKind::Condition, ChangeKind::Health] {
        assert_eq!(
            summary(&[&behind, &steady], change),
            summary(&[&steady], change)
        );
    }
}

fn a_list_is_shown_if_the_other_copy_missed_the_change_before_it(storage: &Storage) {
    let [mut a, mut b] = [0, 1].map(|index| TestShard::new(storage, index));
    a.put(down(), 1, 101);
    b.put(down(), 1, 102);
    b.put(cluster("oak"), 2, 103);
    a.list(&[down(), pool(2, 2)], 110);
    b.list(&[down(), pool(2, 2)], 120);
    a.contact(121);
    assert_eq!(
        summary(&[&a, &b], ChangeKind::Health),
        ["101 unavailable", "103 healthy", "120 unavailable"]
    );
}

fn what_both_copies_find_by_a_list_shows_once_even_if_the_same_just_happened(storage: &Storage) {
    let mut shards = [TestShard::new(storage, 0), TestShard::new(storage, 1)];
    for (lag, shard) in (0..).zip(&mut shards) {
        shard.put(down(), 1, 101 + lag);
        shard.put(cluster("oak"), 2, 103 + lag);
        shard.list(&[down()], 110 + lag);
        shard.list(&[down()], 120 + lag);
    }
    let both = shards.each_ref();
    assert_eq!(
        summary(&both, ChangeKind::Health),
        ["101 unavailable", "103 healthy", "110 unavailable"]
    );
    assert_eq!(
        summary(&both, ChangeKind::Gap),
        [110, 120].map(|second| format!("{second} {}", at(second)))
    );
}

fn a_spoke_that_one_copy_lost_late_is_not_left_lost(storage: &Storage) {
    let mut a = TestShard::new(storage, 0);
    let mut b = TestShard::new(storage, 1);
    a.act(|spoke| spoke.expire(moment(130)));
    a.contact(131);
    b.act(|spoke| spoke.expire(moment(132)));
    b.contact(133);
    assert_eq!(
        summary(&[&a, &b], ChangeKind::Spoke),
        ["100 live", "130 lost", "131 live", "132 lost", "133 live"]
    );
}

fn a_reader_whose_shard_is_gone_is_not_sent_the_other_copy_of_its_last_events(storage: &Storage) {
    let mut a = TestShard::new(storage, 0);
    let mut b = TestShard::new(storage, 1);
    a.put(down(), 1, 101);
    b.put(down(), 1, 102);
    b.put(cluster("oak"), 2, 103);
    let after = paged(&[&a], &[], Order::Newest, 100)[0].id.parse().ok();
    let query = EventQuery {
        filter: EventFilter::default(),
        also: None,
        order: Order::Oldest,
        after,
        limit: 100,
    };
    let rest = merge_events(&query, &mut [b.reply(&query, vec![1])]).items;
    assert_eq!(
        rest.iter()
            .map(|(_, each)| each.event.time)
            .collect::<Vec<_>>(),
        [at(103); 2]
    );
}

fn record(event: Event, version: Option<&str>, earliest: u64) -> Vec<journal::Write> {
    let fingerprint = Fingerprint::new(&event, "", version, Some(at(earliest)));
    let record = EventRecord::new(Serial::at(event.time).next(), fingerprint, event);
    vec![journal::Write::Event(record.into())]
}

fn health(second: u64, to: &str) -> Event {
    Event {
        kind: Some(Kind::HostedCluster),
        to: Some(to.into()),
        relisted: Some(false),
        ..Event::new(ChangeKind::Health, at(second), Some(SPOKE.into()))
    }
}

fn a_record_that_is_written_late_gives_way_to_the_one_that_streams_have_sent(storage: &Storage) {
    let [mut cut_off, mut other] = [0, 1].map(|index| TestShard::start(storage, index));
    // The second twin is too much later to take the late record's place.
    for (version, second, twins_second) in [("1", 10, 11), ("2", 20, 100)] {
        other
            .store
            .write(record(health(twins_second, "degraded"), Some(version), 5));
        let writes = record(health(second, "degraded"), Some(version), 5);
        cut_off
            .store
            .buffer
            .add(writes, stores::offset(at(200)))
            .unwrap();
        cut_off.store.commit(at(200)).unwrap();
    }
    assert_eq!(
        summary(&[&cut_off, &other], ChangeKind::Health),
        ["11 degraded", "20 degraded"]
    );
}

fn a_timer_that_a_frozen_copy_fires_late_adds_no_event(storage: &Storage) {
    let [mut frozen, mut other] = [0, 1].map(|index| TestShard::start(storage, index));
    for (shard, [expired, recovered]) in [(&mut other, [10, 15]), (&mut frozen, [30, 31])] {
        shard
            .store
            .write(record(health(expired, "degraded"), None, 5));
        shard
            .store
            .write(record(health(recovered, "healthy"), Some("7"), 5));
    }
    assert_eq!(
        summary(&[&frozen, &other], ChangeKind::Health),
        ["10 degraded", "15 healthy"]
    );
}

fn a_gap_is_not_the_duplicate_of_a_shorter_one(storage: &Storage) {
    let mut shards = [0, 1, 2].map(|index| TestShard::start(storage, index));
    for (shard, (from, to)) in shards.iter_mut().zip([(90, 100), (10, 101), (20, 102)]) {
        let gap = Event::new(ChangeKind::Gap, at(to), Some(SPOKE.into()));
        shard.store.write(record(
            gap.spanning(Some(at(from)), Some(at(to)), "lost"),
            None,
            from,
        ));
    }
    assert_eq!(
        summary(&shards.each_ref(), ChangeKind::Gap),
        [100, 101].map(|second| format!("{second} {}", at(second)))
    );
}

#[test]
fn fingerprints_are_the_same_in_every_release() {
    let event = Event {
        to: Some("live".into()),
        ..Event::new(ChangeKind::Spoke, at(0), Some(SPOKE.into()))
    };
    assert_eq!(
        event::Fingerprint::new(&event, "", Some("7"), None).identity,
        4_999_349_969_973_502_953
    );
}
