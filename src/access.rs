//! Everything that fleetwatch lists or watches on an API server. The probe verifies this table, and RBAC is rendered from it.

use serde_json::{Value, json};

use crate::k8s::ApiResource;

const HYPERSHIFT: &str = "hypershift.openshift.io";

const fn watched(
    group: &'static str,
    version: &'static str,
    resource: &'static str,
) -> ApiResource {
    ApiResource {
        group,
        version,
        resource,
        verbs: &["list", "watch"],
        names: &[],
    }
}

pub const HOSTED_CLUSTERS: ApiResource = watched(HYPERSHIFT, "v1beta1", "hostedclusters");
pub const NODE_POOLS: ApiResource = watched(HYPERSHIFT, "v1beta1", "nodepools");

/// What every spoke must grant.
pub const SPOKE: [&ApiResource; 2] = [&HOSTED_CLUSTERS, &NODE_POOLS];

const fn listed(group: &'static str, version: &'static str, resource: &'static str) -> ApiResource {
    ApiResource {
        group,
        version,
        resource,
        verbs: &["list"],
        names: &[],
    }
}

pub const HYPERSHIFT_LEASE: &str = "hypershift-operator-leader-elect";
pub const CONTROL_PLANE_LEASE: &str = "control-plane-operator-leader-elect";
pub const VERSION_CONFIG_MAP: &str = "supported-versions";
pub const LEASES: ApiResource = ApiResource {
    names: &[HYPERSHIFT_LEASE, CONTROL_PLANE_LEASE],
    ..listed("coordination.k8s.io", "v1", "leases")
};
pub const CONFIG_MAPS: ApiResource = ApiResource {
    names: &[VERSION_CONFIG_MAP],
    ..listed("", "v1", "configmaps")
};

/// What a spoke should grant in all namespaces, so that a stopped operator is noticed. It works without.
pub const OPERATORS: [&ApiResource; 2] = [&LEASES, &CONFIG_MAPS];

/// What a spoke must also grant for `--control-planes`.
pub const CONTROL_PLANES: [&ApiResource; 6] = [
    &listed("apps", "v1", "deployments"),
    &listed("apps", "v1", "statefulsets"),
    &listed("apps", "v1", "daemonsets"),
    &listed("batch", "v1", "cronjobs"),
    &listed("", "v1", "pods"),
    &listed(HYPERSHIFT, "v1beta1", "controlplanecomponents"),
];

/// On the hub, for `--statefulset`.
pub const STATEFUL_SETS: ApiResource = watched("apps", "v1", "statefulsets");

/// On the hub, for `--discover capi` and `argocd`.
pub const SECRETS: ApiResource = watched("", "v1", "secrets");

/// On the hub, for `--discover clusterprofile`.
pub const CLUSTER_PROFILES: ApiResource =
    watched("multicluster.x-k8s.io", "v1alpha1", "clusterprofiles");

/// On the hub, for `--discover ocm`.
pub const MANAGED_CLUSTERS: ApiResource = watched(
    "cluster.open-cluster-management.io",
    "v1",
    "managedclusters",
);
pub const MANIFEST_WORKS: ApiResource =
    watched("work.open-cluster-management.io", "v1", "manifestworks");

/// A row as the rule of a Role or ClusterRole.
pub fn rule(row: &ApiResource) -> Value {
    let mut rule =
        json!({"apiGroups": [row.group], "resources": [row.resource], "verbs": row.verbs});
    if !row.names.is_empty() {
        rule["resourceNames"] = json!(row.names);
    }
    rule
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chart_grants_each_source_its_rows_of_this_table() {
        let template = include_str!("../charts/fleetwatch/templates/_rbac.tpl");
        let (_, rules) = template.split_once(r#"define "fleetwatch.rules""#).unwrap();
        let plain: Vec<_> = rules
            .lines()
            .skip(1)
            .filter(|line| !line.contains("{{"))
            .collect();
        let grants = crate::input::documents(&plain.join("\n"))
            .unwrap()
            .remove(0);
        assert_eq!(grants["operators"], json!(OPERATORS.map(rule)));
        assert_eq!(grants["secrets"], json!([rule(&SECRETS)]));
        assert_eq!(grants["clusterprofile"], json!([rule(&CLUSTER_PROFILES)]));
        assert_eq!(
            grants["ocm"],
            json!([rule(&MANAGED_CLUSTERS), rule(&MANIFEST_WORKS)])
        );
    }
}
