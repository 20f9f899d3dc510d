//! One object's state in a rollout.

use super::*;
use crate::{
    model::{UpgradeFailure, UpgradeState},
    testing::{new_cluster, pool},
};

/// The state of the one object that the gate is about, with its failure.
fn state_in(fleet: &Fleet, gate: &Gate) -> String {
    let counts = fleet.rollout(gate).totals.counts;
    let states = UpgradeState::ALL
        .into_iter()
        .filter(|&state| counts[state] > 0)
        .map(UpgradeState::as_str);
    let failures = UpgradeFailure::ALL
        .into_iter()
        .filter(|&failure| counts.failed_by(failure) > 0)
        .map(UpgradeFailure::as_str);
    states.chain(failures).collect::<Vec<_>>().join(" ")
}

fn pool_gate(version: &str) -> Gate {
    Gate {
        kind: RolloutKind::NodePool,
        ..gate(version)
    }
}

fn pool_at(version: &str, target: &str) -> Builder {
    pool(2, 2)
        .set("/status/version", version)
        .set("/spec/release/image", image(target))
}

#[test]
fn a_cluster_is_judged_by_its_own_history_at_first_sight() {
    let rolling = |since| upgraded("oak", &[(NEW, since, None)]);
    let asked = untouched("oak").set("/spec/release/image", image(NEW));
    let control_plane = |cluster: Builder, completed| {
        cluster.set(
            "/status/controlPlaneVersion/history",
            history(&[(NEW, 60, completed), (OLD, 3000, Some(2990))]),
        )
    };
    let no_workers = |cluster: Builder| {
        cluster
            .with("DataPlaneConnectionAvailable=Unknown/NoWorkerNodesAvailable")
            .with_at(DEGRADED, ago(55))
    };
    let no_workers =
        |cluster| no_workers(cluster).with_at("ClusterVersionProgressing=True", ago(60));
    let installing = new_cluster("oak")
        .set("/spec/release/image", image(NEW))
        .with("Available=False");
    let created = |minutes| {
        installing
            .clone()
            .set("/metadata/creationTimestamp", at(ago(minutes)).to_string())
    };
    let cases = [
        (
            "soaked for the whole time",
            upgraded("oak", &[(NEW, 60, Some(30))]),
            "done",
        ),
        (
            "a minute short",
            upgraded("oak", &[(NEW, 60, Some(29))]),
            "soaking",
        ),
        ("rolling", rolling(179), "inProgress"),
        ("rolling for too long", rolling(180), "failed stuck"),
        (
            "partial, whatever the conditions say",
            rolling(200).with("ClusterVersionProgressing=False"),
            "failed stuck",
        ),
        (
            "paused",
            rolling(600).with("ReconciliationActive=False"),
            "inProgress",
        ),
        ("not begun", asked.clone(), "inProgress"),
        (
            "not begun, with a fault",
            asked.clone().with_at(DEGRADED, ago(1)),
            "inProgress",
        ),
        (
            "an invalid image",
            asked
                .clone()
                .with_at("ValidReleaseImage=False/InvalidImage", ago(5)),
            "failed refused",
        ),
        (
            "not upgradeable",
            asked.clone().with("Progressing=False/Blocked"),
            "failed refused",
        ),
        (
            "the refusal of a former release",
            rolling(5).with_at("ClusterVersionReleaseAccepted=False", ago(50)),
            "inProgress",
        ),
        (
            "degraded in mid-upgrade",
            rolling(10).with_at(DEGRADED, ago(10)),
            "failed fault",
        ),
        (
            "down after it",
            done("oak").with_at(DOWN, ago(2)),
            "failed fault",
        ),
        (
            "degraded before it",
            done("oak").with_at(DEGRADED, ago(61)),
            "done",
        ),
        (
            "a grace period that began before it",
            done("oak").with_at("Degraded=True/UnavailableReplicas", ago(61)),
            "done",
        ),
        (
            "a newer fault behind an older one",
            done("oak")
                .with("ValidConfiguration=False")
                .with_at(DEGRADED, ago(5)),
            "failed fault",
        ),
        (
            "a newer symptom of an older outage",
            done("oak").with(DOWN).with_at(DEGRADED, ago(5)),
            "done",
        ),
        (
            "its control plane rolls",
            control_plane(asked.clone(), None),
            "inProgress",
        ),
        (
            "its operators roll after that",
            control_plane(rolling(50), Some(50)).with("ClusterVersionProgressing=True"),
            "inProgress",
        ),
        (
            "its operators have not begun to",
            control_plane(asked.clone(), Some(50)),
            "inProgress",
        ),
        (
            "its operators have stalled",
            control_plane(rolling(300), Some(50)),
            "failed stuck",
        ),
        (
            "they have a release of their own",
            control_plane(untouched("oak"), Some(50))
                .set("/spec/controlPlaneRelease/image", image(NEW)),
            "done",
        ),
        (
            "a fault of the first attempt",
            upgraded(
                "oak",
                &[(NEW, 60, Some(50)), (OLD, 90, Some(80)), (NEW, 120, None)],
            )
            .with_at(DEGRADED, ago(100)),
            "failed fault",
        ),
        (
            "no longer says whether it serves",
            done("oak").with("Available=Unknown"),
            "unknown",
        ),
        (
            "being installed",
            created(10).with_at("Available=False", ago(10)),
            "inProgress",
        ),
        ("being installed for too long", created(50), "failed stuck"),
    ];
    for (what, cluster, expected) in cases {
        assert_eq!(
            state_in(&Fleet::new(&[&[cluster]]), &gate(NEW)),
            expected,
            "{what}"
        );
    }
    for cluster in [
        no_workers(control_plane(rolling(60), Some(50))),
        no_workers(rolling(400)),
    ] {
        let mut json = cluster.0;
        json["status"]["conditions"]
            .as_array_mut()
            .unwrap()
            .retain(|condition| condition["type"] != "DataPlaneConnectionAvailable");
        assert_eq!(
            state_in(&Fleet::new(&[&[Builder(json)]]), &gate(NEW)),
            "done",
            "it has no workers"
        );
    }
}

#[test]
fn a_refusal_of_the_former_spec_is_not_held_against_a_spec_that_is_still_unread() {
    let mut refused = untouched("oak")
        .set("/spec/release/image", image(NEW))
        .with_at("ValidReleaseImage=False", ago(30));
    refused = refused
        .with("ReconciliationSucceeded=True")
        .set("/metadata/generation", 3);
    refused = refused.set(
        "/metadata/managedFields",
        json!([{"time": at(NOW), "fieldsV1": {"f:spec": {}}}]),
    );
    for (observed, expected) in [(2, "inProgress"), (3, "failed refused")] {
        refused.0["status"]["conditions"]
            .as_array_mut()
            .unwrap()
            .last_mut()
            .unwrap()["observedGeneration"] = observed.into();
        assert_eq!(
            state_in(&Fleet::new(&[std::slice::from_ref(&refused)]), &gate(NEW)),
            expected
        );
    }
}

#[test]
fn a_history_without_times_makes_no_fault_an_older_one() {
    let entries =
        json!([{"state": "Completed", "version": NEW}, {"state": "Completed", "version": OLD}]);
    let cluster = done("oak").set("/status/version/history", entries);
    assert_eq!(
        state_in(&Fleet::new(&[std::slice::from_ref(&cluster)]), &gate(NEW)),
        "done"
    );
    assert_eq!(
        state_in(&Fleet::new(&[&[cluster.with(DEGRADED)]]), &gate(NEW)),
        "failed fault"
    );
}

#[test]
fn a_rollback_is_a_new_upgrade_and_is_counted_against_the_version_that_it_left() {
    let mut fleet =
        Fleet::new(&[&[upgraded("oak", &[(NEW, 240, None)]).with_at(DEGRADED, ago(200))]]);
    assert_eq!(state_in(&fleet, &gate(NEW)), "failed stuck");
    let rolling_back =
        upgraded("oak", &[(OLD, 0, None), (NEW, 240, None)]).with_at(DEGRADED, ago(200));
    fleet.put(&rolling_back);
    for fleet in [&fleet, &Fleet::new(&[&[rolling_back]])] {
        assert_eq!(
            [OLD, NEW].map(|version| state_in(fleet, &gate(version))),
            ["inProgress", "rolledBack"]
        );
    }
    fleet.put(&upgraded("oak", &[(OLD, 0, Some(0)), (NEW, 240, None)]));
    assert_eq!(
        [OLD, NEW].map(|version| state_in(&fleet, &gate(version))),
        ["soaking", "rolledBack"]
    );
    let (decision, reasons) = fleet.ask(&gate(NEW));
    assert_eq!(
        (decision, &*reasons[1]),
        (
            Decision::Unknown,
            "1 cluster rolled back from 4.19.8, and not counted: s0/clusters/oak"
        )
    );
    assert_eq!(
        fleet.decision(&Gate {
            counts_rollbacks: true,
            ..gate(NEW)
        }),
        Decision::Stop
    );
}

#[test]
fn a_digest_is_the_version_that_any_cluster_reports_for_it() {
    const IMAGE: &str = "registry.example.com/ocp-release@sha256:1f0c";
    let known = done("elm").set("/spec/release/image", IMAGE).set(
        "/status/version/desired",
        json!({"image": IMAGE, "version": NEW}),
    );
    let refused = untouched("oak")
        .set("/spec/release/image", IMAGE)
        .with("ValidReleaseImage=False");
    let mut fleet = Fleet {
        shards: 2,
        ..Fleet::new(&[&[known], std::slice::from_ref(&refused)])
    };
    assert_eq!(
        [NEW, "sha256:1f0c"].map(|name| state_in(&fleet, &gate(name))),
        ["failed done refused"; 2]
    );

    fleet = Fleet::new(&[&[done("elm"), refused]]);
    assert_eq!(state_in(&fleet, &gate("sha256:1f0c")), "failed refused");
    let note = "not counted: 1 cluster with the image sha256:1f0c, whose version nothing reports; 1 failed";
    assert_eq!(fleet.ask(&gate(NEW)).1.last().unwrap(), note);
}

#[test]
fn a_pool_is_followed_through_its_upgrade_and_back() {
    let updating =
        |pool: Builder, status, second| pool.with_at(&format!("UpdatingVersion={status}"), second);
    let mut fleet = Fleet::new(&[&[updating(pool_at(OLD, OLD), "False", 10)]]);
    fleet.put(&updating(pool_at(OLD, NEW), "False", 10));
    assert_eq!(state_in(&fleet, &pool_gate(NEW)), "inProgress");
    fleet.put(&updating(pool_at(OLD, NEW), "True", NOW + 2 * MINUTE));
    let finished = updating(pool_at(NEW, NEW), "False", NOW + 3 * MINUTE);
    fleet.put(&finished);
    assert_eq!(state_in(&fleet, &pool_gate(NEW)), "soaking");
    assert_eq!(
        fleet.rollout(&pool_gate(NEW)).duration_percentile(50),
        Some(60)
    );
    fleet.put(&finished.with_at("ValidPlatformConfig=False", NOW + 150));
    assert_eq!(state_in(&fleet, &pool_gate(NEW)), "failed fault");
    fleet.put(&updating(pool_at(NEW, OLD), "True", NOW + 5 * MINUTE));
    assert_eq!(
        [OLD, NEW].map(|version| state_in(&fleet, &pool_gate(version))),
        ["inProgress", "rolledBack"]
    );
}

#[test]
fn a_pool_that_names_no_target_in_mid_upgrade_is_not_blamed_on_its_old_version() {
    let by_digest = pool_at(OLD, NEW).set(
        "/spec/release/image",
        "registry.example.com/ocp-release@sha256:1f0c",
    );
    let failed = by_digest
        .clone()
        .with_at("UpdatingVersion=False/InplaceUpgradeFailed", ago(5));
    let beginning = by_digest
        .set("/metadata/name", "other")
        .with_at("UpdatingVersion=True", ago(1))
        .saying("Target version: 4.19.8");
    assert_eq!(
        state_in(
            &Fleet::new(&[std::slice::from_ref(&failed)]),
            &pool_gate("sha256:1f0c")
        ),
        "failed fault"
    );
    assert_eq!(
        state_in(&Fleet::new(&[&[failed, beginning]]), &pool_gate(NEW)),
        "failed inProgress fault"
    );
}

#[test]
fn a_pool_whose_version_changes_with_no_roll_soaks_from_then() {
    let mut fleet = Fleet::new(&[&[pool_at(OLD, OLD).with("UpdatingVersion=False")]]);
    fleet.put(&pool_at(NEW, NEW).with("UpdatingVersion=False"));
    assert_eq!(state_in(&fleet, &pool_gate(NEW)), "soaking");
}

#[test]
fn a_pool_is_judged_at_first_sight() {
    let finished = pool_at(NEW, NEW).with_at("UpdatingVersion=False", ago(40));
    let written = finished.clone().set(
        "/metadata/managedFields",
        json!([{"time": at(ago(60)), "fieldsV1": {"f:spec": {}}}]),
    );
    let cases = [
        (finished, "done"),
        (
            written
                .clone()
                .with_at("ValidPlatformConfig=False", ago(50)),
            "failed fault",
        ),
        (
            written.with_at("ValidPlatformConfig=False", ago(70)),
            "done",
        ),
        (
            pool_at(OLD, NEW).with_at("UpdatingVersion=True", ago(200)),
            "failed stuck",
        ),
        (
            pool_at(OLD, NEW).with_at("UpdatingVersion=False/InplaceUpgradeFailed", ago(5)),
            "failed fault",
        ),
        (
            pool_at(OLD, NEW).with("ValidReleaseImage=False"),
            "failed refused",
        ),
    ];
    for (at, (pool, expected)) in cases.into_iter().enumerate() {
        assert_eq!(
            state_in(&Fleet::new(&[&[pool]]), &pool_gate(NEW)),
            expected,
            "case {at}"
        );
    }
}

#[test]
fn a_rollout_has_its_durations_its_timeline_and_the_untouched_beside_it() {
    let mut clusters: Vec<_> = (1..=20)
        .map(|took| upgraded(&format!("c{took}"), &[(NEW, 120, Some(120 - took))]))
        .collect();
    clusters[0] = clusters[0].clone().with_at(DEGRADED, ago(30));
    clusters.push(done("gone").deleted());
    let others = [
        untouched("a").with_at(DOWN, ago(119)),
        untouched("b").with_at(DEGRADED, ago(121)),
        untouched("c"),
    ];
    let rollout = Fleet {
        shards: 2,
        ..Fleet::new(&[&others, &clusters])
    }
    .rollout(&gate(NEW));
    assert_eq!(
        [50, 95].map(|percent| rollout.duration_percentile(percent)),
        [Some(600), Some(19 * 60)]
    );
    assert_eq!(
        [rollout.failures(), rollout.untouched].map(|share| (share.failed, share.total)),
        [(1, 20), (1, 3)]
    );
    let timeline = rollout.timeline();
    let points = [0, 7, 89, 90, 120]
        .map(|minute| &timeline[minute])
        .map(|point| (point.started, point.completed, point.failed));
    assert_eq!(
        points,
        [
            (20, 0, 0),
            (20, 7, 0),
            (20, 20, 0),
            (20, 20, 1),
            (20, 20, 1)
        ]
    );
}
