//! Puts the same kubeconfigs to `fleetwatch check` and to kubectl.

use serde_json::Value;

use super::check_path;
use crate::support::{Scratch, finish, kubeconfig, tool};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Expected {
    /// Both take it.
    Works,
    /// kubectl refuses it. It works here, with a warning that has these words.
    Warns(&'static str),
    /// kubectl refuses it. It fails here at this stage, with these words.
    Fails(&'static str, &'static str),
    /// kubectl takes it, and we choose not to.
    FailsOnlyHere(&'static str, &'static str),
}

pub struct Comparison {
    /// Kubeconfigs are at the top, and the files that they name are in subdirectories.
    pub files: Scratch,
    cases: Vec<(&'static str, Expected)>,
}

impl Comparison {
    pub fn new() -> Self {
        Self {
            files: Scratch::new(),
            cases: Vec::new(),
        }
    }

    pub fn add(&mut self, name: &'static str, expected: Expected, cluster: Value, user: Value) {
        self.add_text(name, expected, &kubeconfig(&[(name, cluster, user)]));
    }

    /// The kubeconfig's only context, or its current one, must have this name.
    pub fn add_text(&mut self, name: &'static str, expected: Expected, text: &str) {
        self.files.write(name, text);
        self.cases.push((name, expected));
    }

    pub fn assert_all(&self) {
        let (_, spokes) = check_path(&self.files.join(""));
        let mut wrong = Vec::new();
        for &(name, expected) in &self.cases {
            let spoke = &spokes[name];
            let warnings = spoke["warnings"]
                .as_array()
                .unwrap()
                .iter()
                .filter_map(Value::as_str);
            // This server has no HyperShift operator.
            let warnings: Vec<_> = warnings
                .filter(|warning| !warning.to_lowercase().contains("lease"))
                .collect();
            let error = &spoke["error"];
            let is_listed = spoke["hostedClusters"]["healthy"] == 1;
            let is_right = match expected {
                Expected::Works => is_listed && warnings.is_empty(),
                Expected::Warns(said) => {
                    is_listed && matches!(warnings[..], [only] if only.contains(said))
                }
                Expected::Fails(stage, said) | Expected::FailsOnlyHere(stage, said) => {
                    error["stage"] == stage && error["message"].to_string().contains(said)
                }
            };
            if !is_right {
                wrong.push(format!(
                    "{name}: expected {expected:?}, got {error} and {warnings:?}"
                ));
            }

            let mut kubectl = tool("kubectl");
            kubectl
                .env_clear()
                .env("PATH", "/usr/bin:/bin")
                .env("KUBECACHEDIR", self.files.join(".cache"));
            kubectl.args([
                "--kubeconfig",
                &self.files.join(name),
                "get",
                "hostedclusters",
                "--all-namespaces",
            ]);
            let finished = finish(&mut kubectl, "");
            if finished.stdout.contains("oak")
                != matches!(expected, Expected::Works | Expected::FailsOnlyHere(..))
            {
                wrong.push(format!(
                    "{name}: expected {expected:?}, but kubectl gave {finished:?}"
                ));
            }
        }
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }
}
