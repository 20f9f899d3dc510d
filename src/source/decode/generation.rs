//! Whether the operator has read an object's latest spec.

use serde::{Deserialize, de::IgnoredAny};

use super::wire::{MetadataJson, StatusJson};
use crate::model::{Kind, Time, UnobservedSpec};

#[derive(Deserialize)]
struct ManagedFieldsEntry {
    time: Option<Time>,
    #[serde(rename = "fieldsV1")]
    fields: Option<ManagedTopFields>,
}

#[derive(Deserialize)]
struct ManagedTopFields {
    #[serde(rename = "f:spec")]
    spec: Option<IgnoredAny>,
}

pub fn unobserved(kind: Kind, metadata: &MetadataJson, status: &StatusJson) -> Option<Box<UnobservedSpec>> {
    // HyperShift writes these two on every reconcile. Other conditions keep an old generation while all is well.
    let type_ = match kind {
        Kind::HostedCluster => "ReconciliationSucceeded",
        Kind::NodePool => "AutoscalingEnabled",
    };
    let observed_generation = match status.conditions.as_deref().unwrap_or_default() {
        [] => 0,
        all => all.iter().find(|it| &*it.r#type == type_)?.observed_generation.filter(|&observed| observed > 0)?,
    };
    let generation = metadata.generation.filter(|&generation| generation > observed_generation)?;
    Some(Box::new(UnobservedSpec { generation, observed_generation, written: spec_written(metadata) }))
}

pub fn spec_written(metadata: &MetadataJson) -> Option<Time> {
    let entries: Vec<ManagedFieldsEntry> = serde_json::from_str(metadata.managed_fields?.get()).ok()?;
    entries.into_iter().filter_map(|entry| entry.fields?.spec.and(entry.time)).max()
}
