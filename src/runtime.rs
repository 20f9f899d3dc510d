//! The threads that run a command, and the daemon's watches.

use std::{
    cell::Cell,
    io,
    num::NonZero,
    thread,
    time::{Duration, Instant},
};

use tokio::runtime::{Builder, Runtime};

const MAX_THREADS: usize = 4;
/// What a busy worker adds to an event's latency at most.
const NAP: Duration = Duration::from_millis(2);
/// One large event arrives in a few pieces, and makes no worker busy.
const SHORT_WAITS_WHEN_BUSY: u32 = 4;

/// Half of the cores that this process may use, for the watches and again for the server. An idle worker is woken for
/// nearly every event, only to find nothing to steal.
pub fn thread_count() -> usize {
    (thread::available_parallelism().map_or(1, NonZero::get) / 2).clamp(1, MAX_THREADS)
}

/// A wake-up costs as much as decoding an event. So a worker whose last few waits were short takes a nap before it
/// waits again, and then reads all that has arrived in one go.
pub fn start() -> io::Result<Runtime> {
    thread_local! {
        static PARKED_AT: Cell<Instant> = Cell::new(Instant::now());
        static SHORT_WAITS: Cell<u32> = const { Cell::new(0) };
    }
    let before_waiting = || {
        if SHORT_WAITS.get() >= SHORT_WAITS_WHEN_BUSY {
            thread::sleep(NAP);
        }
        PARKED_AT.set(Instant::now());
    };
    let after_waiting = || {
        let was_short = PARKED_AT.get().elapsed() < NAP;
        SHORT_WAITS.set(if was_short {
            SHORT_WAITS.get().saturating_add(1)
        } else {
            0
        });
    };
    let mut builder = Builder::new_multi_thread();
    builder
        .worker_threads(thread_count())
        .on_thread_park(before_waiting)
        .on_thread_unpark(after_waiting);
    builder.enable_all().build()
}
