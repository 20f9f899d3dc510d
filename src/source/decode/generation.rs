//! Whether the operator has read an object's latest spec.

use super::{
    managed_fields,
    wire::{MetadataJson, StatusJson},
};
use crate::model::{Kind, UnobservedSpec};

pub fn unobserved(
    kind: Kind,
    metadata: &MetadataJson,
    status: &StatusJson,
    json: &str,
) -> Option<Box<UnobservedSpec>> {
    // HyperShift writes these two on every reconcile. Other conditions keep an old generation while all is well.
    let type_ = match kind {
        Kind::HostedCluster => "ReconciliationSucceeded",
        Kind::NodePool => "AutoscalingEnabled",
    };
    let observed_generation = match status.conditions.as_deref().unwrap_or_default() {
        [] => 0,
        all => all
            .iter()
            .find(|condition| &*condition.r#type == type_)?
            .observed_generation
            .filter(|&observed| observed > 0)?,
    };
    let generation = metadata
        .generation
        .filter(|&generation| generation > observed_generation)?;
    Some(Box::new(UnobservedSpec {
        generation,
        observed_generation,
        written: managed_fields::spec_written(json),
    }))
}
