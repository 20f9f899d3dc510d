//! Which spokes this shard holds, one task for each of them, and readiness.

mod log;
mod manager;
mod shard;
mod task;
mod totals;
mod upstream;

pub use manager::{SpokeHandle, SpokeManager};
pub use shard::ShardController;
pub use totals::{StatefulSet, Totals};
