//! The budget of memory, and the cache that it pays for. The clock is paused, so no test really waits.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, future::join_all};
use parking_lot::Mutex;
use tokio::time::sleep;

use crate::{
    fleet::{
        Held, ReadError,
        budget::{Reservation, Share},
        cache::{Cache, IDLE_FOR, IN_USE_FOR},
    },
    limits::{self, MIB},
};

async fn hold(share: &Share, mebibytes: usize) -> Held<()> {
    let reservation = share.reserve(mebibytes * MIB).await.unwrap();
    reservation.hold((), mebibytes * MIB).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn readers_wait_in_order_for_room_while_small_ones_go_on() {
    let share = Share::new(100 * MIB);
    let first = hold(&share, 60).await;
    let mut large = Box::pin(share.reserve(60 * MIB));
    let mut later = Box::pin(share.reserve(10 * MIB));
    assert!((&mut large).now_or_never().is_none());
    assert!((&mut later).now_or_never().is_none());
    assert!(matches!(share.reserve(1000).now_or_never(), Some(Ok(_))));
    drop(first);
    let both = (large.await.unwrap(), later.await.unwrap());
    assert_eq!(share.used(), 70 * MIB);
    drop(both);
    assert_eq!(share.used(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_reader_is_refused_when_the_queue_is_full_or_too_slow() {
    let share = Share::new(100 * MIB);
    let _holder = hold(&share, 75).await;
    let waiting = || tokio::task::unconstrained(share.reserve(50 * MIB));
    let mut queue: Vec<_> = (0..limits::WAITING_READS)
        .map(|_| Box::pin(waiting()))
        .collect();
    assert!(
        queue
            .iter_mut()
            .all(|reader| reader.now_or_never().is_none())
    );
    assert!(matches!(
        waiting().now_or_never(),
        Some(Err(ReadError::Busy))
    ));
    for result in join_all(queue).await {
        assert!(matches!(result, Err(ReadError::Busy)));
    }
    assert_eq!(share.used(), 75 * MIB);
}

#[tokio::test(start_paused = true)]
async fn a_read_that_is_larger_than_its_share_runs_alone_beside_a_small_holder() {
    let share = Share::new(100 * MIB);
    let _slow_reader = hold(&share, 5).await;
    let huge = hold(&share, 300).await;
    assert!(share.reserve(MIB).now_or_never().is_none());
    drop(huge);
    assert!(share.reserve(MIB).now_or_never().is_some());
}

#[tokio::test(start_paused = true)]
async fn reads_that_all_grow_all_finish_within_the_share() {
    let share = Share::new(100 * MIB);
    let peak = Mutex::new(0);
    let grow = async |mut reservation: Reservation| {
        for mebibytes in (20..=70).step_by(10) {
            reservation.grow_to(mebibytes * MIB).await?;
            let most = share.used().max(*peak.lock());
            *peak.lock() = most;
            sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    };
    let results = join_all((0..8).map(|_| share.run(20 * MIB, &grow))).await;
    assert!(results.iter().all(Result::is_ok), "{results:?}");
    assert_eq!(*peak.lock(), 100 * MIB);
    assert_eq!(share.used(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_cached_value_stays_while_it_is_in_use_and_then_until_its_room_is_needed() {
    let share = Share::new(100 * MIB);
    let cache = Cache::new(share.clone());
    cache.keep("report", Arc::new(hold(&share, 60).await));
    let other = tokio::spawn({
        let share = share.clone();
        async move { hold(&share, 60).await }
    });
    for _ in 0..5 {
        sleep(IN_USE_FOR / 2).await;
        cache.keep("report", cache.get(&"report").unwrap());
    }
    assert!(!other.is_finished());
    let other = other.await.unwrap();
    assert!(cache.get(&"report").is_none());

    cache.keep("other", Arc::new(other));
    sleep(IDLE_FOR).await;
    assert!(cache.get(&"other").is_some());
    sleep(IN_USE_FOR * 2).await;
    assert_eq!(share.used(), 0);
}
