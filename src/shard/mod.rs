//! Which shard holds a spoke, and which of the holders exports it. No I/O and no clock.

mod duty;
mod ranking;
mod status;

pub use duty::{Duty, Outlook};
pub use ranking::{MAX_SHARDS, Placement};
pub use status::{Claim, PROTOCOL, Roster, best, freshest};

/// A shard's number, counted from 0.
pub type Index = u32;
