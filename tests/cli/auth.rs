//! `--auth token` and TLS.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
};

use fleetwatch::sim::Simulator;

use crate::support::{
    Authority, Daemon, Http, Scratch, eventually, eventually_eq, finish, fleetwatch, free_ports,
};

/// A daemon with no spokes.
fn run(files: &Scratch, flags: &[&str]) -> Daemon {
    files.write("spokes/.empty", "");
    Daemon::run(&[&["--spoke-kubeconfig", &files.join("spokes")], flags].concat())
}

#[test]
fn every_route_but_the_probes_refuses_a_missing_or_wrong_token() {
    let files = Scratch::new();
    let token = files.write("token", "  sesame\n");
    let daemon = run(&files, &["--auth", "token", "--auth-token-file", &token]).ready();
    let authorized = Http::new().bearer("sesame");

    let description = authorized.get(&daemon.url("/api/openapi.json")).ok().json();
    let described = description["paths"].as_object().unwrap().keys();
    let mut paths: Vec<_> = described.map(|path| path.replace(['{', '}'], "")).collect();
    assert!(paths.contains(&"/api/v1/fleet".to_owned()));
    paths.retain(|path| !["/healthz", "/readyz"].contains(&path.as_str()));
    let others = [
        "/",
        "/metrics",
        "/api/openapi.json",
        "/peer/v2/ping",
        "/healthz/",
        "/nowhere",
    ];
    paths.extend(others.map(str::to_owned));
    let basic = Http::new().header("authorization", "Basic OnNlc2FtZQ==");
    for path in paths {
        for stranger in [&Http::new(), &Http::new().bearer("sesam"), &basic] {
            let reply = stranger.get(&daemon.url(&path));
            assert_eq!(
                (reply.status, reply.header("www-authenticate")),
                (401, "Bearer"),
                "{path}"
            );
            assert_eq!(reply.header("content-type"), "application/problem+json");
        }
    }
    assert_eq!(
        Http::new()
            .send("POST", &daemon.url("/metrics"), "")
            .unwrap()
            .status,
        401
    );
    let browser = Http::new()
        .header("accept", "text/html,*/*")
        .get(&daemon.url("/"));
    assert!(browser.status == 401 && browser.header("content-type").starts_with("text/html"));
    daemon.get("/healthz").ok();
    authorized.get(&daemon.url("/metrics")).ok();

    let mut stream = TcpStream::connect(daemon.address).unwrap();
    stream
        .write_all(b"GET /api/v1/events/stream HTTP/1.0\r\nAuthorization: Bearer sesame\r\n\r\n")
        .unwrap();
    let mut lines = BufReader::new(stream).lines().map(Result::unwrap);
    assert!(lines.any(|line| line == ": connected"));
    files.write("token", "barley");
    assert!(lines.take(20).count() < 20, "the stream outlives its token");
    eventually_eq(|| authorized.get(&daemon.url("/metrics")).status, 401);
    authorized
        .bearer("barley")
        .get(&daemon.url("/metrics"))
        .ok();
    assert!(!daemon.logs().contains("sesam") && !daemon.logs().contains("barley"));
}

#[test]
fn settings_that_would_not_protect_stop_the_start() {
    let files = Scratch::new();
    let empty = files.write("empty", "\n");
    let missing = files.join("missing");
    let certificate = files.write("tls.crt", Authority::new().issue("a").certificate);
    let other_key = files.write("tls.key", Authority::new().issue("b").key);
    files.write("spokes/.empty", "");
    for (flags, named) in [
        (&["--auth", "token"][..], "--auth-token-file"),
        (&["--auth-token-file", &empty], "--auth"),
        (&["--tls-cert", &certificate], "--tls-key"),
        (
            &["--auth", "token", "--auth-token-file", &empty],
            "is empty",
        ),
        (
            &["--auth", "token", "--auth-token-file", &missing],
            &missing,
        ),
        (
            &["--tls-cert", &certificate, "--tls-key", &other_key],
            "does not match",
        ),
        (
            &["--tls-cert", &empty, "--tls-key", &other_key],
            "no PEM certificate",
        ),
    ] {
        let mut run = fleetwatch(&["run", "--listen", "127.0.0.1:0", "--spoke-kubeconfig"]);
        let refusal = finish(run.arg(files.join("spokes")).args(flags), "");
        assert!(
            refusal.code == Some(2) && refusal.stderr.contains(named),
            "{refusal:?}"
        );
    }
}

#[test]
fn peers_use_the_token_and_follow_a_change_of_ca() {
    let files = Scratch::new();
    let simulator = Simulator::start().unwrap();
    simulator.spoke("east");
    let serve_under = |authority: &Authority| {
        let identity = authority.issue("fleetwatch");
        (
            files.write("tls.crt", identity.certificate),
            files.write("tls.key", identity.key),
        )
    };
    let old = Authority::new();
    let new = Authority::new();
    let (certificate, key) = serve_under(&old);
    let ca = files.write("ca.crt", new.pem());
    let token = files.write("token", "sesame");
    let ports = free_ports();
    let shards = ["0", "1"].map(|index| {
        let listen = format!("127.0.0.1:{}", ports.replace("{index}", index));
        let peers = format!("https://127.0.0.1:{ports}");
        let flags = [
            [
                "--index",
                index,
                "--totals",
                "2",
                "--listen",
                &listen,
                "--peer-url",
                &peers,
            ],
            [
                "--tls-cert",
                &certificate,
                "--tls-key",
                &key,
                "--peer-ca",
                &ca,
                "--auth",
                "token",
            ],
        ];
        let flags = [flags.as_flattened(), &["--auth-token-file", &token]].concat();
        let mut shard = Daemon::simulated(&simulator, &flags);
        shard.scheme = "https";
        shard.http = Http::trusting(&(old.pem() + &new.pem())).bearer("sesame");
        shard.ready()
    });
    let missing = || shards[0].json("/api/v1/fleet")["missingShards"].to_string();
    assert_eq!(
        missing(),
        "[1]",
        "the peer's certificate is not from --peer-ca"
    );
    assert!(!Http::new().is_ok(&format!("http://{}/healthz", shards[0].address)));

    files.write("ca.crt", old.pem());
    eventually_eq(missing, "[]");

    serve_under(&new);
    let trusting_new = Http::trusting(&new.pem());
    eventually("the new certificate is served", || {
        trusting_new.is_ok(&shards[0].url("/healthz"))
    });
}
