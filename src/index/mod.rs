//! A spoke's objects and verdicts, how they change, and the snapshots that readers get. No I/O and no clock.

mod census;
mod change;
mod columns;
mod context;
mod control_planes;
mod counters;
mod entry;
mod failing;
mod filter;
mod groups;
mod installs;
mod last_known;
mod leases;
mod objects;
mod profile;
mod recall;
pub mod recorded;
mod rollouts;
mod search;
mod select;
mod snapshot;
mod spoke;
mod stopwatch;
mod tally;
#[cfg(test)]
mod tests;
mod upgrade;
mod view;

pub use census::Census;
pub use change::{Change, ChangeDetail, Origin, Proof};
pub use context::ViewContext;
pub use control_planes::{ControlPlaneJob, ControlPlanes};
pub use counters::{DURATION_BUCKETS, STATUSES};
pub use entry::{Entry, StuckAfter};
pub use failing::{FailingObject, digest};
pub use filter::ObjectFilter;
pub use groups::{GroupCount, GroupCounts, Grouping};
pub use installs::{InstallCounts, InstallOutcome};
pub use last_known::{LastKnown, LastKnownObject};
pub use leases::{LeaseReading, OperatorReading, Renewals};
pub use objects::{Update, Visibility};
pub use profile::Profile;
pub use rollouts::{
    FailureKey, Releases, RolloutSurvey, RolloutTally, ShardRollouts, SpokeRollouts, SurveyDetail,
    UpgradeTimes,
};
pub use snapshot::{Snapshot, SourceStatus, SpokeSnapshot, Topology};
pub use spoke::SpokeIndex;
pub use tally::{CauseKey, Tally};
pub use upgrade::Upgrade;
pub use view::View;
