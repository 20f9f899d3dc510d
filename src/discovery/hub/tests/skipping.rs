//! Which objects are spokes.

use super::*;

const TYPED: &str = "cluster.x-k8s.io/secret";

/// The spoke's name, or else the reason, or else "ignored".
fn outcome(source: &HubSource, object: &Value) -> String {
    match hub(false).define(source, "it", object) {
        Some(Definition {
            skip_reason: Some(reason),
            ..
        }) => reason.into(),
        Some(Definition { spec, .. }) => format!("spoke {}.", spec.name),
        None => "ignored".into(),
    }
}

#[tokio::test]
async fn only_a_clusters_own_kubeconfig_is_a_spoke() {
    let cases = [
        (
            "east-kubeconfig",
            "east",
            TYPED,
            "KubeadmControlPlane",
            "spoke east.",
        ),
        (
            "east-kubeconfig",
            "east",
            TYPED,
            "ROSAControlPlane",
            "spoke east.",
        ),
        (
            "east-kubeconfig",
            "east",
            "Opaque",
            "AzureManagedControlPlane",
            "spoke east.",
        ),
        (
            "east-kubeconfig",
            "east",
            "Opaque",
            "AzureASOManagedControlPlane",
            "spoke east.",
        ),
        (
            "east-user-kubeconfig",
            "east-user",
            TYPED,
            "AWSManagedControlPlane",
            "spoke east-user.",
        ),
        (
            "east-kubeconfig",
            "east",
            "Opaque",
            "HostedControlPlane",
            "hosted cluster",
        ),
        (
            "east-kubeconfig",
            "east",
            "Opaque",
            "AROControlPlane",
            "hosted cluster",
        ),
        ("east-kubeconfig", "east", "Opaque", "ConfigMap", "its type"),
        (
            "east-user-kubeconfig",
            "east",
            TYPED,
            "KubeadmControlPlane",
            "extra",
        ),
        (
            "east-aso-kubeconfig",
            "east",
            "Opaque",
            "AzureManagedControlPlane",
            "extra",
        ),
        (
            "east-kubeconfig-user",
            "east",
            "Opaque",
            "AzureManagedControlPlane",
            "extra",
        ),
        ("east-ca", "east", TYPED, "KubeadmControlPlane", "ignored"),
        (
            "east-ca",
            "east",
            "Opaque",
            "AzureManagedControlPlane",
            "ignored",
        ),
    ];
    let secret = |name, cluster, secret_type, owner, user| {
        let mut secret = capi(json!({}), user);
        let labels = json!({"cluster.x-k8s.io/cluster-name": cluster});
        let owners = json!([{"kind": "X"}, {"kind": owner}]);
        secret["metadata"] = json!({"name": name, "labels": labels, "ownerReferences": owners});
        secret["type"] = json!(secret_type);
        secret
    };
    for (name, cluster, secret_type, owner, expected) in cases {
        let found = outcome(
            &capi::SOURCE,
            &secret(name, cluster, secret_type, owner, json!({"token": "t"})),
        );
        assert!(found.contains(expected), "{name} of {owner}: {found}");
    }
    for (owner, expected) in [
        ("AWSManagedControlPlane", "extra"),
        ("GCPManagedControlPlane", "extra"),
        ("Other", "spoke east-user."),
    ] {
        let with_plugin = secret(
            "east-user-kubeconfig",
            "east-user",
            TYPED,
            owner,
            json!({"exec": {"command": "login"}}),
        );
        assert!(
            outcome(&capi::SOURCE, &with_plugin).contains(expected),
            "{owner}"
        );
    }
}

#[tokio::test]
async fn a_hosted_cluster_is_a_spoke_only_if_it_hosts_others_or_is_labelled_as_one() {
    let hosted = ("hostedcluster.hypershift.openshift.io", "true");
    let hosting = ("hostingcluster.hypershift.openshift.io", "true");
    let hosted_mode = (
        "import.open-cluster-management.io/klusterlet-deploy-mode",
        "Hosted",
    );
    let via = |tool| ("open-cluster-management/created-via", tool);
    let topology = |value| ("controlplanetopology.openshift.io", value);
    let addon = (
        "feature.open-cluster-management.io/addon-hypershift-addon",
        "unreachable",
    );
    // Claims, annotations and labels.
    let cases = [
        (vec![], vec![], vec![], true),
        (vec![topology("External")], vec![], vec![], true),
        (vec![(hosted.0, "false")], vec![], vec![], true),
        (vec![hosted], vec![], vec![], false),
        (vec![], vec![via("hypershift")], vec![], false),
        (vec![], vec![hosted_mode, via("other")], vec![], false),
        (vec![topology("External")], vec![hosted_mode], vec![], false),
        (vec![], vec![hosted_mode, via("hive")], vec![], true),
        (
            vec![topology("HighlyAvailable")],
            vec![hosted_mode],
            vec![],
            true,
        ),
        (
            vec![("product.open-cluster-management.io", "AKS")],
            vec![hosted_mode],
            vec![],
            true,
        ),
        (
            vec![hosted, hosting],
            vec![hosted_mode, via("hypershift")],
            vec![],
            true,
        ),
        (vec![hosted], vec![], vec![addon], true),
        (
            vec![hosted],
            vec![],
            vec![("fleetwatch/spoke", "true")],
            true,
        ),
        (
            vec![hosted],
            vec![],
            vec![("fleetwatch/spoke", "false")],
            false,
        ),
    ];
    for (claims, annotations, labels, is_spoke) in cases {
        let claims: Value = claims
            .iter()
            .map(|(name, value)| json!({"name": name, "value": value}))
            .collect();
        let metadata = json!({"name": "oak", "annotations": annotations.into_iter().collect::<Value>(), "labels": labels.into_iter().collect::<Value>()});
        for (source, field) in [
            (&ocm::SOURCE, "clusterClaims"),
            (&profile::SOURCE, "properties"),
        ] {
            let object = json!({"metadata": metadata, "status": {field: claims}});
            assert_eq!(
                outcome(source, &object),
                if is_spoke {
                    "spoke oak."
                } else {
                    hosted::REASON
                },
                "{object}"
            );
        }
    }
}

#[tokio::test]
async fn argocds_own_cluster_is_a_spoke_only_with_a_credential_of_its_own() {
    let own = |config| {
        argocd(&[
            ("server", "https://kubernetes.default.svc/"),
            ("config", config),
        ])
    };
    for config in [
        "",
        r#"{"bearerToken": "", "tlsClientConfig": {"insecure": false}}"#,
    ] {
        let mut secret = own(config);
        assert!(
            outcome(&argocd::SOURCE, &secret).contains("own cluster"),
            "{config}"
        );
        secret["metadata"]["labels"] = json!({"fleetwatch/spoke": "true"});
        assert!(
            endpoint(&argocd::SOURCE, &secret, true)
                .unwrap_err()
                .contains("never lent"),
            "{config}"
        );
    }
    let as_written = "https://kubernetes.default.svc";
    for (config, server) in [
        (
            r#"{"bearerToken": "own", "tlsClientConfig": {"insecure": false}}"#,
            HUB_SERVER,
        ),
        (
            r#"{"bearerToken": "own", "tlsClientConfig": {"insecure": true}}"#,
            as_written,
        ),
        (
            r#"{"bearerToken": "own", "proxyUrl": "http://proxy.example"}"#,
            as_written,
        ),
    ] {
        let found = endpoint(&argocd::SOURCE, &own(config), false).unwrap();
        assert_eq!(found.cluster.server.as_deref(), Some(server));
        assert_eq!(json!(found.user), json!({"token": "own"}));
    }
}

/// A ClusterProfile that the provider `closed` can reach, or one with no status if `server` is empty.
fn copy(manager: &str, server: &str) -> Value {
    let mut copy = profile("closed", json!({"server": server}));
    copy["spec"] = json!({"clusterManager": {"name": manager}});
    if server.is_empty() {
        copy["status"].take();
    }
    copy
}

/// Which of these profiles, oldest first, are spokes. The others must be reported as skipped.
fn spokes_among(profiles: &[&Value]) -> Vec<usize> {
    let define = |(age, &profile): (usize, &&Value)| {
        let mut profile = profile.clone();
        profile["metadata"]["creationTimestamp"] = json!(format!("2026-01-01T00:00:0{age}Z"));
        hub(false)
            .define(&profile::SOURCE, &age.to_string(), &profile)
            .unwrap()
    };
    let definitions: Vec<_> = profiles.iter().enumerate().map(define).collect();
    let (spokes, skipped) = definition::resolve(definitions.iter().rev());
    assert_eq!(spokes.len() + skipped.len(), profiles.len());
    spokes
        .iter()
        .map(|spec| spec.origin.parse().unwrap())
        .collect()
}

#[tokio::test]
async fn copies_of_a_profile_are_one_spoke_and_namesakes_are_not() {
    let east = copy("ocm", "https://east.example");
    let new = copy("ocm", "");
    let changed = |pointer: &str, value: Value| {
        let mut profile = east.clone();
        *profile.pointer_mut(pointer).unwrap() = value;
        profile
    };
    assert_eq!(
        spokes_among(&[&east, &east, &copy("other", "https://east.example/")]),
        [0]
    );
    assert_eq!(spokes_among(&[&new, &east, &new]), [1]);
    assert_eq!(spokes_among(&[&new, &new]), [0]);
    assert_eq!(
        spokes_among(&[
            &changed("/status/accessProviders/0/name", json!("unknown")),
            &east
        ]),
        [1]
    );

    let west = copy("ocm", "https://west.example");
    assert_eq!(spokes_among(&[&east, &west, &east, &west]), [0, 1]);
    assert_eq!(spokes_among(&[&east, &copy("other", "")]), [0, 1]);
    assert_eq!(
        spokes_among(&[&east, &changed("/metadata/name", json!("alias"))]),
        [0, 1]
    );
    let proxied = json!({"server": "https://east.example", "proxy-url": "http://proxy.example"});
    assert_eq!(
        spokes_among(&[
            &east,
            &changed("/status/accessProviders/0/cluster", proxied)
        ]),
        [0, 1]
    );

    let mut hosted = east.clone();
    hosted["status"]["properties"] =
        json!([{"name": "hostedcluster.hypershift.openshift.io", "value": "true"}]);
    assert_eq!(spokes_among(&[&new, &hosted, &hosted]), [0; 0]);
    assert_eq!(spokes_among(&[&hosted, &west]), [1]);
}
