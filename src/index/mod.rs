//! The state of the spokes that a shard holds, how it changes, and how it is read. No I/O and no clock.

mod change;
mod connection;
mod context;
mod control_planes;
mod counters;
mod entry;
mod filter;
mod last_known;
mod objects;
mod snapshot;
mod spoke;
mod stopwatch;
#[cfg(test)]
mod tests;
mod view;

pub use change::{Change, ChangeDetail, Origin};
pub use connection::Connection;
pub use context::ViewContext;
pub use counters::DURATION_BUCKETS;
pub use entry::{Entry, StuckAfter};
pub use filter::ObjectFilter;
pub use last_known::{LastKnown, LastKnownObject};
pub use objects::{Update, Visibility};
pub use snapshot::{Snapshot, SourceStatus, SpokeSnapshot, Topology};
pub use spoke::SpokeIndex;
pub use view::View;
