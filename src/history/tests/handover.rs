//! With a database, a shard takes a spoke on with the last known objects of whichever shard watched it last.

use super::*;

fn take_on(storage: &Storage, index: Index, second: u64) -> TestShard {
    let mut shard = TestShard::start(storage, index);
    shard.spoke.restore(
        shard.store.last_known(&SPOKE.into()).unwrap(),
        moment(second),
    );
    shard
}

/// All events but those of conditions, as the second, the sort and `to`.
fn fleet_events(shard: &TestShard) -> Vec<String> {
    let query = EventQuery {
        limit: 2,
        ..fixtures::all_events()
    };
    let events = merged(&[shard], query, true).into_iter();
    let line = |event: Event| {
        let to = event
            .to
            .filter(|_| event.change != ChangeKind::Gap)
            .unwrap_or_default();
        format!(
            "{} {} {to}",
            event.time.since(at(0)).as_secs(),
            event.change
        )
        .trim()
        .to_owned()
    };
    events
        .filter(|event| event.change != ChangeKind::Condition)
        .map(line)
        .collect()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn what_changed_while_no_shard_watched_is_a_gap_and_its_events() {
    let storage = Storage::postgres();
    let mut departed = TestShard::new(&storage, 3);
    departed.contact(102);
    departed.alive(105);
    let mut next = take_on(&storage, 0, 110);
    next.list(&[down()], 120);
    assert_eq!(
        fleet_events(&next),
        [
            "100 spoke live",
            "120 gap",
            "120 health unavailable",
            "120 spoke live"
        ]
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_spoke_that_changes_hands_while_it_is_watched_adds_no_event() {
    let storage = Storage::postgres();
    let mut first = TestShard::new(&storage, 0);
    let mut next = take_on(&storage, 1, 101);
    // The list is a moment ahead of the other copy's watch.
    next.list(&[down()], 102);
    first.put(down(), 1, 103);
    first.alive(104);
    assert_eq!(
        fleet_events(&next),
        ["100 spoke live", "103 health unavailable"]
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_last_record_of_a_killed_shard_hides_no_later_event() {
    let storage = Storage::postgres();
    let [mut killed, mut survivor] = [0, 1].map(|index| TestShard::new(&storage, index));
    killed.put(down(), 1, 101);
    survivor.put(down(), 1, 102);
    survivor.put(cluster("oak"), 2, 103);
    let mut next = take_on(&storage, 2, 104);
    next.list(&[cluster("oak")], 105);
    next.put(down(), 3, 106);
    survivor.put(down(), 3, 107);
    let expected = [
        "100 spoke live",
        "101 health unavailable",
        "103 health healthy",
        "106 health unavailable",
    ];
    assert_eq!(fleet_events(&next), expected);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn what_a_first_list_finds_is_shown_if_the_other_copys_watch_had_gone_silent() {
    let storage = Storage::postgres();
    let mut silent = TestShard::new(&storage, 0);
    let mut next = take_on(&storage, 1, 104);
    next.list(&[down()], 105);
    silent.alive(110);
    let expected = ["100 spoke live", "105 health unavailable"];
    assert_eq!(fleet_events(&next), expected);
    take_on(&storage, 0, 111);
    assert_eq!(fleet_events(&next), expected);
}
