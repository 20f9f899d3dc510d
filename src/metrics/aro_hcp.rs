//! The series that ARO-HCP's own rules read, for a Prometheus that cannot record them.

use super::{Family, Writer};
use crate::index::{Entry, STATUSES, ViewContext};

/// Each family with its type of condition.
pub const FAMILIES: [(Family, &str); 4] = [
    (Family::new("hostedClusterAPI_available", HELP), "Available"),
    (
        Family::new("hostedClusterAPI_kubeapiserver_available", HELP),
        "KubeAPIServerAvailable",
    ),
    (
        Family::new("hostedClusterAPI_progressing", HELP),
        "Progressing",
    ),
    (
        Family::new("hostedClusterAPI_valid_azure_kms_config", HELP),
        "ValidAzureKMSConfig",
    ),
];
const HELP: &str =
    "1 for the current status of the HostedCluster's condition, and 0 for the others.";

pub fn write(out: &mut Writer, context: ViewContext, entry: &Entry, type_: &str) {
    let Some(condition) = context
        .current(entry)
        .and_then(|entry| entry.object.conditions.get(type_))
    else {
        return;
    };
    let key = &entry.object.key;
    // ARO-HCP calls a spoke "cluster".
    let mut labels = vec![
        ("cluster", context.spoke.name.as_str()),
        ("namespace", &key.namespace),
        ("name", &key.name),
        ("_id", &entry.id),
    ];
    let extra = entry
        .object
        .metric_labels
        .iter()
        .map(|(name, value)| (name.as_str(), value.as_str()));
    labels.extend(extra.filter(|(name, _)| ["subscription_id", "resource_id"].contains(name)));
    out.subject(&labels);
    for status in STATUSES {
        out.sample(
            &[("status", status)],
            u64::from(status == condition.status_label()),
        );
    }
}
