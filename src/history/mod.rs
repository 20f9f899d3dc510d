//! What happened: events, availability, and the last known objects that outlive a restart.
//!
//! Changes go from the spokes through the bounded [`inbox`] to the [`journal`], which says what each [`store`] must
//! write. Only `store`, [`disk`] and [`recorder`] do I/O or read a clock. Each copy of a spoke records for itself, and
//! [`query`] and [`availability`] make one history of theirs when it is read.

pub mod availability;
mod describe;
mod disk;
mod event;
mod inbox;
mod interval;
mod journal;
mod position;
pub mod query;
mod recorder;
mod store;
#[cfg(test)]
mod tests;

pub use event::{ChangeKind, Cursor, Event, Serial};
pub use interval::Interval;
pub use position::StreamPosition;
pub use recorder::{Error, History, Settings};
