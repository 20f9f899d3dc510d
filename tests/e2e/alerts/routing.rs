use serde_json::{Value, json};

use super::{chart_file, chart_path};
use crate::support::{Alertmanager, eventually_eq, finish, tool};

#[test]
fn each_alert_goes_to_the_owner_of_its_fault() {
    let path = chart_path("alertmanager.yaml");
    finish(tool("amtool").args(["check-config", &path]), "").success();
    for (labels, receiver) in [
        ("alertname=FleetwatchIncident owner=operator", "on-call"),
        (
            "alertname=FleetwatchIncident owner=cloud factor=none",
            "on-call",
        ),
        ("alertname=FleetwatchIncident", "on-call"),
        ("alertname=FleetwatchIncident owner=user", "user"),
        (
            "alertname=FleetwatchIncident owner=user factor=none",
            "user",
        ),
        ("alertname=FleetwatchUserFault owner=user", "user"),
        ("alertname=FleetwatchIncidentMember", "null"),
        ("alertname=FleetwatchSpokeLost", "on-call"),
    ] {
        let mut amtool = tool("amtool");
        amtool
            .args(["config", "routes", "test", "--config.file", &path])
            .args(labels.split(' '));
        assert_eq!(
            finish(&mut amtool, "").success().trim(),
            receiver,
            "{labels}"
        );
    }
}

/// An alert's name less its prefix, its `kind`, its `spoke/namespace/name`, and the state that it should have.
const ALERTS: &[[&str; 4]] = &[
    ["IncidentMember", "HostedCluster", "east/a/oak", "active"],
    ["HostedClusterUnavailable", "", "east/a/oak", "suppressed"],
    ["UserFault", "HostedCluster", "east/a/oak", "suppressed"],
    ["HostedClusterUnavailable", "", "east/b/oak", "active"],
    ["HostedClusterUnavailable", "", "west/a/oak", "active"],
    ["NodePoolDegraded", "", "east/a/oak", "active"],
    ["IncidentMember", "NodePool", "east/a/elm", "active"],
    ["NodePoolDegraded", "", "east/a/elm", "suppressed"],
    ["UserFault", "NodePool", "east/a/elm", "suppressed"],
    ["HostedClusterDegraded", "", "east/a/elm", "active"],
    ["IncidentMember", "Spoke", "east", "active"],
    ["ManyClustersFailing", "", "east", "suppressed"],
    ["SpokeLost", "", "east", "active"],
    ["IncidentMember", "HostedCluster", "west/a/fir", "active"],
    ["ManyClustersFailing", "", "west", "active"],
    ["UserFault", "HostedCluster", "east/a/ash", "active"],
    [
        "HostedClusterBudgetBurnFast",
        "",
        "east/a/ash",
        "suppressed",
    ],
    ["HostedClusterBudgetBurnFast", "", "east/a/yew", "active"],
    ["HostedClusterUnavailable", "", "east/a/yew", "suppressed"],
];

#[test]
fn an_alert_inhibits_only_those_of_its_own_object() {
    for namespace_label in ["namespace", "exported_namespace"] {
        let alertmanager = Alertmanager::with_config(
            serde_saphyr::from_str(&chart_file("alertmanager.yaml")).unwrap(),
        );
        let labels = |[name, kind, object, _]: &[&str; 4]| {
            let mut labels =
                json!({"alertname": format!("Fleetwatch{name}"), "namespace": "fleetwatch"});
            let given = ["spoke", namespace_label, "name"]
                .into_iter()
                .zip(object.split('/'))
                .chain([("kind", *kind)]);
            for (label, value) in given.filter(|(_, value)| !value.is_empty()) {
                labels[label] = value.into();
            }
            labels
        };
        alertmanager.fire(ALERTS.iter().map(labels));
        let in_wrong_state = || {
            let alerts = alertmanager.alerts();
            let is = |alert: &Value, row: &[&str; 4]| {
                alert["labels"] == labels(row) && alert["status"]["state"] == row[3]
            };
            ALERTS
                .iter()
                .filter(|row| !alerts.iter().any(|alert| is(alert, row)))
                .copied()
                .collect::<Vec<_>>()
        };
        eventually_eq(in_wrong_state, Vec::<[&str; 4]>::new());
    }
}
