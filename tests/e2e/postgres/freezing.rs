//! One of two copies freezes again and again, as under a starved CPU or a paused VM, while its clusters flap.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};

use super::{await_connected, fleet::Fleet, stream::Subscriber};
use crate::support::{Daemon, Postgres, Scratch, Shards};

const CLUSTERS: [&str; 3] = ["oak", "elm", "ash"];
/// Shorter and longer than the time after which a reader stops waiting for a shard.
const FREEZES: [Duration; 4] = [
    Duration::from_millis(700),
    Duration::from_secs(7),
    Duration::from_secs(3),
    Duration::from_secs(7),
];

#[test]
fn a_frozen_copy_doubles_no_event_in_a_database() {
    let postgres = Postgres::start();
    let url = postgres.create_database("history");
    check(|_| format!("--database-url={url}"));
}

#[test]
fn a_frozen_copy_doubles_no_event_in_state_directories() {
    let state = Scratch::new();
    check(|index| format!("--state-dir={}", state.join(&index.to_string())));
}

fn check(store: impl Fn(usize) -> String) {
    let fleet = Fleet::new(2, &CLUSTERS);
    let kubeconfig = fleet.simulator.kubeconfig();
    let files = Shards::new(
        &kubeconfig,
        &["--totals=2", "--copies=2", "--handover=500ms"],
    );
    let shards = [0, 1].map(|index| {
        Daemon::spawn(
            files
                .command(index, &kubeconfig)
                .args([format!("--index={index}"), store(index)]),
        )
        .ready()
    });
    files.settle(&shards, 2);
    for shard in &shards {
        await_connected(shard);
    }
    let [frozen, steady] = &shards;
    let subscriber = Subscriber::open(&[steady.address]);

    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            for name in CLUSTERS
                .iter()
                .cycle()
                .take_while(|_| !is_done.load(Relaxed))
            {
                for spoke in &fleet.spokes {
                    fleet.flip_one(spoke, name, 0);
                }
                thread::sleep(Duration::from_millis(100));
            }
        });
        for freeze in FREEZES {
            thread::sleep(Duration::from_secs(2));
            frozen.signal("STOP");
            thread::sleep(freeze);
            frozen.signal("CONT");
        }
        thread::sleep(Duration::from_secs(1));
        is_done.store(true, Relaxed);
    });

    for shard in &shards {
        fleet.await_recorded(shard);
    }
    subscriber.await_all(&fleet);
}
