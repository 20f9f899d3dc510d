use std::fs;

use serde_json::{Value, json};

use super::{CHART, everything, helm, list, with_values};
use crate::support::{Scratch, finish, fleetwatch, tool};

pub fn objects(yaml: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(yaml).unwrap()
}

pub fn render(chart: &str, values: &Value) -> Vec<Value> {
    objects(&with_values(&mut helm(&["template", "fleetwatch", chart]), values).success())
}

pub fn only(kind: &str, objects: &[Value]) -> Value {
    let found: Vec<_> = objects
        .iter()
        .filter(|object| object["kind"] == kind)
        .collect();
    assert_eq!(found.len(), 1, "{kind}");
    found[0].clone()
}

/// Each permission that these objects' roles give, as "namespace verb group/resource".
pub fn permissions(objects: &[Value]) -> Vec<String> {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let mut permissions = Vec::new();
    for role in objects {
        let scope = role["metadata"]["namespace"].as_str().unwrap_or("*");
        for rule in list(&role["rules"]) {
            for resource in list(&rule["resources"]) {
                let permission =
                    |verb| format!("{scope} {verb} {}/{resource}", rule["apiGroups"][0]);
                permissions.extend(list(&rule["verbs"]).into_iter().map(permission));
            }
        }
    }
    permissions.sort();
    permissions
        .iter()
        .map(|permission| permission.replace('"', ""))
        .collect()
}

/// The same for a release, less the StatefulSet that every release follows.
pub fn granted(values: &Value) -> Vec<String> {
    let mut permissions = permissions(&render(CHART, values));
    permissions.retain(|permission| {
        !(permission.starts_with("watch ") && permission.ends_with("apps/statefulsets"))
    });
    permissions
}

#[test]
fn the_chart_passes_lint_and_has_the_crates_version() {
    for values in [json!({}), everything()] {
        with_values(&mut helm(&["lint", "--strict", CHART]), &values).success();
    }
    let chart = &objects(&fs::read_to_string(format!("{CHART}/Chart.yaml")).unwrap())[0];
    assert_eq!(chart["appVersion"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn scaling_leaves_the_pod_template_alone() {
    let [two, five, unset] = [json!(2), json!(5), Value::Null].map(|replicas| {
        only(
            "StatefulSet",
            &render(CHART, &json!({"replicas": replicas})),
        )
    });
    assert_eq!(five["spec"]["replicas"], 5);
    assert_eq!(unset["spec"].get("replicas"), None);
    assert_eq!(two["spec"]["template"], five["spec"]["template"]);
}

#[test]
fn a_slow_start_gets_more_time_than_the_liveness_probe_allows() {
    for (values, scheme) in [(json!({}), "HTTP"), (everything(), "HTTPS")] {
        let set = only("StatefulSet", &render(CHART, &values));
        let container = &set["spec"]["template"]["spec"]["containers"][0];
        assert_eq!(
            container["startupProbe"]["httpGet"],
            json!({"path": "/healthz", "port": "http", "scheme": scheme})
        );
        let seconds = |probe: &str| {
            container[probe]["periodSeconds"].as_u64().unwrap()
                * container[probe]["failureThreshold"].as_u64().unwrap()
        };
        assert!(seconds("startupProbe") > seconds("livenessProbe"));
    }
}

#[test]
fn home_is_on_a_writable_volume_unless_the_values_set_it() {
    let pod = |values: Value| {
        only("StatefulSet", &render(CHART, &values))["spec"]["template"]["spec"].take()
    };
    let having = |list: &Value, field: &str, value: &Value| {
        list.as_array()
            .unwrap()
            .iter()
            .filter(|item| item[field] == *value)
            .cloned()
            .collect::<Vec<_>>()
    };
    let homes = |pod: &Value| having(&pod["containers"][0]["env"], "name", &json!("HOME"));

    let default = pod(json!({}));
    let mount = &having(
        &default["containers"][0]["volumeMounts"],
        "mountPath",
        &homes(&default)[0]["value"],
    )[0];
    assert_eq!(mount.get("readOnly"), None);
    assert!(having(&default["volumes"], "name", &mount["name"])[0]["emptyDir"].is_object());

    let own = json!({"name": "HOME", "value": "/plugins"});
    assert_eq!(homes(&pod(json!({"extraEnv": [own]}))), [own]);
}

#[test]
fn the_image_is_named_by_digest_or_else_by_tag() {
    let digest = format!("sha256:{}", "0".repeat(64));
    for (image, suffix) in [
        (json!({}), format!(":{}", env!("CARGO_PKG_VERSION"))),
        (json!({"tag": 20260304}), ":20260304".to_owned()),
        (json!({"tag": "v1", "digest": digest}), format!("@{digest}")),
    ] {
        let set = only("StatefulSet", &render(CHART, &json!({"image": image})));
        assert_eq!(
            set["spec"]["template"]["spec"]["containers"][0]["image"],
            format!("localhost/fleetwatch{suffix}")
        );
    }
}

#[test]
fn its_own_cluster_gets_the_rights_that_bootstrap_gives_a_spoke() {
    for (watch, flags) in [
        (json!({}), &[][..]),
        (json!({"controlPlanes": true}), &["--control-planes"]),
        (
            json!({"namespace": "clusters", "controlPlanes": true}),
            &["--namespace=clusters", "--control-planes"],
        ),
    ] {
        let bootstrap = finish(fleetwatch(&["bootstrap", "rbac"]).args(flags), "").success();
        assert_eq!(
            granted(&json!({"watch": watch})),
            permissions(&objects(&bootstrap))
        );
    }
}

#[test]
fn the_hub_grants_only_what_the_sources_need() {
    assert_eq!(granted(&json!({"spokeSecrets": ["spokes"]})), [""; 0]);
    assert_eq!(
        granted(&json!({"discovery": {"sources": ["capi", "argocd"], "namespace": "inventory"}})),
        ["inventory list /secrets", "inventory watch /secrets"]
    );
    assert_eq!(
        granted(&json!({"discovery": {"sources": ["clusterprofile"]}})),
        ["list", "watch"].map(|verb| format!("* {verb} multicluster.x-k8s.io/clusterprofiles"))
    );
}

#[test]
fn the_discovery_selector_is_passed_as_written_when_there_is_a_source() {
    let selector = "role in (management, both), !retired";
    for (discovery, expected) in [
        (
            json!({"sources": ["ocm"], "selector": selector}),
            Some(selector),
        ),
        (json!({"sources": ["ocm"]}), None),
        // `--reuse-values` gives no value that the earlier chart lacked.
        (json!({"sources": ["ocm"], "selector": null}), None),
        (json!({"selector": selector}), None),
    ] {
        let set = only(
            "StatefulSet",
            &render(CHART, &json!({"discovery": discovery})),
        );
        let mut args = list(&set["spec"]["template"]["spec"]["containers"][0]["args"]).iter();
        assert_eq!(
            args.find_map(|arg| arg.as_str()?.strip_prefix("--discover-selector=")),
            expected,
            "{discovery}"
        );
    }
}

#[test]
fn values_that_cannot_work_are_refused_by_name() {
    for (values, named) in [
        (json!({"replica": 3}), "replica"),
        (json!({"auth": {"mode": "token"}}), "auth.tokenSecret"),
        (json!({"auth": {"tokenSecret": "token"}}), "auth.mode"),
        (
            json!({"database": {"passwordSecret": "password"}}),
            "database.existingSecret",
        ),
        (
            json!({"database": {"url": "postgres://db/fleetwatch"}}),
            "url",
        ),
        (
            json!({"database": {"existingSecret": "db", "key": "../url"}}),
            "key",
        ),
        (json!({"discovery": {"sources": ["rancher"]}}), "sources"),
        (json!({"drainTimeoutSeconds": 10}), "handoverSeconds"),
        (
            json!({"serviceMonitor": {"enabled": true, "interval": "2m"}}),
            "handoverSeconds",
        ),
        (
            json!({"prometheusRule": {"enabled": true, "disabledAlerts": ["Typo"]}}),
            "Typo",
        ),
        (
            json!({"prometheusRule": {"installObjective": 90}}),
            "installObjective",
        ),
        (
            json!({"prometheusRule": {"availabilityObjective": 100}}),
            "availabilityObjective",
        ),
        (
            json!({"prometheusRule": {"availabilityObjective": 0.999}}),
            "availabilityObjective",
        ),
    ] {
        let refusal = with_values(&mut helm(&["template", CHART]), &values);
        assert!(
            refusal.code == Some(1) && refusal.stderr.contains(named),
            "{refusal:?}"
        );
    }
}

#[test]
fn the_objective_sets_the_burn_rates_and_their_descriptions() {
    let values = json!({"prometheusRule": {"enabled": true, "availabilityObjective": 99.5}});
    let rules = only("PrometheusRule", &render(CHART, &values)).to_string();
    assert!(
        rules.contains("/ (1 - 99.5 / 100)") && rules.contains("99.5% availability"),
        "{rules}"
    );
    assert!(!rules.contains("99.95"), "{rules}");
}

#[test]
fn the_install_objective_is_set_apart_from_that_of_availability() {
    let objectives =
        json!({"enabled": true, "availabilityObjective": 98, "installObjective": 99.95});
    let rules = only(
        "PrometheusRule",
        &render(CHART, &json!({"prometheusRule": objectives})),
    )
    .to_string();
    assert!(
        rules.contains("increase1h) / (1 - 99.95 / 100)") && rules.contains("/ (1 - 98 / 100) > 0"),
        "{rules}"
    );
}

#[test]
fn a_retention_is_passed_only_when_it_is_set() {
    for (mut persistence, expected) in [
        (json!({}), &[][..]),
        (json!({"retention": "90d"}), &["--retention=90d"]),
        // `--reuse-values` gives no value that the earlier chart lacked.
        (
            json!({"retention": "30d", "eventRetention": null}),
            &["--retention=30d"],
        ),
        (json!({"eventRetention": "7d"}), &["--event-retention=7d"]),
    ] {
        persistence["enabled"] = true.into();
        let objects = render(CHART, &json!({"persistence": persistence}));
        let args =
            only("StatefulSet", &objects)["spec"]["template"]["spec"]["containers"][0]["args"]
                .clone();
        let args: Vec<String> = serde_json::from_value(args).unwrap();
        assert_eq!(
            args.iter()
                .filter(|arg| arg.contains("retention"))
                .collect::<Vec<_>>(),
            expected
        );
    }
}

#[test]
fn the_aro_hcp_series_are_either_exported_or_recorded() {
    for exported in [false, true] {
        let values =
            json!({"aroHcpMetrics": exported, "prometheusRule": {"enabled": true, "aroHcp": true}});
        let objects = render(CHART, &values);
        assert_eq!(
            only("StatefulSet", &objects)
                .to_string()
                .contains("--aro-hcp-metrics"),
            exported
        );
        assert_eq!(
            only("PrometheusRule", &objects)
                .to_string()
                .contains("hostedClusterAPI_"),
            !exported
        );
    }
}

#[test]
fn a_packaged_chart_carries_the_rules_and_dashboards() {
    let files = Scratch::new();
    finish(
        helm(&["package", CHART, "--destination"]).arg(files.path()),
        "",
    )
    .success();
    let package = fs::read_dir(files.path())
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let mut values = everything();
    values["prometheusRule"]["runbookUrl"] = json!("https://example.com/runbook");
    values["prometheusRule"]["disabledAlerts"] = json!(["FleetwatchHistoryDown"]);
    let objects = render(package.to_str().unwrap(), &values);

    let rules = only("PrometheusRule", &objects)["spec"].to_string();
    let path = files.write("rules.yaml", &rules);
    finish(tool("promtool").args(["check", "rules", &path]), "").success();
    assert!(rules.contains("https://example.com/runbook#fleetwatchdown"));
    assert!(rules.contains("hostedClusterAPI_available") && !rules.contains("HistoryDown"));
    for name in ["fleet", "cluster", "rollouts", "shards"] {
        let key = format!("fleetwatch-{name}.json");
        let shipped = objects
            .iter()
            .find_map(|object| object["data"][&key].as_str());
        let source = fs::read_to_string(format!("{CHART}/dashboards/{name}.json")).unwrap();
        assert_eq!(shipped.unwrap().trim(), source.trim());
    }
}
