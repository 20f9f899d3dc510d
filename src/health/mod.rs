//! From conditions to a verdict. No I/O and no clock.
//!
//! [`cluster`] and [`pool`] work out which ordinary [`Situation`](rule::Situation)s an object is in. [`reading`]
//! holds each condition against its [`Rule`](rule::Rule) in those situations, and ranks what it finds.

mod catalogue;
mod cluster;
pub mod control_plane;
mod pool;
mod reading;
mod rule;
#[cfg(test)]
mod tests;
mod verdict;
mod workers;

pub use catalogue::Catalogue;
pub use reading::Finding;
pub use verdict::{Memory, Underway, Verdict, judge};
pub use workers::{Pools, Workers};
