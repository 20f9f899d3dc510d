//! What shards, installations and releases share in one server.

use std::thread;

use serde_json::{Value, json};

use super::{await_connected, await_refused, events, fleet::Fleet, now, time};
use crate::support::{Daemon, Postgres, Shards, eventually, eventually_eq};

#[test]
fn four_shards_start_together_and_any_one_answers_alone() {
    let postgres = Postgres::start();
    let fleet = Fleet::new(8, &["oak"]);
    let url = postgres.create_database("history");
    let shards = &Shards::new(
        &fleet.simulator.kubeconfig(),
        &["--handover=500ms", "--database-url", &url],
    );
    // The shards find the database empty in the same instant.
    postgres.freeze();
    let mut commands =
        [0, 1, 2, 3].map(|index| shards.command(index, &fleet.simulator.kubeconfig()));
    let start = |index: usize| {
        Daemon::spawn(commands[index].args([&format!("--index={index}"), "--totals=4"]))
    };
    let daemons = [0, 1, 2, 3].map(start);
    postgres.thaw();
    let [survivor, others @ ..] = daemons.map(Daemon::ready);
    let all = || others.iter().chain([&survivor]);
    all().for_each(await_connected);
    assert_eq!(
        postgres.sql("history", "SELECT format, compatible_with FROM fleetwatch"),
        "1|1"
    );
    assert!(!postgres.logs().contains("ERROR"), "{}", postgres.logs());

    let since = now();
    let flips = [(); 2].map(|()| fleet.flip("oak", all()));
    let until = now();
    fleet.flip("oak", all());
    fleet.await_recorded(&survivor);
    drop(others);
    fleet.await_recorded(&survivor);
    fleet.assert_reports(&survivor, "oak", [since, until], &flips);
    let then = format!("/api/v1/hostedclusters?at={}", flips[0][1]);
    assert_eq!(survivor.column(&then, "health"), ["unavailable"; 8]);
}

#[test]
fn two_installations_in_one_database_see_only_their_own() {
    let postgres = Postgres::start();
    let url = postgres.create_database("history");
    let installations = [("blue", "oak"), ("green", "elm")].map(|(schema, cluster)| {
        postgres.sql(
            "history",
            &format!("CREATE SCHEMA {schema} AUTHORIZATION history"),
        );
        let fleet = Fleet::new(2, &[cluster]);
        let daemon = fleet.daemon(&[
            "--database-url",
            &format!("{url}&options=-csearch_path%3D{schema}"),
        ]);
        fleet.flip(cluster, [&daemon]);
        (fleet, daemon, cluster)
    });
    for (fleet, daemon, cluster) in &installations {
        await_connected(daemon);
        fleet.await_recorded(daemon);
        assert_eq!(daemon.column("/api/v1/availability", "name"), [*cluster; 2]);
    }
    assert_eq!(
        postgres.sql(
            "history",
            "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"
        ),
        "0"
    );
}

#[test]
fn a_newer_format_is_used_only_if_it_says_that_it_may_be() {
    let postgres = Postgres::start();
    let fleet = Fleet::new(1, &["oak"]);
    let flags = ["--database-url", &postgres.create_database("history")];
    await_connected(&fleet.daemon(&flags));

    postgres.sql(
        "history",
        "UPDATE fleetwatch SET format = 2; ALTER TABLE events ADD COLUMN added_later text",
    );
    let daemon = fleet.daemon(&flags);
    await_connected(&daemon);
    fleet.flip("oak", [&daemon]);
    fleet.await_recorded(&daemon);
    drop(daemon);
    assert_eq!(
        postgres.sql("history", "SELECT format, compatible_with FROM fleetwatch"),
        "2|1"
    );

    let sessions = "SELECT count(*) FROM pg_stat_activity WHERE usename = 'history'";
    eventually_eq(|| postgres.sql("history", sessions), "0");
    postgres.sql(
        "history",
        "UPDATE fleetwatch SET format = 3, compatible_with = 2",
    );
    let contents = || postgres.sql("history", "SELECT schema_to_xml('public', true, false, '')");
    let before = contents();
    let mut daemon = fleet.daemon(&flags);
    await_refused(&daemon, "newer release");
    fleet.flip("oak", [&daemon]);
    daemon.signal("TERM");
    assert!(daemon.wait().success());
    assert_eq!(contents(), before);
}

#[test]
fn a_spoke_that_moves_while_nobody_watches_gets_a_gap_and_its_differences() {
    let postgres = Postgres::start();
    let fleet = Fleet::new(6, &["oak"]);
    let url = postgres.create_database("history");
    let shards = Shards::new(
        &fleet.simulator.kubeconfig(),
        &["--handover=500ms", "--database-url", &url],
    );
    let mut alone = shards.start(0, 1);
    fleet.flip("oak", [&alone]);
    fleet.await_recorded(&alone);
    alone.kill();
    let [earliest, latest] = fleet.flip("oak", []);

    let daemons = [0, 1].map(|index| shards.start(index, 2));
    daemons.iter().for_each(await_connected);
    assert!(!daemons[1].items("/api/v1/spokes?scope=shard").is_empty());
    fleet.await_recorded(&daemons[0]);
    assert!(
        events(&daemons[0], &format!("name=oak&since={latest}"))
            .iter()
            .all(|event| event["relisted"] == true)
    );
    for spoke in &fleet.spokes {
        let gaps = events(&daemons[0], &format!("change=gap&spoke={spoke}"));
        assert!(
            gaps.len() == 1 && time(&gaps[0]["from"]) <= earliest && latest <= time(&gaps[0]["to"]),
            "{gaps:#?}"
        );
    }
}

#[test]
fn incidents_outlive_all_shards() {
    let clusters = ["c0", "c1", "c2", "c3", "c4", "c5", "c6", "c7", "c8", "c9"];
    let postgres = Postgres::start();
    let fleet = Fleet::new(6, &clusters);
    let url = postgres.create_database("history");
    let shards = Shards::new(
        &fleet.simulator.kubeconfig(),
        &["--copies=2", "--handover=500ms", "--database-url", &url],
    );
    let mut daemons = [0, 1].map(|index| shards.start(index, 2));
    shards.settle(&daemons, 6);
    let flip = |spoke| {
        for name in &clusters {
            fleet.flip_one(spoke, name, 0);
        }
    };
    let incidents = |daemon: &Daemon| daemon.items("/api/v1/incidents?state=all");
    flip("s0");
    eventually_eq(
        || {
            daemons[0]
                .column("/api/v1/incidents", "summary")
                .join("")
                .starts_with("10 of 10")
        },
        true,
    );
    flip("s0");
    eventually("it is resolved", || {
        incidents(&daemons[0])
            .iter()
            .all(|incident| incident["until"].is_string())
    });
    let resolved = incidents(&daemons[0]);
    assert_ne!(resolved, [Value::Null; 0]);
    for daemon in &daemons {
        daemon.signal("TERM");
    }
    for daemon in &mut daemons {
        assert!(daemon.wait().success());
    }

    let alone = shards.start(0, 1);
    eventually_eq(|| incidents(&alone), resolved);
}

#[test]
fn old_events_are_pruned_and_the_answer_says_so() {
    let postgres = Postgres::start();
    let fleet = Fleet::new(2, &["oak"]);
    let url = postgres.create_database("history");
    let mut first = fleet.daemon(&["--database-url", &url]);
    let since = now();
    let flips = [(); 2].map(|()| fleet.flip("oak", [&first]));
    let until = now();
    fleet.flip("oak", [&first]);
    await_connected(&first);
    fleet.await_recorded(&first);
    first.kill();
    thread::sleep(std::time::Duration::from_secs(2));

    let shards = Shards::new(
        &fleet.simulator.kubeconfig(),
        &["--event-retention=1s", "--database-url", &url],
    );
    let daemons = [0, 1].map(|index| shards.start(index, 2));
    daemons.iter().for_each(await_connected);
    eventually_eq(
        || postgres.sql("history", "SELECT count(*) FROM events WHERE name = 'oak'"),
        "0",
    );
    for daemon in &daemons {
        let page = daemon.json("/api/v1/events?name=oak&since=1h");
        assert_eq!(page["items"], json!([]));
        let begins = page["warnings"].as_array().unwrap().iter();
        let mut begins =
            begins.filter_map(|warning| warning.as_str()?.strip_prefix("the history begins at "));
        assert!(time(&begins.next().unwrap().into()) > until, "{page}");
        fleet.assert_reports(daemon, "oak", [since, until], &flips);
    }
}
