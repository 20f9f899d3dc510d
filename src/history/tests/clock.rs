//! A step of the clock costs at most a gap.

use super::*;
use crate::model::Moment;

on_both_stores!(
    a_clock_that_is_ahead_for_a_moment_hides_no_later_outage,
    history_that_an_earlier_process_dated_in_the_future_is_dated_back,
    a_step_back_before_the_store_opens_spares_what_it_holds,
    an_interval_never_ends_before_its_start,
);

const HOUR: u64 = 3600;

impl TestShard {
    /// Acts at a second of the monotonic clock, while the other clock is `ahead` by so many.
    fn act_at(&mut self, second: u64, ahead: u64, act: impl FnOnce(&mut SpokeIndex, Moment)) {
        let now = Moment {
            time: at(second + ahead),
            ..moment(second)
        };
        act(&mut self.spoke, now);
        self.queue.tick(now);
        for change in self.spoke.take_changes() {
            self.queue.push(change);
        }
        let (messages, end) = self.queue.take(usize::MAX);
        self.store
            .write_through(self.journal.digest(messages), end.time);
    }

    fn put_at(&mut self, second: u64, ahead: u64, object: &Builder) {
        self.act_at(second, ahead, |spoke, now| {
            spoke.contact(now, now);
            spoke.apply(vec![Update::Put(object.build())], &second.to_string(), now);
        });
    }
}

fn a_clock_that_is_ahead_for_a_moment_hides_no_later_outage(storage: &Storage) {
    let mut shard = TestShard::new(storage, 0);
    shard.contact(110);
    shard.put_at(111, HOUR, &down());
    shard.put_at(112, HOUR, &cluster("oak"));
    shard.put_at(114, 0, &cluster("oak"));
    shard.put_at(120, 0, &down());
    shard.put_at(127, 0, &cluster("oak"));
    shard.put_at(130, 0, &cluster("oak"));

    assert_eq!(seconds(&[&shard]), [19.0, 7.0, 974.0]);
    assert_eq!(
        summary(&[&shard], ChangeKind::Health),
        [
            "113 unavailable",
            "113 healthy",
            "120 unavailable",
            "127 healthy"
        ]
    );
    assert_eq!(
        summary(&[&shard], ChangeKind::Gap).last(),
        Some(&format!("114 {}", at(114)))
    );
}

fn history_that_an_earlier_process_dated_in_the_future_is_dated_back(storage: &Storage) {
    let mut ahead = TestShard::start(storage, 0);
    ahead.list(&[cluster("oak")], 100 + HOUR);
    ahead.put(down(), 1, 101 + HOUR);
    ahead.alive(102 + HOUR);
    drop(ahead);

    let mut shard = TestShard::start(storage, 0);
    assert_eq!(shard.store.takeover.written_through, at(102 + HOUR));
    shard
        .store
        .buffer
        .add(Vec::new(), stores::offset(at(200)))
        .unwrap();
    shard.store.buffer.rewind_first(at(200));
    shard.list(&[down()], 200);
    shard.put(cluster("oak"), 2, 205);
    assert_eq!(seconds(&[&shard]), [0.0, 5.0, 995.0]);
    assert_eq!(
        summary(&[&shard], ChangeKind::Health),
        ["199 unavailable", "205 healthy"]
    );
}

fn a_step_back_before_the_store_opens_spares_what_it_holds(storage: &Storage) {
    let mut earlier = TestShard::new(storage, 0);
    earlier.put(down(), 1, 101);
    earlier.put(cluster("oak"), 2, 105);
    earlier.contact(110);
    let recorded = (
        seconds(&[&earlier]),
        summary(&[&earlier], ChangeKind::Health),
    );
    drop(earlier);

    let mut shard = TestShard::start(storage, 0);
    let store = &mut shard.store;
    assert_eq!(store.takeover.last_contact, Some(at(110)));
    let step = vec![journal::Write::Rewind(rows::Rewind(at(50)))];
    store.buffer.add(step, stores::offset(at(200))).unwrap();
    store.buffer.spare_until(store.takeover.written_through);
    store.commit(at(200)).unwrap();
    assert_eq!(
        (seconds(&[&shard]), summary(&[&shard], ChangeKind::Health)),
        recorded
    );
}

fn an_interval_never_ends_before_its_start(storage: &Storage) {
    TestShard::new(storage, 0);
    let mut behind = TestShard::start(storage, 0);
    behind.list(&[down()], 99);
    behind.put(cluster("oak"), 1, 105);
    let query = IntervalQuery {
        kind: Kind::HostedCluster,
        range: Interval(at(0), at(200)),
        filter: Default::default(),
        with_attributes: false,
        after: None,
        limit: 1,
    };
    let states = TestStore::intervals(&[&behind.store], &query)
        .remove(0)
        .objects
        .remove(0)
        .1;
    let intervals: Vec<_> = states.iter().map(|state| state.interval).collect();
    assert_eq!(
        intervals,
        [Interval(at(100), at(105)), Interval(at(105), at(200))]
    );
}
