//! `--control-planes` on the simulator, whose workloads fail as its clusters do.

use std::time::{Duration, Instant};

use fleetwatch::sim::{Cluster, ClusterPhase, PoolPhase, Simulator, Spoke};
use serde_json::{Value, json};

use crate::support::{Daemon, eventually_eq, eventually_some, fleetwatch, throughout};

fn enter(spoke: &Spoke, cluster: &mut Cluster, phase: ClusterPhase) -> String {
    cluster.enter(phase, jiff::Timestamp::now().as_second());
    spoke.put_cluster(cluster.clone());
    format!(
        "{}/{}/{}",
        spoke.name(),
        cluster.namespace(),
        cluster.name()
    )
}

#[test]
fn each_simulated_outage_names_its_workload_and_only_with_the_flag() {
    let simulator = Simulator::start().unwrap();
    let spoke = simulator.populate(1, 1, 1).remove(0);
    let mut cluster = spoke.clusters().remove(0);
    let [with, without] =
        [&["--control-planes"][..], &[]].map(|flags| Daemon::simulated(&simulator, flags).ready());
    for (phase, name, problem) in [
        (ClusterPhase::EtcdDown, "etcd", "notReady"),
        (ClusterPhase::ApiServerDown, "kube-apiserver", "oomKilled"),
        (
            ClusterPhase::ReplicasMissing,
            "oauth-openshift",
            "unschedulable",
        ),
        (
            ClusterPhase::OperatorFailing,
            "ingress-operator",
            "imagePull",
        ),
        (ClusterPhase::Upgrading, "kube-apiserver", "notReady"),
    ] {
        let path = enter(&spoke, &mut cluster, phase);
        let worst = || {
            let worst = with.cluster(&path)["controlPlane"]["components"][0].clone();
            [worst["name"].clone(), worst["pods"][0]["problem"].clone()]
        };
        eventually_eq(worst, [name, problem]);
        assert_eq!(
            without.cluster(&path).get("controlPlane"),
            Some(&Value::Null)
        );
    }
}

#[test]
fn healthy_clusters_cost_no_request_and_a_whole_spoke_failing_costs_a_bounded_rate() {
    let simulator = Simulator::start().unwrap();
    let spoke = simulator.populate(1, 45, 1).remove(0);
    let _daemon = Daemon::simulated(&simulator, &["--control-planes"]).ready();
    let before = spoke.requests().lists;
    let started = Instant::now();
    throughout(Duration::from_secs(1), || {
        assert_eq!(spoke.requests().lists, before);
    });
    for mut cluster in spoke.clusters() {
        enter(&spoke, &mut cluster, ClusterPhase::EtcdDown);
    }
    let lists = eventually_some("ten are read", || {
        Some(spoke.requests().lists - before).filter(|&lists| lists >= 60)
    });
    assert!(
        lists as f64 <= 24.0 * started.elapsed().as_secs_f64(),
        "{lists} lists in {:?}",
        started.elapsed()
    );
}

#[test]
fn a_rolling_pool_shows_its_nodes_by_version() {
    let simulator = Simulator::start().unwrap();
    let spoke = simulator.populate(1, 1, 1).remove(0);
    let mut cluster = spoke.clusters().remove(0);
    let [mut pool, _] = cluster.pools();
    enter(&spoke, &mut cluster, ClusterPhase::Upgrading);
    pool.follow(&cluster);
    pool.enter(PoolPhase::Rolling, jiff::Timestamp::now().as_second());
    let path = format!(
        "/api/v1/nodepools/east-1/{}/{}",
        cluster.namespace(),
        pool.name()
    );
    spoke.put_pool(pool);

    let pool = Daemon::simulated(&simulator, &[]).ready().json(&path);
    let wanted = pool["desiredReplicas"].as_u64().unwrap();
    let versions = json!([
        {"version": pool["version"], "ready": wanted / 2, "unready": 0},
        {"version": pool["desiredVersion"], "ready": wanted - wanted / 2, "unready": 1},
    ]);
    assert_eq!(
        (&pool["nodeVersions"], &pool["replicas"]),
        (&versions, &json!(wanted))
    );
    assert_ne!(pool["version"], pool["desiredVersion"]);
    assert_eq!(pool.get("controlPlane"), None);
}

#[test]
fn the_demo_reads_control_planes() {
    let demo = Daemon::spawn(&mut fleetwatch(&[
        "demo",
        "--spokes",
        "1",
        "--clusters",
        "8",
    ]))
    .ready();
    let cluster = demo
        .items("/api/v1/hostedclusters?cause=EtcdAvailable&health=unavailable")
        .remove(0);
    let path = ["spoke", "namespace", "name"]
        .map(|part| cluster[part].as_str().unwrap())
        .join("/");
    eventually_eq(
        || demo.cluster(&path)["controlPlane"]["components"][0]["name"].clone(),
        "etcd",
    );
}
