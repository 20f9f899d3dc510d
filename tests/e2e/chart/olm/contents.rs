//! What the bundle holds: OLM's rules for one, and that it is the chart in another form.

use std::fs;

use serde_json::{Value, json};

use super::{Bundle, IMAGE, list, script};
use crate::{
    chart::{
        CHART, everything,
        render::{granted, objects, only, permissions, render},
    },
    support::{Scratch, finish, fleetwatch},
};

/// Of the kinds that OLM installs, those that the chart has a use for.
const KINDS: [&str; 8] = [
    "ClusterServiceVersion",
    "ClusterRole",
    "ConfigMap",
    "NetworkPolicy",
    "PodDisruptionBudget",
    "PrometheusRule",
    "Service",
    "ServiceMonitor",
];

/// Nearly every value that a bundle can have.
pub fn most_values() -> Value {
    let mut values = everything();
    values["persistence"] = json!({"retention": "90d"});
    values["auth"]["readers"] = json!([]);
    values["replicas"] = json!(4);
    values["database"] = json!({"existingSecret": "history", "passwordSecret": "role"});
    values["image"] =
        json!({"repository": "registry.example.com:5000/team/fleetwatch", "tag": "1.0"});
    values
}

#[test]
fn the_bundle_keeps_to_the_registry_format() {
    let bundle = Bundle::with_values(&most_values());
    for object in bundle.objects() {
        assert!(
            KINDS.contains(&object["kind"].as_str().unwrap()),
            "{object}"
        );
        assert_eq!(object["metadata"].get("namespace"), None, "{object}");
    }
    let annotations = objects(&bundle.read("metadata/annotations.yaml"))[0]["annotations"].take();
    assert_eq!(
        annotations["operators.operatorframework.io.bundle.mediatype.v1"],
        "registry+v1"
    );
    let containerfile = bundle.read("Containerfile");
    let labels = containerfile
        .lines()
        .filter_map(|line| line.strip_prefix("LABEL ")?.split_once('='));
    assert_eq!(labels.into_iter().collect::<Value>(), annotations);

    let csv = bundle.csv();
    let version = env!("CARGO_PKG_VERSION");
    assert_eq!(csv["metadata"]["name"], format!("fleetwatch.v{version}"));
    assert_eq!(csv["spec"]["version"], version);
    assert_eq!(
        list(&csv["spec"]["install"]["spec"]["deployments"]).len(),
        4
    );
}

#[test]
fn each_deployment_has_the_charts_pod_with_variables_for_its_flags() {
    let values = most_values();
    let mut chart = only("StatefulSet", &render(CHART, &values))["spec"]["template"]["spec"].take();
    let csv = Bundle::with_values(&values).csv();
    let mut bundle =
        csv["spec"]["install"]["spec"]["deployments"][3]["spec"]["template"]["spec"].clone();
    let [(flags, chart_env), (args, env)] = [&mut chart, &mut bundle].map(|pod| {
        pod["affinity"] = Value::Null;
        (
            pod["containers"][0]["args"].take(),
            pod["containers"][0]["env"].take(),
        )
    });
    assert_eq!(bundle, chart);
    assert_eq!(
        args,
        json!([
            "run",
            "--listen=0.0.0.0:8080",
            "--totals=4",
            "--stale-after=20s",
            "--index=3"
        ])
    );
    assert!(
        list(&chart_env)
            .iter()
            .all(|variable| list(&env).contains(variable)),
        "{env}"
    );

    let help = finish(&mut fleetwatch(&["run", "--help"]), "").success();
    let flags = list(&flags)
        .iter()
        .filter(|flag| !list(&args).contains(flag))
        .map(|flag| flag.as_str().unwrap());
    for flag in
        flags.filter(|flag| !flag.starts_with("--statefulset=") && !flag.starts_with("--peer-url="))
    {
        let (flag, value) = flag.split_once('=').unwrap_or((flag, "true"));
        let name = format!("FLEETWATCH_{}", flag[2..].replace('-', "_").to_uppercase());
        assert!(
            help.contains(&format!("{name}=")),
            "there is no variable {name}"
        );
        let variable = list(&env)
            .iter()
            .find(|variable| variable["name"] == name)
            .unwrap();
        let given = format!(",{},", variable["value"].as_str().unwrap());
        assert!(
            given.contains(&format!(",{value},")),
            "{variable} lacks {value}"
        );
    }
}

#[test]
fn olm_grants_what_the_chart_grants_in_all_namespaces_and_no_more() {
    for values in [
        json!({}),
        json!({"watch": {"controlPlanes": true}}),
        json!({"spokeSecrets": ["a"]}),
        most_values(),
    ] {
        let install = Bundle::with_values(&values).csv()["spec"]["install"]["spec"].take();
        let mut expected = granted(&values);
        expected.retain(|permission| permission.starts_with("* "));
        assert_eq!(
            permissions(list(&install["clusterPermissions"])),
            expected,
            "{values}"
        );
        assert_eq!(install.get("permissions"), None);
    }
}

#[test]
fn the_image_is_listed_for_mirroring_and_only_a_digest_works_disconnected() {
    let digest = format!("sha256:{}", "0".repeat(64));
    for (given, named, disconnected) in [
        (IMAGE.to_owned(), IMAGE.to_owned(), "false"),
        (
            format!("localhost/fleetwatch:1@{digest}"),
            format!("localhost/fleetwatch@{digest}"),
            "true",
        ),
    ] {
        let csv = Bundle::new(&given).csv();
        assert_eq!(
            csv["spec"]["relatedImages"],
            json!([{"name": "fleetwatch", "image": named}])
        );
        for deployment in list(&csv["spec"]["install"]["spec"]["deployments"]) {
            assert_eq!(
                deployment["spec"]["template"]["spec"]["containers"][0]["image"],
                named
            );
        }
        assert_eq!(
            csv["metadata"]["annotations"]["features.operators.openshift.io/disconnected"],
            disconnected
        );
    }
}

#[test]
fn only_an_earlier_bundle_is_replaced() {
    let bundle = Bundle::with_values(&json!({"replicas": 5}));
    script(&[IMAGE, &bundle.directory.join("")]).success();
    assert_eq!(
        bundle
            .objects()
            .iter()
            .filter(|object| object["kind"] == "Service")
            .count(),
        3 + 1
    );

    let files = Scratch::new();
    let own = files.write("manifests/own.yaml", "mine");
    let refusal = script(&[IMAGE, &files.join("")]);
    assert!(
        refusal.code == Some(2) && refusal.stderr.contains("another directory"),
        "{refusal:?}"
    );
    assert_eq!(fs::read_to_string(own).unwrap(), "mine");
}

#[test]
fn what_a_bundle_cannot_have_is_refused_by_name() {
    for (image, values, named) in [
        (
            "registry.example.com:5000/fleetwatch",
            json!({}),
            "a tag or a digest",
        ),
        ("fleetwatch:1,replicas=9", json!({}), "a tag or a digest"),
        (IMAGE, json!({"replica": 3}), "replica"),
        (IMAGE, json!({"replicas": 0}), "replicas"),
        (
            IMAGE,
            json!({"persistence": {"enabled": true}}),
            "persistence.enabled",
        ),
        (
            IMAGE,
            json!({"database": {"existingSecret": ""}}),
            "database.existingSecret",
        ),
        (
            IMAGE,
            json!({"serviceAccount": {"annotations": {"a": "b"}}}),
            "serviceAccount.annotations",
        ),
        (
            IMAGE,
            json!({"auth": {"mode": "token"}}),
            "auth.tokenSecret",
        ),
        (IMAGE, json!({"auth": everything()["auth"]}), "auth.readers"),
    ] {
        let files = Scratch::new();
        let refusal = script(&[
            image,
            &files.join("bundle"),
            &files.write("values.yaml", values.to_string()),
        ]);
        assert!(
            refusal.code != Some(0) && refusal.stderr.contains(named),
            "{refusal:?}"
        );
        assert!(!files.path().join("bundle").exists());
    }
}
