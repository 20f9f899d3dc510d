//! The last release beside the current build, as during a rollout. `scripts/build-released` builds that release.

mod shards;
mod upgrade;

use fleetwatch::sim::{Resource, Simulator};
use serde_json::Value;

use crate::support::{Daemon, objects};

const SPOKES: usize = 8;

/// Spokes that each have the healthy clusters `elm` and `oak`, and a pool of `oak`.
fn simulator() -> Simulator {
    let simulator = Simulator::start().unwrap();
    for spoke in (0..SPOKES).map(|number| simulator.spoke(&format!("spoke-{number}"))) {
        spoke.put_json(
            Resource::HOSTED_CLUSTERS,
            objects::cluster("clusters", "elm"),
        );
        spoke.put_json(
            Resource::HOSTED_CLUSTERS,
            objects::cluster("clusters", "oak"),
        );
        spoke.put_json(
            Resource::NODE_POOLS,
            objects::pool("clusters", "oak-a", "oak"),
        );
    }
    simulator
}

/// Breaks or heals `oak` on every spoke. Either makes three condition events and one health event on each.
fn set_broken(simulator: &Simulator, broken: bool) {
    let oak = objects::cluster("clusters", "oak");
    let oak = if broken { objects::broken(oak) } else { oak };
    simulator
        .spokes()
        .iter()
        .for_each(|spoke| spoke.put_json(Resource::HOSTED_CLUSTERS, oak.clone()));
}

/// Every item of a list, with each page from the next of these daemons.
fn all_pages(daemons: &[&Daemon], path: &str) -> Vec<Value> {
    let mut items = Vec::new();
    let mut token = String::new();
    for daemon in daemons.iter().cycle().take(1000) {
        let page = daemon.json(&format!("/api/v1/{path}&continue={token}"));
        assert!(
            page["missingShards"].as_array().unwrap().is_empty(),
            "{page}"
        );
        items.extend(page["items"].as_array().unwrap().clone());
        let Some(next) = page["continue"].as_str() else {
            return items;
        };
        token = next.into();
    }
    panic!("{path} has no last page");
}

/// Asserts that `current` has all that `released` has. It may have more fields.
#[track_caller]
fn assert_covers(current: impl Into<Value>, released: impl Into<Value>) {
    fn covers(current: &Value, released: &Value) -> bool {
        match (current, released) {
            (Value::Object(current), Value::Object(released)) => released
                .iter()
                .all(|(name, field)| current.get(name).is_some_and(|ours| covers(ours, field))),
            (Value::Array(current), Value::Array(released)) => {
                current.len() == released.len()
                    && current.iter().zip(released).all(|(a, b)| covers(a, b))
            }
            _ => current == released,
        }
    }
    let current = current.into();
    let released = released.into();
    assert!(
        covers(&current, &released),
        "\n current: {current}\nreleased: {released}"
    );
}

/// These fields of each item, as one line.
fn lines(items: &[Value], fields: &[&str]) -> Vec<String> {
    let line = |item: &Value| {
        fields
            .iter()
            .filter_map(|field| item[field].as_str())
            .collect::<Vec<_>>()
            .join(" ")
    };
    items.iter().map(line).collect()
}
