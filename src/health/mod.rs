//! Computes an object's health and its cause from its conditions. No I/O and no clock.
//!
//! [`cluster`] and [`pool`] work out which ordinary [`Situation`](rule::Situation)s an object is in. [`findings`]
//! checks each condition against its [`Rule`](rule::Rule) in those situations, and [`grace`] says when a change turns
//! into a fault. [`rank`] picks the cause, and [`code`] names its kind and owner. [`upgrade`] reads how far an
//! object has got towards its target version.

mod assessment;
mod catalogue;
mod cluster;
mod code;
pub mod control_plane;
mod findings;
mod grace;
mod pattern;
mod pool;
mod rank;
mod rule;
#[cfg(test)]
mod tests;
pub mod upgrade;
mod verdict;
mod verdict_state;
mod workers;

pub use catalogue::Catalogue;
pub use findings::Finding;
pub use pool::roll::roll_condition;
pub use verdict::{ClusterContext, RootCause, Underway, Verdict, judge};
pub use verdict_state::{PoolUpgrade, VerdictState};
pub use workers::{Pools, Workers};
