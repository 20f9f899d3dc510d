//! Computes an object's health and its cause from its conditions. No I/O and no clock.
//!
//! [`cluster`] and [`pool`] work out which ordinary [`Situation`](rule::Situation)s an object is in. [`findings`]
//! checks each condition against its [`Rule`](rule::Rule) in those situations, and ranks the abnormal ones.

mod catalogue;
mod cluster;
pub mod control_plane;
mod findings;
mod pool;
mod rule;
#[cfg(test)]
mod tests;
mod verdict;
mod workers;

pub use catalogue::Catalogue;
pub use findings::Finding;
pub use verdict::{Memory, Underway, Verdict, judge};
pub use workers::{Pools, Workers};
