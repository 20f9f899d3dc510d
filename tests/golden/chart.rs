//! The chart's values and rules.

use std::fs;

use serde_json::Value;

use crate::{Facts, support::Build};

fn read(build: &Build, name: &str) -> Value {
    serde_saphyr::from_str(
        &fs::read_to_string(build.source.join("charts/fleetwatch").join(name)).unwrap(),
    )
    .unwrap()
}

pub fn rules(build: &Build) -> Facts {
    let mut facts = Facts::default();
    for file in ["rules/fleetwatch.yaml", "rules/aro-hcp.yaml"].map(|name| read(build, name)) {
        for rule in file["groups"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|group| group["rules"].as_array().unwrap())
        {
            let kind = if rule["alert"].is_string() {
                "alert"
            } else {
                "record"
            };
            let name = rule[kind].as_str().unwrap();
            facts.add(name, kind);
            if rule["labels"].is_object() {
                facts.add_json(name, &rule["labels"]);
            }
        }
    }
    facts
}

pub fn values(build: &Build) -> Facts {
    let mut facts = Facts::default();
    facts.add_json("default", &read(build, "values.yaml"));
    add_schema(&mut facts, "schema", &read(build, "values.schema.json"));
    facts
}

/// Each choice of an `enum` or a `type` is a fact, so that a new choice is an addition.
fn add_schema(facts: &mut Facts, subject: &str, schema: &Value) {
    for (keyword, value) in schema.as_object().unwrap() {
        match (keyword.as_str(), value) {
            ("description" | "title" | "$schema", _) => {}
            ("properties", Value::Object(all)) => {
                for (name, schema) in all {
                    add_schema(facts, &format!("{subject}.{name}"), schema);
                }
            }
            (_, Value::Object(_)) => add_schema(facts, &format!("{subject}.{keyword}"), value),
            (_, Value::Array(all)) => {
                for choice in all {
                    facts.add(subject, format!("{keyword}={choice}"));
                }
            }
            _ => facts.add(subject, format!("{keyword}={value}")),
        }
    }
}
