//! kube-state-metrics, set to export every condition of both kinds.

use std::{net::SocketAddr, path::Path, process::Command};

use serde_json::json;

use crate::support::{Process, free_port};

pub fn start(binary: &Path, kubeconfig: &str) -> (Process, SocketAddr) {
    let resource = |kind: &str| {
        json!({
            "groupVersionKind": {"group": "hypershift.openshift.io", "version": "v1beta1", "kind": kind},
            "metricNamePrefix": kind.to_lowercase(),
            "labelsFromPath": {"namespace": ["metadata", "namespace"], "name": ["metadata", "name"]},
            "metrics": [{"name": "condition", "help": "A condition.", "each": {"type": "Gauge", "gauge": {
                "path": ["status", "conditions"], "labelsFromPath": {"type": ["type"], "status": ["status"]}, "valueFrom": ["status"],
            }}}],
        })
    };
    let config = json!({"kind": "CustomResourceStateMetrics", "spec": {"resources": [resource("HostedCluster"), resource("NodePool")]}});
    let port = free_port();
    let process = Process::spawn(Command::new(binary).args([
        "--host=127.0.0.1",
        "--telemetry-host=127.0.0.1",
        "--custom-resource-state-only",
        &format!("--port={port}"),
        &format!("--telemetry-port={}", free_port()),
        &format!("--kubeconfig={kubeconfig}"),
        "--enable-gzip-encoding",
        &format!("--custom-resource-state-config={config}"),
    ]));
    (process, ([127, 0, 0, 1], port).into())
}
