//! The server's open connections. When there are too many, the one that has been idle the longest is closed.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::{sync::Notify, time::timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::capacity::{Capacity, SocketDemand};

/// A client has at least this long to send a request, however many others wait.
pub(super) const GRACE: Duration = Duration::from_millis(100);
/// Longer than the time between pings, so that a peer's connection is not closed just as it is used again.
pub(super) const PEER_GRACE: Duration = Duration::from_secs(2);

pub struct Connections {
    file_limit: usize,
    capacity: Mutex<Capacity>,
    open: Mutex<Vec<Arc<Connection>>>,
}

impl Connections {
    pub fn new(file_limit: usize) -> Self {
        Self {
            file_limit,
            capacity: Capacity::new(file_limit, SocketDemand::default()).into(),
            open: Mutex::default(),
        }
    }

    pub fn leave_room_for(&self, demand: SocketDemand) {
        *self.capacity.lock() = Capacity::new(self.file_limit, demand);
    }

    pub(super) fn capacity(&self) -> Capacity {
        *self.capacity.lock()
    }

    pub(super) fn is_full(&self) -> bool {
        self.open.lock().len() >= self.capacity().connections
    }

    /// Counts a connection until the slot is dropped.
    pub(super) fn register(self: &Arc<Self>) -> Slot {
        let connection = Arc::new(Connection {
            usage: Mutex::new(Usage {
                requests: 0,
                keep_until: Instant::now() + GRACE,
            }),
            eviction: Notify::new(),
            closing: CancellationToken::new(),
            closed: CancellationToken::new(),
        });
        self.open.lock().push(connection.clone());
        Slot {
            connections: self.clone(),
            _closed: connection.closed.clone().drop_guard(),
            connection,
        }
    }

    /// Closes idle connections until the others are within the capacity. Returns how many it closed.
    pub(super) async fn make_room(&self) -> usize {
        let mut closed = 0;
        while let Some((keep_until, connection)) = self.surplus() {
            if keep_until <= Instant::now() {
                connection.eviction.notify_one();
            }
            // Meanwhile it may send its request, or another may end.
            if timeout(GRACE / 10, connection.closed.cancelled())
                .await
                .is_ok()
            {
                closed += 1;
            }
        }
        closed
    }

    /// The next connection to close, if there are too many.
    fn surplus(&self) -> Option<(Instant, Arc<Connection>)> {
        let capacity = self.capacity();
        let open = self.open.lock();
        if open.len() <= capacity.connections {
            return None;
        }
        let idle: Vec<_> = open
            .iter()
            .filter_map(|connection| Some((connection.closable_from()?, connection)))
            .collect();
        // If the capacity has shrunk, busy connections alone may fill it. Probes must still get in.
        if idle.len() <= capacity.requests() {
            return None;
        }
        let (keep_until, connection) =
            idle.into_iter().min_by_key(|&(keep_until, _)| keep_until)?;
        Some((keep_until, connection.clone()))
    }
}

pub(super) struct Slot {
    connections: Arc<Connections>,
    pub connection: Arc<Connection>,
    _closed: DropGuard,
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut open = self.connections.open.lock();
        open.retain(|other| !Arc::ptr_eq(other, &self.connection));
    }
}

pub(super) struct Connection {
    usage: Mutex<Usage>,
    /// Asks its task to close it if it is still idle.
    eviction: Notify,
    closing: CancellationToken,
    closed: CancellationToken,
}

struct Usage {
    /// Those that were admitted. With none, the connection is idle.
    requests: usize,
    keep_until: Instant,
}

impl Connection {
    pub fn close(&self) {
        self.closing.cancel();
    }

    /// Returns when the connection's task must drop its socket. Poll the socket first: on a busy server, a connection
    /// looks idle while its request waits to be read.
    pub async fn closing(&self) {
        let evicted = async {
            self.eviction.notified().await;
            while self
                .closable_from()
                .is_none_or(|time| time > Instant::now())
            {
                self.eviction.notified().await;
            }
        };
        self.closing.run_until_cancelled(evicted).await;
    }

    /// Protects it for a while from being closed as idle.
    pub fn keep_for(&self, grace: Duration) {
        self.usage.lock().keep_until = Instant::now() + grace;
    }

    pub fn begin_request(&self) {
        self.usage.lock().requests += 1;
    }

    pub fn end_request(&self) {
        let mut usage = self.usage.lock();
        usage.requests -= 1;
        usage.keep_until = usage.keep_until.max(Instant::now() + GRACE);
    }

    /// If it is idle, the earliest time at which it may be closed.
    fn closable_from(&self) -> Option<Instant> {
        let usage = self.usage.lock();
        (usage.requests == 0).then_some(usage.keep_until)
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_connection_that_reads_a_request_as_it_is_evicted_stays_open() {
        let slot = Arc::new(Connections::new(1024)).register();
        let connection = &slot.connection;
        let mut closing = pin!(connection.closing());
        connection.keep_for(Duration::ZERO);
        connection.eviction.notify_one();
        connection.begin_request();
        assert!(closing.as_mut().now_or_never().is_none());

        connection.end_request();
        connection.keep_for(Duration::ZERO);
        connection.eviction.notify_one();
        assert!(closing.now_or_never().is_some());
    }
}
