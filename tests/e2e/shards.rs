//! Shards as one fleet, while they die, hang, restart and scale.

use std::{
    collections::BTreeMap,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::support::{
    ApiServer, Daemon, Prometheus, Shards, Shared, eventually, eventually_eq, exporters, finish,
    fleetwatch, objects::cluster,
};

/// All are one server, which has two clusters.
const SPOKES: [&str; 9] = [
    "east-1", "east-2", "east-3", "west-1", "west-2", "west-3", "north-1", "north-2", "north-3",
];
const CLUSTERS: usize = 2 * SPOKES.len();

/// Shared by the tests that run at the same time.
fn server() -> Arc<ApiServer> {
    static SERVER: Shared<ApiServer> = Shared::new();
    SERVER.get_or_start(|| {
        let server = ApiServer::start();
        for name in ["elm", "oak"] {
            server.apply(&cluster("clusters", name));
        }
        server
    })
}

/// Checks that a shard answers for the whole fleet.
#[track_caller]
fn assert_whole(shard: &Daemon) {
    let page = shard.json("/api/v1/hostedclusters?health=healthy");
    assert_eq!(
        (&page["complete"], page["items"].as_array().unwrap().len()),
        (&json!(true), CLUSTERS),
        "{page}"
    );
}

#[test]
fn with_two_copies_any_one_shard_can_die_or_hang() {
    let server = server();
    let fleet = Shards::new(
        &server.kubeconfig(&SPOKES),
        &["--copies=2", "--handover=500ms"],
    );
    let mut shards = [0, 1, 2].map(|index| fleet.start(index, 3));
    for (signal, victim) in ["KILL", "STOP"]
        .into_iter()
        .flat_map(|signal| [0, 1, 2].map(|victim| (signal, victim)))
    {
        fleet.settle(&shards, SPOKES.len());
        let survivors = [1, 2].map(|step| &shards[(victim + step) % 3]);
        let exported = || exporters(&survivors.map(|shard| shard.address)).len();
        eventually("the victim alone exports some spokes", || {
            exported() < SPOKES.len()
        });

        shards[victim].signal(signal);
        eventually("the survivors export every spoke", || {
            let has_failed_over = exported() == SPOKES.len();
            // Also once after the failover, when the victim is known to be down.
            for survivor in survivors {
                assert_whole(survivor);
            }
            has_failed_over
        });
        assert_eq!(
            survivors[0].json("/api/v1/fleet")["missingShards"],
            json!([victim])
        );

        if signal == "STOP" {
            shards[victim].signal("CONT");
        } else {
            shards[victim] = fleet.start(victim, 3);
        }
    }
}

#[test]
fn prometheus_misses_no_cluster_during_a_rolling_restart() {
    let server = server();
    let fleet = Shards::new(
        &server.kubeconfig(&SPOKES),
        &["--copies=2", "--handover=3s"],
    );
    let prometheus = Prometheus::scraping(&[0, 1, 2].map(|index| fleet.address(index)));
    let mut shards = [0, 1, 2].map(|index| fleet.start(index, 3));
    let series = r#"fleetwatch_hostedcluster_health{health="healthy"}"#;
    let settle = |shards: &[Daemon]| {
        fleet.settle(shards, SPOKES.len());
        eventually_eq(
            || prometheus.value(&format!("count({series})")),
            Some(CLUSTERS as f64),
        );
    };
    settle(&shards);

    let began = Instant::now();
    for (index, shard) in shards.iter_mut().enumerate() {
        shard.signal("TERM");
        assert!(shard.wait().success());
        // As a StatefulSet does, the next one goes as soon as this one is ready.
        *shard = fleet.start(index, 3);
    }
    settle(&shards);

    let window = format!("[{}ms:100ms]", began.elapsed().as_millis());
    let over_window = |function, query: &str| {
        prometheus
            .value(&format!("{function}(({query}){window})"))
            .unwrap()
    };
    // A scrape that times out on a loaded machine loses its series, whatever the shard does.
    let seen = format!(
        "(count(max by (spoke, namespace, name) ({series})) or vector(0)) unless on () scrape_duration_seconds > 0.95"
    );
    let [moments, all] =
        [seen.as_str(), "vector(1)"].map(|query| over_window("count_over_time", query));
    println!("{moments} of {all} moments were judged");
    assert!(moments > all / 2.0);
    assert_eq!(over_window("min_over_time", &seen), CLUSTERS as f64);
    assert!(over_window("max_over_time", &format!("count({series})")) > CLUSTERS as f64);
}

/// Each spoke's holders, as `fleetwatch shards` has them.
fn plan(kubeconfig: &str, totals: &str) -> BTreeMap<String, Vec<usize>> {
    let flags = [
        "shards",
        "--spoke-kubeconfig",
        kubeconfig,
        "--totals",
        totals,
        "-o",
        "json",
    ];
    let plan = finish(&mut fleetwatch(&flags), "").json();
    let entry =
        |item: &Value| serde_json::from_value(json!([item["name"], item["holders"]])).unwrap();
    plan["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(entry)
        .collect()
}

fn stateful_set() -> Value {
    let labels = json!({"app": "fleetwatch"});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "x"}]}});
    json!({
        "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"namespace": "hub", "name": "fleetwatch"},
        "spec": {"replicas": 2, "selector": {"matchLabels": labels}, "template": template},
    })
}

#[test]
fn scaling_up_and_down_drops_no_spoke_and_moves_only_those_that_must_move() {
    let server = server();
    server.apply(&stateful_set());
    let kubeconfig = server.kubeconfig(&SPOKES);
    let hub = server.admin_kubeconfig();
    let fleet = Shards::new(
        &kubeconfig,
        &[
            "--statefulset=hub/fleetwatch",
            "--hub-kubeconfig",
            &hub,
            "--handover=3s",
        ],
    );
    let [of_two, of_three] =
        ["2", "3"].map(|totals| plan(&fleet.files.write("spokes", &kubeconfig), totals));
    assert_ne!(of_two, of_three);
    let addresses = [0, 1, 2].map(|index| fleet.address(index));
    let stayers = [0, 1].map(|index| fleet.pod(index));
    fleet.settle(&stayers, SPOKES.len());
    let scale = |to| {
        finish(
            &mut server.kubectl(&["scale", "-n", "hub", "sts/fleetwatch", to]),
            "",
        )
        .success()
    };
    let held = || {
        stayers
            .iter()
            .map(|shard| shard.metrics().select("spoke_holder_up", &[]).len())
            .sum::<usize>()
    };

    let rescale = || {
        scale("--replicas=3");
        // The pod takes a while to start, and until then its spokes stay where they are.
        eventually_eq(
            || stayers[0].json("/api/v1/fleet")["missingShards"].take(),
            json!([2]),
        );
        let mut third = fleet.pod(2);
        eventually_eq(|| exporters(&addresses), of_three.clone());
        eventually_eq(
            held,
            of_three.values().filter(|holders| holders[0] != 2).count(),
        );
        assert_whole(&third);

        scale("--replicas=2");
        third.signal("TERM");
        assert!(third.wait().success());
        eventually_eq(|| exporters(&addresses), of_two.clone());
        eventually_eq(
            || stayers[0].json("/api/v1/fleet")["missingShards"].take(),
            json!([]),
        );
    };
    thread::scope(|scope| {
        let rescaling = scope.spawn(rescale);
        let mut samples = 0;
        while !rescaling.is_finished() {
            assert_eq!(exporters(&addresses).len(), SPOKES.len());
            assert_whole(&stayers[samples % 2]);
            samples += 1;
            thread::sleep(Duration::from_millis(20));
        }
        println!("{samples} samples were whole");
    });

    for (index, shard) in stayers.iter().enumerate() {
        for spoke in SPOKES {
            let starts = shard
                .logs()
                .matches(&format!("{{spoke=\"{spoke}\"}}: spoke is live"))
                .count();
            let expected = if of_two[spoke] == [index] {
                1 + usize::from(of_three[spoke] != [index])
            } else {
                0
            };
            assert_eq!(starts, expected, "{spoke} on shard {index}");
        }
    }
}

#[test]
fn with_one_copy_a_dead_shard_is_named_and_its_objects_are_unavailable() {
    let server = server();
    let fleet = Shards::new(&server.kubeconfig(&SPOKES), &[]);
    let mut shards = [0, 1].map(|index| fleet.start(index, 2));
    fleet.settle(&shards, SPOKES.len());
    assert_whole(&shards[0]);
    let [kept, lost] = shards
        .each_ref()
        .map(|shard| shard.column("/api/v1/spokes?scope=shard", "name"));
    shards[1].kill();

    let survivor = &shards[0];
    for route in ["fleet", "spokes", "hostedclusters", "nodepools"] {
        let answer = survivor.json(&format!("/api/v1/{route}"));
        let coverage = json!([
            answer["complete"],
            answer["missingShards"],
            answer["unknownSpokes"]
        ]);
        assert_eq!(coverage, json!([false, [1], lost]), "{route}");
    }
    let status = |spoke, name| {
        survivor
            .get(&format!("/api/v1/hostedclusters/{spoke}/clusters/{name}"))
            .status
    };
    assert_eq!(
        [status(&lost[0], "oak"), status(&lost[0], "none")],
        [503, 503]
    );
    assert_eq!(
        [status(&kept[0], "oak"), status(&kept[0], "none")],
        [200, 404]
    );
    assert_eq!(
        survivor.json(&format!("/api/v1/hostedclusters?spoke={}", kept[0]))["complete"],
        true
    );
    let spoke = survivor.spoke(&lost[0]);
    assert_eq!(
        json!([spoke["state"], spoke["shard"], spoke["hostedClusters"]]),
        json!(["lost", 1, null])
    );
}
