//! Stands in for OLM: makes the objects that a ClusterServiceVersion on the server asks for.

use serde_json::{Value, json};

use super::{Bundle, list};
use crate::support::{ApiServer, finish};

pub const NAMESPACE: &str = "fleetwatch";

pub struct Installer<'a> {
    hub: &'a ApiServer,
    /// As the server keeps it, so a field that the CRD drops is missing here too.
    csv: Value,
}

impl<'a> Installer<'a> {
    /// Creates the bundle's objects, and the accounts with their roles.
    pub fn new(hub: &'a ApiServer, bundle: &Bundle) -> Self {
        let manifests = bundle.directory.join("manifests");
        finish(
            &mut hub.kubectl(&[
                "-n",
                NAMESPACE,
                "create",
                "--validate=strict",
                "-f",
                &manifests,
            ]),
            "",
        )
        .success();
        let path = format!(
            "/apis/operators.coreos.com/v1alpha1/namespaces/{NAMESPACE}/clusterserviceversions"
        );
        let csv = hub.get(&path).ok().json()["items"][0].take();

        let rbac = "rbac.authorization.k8s.io/v1";
        let metadata = json!({"name": csv["metadata"]["name"]});
        let [grant] = list(&csv["spec"]["install"]["spec"]["clusterPermissions"]) else {
            panic!("{csv}")
        };
        let account = json!({"namespace": NAMESPACE, "name": grant["serviceAccountName"]});
        hub.apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account}));
        hub.apply(&json!({"apiVersion": rbac, "kind": "ClusterRole", "metadata": metadata, "rules": grant["rules"]}));
        hub.apply(&json!({
            "apiVersion": rbac, "kind": "ClusterRoleBinding", "metadata": metadata,
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": metadata["name"]},
            "subjects": [{"kind": "ServiceAccount", "namespace": NAMESPACE, "name": account["name"]}],
        }));
        Self { hub, csv }
    }

    /// Creates or updates all Deployments at once, with a Subscription's `config`.
    pub fn deploy(&self, config: &Value) {
        for deployment in list(&self.csv["spec"]["install"]["spec"]["deployments"]) {
            let mut spec = deployment["spec"].clone();
            let pod = &mut spec["template"]["spec"];
            merge_by_name(&mut pod["volumes"], &config["volumes"]);
            for field in ["env", "volumeMounts"] {
                merge_by_name(&mut pod["containers"][0][field], &config[field]);
            }
            let metadata = json!({"namespace": NAMESPACE, "name": deployment["name"], "labels": deployment["label"]});
            self.hub.apply(&json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}));
        }
    }
}

/// An override takes the place of the item with its name, or else goes last.
fn merge_by_name(items: &mut Value, overrides: &Value) {
    let items = items.as_array_mut().unwrap();
    for new in overrides.as_array().into_iter().flatten() {
        match items.iter_mut().find(|item| item["name"] == new["name"]) {
            Some(item) => *item = new.clone(),
            None => items.push(new.clone()),
        }
    }
}
