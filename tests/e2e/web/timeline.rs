//! A cluster's timeline, and the latest changes.

use fleetwatch::sim::{Fault, Resource, Target};

use super::{break_cluster, browser::Browser, fleet};
use crate::support::{Daemon, Scratch, eventually_eq, objects};

const HEALTH_ROW: &str = ".timeline > [data-change=health]";

#[test]
fn an_update_is_one_row_gaps_show_and_pools_do_not_push_the_cluster_out() {
    let simulator = fleet();
    let state = Scratch::new();
    let east = simulator.spoke("east");
    let flags = ["--state-dir", &state.join("state"), "--control-planes"];
    let mut daemon = Daemon::simulated(&simulator, &flags).ready();
    daemon.signal("TERM");
    daemon.wait();
    break_cluster(&simulator, "east", "elm");
    let daemon = Daemon::simulated(&simulator, &flags).ready();
    for round in 0..210 {
        let mut pool = objects::pool("clusters", "elm-a", "elm");
        objects::set_condition(&mut pool, "Ready", "True", &format!("Round{round}"));
        east.put_json(Resource::NODE_POOLS, pool);
    }
    east.delete(Resource::HOSTED_CLUSTERS, "clusters", "ash");
    eventually_eq(|| daemon.items("/api/v1/events?name=elm-a").len(), 210);

    let browser = Browser::at(&daemon.url("/#spoke=east&namespace=clusters&name=elm"));
    browser.await_text(HEALTH_ROW, "Found after a gap");
    assert_eq!(
        browser.texts(&format!("{HEALTH_ROW} .term")),
        [
            "EtcdAvailable=False",
            "KubeAPIServerAvailable=False",
            "Available=False"
        ]
    );
    assert_eq!(
        browser.count(".timeline > [data-change=condition], #forged, img"),
        0
    );
    browser.await_text(".timeline [data-change=gap]", "spoke east gap of");
    browser.await_text(".timeline [data-change=spoke]", "spoke east live");
    // The oldest update of a page may be cut short, and is left to the next.
    browser.await_text(".folded summary", "199 updates of node pools");
    browser.click("[data-key=older]");
    browser.await_text(".folded summary", "210 updates of node pools");
    assert_eq!(browser.count("[data-key=older]"), 0);

    browser.click("#brand");
    browser.await_text(".feed", "ash east deleted");
    browser.await_text(".feed", "fleetwatch 2 spokes restarted");

    // Watches go on, and the read of a control plane waits.
    east.inject(Target::List, Fault::Hang);
    break_cluster(&simulator, "east", "yew");
    browser.click(".cell[data-key='clusters/yew']");
    browser.await_text("[aria-label='Control plane']", "Not read yet");
}
