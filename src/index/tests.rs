use std::{sync::Arc, time::Duration};

use super::*;
use crate::{
    model::{Health, Kind, Operation},
    testing::{Builder, CATALOGUE, at, cluster, new_cluster, pool},
};

const STALE_AFTER: u64 = 1000;

fn listed(name: &str, scope: Visibility, objects: &[Builder]) -> SpokeIndex {
    let mut spoke = SpokeIndex::new(name.into(), scope, Duration::from_secs(STALE_AFTER), CATALOGUE.clone());
    spoke.set_exporting(true, at(100));
    relist(&mut spoke, objects, 100);
    spoke
}

fn spoke(objects: &[Builder]) -> SpokeIndex {
    listed("east-1", Visibility::default(), objects)
}

fn relist(spoke: &mut SpokeIndex, objects: &[Builder], seconds: u64) {
    spoke.replace(objects.iter().map(Builder::build).collect(), at(seconds), at(seconds));
}

fn put(spoke: &mut SpokeIndex, object: Builder, seconds: u64) {
    spoke.apply(vec![Update::Put(object.build())], "1", at(seconds));
}

fn entries(spoke: &mut SpokeIndex, kind: Kind) -> Vec<Arc<Entry>> {
    spoke.snapshot(at(100)).view.unwrap().entries[kind].values().cloned().collect()
}

fn health(spoke: &mut SpokeIndex) -> Health {
    entries(spoke, Kind::HostedCluster)[0].verdict.health
}

#[test]
fn a_change_to_a_pool_judges_its_cluster_again() {
    let mut spoke = spoke(&[cluster("oak"), pool(2, 2)]);
    put(&mut spoke, pool(0, 2), 101);
    assert_eq!(health(&mut spoke), Health::Degraded);
    spoke.apply(vec![Update::Delete(Kind::NodePool, pool(0, 2).build().key.clone())], "1", at(102));
    assert_eq!(health(&mut spoke), Health::Healthy);
    assert!(spoke.snapshot(at(102)).view.unwrap().causes.is_empty());
}

#[test]
fn pools_follow_their_cluster_into_silence_and_out_of_the_selection() {
    let mut spoke = listed("east-1", Visibility { selected: true, ..Visibility::default() }, &[pool(2, 2)]);
    assert!(entries(&mut spoke, Kind::NodePool).is_empty());
    put(&mut spoke, cluster("oak").set("/metadata/labels/api.openshift.com~1limited-support", "true"), 101);
    let shown = entries(&mut spoke, Kind::NodePool);
    assert!(shown[0].silenced && shown[0].id == "id-oak");
    relist(&mut spoke, &[pool(2, 2)], 102);
    assert!(entries(&mut spoke, Kind::NodePool).is_empty());
}

#[test]
fn an_object_made_again_under_its_name_has_never_served() {
    let mut spoke = spoke(&[cluster("oak")]);
    put(&mut spoke, new_cluster("oak").with("Available=False").set("/metadata/uid", "second"), 101);
    assert_eq!(health(&mut spoke), Health::Provisioning);
}

#[test]
fn neither_a_first_sight_nor_an_idle_relist_counts_a_transition() {
    let transitions = |spoke: &mut SpokeIndex| spoke.snapshot(at(100)).counters.transitions.values().sum::<u64>();
    let mut spoke = spoke(&[cluster("oak"), pool(2, 2)]);
    relist(&mut spoke, &[cluster("oak"), pool(2, 2)], 101);
    assert_eq!(transitions(&mut spoke), 0);
    relist(&mut spoke, &[cluster("oak").with("Available=False"), pool(2, 2)], 102);
    assert_eq!(transitions(&mut spoke), 1);
}

#[test]
fn availability_is_metered_only_while_the_cluster_is_seen_and_exported() {
    let mut spoke = spoke(&[new_cluster("oak")]);
    put(&mut spoke, cluster("oak"), 110);
    put(&mut spoke, cluster("oak").with("Available=False"), 130);
    spoke.set_exporting(false, at(133));
    spoke.set_exporting(true, at(200));
    spoke.snapshot(at(204));
    spoke.expire(at(100 + STALE_AFTER));
    let snapshot = spoke.snapshot(at(5000));
    let meter = entries(&mut spoke, Kind::HostedCluster)[0].meter(snapshot.stopwatch);
    assert_eq!((meter.observed.as_secs(), meter.unavailable.as_secs()), (27, 7));
}

#[test]
fn finished_operations_are_timed_and_slow_ones_are_stuck() {
    let mut spoke = spoke(&[new_cluster("oak")]);
    let stuck = |spoke: &mut SpokeIndex, seconds| {
        entries(spoke, Kind::HostedCluster)[0].stuck(&StuckAfter::default(), at(seconds))
    };
    assert_eq!((stuck(&mut spoke, 2699), stuck(&mut spoke, 2700)), (None, Some(Operation::Provision)));
    put(&mut spoke, cluster("oak"), 200);
    put(&mut spoke, cluster("oak").history(&["Partial", "Completed"]), 300);
    put(&mut spoke, cluster("oak").history(&["Completed", "Completed"]), 405);
    put(&mut spoke, cluster("oak").deleted(), 500);
    relist(&mut spoke, &[], 620);
    let counters = spoke.snapshot(at(620)).counters;
    let timed: Vec<_> =
        counters.durations.iter().map(|((_, operation), times)| (*operation, times.count, times.sum)).collect();
    assert_eq!(
        timed,
        [(Operation::Provision, 1, 200.0), (Operation::Upgrade, 1, 400.0), (Operation::Delete, 1, 600.0)]
    );
}
