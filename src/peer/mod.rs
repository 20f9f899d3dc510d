//! The protocol between shards, under `/peer/v1/`.

pub mod membership;
pub mod request;
mod response;
#[cfg(test)]
mod tests;

pub use response::{MergedResponse, PeerResponse};
