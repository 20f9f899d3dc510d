//! Limits on what the daemon is asked and given.

use std::{
    fs::File,
    io::{BufRead, BufReader, Write},
    net::TcpStream,
};

use fleetwatch::sim::Simulator;

use crate::support::{Daemon, Scratch, eventually_eq, finish, fleetwatch};

#[test]
fn a_long_query_is_refused_with_the_limit() {
    let simulator = Simulator::start().unwrap();
    simulator.populate(1, 1, 1);
    let reply = Daemon::simulated(&simulator, &[])
        .get(&format!("/api/v1/hostedclusters?q={}", "x".repeat(9000)));
    assert_eq!(
        (reply.status, reply.header("content-type")),
        (414, "application/problem+json")
    );
    assert!(reply.text().contains("limit of 8192 bytes"));
}

#[test]
fn one_request_too_many_is_refused_and_other_routes_go_on() {
    // A peer that never answers keeps each request waiting.
    let simulator = Simulator::start().unwrap();
    let peer = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    simulator.populate(1, 1, 1);
    let url = format!("http://{}/{{index}}", peer.local_addr().unwrap());
    let daemon = Daemon::simulated(&simulator, &["--totals=2", "--peer-url", &url]).ready();
    let was_refused = |stream: TcpStream| {
        BufReader::new(stream)
            .lines()
            .next()
            .unwrap()
            .unwrap()
            .contains("503")
    };
    let flood = || {
        let streams: Vec<_> = (0..300)
            .map(|_| TcpStream::connect(daemon.address).unwrap())
            .collect();
        // Stopped meanwhile, so that it finds them all waiting at once.
        daemon.signal("STOP");
        for mut stream in &streams {
            stream
                .write_all(b"GET /api/v1/fleet HTTP/1.1\r\nHost: fleetwatch\r\n\r\n")
                .unwrap();
        }
        daemon.signal("CONT");
        assert_eq!(
            (daemon.get("/healthz").status, daemon.get("/metrics").status),
            (200, 200)
        );
        streams
            .into_iter()
            .map(was_refused)
            .filter(|&refused| refused)
            .count()
            > 0
    };
    eventually_eq(flood, true);
    assert_eq!(daemon.get("/api/v1/fleet").status, 200);
}

#[test]
fn a_huge_kubeconfig_is_refused_with_the_limit() {
    let files = Scratch::new();
    File::create(files.join("huge"))
        .unwrap()
        .set_len(33 << 20)
        .unwrap();
    let finished = finish(
        &mut fleetwatch(&["shards", "--spoke-kubeconfig", &files.join("huge")]),
        "",
    );
    assert!(
        finished.code == Some(2) && finished.stderr.contains("limit of 32 MiB"),
        "{finished:?}"
    );
}
