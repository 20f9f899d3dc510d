//! Which spokes this shard holds, one task for each of them, and readiness.

pub mod log;
mod manager;
mod shard;
mod totals;

pub use manager::{SpokeHandle, SpokeManager};
pub use shard::ShardController;
pub use totals::{StatefulSet, Totals};
