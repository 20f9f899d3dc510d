//! OpenShift's user workload monitoring gives every series and every rule's result the namespace that fleetwatch runs in.

use std::fs;

use regex::{Captures, Regex};
use serde_json::Value;

use super::{ROOT, chart_file};
use crate::support::{Scratch, finish, tool};

/// The matcher that is also added to each selector is left out: every series here would pass it.
fn enforce_on_rules(text: &str) -> String {
    let mut file: Value = serde_saphyr::from_str(text).unwrap();
    for group in file["groups"].as_array_mut().unwrap() {
        for rule in group["rules"].as_array_mut().unwrap() {
            rule["labels"]["namespace"] = "fleetwatch".into();
        }
    }
    file.to_string()
}

/// Changes the input series, the expected series and the expected alerts. Annotations must stay as they are.
fn enforce_on_tests(text: &str) -> String {
    let labels =
        Regex::new(r"(series: [\w:]+|labels: '[\w:]+|exp_labels: )(?:\{(.*?)\})?").unwrap();
    // On a series that is not an object's, the label is the scrape target's, and nothing is renamed.
    let of_the_target = Regex::new(r#"namespace="monitoring",? ?"#).unwrap();
    let enforce = |found: &Captures| {
        let own = if &found[1] == "exp_labels: " {
            "namespace: fleetwatch"
        } else {
            r#"namespace="fleetwatch""#
        };
        let others = found.get(2).map_or("", |others| others.as_str());
        let others = of_the_target
            .replace(others, "")
            .replace("namespace", "exported_namespace");
        format!("{}{{{own}, {others}}}", &found[1])
    };
    labels.replace_all(text, enforce).into_owned()
}

#[test]
fn the_rules_pass_their_unit_tests_with_the_namespace_label_enforced() {
    let files = Scratch::new();
    for name in ["rules/fleetwatch.yaml", "rules/aro-hcp.yaml"] {
        files.write(
            &format!("charts/fleetwatch/{name}"),
            enforce_on_rules(&chart_file(name)),
        );
    }

    for entry in fs::read_dir(format!("{ROOT}/tests/rules"))
        .unwrap()
        .map(Result::unwrap)
    {
        let tests = enforce_on_tests(&fs::read_to_string(entry.path()).unwrap());
        assert!(tests.contains(r#"{namespace="fleetwatch", "#), "{tests}");
        let path = files.write(
            &format!("tests/rules/{}", entry.file_name().display()),
            tests,
        );
        // One file at a time, as all together can outlast the wait for a process.
        finish(tool("promtool").args(["test", "rules"]).arg(path), "").success();
    }
}
