//! What is found at first sight.

use super::*;
use crate::model::Attribute;

#[test]
fn two_failures_are_no_incident_and_three_can_be() {
    let mut fleet = Fleet::regular(300);
    fleet.set("subscription", |index| index % 100);
    fleet.fail_now([5, 105]);
    assert_eq!(fleet.incidents(), [""; 0]);
    fleet.fail_now([205]);
    assert_eq!(fleet.incidents(), ["subscription=5: 3"]);
}

#[test]
fn scattered_failures_are_no_incident() {
    let mut fleet = Fleet::regular(1000);
    fleet.fail((0..1000).step_by(47));
    assert_eq!(fleet.incidents(), [""; 0]);
}

#[test]
fn a_release_is_named_with_its_evidence() {
    let mut fleet = Fleet::regular(150);
    fleet.set("targetVersion", |index| if index % 10 == 0 { 8 } else { 7 });
    fleet.fail([0, 30, 50, 80, 140, 77]);
    assert_eq!(fleet.incidents(), ["targetVersion=8: 5"]);
    let incident = &fleet.incident_store.incidents[0];
    assert_eq!(
        incident.summary(),
        "5 of 15 clusters going to 8 are unavailable, against 1 of 135 others"
    );
    assert_eq!(
        incident.since, fleet.failing[&140].1,
        "it dates from its oldest member's own timestamp"
    );
}

#[test]
fn a_pair_is_named_only_if_neither_half_explains_it() {
    let mut fleet = Fleet::regular(600);
    fleet.fail(fleet.with("targetVersion=2,proxy=1").into_iter().take(22));
    assert_eq!(fleet.incidents(), ["targetVersion=2,proxy=1: 22"]);

    let mut fleet = Fleet::regular(600);
    fleet.fail(fleet.with("targetVersion=2").into_iter().step_by(2));
    assert_eq!(fleet.incidents(), ["targetVersion=2: 43"]);
}

#[test]
fn of_factors_that_select_the_same_clusters_the_most_useful_is_named() {
    let mut fleet = Fleet::regular(300);
    for key in ["namespace", "region", "spokeLabel:rack"] {
        fleet.set(key, |index| index / 10);
    }
    fleet.fail(30..40);
    assert_eq!(fleet.incidents(), ["spoke=3: 10"]);
}

#[test]
fn two_faults_with_one_cause_are_two_incidents() {
    let mut fleet = Fleet::regular(600);
    fleet.set("region", |index| index / 60);
    fleet.fail((0..20).chain(fleet.with("label:customer=22")));
    assert_eq!(
        fleet.incidents(),
        ["label:customer=22: 26", "spoke=0: 10", "spoke=1: 10"]
    );
}

#[test]
fn many_broken_spokes_are_not_the_platform_that_they_are_on() {
    let mut fleet = Fleet::regular(4000);
    fleet.set("platform", |index| index / 2000);
    let broken: Vec<_> = (0..200).step_by(10).collect();
    fleet.fail(broken.iter().flat_map(|spoke| spoke * 10..spoke * 10 + 10));
    let mut expected: Vec<_> = broken
        .iter()
        .map(|spoke| format!("spoke={spoke}: 10"))
        .collect();
    expected.sort();
    assert_eq!(fleet.incidents(), expected);
}

#[test]
fn a_part_of_a_fault_is_an_incident_only_if_it_stands_out_there() {
    let mut fleet = Fleet::regular(3000);
    fleet.set("spoke", |index| index / 50);
    fleet.set("region", |index| index / 1000);
    fleet.set("subscription", |index| {
        if (500..1050).contains(&index) {
            0
        } else {
            index
        }
    });
    fleet.fail((0..1000).step_by(4));
    assert_eq!(fleet.incidents(), ["region=0: 250"]);
    fleet.fail(0..50);
    assert_eq!(
        fleet.incidents_after(MINUTE * 5),
        ["region=0: 237", "spoke=0: 50"]
    );
}

#[test]
fn failures_that_share_only_their_time_are_an_incident_without_a_factor() {
    let mut fleet = Fleet::regular(1000);
    fleet.fail([3, 500]);
    fleet.fail_now((0..1000).step_by(83));
    assert_eq!(fleet.incidents(), [": 13"]);
    assert_eq!(
        fleet.incident_store.incidents[0].summary(),
        "13 of 1000 clusters are unavailable, and all began within 15s"
    );
}

#[test]
fn a_fault_of_the_whole_fleet_is_one_incident() {
    let mut fleet = Fleet::regular(300);
    fleet.fail(0..300);
    assert_eq!(fleet.incidents(), [": 300"]);
}

#[test]
fn the_pools_of_one_cluster_are_one_piece_of_evidence() {
    let mut fleet = Fleet::regular(300);
    fleet.fail_now(30..36);
    let cluster_key = fleet.object(30).cluster_key;
    let pools = (30..36).map(|index| FailingObject {
        cluster_key: cluster_key.clone(),
        ..fleet.object(index)
    });
    fleet.analyse_objects(&pools.collect::<Vec<_>>());
    assert_eq!(fleet.incident_store.incidents, []);
}

#[test]
fn the_node_or_the_image_of_the_failing_pods_is_a_factor() {
    for (key, clusters) in [
        (Attribute::Node, [30, 31, 34, 38]),
        (Attribute::Image, [3, 71, 154, 238]),
    ] {
        let mut fleet = Fleet::regular(300);
        fleet.fail(clusters);
        let mut objects = clusters.map(|index| fleet.object(index));
        for object in &mut objects {
            object.terms.push((key.into(), "x".into()));
            object.cannot_pull_image = key == Attribute::Image;
        }
        fleet.analyse_objects(&objects);
        let factors: Vec<_> = fleet
            .incident_store
            .open()
            .map(|incident| incident.membership.factor.to_string())
            .collect();
        assert_eq!(factors, [format!("{key}=x")]);
    }
}
