//! Which shard holds a spoke, and which of the holders exports it. No I/O and no clock.

mod export;
mod ranking;
mod status;

pub use export::{ExportState, SpokeContext};
pub use ranking::{MAX_SHARDS, Placement};
pub use status::{ReplicaStatus, ShardStatus, best, freshest};

/// A shard's number, counted from 0.
pub type Index = u32;
