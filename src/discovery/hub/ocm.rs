//! Open Cluster Management: a ManagedCluster is a spoke that is read through the hub.

use serde_json::Value;

use super::{HubSource, hosted, own_name};
use crate::{
    access,
    discovery::Route,
    k8s::Collection,
    model::{Failure, Source, Stage},
};

const AVAILABLE: &str = "ManagedClusterConditionAvailable";

pub(super) const SOURCE: HubSource = HubSource {
    source: Source::Ocm,
    kind: "ManagedCluster",
    collection: |_| Collection::new(&access::MANAGED_CLUSTERS, None),
    name: own_name,
    skip_reason: |cluster| {
        hosted::is_only_hosted(cluster, &cluster["status"]["clusterClaims"])
            .then_some(hosted::REASON)
    },
    location: |_| None,
    route: |hub, _| {
        Ok(Route::Feedback {
            hub: hub.credentials.clone(),
        })
    },
    stale_reason,
};

/// Works have no heartbeat: they keep their last values when the agent dies. This condition is the only sign of that.
fn stale_reason(cluster: &Value) -> Option<Failure> {
    let mut conditions = cluster["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    let status = match conditions.find(|condition| condition["type"] == AVAILABLE) {
        Some(available) if available["status"] == "True" => return None,
        Some(available) => {
            let [status, reason, message] = ["status", "reason", "message"]
                .map(|field| available[field].as_str().unwrap_or_default());
            format!("{status} ({reason}: {message:.300})")
        }
        None => "not reported".into(),
    };
    Some(Failure::new(
        Stage::Reach,
        format!("{AVAILABLE} is {status}; check the cluster and its klusterlet"),
    ))
}
