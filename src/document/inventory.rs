//! What runs where.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Coverage, ObjectDoc, Paged};
use crate::model::SpokeName;

/// How versions are spread, which pools lag, and how full each spoke is.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Inventory)]
pub struct InventoryDoc {
    /// The newest first.
    pub versions: Vec<VersionSpread>,
    /// How many pools are each number of minor releases behind their control plane, from 1.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub lagging_pools: BTreeMap<i64, u64>,
    /// One page of the pools that are within one minor release of HyperShift's limit, or over it. The furthest behind come first.
    pub near_skew_limit: Vec<ObjectDoc>,
    /// With a filter, only those that have a cluster that matches.
    pub spokes: Vec<SpokeLoad>,
    /// Pass this back for more of `nearSkewLimit`; absent on the last page.
    #[serde(rename = "continue", skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    #[serde(flatten)]
    pub coverage: Coverage,
}

impl Paged for InventoryDoc {
    fn take_next(&mut self) -> Option<String> {
        self.next.take()
    }

    fn append(&mut self, page: Self) {
        self.near_skew_limit.extend(page.near_skew_limit);
        self.next = page.next;
        self.coverage.merge(page.coverage);
    }
}

/// The objects that run one version, or are about to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct VersionSpread {
    /// Empty for objects that run none yet.
    pub version: String,
    pub hosted_clusters: u64,
    /// How many spokes those clusters are on.
    pub spokes: u64,
    /// The clusters whose spec asks for it, and that do not run it yet.
    pub incoming: u64,
    pub node_pools: u64,
}

/// How full a spoke is.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SpokeLoad {
    pub name: SpokeName,
    /// All of its clusters, whatever the filters. Null if it was never listed.
    pub hosted_clusters: Option<u64>,
    /// By `--spoke-capacity`.
    pub capacity: Option<u32>,
}
