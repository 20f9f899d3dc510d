//! The Helm chart and the OLM bundle that is made from it: what they render, and that what they install runs.

mod history;
mod install;
mod kubelet;
mod manual;
mod olm;
mod render;
mod uninstall;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Finished, finish, tool};

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/charts/fleetwatch");

fn list(value: &Value) -> &[Value] {
    value
        .as_array()
        .unwrap_or_else(|| panic!("{value} is not a list"))
}

/// Runs Helm with these values.
fn with_values(helm: &mut Command, values: &Value) -> Finished {
    finish(
        helm.args(["--namespace", "watch", "--values", "-"]),
        values.to_string(),
    )
}

/// Helm, with no cluster to talk to.
fn helm(args: &[&str]) -> Command {
    let mut helm = tool("helm");
    helm.args(args).env("KUBECONFIG", "/nonexistent");
    helm
}

/// Values that turn on nearly everything.
fn everything() -> Value {
    json!({
        "spokeSecrets": ["spokes"],
        "discovery": {
            "sources": ["capi", "argocd", "clusterprofile", "ocm"],
            "namespace": "inventory",
            "selector": "role in (management, both), !retired",
            "allowExec": true,
            "clusterProfileProviders": [{
                "name": "plugin",
                "execConfig": {"apiVersion": "client.authentication.k8s.io/v1", "command": "false"},
            }],
        },
        "watch": {"namespace": "clusters", "selector": "tier notin (test, dev)", "controlPlanes": true},
        "spokeLabels": {"east-*": {"ring": "canary"}},
        "spokeCapacity": 60,
        "metricLabels": {"team": "label:example.com/team"},
        "conditionRules": "# None yet: \"quoted\".\n{}\n",
        "auth": {"mode": "kubernetes", "readers": [{"kind": "User", "name": "alice"}]},
        "tls": {"secretName": "tls"},
        "persistence": {"enabled": true},
        "serviceMonitor": {"enabled": true},
        "prometheusRule": {"enabled": true, "aroHcp": true},
        "dashboards": {"enabled": true},
        "networkPolicy": {"enabled": true},
        "extraArgs": ["--stale-after=20s"],
        "extraEnv": [{"name": "FLEETWATCH_LOG_FORMAT", "value": "json"}],
    })
}
