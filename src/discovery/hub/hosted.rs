//! Knows a hosted cluster by what Open Cluster Management records of it. It is watched through its management cluster.

use serde_json::Value;

pub(super) const REASON: &str = "it is a hosted cluster, not a management cluster";

/// The HyperShift add-on makes this claim in each hosted cluster, and the next in each cluster that it runs on.
const HOSTED_CLAIM: &str = "hostedcluster.hypershift.openshift.io";
const HOSTING_CLAIM: &str = "hostingcluster.hypershift.openshift.io";
const TOPOLOGY_CLAIM: &str = "controlplanetopology.openshift.io";
const PRODUCT_CLAIM: &str = "product.open-cluster-management.io";
const ADDON_LABEL: &str = "feature.open-cluster-management.io/addon-hypershift-addon";
const CREATED_VIA: &str = "open-cluster-management/created-via";
const DEPLOY_MODE: &str = "import.open-cluster-management.io/klusterlet-deploy-mode";

/// Whether a ManagedCluster or a ClusterProfile stands for a hosted cluster that hosts no others.
///
/// `claims` is its list of names and values. A cluster has none until it has joined, so annotations count too.
pub(super) fn is_only_hosted(object: &Value, claims: &Value) -> bool {
    let claim = |name: &str| {
        claims
            .as_array()?
            .iter()
            .find(|claim| claim["name"] == name)?["value"]
            .as_str()
    };
    let labels = &object["metadata"]["labels"];
    let annotations = &object["metadata"]["annotations"];
    let hosts_others = claim(HOSTING_CLAIM) == Some("true") || labels[ADDON_LABEL].is_string();
    // The klusterlet of any cluster can run in hosted mode.
    let is_standalone = annotations[CREATED_VIA] == "hive"
        || claim(TOPOLOGY_CLAIM).is_some_and(|topology| topology != "External")
        || matches!(claim(PRODUCT_CLAIM), Some("AKS" | "EKS" | "GKE"));
    let is_hosted = claim(HOSTED_CLAIM) == Some("true")
        || annotations[CREATED_VIA] == "hypershift"
        || (annotations[DEPLOY_MODE] == "Hosted" && !is_standalone);
    is_hosted && !hosts_others
}
