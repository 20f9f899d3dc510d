//! What only a database does: claims, shared pruning, and connections.

#[path = "../../../../tests/support/postgres.rs"]
mod server;

use std::rc::Rc;

use super::*;
use crate::{
    history::{
        fixtures::{SPOKE, all_events, events, view, view_of},
        journal::Write,
        store::Claim,
        tests::stores::{RUNTIME, TestStore, offset},
    },
    model::{Interval, Kind},
    testing::at,
};

const DAY: u64 = 86_400;

pub struct TestDatabase {
    connector: Connector,
    server: server::Postgres,
}

impl TestDatabase {
    pub fn start() -> Rc<Self> {
        let server = server::Postgres::start();
        let url = UrlSource::Text(server.create_database("fleet"));
        let connector = RUNTIME
            .block_on(async { Connector::new(url, None) })
            .unwrap();
        Rc::new(Self { connector, server })
    }

    fn connect(&self) -> connection::Connection {
        RUNTIME.block_on(self.connector.connect()).unwrap()
    }

    fn sql(&self, text: &str) -> String {
        self.server.sql("fleet", text).trim().into()
    }

    /// For a new process of this shard, which starts once the previous one has been given up on.
    pub fn store_after_takeover(&self, index: Index) -> Arc<dyn Store> {
        let give_up = format!("UPDATE recorders SET active = false WHERE id = {index}");
        RUNTIME.block_on(self.connect().script(&give_up)).unwrap();
        Arc::new(PostgresStore::new(self.connector.clone()))
    }

    fn shard(&self, index: Index) -> TestStore {
        TestStore::open(self.store_after_takeover(index), index, at(0))
    }
}

fn list(second: u64, is_down: bool) -> Vec<Write> {
    let view = if is_down {
        view_of(0..3, |cluster| cluster.with("Available=False"))
    } else {
        view(0..3)
    };
    vec![
        Write::View(SPOKE.into(), at(second), view),
        Write::Observing(SPOKE.into(), Interval(at(1), at(second))),
    ]
}

fn list_customer(shard: &mut TestStore, day: u64, customer: &str) {
    let view = view_of(0..1, |cluster| {
        cluster.set("/metadata/labels/customer", customer)
    });
    let time = at(day * DAY);
    let observing = Write::Observing(SPOKE.into(), Interval(at(0), time));
    shard.write_through(vec![Write::View(SPOKE.into(), time, view), observing], time);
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
fn a_failed_batch_is_written_whole_by_the_next_attempt() {
    let database = TestDatabase::start();
    let mut shard = database.shard(0);
    shard.write(Vec::new());
    database.sql("ALTER TABLE objects ADD CONSTRAINT refuse CHECK (false)");
    let writes = list(1, false).into_iter().chain(events(1..5, 1));
    shard.buffer.add(writes.collect(), offset(at(5))).unwrap();
    assert!(shard.commit(at(5)).is_err());
    shard.buffer.add(list(6, true), offset(at(6))).unwrap();
    database.sql("ALTER TABLE objects DROP CONSTRAINT refuse");
    assert!(matches!(shard.claim(), Claim::Resumed { committed: 1 }));
    assert_eq!(
        [(); 3].map(|()| shard.commit(at(6)).unwrap()),
        [Some(at(5)), Some(at(6)), None]
    );
    let counts = "SELECT (SELECT count(*) FROM events), (SELECT count(*) FROM objects), count(*), count(finish) FROM intervals";
    assert_eq!(database.sql(counts), "4|3|6|3");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_went_back_in_time_is_taken_over_until_a_commit_works() {
    let database = TestDatabase::start();
    let mut shard = database.shard(0);
    for second in 1..4 {
        shard.write(list(second, false));
    }
    database.sql(&format!(
        "UPDATE recorders SET batch = 1, written_through = {}",
        at(1).millis()
    ));
    shard.buffer.add(events(4..5, 1), offset(at(4))).unwrap();
    assert!(
        shard
            .commit(at(4))
            .unwrap_err()
            .to_string()
            .contains("restored")
    );
    for _ in 0..2 {
        assert!(
            matches!(shard.claim(), Claim::TookOver(takeover) if takeover.written_through == at(1))
        );
    }
    assert_eq!(
        database.sql("SELECT count(*) FROM observed WHERE finish IS NULL"),
        "0"
    );
    shard.commit(at(4)).unwrap();
    assert!(matches!(shard.claim(), Claim::Resumed { committed: 4 }));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn one_process_at_a_time_writes_as_a_shard() {
    let database = TestDatabase::start();
    let mut first = database.shard(7);
    let mut second = database.shard(7);
    first.buffer.add(events(1..2, 1), offset(at(2))).unwrap();
    assert!(first.commit(at(2)).is_err());
    database.sql("UPDATE recorders SET renewed = now() + '1 hour'");
    assert!(matches!(first.claim(), Claim::Taken));
    second.write(events(2..3, 1));
    assert_eq!(database.sql("SELECT count(*) FROM events"), "1");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_text_keeps_a_batch_from_being_written() {
    let database = TestDatabase::start();
    let mut shard = database.shard(0);
    let mut rng = fastrand::Rng::with_seed(1);
    let long: String = (0..9000).map(|_| rng.alphanumeric()).collect();
    let Some(Write::Event(mut record)) = events(1..2, 1).pop() else {
        unreachable!()
    };
    record.event.message = Some("a\0'); --ü".into());
    record.event.kind = Some(Kind::NodePool);
    record.event.name = Some(long.as_str().into());
    record.cluster = Some(long.as_str().into());
    let view = view_of(0..1, |cluster| {
        cluster
            .set("/metadata/name", long.as_str())
            .set("/metadata/labels/a", "\0")
    });
    shard.write(vec![
        Write::Event(record),
        Write::View(SPOKE.into(), at(1), view),
    ]);
    let message = shard.own_records(&all_events()).remove(0).event.message;
    assert_eq!(message.as_deref(), Some("a\u{fffd}'); --ü"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn what_is_still_needed_stays_and_a_departed_shard_leaves_nothing() {
    let database = TestDatabase::start();
    let mut staying = database.shard(0);
    let mut departed = database.shard(1);
    list_customer(&mut departed, 1, "gone");
    RUNTIME.block_on(departed.writer.close());
    for (day, customer) in [(1, "gone"), (2, "spanning"), (20, "current")] {
        list_customer(&mut staying, day, customer);
    }
    staying.write(events(0..12_000, 1));
    staying.prune(at(11_000), at(10 * DAY));

    let slice = TestStore::intervals(
        &[&staying, &departed],
        &query(Interval(at(0), at(30 * DAY))),
    )
    .remove(0);
    let states = slice.objects[0].1.iter();
    let customers: Vec<_> = states
        .map(|state| state.identity.labels[&"customer".into()].as_str())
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
    let mut shard = database.shard(0);
    shard.write(events(0..10, 1));
    let pruning = database.connect();
    let step = format!(
        "BEGIN; SELECT pg_advisory_xact_lock({}); DELETE FROM events; UPDATE fleetwatch SET pruned = 1",
        migrate::lock_key(1)
    );
    RUNTIME.block_on(pruning.script(&step)).unwrap();
    let cutoffs = Cutoffs {
        events: at(99),
        intervals: at(99),
    };
    assert!(
        !RUNTIME
            .block_on(prune::prune(database.connect(), cutoffs))
            .unwrap()
    );
    shard.write(events(10..20, 1));
    assert_eq!(database.sql("SELECT count(*) FROM events"), "20");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_objects_of_a_spoke_that_has_left_the_fleet_end_when_it_was_last_observed() {
    let database = TestDatabase::start();
    let mut shard = database.shard(3);
    list_customer(&mut shard, 1, "acme");
    RUNTIME.block_on(shard.writer.close());
    let objects = |spoke: &str| {
        let query = query(Interval(at(2 * DAY), at(3 * DAY)));
        let rows = RUNTIME
            .block_on(shard.store.intervals(&query, None))
            .unwrap();
        let slices = rows.into_slices(Some([spoke.into()].into())).unwrap();
        slices
            .values()
            .map(|slice| slice.objects.len())
            .sum::<usize>()
    };
    assert_eq!([objects(SPOKE), objects("other")], [1, 0]);
}
