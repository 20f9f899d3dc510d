use std::{
    fs,
    ops::Range,
    os::unix::fs::FileExt,
    path::Path,
    sync::{
        Arc, Barrier,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    task::Poll,
    time::Duration,
};

use futures::{FutureExt, future::join_all};
use tokio_util::sync::CancellationToken;

use super::{
    check::IntegrityCheck,
    connection::{Connection, is_permanent},
    database::Database,
    *,
};
use crate::{
    history::{
        buffer::Buffer,
        fixtures::{SPOKE, all_events, events, view, view_of},
        journal::{Journal, Write},
        tests::stores::offset,
    },
    limits,
    model::{Interval, Kind},
    testing::at,
};

const LARGE: u64 = 1 << 30;

/// A database behind a buffer, with no thread between.
struct Direct {
    database: Database,
    buffer: Buffer,
    spokes: std::collections::BTreeMap<SpokeName, Time>,
}

impl Direct {
    fn new(mut database: Database, keeps_objects: bool) -> Self {
        let Claim::TookOver(takeover) = database.claim().unwrap() else {
            panic!("a new process must take over")
        };
        let mut buffer = Buffer::new(keeps_objects);
        buffer.start_from(takeover.planner);
        Self {
            database,
            buffer,
            spokes: takeover.spokes,
        }
    }

    fn open(directory: &Path, max_bytes: u64) -> Self {
        Self::new(open(directory, max_bytes), true)
    }

    fn in_memory(max_bytes: u64) -> Self {
        Self::new(Database::in_memory(max_bytes, true, at(0)).unwrap(), false)
    }

    fn write(&mut self, writes: Vec<Write>) {
        self.buffer.add(writes, offset(at(0))).unwrap();
        self.database
            .commit(&self.buffer.next_commit(at(0)).unwrap().unwrap())
            .unwrap();
        self.buffer.acknowledge();
    }

    fn rows(&self, table: &str) -> u64 {
        self.database
            .db
            .number(&format!("SELECT count(*) FROM {table}"))
            .unwrap()
    }

    fn expire(&mut self, events: u64, intervals: u64) {
        self.database.expire(Cutoffs {
            events: at(events),
            intervals: at(intervals),
        });
    }

    /// Runs the upkeep to its end, and returns the most rows that one step deleted from `table`.
    fn largest_step(&mut self, table: &str) -> u64 {
        let mut before = self.rows(table);
        let mut largest = 0;
        while self.database.upkeep().unwrap() {
            let after = self.rows(table);
            largest = largest.max(std::mem::replace(&mut before, after) - after);
        }
        largest
    }
}

fn open(directory: &Path, max_bytes: u64) -> Database {
    Database::open(
        &directory.join("history.db"),
        max_bytes,
        at(0),
        &Heartbeat::default(),
    )
    .unwrap()
}

fn list(second: u64, clusters: Range<usize>) -> Vec<Write> {
    vec![Write::View(SPOKE.into(), at(second), view(clusters))]
}

/// Lists 100 clusters once a second, up and down by turns, which leaves an interval for each and one observed interval.
fn lists(seconds: Range<u64>) -> Vec<Write> {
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
    let mut store = Direct::open(directory.path(), LARGE);
    store.write(events(0..9000, 10));
    store.write(lists(0..25));
    // The second to last leaf of each b-tree, which for the large ones is beyond the first step.
    let pages = "SELECT name, pgoffset FROM (SELECT *, row_number() OVER (PARTITION BY name ORDER BY path DESC) AS n,
                 count(*) OVER (PARTITION BY name) AS leaves FROM dbstat WHERE pagetype = 'leaf')
                 WHERE n = min(2, leaves) AND name NOT IN ('sqlite_schema', 'extent')";
    let db = &store.database.db;
    db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    let pages: Vec<(String, u32)> = db.rows(pages, [], |row| row.try_into()).unwrap();
    drop(store);
    assert_eq!(pages.len(), 15);

    let path = directory.path().join("history.db");
    let check = || {
        let db = Connection::read_only(&path)?;
        let mut left = Some(IntegrityCheck::default());
        let mut steps = 0;
        while let Some(check) = left {
            left = check.step(&db)?;
            steps += 1;
        }
        anyhow::Ok(steps)
    };
    // Five steps for the events and for each of their indexes, two for the intervals, and ten more.
    assert_eq!(check().unwrap(), 32);
    let sound = fs::read(&path).unwrap();
    for (name, offset) in pages {
        fs::write(&path, &sound).unwrap();
        let file = fs::File::options().write(true).open(&path).unwrap();
        file.write_all_at(&[0xa5; 4096], offset.into()).unwrap();
        assert!(check().is_err_and(|error| is_permanent(&error)), "{name}");
    }
}

#[test]
fn the_work_of_one_step_does_not_grow_with_the_file() {
    let most_instructions = |scale: u64| {
        let directory = tempfile::tempdir().unwrap();
        let mut store = Direct::open(directory.path(), LARGE);
        store.write(events(0..scale * 5000, 0));
        store.write(lists(0..scale * 50));
        store.expire(1_000_000, 1_000_000);
        let count = Arc::new(AtomicU64::new(0));
        let counter = count.clone();
        let add = move || counter.fetch_add(100, Relaxed) == u64::MAX;
        let mut database = store.database;
        database.db.0.progress_handler(100, Some(add)).unwrap();
        database.check = Some(IntegrityCheck::default());
        std::iter::from_fn(|| database.upkeep().unwrap().then(|| count.swap(0, Relaxed)))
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
    Direct::open(directory.path(), LARGE).write(events(0..25_000, 100));
    let mut store = Direct::open(directory.path(), 1 << 20);
    store.write(events(25_000..25_100, 100));
    assert!(store.rows("events") >= 25_100 - u64::from(STEP_ROWS));
    assert_eq!(store.largest_step("events"), u64::from(STEP_ROWS));
    let stored = read_events::events(&store.database.db, &all_events(), 0).unwrap();
    let kept = &stored.pages[0].records;
    assert_eq!(kept.last().unwrap().1.event.time, at(25_099));
    assert_eq!(stored.pruned.time(), at(25_099 - kept.len() as u64));
    drop(store);
    let size = directory
        .path()
        .join("history.db")
        .metadata()
        .unwrap()
        .len();
    assert!((700 << 10..1 << 20).contains(&size));
}

#[test]
fn pruning_keeps_up_with_writes_that_leave_no_time_for_upkeep() {
    let directory = tempfile::tempdir().unwrap();
    for mut store in [
        Direct::open(directory.path(), 1 << 20),
        Direct::in_memory(1 << 20),
    ] {
        for round in 0..18 {
            store.write(events(round * 1000..(round + 1) * 1000, 300));
            store.write(lists(round * 10..(round + 1) * 10));
            let size = store.database.limit.size(&store.database.db).unwrap();
            assert!(size <= (1 << 20) + 100 * 400, "round {round}");
        }
        // Events go first, but for the newest few. Pages come free only when they are mostly empty, so up to half of the
        // intervals may go at once.
        let kept = ["events", "intervals"].map(|table| store.rows(table));
        assert!(
            (100..1000).contains(&kept[0]) && (4000..16_000).contains(&kept[1]),
            "{kept:?}"
        );
    }
}

#[test]
fn pruning_pauses_while_a_reader_keeps_a_large_write_ahead_log() {
    let directory = tempfile::tempdir().unwrap();
    let mut store = Direct::open(directory.path(), LARGE);
    let reader = Connection::read_only(&directory.path().join("history.db")).unwrap();
    reader.execute_batch("BEGIN; SELECT * FROM extent").unwrap();
    store.write(events(0..100, 100_000));
    store.expire(50, 50);
    assert_eq!(store.largest_step("events"), 0);
    drop(reader);
    assert_eq!(store.largest_step("events"), 50);
}

#[test]
fn a_size_too_small_for_the_last_known_objects_deletes_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let mut store = Direct::open(directory.path(), LARGE);
    store.write(events(0..500, 10));
    store.write(list(0, 0..1000));
    store.database = open(directory.path(), 400 << 10);
    store
        .buffer
        .add(events(500..900, 10), offset(at(0)))
        .unwrap();
    let commit = store.buffer.next_commit(at(0)).unwrap().unwrap();
    let database = &mut store.database;
    for outcome in [
        database.claim().map(drop),
        database.commit(&commit),
        database.upkeep().map(drop),
    ] {
        assert!(outcome.is_err_and(
            |error| error.to_string().contains("--state-size") && !is_permanent(&error)
        ));
    }
    assert_eq!([store.rows("events"), store.rows("objects")], [500, 1000]);
}

#[test]
fn a_start_writes_only_what_has_changed() {
    let directory = tempfile::tempdir().unwrap();
    Direct::open(directory.path(), LARGE).write(list(1, 0..100));
    let mut store = Direct::open(directory.path(), LARGE);
    let count = "UPDATE objects SET state = '{}' WHERE name = 'c50';
                 CREATE TEMP TABLE written (name);
                 CREATE TEMP TRIGGER updates AFTER UPDATE ON objects BEGIN INSERT INTO written VALUES (new.name); END;
                 CREATE TEMP TRIGGER inserts AFTER INSERT ON objects BEGIN INSERT INTO written VALUES (new.name); END";
    store.database.db.execute_batch(count).unwrap();
    store.write(list(2, 2..103));
    let tables = [
        "written",
        "objects",
        "intervals",
        "intervals WHERE finish IS NULL",
    ];
    assert_eq!(
        tables.map(|table| store.rows(table)),
        [1 + 3, 101, 103, 101]
    );
}

#[test]
fn retention_deletes_in_steps_and_forgets_a_spoke_only_once_it_is_released() {
    let directory = tempfile::tempdir().unwrap();
    let mut store = Direct::open(directory.path(), LARGE);
    store.write(events(0..5000, 10));
    store.expire(4500, 4500);
    assert_eq!(
        (store.largest_step("events"), store.rows("events")),
        (STEP_ROWS.into(), 500)
    );

    store.write(lists(5000..5050));
    store.write(vec![Write::SpokeAttributes(
        SPOKE.into(),
        at(5000),
        Default::default(),
    )]);
    let tables = [
        "sights",
        "intervals",
        "names",
        "documents",
        "objects",
        "listed",
        "spoke_attributes",
    ];
    store.expire(6000, 6000);
    assert!((1..=STEP_ROWS.into()).contains(&store.largest_step("intervals")));
    assert_eq!(
        tables.map(|table| store.rows(table)),
        [0, 100, 100, 102, 100, 1, 1]
    );

    store.write(vec![Write::Release(SPOKE.into(), at(6000))]);
    store.expire(6001, 6001);
    store.largest_step("intervals");
    assert_eq!(tables.map(|table| store.rows(table)), [0; 7]);
}

#[test]
fn intervals_outlive_events_and_keep_the_labels_that_they_refer_to() {
    let mut store = Direct::in_memory(LARGE);
    for (second, customer) in [(10, "gone"), (20, "spanning"), (40, "current")] {
        let view = view_of(0..1, |cluster| {
            cluster.set("/metadata/labels/customer", customer)
        });
        store.write(vec![
            Write::View(SPOKE.into(), at(second), view),
            Write::Observed(SPOKE.into(), Interval(at(10), at(50))),
        ]);
    }
    store.write(events(0..50, 1));
    store.expire(45, 30);
    store.largest_step("events");
    let query = IntervalQuery {
        kind: Kind::HostedCluster,
        range: Interval(at(0), at(50)),
        filter: Default::default(),
        with_attributes: true,
        after: None,
        limit: 9,
    };
    let rows = read_intervals::intervals(&store.database.db, &query, 0).unwrap();
    let slice = rows.into_slices(None).unwrap().remove(&0).unwrap();
    let states = slice.objects[0].1.iter();
    let customers: Vec<_> = states
        .map(|state| state.identity.labels[&"customer".into()].as_str())
        .collect();
    assert_eq!(
        (customers, slice.begins),
        (vec!["spanning", "current"], Some(at(30)))
    );
    assert_eq!(
        ["events", "documents"].map(|table| store.rows(table)),
        [5, 4]
    );
}

#[test]
fn the_intervals_of_a_spoke_that_left_while_no_process_ran_end_when_it_was_last_observed() {
    let directory = tempfile::tempdir().unwrap();
    Direct::open(directory.path(), LARGE).write(lists(10..11));
    let mut store = Direct::open(directory.path(), LARGE);
    let mut journal = Journal::default();
    journal.release_inherited(store.spokes.clone());
    store.write(journal.digest(Vec::new()));
    let ended = format!("intervals WHERE finish = {}", at(11).millis() + 1);
    assert_eq!([store.rows(&ended), store.rows("objects")], [100, 0]);
}

#[test]
fn a_cancelled_read_is_interrupted_and_the_next_one_is_not() {
    let mut store = Direct::in_memory(LARGE);
    store.write(events(0..1000, 10));
    let mut read = |is_cancelled| {
        let cancel = CancellationToken::new();
        store.database.db.read(cancel.clone(), |db| {
            if is_cancelled {
                cancel.cancel();
            }
            Ok(read_events::events(db, &all_events(), 0)?.pages[0]
                .records
                .len())
        })
    };
    assert!(read(true).is_err());
    assert_eq!(read(false).unwrap(), 1000);
}

#[tokio::test]
async fn reads_that_hang_time_out_and_keep_their_permits_so_that_no_more_threads_are_used() {
    let directory = tempfile::tempdir().unwrap();
    let store = SqliteStore::new(Settings {
        directory: Some(directory.path().into()),
        max_bytes: LARGE,
        has_peers: false,
    })
    .unwrap();
    store
        .worker
        .open(at(0), Heartbeat::default())
        .await
        .unwrap();
    let entered = Arc::new(AtomicUsize::new(0));
    let volume = Arc::new(Barrier::new(limits::HISTORY_READERS + 1));
    tokio::time::pause();
    for _ in 0..2 {
        let read = |_| {
            let entered = entered.clone();
            let volume = volume.clone();
            store
                .readers
                .read(move |_| Ok((entered.fetch_add(1, Relaxed), volume.wait())))
        };
        let mut reads = join_all((0..50).map(read)).boxed_local();
        let answers = loop {
            match futures::poll!(&mut reads) {
                Poll::Ready(answers) => break answers,
                Poll::Pending if entered.load(Relaxed) < limits::HISTORY_READERS => {
                    tokio::task::yield_now().await;
                }
                Poll::Pending => tokio::time::advance(Duration::from_secs(1)).await,
            }
        };
        assert!(
            answers
                .iter()
                .all(|answer| matches!(answer, Err(Error::Timeout)))
        );
        assert_eq!(entered.load(Relaxed), limits::HISTORY_READERS);
    }
    let query = all_events();
    assert!(matches!(
        store.events(&query, None).now_or_never(),
        Some(Err(Error::Timeout))
    ));

    volume.wait();
    tokio::time::resume();
    let recovered = async {
        while store.events(&query, None).await.is_err() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_mins(1), recovered)
        .await
        .expect("reads work once the volume answers");
}
