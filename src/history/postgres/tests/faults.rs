//! What a recorder does when a commit, the database or its own place is lost.

use super::*;
use crate::{
    history::{
        ChangeKind,
        fixtures::{SPOKE, all_events, events, view, view_of},
    },
    model::{Interval, Kind},
};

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

#[test]
#[ignore = "needs PostgreSQL"]
fn a_batch_whose_acknowledgement_was_lost_is_not_written_again() {
    let database = TestDatabase::start();
    let mut shard = database.recorder(0, at(0));
    shard.write(list(1, false));
    let before = shard.recorder.current.clone();
    shard.write(list(2, true));
    (shard.buffer.committed, shard.recorder.current) = (1, before);

    assert_eq!(shard.claim().unwrap(), Claim::OneMore);
    shard.buffer.committed = 2;
    assert_eq!(shard.claim().unwrap(), Claim::Intact);
    shard.write(list(3, true));
    assert_eq!(
        database.sql("SELECT count(*), count(finish) FROM intervals"),
        "6|3"
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_failed_batch_is_written_whole_by_the_next_attempt() {
    let database = TestDatabase::start();
    let mut shard = database.recorder(0, at(0));
    database.sql("ALTER TABLE objects ADD CONSTRAINT refuse CHECK (false)");
    shard
        .buffer
        .add(
            list(1, false).into_iter().chain(events(1..5, 1)).collect(),
            at(5),
        )
        .unwrap();
    assert!(shard.commit(at(5)).is_err());
    shard.buffer.add(list(6, true), at(6)).unwrap();
    database.sql("ALTER TABLE objects DROP CONSTRAINT refuse");

    assert_eq!(shard.claim().unwrap(), Claim::Intact);
    assert_eq!(
        [(); 3].map(|()| shard.commit(at(6)).unwrap()),
        [Some(at(5)), Some(at(6)), None]
    );
    let counts = "SELECT (SELECT count(*) FROM events), (SELECT count(*) FROM objects), count(*), count(finish) FROM intervals";
    assert_eq!(database.sql(counts), "4|3|6|3");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_went_back_in_time_is_noticed() {
    let database = TestDatabase::start();
    let mut shard = database.recorder(0, at(0));
    (1..4).for_each(|second| shard.write(list(second, false)));
    database.sql(&format!(
        "UPDATE recorders SET batch = 1, written_through = {}",
        at(1).millis()
    ));
    shard.buffer.add(list(4, true), at(4)).unwrap();
    assert!(
        shard
            .commit(at(4))
            .unwrap_err()
            .to_string()
            .contains("restored")
    );
    assert_eq!(
        [shard.claim().unwrap(), shard.claim().unwrap()],
        [Claim::LostSince(at(1)), Claim::Intact]
    );
    assert_eq!(
        database.sql("SELECT count(*) FROM observed WHERE finish IS NULL"),
        "0"
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn one_process_at_a_time_writes_as_a_shard() {
    let database = TestDatabase::start();
    let mut first = database.recorder(7, at(0));
    let mut second = database.recorder(7, at(1));
    first.buffer.add(events(1..2, 1), at(2)).unwrap();
    assert!(first.commit(at(2)).is_err());
    database.sql("UPDATE recorders SET renewed = now() + '1 hour'");
    assert!(
        first
            .claim()
            .unwrap_err()
            .to_string()
            .contains("another fleetwatch writes to it as shard 7")
    );
    first.connection = database.connect();
    second.write(events(2..3, 1));
    assert_eq!(database.sql("SELECT count(*) FROM events"), "1");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_record_that_is_written_late_gives_way_to_the_one_that_streams_have_sent() {
    let database = TestDatabase::start();
    let record = |second| {
        let Some(Write::Event(mut record)) = events(second..second + 1, 1).pop() else {
            unreachable!()
        };
        record.fingerprint = crate::history::Fingerprint {
            subject: 1,
            outcome: 2,
            identity: 3,
            watched: true,
            ..record.fingerprint
        };
        vec![Write::Event(record)]
    };
    let mut cut_off = database.recorder(0, at(0));
    let mut other = database.recorder(1, at(0));
    other.write(record(11));
    cut_off.buffer.add(record(10), at(40)).unwrap();
    cut_off.commit(at(40)).unwrap();
    assert_eq!(
        Vec::from_iter(
            other
                .fleet_events(&all_events())
                .0
                .iter()
                .map(|(cursor, _)| cursor.shard)
        ),
        [1]
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_text_keeps_a_batch_from_being_written() {
    let database = TestDatabase::start();
    let mut shard = database.recorder(0, at(0));
    let mut rng = fastrand::Rng::with_seed(1);
    let long: String = (0..9000).map(|_| rng.alphanumeric()).collect();
    let Some(Write::Event(mut record)) = events(1..2, 1).pop() else {
        unreachable!()
    };
    (record.event.message, record.event.kind) = (Some("a\0'); --ü".into()), Some(Kind::NodePool));
    (record.event.name, record.cluster) = (Some(long.as_str().into()), Some(long.as_str().into()));
    let view = view_of(0..1, |cluster| {
        cluster
            .set("/metadata/name", long.as_str())
            .set("/metadata/labels/a", "\0")
    });
    shard.write(vec![
        Write::Event(record),
        Write::View(SPOKE.into(), at(1), view),
    ]);
    let event = shard.fleet_events(&all_events()).0.remove(0).1.event;
    assert_eq!(
        (event.change, event.message.unwrap().as_str()),
        (ChangeKind::Created, "a\u{fffd}'); --ü")
    );
}
