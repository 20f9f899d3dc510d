//! The JSON that users see. Peers exchange it too, so a field that is added needs a default.

mod control_plane;
mod fleet;
mod incident;
mod inventory;
mod lookup;
mod object;
mod page;
pub mod report;
mod rollout;
mod schema;

pub use control_plane::{ComponentDoc, ControlPlaneDoc, FailingPodDoc};
pub use fleet::{
    CauseGroup, FailureDoc, FleetDoc, GroupDoc, SilencedCounts, SourceDoc, SpokeCounts, SpokeDoc,
    VersionDoc,
};
pub use incident::{IncidentCauseDoc, IncidentDoc};
pub use inventory::{InventoryDoc, SpokeLoad, VersionSpread};
pub use lookup::{LookupDoc, LookupResult, NameDoc};
pub use object::{CauseDoc, ConditionDoc, DetailDoc, ObjectDoc};
pub use page::{Coverage, Page, Paged};
pub use rollout::{
    GateDoc, RolloutCauseDoc, RolloutDetailDoc, RolloutDoc, UpgradeCountsDoc, UpgradeDoc,
};
