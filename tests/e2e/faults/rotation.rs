//! Credentials that are replaced under a running daemon.

use std::{fs, os::unix::fs::symlink, time::Duration};

use serde_json::json;

use super::QUICK;
use crate::support::{
    ApiServer, Authority, Daemon, Relay, Scratch, kubeconfig, objects::cluster, throughout,
};

/// Spokes, named for what is rotated, and the stage at which a wrong one fails.
const ROTATED: [(&str, &str); 4] = [
    ("inline", "auth"),
    ("token-file", "auth"),
    ("certificate", "auth"),
    ("authority", "tls"),
];

/// Updates files as the kubelet does a mounted Secret: all at once, by swapping the `..data` link.
fn mount(files: &Scratch, revision: &str, entries: &[(&str, String)]) {
    for (name, content) in entries {
        files.write(&format!("spokes/{revision}/{name}"), content);
        _ = symlink(
            format!("..data/{name}"),
            files.join(&format!("spokes/{name}")),
        );
    }
    symlink(revision, files.join("spokes/..next")).unwrap();
    fs::rename(files.join("spokes/..next"), files.join("spokes/..data")).unwrap();
}

#[test]
fn rotated_credentials_are_picked_up_and_other_spokes_are_left_alone() {
    let server = ApiServer::start();
    let files = Scratch::new();
    server.apply(&cluster("clusters", "oak"));
    let relay = Relay::to(server.port);
    let watcher = json!({"token": "watcher-token"});
    let config = |cluster, user| kubeconfig(&[("admin", cluster, user)]);
    let spokes = |token: &str| {
        let certificate = json!({"client-certificate": files.join("tls.crt"), "client-key": files.join("tls.key")});
        let authority =
            json!({"server": server.url(), "certificate-authority": files.join("ca.crt")});
        [
            ("inline", config(server.cluster(), json!({"token": token}))),
            (
                "token-file",
                config(server.cluster(), json!({"tokenFile": files.join("token")})),
            ),
            ("certificate", config(server.cluster(), certificate)),
            ("authority", config(authority, watcher.clone())),
            (
                "bystander",
                config(server.authority.cluster(&relay.url()), watcher.clone()),
            ),
        ]
    };
    let issue = |revision, token: &str, authority: &Authority| {
        let identity = authority.issue("watcher");
        files.write("tls.crt", identity.certificate);
        files.write("tls.key", identity.key);
        files.write("ca.crt", authority.pem());
        files.write("token", format!("{token}\n"));
        mount(&files, revision, &spokes(token));
    };

    let start = |flags: &[&str]| {
        Daemon::run(&[&["--spoke-kubeconfig", &files.join("spokes")], flags].concat()).ready()
    };
    let await_refusals =
        |daemon: &Daemon| ROTATED.map(|(spoke, stage)| daemon.await_lost(spoke, stage));

    // Credentials that work are swapped in place. The server hears of them when the watches are opened again.
    issue("..0", "second-watcher-token", &server.authority);
    let daemon = start(&["--stale-after", "15s"]);
    issue("..1", "watcher-token", &server.authority);
    throughout(Duration::from_secs(10), || {
        assert_eq!(daemon.column("/api/v1/events", "to"), ["live"; 5]);
    });
    drop(daemon);

    // Credentials that still work are replaced too, which shows when their successors do not.
    let daemon = start(&QUICK);
    for (spoke, _) in &ROTATED {
        daemon.await_live(spoke);
    }
    issue("..2", "revoked-token", &Authority::new());
    await_refusals(&daemon);
    drop(daemon);

    let daemon = start(&["--stale-after", "10m"]);
    await_refusals(&daemon);
    // With both its watches delivering, the bystander has no reason to connect again.
    server.apply(&cluster("clusters", "elm"));
    daemon.await_health("bystander/clusters/elm", "healthy");
    let connections = relay.accepted();

    issue("..3", "second-watcher-token", &server.authority);
    for (spoke, _) in ROTATED {
        daemon.await_health(&format!("{spoke}/clusters/oak"), "healthy");
    }
    assert_eq!(relay.accepted(), connections);
}
