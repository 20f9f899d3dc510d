//! The protocol between shards, under `/peer/v1/`, and the fleet-wide reads that are built on it.
//!
//! A [`FanOut`] sends one [`request`] to the [`LocalShard`] and, through the [`PeerClient`], to the [`server`] of each
//! peer. [`objects`], [`groups`], [`rollouts`], [`spokes`], [`events`] and [`reports`] each define their requests and merge the responses
//! with the one [`merge`]. A [`Pager`] repeats that until a page is full. [`incidents`] runs the
//! analysis on one shard, and copies its result to the others. Only [`wire`] knows the JSON.

mod availability;
mod client;
mod database;
pub mod events;
mod fan_out;
mod groups;
mod history_coverage;
pub mod incidents;
mod local;
pub mod membership;
mod merge;
mod misspellings;
pub mod objects;
mod pager;
mod read_ahead;
pub mod reports;
mod request;
mod response;
pub mod rollouts;
pub mod server;
pub mod spokes;
mod summary;
#[cfg(test)]
mod tests;
mod version;
mod wire;

pub use client::{PeerClient, PeerUrl};
pub use fan_out::{FanOut, FleetReader, Scope};
pub use groups::GroupPage;
pub use local::{LocalShard, ReadError};
pub use pager::{ChunkSource, FleetList, ListRequest, Pager};
pub use response::{MergedResponse, PeerResponse};
#[cfg(test)]
pub use {merge::Merged, pager::ListChunk};
