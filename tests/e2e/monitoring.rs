//! The shipped rules and dashboards, in the real Prometheus.

use std::{collections::BTreeSet, fs, path::PathBuf};

use serde_json::Value;

use crate::support::{
    Daemon, Prometheus, eventually, eventually_eq, eventually_some, finish, fleetwatch, get, tool,
};

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/charts/fleetwatch");

fn files(directory: &str) -> Vec<PathBuf> {
    fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect()
}

#[test]
fn the_rules_pass_their_unit_tests() {
    let tests = files(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rules"));
    assert!(!tests.is_empty());
    for path in tests {
        finish(tool("promtool").args(["test", "rules"]).arg(path), "").success();
    }
}

/// Every query of every dashboard, those of its variables included.
fn dashboard_queries() -> BTreeSet<String> {
    let mut queries = BTreeSet::new();
    for path in files(&format!("{CHART}/dashboards")) {
        let dashboard: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        for panel in dashboard["panels"].as_array().unwrap() {
            assert_eq!(
                panel["datasource"]["uid"], "${datasource}",
                "{}",
                panel["title"]
            );
            let targets = panel["targets"].as_array().unwrap().iter();
            queries.extend(targets.map(|target| target["expr"].as_str().unwrap().to_owned()));
        }
        for variable in dashboard["templating"]["list"].as_array().unwrap() {
            let arguments = variable["query"]
                .as_str()
                .unwrap()
                .strip_prefix("label_values(");
            if let Some((series, label)) = arguments.and_then(|text| text.rsplit_once(", ")) {
                let label = label.trim_end_matches(')');
                queries.insert(format!("count by ({label}) ({series})"));
            }
        }
    }
    queries
}

#[test]
fn every_dashboard_query_and_the_aro_hcp_rules_have_data_from_the_demo() {
    // The smallest fleet that has incidents and releases.
    let flags = ["demo", "--spokes", "4", "--clusters", "20", "--seed", "5"];
    let demo = Daemon::spawn(&mut fleetwatch(&flags)).ready();
    let rules = ["fleetwatch", "aro-hcp"].map(|name| format!("{CHART}/rules/{name}.yaml"));
    let prometheus = Prometheus::with_rules(&[demo.address], &[&rules[0], &rules[1]]);

    // The cluster's dashboard is opened on one that has a cause to show.
    let broken = eventually_some("a cluster is unavailable", || {
        prometheus
            .query("hostedcluster:fleetwatch_health:max{health='unavailable'}")
            .pop()
    });
    let mut waiting = dashboard_queries();
    assert!(waiting.len() > 30, "{waiting:?}");
    waiting.extend(
        ["available", "kubeapiserver_available", "progressing"].map(|name| {
            format!("hostedClusterAPI_{name}{{_id!='', subscription_id!='', resource_id!=''}}")
        }),
    );
    let fill = |query: &str| {
        let query = query
            .replace("$__rate_interval", "5m")
            .replace("$__range", "1h");
        let query = query
            .replace("$kind", "HostedCluster")
            .replace("$target_version", "4.20.24");
        ["spoke", "namespace", "name"]
            .iter()
            .fold(query, |query, variable| {
                let query = query.replace(&format!("=~\"${variable}\""), "=~\".*\"");
                query.replace(&format!("${variable}"), broken.label(variable))
            })
    };
    let still_empty = || {
        waiting.retain(|query| {
            prometheus
                .query(&fill(query))
                .iter()
                .all(|s| s.value.is_nan())
        });
        waiting.clone()
    };
    eventually_eq(still_empty, BTreeSet::new());

    let rollouts = fs::read(format!("{CHART}/dashboards/rollouts.json")).unwrap();
    let rollouts: Value = serde_json::from_slice(&rollouts).unwrap();
    let total = |panel: &Value| -> f64 {
        prometheus
            .query(&fill(panel["targets"][0]["expr"].as_str().unwrap()))
            .iter()
            .map(|sample| sample.value)
            .sum()
    };
    // The bad release's targeted clusters, failure ratio, failures and rollbacks.
    let totals = || {
        rollouts["panels"].as_array().unwrap()[1..]
            .iter()
            .map(total)
            .collect::<Vec<_>>()
    };
    eventually_eq(totals, [15.0, 5.0 / 15.0, 5.0, 1.0]);

    let groups = get(&format!("{}/api/v1/rules", prometheus.url)).ok().json();
    for group in groups["data"]["groups"].as_array().unwrap() {
        for rule in group["rules"].as_array().unwrap() {
            assert_eq!(rule["health"], "ok", "{rule}");
        }
    }
    eventually("an outage has an alert that names its cause", || {
        let alerts = get(&format!("{}/api/v1/alerts", prometheus.url))
            .ok()
            .json();
        alerts["data"]["alerts"]
            .as_array()
            .unwrap()
            .iter()
            .any(|alert| {
                alert["labels"]["alertname"] == "FleetwatchHostedClusterUnavailable"
                    && alert["annotations"]["cause"]
                        .as_str()
                        .is_some_and(|cause| cause.contains("(owner: "))
            })
    });
}
