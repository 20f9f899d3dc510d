//! Spokes, and the summary of the fleet.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Coverage, GroupKey, IncidentDoc};
use crate::{
    index::{SourceStatus, SpokeSnapshot},
    model::{
        Counts, Failure, InternedString, Kind, Operator, OperatorState, Source, SpokeName,
        SpokeState, Stage, Time,
    },
    shard::Index,
};

/// A management cluster.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Spoke)]
pub struct SpokeDoc {
    pub name: SpokeName,
    pub source: Source,
    /// The shard whose view this is or, if none answered, the one that should hold it.
    pub shard: Option<Index>,
    pub state: SpokeState,
    pub last_contact: Option<Time>,
    /// Why it is lost. On a live spoke: a fault in its definition, or a ManifestWork that cannot be read.
    pub error: Option<FailureDoc>,
    pub credential_expiry: Option<Time>,
    pub operator: OperatorDoc,
    /// From `--spoke-label`, and from the object on the hub that defines the spoke.
    #[schema(value_type = BTreeMap<String, String>)]
    pub labels: BTreeMap<InternedString, InternedString>,
    /// How many clusters it is meant to hold at most, by `--spoke-capacity`.
    pub capacity: Option<u32>,
    /// Null if the spoke was never listed.
    pub hosted_clusters: Option<Counts>,
    pub node_pools: Option<Counts>,
}

impl SpokeDoc {
    pub fn new(spoke: &SpokeSnapshot, source: Source, shard: Option<Index>) -> Self {
        Self {
            name: spoke.name.clone(),
            source,
            shard,
            state: spoke.state,
            last_contact: spoke.last_contact,
            error: spoke.error.as_ref().map(FailureDoc::from),
            credential_expiry: spoke.credential_expiry,
            operator: spoke.operator().into(),
            labels: BTreeMap::new(),
            capacity: None,
            hosted_clusters: spoke.counts(Kind::HostedCluster),
            node_pools: spoke.counts(Kind::NodePool),
        }
    }
}

/// HyperShift's operator on a spoke.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Operator)]
pub struct OperatorDoc {
    pub state: OperatorState,
    /// The commit that it was built from.
    pub version: Option<InternedString>,
    /// Its Lease's `renewTime`, by the spoke's clock.
    pub last_renewed: Option<Time>,
}

impl From<Operator> for OperatorDoc {
    fn from(
        Operator {
            state,
            version,
            last_renewed,
        }: Operator,
    ) -> Self {
        Self {
            state,
            version: version.map(|known| known.version),
            last_renewed,
        }
    }
}

impl Default for OperatorDoc {
    fn default() -> Self {
        Operator::default().into()
    }
}

/// The whole fleet in counts.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Fleet)]
pub struct FleetDoc {
    #[serde(flatten)]
    pub coverage: Coverage,
    /// How many shards there are; null until that is known.
    pub totals: Option<u32>,
    /// The open incidents of the whole fleet, whatever the filters. Worst first.
    pub incidents: Vec<IncidentDoc>,
    pub spokes: SpokeCounts,
    pub hosted_clusters: Counts,
    pub node_pools: Counts,
    pub silenced: SilencedCounts,
    /// Faults first, then by the worst health that each causes, then most common first.
    pub causes: Vec<CauseGroup>,
    /// Where spokes are found, as the answering shard sees it.
    pub sources: Vec<SourceDoc>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct SpokeCounts {
    pub connecting: u64,
    pub live: u64,
    pub lost: u64,
}

/// The part of the counts whose alerts are silenced.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SilencedCounts {
    pub hosted_clusters: Counts,
    pub node_pools: Counts,
}

/// The objects that share a cause.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct CauseGroup {
    pub kind: Kind,
    #[serde(rename = "type")]
    pub type_: InternedString,
    pub reason: InternedString,
    /// False for objects that are only installing, changing or being deleted. They are a group of their own.
    pub fault: bool,
    pub count: u64,
    /// The same objects by health.
    pub health: Counts,
    /// How many of them are silenced.
    pub silenced: u64,
    pub spokes: Vec<SpokeName>,
}

/// The objects that have the same value for each key.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Group)]
pub struct GroupDoc {
    /// Each key of `by` with its value, which is empty for objects that have none.
    #[schema(value_type = BTreeMap<String, String>)]
    pub key: GroupKey,
    pub total: u64,
    pub health: Counts,
}

/// The build of the shard that answers.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Version)]
pub struct VersionDoc {
    pub version: String,
}

/// The state of one source of spokes.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = SourceStatus)]
pub struct SourceDoc {
    pub source: Source,
    pub state: SpokeState,
    /// The source has answered at least once. Until then, spokes may be missing without being named.
    pub listed: bool,
    pub error: Option<FailureDoc>,
}

impl From<&SourceStatus> for SourceDoc {
    fn from(
        &SourceStatus {
            source,
            state,
            listed,
            ref error,
        }: &SourceStatus,
    ) -> Self {
        Self {
            source,
            state,
            listed,
            error: error.as_ref().map(FailureDoc::from),
        }
    }
}

/// What went wrong, and the fix. Never holds a credential.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Failure)]
pub struct FailureDoc {
    pub stage: Stage,
    pub message: String,
}

impl From<&Failure> for FailureDoc {
    fn from(failure: &Failure) -> Self {
        Self {
            stage: failure.stage,
            message: failure.message.clone(),
        }
    }
}

impl fmt::Display for FailureDoc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.stage, self.message)
    }
}
