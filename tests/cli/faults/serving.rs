//! Readers that stall, clients that fail to connect, and the end of the process.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use fleetwatch::sim::Simulator;

use super::CLUSTERS;
use crate::support::{
    Authority, Daemon, Scratch, eventually, eventually_eq, eventually_some,
    objects::{broken, cluster, set_condition},
};

/// A daemon whose scrape is far larger than a socket's buffers.
fn large(simulator: &Simulator) -> Daemon {
    for index in 0..100 {
        let mut object = cluster("clusters", &format!("elm-{index}"));
        object["metadata"]["annotations"]["note"] = "x".repeat(100_000).into();
        simulator.spoke("east-1").put_json(CLUSTERS, object);
    }
    Daemon::simulated(simulator, &["--metric-label", "note=annotation:note"]).ready()
}

/// Sends a request, and reads only the first bytes of the response.
fn stalled_reader(daemon: &Daemon, path: &str) -> TcpStream {
    let mut reader = TcpStream::connect(daemon.address).unwrap();
    reader
        .write_all(
            format!("GET {path} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n").as_bytes(),
        )
        .unwrap();
    reader.read_exact(&mut [0; 16]).unwrap();
    reader
}

#[test]
fn stalled_scrapes_hold_up_neither_watches_nor_other_readers_nor_the_exit() {
    let simulator = Simulator::start().unwrap();
    let mut daemon = large(&simulator);
    let [mut slow, _stalled @ ..] = [(); 4].map(|()| stalled_reader(&daemon, "/metrics"));
    simulator
        .spoke("east-1")
        .put_json(CLUSTERS, broken(cluster("clusters", "oak")));
    daemon.await_health("east-1/clusters/oak", "unavailable");
    let scrape = daemon.get("/metrics").ok().text();
    assert!(scrape.len() > 8 << 20 && scrape.contains("\"oak\""));

    daemon.signal("TERM");
    eventually("it stops accepting", || {
        TcpStream::connect(daemon.address).is_err()
    });
    let mut rest = Vec::new();
    slow.read_to_end(&mut rest).unwrap();
    assert!(
        rest.ends_with(b"\r\n0\r\n\r\n"),
        "a request in flight was cut short"
    );
    assert!(daemon.wait().success());
}

#[test]
fn a_response_counts_against_the_request_limit_until_it_is_sent() {
    let simulator = Simulator::start().unwrap();
    let mut object = cluster("clusters", "oak");
    set_condition(&mut object, "Available", "True", "AsExpected")["message"] =
        "x".repeat(1 << 20).into();
    simulator.spoke("east-1").put_json(CLUSTERS, object);
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    let path = "/api/v1/hostedclusters/east-1/clusters/oak";
    let mut readers: Vec<_> = (0..256).map(|_| stalled_reader(&daemon, path)).collect();
    // On a slow machine the first readers are cut off by now, and are replaced.
    eventually("a request is refused", || {
        readers.push(stalled_reader(&daemon, path));
        daemon.get("/api/v1/fleet").status == 503
    });
    assert_eq!(
        [daemon.get("/healthz").status, daemon.get("/metrics").status],
        [200, 200]
    );
    drop(readers);
    eventually_eq(|| daemon.get("/api/v1/fleet").status, 200);
}

#[test]
fn responses_are_not_compressed_while_many_are_in_flight() {
    let simulator = Simulator::start().unwrap();
    let daemon = large(&simulator);
    let gzip = daemon.http.header("accept-encoding", "gzip");
    let encoding = || {
        gzip.get(&daemon.url("/metrics"))
            .ok()
            .header("content-encoding")
            .to_owned()
    };
    let readers: Vec<_> = (0..32)
        .map(|_| stalled_reader(&daemon, "/metrics"))
        .collect();
    assert_eq!(encoding(), "");
    drop(readers);
    eventually_eq(encoding, "gzip");
}

#[test]
fn the_tasks_of_both_connections_and_spokes_are_counted() {
    let simulator = Simulator::start().unwrap();
    simulator.populate(30, 1, 1);
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    let tasks = || daemon.metrics().sum("tasks", &[]);
    let before = tasks();
    assert!(before >= 30.0, "{before}");
    let _idle: Vec<_> = (0..100)
        .map(|_| TcpStream::connect(daemon.address).unwrap())
        .collect();
    eventually("the connections count", || tasks() >= before + 50.0);
}

#[test]
fn a_failed_tls_handshake_is_a_warning_unless_the_client_only_left() {
    let simulator = Simulator::start().unwrap();
    let files = Scratch::new();
    simulator.populate(1, 1, 1);
    let identity = Authority::new().issue("fleetwatch");
    let certificate = files.write("crt", identity.certificate);
    let key = files.write("key", identity.key);
    let daemon = Daemon::simulated(&simulator, &["--tls-cert", &certificate, "--tls-key", &key]);
    let send = |bytes: &[u8]| {
        let mut client = TcpStream::connect(daemon.address).unwrap();
        let address = client.local_addr().unwrap();
        client.write_all(bytes).unwrap();
        // The daemon may already have closed the connection.
        let _ = client.shutdown(std::net::Shutdown::Write);
        let _ = client.read_to_end(&mut Vec::new());
        address
    };
    send(b"");
    let plain_http = send(b"GET / HTTP/1.1\r\n\r\n");
    let warning = || {
        daemon
            .logs()
            .lines()
            .find(|line| line.contains("TLS handshake failed"))
            .map(str::to_owned)
    };
    let warning = eventually_some("the failure is logged", warning);
    assert!(
        warning.contains("WARN") && warning.contains(&plain_http.to_string()),
        "{warning}"
    );
}
