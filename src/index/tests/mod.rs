mod attributes;
mod filters;
mod installs;
mod lives;
mod periods;

use std::{sync::Arc, time::Duration};

use super::*;
use crate::{
    health::Verdict,
    model::{Health, Kind, Operation},
    testing::{Builder, CATALOGUE, at, cluster, moment, new_cluster, pool},
};

const STALE_AFTER: u64 = 1000;

fn listed(name: &str, scope: Visibility, objects: &[Builder]) -> SpokeIndex {
    let mut spoke = SpokeIndex::new(
        name.into(),
        scope,
        Duration::from_secs(STALE_AFTER),
        CATALOGUE.clone(),
    );
    spoke.set_exporting(true, moment(100));
    relist(&mut spoke, objects, 100);
    spoke
}

fn spoke(objects: &[Builder]) -> SpokeIndex {
    listed("east-1", Visibility::default(), objects)
}

fn relist(spoke: &mut SpokeIndex, objects: &[Builder], seconds: u64) {
    spoke.replace(
        objects.iter().map(Builder::build).collect(),
        moment(seconds),
        moment(seconds),
    );
}

fn put(spoke: &mut SpokeIndex, object: Builder, seconds: u64) {
    spoke.apply(vec![Update::Put(object.build())], "1", moment(seconds));
}

fn entries(spoke: &SpokeIndex, kind: Kind) -> Vec<Arc<Entry>> {
    spoke.snapshot().view.as_ref().unwrap().entries[kind]
        .values()
        .cloned()
        .collect()
}

/// What the store would give the next process.
fn last_known(spoke: &SpokeIndex, seconds: u64) -> LastKnown {
    let stored = |entry: Arc<Entry>| {
        let Verdict {
            health,
            since,
            underway,
            state,
            ..
        } = entry.verdict.clone();
        LastKnownObject {
            object: entry.object.clone(),
            health,
            since,
            underway,
            state: (*state).clone(),
        }
    };
    let objects = Kind::ALL
        .into_iter()
        .flat_map(|kind| entries(spoke, kind))
        .map(stored)
        .collect();
    LastKnown {
        last_contact: Some(at(seconds)),
        objects,
    }
}

fn health(spoke: &SpokeIndex) -> Health {
    entries(spoke, Kind::HostedCluster)[0].verdict.health
}

#[test]
fn a_change_to_a_pool_judges_its_cluster_again() {
    let mut spoke = spoke(&[cluster("oak"), pool(2, 2)]);
    put(&mut spoke, pool(0, 2), 101);
    assert_eq!(health(&spoke), Health::Degraded);
    spoke.apply(
        vec![Update::Delete(
            Kind::NodePool,
            pool(0, 2).build().key.clone(),
        )],
        "1",
        moment(102),
    );
    assert_eq!(health(&spoke), Health::Healthy);
    assert!(
        spoke
            .snapshot()
            .view
            .as_ref()
            .unwrap()
            .counts
            .causes
            .is_empty()
    );
}

#[test]
fn pools_follow_their_cluster_into_silence_and_out_of_the_selection() {
    let mut spoke = listed(
        "east-1",
        Visibility {
            selected: true,
            ..Visibility::default()
        },
        &[pool(2, 2)],
    );
    assert!(entries(&spoke, Kind::NodePool).is_empty());
    put(
        &mut spoke,
        cluster("oak").set(
            "/metadata/labels/api.openshift.com~1limited-support",
            "true",
        ),
        101,
    );
    let shown = entries(&spoke, Kind::NodePool);
    assert!(shown[0].silenced && shown[0].id == "id-oak");
    relist(&mut spoke, &[pool(2, 2)], 102);
    assert!(entries(&spoke, Kind::NodePool).is_empty());
}

#[test]
fn an_object_made_again_under_its_name_has_never_served() {
    let mut spoke = spoke(&[cluster("oak")]);
    put(
        &mut spoke,
        new_cluster("oak")
            .with("Available=False")
            .set("/metadata/uid", "second"),
        101,
    );
    assert_eq!(health(&spoke), Health::Provisioning);
}

#[test]
fn an_outage_that_began_between_two_lists_has_its_own_start() {
    let mut spoke = spoke(&[cluster("oak").with_at("Available=False", 50)]);
    for (conditions, turned) in [("Available=False/Other", 50), ("Available=False", 150)] {
        relist(
            &mut spoke,
            &[cluster("oak").with_at(conditions, turned)],
            200,
        );
        assert_eq!(
            entries(&spoke, Kind::HostedCluster)[0].verdict.since,
            at(turned)
        );
    }
}

#[test]
fn neither_a_first_list_nor_an_idle_relist_counts_a_transition() {
    let transitions = |spoke: &SpokeIndex| {
        spoke
            .snapshot()
            .counters
            .transitions
            .values()
            .flatten()
            .sum::<u64>()
    };
    let mut spoke = spoke(&[cluster("oak"), pool(2, 2)]);
    relist(&mut spoke, &[cluster("oak"), pool(2, 2)], 101);
    assert_eq!(transitions(&spoke), 0);
    relist(
        &mut spoke,
        &[cluster("oak").with("Available=False"), pool(2, 2)],
        102,
    );
    assert_eq!(transitions(&spoke), 1);
}

#[test]
fn availability_is_metered_only_while_the_cluster_is_seen_and_exported() {
    let mut spoke = spoke(&[new_cluster("oak")]);
    put(&mut spoke, cluster("oak"), 110);
    put(&mut spoke, cluster("oak").with("Available=False"), 130);
    spoke.set_exporting(false, moment(133));
    spoke.set_exporting(true, moment(200));
    assert_eq!(availability_seconds(&spoke), (20, 0));
    spoke.contact(moment(204), moment(205));
    assert_eq!(availability_seconds(&spoke), (24, 4));
    // The time from the last proof to the loss is not counted.
    spoke.expire(moment(4000));
    assert_eq!(availability_seconds(&spoke), (24, 4));
}

/// The observed and unavailable seconds of the one cluster.
fn availability_seconds(spoke: &SpokeIndex) -> (u64, u64) {
    let availability_time =
        entries(spoke, Kind::HostedCluster)[0].availability_time(spoke.snapshot().observed_time);
    (
        availability_time.observed().as_secs(),
        availability_time.unavailable().as_secs(),
    )
}

#[test]
fn a_reader_finds_an_old_spoke_lost_and_changes_nothing() {
    let mut spoke = spoke(&[cluster("oak")]);
    spoke.take_changes();
    let published = spoke.snapshot();
    assert!(published.clone().as_of(moment(99 + STALE_AFTER)).is_live());
    let late = published.clone().as_of(moment(100 + STALE_AFTER));
    assert!(
        !late.is_live()
            && late.error.is_some()
            && late.counts(Kind::HostedCluster).unwrap()[Health::Unknown] == 1
    );
    assert!(published.is_live() && spoke.take_changes().is_empty());
}

#[test]
fn a_snapshot_keeps_its_objects_while_the_spoke_changes() {
    let mut spoke = spoke(&[cluster("oak")]);
    let before = spoke.snapshot();
    put(&mut spoke, cluster("oak").with("Available=False"), 101);
    put(&mut spoke, cluster("elm"), 101);
    let totals =
        [before, spoke.snapshot()].map(|snapshot| snapshot.counts(Kind::HostedCluster).unwrap());
    assert_eq!(
        totals.map(|counts| (counts.total(), counts[Health::Unavailable])),
        [(1, 0), (2, 1)]
    );
}

#[test]
fn finished_operations_are_timed_and_slow_ones_are_stuck() {
    let mut spoke = spoke(&[new_cluster("oak")]);
    let stuck = |spoke: &SpokeIndex, seconds| {
        entries(spoke, Kind::HostedCluster)[0].stuck(&StuckAfter::default(), at(seconds))
    };
    assert_eq!(
        (stuck(&spoke, 2699), stuck(&spoke, 2700)),
        (None, Some(Operation::Provision))
    );
    put(&mut spoke, cluster("oak"), 200);
    put(
        &mut spoke,
        cluster("oak").history(&["Partial", "Completed"]),
        300,
    );
    put(
        &mut spoke,
        cluster("oak").history(&["Completed", "Completed"]),
        405,
    );
    put(&mut spoke, cluster("oak").deleted(), 500);
    relist(&mut spoke, &[], 620);
    let counters = spoke.snapshot().counters.clone();
    let timed: Vec<_> = counters
        .durations
        .iter()
        .filter(|(_, times)| times.count > 0)
        .map(|((_, operation), times)| (*operation, times.count, times.sum))
        .collect();
    assert_eq!(
        timed,
        [
            (Operation::Provision, 1, 200.0),
            (Operation::Upgrade, 1, 400.0),
            (Operation::Delete, 1, 600.0)
        ]
    );
}
