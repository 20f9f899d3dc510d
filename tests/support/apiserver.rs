//! A real kube-apiserver and its etcd, on loopback, with RBAC on.

use std::{fs, process::Command};

use serde_json::{Value, json};

use super::{
    Authority, Http, Identity, Process, Reply, Scratch, crds, eventually, finish, free_port, tool,
};

/// Static tokens and their users. `admin` may do anything, `watcher` may list and watch
/// HostedClusters and NodePools, and the others may do nothing until they are granted it.
const TOKENS: &str = "\
admin-token,admin,1,system:masters
watcher-token,watcher,2
second-watcher-token,watcher,2
alice-token,alice,3
bob-token,bob,4
";

/// A kubeconfig with a context for each name, cluster and user.
pub fn kubeconfig(contexts: &[(&str, Value, Value)]) -> String {
    let mut config = json!({"apiVersion": "v1", "kind": "Config"});
    let context = |name| json!({"cluster": name, "user": name});
    config["clusters"] = contexts
        .iter()
        .map(|c| json!({"name": c.0, "cluster": c.1}))
        .collect();
    config["users"] = contexts
        .iter()
        .map(|c| json!({"name": c.0, "user": c.2}))
        .collect();
    config["contexts"] = contexts
        .iter()
        .map(|c| json!({"name": c.0, "context": context(c.0)}))
        .collect();
    config["current-context"] = json!(contexts[0].0);
    config.to_string()
}

pub struct ApiServer {
    server: Option<Process>,
    etcd: Option<Process>,
    pub port: u16,
    etcd_ports: [u16; 2],
    flags: Vec<String>,
    /// Signs the serving certificate, and client certificates that the server accepts.
    pub authority: Authority,
    /// Sends the admin's token.
    pub http: Http,
    files: Scratch,
}

impl ApiServer {
    /// A server with the HostedCluster and NodePool CRDs.
    pub fn start() -> Self {
        Self::with_flags(|_| Vec::new())
    }

    /// The same, with more flags for kube-apiserver.
    pub fn with_flags(flags: impl FnOnce(&Authority) -> Vec<String>) -> Self {
        let server = Self::launch(flags);
        server.install_crd("hostedclusters");
        server.install_crd("nodepools");
        server
    }

    pub fn without_crds() -> Self {
        Self::launch(|_| Vec::new())
    }

    fn launch(flags: impl FnOnce(&Authority) -> Vec<String>) -> Self {
        let authority = Authority::new();
        let files = Scratch::new();
        let signer = rcgen::KeyPair::generate().unwrap();
        files.write("accounts.key", signer.serialize_pem());
        files.write("accounts.pub", signer.public_key_pem());
        files.write("ca.crt", authority.pem());
        files.write("tokens.csv", TOKENS);
        let mut server = Self {
            server: None,
            etcd: None,
            port: free_port(),
            etcd_ports: [free_port(), free_port()],
            flags: flags(&authority),
            http: Http::trusting(&authority.pem()).bearer("admin-token"),
            authority,
            files,
        };
        server.set_certificate(&server.authority.issue("kube-apiserver"));
        let admin = ("admin", server.cluster(), json!({"token": "admin-token"}));
        server.files.write("admin", kubeconfig(&[admin]));
        server.restart();
        server.grant("watcher", &["list", "watch"]);
        server
    }

    /// Kills the API server, and leaves etcd running.
    pub fn stop(&mut self) {
        self.server = None;
    }

    /// Starts it again on the same port and data, and waits until it is ready.
    pub fn restart(&mut self) {
        self.stop();
        if self.etcd.is_none() {
            self.etcd = Some(Process::spawn(&mut self.etcd_command()));
        }
        let mut server = Process::spawn(&mut self.server_command());
        let url = self.url() + "/readyz";
        server.wait_for("it is ready", |_| self.http.is_ok(&url).then_some(()));
        self.server = Some(server);
    }

    /// Copies etcd's data, for [`Self::restore`].
    pub fn backup(&self) {
        let etcd = self.etcd.as_ref().unwrap();
        etcd.signal("STOP");
        let mut copy = Command::new("cp");
        finish(
            copy.args(["-Rp", "etcd", "backup"])
                .current_dir(self.files.path()),
            "",
        )
        .success();
        etcd.signal("CONT");
    }

    /// Restarts from the backup, so that resource versions go backwards.
    pub fn restore(&mut self) {
        self.server = None;
        self.etcd = None;
        fs::remove_dir_all(self.files.join("etcd")).unwrap();
        fs::rename(self.files.join("backup"), self.files.join("etcd")).unwrap();
        self.restart();
    }

    /// Replaces the serving certificate, which the server reloads by itself.
    pub fn set_certificate(&self, identity: &Identity) {
        self.files.write(
            "serving.pem",
            format!("{}{}", identity.certificate, identity.key),
        );
    }

    fn etcd_command(&self) -> Command {
        let [client, peer] = self
            .etcd_ports
            .map(|port| format!("http://127.0.0.1:{port}"));
        let mut command = tool("etcd");
        command.current_dir(self.files.path()).args([
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            &format!("--listen-client-urls={client}"),
            &format!("--advertise-client-urls={client}"),
            &format!("--listen-peer-urls={peer}"),
        ]);
        command
    }

    fn server_command(&self) -> Command {
        let mut command = tool("kube-apiserver");
        command.current_dir(self.files.path()).args([
            &format!("--etcd-servers=http://127.0.0.1:{}", self.etcd_ports[0]),
            &format!("--secure-port={}", self.port),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--tls-cert-file=serving.pem",
            "--tls-private-key-file=serving.pem",
            "--client-ca-file=ca.crt",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=accounts.pub",
            "--service-account-signing-key-file=accounts.key",
            // No controller runs to make the default service accounts that this would ask for.
            "--disable-admission-plugins=ServiceAccount",
        ]);
        command.args(&self.flags);
        command
    }

    /// A kube-controller-manager that runs just these controllers, as `admin`.
    pub fn controllers(&self, names: &str) -> Process {
        Process::spawn(
            tool("kube-controller-manager")
                .current_dir(self.files.path())
                .args([
                    &format!("--controllers={names}"),
                    "--kubeconfig=admin",
                    "--service-account-private-key-file=accounts.key",
                    "--leader-elect=false",
                    "--secure-port=0",
                ]),
        )
    }

    /// A kube-scheduler, as `admin`.
    pub fn scheduler(&self) -> Process {
        let flags = [
            "--kubeconfig=admin",
            "--leader-elect=false",
            "--secure-port=0",
        ];
        Process::spawn(
            tool("kube-scheduler")
                .current_dir(self.files.path())
                .args(flags),
        )
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    /// The `cluster` of a kubeconfig for this server.
    pub fn cluster(&self) -> Value {
        self.authority.cluster(&self.url())
    }

    /// A kubeconfig in which each of these names is a context for `watcher` on this server.
    pub fn kubeconfig(&self, names: &[&str]) -> String {
        let context = |&name| (name, self.cluster(), json!({"token": "watcher-token"}));
        kubeconfig(&names.iter().map(context).collect::<Vec<_>>())
    }

    /// The path of a kubeconfig for `admin`.
    pub fn admin_kubeconfig(&self) -> String {
        self.files.join("admin")
    }

    /// `kubectl` as `admin`.
    pub fn kubectl(&self, args: &[&str]) -> Command {
        let mut command = tool("kubectl");
        command
            .args(args)
            .env("KUBECONFIG", self.admin_kubeconfig());
        command.env("KUBECACHEDIR", self.files.join("cache"));
        command
    }

    /// Any request as `admin`.
    #[track_caller]
    pub fn send(&self, method: &str, path: &str, content_type: &str, body: &str) -> Reply {
        let http = self.http.header("content-type", content_type);
        http.send(method, &(self.url() + path), body).unwrap()
    }

    pub fn get(&self, path: &str) -> Reply {
        self.http.get(&(self.url() + path))
    }

    /// Creates or updates an object and its namespace, and then its status if it has one.
    #[track_caller]
    pub fn apply(&self, object: &Value) -> Value {
        if let Some(name) = object["metadata"]["namespace"].as_str() {
            self.apply(
                &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
            );
        }
        let mut intent = object.clone();
        let metadata = intent["metadata"].as_object_mut().unwrap();
        for assigned in [
            "creationTimestamp",
            "managedFields",
            "resourceVersion",
            "uid",
        ] {
            metadata.remove(assigned);
        }
        let status = intent.as_object_mut().unwrap().remove("status");
        let path = path_of(object) + "?fieldManager=test&force=true";
        let reply = self.send(
            "PATCH",
            &path,
            "application/apply-patch+yaml",
            &intent.to_string(),
        );
        let stored = reply.ok().json();
        status.map_or(stored, |_| self.set_status(object))
    }

    /// Replaces the status of an object that exists, in one write.
    #[track_caller]
    pub fn set_status(&self, object: &Value) -> Value {
        let patch = json!([{"op": "add", "path": "/status", "value": object["status"]}]);
        let path = path_of(object) + "/status";
        let reply = self.send(
            "PATCH",
            &path,
            "application/json-patch+json",
            &patch.to_string(),
        );
        reply.ok().json()
    }

    #[track_caller]
    pub fn delete(&self, object: &Value) {
        self.send("DELETE", &path_of(object), "application/json", "")
            .ok();
    }

    /// Lets a user do just these things to HostedClusters and NodePools.
    pub fn grant(&self, user: &str, verbs: &[&str]) {
        let api = "rbac.authorization.k8s.io/v1";
        let metadata = json!({"name": format!("test-{user}")});
        self.apply(&json!({
            "apiVersion": api, "kind": "ClusterRole", "metadata": metadata,
            "rules": [{"apiGroups": ["hypershift.openshift.io"], "resources": ["hostedclusters", "nodepools"], "verbs": verbs}],
        }));
        self.apply(&json!({
            "apiVersion": api, "kind": "ClusterRoleBinding", "metadata": metadata,
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": metadata["name"]},
            "subjects": [{"kind": "User", "name": user}],
        }));
    }

    /// Installs a CRD by its plural, such as `manifestworks`, and waits until it is served.
    pub fn install_crd(&self, plural: &str) {
        let crd = crds::find(plural);
        self.send("POST", crds::PATH, "application/yaml", &crd.definition())
            .ok();
        eventually("the CRD is served", || {
            self.get(&crd.collection()).status == 200
        });
    }

    pub fn delete_crd(&self, plural: &str) {
        let path = format!("{}/{}", crds::PATH, crds::find(plural).name());
        self.send("DELETE", &path, "application/json", "").ok();
        eventually("the CRD is gone", || self.get(&path).status == 404);
    }
}

fn path_of(object: &Value) -> String {
    let [api_version, kind, name] = [
        &object["apiVersion"],
        &object["kind"],
        &object["metadata"]["name"],
    ]
    .map(|v| v.as_str().unwrap());
    let root = if api_version == "v1" { "api" } else { "apis" };
    let namespace = object["metadata"]["namespace"].as_str();
    let scope = namespace
        .map(|name| format!("/namespaces/{name}"))
        .unwrap_or_default();
    let plural = match kind.to_lowercase() {
        kind if kind.ends_with('s') => kind + "es",
        kind if kind.ends_with('y') => format!("{}ies", kind.trim_end_matches('y')),
        kind => kind + "s",
    };
    format!("/{root}/{api_version}{scope}/{plural}/{name}")
}
