//! `fleetwatch report`, its routes, and `--at`.

use fleetwatch::sim::{Fault, Target};
use serde_json::json;

use super::*;
use crate::support::{
    Shards, eventually, eventually_eq,
    objects::set_condition,
    terminal::{ask, assert_fails, assert_in_order, rows},
};

const SILENCE: &str = "hypershift.openshift.io/silence-cluster-alerts";

fn of(customer: &str, mut cluster: Value) -> Value {
    cluster["metadata"]["labels"]["customer"] = customer.into();
    cluster
}

fn now() -> String {
    std::thread::sleep(Duration::from_millis(5));
    let now = format!("{:.3}", jiff::Timestamp::now());
    std::thread::sleep(Duration::from_millis(5));
    now
}

fn number(item: &Value, field: &str) -> f64 {
    item[field]
        .as_f64()
        .unwrap_or_else(|| panic!("no {field} in {item}"))
}

/// Two copies of `east`. `oak` loses etcd and then its key, and is deleted while down. `elm` is down in a maintenance.
#[test]
fn a_deleted_cluster_keeps_its_customer_its_causes_and_its_past_on_every_shard() {
    let simulator = Simulator::start().unwrap();
    let spoke = simulator.spoke("east");
    let oak = of("=acme", healthy("oak"));
    let elm = of("birch", healthy("elm"));
    put(&spoke, oak.clone());
    put(&spoke, elm.clone());
    let fleet = Shards::new(
        &simulator.kubeconfig(),
        &[
            "--copies=2",
            "--handover=500ms",
            "--spoke-label=east:ring=canary",
        ],
    );
    let shards = [0, 1].map(|index| fleet.start(index, 2));
    fleet.settle(&shards, 1);
    let change = |cluster: &Value, field: &str, expected: &str| {
        put(&spoke, cluster.clone());
        let path = format!(
            "/api/v1/hostedclusters?scope=shard&name={}",
            cluster["metadata"]["name"].as_str().unwrap()
        );
        for shard in &shards {
            eventually_eq(
                || {
                    shard.items(&path)[0]
                        .pointer(field)
                        .cloned()
                        .unwrap_or_default()
                },
                expected,
            );
        }
        now()
    };
    let before = now();
    let mut down = objects::broken(oak.clone());
    let during = change(&down, "/cause/type", "EtcdAvailable");
    set_condition(&mut down, "EtcdAvailable", "True", "QuorumAvailable");
    set_condition(&mut down, "ValidAzureKMSConfig", "False", "AzureError");
    change(&down, "/cause/code", "kms");
    let mut silenced = objects::broken(elm.clone());
    silenced["metadata"]["labels"][SILENCE] = "true".into();
    change(&silenced, "/health", "unavailable");
    change(&elm, "/health", "healthy");
    spoke.delete(Resource::HOSTED_CLUSTERS, "clusters", "oak");
    for shard in &shards {
        eventually_eq(
            || shard.items("/api/v1/hostedclusters?scope=shard").len(),
            1,
        );
    }
    let range = format!("--since {before} --until {}", now());

    let [report, other] = [0, 1].map(|at| {
        ask(
            &shards[at],
            &format!("report availability {range} --by label:customer -o json"),
        )
        .json()
    });
    assert_eq!(report, other);
    let length = [&report["since"], &report["until"]]
        .map(|time| time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap());
    let length = length[1].duration_since(length[0]).as_secs_f64();
    let [acme, birch] = [0, 1].map(|at| &report["items"][at]);
    assert_eq!(
        [&acme["key"], &birch["key"]],
        [
            &json!({"label:customer": "=acme"}),
            &json!({"label:customer": "birch"})
        ]
    );
    for row in [acme, birch] {
        let sum = [
            "availableSeconds",
            "unavailableSeconds",
            "unobservedSeconds",
        ]
        .map(|field| number(row, field))
        .iter()
        .sum::<f64>();
        assert!(
            (sum - length).abs() < 1e-6 && row["coverage"] == 1.0,
            "{row}"
        );
    }
    assert!(
        ["operatorSeconds", "userSeconds", "absentSeconds"]
            .iter()
            .all(|field| number(acme, field) > 0.0),
        "{acme}"
    );
    assert!(number(acme, "budgetLeftSeconds") < 0.0 && number(birch, "ratio") < 1.0);
    assert_eq!(
        [&birch["silencedSeconds"], &birch["ratioWithoutSilenced"]],
        [&birch["unavailableSeconds"], &json!(1.0)]
    );

    let text = |line: &str| ask(&shards[0], &format!("report {line} {range}")).success();
    assert_in_order(
        &text("availability --top 1"),
        &[
            "Availability from",
            "NAME AVAILABILITY",
            "east clusters oak",
            "TOTAL - clusters: 2",
            "objective is 99.95%",
        ],
    );
    assert_in_order(&text("availability --by spokeLabel:ring"), &["canary 2"]);
    assert_in_order(
        &text("outages"),
        &[
            "oak",
            "deleted",
            "ValidAzureKMSConfig AzureError (kms, user)",
            "elm",
            "recovered",
            "Outages: 2.",
        ],
    );
    assert_in_order(
        &text("outages --by owner"),
        &["operator 2 2", "user 1 1", "Outages: 2."],
    );
    assert_in_order(
        &text("operations"),
        &["oak delete 4.19.7 -", "succeeded", "delete 1 1"],
    );
    let csv = text("availability --by label:customer -o csv");
    assert!(
        csv.starts_with("label:customer,clusters,ratio,")
            && csv.lines().count() == 3
            && csv.contains("\n'=acme,1,"),
        "{csv}"
    );
    let query = range
        .replace("--since ", "since=")
        .replace(" --until ", "&until=");
    assert_eq!(
        shards[1]
            .get(&format!(
                "/api/v1/availability?{query}&by=label:customer&format=csv"
            ))
            .ok()
            .text(),
        csv
    );
    let outages = all_pages(
        &shards[1],
        &format!("/api/v1/outages?{query}&limit=1&sortBy=name"),
    );
    assert_eq!(
        outages
            .iter()
            .map(|item| (
                item["silenced"].clone(),
                item["causes"].as_array().unwrap().len()
            ))
            .collect::<Vec<_>>(),
        [(json!(true), 1), (json!(false), 2)]
    );

    let then = |line: &str| ask(&shards[1], line).success();
    assert_in_order(
        &then(&format!("get hc --at {during} -L customer")),
        &[
            "elm healthy",
            "oak unavailable",
            "EtcdAvailable=False",
            "=acme",
        ],
    );
    assert_in_order(
        &then(&format!("get hc oak --at {before}")),
        &["oak healthy"],
    );
    assert_in_order(
        &then(&format!("status --at {during}")),
        &[
            "1 (1 live)",
            "2 (1 unavailable, 1 healthy)",
            "EtcdWaitingForQuorum",
        ],
    );
    assert_eq!(
        rows(&then(&format!(
            "status --at {during} --by spoke --health unavailable"
        )))[1],
        "east 1 1 0 0 0 0 0 0"
    );
}

#[test]
fn a_short_history_and_a_lost_spoke_are_said_in_words_and_never_count_as_available() {
    let (simulator, spoke) = east();
    let mut old = healthy("oak");
    old["metadata"]["creationTimestamp"] = "2025-01-01T00:00:00Z".into();
    put(&spoke, old);
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    eventually("it is observed", || {
        daemon
            .items("/api/v1/availability")
            .first()
            .is_some_and(|oak| oak["ratio"] == 1.0)
    });
    let page = daemon.json("/api/v1/availability?window=30d");
    assert!(
        number(&page["items"][0], "coverage") < 0.001 && page["items"][0]["absentSeconds"] == 0.0,
        "{page}"
    );
    assert_in_order(
        &page["warnings"].to_string(),
        &[
            "the history begins at",
            "low coverage",
            "/clusters/oak (0%)",
        ],
    );
    assert_in_order(
        &ask(&daemon, "report availability").success(),
        &["Note: the history begins at", "Note: low coverage"],
    );
    assert_in_order(
        &ask(&daemon, "report outages").success(),
        &["None found", "outages may be missing"],
    );
    let before = daemon.json("/api/v1/fleet?at=1h");
    assert_eq!(
        [&before["complete"], &before["unknownSpokes"]],
        [&json!(false), &json!(["east"])]
    );

    spoke.inject(Target::All, Fault::Status(403));
    daemon.await_lost("east", "access");
    let lost = daemon.json(&format!("/api/v1/hostedclusters?at={}", now()));
    assert_eq!(
        [&lost["complete"], &lost["items"][0]["health"]],
        [&json!(false), &json!("unknown")]
    );

    for (line, message) in [
        (
            "report availability --since 1h --until 2h",
            "must be before until",
        ),
        ("report outages --month 2026-13", "YYYY-MM"),
        (
            "report outages --month 2026-01 --since 1h",
            "cannot be used with",
        ),
        ("report availability --sort-by raito", "use one of spoke"),
        ("report availability --objective 100", "below 100"),
        (
            "report operations --condition Available=False",
            "does not keep",
        ),
        ("report availability --by instanceType", "only NodePools"),
        ("get hc --at 2999-01-01", "in the future"),
        ("get spokes --at 1h", "--at"),
    ] {
        assert_fails(ask(&daemon, line), 2, message);
    }
}
