//! Three faults and a maintenance on 150 clusters, through the daemon, Prometheus and Alertmanager.

use std::{collections::BTreeSet, time::Duration};

use fleetwatch::sim::{Resource, Simulator};
use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::chart_file;
use crate::support::{
    Alertmanager, Daemon, Prometheus, Scratch, eventually, eventually_eq,
    objects::{VERSION, broken, cluster, pool, set_condition},
    throughout,
};

const SPEED: u32 = 20;
const CLUSTERS: usize = 150;
const SPOKES: usize = 5;
const IN_MAINTENANCE: usize = 149;

/// A shipped file with every timer and every range shortened by `SPEED`.
fn sped_up(name: &str) -> String {
    let durations =
        Regex::new(r"(\[|:|for: |offset |_wait: |_interval: )((?:\d+[smhd])+)\b").unwrap();
    let shorten = |found: &Captures| {
        format!(
            "{}{}ms",
            &found[1],
            (humantime::parse_duration(&found[2]).unwrap() / SPEED).as_millis()
        )
    };
    durations
        .replace_all(&chart_file(name), shorten)
        .into_owned()
}

fn is_on_the_bad_spoke(index: usize) -> bool {
    index.is_multiple_of(SPOKES)
}

/// The place of a cluster among those of the other spokes, which it takes in turn.
fn rank(index: usize) -> Option<usize> {
    (!is_on_the_bad_spoke(index)).then(|| index - index / SPOKES - 1)
}

/// Writes every cluster and its pool, either in the night or outside it.
fn stage(simulator: &Simulator, is_night: bool) {
    for index in 0..CLUSTERS {
        let is_among =
            |ranks: std::ops::Range<usize>| rank(index).is_some_and(|rank| ranks.contains(&rank));
        let name = format!("c{index}");
        let is_acme = is_among(20..32);
        let version = if is_among(0..15) { "4.19.8" } else { VERSION };
        let mut cluster: Value = serde_json::from_str(
            &cluster("clusters", &name)
                .to_string()
                .replace(VERSION, version),
        )
        .unwrap();
        let mut pool = pool("clusters", &format!("{name}-workers"), &name);
        let customer = if is_acme {
            "acme".to_owned()
        } else {
            format!("customer-{}", index % 13)
        };
        cluster["metadata"]["labels"] = json!({"customer": customer});

        if is_night && index == IN_MAINTENANCE {
            cluster["metadata"]["labels"]["hypershift.openshift.io/silence-cluster-alerts"] =
                "true".into();
            cluster = broken(cluster);
        } else if is_night && is_on_the_bad_spoke(index) {
            cluster = broken(cluster);
        } else if is_night && is_among(0..5) {
            set_condition(
                &mut cluster,
                "ClusterVersionSucceeding",
                "False",
                "ClusterOperatorDegraded",
            );
        } else if is_night && is_acme {
            pool["spec"]["replicas"] = 3.into();
            set_condition(
                &mut pool,
                "AllMachinesReady",
                "False",
                "InstanceProvisionFailed",
            )["message"] = "The account's quota of cores is exceeded".into();
        }
        let spoke = simulator.spoke(&format!("spoke-{}", index % SPOKES));
        spoke.put_json(Resource::HOSTED_CLUSTERS, cluster);
        spoke.put_json(Resource::NODE_POOLS, pool);
    }
}

/// Each firing notification as its receiver, then the name, factor and start of the description of each of its alerts.
fn told(alertmanager: &Alertmanager) -> Vec<String> {
    let alert = |alert: &Value| {
        let text = |value: &Value| value.as_str().unwrap_or("-").to_owned();
        let count = text(&alert["annotations"]["description"])
            .split(' ')
            .take(4)
            .collect::<Vec<_>>()
            .join(" ");
        format!(
            "{} {}: {count}",
            text(&alert["labels"]["alertname"]),
            text(&alert["labels"]["factor"])
        )
    };
    let notification = |body: &Value| {
        let alerts: Vec<_> = body["alerts"]
            .as_array()
            .unwrap()
            .iter()
            .map(alert)
            .collect();
        format!(
            "{} <- {}",
            body["receiver"].as_str().unwrap(),
            alerts.join(", ")
        )
    };
    let mut told: Vec<_> = alertmanager
        .notifications("firing")
        .iter()
        .map(notification)
        .collect();
    told.sort();
    told
}

#[test]
fn three_faults_are_three_notifications_and_a_maintenance_is_none() {
    let simulator = Simulator::start().unwrap();
    stage(&simulator, false);
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    let alertmanager =
        Alertmanager::with_config(serde_saphyr::from_str(&sped_up("alertmanager.yaml")).unwrap());
    let files = Scratch::new();
    let prometheus = Prometheus::with_config(&json!({
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [files.write("rules.yaml", sped_up("rules/fleetwatch.yaml"))],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": [alertmanager.address]}]}]},
        "scrape_configs": [{"job_name": "fleetwatch", "honor_labels": true, "static_configs": [{"targets": [daemon.address]}]}],
    }));
    let count = |query: &str| prometheus.query(query).len();
    eventually_eq(
        || count("hostedcluster:fleetwatch_health:max{health='healthy'}"),
        CLUSTERS,
    );

    stage(&simulator, true);
    let expected = [
        "on-call <- FleetwatchIncident spoke=spoke-0: 30 of 30 HostedClusters",
        "on-call <- FleetwatchIncident targetVersion=4.19.8: 5 of 15 HostedClusters",
        "user <- FleetwatchIncident label:customer=acme: 12 of 12 NodePools",
    ];
    eventually_eq(|| told(&alertmanager), expected);

    // The night lasts until the slowest of the members' own alerts have reached Alertmanager.
    let inhibited = || {
        let alerts = alertmanager
            .alerts()
            .into_iter()
            .filter(|alert| alert["status"]["state"] == "suppressed");
        alerts
            .map(|alert| {
                alert["labels"]["alertname"]
                    .as_str()
                    .unwrap()
                    .replace("Fleetwatch", "")
            })
            .collect()
    };
    let own = [
        "HostedClusterDegraded",
        "HostedClusterUnavailable",
        "ManyClustersFailing",
        "NodePoolDegraded",
        "UserFault",
    ];
    eventually_eq::<BTreeSet<_>, _>(inhibited, BTreeSet::from(own.map(str::to_owned)));
    let stays_quiet = || assert_eq!(told(&alertmanager), expected);
    throughout(Duration::from_mins(1) / SPEED, stays_quiet);
    assert_eq!(
        count(&format!(
            "hostedcluster:fleetwatch_error_budget:burnrate5m{{name='c{IN_MAINTENANCE}'}} > 14.4"
        )),
        1
    );

    // The repair, and the end of the maintenance and of its silence.
    stage(&simulator, false);
    eventually_eq(|| count("ALERTS"), 0);
    eventually("the downtime has left the shortest window", || {
        assert_eq!(prometheus.query("ALERTS"), []);
        count("hostedcluster:fleetwatch_error_budget:burnrate5m") == 0
    });
    eventually_eq(|| alertmanager.alerts().len(), 0);
    eventually_eq(
        || alertmanager.notifications("resolved").len(),
        expected.len(),
    );
    assert_eq!(
        count("hostedcluster:fleetwatch_error_budget:burnrate30m > 6"),
        31
    );
    assert_eq!(prometheus.query("ALERTS"), []);
    stays_quiet();
}
