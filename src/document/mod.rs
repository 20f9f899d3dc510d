//! The JSON that users see. Peers exchange it too.

mod control_plane;
mod fleet;
mod group_key;
mod incident;
mod inventory;
mod lookup;
mod object;
mod page;
pub mod report;
mod rollout;
mod schema;
pub mod table;

pub use control_plane::{ComponentDoc, ControlPlaneDoc, FailingPodDoc};
pub use fleet::{
    CauseGroup, FailureDoc, FleetDoc, GroupDoc, SilencedCounts, SourceDoc, SpokeCounts, SpokeDoc,
    VersionDoc,
};
pub use group_key::GroupKey;
pub use incident::{IncidentCauseDoc, IncidentDoc};
pub use inventory::{InventoryDoc, SpokeLoad, VersionSpread};
pub use lookup::{LookupDoc, LookupResult, NameDoc};
pub use object::{CauseDoc, ConditionDoc, DetailDoc, ObjectDoc};
pub use page::{Coverage, Page, Paged};
pub use rollout::{
    GateDoc, RolloutCauseDoc, RolloutDetailDoc, RolloutDoc, UpgradeCountsDoc, UpgradeDoc,
};
