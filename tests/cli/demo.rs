use serde_json::json;

use crate::support::{Daemon, eventually, eventually_eq, fleetwatch};

#[test]
fn demo_shows_the_fleet_asked_for_with_something_to_look_at() {
    let flags = ["demo", "--spokes", "3", "--clusters", "12", "--seed", "5"];
    // What is set for a real fleet must not shard the demo.
    let mut demo = Daemon::spawn(fleetwatch(&flags).env("FLEETWATCH_TOTALS", "3")).ready();
    eventually("it says where to look", || demo.stdout().contains(&demo.url("/")));

    let fleet = demo.json("/api/v1/fleet");
    assert_eq!(fleet["spokes"], json!({"connecting": 0, "live": 3, "lost": 0}));
    let count = |health: &str| fleet["hostedClusters"][health].as_u64().unwrap();
    assert!(count("healthy") > 24, "{fleet}");
    for health in ["progressing", "degraded", "unavailable", "provisioning", "deleting"] {
        assert!(count(health) > 0, "none is {health}: {fleet}");
    }
    let metrics = demo.metrics();
    for spoke in demo.column("/api/v1/spokes", "name") {
        assert_eq!(metrics.sum("hostedclusters", &[("spoke", &spoke)]), 12.0);
    }
    for flag in ["hostedcluster_stuck", "hostedcluster_paused", "hostedcluster_silenced"] {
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
            let brief = |it: &serde_json::Value| json!([it["shared"], it["count"], it["cause"]["owner"]]);
            Vec::from_iter(page["items"].as_array().unwrap().iter().map(brief))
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
