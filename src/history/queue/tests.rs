use super::*;
use crate::{
    history::fixtures::{contact, created, view, view_of},
    testing::{at, moment},
};

/// With room for so many small changes, at second 100.
fn queue(changes: usize) -> ChangeQueue {
    let mut queue = ChangeQueue::new(changes * CHANGE_BYTES, moment(0));
    queue.tick(moment(100));
    queue
}

/// How many of a hundred such changes fit, and how many gaps the others make.
fn fill(queue: &mut ChangeQueue, change: &Change) -> (usize, usize) {
    queue.take(usize::MAX);
    for _ in 0..100 {
        queue.push(change.clone());
    }
    let messages = queue.messages.iter();
    let drops = messages
        .filter(|(message, _)| matches!(message, QueueMessage::Dropped { .. }))
        .count();
    (queue.len() - drops, drops)
}

#[test]
fn the_capacity_follows_the_number_of_objects_held() {
    let mut queue = queue(4);
    let view = view(0..10);
    queue.push(contact(&view, at(1)));
    assert_eq!(fill(&mut queue, &created(&view, at(1))), (14, 1));
    queue.push(Change {
        what: ChangeDetail::Released,
        ..contact(&view, at(1))
    });
    assert_eq!(fill(&mut queue, &created(&view, at(1))), (4, 1));
}

#[test]
fn the_text_that_a_change_replaces_counts_against_the_capacity() {
    let entry = |letter: &str| {
        let message = letter.repeat(20 * CHANGE_BYTES);
        let view = view_of(0..1, |mut cluster| {
            cluster.0["status"]["conditions"][0]["message"] = message.as_str().into();
            cluster
        });
        view.entries[Kind::HostedCluster].values().next().cloned()
    };
    let change = |before, after| Change {
        what: ChangeDetail::Object { before, after },
        ..created(&view(0..1), at(1))
    };
    assert_eq!(
        fill(&mut queue(100), &change(entry("a"), entry("b"))),
        (5, 1)
    );
    assert_eq!(fill(&mut queue(100), &change(entry("a"), None)), (5, 1));
    assert_eq!(
        fill(&mut queue(100), &change(entry("a"), entry("a"))),
        (100, 0)
    );
}

#[test]
fn a_batch_is_settled_only_up_to_the_first_change_that_still_waits() {
    let mut queue = queue(8);
    let view = view(0..1);
    for second in 1..=5 {
        queue.push(created(&view, at(second)));
    }
    let end = queue.end();
    let (batch, written) = queue.take(3);
    assert_eq!((batch.len(), written.time, written < end), (3, at(4), true));
    let (batch, written) = queue.take(3);
    assert_eq!(
        (batch.len(), written.time, written < end),
        (2, at(100), false)
    );
}

#[test]
fn a_view_counts_in_a_batch_as_all_of_its_objects() {
    let mut queue = queue(8);
    let view = view(0..10);
    for change in [
        contact(&view, at(1)),
        contact(&view, at(2)),
        created(&view, at(3)),
    ] {
        queue.push(change);
    }
    assert_eq!([queue.take(5).0.len(), queue.take(5).0.len()], [1, 2]);
}
