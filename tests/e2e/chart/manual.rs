//! Runs the commands of the docs as a user would type them.

use std::{collections::BTreeSet, env, os::unix::fs::symlink, path::Path, process::Command};

use serde_json::json;

use crate::support::{ApiServer, Scratch, finish, kubeconfig, tool};

/// The code blocks in this language, from a heading such as `## Install` to the next of its level.
pub fn blocks<'a>(page: &'a str, heading: &str, language: &str) -> Vec<&'a str> {
    let (_, rest) = page
        .split_once(&format!("{heading}\n"))
        .unwrap_or_else(|| panic!("there is no {heading}"));
    let section = rest.split("\n## ").next().unwrap();
    let blocks = section.split("```").skip(1).step_by(2);
    blocks
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

/// A shell in a directory that has the chart. The contexts `hub` and `east-admin` are both the one server.
pub struct Shell {
    pub directory: Scratch,
}

impl Shell {
    pub fn new(server: &ApiServer) -> Self {
        let directory = Scratch::new();
        symlink(
            concat!(env!("CARGO_MANIFEST_DIR"), "/charts"),
            directory.join("charts"),
        )
        .unwrap();
        let context = |name| (name, server.cluster(), json!({"token": "admin-token"}));
        directory.write(
            ".kube/config",
            kubeconfig(&["hub", "east-admin"].map(context)),
        );
        Self { directory }
    }

    /// The output of commands that must all succeed.
    #[track_caller]
    pub fn run(&self, commands: &str) -> String {
        let kubectl = tool("kubectl");
        let helm = tool("helm");
        let path = env::var_os("PATH").unwrap();
        let programs = [
            env!("CARGO_BIN_EXE_fleetwatch").as_ref(),
            kubectl.get_program(),
            helm.get_program(),
        ];
        let first = programs.map(|program| Path::new(program).parent().unwrap().to_owned());
        let mut bash = Command::new("bash");
        bash.args(["-euo", "pipefail", "-c", commands])
            .current_dir(self.directory.path())
            .env_clear();
        bash.env(
            "PATH",
            env::join_paths(first.into_iter().chain(env::split_paths(&path))).unwrap(),
        );
        finish(bash.env("HOME", self.directory.path()), "").success()
    }

    /// The kind, namespace and name of each object that `kubectl get` lists with these arguments.
    pub fn objects(&self, arguments: &str) -> BTreeSet<String> {
        let template =
            r#"{range .items[*]}{.kind} {.metadata.namespace}/{.metadata.name}{"\n"}{end}"#;
        self.run(&format!(
            "kubectl get {arguments} -A -o jsonpath='{template}'"
        ))
        .lines()
        .map(str::to_owned)
        .collect()
    }
}
