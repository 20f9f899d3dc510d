//! Which time counts as observed.

use super::*;
use crate::report::operations::{Outcome, operations};

on_both_stores!(
    a_copy_that_dies_just_before_another_sees_an_outage_does_not_split_it,
    an_ongoing_observed_interval_counts_up_to_the_end_of_its_process,
    observed_time_ends_at_the_last_contact_and_copies_are_merged,
    provisioning_and_deleting_are_unobserved,
    a_pause_is_a_gap_with_an_end_even_if_another_copy_was_watching,
    an_overflow_is_one_gap_and_the_view_is_then_written_again,
    a_watch_that_fails_and_resumes_leaves_no_gap_and_loses_no_observed_time,
    an_install_that_ends_in_a_gap_has_its_outcome_in_a_range_that_begins_in_that_gap,
);

fn an_ongoing_observed_interval_counts_up_to_the_end_of_its_process(storage: &Storage) {
    let mut before = TestShard::start(storage, 0);
    before.list(&[cluster("oak")], 100);
    before.put(down(), 1, 101);
    before.alive(106);
    drop(before);
    let after = TestShard::start(storage, 0);
    assert_eq!(seconds(&[&after]), [1.0, 5.0, 994.0]);
    assert_eq!(
        after.store.last_known(&SPOKE.into()).unwrap().last_contact,
        Some(at(101))
    );
}

fn observed_time_ends_at_the_last_contact_and_copies_are_merged(storage: &Storage) {
    let mut a = TestShard::new(storage, 0);
    let mut b = TestShard::new(storage, 1);
    a.put(down(), 1, 110);
    a.contact(120);
    a.act(|spoke| spoke.expire(moment(150)));
    assert_eq!(seconds(&[&a]), [10.0, 10.0, 980.0]);

    b.put(down(), 1, 111);
    b.put(cluster("oak"), 2, 125);
    b.contact(129);
    b.act(|spoke| spoke.release(moment(140)));
    b.contact(141);
    assert_eq!(seconds(&[&a, &b]), [14.0, 15.0, 971.0]);
}

fn a_copy_that_dies_just_before_another_sees_an_outage_does_not_split_it(storage: &Storage) {
    let [mut killed, mut slower] = [0, 1].map(|index| TestShard::new(storage, index));
    let after = |millis| moment(110) + Duration::from_millis(millis);
    killed.put(down(), 1, 110);
    killed.store.write_through(Vec::new(), after(250).time);
    slower.act(|spoke| spoke.apply(vec![Update::Put(down().build())], "1", after(500)));
    slower.put(cluster("oak"), 2, 120);
    assert_eq!(seconds(&[&killed, &slower]), [10.0, 10.0, 980.0]);
}

fn provisioning_and_deleting_are_unobserved(storage: &Storage) {
    let mut shard = TestShard::start(storage, 0);
    shard.list(&[new_cluster("oak").with("Available=False")], 100);
    shard.put(cluster("oak"), 1, 105);
    shard.put(cluster("oak").deleted(), 2, 112);
    shard.contact(120);
    assert_eq!(seconds(&[&shard]), [7.0, 0.0, 993.0]);
}

fn an_overflow_is_one_gap_and_the_view_is_then_written_again(storage: &Storage) {
    let mut shard = TestShard::new(storage, 0);
    shard.act(|spoke| {
        for version in 0..21 {
            let object = if version % 2 == 0 {
                down()
            } else {
                cluster("oak")
            };
            spoke.apply(
                vec![Update::Put(object.build())],
                &version.to_string(),
                moment(101 + version),
            );
        }
    });
    assert_eq!(summary(&[&shard], ChangeKind::Health).len(), 8);
    assert_eq!(summary(&[&shard], ChangeKind::Gap), ["109 "]);
    shard.contact(125);
    shard.contact(135);
    assert_eq!(seconds(&[&shard]), [4.0, 14.0, 982.0]);
}

fn a_pause_is_a_gap_with_an_end_even_if_another_copy_was_watching(storage: &Storage) {
    let mut paused = TestShard::new(storage, 0);
    let mut other = TestShard::new(storage, 1);
    other.contact(111);
    paused.queue.pause();
    for (object, second) in [(down(), 110), (cluster("oak"), 115)] {
        paused.spoke.apply(
            vec![Update::Put(object.build())],
            &second.to_string(),
            moment(second),
        );
        paused.queue_changes();
    }
    paused.tick(at(120));
    paused.queue.resume();
    paused.contact(121);
    paused.contact(125);
    assert_eq!(
        summary(&[&paused, &other], ChangeKind::Gap),
        [format!("110 {}", at(120))]
    );
    assert_eq!(seconds(&[&paused, &other]), [15.0, 0.0, 985.0]);
}

fn a_watch_that_fails_and_resumes_leaves_no_gap_and_loses_no_observed_time(storage: &Storage) {
    let mut shard = TestShard::new(storage, 0);
    shard.contact(105);
    shard.act(|spoke| spoke.fail(Failure::new(Stage::Reach, "connection reset"), moment(112)));
    shard.put(down(), 1, 115);
    shard.contact(120);
    assert_eq!(summary(&[&shard], ChangeKind::Spoke), ["100 live"]);
    assert!(summary(&[&shard], ChangeKind::Gap).is_empty());
    assert_eq!(seconds(&[&shard]), [15.0, 5.0, 980.0]);
}

fn an_install_that_ends_in_a_gap_has_its_outcome_in_a_range_that_begins_in_that_gap(
    storage: &Storage,
) {
    let mut shard = TestShard::start(storage, 0);
    shard.list(&[new_cluster("oak").with("Available=False")], 100);
    shard.contact(110);
    shard.list(&[cluster("oak")], 300);
    shard.contact(310);
    let outcomes = |range| {
        let topic = Topic::Operations;
        let kind = Kind::HostedCluster;
        let mut found = Vec::new();
        let query = ReportQuery {
            topic,
            kind,
            range,
            filter: Default::default(),
            by: Vec::new(),
            after: None,
            limit: 9,
        };
        merge_slices(&slices(&[&shard], &query), range, |name, pieces| {
            found.extend(operations(name, pieces, &Default::default()));
        });
        found
            .into_iter()
            .map(|record| (record.outcome, record.duration))
            .collect::<Vec<_>>()
    };
    assert_eq!(outcomes(Interval(at(0), at(200))), [(None, None)]);
    assert_eq!(
        outcomes(Interval(at(200), at(400))),
        [(Some(Outcome::Succeeded), None)]
    );
}
