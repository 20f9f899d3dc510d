//! The API's description, and filters that are easily mistyped.

use fleetwatch::sim::{Resource, Simulator};
use serde_json::json;

use crate::support::{Daemon, eventually_eq, objects::cluster};

fn daemon(simulator: &Simulator) -> Daemon {
    simulator.populate(1, 2, 1);
    Daemon::simulated(simulator, &[]).ready()
}

#[test]
fn every_reference_in_the_openapi_document_resolves() {
    let simulator = Simulator::start().unwrap();
    let description = daemon(&simulator).json("/api/openapi.json");
    let text = description.to_string();
    let references: Vec<_> = text
        .split(r##""$ref":"#"##)
        .skip(1)
        .filter_map(|rest| rest.split('"').next())
        .collect();
    assert!(references.len() > 20);
    assert_eq!(
        references
            .into_iter()
            .filter(|to| description.pointer(to).is_none())
            .collect::<Vec<_>>(),
        [""; 0]
    );
}

#[test]
fn a_mistyped_filter_does_not_read_as_good_news() {
    let simulator = Simulator::start().unwrap();
    let daemon = daemon(&simulator);
    assert_eq!(
        daemon
            .items("/api/v1/hostedclusters?condition=Available%3Dtrue")
            .len(),
        2
    );
    assert_eq!(
        daemon.json("/api/v1/hostedclusters?spoke=esat")["warnings"],
        json!(["there is no spoke \"esat\""])
    );
}

#[test]
fn a_search_finds_a_name_or_an_id_that_came_after_the_last_search() {
    let simulator = Simulator::start().unwrap();
    let daemon = daemon(&simulator);
    let found = |part: &str| daemon.column(&format!("/api/v1/hostedclusters?q={part}"), "name");
    assert_eq!(found("zelkova"), [""; 0]);
    let mut object = cluster("clusters", "zelkova");
    simulator.spokes()[0].put_json(Resource::HOSTED_CLUSTERS, object.clone());
    eventually_eq(|| found("ZELK"), ["zelkova"]);
    object["spec"]["clusterID"] = json!("another-id");
    simulator.spokes()[0].put_json(Resource::HOSTED_CLUSTERS, object);
    eventually_eq(|| found("another-id"), ["zelkova"]);
}
