use super::*;
use crate::{
    history::fixtures::{contact, created, view},
    testing::at,
};

fn drops(queue: &ChangeQueue) -> usize {
    queue
        .messages
        .iter()
        .filter(|message| matches!(message, QueueMessage::Dropped { .. }))
        .count()
}

#[test]
fn the_capacity_follows_the_number_of_objects_held() {
    let mut queue = ChangeQueue::new(4, at(0));
    let view = view(0..10);
    let fill = |queue: &mut ChangeQueue| {
        queue.take(usize::MAX, at(0));
        (0..100).for_each(|_| queue.push(created(&view, at(1))));
        (queue.len() - drops(queue), drops(queue))
    };
    queue.push(contact(&view, at(1)));
    assert_eq!(fill(&mut queue), (24, 1));
    queue.push(Change {
        what: ChangeDetail::Released,
        ..contact(&view, at(1))
    });
    assert_eq!(fill(&mut queue), (4, 1));
}

#[test]
fn a_batch_is_settled_only_up_to_the_first_change_that_still_waits() {
    let mut queue = ChangeQueue::new(8, at(0));
    let view = view(0..1);
    (1..=5).for_each(|second| queue.push(created(&view, at(second))));
    let end = queue.end(at(6));
    let (batch, written) = queue.take(3, at(7));
    assert_eq!((batch.len(), written.time, written < end), (3, at(4), true));
    let (batch, written) = queue.take(3, at(8));
    assert_eq!(
        (batch.len(), written.time, written < end),
        (2, at(8), false)
    );
}

#[test]
fn a_view_counts_in_a_batch_as_all_of_its_objects() {
    let mut queue = ChangeQueue::new(8, at(0));
    let view = view(0..10);
    [
        contact(&view, at(1)),
        contact(&view, at(2)),
        created(&view, at(3)),
    ]
    .into_iter()
    .for_each(|it| queue.push(it));
    assert_eq!(
        [queue.take(5, at(4)).0.len(), queue.take(5, at(4)).0.len()],
        [1, 2]
    );
}
