//! Cluster API: a kubeconfig in the Secret `<cluster>-kubeconfig`.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{HubSource, hosted, secret_text};
use crate::{
    access,
    k8s::{Collection, Endpoint, kubeconfig::Kubeconfig},
    model::Source,
};

const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";
const SECRET_TYPE: &str = "cluster.x-k8s.io/secret";
/// The Azure provider gives the Secrets of these control planes no type, so they are `Opaque`.
const AKS_OWNERS: [&str; 2] = ["AzureManagedControlPlane", "AzureASOManagedControlPlane"];
const HOSTED_OWNERS: [&str; 2] = ["HostedControlPlane", "AROControlPlane"];
const EKS_AND_GKE_OWNERS: [&str; 2] = ["AWSManagedControlPlane", "GCPManagedControlPlane"];

pub(super) const SOURCE: HubSource = HubSource {
    source: Source::Capi,
    kind: "Secret",
    // A field selector cannot ask for either of two types.
    collection: |namespace| Collection {
        labels: Some(CLUSTER_NAME.into()),
        ..Collection::new(&access::SECRETS, namespace)
    },
    name,
    skip_reason,
    location: |_| None,
    route: |hub, secret| hub.untrusted(endpoint(secret)?, Vec::new()),
    stale_reason: |_| None,
};

/// A cluster's CAs and its machines' bootstrap data have the same label.
fn name(secret: &Value) -> Option<String> {
    let name = secret["metadata"]["name"].as_str()?;
    let cluster = secret["metadata"]["labels"][CLUSTER_NAME].as_str()?;
    (name.ends_with("-kubeconfig") || name.ends_with("-kubeconfig-user")).then(|| cluster.into())
}

fn skip_reason(secret: &Value) -> Option<&'static str> {
    if is_extra(secret) {
        Some("it is an extra kubeconfig, beside the cluster's own")
    } else if secret["type"] == SECRET_TYPE || is_owned_by(secret, &AKS_OWNERS) {
        None
    } else if is_owned_by(secret, &HOSTED_OWNERS) {
        Some(hosted::REASON)
    } else {
        Some("its type is not cluster.x-k8s.io/secret, and no AKS control plane owns it")
    }
}

fn is_extra(secret: &Value) -> bool {
    let metadata = &secret["metadata"];
    let name = metadata["name"].as_str().unwrap_or_default();
    let cluster = metadata["labels"][CLUSTER_NAME]
        .as_str()
        .unwrap_or_default();
    let Some(stem) = name.strip_suffix("-kubeconfig") else {
        return true;
    };
    // EKS and GKE label theirs as if for a cluster `<cluster>-user`. A real cluster's has a token, and no plugin.
    let is_for_users = cluster.ends_with("-user")
        && is_owned_by(secret, &EKS_AND_GKE_OWNERS)
        && endpoint(secret).is_ok_and(|endpoint| endpoint.user.exec.is_some());
    is_for_users
        || stem
            .strip_prefix(cluster)
            .is_some_and(|rest| rest.starts_with('-'))
}

fn is_owned_by(secret: &Value, kinds: &[&str]) -> bool {
    let mut owners = secret["metadata"]["ownerReferences"]
        .as_array()
        .into_iter()
        .flatten();
    owners.any(|owner| kinds.iter().any(|&kind| owner["kind"] == kind))
}

fn endpoint(secret: &Value) -> Result<Endpoint> {
    let config =
        Kubeconfig::parse(&secret_text(secret, "value")?).context("cannot read its `value`")?;
    ensure!(
        !config.is_empty(),
        "its `value` is empty, or is not a kubeconfig"
    );
    // The errors of these two quote names from the kubeconfig.
    let context = config
        .current()
        .ok()
        .context("its kubeconfig has no current-context that exists")?;
    let endpoint = config.resolve(context).ok();
    endpoint.context(
        "its kubeconfig lacks the cluster or the user of its context, or one of their fields has the wrong type",
    )
}
