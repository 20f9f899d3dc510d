use std::{
    fs,
    os::unix::fs::FileExt,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use super::*;
use crate::{
    history::{
        IntervalQuery,
        fixtures::{SPOKE, all_events, events, view, view_of},
        heartbeat::Heartbeat,
        journal::Write,
    },
    model::{Interval, Kind},
    testing::at,
};

const LARGE: u64 = 1 << 30;

fn open(directory: &Path, max_bytes: u64) -> Store {
    Store::open(
        &directory.join("history.db"),
        max_bytes,
        at(0),
        &Heartbeat::default(),
    )
    .unwrap()
}

fn rows(store: &Store, table: &str) -> u64 {
    store
        .number(&format!("SELECT count(*) FROM {table}"))
        .unwrap()
}

/// Runs the upkeep to its end, and returns the most rows that one step deleted from `table`.
fn largest_step(store: &mut Store, table: &str) -> u64 {
    let mut before = rows(store, table);
    let mut largest = 0;
    while store.upkeep().unwrap() {
        let after = rows(store, table);
        largest = largest.max(std::mem::replace(&mut before, after) - after);
    }
    largest
}

/// Lists 100 clusters once a second, up and down by turns, which leaves an interval for each and one observed interval.
fn lists(seconds: std::ops::Range<u64>) -> Vec<Write> {
    let views = [
        view(0..100),
        view_of(0..100, |cluster| cluster.with("Available=False")),
    ];
    let list = |second: u64| {
        let observed = Write::Observed(SPOKE.into(), Interval(at(second), at(second + 1)));
        [
            Write::View(SPOKE.into(), at(second), views[second as usize % 2].clone()),
            observed,
        ]
    };
    seconds.flat_map(list).collect()
}

#[test]
fn the_stepwise_check_passes_a_sound_file_and_finds_damage_in_every_table_and_index() {
    let directory = tempfile::tempdir().unwrap();
    let mut store = open(directory.path(), LARGE);
    store.write(&events(0..9000, 10)).unwrap();
    store.write(&lists(0..25)).unwrap();
    // The second to last leaf of each b-tree, which for the large ones is beyond the first step.
    let pages = "SELECT name, pgoffset FROM (SELECT *, row_number() OVER (PARTITION BY name ORDER BY path DESC) AS n,
        count(*) OVER (PARTITION BY name) AS leaves FROM dbstat WHERE pagetype = 'leaf')
        WHERE n = min(2, leaves) AND name NOT IN ('sqlite_schema', 'extent')";
    store
        .db
        .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
        .unwrap();
    let pages: Vec<(String, u32)> = store
        .db
        .prepare(pages)
        .unwrap()
        .query_map([], |row| row.try_into())
        .unwrap()
        .map(Result::unwrap)
        .collect();
    drop(store);
    assert_eq!(pages.len(), 15);

    let path = directory.path().join("history.db");
    let check = || {
        let mut store = Store {
            check: Some(IntegrityCheck::default()),
            ..Store::read_only(&path)?
        };
        std::iter::from_fn(|| {
            store
                .check_step()
                .map(|more| more.then_some(()))
                .transpose()
        })
        .try_fold(0, |steps, step| step.map(|()| steps + 1))
    };
    // Five steps for the events and for each of their indexes, two for the intervals, and eleven more.
    assert_eq!(check().unwrap(), 33);
    let sound = fs::read(&path).unwrap();
    for (name, offset) in pages {
        fs::write(&path, &sound).unwrap();
        fs::File::options()
            .write(true)
            .open(&path)
            .unwrap()
            .write_all_at(&[0xa5; 4096], offset.into())
            .unwrap();
        assert!(check().is_err_and(|error| is_permanent(&error)), "{name}");
    }
}

#[test]
fn the_work_of_one_step_does_not_grow_with_the_file() {
    let most_instructions = |scale: u64| {
        let directory = tempfile::tempdir().unwrap();
        let mut store = open(directory.path(), LARGE);
        store.write(&events(0..scale * 5000, 0)).unwrap();
        store.write(&lists(0..scale * 50)).unwrap();
        let count = Arc::new(AtomicU64::new(0));
        let counter = count.clone();
        store
            .db
            .progress_handler(
                100,
                Some(move || counter.fetch_add(100, Relaxed) == u64::MAX),
            )
            .unwrap();
        store.check = Some(IntegrityCheck::default());
        store.expire(at(1_000_000), at(1_000_000), None);
        std::iter::from_fn(|| store.upkeep().unwrap().then(|| count.swap(0, Relaxed)))
            .max()
            .unwrap()
    };
    let small = most_instructions(1);
    let large = most_instructions(5);
    assert!(large < small + small / 10, "{small}, then {large}");
}

#[test]
fn a_smaller_size_is_reached_in_steps_and_holds_up_no_write() {
    let directory = tempfile::tempdir().unwrap();
    open(directory.path(), LARGE)
        .write(&events(0..25_000, 100))
        .unwrap();
    let mut store = open(directory.path(), 1 << 20);
    store.write(&events(25_000..25_100, 100)).unwrap();
    assert!(rows(&store, "events") >= 25_100 - u64::from(STEP_ROWS));

    assert_eq!(largest_step(&mut store, "events"), u64::from(STEP_ROWS));
    let kept = store.events(&all_events(), 0).unwrap();
    assert_eq!(kept.records.last().unwrap().event.time, at(25_099));
    assert_eq!(
        kept.extent.pruned.time(),
        at(25_099 - kept.records.len() as u64)
    );
    drop(store);
    assert!(
        (700 << 10..1 << 20).contains(
            &directory
                .path()
                .join("history.db")
                .metadata()
                .unwrap()
                .len()
        )
    );
}

#[test]
fn pruning_keeps_up_with_writes_that_leave_no_time_for_upkeep() {
    let directory = tempfile::tempdir().unwrap();
    for mut store in [
        open(directory.path(), 1 << 20),
        Store::in_memory(1 << 20, true, at(0)).unwrap(),
    ] {
        for round in 0..18 {
            store
                .write(&events(round * 1000..(round + 1) * 1000, 300))
                .unwrap();
            store.write(&lists(round * 10..(round + 1) * 10)).unwrap();
            assert!(
                store.size().unwrap() <= (1 << 20) + 100 * 400,
                "round {round}"
            );
        }
        // Events go first, but for the newest few. Pages come free only when they are mostly empty, so up to half of the
        // intervals may go at once.
        let kept = ["events", "intervals"].map(|table| rows(&store, table));
        assert!(
            (100..400).contains(&kept[0]) && (4000..16_000).contains(&kept[1]),
            "{kept:?}"
        );
    }
}

#[test]
fn pruning_pauses_while_a_reader_keeps_a_large_write_ahead_log() {
    let directory = tempfile::tempdir().unwrap();
    let mut store = open(directory.path(), LARGE);
    let reader = Store::read_only(&directory.path().join("history.db")).unwrap();
    reader
        .db
        .execute_batch("BEGIN; SELECT * FROM extent")
        .unwrap();
    store.write(&events(0..100, 100_000)).unwrap();
    store.expire(at(50), at(50), None);
    assert_eq!(largest_step(&mut store, "events"), 0);
    drop(reader);
    assert_eq!(largest_step(&mut store, "events"), 50);
}

#[test]
fn a_size_too_small_for_the_last_known_objects_deletes_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let mut store = open(directory.path(), LARGE);
    store.write(&events(0..500, 10)).unwrap();
    store
        .write(&[Write::View(SPOKE.into(), at(0), view(0..1000))])
        .unwrap();
    let mut store = open(directory.path(), 400 << 10);
    let memory = Store::in_memory(LARGE, false, at(0)).unwrap();
    let outcomes = [
        store.write(&events(500..900, 10)),
        store.upkeep().map(drop),
        store.catch_up(&memory, at(1), &[]),
    ];
    for outcome in outcomes {
        assert!(outcome.is_err_and(
            |error| error.to_string().contains("--state-size") && !is_permanent(&error)
        ));
    }
    assert_eq!(
        [rows(&store, "events"), rows(&store, "objects")],
        [500, 1000]
    );

    store
        .catch_up(&memory, at(1), &[(SPOKE.into(), view(0..10))])
        .unwrap();
    assert_eq!(rows(&store, "objects"), 10);
}

#[test]
fn a_start_writes_only_the_last_known_objects_that_differ() {
    let directory = tempfile::tempdir().unwrap();
    let mut store = open(directory.path(), LARGE);
    store.sync_objects(&SPOKE.into(), &view(0..100)).unwrap();
    store
        .run("UPDATE objects SET state = '{}' WHERE name = 'c50'", [])
        .unwrap();
    store = open(directory.path(), LARGE);
    let before = store.db.total_changes();
    store.sync_objects(&SPOKE.into(), &view(2..103)).unwrap();
    assert_eq!(store.db.total_changes() - before, 2 + 1 + 3);
    assert_eq!(
        store
            .last_known(&SPOKE.into())
            .unwrap()
            .unwrap()
            .objects
            .len(),
        101
    );
}

#[test]
fn retention_deletes_in_steps_and_forgets_a_spoke_only_once_it_is_known_not_to_be_held() {
    let directory = tempfile::tempdir().unwrap();
    let mut store = open(directory.path(), LARGE);
    store.write(&events(0..5000, 10)).unwrap();
    store.expire(at(4500), at(4500), None);
    assert_eq!(
        (largest_step(&mut store, "events"), rows(&store, "events")),
        (STEP_ROWS.into(), 500)
    );

    store.write(&lists(5000..5050)).unwrap();
    let left = |store: &Store| {
        [
            "sights",
            "intervals",
            "names",
            "documents",
            "objects",
            "listed",
        ]
        .map(|table| rows(store, table))
    };
    store.expire(at(6000), at(6000), None);
    assert!((1..=STEP_ROWS.into()).contains(&largest_step(&mut store, "intervals")));
    assert_eq!(left(&store), [0, 100, 100, 102, 100, 1]);
    for (held, expected) in [
        (vec![SPOKE.into()], [0, 100, 100, 102, 100, 1]),
        (vec![], [0, 0, 0, 102, 0, 0]),
    ] {
        store.expire(at(6000), at(6000), Some(held));
        while store.upkeep().unwrap() {}
        assert_eq!(left(&store), expected);
    }
    store.expire(at(6001), at(6001), None);
    while store.upkeep().unwrap() {}
    assert_eq!(left(&store), [0; 6]);
}

#[test]
fn intervals_outlive_events_and_keep_the_labels_that_they_refer_to() {
    let mut store = Store::in_memory(LARGE, false, at(0)).unwrap();
    for (second, customer) in [(10, "gone"), (20, "spanning"), (40, "current")] {
        let view = view_of(0..1, |cluster| {
            cluster.set("/metadata/labels/customer", customer)
        });
        store
            .write(&[
                Write::View(SPOKE.into(), at(second), view),
                Write::Observed(SPOKE.into(), Interval(at(10), at(50))),
            ])
            .unwrap();
    }
    store.write(&events(0..50, 1)).unwrap();
    store.expire(at(45), at(30), None);
    while store.upkeep().unwrap() {}
    let kind = Kind::HostedCluster;
    let range = Interval(at(0), at(50));
    let query = IntervalQuery {
        kind,
        range,
        filter: Default::default(),
        with_attributes: true,
        after: None,
        limit: 9,
    };
    let slice = store.intervals(&query, &Default::default()).unwrap();
    let customers: Vec<_> = slice.objects[0]
        .1
        .iter()
        .map(|it| it.identity.labels[&"customer".into()].as_str())
        .collect();
    assert_eq!(
        (customers, slice.begins),
        (vec!["spanning", "current"], Some(at(30)))
    );
    assert_eq!(
        ["events", "documents"].map(|table| rows(&store, table)),
        [5, 4]
    );
}

#[test]
fn the_intervals_of_a_spoke_that_left_while_no_process_ran_end_when_it_was_last_observed() {
    let directory = tempfile::tempdir().unwrap();
    let mut store = open(directory.path(), LARGE);
    store.write(&lists(10..11)).unwrap();
    for (alive, held, current) in [
        (1000, vec![SPOKE.into()], 100),
        (20, vec![], 100),
        (1000, vec![], 0),
    ] {
        store.write(&[Write::Alive(at(alive))]).unwrap();
        store.expire(at(0), at(0), Some(held));
        while store.upkeep().unwrap() {}
        assert_eq!(rows(&store, "intervals WHERE finish IS NULL"), current);
    }
    assert_eq!(
        rows(
            &store,
            &format!("intervals WHERE finish = {}", at(11).millis() + 1)
        ),
        100
    );
}

#[test]
fn a_start_adds_no_interval_for_what_has_not_changed() {
    let directory = tempfile::tempdir().unwrap();
    open(directory.path(), LARGE)
        .write(&[Write::View(SPOKE.into(), at(1), view(0..10))])
        .unwrap();
    let mut store = open(directory.path(), LARGE);
    store
        .write(&[Write::View(SPOKE.into(), at(2), view(1..11))])
        .unwrap();
    assert_eq!(
        [
            rows(&store, "intervals"),
            rows(&store, "intervals WHERE finish IS NULL")
        ],
        [11, 10]
    );
}

#[test]
fn a_cancelled_read_is_interrupted_and_the_next_one_is_not() {
    let mut store = Store::in_memory(LARGE, false, at(0)).unwrap();
    store.write(&events(0..1000, 10)).unwrap();
    let cancel = CancellationToken::new();
    cancel.cancel();
    assert!(
        store
            .interruptible(&cancel, |store| store.events(&all_events(), 0))
            .is_err()
    );
    assert_eq!(store.events(&all_events(), 0).unwrap().records.len(), 1000);
}
