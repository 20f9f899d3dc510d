//! What happened: events, the intervals of every object's state, and the last known objects that outlive a restart.
//!
//! ```text
//! spokes ──▶ queue ──▶ writer thread: journal ──▶ memory store ◀── readers, through the writer thread
//!                                        └──────▶ file store ◀──── readers, on connections of their own
//! ```
//!
//! The [`queue`] and the [`journal`] do no I/O and read no clock. Only the [`writer`] writes, and only the writer and
//! a few [`reader`]s ever wait for the disk. Each copy of a spoke records for itself, and the shards' histories are
//! merged when they are read.

mod describe;
mod disk;
mod event;
mod file;
#[cfg(test)]
mod fixtures;
mod handle;
mod heartbeat;
mod journal;
mod past;
mod pool;
mod position;
pub mod query;
mod queue;
mod reader;
mod store;
#[cfg(test)]
mod tests;
mod writer;

pub use event::{ChangeKind, Cursor, Event, EventRecord, Fingerprint, HealthVersions, Serial};
pub use handle::{History, Retention, Settings};
pub use position::StreamPosition;
pub use reader::Error;
pub use store::IntervalQuery;
