//! What the retention deletes, and what it waits for.

use super::*;
use crate::{
    history::fixtures::{SPOKE, events, view_of},
    model::{Interval, Kind},
};

const DAY: u64 = 86_400;

fn list(shard: &mut TestRecorder, day: u64, customer: &str) {
    let view = view_of(0..1, |cluster| {
        cluster.set("/metadata/labels/customer", customer)
    });
    let observing = Write::Observing(SPOKE.into(), Interval(at(0), at(day * DAY)));
    shard.write(vec![
        Write::View(SPOKE.into(), at(day * DAY), view),
        observing,
        Write::Alive(at(day * DAY)),
    ]);
}

fn query(range: Interval) -> IntervalQuery {
    IntervalQuery {
        kind: Kind::HostedCluster,
        range,
        filter: Default::default(),
        with_attributes: true,
        after: None,
        limit: 9,
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn what_is_still_needed_stays_and_a_departed_shard_leaves_nothing() {
    let database = TestDatabase::start();
    let mut staying = database.recorder(0, at(0));
    let mut departed = database.recorder(1, at(0));
    list(&mut departed, 1, "gone");
    departed.run(departed.recorder.release(&departed.connection));
    for (day, customer) in [(1, "gone"), (2, "spanning"), (20, "current")] {
        list(&mut staying, day, customer);
    }
    staying.write(events(0..12_000, 1));
    staying.expire(at(11_000), at(10 * DAY));

    let slice = staying
        .intervals(&query(Interval(at(0), at(30 * DAY))), true)
        .pop()
        .unwrap();
    let customers: Vec<_> = slice.objects[0]
        .1
        .iter()
        .map(|it| it.identity.labels[&"customer".into()].as_str())
        .collect();
    assert_eq!(
        (customers, slice.begins),
        (vec!["spanning", "current"], Some(at(10 * DAY)))
    );
    let rows = |table| database.sql(&format!("SELECT count(*), max(recorder) FROM {table}"));
    let tables = [
        "events",
        "intervals",
        "documents",
        "names",
        "objects",
        "observed",
    ];
    assert_eq!(
        tables.map(rows),
        ["1000|0", "2|0", "4|0", "1|0", "1|0", "1|0"]
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_shard_that_is_pruning_makes_others_give_way_and_holds_up_no_write() {
    let database = TestDatabase::start();
    let mut shard = database.recorder(0, at(0));
    let pruning = database.connect();
    shard.write(events(0..10, 1));
    let step = format!(
        "BEGIN; SELECT pg_advisory_xact_lock({}); DELETE FROM events; UPDATE fleetwatch SET pruned = 1",
        migrate::lock_key(1)
    );
    shard.run(pruning.script(&step));
    assert!(!shard.run(prune::prune(&shard.connection, at(99), at(99))));
    shard.write(events(10..20, 1));
    assert_eq!(database.sql("SELECT count(*) FROM events"), "20");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_objects_of_a_spoke_that_has_left_the_fleet_end_when_it_was_last_observed() {
    let database = TestDatabase::start();
    let mut shard = database.recorder(3, at(0));
    list(&mut shard, 1, "acme");
    let objects = |fleet: &[&str]| {
        let rows = shard.run(
            shard
                .connection
                .intervals(&query(Interval(at(2 * DAY), at(3 * DAY))), None),
        );
        let slices = rows
            .into_slices(Some(&fleet.iter().map(|&it| it.into()).collect()))
            .unwrap();
        slices
            .values()
            .map(|slice| slice.objects.len())
            .sum::<usize>()
    };
    assert_eq!([objects(&[SPOKE]), objects(&["other"])], [1, 0]);
}
