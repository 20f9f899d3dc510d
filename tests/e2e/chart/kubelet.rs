//! Runs a pod's container as a process, with the pod's arguments, environment, volumes and account.
//!
//! What only a node could give is replaced: mount paths move under a scratch directory, addresses
//! become loopback, and the service account comes as a kubeconfig.

use std::{collections::BTreeMap, fs};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::list;
use crate::support::{ApiServer, Daemon, Scratch, finish, fleetwatch, free_ports, kubeconfig};

pub struct Kubelet<'a> {
    hub: &'a ApiServer,
    /// A port with `{index}` for its last digit.
    ports: String,
    files: Scratch,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// The container's variables. A `$(NAME)` in a value is replaced if NAME comes earlier.
pub fn variables(pod: &Value) -> BTreeMap<String, String> {
    let mut variables = BTreeMap::<String, String>::new();
    for variable in list(&pod["spec"]["containers"][0]["env"]) {
        let value = match variable["valueFrom"]["fieldRef"]["fieldPath"].as_str() {
            Some(path) => {
                text(path.split('.').fold(pod, |object, field| &object[field])).to_owned()
            }
            None => variables.iter().fold(
                text(&variable["value"]).to_owned(),
                |written, (name, value)| written.replace(&format!("$({name})"), value),
            ),
        };
        variables.insert(text(&variable["name"]).to_owned(), value);
    }
    variables
}

/// The container's `--index`, or else the pod's ordinal.
pub fn index(pod: &Value) -> &str {
    let given = list(&pod["spec"]["containers"][0]["args"])
        .iter()
        .find_map(|arg| text(arg).strip_prefix("--index="));
    given.unwrap_or_else(|| text(&pod["metadata"]["name"]).rsplit_once('-').unwrap().1)
}

impl<'a> Kubelet<'a> {
    pub fn new(hub: &'a ApiServer) -> Self {
        Self {
            hub,
            ports: free_ports(),
            files: Scratch::new(),
        }
    }

    pub fn run(&self, pod: &Value) -> Daemon {
        self.mount(pod);
        let mut command = fleetwatch(&[]);
        for arg in list(&pod["spec"]["containers"][0]["args"]).iter().map(text) {
            let localized = |(flag, value)| format!("{flag}={}", self.localize(pod, flag, value));
            command.arg(
                arg.split_once('=')
                    .map_or_else(|| arg.to_owned(), localized),
            );
        }
        for (name, value) in variables(pod) {
            command.env(&name, self.localize(pod, &name, &value));
        }
        let account = (
            "local",
            self.hub.cluster(),
            json!({"token": self.token(pod, &[])}),
        );
        let account = self.files.write(
            &format!("{}/account", text(&pod["metadata"]["name"])),
            kubeconfig(&[account]),
        );
        Daemon::spawn(
            command
                .env("KUBECONFIG", &account)
                .env("FLEETWATCH_HUB_KUBECONFIG", &account),
        )
    }

    /// Fills the pod's volumes, or brings those of a running pod up to date.
    pub fn mount(&self, pod: &Value) {
        for mount in list(&pod["spec"]["containers"][0]["volumeMounts"]) {
            assert_eq!(mount.get("subPath"), None);
            let volume = list(&pod["spec"]["volumes"])
                .iter()
                .find(|volume| volume["name"] == mount["name"])
                .unwrap();
            let directory = format!(
                "{}{}",
                text(&pod["metadata"]["name"]),
                text(&mount["mountPath"])
            );
            fs::create_dir_all(self.files.join(&directory)).unwrap();
            let contents = self.contents(pod, volume);
            for (file, content) in &contents {
                self.files.write(&format!("{directory}/{file}"), content);
            }
            for entry in fs::read_dir(self.files.join(&directory))
                .unwrap()
                .map(Result::unwrap)
            {
                if mount["readOnly"] == true
                    && !contents.iter().any(|(file, _)| entry.file_name() == **file)
                {
                    fs::remove_file(entry.path()).unwrap();
                }
            }
        }
    }

    /// The value of a flag or a variable, for this machine.
    fn localize(&self, pod: &Value, setting: &str, value: &str) -> String {
        match setting {
            "--listen" => format!("127.0.0.1:{}", self.ports.replace("{index}", index(pod))),
            "--peer-url" | "FLEETWATCH_PEER_URL" => {
                let (scheme, _) = value.split_once("://").unwrap();
                format!("{scheme}://127.0.0.1:{}", self.ports)
            }
            _ if value.starts_with('/') => {
                let mut mounts = list(&pod["spec"]["containers"][0]["volumeMounts"]).iter();
                assert!(
                    mounts.any(|mount| value.starts_with(text(&mount["mountPath"]))),
                    "{value} is not mounted"
                );
                format!("{}{value}", self.files.join(text(&pod["metadata"]["name"])))
            }
            _ => value.to_owned(),
        }
    }

    fn contents(&self, pod: &Value, volume: &Value) -> Vec<(String, Vec<u8>)> {
        let data = |resource: &str, name: &str, decode: fn(&str) -> Vec<u8>| {
            let namespace = text(&pod["metadata"]["namespace"]);
            let object = self
                .hub
                .get(&format!("/api/v1/namespaces/{namespace}/{resource}/{name}"));
            let object = object.ok().json();
            let entries = object["data"].as_object().unwrap().iter();
            entries
                .map(|(key, value)| (key.clone(), decode(text(value))))
                .collect()
        };
        if let Some(name) = volume["secret"]["secretName"].as_str() {
            data("secrets", name, |value| {
                BASE64_STANDARD.decode(value).unwrap()
            })
        } else if let Some(name) = volume["configMap"]["name"].as_str() {
            data("configmaps", name, |value| value.into())
        } else if let Some(source) = volume.pointer("/projected/sources/0/serviceAccountToken") {
            let token = self.token(pod, &["--audience", text(&source["audience"])]);
            vec![(text(&source["path"]).to_owned(), token.into())]
        } else {
            Vec::new()
        }
    }

    fn token(&self, pod: &Value, flags: &[&str]) -> String {
        let account = text(&pod["spec"]["serviceAccountName"]);
        let mut create = self.hub.kubectl(&[
            "-n",
            text(&pod["metadata"]["namespace"]),
            "create",
            "token",
            account,
        ]);
        finish(create.args(flags), "").success().trim().to_owned()
    }
}
