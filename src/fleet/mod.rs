//! Answers every question about the fleet, for a lone shard too.
//!
//! A [`FanOut`] sends one [`request`] to the [`LocalShard`] and to each peer. [`objects`], [`groups`], [`rollouts`],
//! [`spokes`], [`events`] and [`reports`] each define their requests and combine the responses with the one [`merge`].
//! A [`Pager`] repeats that until a page is full. [`incidents`] runs the analysis on one shard, and copies its result to
//! the others.

mod database;
pub mod events;
mod fan_out;
mod groups;
mod history_coverage;
pub mod incidents;
mod local;

mod merge;
mod misspellings;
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

pub use fan_out::{FanOut, FleetReader, Scope};
pub use groups::GroupPage;
pub use local::{LocalShard, ReadError};
pub use pager::{ChunkSource, FleetList, ListRequest, Pager};
pub use request::PeerRoutes;
pub use response::MergedResponse;
#[cfg(test)]
pub use {merge::Merged, pager::ListChunk};

use crate::peer::{PeerClient, PeerError, ShardResponse};
