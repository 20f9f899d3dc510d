//! Grouping, searching, and rows that hold still.

use fleetwatch::sim::{Resource, Simulator};
use serde_json::json;

use super::{
    NAMES, break_cluster,
    browser::{Browser, ENTER, ESCAPE},
    fleet,
};
use crate::support::{Daemon, eventually, eventually_eq, objects};

const LONG_POOL: &str = "oak-general-purpose-workers-in-the-second-availability-zone-1b";
const LONG_VERSION: &str = "4.20.0-0.nightly-multi-2026-03-04-101112";

#[test]
fn the_page_groups_by_any_key_finds_what_it_shows_and_holds_still() {
    let simulator = Simulator::start().unwrap();
    for (spoke, name, customer) in [
        ("east-10", "ash", "anvil"),
        ("east-2", "elm", "kiln"),
        ("east-2", "oak", "anvil"),
    ] {
        let mut cluster = objects::cluster("clusters", name);
        cluster["metadata"]["labels"] = json!({"customer": customer});
        let mut pool = objects::pool(
            "clusters",
            if name == "oak" { LONG_POOL } else { name },
            name,
        );
        if name == "oak" {
            cluster = objects::broken(cluster);
            objects::set_condition(&mut pool, "ValidMachineConfig", "False", "ValidationFailed");
            for object in [&mut cluster, &mut pool] {
                object["spec"]["release"]["image"] =
                    format!("example.com/ocp:{LONG_VERSION}").into();
            }
        }
        simulator
            .spoke(spoke)
            .put_json(Resource::HOSTED_CLUSTERS, cluster);
        simulator.spoke(spoke).put_json(Resource::NODE_POOLS, pool);
    }
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    let mut browser = Browser::at(&daemon.url("/"));
    browser.command("window/rect", json!({"width": 1280, "height": 900}));
    let cards = || browser.texts("#map header a");
    eventually_eq(cards, ["east-2", "east-10"]);
    browser.click("#by option[value='label:customer']");
    eventually_eq(cards, ["anvil", "kiln"]);
    browser.click("#map header a");
    eventually_eq(|| browser.texts(NAMES), ["oak", "ash"]);
    browser.open(&daemon.url("/#by=upgradeType"));
    browser.await_text("#map", "Replace 3 node pools");

    for (words, clusters, pools) in [
        ("etcdavailable=false", &["oak"][..], &[][..]),
        ("ValidMachineConfig=False", &[], &[LONG_POOL]),
        ("healthy+anvil", &["ash"], &["ash"]),
        ("4.20.0", &["oak"], &[LONG_POOL]),
        ("customer=kiln", &["elm"], &["elm"]),
        ("health=unavailable", &["oak"], &[]),
        ("customer", &[], &[]),
    ] {
        for (kind, names) in [("", clusters), ("NodePool", pools)] {
            browser.open(&daemon.url(&format!("/#kind={kind}&q={words}")));
            browser.await_text(
                "#list [role=status]",
                if kind.is_empty() {
                    "cluster"
                } else {
                    "node pool"
                },
            );
            eventually_eq(|| browser.texts(NAMES), names);
        }
        assert_eq!(
            daemon.column(&format!("/api/v1/hostedclusters?text={words}"), "name"),
            clusters
        );
    }

    for fragment in ["kind=NodePool", "spoke=east-2&namespace=clusters&name=oak"] {
        browser.open(&daemon.url(&format!("/#{fragment}")));
        browser.await_text("table", LONG_VERSION);
        let is_cut = "td => td.scrollWidth > td.clientWidth || td.closest('table').offsetWidth > td.closest('section').offsetWidth";
        assert_eq!(
            browser.eval(&format!(
                "[...document.querySelectorAll('td:has(.name, .version)')].some({is_cut})"
            )),
            false
        );
    }

    browser.open(&daemon.url("/#spoke=east-2"));
    browser.press("/elm");
    eventually_eq(|| browser.texts(NAMES), ["elm"]);
    browser.command("back", json!({}));
    eventually_eq(|| browser.texts(NAMES), ["oak", "elm"]);

    browser.open(&daemon.url("/#"));
    eventually_eq(|| browser.texts(NAMES), ["oak"]);
    browser.point_at(NAMES);
    break_cluster(&simulator, "east-10", "ash");
    simulator.spoke("east-2").put_json(
        Resource::HOSTED_CLUSTERS,
        objects::cluster("clusters", "oak"),
    );
    browser.await_text("#list tbody", "oak healthy");
    eventually_eq(|| browser.texts(NAMES), ["oak", "ash"]);
    browser.point_at("#brand");
    eventually_eq(|| browser.texts(NAMES), ["ash"]);
    browser.eval(&format!("document.querySelector({NAMES:?}).focus()"));
    simulator.spoke("east-10").put_json(
        Resource::HOSTED_CLUSTERS,
        objects::cluster("clusters", "ash"),
    );
    browser.await_text("#list tbody", "ash healthy");
    assert_eq!(browser.eval("document.activeElement.innerText"), "ash");

    browser.expect_in_console("status of 400");
    for (fragment, notice) in [
        ("health=down", "health: \"down\" is not one of"),
        ("helth=degraded", "there is no filter \"helth\""),
        (
            "targetVersion=9.9",
            "no HostedCluster has targetVersion=9.9",
        ),
        ("by=label:nope", "no cluster has label:nope"),
        ("by=regoin", "there is no key \"regoin\""),
        ("where=regoin=a", "where: there is no key"),
        ("spoke=esat", "there is no spoke \"esat\""),
    ] {
        browser.open(&daemon.url(&format!("/#{fragment}")));
        browser.await_text("#filter-notices", notice);
    }
}

#[test]
fn the_daemon_says_what_matches_and_is_asked_again_only_about_what_changed() {
    let simulator = fleet();
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    let browser = Browser::at(&daemon.url("/#q=quorum"));
    browser.await_text("#link", "Live");
    eventually_eq(|| browser.texts(NAMES), ["oak"]);
    let questions = |route: &str| -> Vec<String> {
        let urls = "performance.getEntriesByType('resource').map(({name}) => new URL(name))";
        let queries = format!(
            "{urls}.filter((url) => url.pathname.endsWith('/{route}')).map((url) => url.search)"
        );
        serde_json::from_value(browser.eval(&queries)).unwrap()
    };
    let await_refresh = || {
        let before = questions("fleet").len();
        eventually("the page refreshes", || questions("fleet").len() > before);
    };

    // A cluster comes to match, and stops.
    break_cluster(&simulator, "east", "ash");
    browser.await_text("#list tbody", "ash unavailable");
    let healthy = objects::cluster("clusters", "oak");
    simulator
        .spoke("east")
        .put_json(Resource::HOSTED_CLUSTERS, healthy);
    eventually_eq(|| browser.texts(NAMES), ["ash"]);
    assert_eq!(browser.count(".cell:not([data-muted])"), 1);
    let asked = questions("names");
    assert_eq!(asked[0], "?text=quorum&limit=10000");
    assert!(
        asked[1..]
            .iter()
            .all(|query| query.starts_with("?spoke=east&")),
        "{asked:?}"
    );

    // Neither a refresh nor a visit to a cluster's page asks again.
    browser.click(NAMES);
    browser.await_text("#detail h1", "ash");
    browser.press(ESCAPE);
    eventually_eq(|| browser.eval("document.activeElement.innerText"), "ash");
    await_refresh();
    assert_eq!(questions("names"), asked);

    // Enter waits for the answer to all that was typed.
    browser.press(&format!("/fir{ENTER}"));
    eventually_eq(|| browser.eval("document.activeElement.innerText"), "fir");
    assert_eq!(browser.texts(NAMES), ["fir"]);
}
