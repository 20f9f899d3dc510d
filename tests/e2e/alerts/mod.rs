//! The shipped rules and Alertmanager configuration, from a fault to its notification.

mod aro_hcp;
mod enforced_namespace;
mod night;
mod routing;

use std::fs;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn chart_path(name: &str) -> String {
    format!("{ROOT}/charts/fleetwatch/{name}")
}

fn chart_file(name: &str) -> String {
    fs::read_to_string(chart_path(name)).unwrap()
}
