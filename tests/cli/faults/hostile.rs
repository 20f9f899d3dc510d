//! Answers that are malformed, enormous, or full of characters that mean something elsewhere.

use fleetwatch::sim::{Fault, Simulator, Target};
use serde_json::json;

use super::{CLUSTERS, QUICK, names, spoke_with};
use crate::support::{
    Daemon, eventually, eventually_eq, finish, fleetwatch,
    objects::{broken, cluster, set_condition},
};

#[test]
fn an_object_that_does_not_parse_is_unknown_and_the_rest_of_its_page_is_kept() {
    let simulator = Simulator::start().unwrap();
    let spoke = spoke_with(&simulator, "east", &["ash", "oak"]);
    let garbled = |name| {
        let mut object = cluster("clusters", name);
        object["status"]["conditions"] = json!("all is well");
        object
    };
    spoke.put_json(CLUSTERS, garbled("elm"));
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    let healths = || daemon.column("/api/v1/hostedclusters", "health");
    assert_eq!(healths(), ["healthy", "unknown", "healthy"]);

    spoke.put_json(CLUSTERS, garbled("oak"));
    eventually_eq(healths, ["healthy", "unknown", "unknown"]);
    assert_eq!(
        daemon
            .metrics()
            .value("hostedclusters", &[("health", "unknown")]),
        Some(2.0)
    );
    assert_eq!(daemon.metrics().sum("unreadable_objects", &[]), 2.0);
    assert_eq!(daemon.spoke("east")["state"], "live");
    spoke.put_json(CLUSTERS, cluster("clusters", "elm"));
    eventually_eq(healths, ["healthy", "healthy", "unknown"]);
}

/// Shows the daemon each fault on a spoke of its own, which must be lost with these words and then recover.
fn assert_refused<const N: usize>(target: Target, flags: &[&str], faults: [(Fault, &str); N]) {
    let simulator = Simulator::start().unwrap();
    let spokes = faults.map(|(fault, _)| {
        let spoke = spoke_with(&simulator, &format!("{fault:?}"), &["oak"]);
        spoke.inject(target, fault);
        spoke
    });
    spoke_with(&simulator, "well", &["oak"]);
    let daemon = Daemon::simulated(&simulator, flags);
    for (spoke, (_, words)) in spokes.iter().zip(faults) {
        eventually(&format!("{} is lost with {words:?}", spoke.name()), || {
            // A truncated watch needs an event to cut short.
            spoke.put_json(CLUSTERS, cluster("clusters", "oak"));
            let shown = daemon.spoke(spoke.name());
            shown["state"] == "lost" && shown["error"]["message"].to_string().contains(words)
        });
        spoke.heal();
    }
    daemon.await_live("well");
    for spoke in spokes {
        daemon.await_live(spoke.name());
        eventually_eq(|| names(&daemon, spoke.name()), ["oak"]);
    }
}

// An unoptimized build takes seconds to scan up to the limit. So each enormous list gets a daemon of its own, with
// the default deadlines, or a slow machine would time out first.
#[test]
fn an_endless_list_is_refused_with_the_reason() {
    assert_refused(Target::List, &[], [(Fault::Endless, "limit of 8 MiB")]);
}

#[test]
fn a_list_that_is_a_gzip_bomb_is_refused_with_the_reason() {
    assert_refused(Target::List, &[], [(Fault::GzipBomb, "limit of 8 MiB")]);
}

#[test]
fn lists_that_are_cut_short_are_refused_with_the_reason() {
    let faults = [(Fault::Truncated, "cut short"), (Fault::Empty, "cut short")];
    assert_refused(Target::List, &QUICK, faults);
}

#[test]
fn enormous_and_malformed_events_are_refused_with_the_reason() {
    let faults = [
        (Fault::Endless, "limit of 8 MiB"),
        (Fault::GzipBomb, "limit of 8 MiB"),
        (Fault::Truncated, "cut short"),
    ];
    assert_refused(Target::Watch, &QUICK, faults);
}

#[test]
fn a_listed_object_above_the_limit_loses_its_spoke() {
    let simulator = Simulator::start().unwrap();
    let mut object = cluster("clusters", "oak");
    set_condition(&mut object, "Available", "True", "AsExpected")["message"] =
        "m".repeat(9 << 20).into();
    simulator.spoke("east").put_json(CLUSTERS, object);
    assert!(
        Daemon::simulated(&simulator, &[])
            .await_lost("east", "watch")
            .contains("limit of 8 MiB")
    );
}

#[test]
fn an_object_that_nests_too_deeply_is_unknown_with_the_reason() {
    let simulator = Simulator::start().unwrap();
    simulator
        .spoke("listed")
        .inject(Target::List, Fault::DeepNesting);
    simulator
        .spoke("watched")
        .inject(Target::Watch, Fault::DeepNesting);
    let daemon = Daemon::simulated(&simulator, &[]);
    for spoke in ["listed", "watched"] {
        let path = format!("{spoke}/odd/odd");
        daemon.await_health(&path, "unknown");
        assert!(
            daemon.cluster(&path)["cause"]["message"]
                .to_string()
                .contains("limit of 128")
        );
        simulator.spoke(spoke).heal();
    }
}

#[test]
fn quotes_newlines_markup_and_escapes_stay_text() {
    const ODD: &str = "a\"b\\c\nforged 1\u{1b}[31m<b>";
    let simulator = Simulator::start().unwrap();
    let spoke = simulator.spoke("arn:aws/east@\"1\"");
    let mut object = cluster("clusters", ODD);
    spoke.put_json(CLUSTERS, object.clone());
    let daemons = ["text", "json"]
        .map(|format| Daemon::simulated(&simulator, &["--log-format", format]).ready());
    object = broken(object);
    set_condition(&mut object, "EtcdAvailable", "False", ODD)["message"] = json!(ODD);
    spoke.put_json(CLUSTERS, object.clone());

    let is_inert = |text: &str| !text.contains('\u{1b}') && !text.contains("\nforged");
    for daemon in &daemons {
        eventually("the change is logged", || {
            daemon.logs().contains("unavailable")
        });
        assert!(is_inert(&daemon.logs()), "{:?}", daemon.logs());
        let shown = &daemon.items("/api/v1/hostedclusters")[0];
        assert_eq!([&shown["name"], &shown["cause"]["message"]], [ODD, ODD]);
        let name = ODD.replace('\u{1b}', "\\x1b");
        let labels = [("spoke", spoke.name()), ("name", &name)];
        assert_eq!(
            daemon.metrics().value("hostedcluster_cause_info", &labels),
            Some(1.0)
        );
    }
    for line in daemons[1].logs().lines() {
        assert!(
            serde_json::from_str::<serde_json::Value>(line).is_ok(),
            "{line}"
        );
    }
    let table = finish(&mut fleetwatch(&["explain"]), object.to_string()).success();
    assert!(table.contains("forged") && is_inert(&table), "{table:?}");
}
