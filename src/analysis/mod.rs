//! Finds incidents among failing objects, follows them over time, and judges rollouts. No I/O and no clock.
//!
//! [`correlate`] takes the objects that fail by one cause, and looks for the [`factor`]s and the [`burst`]s that they
//! are concentrated in, by the scores in [`chance`]. The [`IncidentStore`] turns correlations into incidents with lasting
//! ids. The [`Detector`] decides when each is run, and which counts it needs from the fleet.
//!
//! [`rollout`] sums up each target version and decides whether it may go on. [`suspects`] links the two: it says which
//! versions an incident may be due to.

mod burst;
mod chance;
mod choose;
mod correlate;
mod detector;
mod factor;
mod impact;
mod incident;
mod incident_store;
mod pods;
mod population;
pub mod rollout;
mod summary;
mod suspects;
#[cfg(test)]
mod tests;

pub use detector::{Detector, FleetFailures};
pub use incident::{Evidence, Incident};
pub use incident_store::IncidentStore;
pub use population::Population;

/// Fewer failing objects are never an incident.
const MIN_MEMBERS: usize = 3;
