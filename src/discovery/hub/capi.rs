//! Cluster API: a kubeconfig in the Secret `<cluster>-kubeconfig`.

use anyhow::{Context, Result};
use serde_json::Value;

use super::{Hub, HubSource, secret_text};
use crate::{access, discovery::Route, k8s::Collection, k8s::kubeconfig, model::Source};

const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";

pub(super) const SOURCE: HubSource = HubSource {
    source: Source::Capi,
    kind: "Secret",
    collection: |namespace| Collection {
        labels: Some(CLUSTER_NAME.into()),
        fields: Some("type=cluster.x-k8s.io/secret".into()),
        ..Collection::new(&access::SECRETS, namespace)
    },
    name,
    route,
    stale_reason: |_| None,
};

/// A cluster's CA, and extras such as its `-user-kubeconfig`, have the same label and type.
fn name(secret: &Value) -> Option<String> {
    let cluster = secret["metadata"]["labels"][CLUSTER_NAME].as_str()?;
    let stem = secret["metadata"]["name"].as_str()?.strip_suffix("-kubeconfig")?;
    let is_extra = stem.strip_prefix(cluster).is_some_and(|rest| rest.starts_with('-'));
    (!is_extra).then(|| cluster.into())
}

fn route(hub: &Hub, secret: &Value) -> Result<Route> {
    let config = kubeconfig::parse(&secret_text(secret, "value")?).context("cannot read its `value`")?;
    // The errors of these two quote names from the kubeconfig.
    let context = kubeconfig::current(&config).ok().context("its kubeconfig has no current-context that exists")?;
    let endpoint = kubeconfig::resolve(&config, context).ok();
    hub.untrusted(endpoint.context("its kubeconfig lacks the cluster or the user of its context")?, Vec::new())
}
