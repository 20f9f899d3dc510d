//! The order of the events of one update, and what they say of when it happened.

use super::*;

const UP: &str = "Available=True EtcdAvailable=True KubeAPIServerAvailable=True";
const DOWN: &str = "Available=False EtcdAvailable=False KubeAPIServerAvailable=False";
const CAUSE_FIRST: [&str; 3] = ["EtcdAvailable", "KubeAPIServerAvailable", "Available"];

/// The types of the conditions that changed from one state of `oak` to the next.
fn order(before: Builder, after: Builder) -> Vec<String> {
    let storage = Storage::sqlite();
    let mut shard = TestShard::new(&storage, 0);
    shard.put(before, 1, 200);
    shard.put(after, 2, 300);
    let events = paged(&[&shard], &[ChangeKind::Condition], Order::Oldest, 100).into_iter();
    events
        .filter(|event| event.time == at(300))
        .map(|event| event.type_.unwrap().to_string())
        .collect()
}

#[test]
fn within_one_second_a_cause_comes_before_its_symptoms_on_failure_and_on_recovery() {
    let oak = |conditions, second| cluster("oak").with_at(conditions, second);
    assert_eq!(order(oak(UP, 190), oak(DOWN, 290)), CAUSE_FIRST);
    assert_eq!(order(oak(DOWN, 190), oak(UP, 290)), CAUSE_FIRST);
}

#[test]
fn conditions_are_in_the_order_of_their_own_times_and_a_removed_one_is_last() {
    let before = cluster("oak").with(UP).with("Aardvark=True");
    let after = cluster("oak")
        .with_at(DOWN, 290)
        .with_at("Available=False", 280);
    assert_eq!(
        order(before, after),
        [
            "Available",
            "EtcdAvailable",
            "KubeAPIServerAvailable",
            "Aardvark"
        ]
    );
}

#[test]
fn what_a_list_found_is_marked_and_keeps_the_time_of_its_condition() {
    let storage = Storage::sqlite();
    let mut shard = TestShard::new(&storage, 0);
    shard.put(cluster("oak").with_at("Available=False", 105), 1, 110);
    shard.list(&[cluster("oak").with_at("Available=True", 150)], 200);
    let events = paged(
        &[&shard],
        &[ChangeKind::Condition, ChangeKind::Health],
        Order::Oldest,
        100,
    );
    let facts: Vec<_> = events
        .iter()
        .map(|event| (event.last_transition_time, event.relisted.unwrap()))
        .collect();
    assert_eq!(
        facts,
        [
            (Some(at(105)), false),
            (None, false),
            (Some(at(150)), true),
            (None, true)
        ]
    );
}
