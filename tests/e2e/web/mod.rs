//! The web page, in Chromium.

mod browser;
mod incidents;
mod report;
mod rollouts;
mod selecting;
mod timeline;

use fleetwatch::sim::{Fault, Resource, Simulator, Target};
use serde_json::json;

use self::browser::{Browser, ENTER, ESCAPE, RIGHT, TAB};
use crate::support::{
    Daemon, Mode, Relay, Scratch, eventually, eventually_eq, fleetwatch, free_port, objects,
};

const MARKUP: &str =
    r#"</script><img src=x onerror="document.title='run'"><b id="forged">bold</b> &amp; more"#;
const ODD_SPOKE: &str = "arn:aws/<i>west</i>@1";
const NAMES: &str = "#list tbody .name";

/// `ash`, `elm` and `oak` on `east`, and `fir` on the other spoke. Only `oak` is broken.
fn fleet() -> Simulator {
    let simulator = Simulator::start().unwrap();
    for (spoke, name) in [("east", "ash"), ("east", "elm"), (ODD_SPOKE, "fir")] {
        simulator.spoke(spoke).put_json(
            Resource::HOSTED_CLUSTERS,
            objects::cluster("clusters", name),
        );
    }
    break_cluster(&simulator, "east", "oak");
    simulator.spoke("east").put_json(
        Resource::NODE_POOLS,
        objects::pool("clusters", "oak-a", "oak"),
    );
    simulator
}

fn break_cluster(simulator: &Simulator, spoke: &str, name: &str) {
    let mut cluster = objects::broken(objects::cluster("clusters", name));
    objects::set_condition(
        &mut cluster,
        "EtcdAvailable",
        "False",
        "EtcdWaitingForQuorum",
    )["message"] = MARKUP.into();
    simulator
        .spoke(spoke)
        .put_json(Resource::HOSTED_CLUSTERS, cluster);
}

#[test]
fn demo_shows_the_map_causes_filters_and_a_clusters_page_under_a_strict_policy() {
    let demo = Daemon::spawn(&mut fleetwatch(&[
        "demo",
        "--spokes",
        "1",
        "--clusters",
        "60",
    ]))
    .ready();
    let page = demo.get("/").ok();
    let policy = page.header("content-security-policy");
    assert!(
        policy.starts_with("default-src 'none'")
            && !policy.contains("unsafe")
            && !policy.contains('*'),
        "{policy}"
    );

    let mut browser = Browser::at(&demo.url("/"));
    browser.await_text("#link", "Live");
    eventually_eq(|| browser.count(".spoke .cell"), 60);
    let sign = |health| {
        browser.eval(&format!(
            "getComputedStyle(document.querySelector('.glyph[data-health={health}]'), '::before').content"
        ))
    };
    let healths = [
        "healthy",
        "unavailable",
        "degraded",
        "unknown",
        "progressing",
        "provisioning",
        "deleting",
    ];
    let signs = std::collections::BTreeSet::from(healths.map(|health| sign(health).to_string()));
    assert_eq!(
        signs.len(),
        healths.len(),
        "health must show without colour: {signs:?}"
    );
    let backgrounds = ["light", "dark"].map(|scheme| {
        browser.prefer(scheme);
        browser.eval("getComputedStyle(document.body).backgroundColor")
    });
    assert_ne!(backgrounds[0], backgrounds[1]);

    let stuck = demo.column("/api/v1/hostedclusters?stuck=true", "name");
    browser.click(".tile[data-health=stuck]");
    eventually_eq(|| browser.texts(NAMES), stuck.clone());
    browser.command("refresh", json!({}));
    eventually_eq(|| browser.texts(NAMES), stuck.clone());
    assert_eq!(browser.count(".cell:not([data-muted])"), 1);

    browser.click(".cell[data-stuck]");
    browser.await_text("#detail h1", &stuck[0]);
    browser.await_text("[aria-label=Cause]", "InfrastructureReady=False");
    browser.await_text("[aria-label='Control plane']", "checked");
    browser.await_text("[aria-label=Availability]", "30d");
    browser.click("[aria-label='Node pools'] .name");
    browser.await_text(".facts", "NodePool");

    // The policy is in force, and a breach of it would be seen here.
    assert_eq!(
        browser.command("se/log", json!({"type": "browser"})),
        json!([])
    );
    browser.eval("document.head.append(Object.assign(document.createElement('style'), {textContent: 'p {}'}))");
    let console = || {
        browser
            .command("se/log", json!({"type": "browser"}))
            .to_string()
    };
    eventually("the breach is reported", || {
        console().contains("Content Security Policy")
    });
    browser.expect_in_console("Content Security Policy");
}

#[test]
fn changes_arrive_live_markup_stays_text_and_the_keyboard_is_enough() {
    let simulator = fleet();
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    let browser = Browser::at(&daemon.url("/"));
    browser.await_text("#link", "Live");
    browser.await_text("#list", MARKUP);

    let focused =
        || browser.eval("document.activeElement.ariaLabel ?? document.activeElement.innerText");
    eventually("Tab reaches the map", || {
        browser.press(TAB);
        focused() == "fir, healthy"
    });
    browser.press(RIGHT);
    assert_eq!(focused(), "ash, healthy");
    break_cluster(&simulator, "east", "ash");
    eventually_eq(focused, "ash, unavailable");
    browser.await_text("#tip", MARKUP);
    browser.await_text("h1", "2 clusters unavailable");
    browser.await_text(".feed", "ash");
    assert_eq!(browser.count("#forged, img, i:not(.glyph):not(:empty)"), 0);
    let is_whole_list =
        r"({name}) => name.includes('hostedclusters') && !/(name|health|spoke)=/.test(name)";
    assert_eq!(
        browser.eval(&format!(
            "performance.getEntriesByType('resource').filter({is_whole_list}).length"
        )),
        1
    );

    browser.press(&format!("n{ENTER}"));
    browser.await_text("#detail h1", "oak");
    browser.await_text(".pools", "oak-a");
    browser.press(ESCAPE);
    eventually_eq(focused, "oak, unavailable");

    browser.press("/FI");
    eventually_eq(|| browser.texts(NAMES), ["fir"]);
    assert_eq!(browser.eval("location.hash"), "#q=FI");
    browser.press(&format!("{ENTER}{ENTER}"));
    browser.await_text("#detail .headline", "fir healthy");
    break_cluster(&simulator, ODD_SPOKE, "fir");
    for panel in ["Cause", "Conditions", "Timeline"] {
        browser.await_text(&format!("[aria-label={panel}]"), MARKUP);
    }
    browser.await_text(".trail", ODD_SPOKE);
    assert_eq!(browser.count("#forged, img, i:not(.glyph):not(:empty)"), 0);

    browser.click("#brand");
    simulator
        .spoke("east")
        .delete(Resource::HOSTED_CLUSTERS, "clusters", "elm");
    eventually_eq(|| browser.count(".cell"), 3);
    browser.click(".cause");
    browser.await_text("#filters", "cause: EtcdAvailable EtcdWaitingForQuorum");
    assert_eq!(browser.texts(NAMES).len(), 3);
}

#[test]
fn a_lost_spoke_a_lost_connection_and_a_partial_answer_are_said() {
    let simulator = fleet();
    let daemon = Daemon::simulated(&simulator, &["--stale-after", "3s"]).ready();
    let mut relay = Relay::to(daemon.address.port());
    let mut browser = Browser::at(&format!("http://127.0.0.1:{}/", relay.port));
    browser.await_text("h1", "1 cluster unavailable");

    simulator
        .spoke("east")
        .inject(Target::All, Fault::Status(401));
    browser.await_text(
        "#notices",
        "Spoke east is lost. The state of its 3 clusters is unknown.",
    );
    browser.await_text("#notices", "auth:");
    eventually_eq(|| browser.count(".cell[data-health=unknown]"), 3);
    browser.click(".cell[data-key='clusters/oak']");
    browser.await_text("#detail .notice", "it was unavailable");
    assert_eq!(browser.count("[aria-label=Cause]"), 0);
    browser.press(ESCAPE);

    browser.expect_in_console("net::ERR_");
    relay.set(Mode::Refuse);
    browser.await_text("#offline", "is not current");
    assert_eq!(browser.eval("document.title"), "Disconnected · fleetwatch");
    break_cluster(&simulator, ODD_SPOKE, "fir");
    relay.set(Mode::Pass);
    browser.await_text("#link", "Live");
    eventually_eq(|| browser.count(".cell[aria-label='fir, unavailable']"), 1);
    assert_eq!(browser.texts("#offline").concat(), "");

    let many = Simulator::start().unwrap();
    many.populate(8, 1, 1);
    let peers = format!("http://127.0.0.1:{}/{{index}}", free_port());
    let alone = Daemon::simulated(&many, &["--totals", "2", "--peer-url", &peers]).ready();
    browser.open(&alone.url("/#health=unavailable"));
    browser.await_text("#notices", "Partial answer. No answer from shard 1.");
    browser.await_text("h1", "Part of the fleet is unknown");
    browser.await_text("#list", "on the live spokes");
    browser.await_text("#map", "Its clusters are unknown.");
}

#[test]
fn under_auth_the_page_asks_for_a_token_and_forgets_it_on_request() {
    let simulator = fleet();
    let files = Scratch::new();
    let flags = [
        "--auth",
        "token",
        "--auth-token-file",
        &files.write("token", "sesame"),
    ];
    let daemon = Daemon::simulated(&simulator, &flags).ready();
    let mut browser = Browser::at(&daemon.url("/#q=elm"));
    browser.expect_in_console("status of 401");
    let sign_in = |token: &str| {
        eventually_eq(|| browser.eval("document.activeElement.id"), "token");
        browser.press(&format!("{token}{ENTER}"));
    };
    sign_in("barley");
    browser.await_text(
        "#refusal",
        "That token was refused: it is wrong or has expired",
    );
    assert!(!browser.texts("#sign-in").concat().contains("Authorization"));
    sign_in("sesame");
    browser.await_text("#link", "Live");
    break_cluster(&simulator, "east", "elm");
    browser.await_text("#list tbody", "elm unavailable");
    let kept = browser.eval("[location.href, document.cookie, Object.values(localStorage)]");
    assert!(!kept.to_string().contains("sesame"), "{kept}");

    browser.click("#sign-out");
    browser.await_text("#sign-in", "Paste the token");
    assert_eq!(
        [
            browser.count(".cell"),
            browser.eval("sessionStorage.length")
        ],
        [0, 0]
    );
}
