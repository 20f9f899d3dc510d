//! Answers every question about the fleet, for a lone shard too.
//!
//! A [`FanOut`] sends one [`request`] to the [`LocalShard`] and to each peer. [`objects`], [`groups`], [`rollouts`],
//! [`spokes`], [`events`] and [`reports`] each define their requests and combine the responses with the one [`merge`].
//! A [`Pager`] repeats that until a page is full. [`incidents`] runs the analysis on one shard, and copies its result to
//! the others.

mod database;
mod error;
pub mod events;
mod fan_out;
mod groups;
mod history_coverage;
pub mod incidents;
mod inventory;
mod local;
mod lookup;

mod merge;
mod misspellings;
mod names;
pub mod objects;
mod pager;
mod past;
mod read_ahead;
pub mod reports;
mod request;
mod response;
pub mod rollouts;

pub mod spokes;
mod summary;
#[cfg(test)]
pub mod tests;

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use tokio::{sync::Semaphore, time::Instant};

pub use error::Error;
pub use fan_out::{FanOut, Scope};
pub use groups::GroupPage;
pub use local::{LocalShard, ReadError};
pub use names::NameList;
pub use pager::{ChunkSource, FleetList, ListRequest, Pager};
pub use request::PeerRoutes;
pub use response::MergedResponse;
#[cfg(test)]
pub use {merge::Merged, pager::ListChunk};

use crate::{
    peer::{PeerClient, PeerError, ShardResponse},
    shard::Index,
};

/// How many chunks of lists are fetched at once. Each holds every shard's response until they are merged.
const CONCURRENT_FETCHES: usize = 8;

/// The one door for readers. It has a method for each question, which returns a document or an [`Error`].
pub struct Fleet {
    local: LocalShard,
    peers: Option<Arc<PeerClient>>,
    snapshot_fetches: Semaphore,
    /// Separate, so that a slow disk does not hold up lists that are served from memory.
    history_fetches: Semaphore,
    /// When a request to each peer last timed out.
    timeouts: Mutex<BTreeMap<Index, Instant>>,
}

impl Fleet {
    pub fn new(local: LocalShard, peers: Option<Arc<PeerClient>>) -> Self {
        Self {
            local,
            peers,
            snapshot_fetches: Semaphore::new(CONCURRENT_FETCHES),
            history_fetches: Semaphore::new(CONCURRENT_FETCHES),
            timeouts: Mutex::default(),
        }
    }

    pub fn fan_out(self: &Arc<Self>, scope: Scope) -> FanOut {
        FanOut::new(self.clone(), scope)
    }
}
