//! An object's Kubernetes labels, and the labels of its `_info` series.

use super::{
    MetricLabel, text,
    wire::{MetadataJson, SpecJson, StringMap},
};
use crate::{
    limits,
    model::{InternedString, Kind, Labels},
};

/// The values of `--metric-label`.
pub(super) fn requested(
    flags: &[MetricLabel],
    metadata: &MetadataJson,
) -> Vec<(InternedString, InternedString)> {
    let value = |flag: &MetricLabel| {
        let map = if flag.from_annotation {
            &metadata.annotations
        } else {
            &metadata.labels
        };
        Some((flag.name.clone(), text(&map.get(&flag.key)?).present()?))
    };
    flags.iter().filter_map(value).collect()
}

/// The labels that identify a cluster in ARO-HCP, unless `--metric-label` has taken their names.
pub(super) fn built_in(
    flags: &[MetricLabel],
    kind: Kind,
    metadata: &MetadataJson,
    spec: &SpecJson,
) -> Vec<(InternedString, InternedString)> {
    let azure = spec
        .platform
        .as_ref()
        .and_then(|platform| platform.azure.as_ref());
    let resource = metadata
        .annotations
        .get("azure.microsoft.com/hcp-cluster-azure-resource-id");
    [
        ("subscription_id", azure.map(|azure| &azure.subscription_id)),
        ("resource_id", resource.as_ref()),
    ]
    .into_iter()
    .filter(|(name, _)| kind == Kind::HostedCluster && flags.iter().all(|flag| flag.name != *name))
    .filter_map(|(name, value)| Some((name.into(), text(value?).present()?)))
    .collect()
}

/// The labels within the limits, with the `requested` values, and how many labels are left out.
pub(super) fn selectable(
    labels: &StringMap,
    requested: &[(InternedString, InternedString)],
) -> (Labels, u32) {
    let fitting = labels
        .iter()
        .filter(|(key, value)| key.len() + value.len() <= limits::LABEL_BYTES);
    let kept: Vec<_> = fitting
        .take(limits::LABELS)
        .map(|(key, value)| (text(key), text(&value)))
        .collect();
    let dropped = u32::try_from(labels.len() - kept.len()).unwrap_or(u32::MAX);
    (
        kept.into_iter().chain(requested.iter().cloned()).collect(),
        dropped,
    )
}

pub(super) fn is_silenced(labels: &StringMap) -> bool {
    labels
        .get("hypershift.openshift.io/silence-cluster-alerts")
        .is_some()
        || labels
            .get("api.openshift.com/limited-support")
            .is_some_and(|value| value.eq_ignore_ascii_case("true"))
}
