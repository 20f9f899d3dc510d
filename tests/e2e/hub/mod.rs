//! Spokes that are found on a hub. fleetwatch runs there with the flags and the RBAC that the chart renders.

mod discovery;
mod ocm;
mod skipping;
mod works;

use std::fs;

use serde_json::{Value, json};

use crate::support::{
    ApiServer, Daemon, Finished, Metrics, Scratch, eventually, finish, fleetwatch, kubeconfig, tool,
};

const NAMESPACE: &str = "inventory";

/// The chart, installed for one source as far as a server with no nodes allows.
struct Release {
    source: &'static str,
    files: Scratch,
    flags: Vec<String>,
}

impl Release {
    /// `hub` is the server's URL, or a relay's. Every ClusterProfile provider `test` runs [`Self::plugin`].
    fn install(server: &ApiServer, hub: &str, source: &'static str) -> Self {
        let files = Scratch::new();
        let provider = json!({"name": "test", "execConfig": {"command": "cat", "args": [files.join("credential")]}});
        let discovery = json!({"sources": [source], "namespace": NAMESPACE, "clusterProfileProviders": [provider]});
        let values = files.write("values.json", json!({"discovery": discovery}).to_string());
        let chart = concat!(env!("CARGO_MANIFEST_DIR"), "/charts/fleetwatch");
        let mut helm = tool("helm");
        let rendered = finish(
            helm.args(["template", source, chart, "-n", "default", "-f", &values]),
            "",
        )
        .success();
        let objects: Vec<Value> = serde_saphyr::from_multiple(&rendered).unwrap();
        let find = |kind: &str| {
            objects
                .iter()
                .find(|object| object["kind"] == kind)
                .unwrap()
        };

        server.apply(
            &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}}),
        );
        for object in objects
            .iter()
            .filter(|object| object["apiVersion"] == "rbac.authorization.k8s.io/v1")
        {
            server.apply(object);
        }
        let mut account = find("ServiceAccount").clone();
        account["metadata"]["namespace"] = json!("default");
        server.apply(&account);
        files.write("account", account["metadata"]["name"].as_str().unwrap());
        files.write(
            "providers.json",
            find("ConfigMap")["data"]["providers.json"]
                .as_str()
                .unwrap(),
        );

        let args = find("StatefulSet")["spec"]["template"]["spec"]["containers"][0]["args"]
            .as_array()
            .unwrap();
        let ours =
            |arg: &&str| arg.starts_with("--discover") || arg.starts_with("--clusterprofile");
        let local = |arg: &str| arg.replace("/etc/fleetwatch/config/", &files.join(""));
        let mut flags: Vec<_> = args
            .iter()
            .filter_map(Value::as_str)
            .filter(ours)
            .map(local)
            .collect();
        flags.push(format!("--hub-kubeconfig={}", files.join("hub")));
        let release = Self {
            source,
            files,
            flags,
        };
        release.sign_in(server, hub);
        eventually("the grants take effect", || {
            release.command("shards", &[]).code == Some(0)
        });
        release
    }

    /// Writes the hub's kubeconfig, with a new token of the chart's service account.
    fn sign_in(&self, server: &ApiServer, hub: &str) {
        let account = fs::read_to_string(self.files.join("account")).unwrap();
        let path = format!("/api/v1/namespaces/default/serviceaccounts/{account}/token");
        let token = server
            .send("POST", &path, "application/json", r#"{"spec": {}}"#)
            .ok()
            .json();
        self.sign_in_with(server, hub, token["status"]["token"].as_str().unwrap());
    }

    fn sign_in_with(&self, server: &ApiServer, hub: &str, token: &str) {
        self.files.write(
            "hub",
            kubeconfig(&[(
                "hub",
                server.authority.cluster(hub),
                json!({"token": token}),
            )]),
        );
    }

    /// Drops the chart's `discovery.namespace`, for ClusterProfiles.
    fn watch_all_namespaces(&mut self, server: &ApiServer) {
        self.flags
            .retain(|flag| !flag.starts_with("--discover-namespace"));
        let account = fs::read_to_string(self.files.join("account")).unwrap();
        let api = "rbac.authorization.k8s.io/v1";
        let metadata = json!({"name": "all-profiles"});
        let rule = json!({"apiGroups": ["multicluster.x-k8s.io"], "resources": ["clusterprofiles"], "verbs": ["list", "watch"]});
        server.apply(&json!({"apiVersion": api, "kind": "ClusterRole", "metadata": metadata, "rules": [rule]}));
        server.apply(&json!({
            "apiVersion": api, "kind": "ClusterRoleBinding", "metadata": metadata,
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": metadata["name"]},
            "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": account}],
        }));
        eventually("the grants take effect", || {
            self.command("shards", &[]).code == Some(0)
        });
    }

    /// Sets the token that the provider's plugin prints.
    fn plugin(&self, token: &str) {
        self.files.write(
            "credential",
            json!({"kind": "ExecCredential", "status": {"token": token}}).to_string(),
        );
    }

    fn run(&self, flags: &[&str]) -> Daemon {
        Daemon::spawn(fleetwatch(&["run"]).args(&self.flags).args(flags)).ready()
    }

    /// With this `--stale-after`, `check` holds its watches for one second, not three.
    fn command(&self, name: &str, flags: &[&str]) -> Finished {
        finish(
            fleetwatch(&[name, "-o", "json", "--stale-after=19s"])
                .args(&self.flags)
                .args(flags),
            "",
        )
    }

    /// Which of two shards holds the only spoke, as `fleetwatch shards` says, and which does not.
    fn holder_and_other(&self) -> [&'static str; 2] {
        let plan = self.command("shards", &["--totals=2"]).json();
        assert_eq!(plan["items"].as_array().unwrap().len(), 1, "{plan}");
        if plan["items"][0]["shard"] == 0 {
            ["--index=0", "--index=1"]
        } else {
            ["--index=1", "--index=0"]
        }
    }

    /// `fleetwatch check` passes, and the grants reach no further than this source needs.
    fn check(&self) {
        let checked = self.command("check", &[]);
        assert_eq!(checked.json()["items"][0]["source"], self.source);
        checked.success();
        let hub = self.flags.last().unwrap();
        let beyond = if self.source == "ocm" {
            "--discover=capi"
        } else {
            "--discover=ocm"
        };
        for source in [beyond, "--discover=argocd"] {
            let refused = finish(&mut fleetwatch(&["check", hub, source]), "");
            assert!(
                refused.code == Some(1) && refused.stderr.contains("HTTP 403"),
                "{refused:?}"
            );
        }
    }
}

fn knows(daemon: &Daemon, spoke: &str) -> bool {
    daemon
        .metrics()
        .value("spoke_known", &[("spoke", spoke)])
        .is_some()
}

/// The sum of the API server's own series that have this name and these labels.
fn server_metric(server: &ApiServer, name: &str, labels: &[(&str, &str)]) -> f64 {
    let text = server.get("/metrics").ok().text();
    let lines: Vec<_> = text.lines().filter(|line| line.starts_with(name)).collect();
    Metrics::parse(&lines.join("\n")).sum(name, labels)
}

/// A server that is a hub for OCM, and takes feedback as large as Maestro's.
fn ocm_hub() -> ApiServer {
    let server = ApiServer::start();
    server.install_crd("managedclusters");
    server.install_crd("manifestworks");
    let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/manifestworks.work.open-cluster-management.io";
    let cap = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/resourceStatus/properties/manifests\
        /items/properties/statusFeedback/properties/values/items/properties/fieldValue/properties/jsonRaw/maxLength";
    if server.get(path).json().pointer(cap).is_some() {
        let patch = json!([{"op": "remove", "path": cap}]).to_string();
        server
            .send("PATCH", path, "application/json-patch+json", &patch)
            .ok();
    }
    server
}
