//! The counters of the metrics and the history count the same time.

use fastrand::Rng;

use super::empty_snapshot;
use crate::{
    history::tests::{
        TestShard, down, seconds,
        stores::{TestStore, sqlite},
    },
    index::ViewContext,
    model::{Failure, Kind, Stage},
    testing::{at, cluster, moment, pool},
};

/// The seconds available and unavailable, as a scrape gets them.
fn counted(shard: &mut TestShard) -> [f64; 2] {
    let observed_time = ViewContext::new(&empty_snapshot(), &shard.spoke.snapshot()).observed_time;
    let availability_time = shard.entries(Kind::HostedCluster)[0].availability_time(observed_time);
    [
        availability_time.observed() - availability_time.unavailable(),
        availability_time.unavailable(),
    ]
    .map(|time| time.as_secs_f64())
}

#[test]
fn the_counters_equal_the_history_after_every_outage_loss_and_list() {
    for seed in 0..5 {
        let mut rng = Rng::with_seed(seed);
        let mut shard = TestShard::with(TestStore::open(sqlite(None, 1 << 24), 0, at(0)));
        shard.spoke.set_exporting(true, moment(0));
        shard.list(&[cluster("oak")], 100);
        let mut now = 100;
        let mut before = [0.0; 2];
        while now < 980 {
            now += rng.u64(1..15);
            let oak = if rng.bool() { down() } else { cluster("oak") };
            shard.act(|spoke| spoke.expire(moment(now)));
            match rng.u8(..12) {
                0 => shard.list(&[oak], now),
                1 => shard.act(|spoke| {
                    spoke.fail(Failure::new(Stage::Reach, "refused").fatal(), moment(now));
                }),
                2 => shard.put(pool(rng.u32(..3), 2), now, now),
                3 => shard.act(|spoke| spoke.recheck(moment(now))),
                4..8 => shard.put(oak, now, now),
                _ => shard.act(|spoke| spoke.contact(moment(now - rng.u64(..3)), moment(now))),
            }
            let counted = counted(&mut shard);
            assert_eq!(
                seconds(&[&shard])[..2],
                counted,
                "at second {now}, with seed {seed}"
            );
            assert!(
                counted[0] >= before[0] && counted[1] >= before[1],
                "{before:?} went back to {counted:?}"
            );
            before = counted;
        }
        assert!(before.iter().all(|&seconds| seconds > 50.0), "{before:?}");
    }
}
