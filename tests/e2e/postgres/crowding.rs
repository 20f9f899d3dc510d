//! The database allows few connections. Writers come first, and readers give theirs back.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

use super::{await_connected, fleet::Fleet, history_up};
use crate::support::{Postgres, Shards, eventually, eventually_eq};

#[test]
fn readers_leave_a_connection_for_each_shards_writer_and_close_those_that_are_idle() {
    let postgres = Postgres::start();
    let url = postgres.create_database("history");
    postgres.sql("postgres", "ALTER ROLE history CONNECTION LIMIT 5");
    let sessions = || {
        postgres.sql(
            "postgres",
            "SELECT count(*) FROM pg_stat_activity WHERE usename = 'history'",
        )
    };
    let fleet = Fleet::new(6, &["oak"]);
    let files = Shards::new(
        &fleet.simulator.kubeconfig(),
        &["--handover=500ms", "--database-url", &url],
    );
    let first = files.start(0, 3);
    await_connected(&first);

    let is_done = AtomicBool::new(false);
    let others = thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    first.http.is_ok(&first.url("/api/v1/events"));
                }
            });
        }
        let started = scope.spawn(|| {
            eventually("the readers have connections", || sessions() != "1");
            let others = [1, 2].map(|index| files.start(index, 3));
            let writers = "SELECT count(*) FROM recorders WHERE batch > 0";
            eventually_eq(|| postgres.sql("history", writers), "3");
            for shard in &others {
                eventually_eq(|| history_up(shard), 1.0);
            }
            others
        });
        let others = started.join();
        is_done.store(true, Relaxed);
        others.unwrap()
    });

    fleet.flip("oak", others.iter().chain([&first]));
    for shard in others.iter().chain([&first]) {
        fleet.await_recorded(shard);
    }
    eventually_eq(sessions, "3");
}
