//! A directory of kubeconfigs that changes under a running daemon.

use std::{fs, time::Duration};

use fleetwatch::sim::Simulator;
use serde_json::json;

use super::{CLUSTERS, names, spoke_with};
use crate::support::{
    Daemon, Scratch, eventually, eventually_eq, kubeconfig, objects::cluster, throughout,
};

const SECRET: &str = "s3cr3t-t0ken";

#[test]
fn spokes_come_and_go_with_their_files_and_outlive_a_bad_edit() {
    let simulator = Simulator::start().unwrap();
    let files = Scratch::new();
    let [east, west] = ["east", "west"].map(|name| spoke_with(&simulator, name, &["oak"]));
    let config = |name| {
        kubeconfig(&[(
            "admin",
            json!({"server": simulator.url(name)}),
            json!({"token": SECRET}),
        )])
    };
    files.write("east.yaml", config("east"));
    let daemon = Daemon::run(&["--spoke-kubeconfig", &files.join("")]).ready();
    let lists = east.requests().lists;

    let half_written = config("west")
        .split_inclusive(SECRET)
        .next()
        .unwrap()
        .to_owned();
    files.write("west.yaml", config("west"));
    files.write("empty.yaml", "");
    files.write("half.yaml", &half_written);
    files.write(
        "invalid.yaml",
        format!("users:\n- user:\n\ttoken: {SECRET}\n  {SECRET}: ["),
    );
    daemon.await_health("west/clusters/oak", "healthy");
    for name in ["empty", "half", "invalid"] {
        assert!(daemon.await_lost(name, "config").contains(name));
    }

    files.write("west.yaml", &half_written);
    let errors = || {
        daemon.metrics().sum(
            "spoke_errors_total",
            &[("spoke", "west"), ("stage", "config")],
        )
    };
    eventually("the bad file is reported", || errors() > 0.0);
    west.put_json(CLUSTERS, cluster("clusters", "pine"));
    eventually_eq(|| names(&daemon, "west"), ["oak", "pine"]);
    assert_eq!(daemon.spoke("west")["state"], "live");
    for text in [
        daemon.logs(),
        daemon.get("/metrics").text(),
        daemon.get("/api/v1/spokes").text(),
    ] {
        assert!(!text.contains(SECRET), "{text}");
    }

    for name in ["west", "empty", "half", "invalid"] {
        fs::remove_file(files.join(&format!("{name}.yaml"))).unwrap();
    }
    eventually_eq(|| daemon.column("/api/v1/spokes", "name"), ["east"]);
    eventually("its series are gone", || {
        !daemon.get("/metrics").text().contains("west")
    });
    eventually_eq(|| west.requests().open_connections, 0);
    assert_eq!(east.requests().lists, lists);
}

#[test]
fn a_name_clash_shows_as_a_lost_spoke_and_a_missing_directory_removes_none() {
    let simulator = Simulator::start().unwrap();
    let files = Scratch::new();
    let east = spoke_with(&simulator, "east", &["oak"]);
    let config = kubeconfig(&[("admin", json!({"server": simulator.url("east")}), json!({}))]);
    files.write("spokes/east.yaml", &config);
    let daemon = Daemon::run(&["--spoke-kubeconfig", &files.join("spokes")]).ready();

    files.write("spokes/east.json", &config);
    eventually_eq(
        || daemon.column("/api/v1/spokes", "state"),
        ["live", "lost"],
    );
    let error = daemon.items("/api/v1/spokes")[1]["error"].to_string();
    assert!(
        error.contains("east.yaml") && error.contains("east.json"),
        "{error}"
    );
    fs::remove_file(files.join("spokes/east.json")).unwrap();
    eventually_eq(|| daemon.json("/api/v1/fleet")["complete"].take(), true);

    fs::rename(files.join("spokes"), files.join("away")).unwrap();
    eventually_eq(|| daemon.metrics().sum("discovery_up", &[]), 0.0);
    east.put_json(CLUSTERS, cluster("clusters", "pine"));
    eventually_eq(|| names(&daemon, "east"), ["oak", "pine"]);
    throughout(Duration::from_secs(3), || {
        assert_eq!(daemon.spoke("east")["state"], "live");
    });
}
