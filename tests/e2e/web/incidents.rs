//! Incidents lead the page.

use fleetwatch::sim::{Resource, Simulator};
use serde_json::json;

use super::{NAMES, break_cluster, browser::Browser};
use crate::support::{Daemon, eventually_eq, eventually_some, fleetwatch, objects};

const OPEN: &str = ".incident[data-open]";
const SPOKE: &str = "<i>east</i>";

fn sorted(mut names: Vec<String>) -> Vec<String> {
    names.sort();
    names
}

#[test]
fn the_page_leads_with_the_demos_incidents_and_each_selects_its_members() {
    let demo = Daemon::spawn(&mut fleetwatch(&[
        "demo",
        "--spokes",
        "4",
        "--clusters",
        "20",
    ]))
    .ready();
    let ids = eventually_some("there are three incidents", || {
        Some(demo.column("/api/v1/incidents", "id")).filter(|ids| ids.len() == 3)
    });
    let browser = Browser::at(&demo.url("/"));
    browser.await_text(OPEN, "20 of 20 clusters on spoke east-1 are unavailable");
    browser.await_text(OPEN, "quota owner: user began");

    let members = |id: &str, kind: &str| {
        sorted(demo.column(&format!("/api/v1/{kind}?incident={id}"), "name"))
    };
    for (id, kind, count) in [
        (&ids[0], "hostedclusters", 20),
        (&ids[2], "nodepools", 12),
        (&ids[1], "hostedclusters", 5),
    ] {
        browser.click(&format!("{OPEN}[data-key='{id}']"));
        assert_eq!(members(id, kind).len(), count);
        eventually_eq(|| sorted(browser.texts(NAMES)), members(id, kind));
    }
    browser.click(NAMES);
    browser.await_text(
        "#detail .notice",
        "Part of an incident: 5 of 15 clusters going to 4.20.24",
    );
    browser.click("#detail .notice a");
    eventually_eq(
        || sorted(browser.texts(NAMES)),
        members(&ids[1], "hostedclusters"),
    );
    browser.open(&demo.url(&format!("/#incident={}", ids[2])));
    eventually_eq(
        || sorted(browser.texts(NAMES)),
        members(&ids[2], "nodepools"),
    );

    let phone = json!({"width": 390, "height": 844, "deviceScaleFactor": 1, "mobile": true});
    browser.command(
        "goog/cdp/execute",
        json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": phone}),
    );
    browser.open(&demo.url("/#"));
    browser.eval("scrollTo(0, 0)");
    let edge = |id: &str, side: &str| {
        browser
            .eval(&format!(
                "document.getElementById('{id}').getBoundingClientRect().{side}"
            ))
            .as_f64()
            .unwrap()
    };
    assert!(edge("incidents", "bottom") <= edge("summary", "top").min(844.0));
    assert_eq!(browser.eval("document.documentElement.scrollWidth"), 390);
    browser.click(OPEN);
    eventually_eq(|| (0.0..200.0).contains(&edge("list", "top")), true);
}

#[test]
fn an_incident_arrives_as_text_holds_still_and_is_folded_away_when_resolved() {
    let simulator = Simulator::start().unwrap();
    simulator.populate(2, 30, 1);
    let names = ["ash", "elm", "fir", "oak", "yew"];
    let repair = || {
        for name in names {
            simulator.spoke(SPOKE).put_json(
                Resource::HOSTED_CLUSTERS,
                objects::cluster("clusters", name),
            );
        }
    };
    repair();
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    let browser = Browser::at(&daemon.url("/"));
    browser.await_text("h1", "Every cluster is healthy");
    assert_eq!(browser.count("#incidents *"), 0);

    for name in names {
        break_cluster(&simulator, SPOKE, name);
    }
    browser.await_text(
        OPEN,
        &format!("5 of 5 clusters on spoke {SPOKE} are unavailable"),
    );
    assert_eq!(browser.count("i:not(.glyph):not(:empty)"), 0);

    browser.point_at(OPEN);
    repair();
    browser.await_text(OPEN, "No longer open");
    browser.point_at("#brand");
    browser.await_text(
        "#incidents",
        "No open incidents · 1 resolved in the last day",
    );
    assert_eq!(browser.texts(".incident"), [""; 0]);
    browser.click("#incidents summary");
    browser.await_text(".incident", "were unavailable");
    browser.click(".incident");
    eventually_eq(|| sorted(browser.texts(NAMES)), names);
}
