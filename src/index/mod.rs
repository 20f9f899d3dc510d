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

pub use change::{Change, Origin, What};
pub use connection::Link;
pub use context::Vantage;
pub use counters::DURATION_BUCKETS;
pub use entry::{Entry, StuckAfter};
pub use filter::Filter;
pub use last_known::{LastKnown, Remembered};
pub use objects::{Scope, Update};
pub use snapshot::{Layout, Snapshot, SourceStatus, SpokeSnapshot};
pub use spoke::Spoke;
pub use view::View;
