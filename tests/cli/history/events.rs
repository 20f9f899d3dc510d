use fleetwatch::sim::{Fault, Target};
use serde_json::json;

use super::*;
use crate::support::{eventually_eq, finish, fleetwatch};

#[test]
fn changes_become_events_that_can_be_filtered_and_paged() {
    let (simulator, spoke) = east();
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    assert_eq!(lines(&daemon, ""), ["spoke connecting live"]);

    let message = "<b>\"no\"\nquorum</b>'; --";
    let mut oak = broken("oak");
    let etcd = objects::set_condition(&mut oak, "EtcdAvailable", "False", "EtcdWaitingForQuorum");
    let changed = "2025-06-01T00:00:00Z";
    (etcd["message"], etcd["lastTransitionTime"]) = (message.into(), changed.into());
    put(&spoke, oak);
    // A new message alone is no event, and a new reason is one.
    let mut oak = broken("oak");
    put(&spoke, oak.clone());
    objects::set_condition(&mut oak, "Available", "False", "Other");
    put(&spoke, oak);
    put(&spoke, healthy("elm"));
    daemon.await_health("east/clusters/elm", "healthy");
    spoke.delete(Resource::NODE_POOLS, "clusters", "oak-a");
    let all = [
        "spoke connecting live",
        "oak condition EtcdAvailable True False",
        "oak condition KubeAPIServerAvailable True False",
        "oak condition Available True False",
        "oak health EtcdAvailable healthy unavailable",
        "oak condition Available False False",
        "elm created",
        "oak-a deleted",
    ];
    eventually_eq(|| lines(&daemon, ""), all);

    let events = daemon.items("/api/v1/events");
    let expected = json!({
        "id": events[1]["id"], "time": events[1]["time"], "spoke": "east", "kind": "HostedCluster",
        "namespace": "clusters", "name": "oak", "change": "condition", "type": "EtcdAvailable",
        "from": "True", "to": "False", "reason": "EtcdWaitingForQuorum", "message": message,
        "lastTransitionTime": changed, "relisted": false,
    });
    assert_eq!(
        (&events[1], &events[4]["message"]),
        (&expected, &expected["message"])
    );

    let last = events[7]["time"].as_str().unwrap();
    for (query, places) in [
        ("name=elm", &[6][..]),
        ("kind=NodePool", &[7]),
        ("type=EtcdAvailable", &[1, 4]),
        ("change=spoke,created", &[0, 6]),
        (
            "hostedcluster=oak&namespace=clusters&spoke=east",
            &[1, 2, 3, 4, 5, 7],
        ),
        ("spoke=west", &[]),
        ("namespace=other", &[]),
        ("order=newest&limit=2&since=1h", &[7, 6]),
        ("until=1h", &[]),
        (&format!("since={last}&until={last}&kind=NodePool"), &[7]),
    ] {
        assert_eq!(
            lines(&daemon, query),
            places.iter().map(|&at| all[at]).collect::<Vec<_>>(),
            "{query}"
        );
    }
    assert_eq!(all_pages(&daemon, "/api/v1/events?limit=3"), events);
    assert!(
        all_pages(&daemon, "/api/v1/events?limit=3&order=newest")
            .iter()
            .rev()
            .eq(&events)
    );

    let clusters = all_pages(&daemon, "/api/v1/availability?limit=1");
    assert_eq!(
        clusters
            .iter()
            .map(|each| &each["name"])
            .collect::<Vec<_>>(),
        ["elm", "oak"]
    );
    let seconds = ["available", "unavailable", "unobserved"]
        .map(|state| &clusters[1][format!("{state}Seconds")]);
    assert!(
        (seconds
            .iter()
            .map(|each| each.as_f64().unwrap())
            .sum::<f64>()
            - 30.0 * 86_400.0)
            .abs()
            < 1e-6
    );
    assert!(
        clusters[0]["ratio"] == 1.0 && clusters[1]["ratio"].as_f64() < Some(1.0),
        "{clusters:?}"
    );
}

#[test]
fn after_an_outage_each_real_difference_is_one_event_beside_a_gap() {
    let (simulator, spoke) = east();
    put(&spoke, healthy("ash"));
    put(&spoke, healthy("yew"));
    let daemon = Daemon::simulated(&simulator, &["--stale-after", "3s"]).ready();
    spoke.inject(Target::All, Fault::Status(403));
    spoke.disconnect();
    daemon.await_lost("east", "access");
    let lost = daemon
        .items("/api/v1/events?change=spoke&order=newest&limit=1")
        .remove(0);
    assert_eq!([&lost["to"], &lost["reason"]], ["lost", "access"]);
    let available = || daemon.items("/api/v1/availability?name=oak")[0]["availableSeconds"].take();
    let before = available();

    for cluster in [
        broken("oak"),
        healthy("oak"),
        saying("Back", 0),
        broken("yew"),
        healthy("yew"),
        healthy("elm"),
    ] {
        put(&spoke, cluster);
    }
    spoke.delete(Resource::HOSTED_CLUSTERS, "clusters", "ash");
    assert_eq!(available(), before);
    assert_eq!(
        daemon.json("/api/v1/events")["unknownSpokes"],
        json!(["east"])
    );
    spoke.heal();
    daemon.await_live("east");

    let expected = [
        "gap",
        "ash deleted",
        "elm created",
        "oak condition Available True True",
    ];
    assert_eq!(
        lines(&daemon, "change=gap,created,deleted,condition,health")[..4],
        expected
    );
    assert_eq!(lines(&daemon, "kind=HostedCluster").len(), 3);
    let gap = daemon.items("/api/v1/events?change=gap").remove(0);
    let time = |value: &Value| value.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    assert!(
        time(&gap["from"]) < time(&lost["time"]) && time(&lost["time"]) < time(&gap["to"]),
        "{gap} {lost}"
    );
}

#[test]
fn a_finished_install_and_deletion_are_timed() {
    let (simulator, spoke) = east();
    let ago = |seconds| {
        json!(format!(
            "{:.0}",
            jiff::Timestamp::now() - Duration::from_secs(seconds)
        ))
    };
    let mut elm = healthy("elm");
    elm["metadata"]["creationTimestamp"] = ago(400);
    put(
        &spoke,
        json!({"kind": "HostedCluster", "metadata": elm["metadata"]}),
    );
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    assert_eq!(
        daemon.items("/api/v1/availability?name=elm")[0]["ratio"],
        Value::Null
    );

    put(&spoke, elm.clone());
    elm["metadata"]["deletionTimestamp"] = ago(130);
    put(&spoke, elm);
    spoke.delete(Resource::HOSTED_CLUSTERS, "clusters", "elm");
    eventually_eq(|| lines(&daemon, "change=deleted"), ["elm deleted"]);
    let metrics = daemon.metrics();
    for (operation, bounds) in [("provision", ["300", "600"]), ("delete", ["120", "300"])] {
        let series = metrics.select(
            "operation_duration_seconds_bucket",
            &[("operation", operation)],
        );
        let count = |le: &str| {
            series
                .iter()
                .find(|it| it.label("le").parse::<f64>() == le.parse())
                .unwrap()
                .value
        };
        assert_eq!(bounds.map(count), [0.0, 1.0], "{operation}");
    }
}

#[test]
fn bad_input_is_refused_by_name() {
    let (simulator, _) = east();
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    for (path, named) in [
        ("events?since=yesterday", "since"),
        ("events?kind=Pod", "kind"),
        ("events?change=everything", "change"),
        ("events?order=random", "order"),
        ("events?continue=x", "continue"),
        ("events?health=healthy", "health"),
        ("events/stream?limit=5", "limit"),
        ("availability?window=0s", "window"),
        ("availability?window=month", "window"),
    ] {
        let reply = daemon.get(&format!("/api/v1/{path}"));
        assert!(
            reply.status == 400 && reply.json()["detail"].as_str().unwrap().contains(named),
            "{path}"
        );
    }
    assert_eq!(
        daemon
            .http
            .header("last-event-id", "oak")
            .get(&daemon.url("/api/v1/events/stream"))
            .status,
        400
    );
    for flag in ["--retention", "--state-size"] {
        let refused = finish(&mut fleetwatch(&["run", flag, "0"]), "");
        assert!(
            refused.code == Some(2) && refused.stderr.contains(flag),
            "{refused:?}"
        );
    }
}
