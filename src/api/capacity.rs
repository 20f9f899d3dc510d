//! How many connections the server may have, so that clients never take the file descriptors of spokes, peers or the store.

use crate::limits;

/// For the store, the hub, credential plugins, name lookups and the runtimes.
const RESERVED_FILES: usize = 64;
/// The five groups of routes may each keep one share of the connections busy. The sixth is always idle or free.
const SHARES: usize = 6;
/// Even where the spokes leave no room, probes and scrapes must be answered.
const MIN_CONNECTIONS: usize = 4 * SHARES;

/// What the rest of the daemon needs sockets for.
#[derive(Clone, Copy, Default)]
pub struct SocketDemand {
    pub spokes: usize,
    /// How many `--namespace` flags there are.
    pub namespaces: usize,
    pub peers: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Capacity {
    pub connections: usize,
}

impl Capacity {
    pub fn new(file_limit: usize, demand: SocketDemand) -> Self {
        // Two watches for each namespace, one socket for Leases, and one for a list or a control plane.
        let for_spokes = demand.spokes * (2 * demand.namespaces.max(1) + 2);
        let spare = file_limit.saturating_sub(RESERVED_FILES + for_spokes);
        // Each request to the API and each stream may open a connection to every peer.
        let share = spare / (SHARES + 2 * demand.peers);
        Self {
            connections: (share * SHARES).clamp(MIN_CONNECTIONS, limits::CONNECTIONS),
        }
    }

    /// How many requests one group of routes may have in flight.
    pub fn requests(self) -> usize {
        (self.connections / SHARES).min(limits::REQUESTS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn capacity(file_limit: usize, spokes: usize, peers: usize) -> (usize, usize) {
        let demand = SocketDemand {
            spokes,
            namespaces: 0,
            peers,
        };
        let capacity = Capacity::new(file_limit, demand);
        (capacity.connections, capacity.requests())
    }

    #[test]
    fn clients_get_what_spokes_and_peers_leave() {
        assert_eq!(capacity(1 << 20, 1000, 9), (4096, 256));
        assert_eq!(capacity(1024, 0, 0), (960, 160));
        assert_eq!(capacity(1024, 200, 0), (156, 26));
        assert_eq!(capacity(1024, 200, 2), (96, 16));
        assert_eq!(capacity(1024, 300, 0), (24, 4));
    }
}
