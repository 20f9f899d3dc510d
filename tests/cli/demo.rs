use serde_json::json;

use crate::support::{Daemon, eventually, eventually_eq, fleetwatch};

#[test]
fn demo_shows_the_fleet_asked_for_with_something_to_look_at() {
    let flags = ["demo", "--spokes", "3", "--clusters", "12", "--seed", "5"];
    // What is set for a real fleet must not shard the demo.
    let mut demo = Daemon::spawn(fleetwatch(&flags).env("FLEETWATCH_TOTALS", "3")).ready();
    eventually("it says where to look", || {
        demo.stdout().contains(&demo.url("/"))
    });

    let fleet = demo.json("/api/v1/fleet");
    assert_eq!(
        fleet["spokes"],
        json!({"connecting": 0, "live": 3, "lost": 0})
    );
    let count = |health: &str| fleet["hostedClusters"][health].as_u64().unwrap();
    assert!(count("healthy") > 24, "{fleet}");
    for health in [
        "progressing",
        "degraded",
        "unavailable",
        "provisioning",
        "deleting",
    ] {
        assert!(count(health) > 0, "none is {health}: {fleet}");
    }
    let metrics = demo.metrics();
    for spoke in demo.column("/api/v1/spokes", "name") {
        assert_eq!(metrics.sum("hostedclusters", &[("spoke", &spoke)]), 12.0);
    }
    for flag in [
        "hostedcluster_stuck",
        "hostedcluster_paused",
        "hostedcluster_silenced",
    ] {
        assert_eq!(metrics.sum(flag, &[]), 1.0, "{flag}");
    }

    demo.signal("INT");
    assert!(demo.wait().success());
}

#[test]
fn demo_plays_a_night_of_three_incidents() {
    for size in [&[][..], &["--spokes", "4", "--clusters", "20"]] {
        let demo = Daemon::spawn(fleetwatch(&["demo"]).args(size)).ready();
        let incidents = || {
            let page = demo.json("/api/v1/incidents");
            let brief = |incident: &serde_json::Value| {
                json!([
                    incident["shared"],
                    incident["count"],
                    incident["cause"]["owner"]
                ])
            };
            page["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(brief)
                .collect::<Vec<_>>()
        };
        eventually_eq(
            incidents,
            [
                json!([{"spoke": "east-1"}, if size.is_empty() { 40 } else { 20 }, "operator"]),
                json!([{"targetVersion": "4.20.24"}, 5, "operator"]),
                json!([{"label:customer": "mosaic"}, 12, "user"]),
            ],
        );
    }
}

#[test]
fn demo_plays_a_good_release_a_bad_one_and_a_new_operator() {
    for size in [&[][..], &["--spokes", "4", "--clusters", "20"]] {
        let demo = Daemon::spawn(fleetwatch(&["demo"]).args(size)).ready();
        let gate = |query: &str| demo.json(&format!("/api/v1/gate?targetVersion={query}"));

        let bad = gate("4.20.24");
        assert_eq!(bad["decision"], "stop", "{bad}");
        assert_eq!(
            ["targeted", "failed", "rolledBack"].map(|count| &bad["rollout"][count]),
            [15, 5, 1],
            "{bad}"
        );

        let good = gate("4.19.18");
        assert_eq!(
            (&good["decision"], &good["rollout"]["failed"]),
            (&json!("wait"), &json!(0)),
            "{good}"
        );
        for state in ["done", "soaking", "inProgress"] {
            assert!(
                good["rollout"][state].as_u64() > Some(0),
                "none is {state}: {good}"
            );
        }
        assert!(
            good["rollout"]["medianSeconds"].as_u64() >= Some(9 * 60),
            "{good}"
        );
        assert_eq!(gate("4.19.18&labelSelector=wave%3D1")["decision"], "go");
        assert_eq!(gate("4.19.18&kind=NodePool")["decision"], "wait");

        let operators = || demo.column("/api/v1/rollouts?kind=Operator", "targetVersion");
        eventually_eq(operators, ["0.1.72", "0.1.71"]);
        for version in ["4.19.18", "4.20.24"] {
            let hint = format!(
                "fleetwatch gate --server {} --target-version {version}",
                demo.url("")
            );
            eventually("it says what to try", || demo.stdout().contains(&hint));
        }
    }
}
