//! The OLM bundle that `scripts/bundle` writes.

mod contents;
mod fleet;
mod installer;

use std::{env, fs, path::Path, process::Command};

use serde_json::Value;

use super::{
    list,
    render::{objects, only},
};
use crate::support::{Finished, Scratch, finish, tool};

const IMAGE: &str = "registry.example.com:5000/team/fleetwatch:1.0";

/// Runs the script with the Helm that the other tests use.
fn script(args: &[&str]) -> Finished {
    let helm = Path::new(tool("helm").get_program())
        .parent()
        .unwrap()
        .to_owned();
    let path = env::join_paths(
        [helm]
            .into_iter()
            .chain(env::split_paths(&env::var_os("PATH").unwrap())),
    )
    .unwrap();
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/bundle"));
    finish(
        script
            .args(args)
            .env("PATH", path)
            .env("KUBECONFIG", "/nonexistent"),
        "",
    )
}

struct Bundle {
    directory: Scratch,
}

impl Bundle {
    fn new(image: &str) -> Self {
        let directory = Scratch::new();
        script(&[image, &directory.join("")]).success();
        Self { directory }
    }

    fn with_values(values: &Value) -> Self {
        let directory = Scratch::new();
        let files = Scratch::new();
        script(&[
            IMAGE,
            &directory.join(""),
            &files.write("values.yaml", values.to_string()),
        ])
        .success();
        Self { directory }
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.directory.join(name)).unwrap()
    }

    /// The one object of each file.
    fn objects(&self) -> Vec<Value> {
        let files = fs::read_dir(self.directory.join("manifests")).unwrap();
        let text = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
        text.map(|text| <[Value; 1]>::try_from(objects(&text)).unwrap())
            .map(|[object]| object)
            .collect()
    }

    fn csv(&self) -> Value {
        only("ClusterServiceVersion", &self.objects())
    }
}
