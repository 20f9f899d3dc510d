//! A state volume that never answers. Opening a FIFO that nobody writes to blocks in the kernel, as such a volume does.

use std::{fs, thread};

use rustix::fs::{CWD, Mode, mkfifoat};
use serde_json::json;

use super::{state::stop, *};
use crate::support::{Scratch, eventually, eventually_eq};

fn hang(state: &Scratch) {
    mkfifoat(CWD, state.join("fifo"), Mode::RUSR | Mode::WUSR).unwrap();
    fs::rename(state.join("fifo"), state.join("history.db")).unwrap();
}

/// The spokes authenticate with a `tokenFile`, which is read on a blocking thread.
fn start(simulator: &Simulator, state: &Scratch) -> Daemon {
    let mut kubeconfig: Value = serde_json::from_str(&simulator.kubeconfig()).unwrap();
    kubeconfig["users"][0]["user"] = json!({"tokenFile": state.write("token", "secret")});
    Daemon::watching(&kubeconfig.to_string(), &["--state-dir", &state.join("")]).ready()
}

fn threads(daemon: &Daemon) -> usize {
    fs::read_dir(format!("/proc/{}/task", daemon.pid()))
        .unwrap()
        .count()
}

#[test]
fn a_volume_that_hangs_from_the_start_stops_neither_the_probes_nor_the_watching() {
    let (simulator, spoke) = east();
    let state = Scratch::new();
    hang(&state);
    let daemon = start(&simulator, &state);
    daemon.get("/healthz").ok();
    put(&spoke, broken("oak"));
    daemon.await_health(OAK, "unavailable");
    stop(daemon);
}

#[test]
fn readers_of_a_hung_volume_get_a_503_and_cost_no_threads() {
    const READERS: usize = 60;
    let (simulator, spoke) = east();
    let state = Scratch::new();
    let daemon = start(&simulator, &state);
    let threads_before = threads(&daemon);
    hang(&state);
    // The daemon misses its file, and then hangs as it opens the FIFO.
    eventually("a read times out", || {
        daemon.get("/api/v1/events").status == 503
    });

    let http = &daemon.http;
    let url = &daemon.url("/api/v1/events");
    thread::scope(|scope| {
        let readers: Vec<_> = (0..READERS)
            .map(|_| scope.spawn(move || http.get(url)))
            .collect();
        for reply in readers.into_iter().map(|reader| reader.join().unwrap()) {
            assert!(
                reply.status == 503 && reply.text().contains("state volume does not answer"),
                "{}",
                reply.text()
            );
        }
    });
    assert!(
        threads(&daemon) < threads_before + READERS / 4,
        "{threads_before}, then {}",
        threads(&daemon)
    );
    eventually_eq(|| daemon.metrics().value("history_up", &[]), Some(0.0));

    spoke.disconnect();
    put(&spoke, broken("oak"));
    daemon.await_health(OAK, "unavailable");
    daemon.get("/healthz").ok();
    stop(daemon);
}
