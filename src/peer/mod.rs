//! Carries requests between shards, and finds out which shards are up.
//!
//! It does not know what a request means: [`fleet`](crate::fleet) defines and answers them.

mod client;
pub mod membership;
mod protocol;
mod server;
#[cfg(test)]
mod tests;
mod version;

pub use client::{PeerClient, PeerError, PeerUrl};
pub use protocol::ShardResponse;
pub use server::PeerServer;
