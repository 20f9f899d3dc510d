//! The gate's decision table on a real API server, across three shards that lose spokes, die and restart.

mod fleet;
mod pipelines;
mod question;
mod table;

use std::thread;

use self::{
    fleet::{DIGEST, SPOKES},
    question::{Row, assert_rows},
    table::ROWS,
};
use crate::support::{
    ApiServer, Daemon, Http, Mode, NamespaceSpokes, Process, Shards, eventually, eventually_eq,
    exporters,
    objects::cluster,
    terminal::{ask, assert_in_order, client},
    upgrades::upgraded,
};

const FLAGS: [&str; 3] = [
    "--stale-after=5s",
    "--operator-stale-after=1h",
    "--peer-timeout=10s",
];

/// What is left of two releases when `coast`, which has no failure of either, is out of sight.
const WITHOUT_COAST: [Row; 3] = [
    Row(
        "--target-version=4.19.10",
        "unknown",
        &["no current data for spoke coast"],
    ),
    Row(
        "--target-version=4.19.14 --max-failed=2",
        "unknown",
        &["no current data for spoke coast"],
    ),
    Row(
        "--target-version=4.19.14 --max-failed=1",
        "stop",
        &["over the limit of 1", "no current data for spoke coast"],
    ),
];

fn start(fleet: &Shards) -> Vec<Daemon> {
    (0..3).map(|index| fleet.start(index, 3)).collect()
}

#[test]
fn every_shard_decides_by_the_table_through_restarts_and_losses() {
    let server = ApiServer::start();
    let operators_started = fleet::store(&server);
    let mut spokes = NamespaceSpokes::start(&server, &SPOKES);
    let fleet = Shards::new(&spokes.kubeconfig(), &FLAGS);
    let shards = start(&fleet);
    fleet.settle(&shards, SPOKES.len());
    let holders = exporters(&[0, 1, 2].map(|index| fleet.address(index)));
    let [east, west, coast] = ["east", "west", "coast"].map(|spoke| holders[spoke][0]);
    assert!(
        east != west && west != coast && coast != east,
        "{holders:?}"
    );

    assert_rows(&shards, ROWS);
    let by_digest = format!("--target-version={DIGEST}");
    assert_rows(
        &shards,
        &[Row(
            &by_digest,
            "stop",
            &["1 of 2 clusters", "west/west/pinned refused"],
        )],
    );
    let operator = shards[0].json("/api/v1/gate?operatorVersion=0a1b2c3");
    let time = |text: &str| text.parse::<jiff::Timestamp>().unwrap();
    assert_eq!(
        time(operator["rollout"]["since"].as_str().unwrap()),
        time(&operators_started)
    );

    let mut shards = a_restart_changes_no_answer_and_ends_no_wait(&server, &fleet, shards);

    spokes.set("coast", Mode::Refuse);
    for shard in &shards {
        eventually_eq(|| shard.spoke("coast")["state"].take(), "lost");
    }
    assert_rows(&shards, &WITHOUT_COAST);
    assert_rows(
        &shards,
        &[Row(
            "--target-version=4.19.10 --spoke=east --spoke=west",
            "go",
            &["2 of 2"],
        )],
    );
    spokes.set("coast", Mode::Pass);
    assert_rows(
        &shards,
        &[Row("--target-version=4.19.10", "go", &["3 of 3"])],
    );

    let mut killed = shards.remove(coast);
    killed.kill();
    let silent = format!("shard {coast} did not answer");
    let rows = [
        Row("--target-version=4.19.10", "unknown", &[&silent]),
        Row(
            "--target-version=4.19.17",
            "unknown",
            &[&silent, "not judged, for being in incident"],
        ),
        Row(
            "--target-version=4.19.14 --max-failed=1",
            "stop",
            &["over the limit of 1", &silent],
        ),
    ];
    assert_rows(&shards, &rows);
    let unanswered = ask(&killed, "gate --target-version=4.19.10");
    assert!(
        unanswered.code == Some(3) && unanswered.stdout.starts_with("unknown: no answer: "),
        "{unanswered:?}"
    );
}

/// The shards keep no state, so all that they know afterwards is in the objects.
fn a_restart_changes_no_answer_and_ends_no_wait(
    server: &ApiServer,
    fleet: &Shards,
    shards: Vec<Daemon>,
) -> Vec<Daemon> {
    let mut waiting = Process::spawn(&mut client(
        &shards[0].url(""),
        "gate --target-version=4.19.12 --wait=10m",
    ));
    waiting.wait_for("it waits", |gate| {
        gate.logs().contains("1 in progress").then_some(())
    });
    drop(shards);
    waiting.wait_for("it misses its shard", |gate| {
        gate.logs().contains("unknown: no answer: ").then_some(())
    });
    let shards = start_while_asked_about_the_outage(fleet);
    assert_rows(&shards[..1], ROWS);

    assert!(waiting.is_running(), "{}", waiting.stdout());
    server.set_status(&upgraded(cluster("west", "slow"), "4.19.12", 50));
    assert_eq!(waiting.wait().code(), Some(0), "{}", waiting.stdout());
    assert_in_order(&waiting.stdout(), &["go: 2 of 2 clusters ran 4.19.12"]);
    shards
}

/// A shard that has found no incident yet must not blame the release for the outage of `south`.
fn start_while_asked_about_the_outage(fleet: &Shards) -> Vec<Daemon> {
    thread::scope(|scope| {
        for index in 0..3 {
            let http = Http::new();
            let url = format!(
                "http://{}/api/v1/gate?targetVersion=4.19.17",
                fleet.address(index)
            );
            scope.spawn(move || {
                eventually("the shard says wait", || {
                    let Ok(reply) = http.send("GET", &url, "") else {
                        return false;
                    };
                    let answer = reply.json();
                    assert!(
                        answer["decision"] != "stop" && answer["decision"] != "go",
                        "shard {index}: {answer}"
                    );
                    answer["decision"] == "wait"
                });
            });
        }
        start(fleet)
    })
}
