//! What a store keeps, and what it forgets.

use super::*;

on_both_stores!(
    a_restored_spoke_has_the_same_objects_and_verdicts,
    a_restored_object_keeps_the_starts_of_its_grace_periods,
    an_empty_spoke_is_remembered_and_a_released_one_is_not,
    retention_forgets_available_time_with_the_outages_around_it,
);

impl TestShard {
    /// Ends the process, and returns its first entry of each kind.
    fn stop(mut self) -> [Entry; 2] {
        Kind::ALL.map(|kind| self.entries(kind).remove(0))
    }
}

fn a_restored_spoke_has_the_same_objects_and_verdicts(storage: &Storage) {
    let mut before = TestShard::start(storage, 0);
    // Only the verdict's memory says that this cluster has served, and that its pool lost a node.
    before.list(
        &[new_cluster("oak").with("Available=True"), pool(2, 2)],
        100,
    );
    before.put(new_cluster("oak").with("Available=False"), 1, 101);
    before.put(pool(1, 2), 2, 102);

    let before = before.stop();
    let mut after = TestShard::start(storage, 0);
    let last_known = after.store.last_known(&SPOKE.into()).unwrap();
    after.spoke.restore(last_known, moment(500));
    for (kind, health) in [
        (Kind::HostedCluster, Health::Unavailable),
        (Kind::NodePool, Health::Degraded),
    ] {
        let was = before[kind as usize].clone();
        let is = after.entries(kind).remove(0);
        assert_eq!(is.verdict.health, health);
        assert_eq!(
            (is.object, is.verdict, is.id),
            (was.object, was.verdict, was.id)
        );
    }
}

fn a_restored_object_keeps_the_starts_of_its_grace_periods(storage: &Storage) {
    let mut before = TestShard::start(storage, 0);
    let oak = |reason: &str| {
        let oak = cluster("oak").with(&format!(
            "AutoNodeEnabled=False/{reason} ReconciliationSucceeded=True"
        ));
        let mut oak = oak
            .set("/metadata/generation", 2)
            .set("/status/autoNode/nodeClaimCount", 1);
        oak.0["status"]["conditions"][2]["observedGeneration"] = 1.into();
        oak
    };
    before.list(&[oak("AutoNodeNotConfigured"), pool(2, 4)], 100);
    before.put(oak("AutoNodeProgressing"), 1, 101);
    before.put(pool(3, 4), 2, 102);

    let before = before.stop();
    let mut after = TestShard::start(storage, 0);
    after
        .spoke
        .restore(after.store.last_known(&SPOKE.into()).unwrap(), moment(500));
    let [cluster, pool] = Kind::ALL.map(|kind| {
        let was = before[kind as usize].clone();
        let is = after.entries(kind).remove(0);
        assert_eq!((&is.object, &is.verdict), (&was.object, &was.verdict));
        is.verdict.state
    });
    assert_eq!(
        (cluster.abnormal_since[0].1, cluster.unobserved_since),
        (moment(101).time, Some(moment(10).time))
    );
    assert_eq!(pool.progressed, Some(moment(102).time));
}

fn an_empty_spoke_is_remembered_and_a_released_one_is_not(storage: &Storage) {
    let mut shard = TestShard::start(storage, 0);
    shard.list(&[], 100);
    assert!(shard.store.last_known(&SPOKE.into()).is_some());
    shard.put(cluster("oak"), 1, 101);
    shard.act(|spoke| spoke.release(moment(102)));
    assert!(shard.store.last_known(&SPOKE.into()).is_none());
}

fn retention_forgets_available_time_with_the_outages_around_it(storage: &Storage) {
    let mut shard = TestShard::new(storage, 0);
    shard.put(down(), 1, 101);
    shard.put(cluster("oak"), 2, 105);
    shard.contact(125);
    shard.store.prune(at(120), at(120));
    assert!(summary(&[&shard], ChangeKind::Health).is_empty());
    assert_eq!(
        shard
            .store
            .events(&fixtures::all_events(), false)
            .pruned
            .time(),
        at(105)
    );
    assert_eq!(seconds(&[&shard]), [5.0, 0.0, 995.0]);
}

#[test]
fn a_file_stays_within_its_size_and_keeps_the_newest() {
    let directory = tempfile::tempdir().unwrap();
    let max_bytes = 128 << 10;
    let mut shard = TestShard::with(TestStore::open(
        stores::sqlite(Some(directory.path().into()), max_bytes),
        0,
        at(0),
    ));
    shard.list(&[cluster("oak")], 100);
    for version in 0..800 {
        shard.put(
            if version % 2 == 0 {
                down()
            } else {
                cluster("oak")
            },
            version,
            101 + version,
        );
    }
    let kept = summary(&[&shard], ChangeKind::Health);
    assert!(
        (20..400).contains(&kept.len()) && kept.ends_with(&["900 healthy".into()]),
        "{kept:?}"
    );
    assert_ne!(seconds(&[&shard])[1], 0.0);
    drop(shard);
    assert!(
        directory
            .path()
            .join("history.db")
            .metadata()
            .unwrap()
            .len()
            <= max_bytes
    );
}
