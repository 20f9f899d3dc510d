//! Incidents and rollouts in 100,000 clusters, of which 5,000 fail.

use std::time::{Duration, Instant};

use fleetwatch::sim::{ClusterPhase, Simulator, Spoke};

use crate::{
    p99, row,
    support::{Daemon, eventually},
};

const BROKEN_SPOKES: usize = 30;

/// Takes etcd from every `step`th cluster, starting at `first`.
fn break_etcd(spoke: &Spoke, first: usize, step: usize, ago: i64) {
    for mut cluster in spoke.clusters().into_iter().skip(first).step_by(step) {
        cluster.enter(
            ClusterPhase::EtcdDown,
            jiff::Timestamp::now().as_second() - ago,
        );
        spoke.put_cluster(cluster);
    }
}

pub fn measure() {
    let simulator = Simulator::start().unwrap();
    let spokes = simulator.populate(1000, 100, 1);
    let mut rng = fastrand::Rng::with_seed(1);
    for spoke in &spokes {
        for _ in 0..2 {
            break_etcd(spoke, rng.usize(..100), 100, rng.i64(..86_400));
        }
    }
    let mut to_break = spokes.iter().step_by(23);
    for spoke in to_break.by_ref().take(BROKEN_SPOKES) {
        break_etcd(spoke, 0, 1, 600);
    }
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    eventually("every spoke is analysed", || {
        daemon.json("/api/v1/incidents")["complete"] == true
    });
    let open = || daemon.items("/api/v1/incidents");
    eprintln!(
        "{} incidents of {BROKEN_SPOKES} broken spokes",
        open().len()
    );

    let time = |action: &dyn Fn()| -> Duration {
        let began = Instant::now();
        action();
        began.elapsed()
    };
    let answer = p99((0..200)
        .map(|_| time(&|| drop(daemon.get("/api/v1/incidents").ok())))
        .collect());
    let what = "`/api/v1/incidents` at 100,000 clusters with 5,000 failing, p99";
    row(
        what,
        format!("{answer:.1} ms"),
        None,
        "100 ms",
        answer < 100.0,
    );

    let version = daemon.items("/api/v1/rollouts?kind=HostedCluster")[0]["targetVersion"].take();
    let version = version.as_str().unwrap();
    let gate = format!("gate?targetVersion={version}&maxFailed=100%25&soak=3000d");
    for (what, route) in [
        ("rollouts", "rollouts"),
        ("rollouts/{version}", &format!("rollouts/{version}")),
        ("gate", &gate),
    ] {
        let answer = p99((0..100)
            .map(|_| time(&|| drop(daemon.get(&format!("/api/v1/{route}")).ok())))
            .collect());
        row(
            &format!("`/api/v1/{what}` there, p99"),
            format!("{answer:.0} ms"),
            None,
            "500 ms",
            answer < 500.0,
        );
    }

    let delays = to_break.take(10).map(|spoke| {
        break_etcd(spoke, 0, 1, 0);
        time(&|| {
            eventually("it is found", || {
                open()
                    .iter()
                    .any(|incident| incident["shared"]["spoke"] == spoke.name())
            });
        })
    });
    let slowest = delays.max().unwrap().as_secs_f64();
    let what = "From another spoke's failing there to its incident, the slowest of ten";
    row(what, format!("{slowest:.1} s"), None, "2 s", slowest < 2.0);
}
