//! A spoke's objects and verdicts, how they change, and the snapshots that readers get. No I/O and no clock.

mod change;
mod columns;
mod context;
mod control_planes;
mod count_query;
mod counters;
mod entry;
mod failing;
mod filter;
mod groups;
mod installs;
mod last_known;
mod leases;
mod objects;
mod observed_time;
mod profile;
mod recall;
pub mod recorded;
mod rollouts;
mod snapshot;
mod spoke;
#[cfg(test)]
mod tests;
mod upgrade;
mod view;
mod view_counts;

pub use change::{Change, ChangeDetail, Origin, Proof};
pub use context::ViewContext;
pub use control_planes::{ControlPlaneJob, ControlPlanes};
pub use count_query::CountQuery;
pub use counters::{DURATION_BUCKETS, STATUSES};
pub use entry::{Entry, StuckAfter};
pub use failing::{FailingObject, digest};
pub use filter::{ConditionStatus, ObjectFilter, Parameter, ParameterType, Term};
pub use groups::{GroupCounts, Grouping};
pub use installs::{InstallCounts, InstallOutcome};
pub use last_known::{LastKnown, LastKnownObject};
pub use leases::{LeaseReading, OperatorReading, Renewals};
pub use objects::{Update, Visibility};
pub use profile::Profile;
pub use recall::Recall;
pub use rollouts::{
    Releases, RolloutCounts, RolloutDetail, RolloutQuery, ShardRollouts, SpokeRollouts,
};
pub use snapshot::{Snapshot, SourceStatus, SpokeSnapshot, Topology};
pub use spoke::SpokeIndex;
pub use upgrade::Upgrade;
pub use view::View;
pub use view_counts::{CauseKey, ViewCounts};
