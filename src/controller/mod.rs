//! Which spokes this shard holds, one task for each of them, and readiness.

pub mod log;
mod manager;
mod shard;
mod totals;

pub use manager::{Watched, Watcher};
pub use shard::Holder;
pub use totals::{StatefulSet, Totals};
