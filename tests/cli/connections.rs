//! More clients than a low limit on open files has room for.

use std::{
    io::{Read, Write},
    net::TcpStream,
    process::Command,
};

use fleetwatch::sim::{Resource, Simulator};

use crate::support::{Daemon, Http, Shards, eventually_eq, objects};

const FILES: usize = 256;
const SPOKES: usize = 20;
const CLIENTS: usize = 300;

/// Two shards that both hold every spoke. Only the first has the low limit, soft and hard.
struct Fleet {
    limited: Daemon,
    peer: Daemon,
    simulator: Simulator,
    _shards: Shards,
}

impl Fleet {
    fn start(clusters: usize) -> Self {
        let simulator = Simulator::start().unwrap();
        simulator.populate(SPOKES, clusters, 1);
        let flags = [
            "--copies=2",
            "--handover=0s",
            "--peer-timeout=30s",
            "--condition-metrics=all",
        ];
        let shards = Shards::new(&simulator.kubeconfig(), &flags);
        let run = shards.command(0, &simulator.kubeconfig());
        let mut command = Command::new("/bin/sh");
        command
            .env_clear()
            .args(["-c", &format!("ulimit -n {FILES} && exec \"$@\""), "sh"])
            .arg(run.get_program())
            .args(run.get_args())
            .args(["--index=0", "--totals=2"]);
        let daemons = [Daemon::spawn(&mut command).ready(), shards.start(1, 2)];
        shards.settle(&daemons, SPOKES);
        let [limited, peer] = daemons;
        Self {
            limited,
            peer,
            simulator,
            _shards: shards,
        }
    }

    /// Each client sends this much, and then neither sends nor reads.
    fn crowd(&self, clients: usize, text: &str) -> Vec<TcpStream> {
        let connect = |_| {
            let mut stream = TcpStream::connect(self.limited.address).unwrap();
            stream.write_all(text.as_bytes()).unwrap();
            stream
        };
        (0..clients).map(connect).collect()
    }

    /// The status of a request on a new connection.
    fn status(&self, method: &str, path: &str, body: &str) -> u16 {
        let http = Http::new().header("content-type", "application/json");
        http.send(method, &self.limited.url(path), body)
            .unwrap()
            .status
    }

    fn ping(&self) -> u16 {
        self.status("POST", "/peer/v2/ping", r#"{"request": {}}"#)
    }

    /// Breaks every watch, and waits until the limited shard has seen a later change on each spoke.
    fn assert_spokes_reconnect(&self) {
        for spoke in self.simulator.spokes() {
            spoke.disconnect();
            spoke.put_json(
                Resource::HOSTED_CLUSTERS,
                objects::cluster("clusters", "newcomer"),
            );
        }
        let seen = || {
            let page = Http::new().get(
                &self
                    .limited
                    .url("/api/v1/hostedclusters?scope=shard&q=newcomer"),
            );
            page.json()["items"].as_array().map(Vec::len)
        };
        eventually_eq(seen, Some(SPOKES));
        let logs = self.limited.logs();
        assert!(
            !logs.contains("open files (os error") && !logs.contains("spoke is lost"),
            "{logs}"
        );
    }
}

#[test]
fn idle_clients_are_closed_and_spokes_probes_and_peers_go_on() {
    let fleet = Fleet::start(1);
    let peer_logs = fleet.peer.logs().len();
    let mut silent = fleet.crowd(CLIENTS, "");
    let _unfinished = fleet.crowd(CLIENTS / 2, "GET /healthz HTTP/1.1\r\n");
    let _kept_alive = fleet.crowd(CLIENTS / 2, "GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n");
    for path in ["/healthz", "/readyz", "/metrics", "/api/v1/fleet"] {
        assert_eq!(fleet.status("GET", path, ""), 200, "{path}");
    }
    assert_eq!(fleet.ping(), 200);
    assert_eq!(silent[0].read(&mut [0]).unwrap(), 0);
    fleet.assert_spokes_reconnect();
    assert!(fleet.limited.logs().contains("too many connections"));
    assert!(!fleet.peer.logs()[peer_logs..].contains("peer is down"));
}

#[test]
fn streams_and_stalled_clients_cannot_take_every_connection() {
    let fleet = Fleet::start(40);
    // A list that fits in the sockets' buffers would not stall.
    let list = fleet.limited.json("/api/v1/hostedclusters?limit=10000");
    let bytes = list.to_string().len();
    assert!(bytes > 600_000, "{bytes}");
    let get = |path| format!("GET {path} HTTP/1.1\r\nHost: a\r\n\r\n");
    let unfinished = |route| {
        format!(
            "POST /peer/v2/{route} HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\nContent-Length: 9\r\n\r\n{{"
        )
    };
    let [_streams, lists, _scrapes, _pings, _reads] = [
        get("/api/v1/events/stream"),
        get("/api/v1/hostedclusters?limit=10000"),
        get("/metrics"),
        unfinished("ping"),
        unfinished("spokes"),
    ]
    .map(|text| fleet.crowd(CLIENTS / 5, &text));
    for path in ["/healthz", "/readyz"] {
        assert_eq!(fleet.status("GET", path, ""), 200, "{path}");
    }
    eventually_eq(|| fleet.ping(), 200);
    eventually_eq(|| fleet.status("GET", "/metrics", ""), 200);
    // The crowds are still there, so it was not a timeout that made room.
    assert_eq!(
        fleet.status("GET", "/api/v1/hostedclusters?limit=1", ""),
        503
    );
    eventually_eq(|| fleet.peer.json("/api/v1/fleet")["complete"].take(), true);
    drop(lists);
    fleet.assert_spokes_reconnect();
}
