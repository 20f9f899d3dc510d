//! When the snapshot of an earlier moment is built, and when that work stops. The clock is paused.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::future::join_all;
use tokio::time::{sleep, timeout};

use crate::{
    fleet::{
        ReadError,
        budget::{Reservation, Share},
        past::{PastMoment, PastSnapshots},
    },
    limits::MIB,
    testing::at,
};

const STEP: Duration = Duration::from_secs(1);
const STEPS: usize = 4;
const SNAPSHOT_BYTES: usize = 40 * MIB;

/// A shard with room for two snapshots. A snapshot is its moment's second.
struct Shard {
    share: Share,
    snapshots: Arc<PastSnapshots<u64>>,
    steps: Arc<AtomicUsize>,
}

impl Shard {
    fn new() -> Self {
        let share = Share::new(100 * MIB);
        Self {
            snapshots: Arc::new(PastSnapshots::new(&share)),
            share,
            steps: Arc::default(),
        }
    }

    async fn read(&self, second: u64, patience: Option<Duration>) -> Result<u64, ReadError> {
        let steps = self.steps.clone();
        let build = move |reservation: Reservation| {
            let steps = steps.clone();
            async move {
                for _ in 0..STEPS {
                    sleep(STEP).await;
                    steps.fetch_add(1, Relaxed);
                }
                reservation.hold(second, SNAPSHOT_BYTES).await
            }
        };
        let moment = PastMoment {
            time: at(second),
            of_fleet: false,
        };
        let snapshot = self
            .snapshots
            .get_or_build(moment, SNAPSHOT_BYTES, patience, build);
        Ok(**snapshot.await?)
    }

    fn steps(&self) -> usize {
        self.steps.load(Relaxed)
    }
}

#[tokio::test(start_paused = true)]
async fn work_stops_with_its_reader_be_that_a_peer_or_not() {
    for patience in [None, Some(STEP * 3)] {
        let shard = Shard::new();
        let abandoned = (0..50).map(|second| timeout(STEP * 3 / 2, shard.read(second, patience)));
        assert!(join_all(abandoned).await.iter().all(Result::is_err));
        assert_eq!(shard.share.used(), 0);
        sleep(STEP * 100).await;
        assert_eq!(shard.steps(), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn readers_of_one_moment_share_its_snapshot_and_outlast_the_one_that_began_it() {
    let shard = Shard::new();
    let leaves = timeout(STEP / 2, shard.read(7, None));
    let (_, stay) = tokio::join!(biased; leaves, join_all((0..10).map(|_| shard.read(7, None))));
    assert!(stay.into_iter().all(|second| second.unwrap() == 7));
    assert_eq!(shard.steps(), STEPS);
}

#[tokio::test(start_paused = true)]
async fn readers_at_different_moments_do_not_evict_each_other() {
    let shard = Shard::new();
    let page_through = async |second| {
        for _ in 0..60 {
            assert_eq!(shard.read(second, None).await.unwrap(), second);
            sleep(STEP / 10).await;
        }
    };
    // The third has to wait until one of the others is done.
    join_all([1, 2, 3].map(page_through)).await;
    assert_eq!(shard.steps(), 3 * STEPS);
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_runs_out_of_time_finds_the_snapshot_ready_when_it_asks_again() {
    let shard = Shard::new();
    let patience = Some(STEP);
    let results = join_all([1, 2, 3].map(|second| shard.read(second, patience))).await;
    assert!(
        matches!(
            results[..],
            [
                Err(ReadError::StillReading),
                Err(ReadError::StillReading),
                Err(ReadError::Busy)
            ]
        ),
        "{results:?}"
    );
    sleep(STEP * 10).await;
    assert_eq!(shard.read(1, patience).await.unwrap(), 1);
    assert_eq!(shard.steps(), 2 * STEPS);
}
