//! The requests that find and share incidents, and their responses.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use super::{BodyV1, convert_all, objects::KeyV1, same_fields};
use crate::{
    analysis::Incident,
    document::Coverage,
    index::{CountQuery, FailingObject},
    model::{Factor, Health, IncidentCause, InternedString, Kind, SpokeName, Time},
    peer::incidents::requests::{
        GetDigests, GetIncidents, IncidentsRevision, IncidentsUpdate, ListFailing, ShardDigests,
        SpokeDigest,
    },
    shard::Index,
};

#[derive(Serialize, Deserialize)]
pub struct GetDigestsV1 {
    known: BTreeMap<Index, u64>,
}

same_fields!(GetDigests, GetDigestsV1 { known });

#[derive(Serialize, Deserialize)]
struct SpokeDigestV1 {
    spoke: SpokeName,
    failures: u64,
    populations: [(u64, u64); 2],
}

same_fields!(
    SpokeDigest,
    SpokeDigestV1 {
        spoke,
        failures,
        populations
    }
);

#[derive(Serialize, Deserialize)]
pub struct ShardDigestsV1(Option<(u64, Vec<SpokeDigestV1>)>);

impl From<ShardDigests> for ShardDigestsV1 {
    fn from(digests: ShardDigests) -> Self {
        Self(digests.map(|(all, spokes)| (all, convert_all(spokes))))
    }
}

impl From<ShardDigestsV1> for ShardDigests {
    fn from(ShardDigestsV1(digests): ShardDigestsV1) -> Self {
        digests.map(|(all, spokes)| (all, convert_all(spokes)))
    }
}

#[derive(Serialize, Deserialize)]
pub struct ListFailingV1 {
    spokes: Vec<SpokeName>,
}

same_fields!(ListFailing, ListFailingV1 { spokes });

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct FailingObjectV1 {
    spoke: SpokeName,
    cluster: KeyV1,
    cause: IncidentCause,
    began: Time,
    health: Health,
    /// The keys are plain text, so that one from a later release is only left out.
    terms: Vec<(String, InternedString)>,
    cannot_pull_image: bool,
}

impl From<FailingObject> for FailingObjectV1 {
    fn from(
        FailingObject {
            spoke,
            cluster_key,
            cause,
            began,
            health,
            terms,
            cannot_pull_image,
        }: FailingObject,
    ) -> Self {
        let terms = terms
            .into_iter()
            .map(|(key, value)| (key.to_string(), value))
            .collect();
        Self {
            spoke,
            cluster: cluster_key.into(),
            cause,
            began,
            health,
            terms,
            cannot_pull_image,
        }
    }
}

impl From<FailingObjectV1> for FailingObject {
    fn from(
        FailingObjectV1 {
            spoke,
            cluster,
            cause,
            began,
            health,
            terms,
            cannot_pull_image,
        }: FailingObjectV1,
    ) -> Self {
        let terms = terms
            .into_iter()
            .filter_map(|(key, value)| Some((key.parse().ok()?, value)))
            .collect();
        Self {
            spoke,
            cluster_key: cluster.into(),
            cause,
            began,
            health,
            terms,
            cannot_pull_image,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct FailingObjectsV1(Option<Vec<Vec<FailingObjectV1>>>);

impl From<Option<Vec<Vec<FailingObject>>>> for FailingObjectsV1 {
    fn from(lists: Option<Vec<Vec<FailingObject>>>) -> Self {
        Self(lists.map(|lists| lists.into_iter().map(convert_all).collect()))
    }
}

impl From<FailingObjectsV1> for Option<Vec<Vec<FailingObject>>> {
    fn from(FailingObjectsV1(lists): FailingObjectsV1) -> Self {
        lists.map(|lists| lists.into_iter().map(convert_all).collect())
    }
}

#[derive(Serialize, Deserialize)]
pub struct CensusV1 {
    kind: Kind,
    spokes: Vec<SpokeName>,
    factors: Vec<Factor>,
}

same_fields!(
    CountQuery,
    CensusV1 {
        kind,
        spokes,
        factors
    }
);

#[derive(Serialize, Deserialize)]
pub struct GetLedgerV1 {
    known: Option<IncidentsRevision>,
    wait: Duration,
}

same_fields!(GetIncidents, GetLedgerV1 { known, wait });

#[derive(Serialize, Deserialize)]
pub struct LedgerUpdateV1 {
    revision: IncidentsRevision,
    changes: Option<(Vec<InternedString>, Vec<Incident>)>,
    checked: Option<(Duration, Coverage)>,
}

same_fields!(
    IncidentsUpdate,
    LedgerUpdateV1 {
        revision,
        changes,
        checked
    }
);

impl BodyV1 for ShardDigestsV1 {}
impl BodyV1 for FailingObjectsV1 {}
impl BodyV1 for Option<Vec<u64>> {}
impl BodyV1 for LedgerUpdateV1 {}
