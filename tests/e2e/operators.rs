//! Leases that stop and resume on a real API server, read with the role that `bootstrap rbac` prints.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};

use serde_json::{Value, json};

use crate::support::{
    ApiServer, Daemon, Mode, Relay, Scratch, eventually_eq, finish, fleetwatch, kubeconfig,
    objects::{self, CONTROL_PLANE_LEASE, HYPERSHIFT_LEASE, lease},
    throughout,
};

const OAK: &str = "east/clusters/oak";
const STALE_AFTER: [&str; 2] = ["--operator-stale-after", "6s"];

/// Applies `bootstrap rbac` for an account, and returns that account's kubeconfig.
fn bootstrap(server: &ApiServer, account: &str, flags: &[&str]) -> String {
    let account = ["--service-account", account];
    let manifests = finish(
        fleetwatch(&["bootstrap", "rbac"]).args(account).args(flags),
        "",
    )
    .success();
    finish(&mut server.kubectl(&["apply", "-f", "-"]), manifests).success();
    let command = [
        "bootstrap",
        "kubeconfig",
        "--name",
        "east",
        "--kubeconfig",
        &server.admin_kubeconfig(),
    ];
    finish(fleetwatch(&command).args(account), "").success()
}

/// Sets its flag when it is dropped, so that a failed assertion ends the thread that renews.
struct Done<'a>(&'a AtomicBool);

impl Drop for Done<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

#[test]
fn a_lease_that_stops_is_noticed_and_so_is_one_that_resumes() {
    let server = ApiServer::start();
    let _controllers = server.controllers("serviceaccount-token");
    let leases = [
        ("hypershift", HYPERSHIFT_LEASE),
        ("clusters-oak", CONTROL_PLANE_LEASE),
    ];
    for (namespace, name) in leases {
        server.apply(&lease(namespace, name, 0));
    }
    server.apply(&objects::cluster("clusters", "oak"));
    let metadata = json!({"namespace": "hypershift", "name": "supported-versions"});
    server.apply(
        &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"server-version": "abc123"}}),
    );
    let full = bootstrap(&server, "full/reader", &[]);
    let narrow = bootstrap(&server, "narrow/reader", &["-n", "clusters"]);

    let [hypershift, control_plane] = &[true; 2].map(AtomicBool::new);
    let done = &AtomicBool::new(false);
    thread::scope(|scope| {
        let _done = Done(done);
        scope.spawn(|| {
            // The holder changes every third renewal, as in a handover.
            for renewals in (1..).take_while(|_| !done.load(Relaxed)) {
                let running = leases
                    .iter()
                    .zip([hypershift, control_plane])
                    .filter(|(_, runs)| runs.load(Relaxed));
                for ((namespace, name), _) in running {
                    server.apply(&lease(namespace, name, renewals));
                }
                thread::sleep(Duration::from_millis(400));
            }
        });
        let daemon = Daemon::watching(&full, &STALE_AFTER);
        let unprivileged =
            Daemon::watching(&narrow, &[&STALE_AFTER[..], &["-n", "clusters"]].concat());
        eventually_eq(
            || daemon.spoke("east")["operator"]["version"].take(),
            "abc123",
        );
        throughout(Duration::from_secs(8), || {
            assert_eq!(daemon.cluster(OAK)["health"], "healthy");
        });

        control_plane.store(false, Relaxed);
        daemon.await_health(OAK, "unknown");
        let cause = daemon.cluster(OAK)["cause"].take();
        assert_eq!(
            [&cause["type"], &cause["owner"]],
            ["ControlPlaneOperator", "operator"]
        );
        control_plane.store(true, Relaxed);
        daemon.await_health(OAK, "healthy");

        hypershift.store(false, Relaxed);
        assert!(
            daemon
                .await_lost("east", "operator")
                .contains("namespace hypershift")
        );
        assert_eq!(
            [
                &daemon.spoke("east")["operator"]["state"],
                &daemon.cluster(OAK)["health"]
            ],
            ["stopped", "unknown"]
        );
        assert_eq!(daemon.json("/api/v1/fleet")["complete"], false);
        assert_eq!(
            daemon
                .metrics()
                .value("spoke_operator_up", &[("spoke", "east")]),
            Some(0.0)
        );
        unprivileged.await_live("east");
        assert_eq!(
            unprivileged.spoke("east")["operator"],
            json!({"state": "unknown", "version": Value::Null, "lastRenewed": Value::Null})
        );

        hypershift.store(true, Relaxed);
        daemon.await_health(OAK, "healthy");
        assert_eq!(
            daemon.column("/api/v1/events?change=spoke", "to"),
            ["live", "lost", "live"]
        );
    });

    let files = Scratch::new();
    let checked = finish(
        &mut fleetwatch(&[
            "check",
            "-n",
            "clusters",
            "--spoke-kubeconfig",
            &files.write("narrow", narrow),
        ]),
        "",
    );
    assert!(
        checked.code == Some(0)
            && checked
                .stderr
                .contains("a stopped HyperShift operator would go unnoticed"),
        "{checked:?}"
    );
}

#[test]
fn a_stopped_operator_is_noticed_behind_a_firewall_that_forgets_idle_connections() {
    let server = ApiServer::start();
    server.apply(&lease("hypershift", HYPERSHIFT_LEASE, 0));
    let mut relay = Relay::to(server.port);
    relay.set(Mode::ForgetIdle);
    let config = kubeconfig(&[(
        "east",
        server.authority.cluster(&relay.url()),
        json!({"token": "admin-token"}),
    )]);
    // Each watch ends after 1 s, and the Leases' connection is idle for 4.5 s.
    let daemon = Daemon::watching(&config, &["--stale-after=6s", "--operator-stale-after=18s"]);
    daemon.await_lost("east", "operator");
}
