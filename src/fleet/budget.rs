//! The one budget of memory for all readers.
//!
//! It has three shares, so that shards cannot deadlock. Whoever holds a part of one share waits only for a later one,
//! on this shard or on a peer: `groupings`, then `history`, then `peers`. No holder waits for its own share without a
//! deadline: one that cannot grow gives back what it has, and queues again.

use std::{ops::Deref, sync::Arc, time::Duration};

use tokio::{
    sync::{Mutex, Semaphore, watch},
    time::timeout,
};

use super::ReadError;
use crate::limits;

/// A read this small takes nothing from the budget, and never waits. The limit on requests in flight bounds those.
const FREE_BYTES: usize = 256 * 1024;
/// How long a holder waits to grow. That is enough for idle cache entries to be dropped.
const GROWTH_WAIT: Duration = Duration::from_millis(250);

pub struct Budget {
    /// Groups, rollouts and other answers that are held whole, until their last byte is sent.
    pub groupings: Share,
    /// Reports and snapshots of earlier moments, while they are computed, read or cached.
    pub history: Share,
    /// Responses to other shards.
    pub peers: Share,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            groupings: Share::new(limits::GROUPING_READ_BYTES),
            history: Share::new(limits::HISTORY_READ_BYTES),
            peers: Share::new(limits::PEER_READ_BYTES),
        }
    }
}

/// A number of bytes, which readers take in the order of their arrival.
#[derive(Clone)]
pub struct Share(Arc<Pool>);

struct Pool {
    capacity: usize,
    used: watch::Sender<usize>,
    /// How many are waiting for `used` to fall.
    blocked: watch::Sender<usize>,
    places_in_queue: Semaphore,
    head_of_queue: Mutex<()>,
}

impl Share {
    pub fn new(capacity: usize) -> Self {
        Self(Arc::new(Pool {
            capacity,
            used: watch::Sender::new(0),
            blocked: watch::Sender::new(0),
            places_in_queue: Semaphore::new(limits::WAITING_READS),
            head_of_queue: Mutex::new(()),
        }))
    }

    /// Waits for `bytes`. Fails as busy if the queue is full, or too slow.
    pub async fn reserve(&self, bytes: usize) -> Result<Reservation, ReadError> {
        let mut reservation = Reservation {
            share: self.clone(),
            bytes: 0,
        };
        if bytes <= FREE_BYTES {
            return Ok(reservation);
        }
        let pool = &self.0;
        let _place = pool
            .places_in_queue
            .try_acquire()
            .map_err(|_| ReadError::Busy)?;
        let wait = async {
            let _turn = pool.head_of_queue.lock().await;
            reservation.wait_for(bytes).await;
        };
        timeout(limits::READ_WAIT, wait)
            .await
            .map_err(|_| ReadError::Busy)?;
        Ok(reservation)
    }

    /// Runs work whose size is not known beforehand. If it cannot grow, it starts again with more, and at last with
    /// so much that it always can.
    pub async fn run<T, F>(
        &self,
        estimate: usize,
        mut work: impl FnMut(Reservation) -> F,
    ) -> Result<T, ReadError>
    where
        F: Future<Output = Result<T, ReadError>>,
    {
        for at_least in [0, self.0.capacity / 2, self.0.largest_wait()] {
            match work(self.reserve(estimate.max(at_least)).await?).await {
                Err(ReadError::Outgrown) => {
                    tracing::debug!("a read outgrew its memory, and queues again");
                }
                result => return result,
            }
        }
        Err(ReadError::Busy)
    }

    /// Returns when a reader lacks room.
    pub async fn pressure(&self) {
        let mut blocked = self.0.blocked.subscribe();
        _ = blocked.wait_for(|&count| count > 0).await;
    }

    #[cfg(test)]
    pub fn used(&self) -> usize {
        *self.0.used.borrow()
    }
}

impl Pool {
    /// The most room that a read waits for. A larger one then overdraws the share, and keeps all others out. So a read
    /// of any size can run, and a small holder that is slow does not prevent it.
    fn largest_wait(&self) -> usize {
        self.capacity / 4 * 3
    }
}

/// Bytes of a share, which go back when it is dropped.
pub struct Reservation {
    share: Share,
    bytes: usize,
}

impl Reservation {
    /// Makes it at least `bytes`. Pass its error on to [`Share::run`].
    pub async fn grow_to(&mut self, bytes: usize) -> Result<(), ReadError> {
        if bytes <= self.bytes.max(FREE_BYTES) {
            return Ok(());
        }
        timeout(GROWTH_WAIT, self.wait_for(bytes))
            .await
            .map_err(|_| ReadError::Outgrown)
    }

    /// Keeps `bytes` for as long as `value` lives, and gives the rest back.
    pub async fn hold<T>(mut self, value: T, bytes: usize) -> Result<Held<T>, ReadError> {
        self.grow_to(bytes).await?;
        self.shrink_to(bytes);
        Ok(Held {
            value,
            reservation: self,
        })
    }

    fn shrink_to(&mut self, bytes: usize) {
        let freed = self.bytes.saturating_sub(bytes);
        if freed > 0 {
            self.bytes -= freed;
            self.share.0.used.send_modify(|used| *used -= freed);
        }
    }

    async fn wait_for(&mut self, bytes: usize) {
        let share = self.share.clone();
        let mut changes = share.0.used.subscribe();
        let mut blocked = None;
        while !self.try_resize(bytes) {
            blocked.get_or_insert_with(|| Blocked::new(&share.0));
            _ = changes.changed().await;
        }
    }

    fn try_resize(&mut self, bytes: usize) -> bool {
        let pool = &self.share.0;
        pool.used.send_if_modified(|used| {
            let others = *used - self.bytes;
            let fits = others + bytes.min(pool.largest_wait()) <= pool.capacity;
            if fits {
                *used = others + bytes;
                self.bytes = bytes;
            }
            fits
        })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

/// Counts one waiter in [`Pool::blocked`].
struct Blocked<'a>(&'a Pool);

impl<'a> Blocked<'a> {
    fn new(pool: &'a Pool) -> Self {
        pool.blocked.send_modify(|count| *count += 1);
        Self(pool)
    }
}

impl Drop for Blocked<'_> {
    fn drop(&mut self) {
        self.0.blocked.send_modify(|count| *count -= 1);
    }
}

/// A value, and the part of the budget that pays for it.
pub struct Held<T> {
    value: T,
    reservation: Reservation,
}

impl<T> Held<T> {
    /// The same reservation pays for what is made of the value, such as its JSON.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Held<U> {
        Held {
            value: convert(self.value),
            reservation: self.reservation,
        }
    }
}

impl<T> Deref for Held<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl AsRef<[u8]> for Held<Vec<u8>> {
    fn as_ref(&self) -> &[u8] {
        &self.value
    }
}
