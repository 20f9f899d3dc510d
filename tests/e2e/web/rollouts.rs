//! Rollouts, and the gate's decision.

use serde_json::json;

use super::{MARKUP, browser::Browser};
use crate::support::{Daemon, Mode, Relay, eventually_eq, fleetwatch};

const DECISION: &str = ".gate .decision";

#[test]
fn the_demos_releases_have_pages_and_an_old_go_is_withdrawn() {
    let demo = Daemon::spawn(&mut fleetwatch(&[
        "demo",
        "--spokes",
        "4",
        "--clusters",
        "20",
    ]))
    .ready();
    eventually_eq(|| demo.items("/api/v1/incidents").len(), 3);
    let mut relay = Relay::to(demo.address.port());
    let url = format!("http://127.0.0.1:{}", relay.port);
    let mut browser = Browser::at(&url);

    browser.await_text("#side .rollout", "4.20.24 15 clusters");
    browser.await_text("#side .rollout", "5 failed 1 rolled back 33.3% failed");
    browser.click("#side a[href='#view=rollouts']");
    browser.await_text("#detail .rollout", "0.1.72 operator, 40 clusters");
    browser.click("#detail a[href='#rollout=4.20.24']");
    browser.await_text(DECISION, "stop");
    browser.await_text(
        ".gate code",
        &format!("fleetwatch gate --server {url} --target-version 4.20.24"),
    );
    browser.await_text(
        "[aria-label='Why they failed']",
        "Shared factor: targetVersion=4.20.24",
    );
    assert_eq!(
        browser.count(".chart [role=img][aria-label$='15 started, 15 completed, 5 failed'] path"),
        3
    );
    browser.click(".failure a");
    eventually_eq(|| browser.texts(super::NAMES).len(), 5);
    browser.command("back", json!({}));
    browser.click(".upgrades .name");
    browser.await_text("#detail .notice", "5 of 15 clusters going to 4.20.24");

    browser.expect_in_console("status of 40");
    browser.open(&format!("{url}/#rollout={}", MARKUP.replace('&', "%26")));
    browser.await_text("#detail h1", MARKUP);
    browser.await_text("#detail .notice", "Cannot show this rollout");
    assert_eq!(
        (browser.texts(DECISION), browser.count("#forged, img")),
        (vec!["unknown".into()], json!(0))
    );
    browser.open(&format!("{url}/#rollout=4.19.18&health=healthy"));
    browser.await_text("#detail .notice", "a rollout has no filter \"health\"");

    let phone = json!({"width": 390, "height": 844, "deviceScaleFactor": 1, "mobile": true});
    browser.command(
        "goog/cdp/execute",
        json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": phone}),
    );
    browser.open(&format!("{url}/#rollout=4.19.18"));
    browser.await_text(DECISION, "wait");
    assert_eq!(browser.eval("document.documentElement.scrollWidth"), 390);
    browser.click("#rollout-by option[value='label:wave']");
    eventually_eq(|| browser.texts(".groups b"), ["1", "2", "3"]);
    browser.click(".groups a");
    browser.await_text(DECISION, "go");
    browser.await_text(".gate code", "--where label:wave=1");

    browser.expect_in_console("net::ERR_");
    relay.set(Mode::Refuse);
    browser.await_text(DECISION, "unknown");
    browser.await_text(".gate", "There is no current answer");
}
