//! `--auth kubernetes`, against a real API server.

use std::time::Duration;

use serde_json::json;

use crate::support::{ApiServer, Daemon, Http, eventually_eq, finish, objects, throughout};

fn allow(hub: &ApiServer, name: &str, path: &str, subject: &str) {
    let path = format!("--non-resource-url={path}");
    finish(
        &mut hub.kubectl(&["create", "clusterrole", name, "--verb=get", &path]),
        "",
    )
    .success();
    let mut bind = hub.kubectl(&[
        "create",
        "clusterrolebinding",
        name,
        "--clusterrole",
        name,
        subject,
    ]);
    finish(&mut bind, "").success();
}

fn account_token(hub: &ApiServer, audience: &str) -> String {
    let mut create = hub.kubectl(&[
        "-n",
        "clusters",
        "create",
        "token",
        "robot",
        "--audience",
        audience,
    ]);
    finish(&mut create, "").success().trim().to_owned()
}

#[test]
fn the_hub_decides_who_reads_and_its_answers_outlast_an_outage() {
    let mut hub = ApiServer::start();
    hub.apply(&objects::cluster("clusters", "oak"));
    let metadata = json!({"namespace": "clusters", "name": "robot"});
    hub.apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
    allow(&hub, "page", "/fleetwatch", "--user=alice");
    allow(
        &hub,
        "scrape",
        "/metrics",
        "--group=system:serviceaccounts:clusters",
    );
    let [ours, foreign] = ["fleetwatch", "vault"].map(|audience| account_token(&hub, audience));

    let flags = [
        "--auth",
        "kubernetes",
        "--hub-kubeconfig",
        &hub.admin_kubeconfig(),
    ];
    let daemon = Daemon::watching(&hub.kubeconfig(&["east"]), &flags).ready();
    let status = |token: &str, path: &str| Http::new().bearer(token).get(&daemon.url(path)).status;

    assert_eq!(daemon.get("/api/v1/fleet").status, 401);
    for (token, api, metrics) in [
        ("alice-token", 200, 403),
        (&ours, 403, 200),
        // Kubernetes lets any user get /api/*, which must not open this API.
        ("bob-token", 403, 403),
        (&foreign, 401, 401),
        ("wrong-token", 401, 401),
    ] {
        eventually_eq(
            || [status(token, "/api/v1/fleet"), status(token, "/metrics")],
            [api, metrics],
        );
    }

    hub.stop();
    // The unit tests of `auth::review` follow an outage beyond the cache's lifetime, on a paused clock.
    throughout(Duration::from_secs(2), || {
        assert_eq!(
            [
                status("alice-token", "/api/v1/fleet"),
                status("alice-token", "/metrics")
            ],
            [200, 403]
        );
        assert_eq!(
            [status(&ours, "/metrics"), status("wrong-token", "/metrics")],
            [200, 401]
        );
        assert_eq!(
            status("admin-token", "/api/v1/fleet"),
            503,
            "nobody new gets in"
        );
    });
    assert_eq!(daemon.get("/healthz").status, 200);

    hub.restart();
    eventually_eq(|| status("admin-token", "/api/v1/fleet"), 200);
    let logged = |message| daemon.logs().matches(message).count();
    eventually_eq(
        || {
            [
                "the hub cannot review tokens",
                "the hub reviews tokens again",
            ]
            .map(logged)
        },
        [1, 1],
    );
    for token in ["alice-token", "wrong-token", "admin-token", &ours] {
        assert!(!daemon.logs().contains(token));
    }
}
