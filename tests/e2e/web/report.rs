//! The report.

use std::fs;

use fleetwatch::sim::Resource;
use serde_json::{Value, json};

use super::{
    MARKUP,
    browser::{Browser, ENTER},
    fleet,
};
use crate::support::{Daemon, Scratch, Shards, eventually_eq, eventually_some, objects};

const ROWS: &str = "[aria-label^='By '] .name";

fn devtools(browser: &Browser, cmd: &str, params: Value) {
    browser.command("goog/cdp/execute", json!({"cmd": cmd, "params": params}));
}

#[test]
fn a_report_is_chosen_sorted_downloaded_and_printed_under_auth() {
    let simulator = fleet();
    let files = Scratch::new();
    let mut elm = objects::cluster("clusters", "elm");
    elm["metadata"]["labels"] = json!({"customer": "acme"});
    simulator
        .spoke("east")
        .put_json(Resource::HOSTED_CLUSTERS, elm);
    let flags = [
        "--auth",
        "token",
        "--auth-token-file",
        &files.write("token", "sesame"),
    ];
    let daemon = Daemon::simulated(&simulator, &flags).ready();
    let mut browser = Browser::at(&daemon.url("/#spoke=east&namespace=clusters&name=oak"));
    browser.expect_in_console("status of 40");
    eventually_eq(|| browser.eval("document.activeElement.id"), "token");
    browser.press(&format!("sesame{ENTER}"));

    browser.await_text("[aria-label=Availability]", "Where coverage is low");
    browser.await_text("[aria-label='Control plane']", "with --control-planes");
    browser.click("[aria-label=Availability] .more");
    eventually_eq(|| browser.texts(ROWS), ["oak"]);
    browser.await_text(
        "[data-figure=Available]",
        "0.000% misses the objective of 99.95%",
    );
    browser.await_text("[data-figure=Downtime]", "operator");
    browser.await_text(".report", "Low coverage.");
    browser.await_text(".report", "the history begins at");
    browser.await_text(".outages", "EtcdAvailable");
    assert_ne!(browser.count(".chart rect[data-part=operator]"), 0);

    browser.click("#to-report");
    eventually_eq(|| browser.texts(ROWS).len(), 4);
    browser.click("[data-sort=name]");
    eventually_eq(|| browser.texts(ROWS), ["ash", "elm", "fir", "oak"]);
    let reads = "performance.getEntriesByType('resource').filter(({name}) => name.includes('/outages')).length";
    assert_eq!(browser.eval(reads), 2);
    browser.click("[name=by] [value='label:customer']");
    browser.click("[name=objective]");
    browser.press(&format!("50{ENTER}"));
    eventually_eq(|| browser.texts(ROWS), ["<none>", "acme"]);
    browser.await_text("[data-figure=Available]", "the objective of 50%");

    devtools(
        &browser,
        "Browser.setDownloadBehavior",
        json!({"behavior": "allow", "downloadPath": files.join("saved")}),
    );
    browser.click("[data-download=availability]");
    let csv = eventually_some("the file is saved", || {
        let mut saved = fs::read_dir(files.join("saved"))
            .ok()?
            .flatten()
            .map(|file| file.path());
        fs::read_to_string(
            saved.find(|path| path.extension().is_some_and(|extension| extension == "csv"))?,
        )
        .ok()
        .filter(|text| !text.is_empty())
    });
    assert!(
        csv.starts_with("label:customer,clusters,") && csv.contains("\nacme,1,"),
        "{csv}"
    );

    devtools(
        &browser,
        "Emulation.setEmulatedMedia",
        json!({"media": "print"}),
    );
    assert_eq!(
        (
            browser.texts("#bar, form, button").len(),
            browser.texts(ROWS).len()
        ),
        (0, 2)
    );
    devtools(&browser, "Emulation.setEmulatedMedia", json!({"media": ""}));
    let phone = json!({"width": 390, "height": 844, "deviceScaleFactor": 1, "mobile": true});
    devtools(&browser, "Emulation.setDeviceMetricsOverride", phone);
    assert_eq!(browser.eval("document.documentElement.scrollWidth"), 390);

    browser.click(".range");
    browser.await_text("h1", "Availability report, ");
    browser.await_text("[data-figure=Available]", "not known");
    browser.await_text("[data-figure=Downtime]", "not known");
    browser.open(&daemon.url("/#view=report&since=1h&until=2h"));
    browser.await_text(".report .notice", "must be before until");
    browser.open(&daemon.url(&format!(
        "/#view=report&name={}",
        MARKUP.replace('&', "%26")
    )));
    browser.await_text(".scope", MARKUP);
    assert_eq!(browser.count("#forged, img"), 0);
}

#[test]
fn a_duration_keeps_its_minutes() {
    let simulator = fleet();
    let mut oak = objects::broken(objects::cluster("clusters", "oak"));
    let began = jiff::Timestamp::now() - jiff::SignedDuration::from_mins(2 * 60 + 50);
    for condition in oak["status"]["conditions"].as_array_mut().unwrap() {
        condition["lastTransitionTime"] = format!("{began:.0}").into();
    }
    simulator
        .spoke("east")
        .put_json(Resource::HOSTED_CLUSTERS, oak);
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    let browser = Browser::at(&daemon.url("/#spoke=east&namespace=clusters&name=oak"));
    browser.await_text("#detail .headline", "unavailable for 2h 5");
}

#[test]
fn a_timeline_and_a_printed_report_say_that_a_departed_shards_history_is_missing() {
    let simulator = fleet();
    let shards = Shards::new(
        &simulator.kubeconfig(),
        &["--copies=2", "--peer-timeout=20s"],
    );
    // Shard 1 is beyond the totals of shard 0, which forgets it when it ends, as after a scale-down.
    let survivor = shards.start(0, 1);
    let leaver = shards.start(1, 2);
    eventually_eq(|| survivor.metrics().sum("peer_up", &[]), 1.0);
    survivor.get("/api/v1/events").ok();
    drop(leaver);
    eventually_eq(
        || {
            survivor.json("/api/v1/events")["warnings"]
                .to_string()
                .contains("has left")
        },
        true,
    );

    let browser = Browser::at(&survivor.url("/#spoke=east&namespace=clusters&name=oak"));
    browser.await_text("[aria-label=Timeline]", "shard 1 ran from");
    assert!(
        !browser
            .texts("[aria-label=Timeline]")
            .concat()
            .contains("not live")
    );
    browser.open(&survivor.url("/#view=report"));
    browser.await_text(".report .notice", "--database-url");
    devtools(
        &browser,
        "Emulation.setEmulatedMedia",
        json!({"media": "print"}),
    );
    let printed = browser.texts(".report .notice").concat();
    assert!(
        printed.contains("This report may be incomplete. History may be missing: shard 1 ran from"),
        "{printed}"
    );
    assert!(
        printed.contains("and has left.") && !printed.contains("--database-url"),
        "{printed}"
    );
}
