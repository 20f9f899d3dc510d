//! The CRDs that tests install: schemaless ones, or the real ones from `FLEETWATCH_TEST_CRDS`.

use std::{
    env, fs,
    io::{self, Write},
    path::Path,
    sync::Once,
};

use serde_json::json;

pub const PATH: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// Kind, group, version and scope.
pub struct Crd(&'static str, &'static str, &'static str, &'static str);

#[rustfmt::skip]
static KNOWN: [Crd; 9] = [
    Crd("HostedCluster", "hypershift.openshift.io", "v1beta1", "Namespaced"),
    Crd("NodePool", "hypershift.openshift.io", "v1beta1", "Namespaced"),
    Crd("ControlPlaneComponent", "hypershift.openshift.io", "v1beta1", "Namespaced"),
    Crd("ManagedCluster", "cluster.open-cluster-management.io", "v1", "Cluster"),
    Crd("ManifestWork", "work.open-cluster-management.io", "v1", "Namespaced"),
    Crd("ClusterProfile", "multicluster.x-k8s.io", "v1alpha1", "Namespaced"),
    Crd("PrometheusRule", "monitoring.coreos.com", "v1", "Namespaced"),
    Crd("ServiceMonitor", "monitoring.coreos.com", "v1", "Namespaced"),
    Crd("ClusterServiceVersion", "operators.coreos.com", "v1alpha1", "Namespaced"),
];

pub fn find(plural: &str) -> &'static Crd {
    let found = KNOWN.iter().find(|crd| crd.plural() == plural);
    found.unwrap_or_else(|| panic!("no CRD is known as {plural}"))
}

/// Writes to the stream itself, because the harness hides what a passing test gives to `eprintln!`.
fn warn_of_schemaless_crds() {
    const WARNING: &str = "
********************************************************************************
WARNING: FLEETWATCH_TEST_CRDS is not set, so this run has no real CRDs.
No object is checked against the schemas of HyperShift, OCM, OLM or Prometheus.
See CONTRIBUTING.md.
********************************************************************************
";
    static ONCE: Once = Once::new();
    ONCE.call_once(|| io::stderr().write_all(WARNING.as_bytes()).unwrap());
}

impl Crd {
    fn plural(&self) -> String {
        self.0.to_lowercase() + "s"
    }

    pub fn name(&self) -> String {
        format!("{}.{}", self.plural(), self.1)
    }

    pub fn collection(&self) -> String {
        format!("/apis/{}/{}/{}", self.1, self.2, self.plural())
    }

    pub fn definition(&self) -> String {
        if let Some(folder) =
            env::var_os("FLEETWATCH_TEST_CRDS").filter(|folder| !folder.is_empty())
        {
            let path = Path::new(&folder).join(self.plural() + ".crd.yaml");
            return fs::read_to_string(&path)
                .unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        }
        warn_of_schemaless_crds();
        let Self(kind, group, version, scope) = self;
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": self.name()},
            "spec": {
                "group": group,
                "scope": scope,
                "names": {"kind": kind, "plural": self.plural()},
                "versions": [{
                    "name": version, "served": true, "storage": true, "subresources": {"status": {}},
                    "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
                }],
            },
        })
        .to_string()
    }
}
