//! Runs a pod from the released image under runc, set up as a kubelet and its runtime would.
//!
//! The pod shares the test's network, and gets no resource limits.

use std::{
    collections::BTreeMap, fs, os::unix::fs::PermissionsExt, path::PathBuf, process::Command,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{IMAGE, VERSION, dns, items, native, text};
use crate::support::{ApiServer, Daemon, Finished, Scratch, finish, tool};

/// The image knows no such user. OpenShift's UIDs are larger, but a user namespace has only 65,536.
pub const UID: u32 = 54321;

pub struct Node<'a> {
    hub: &'a ApiServer,
    /// The image's configuration.
    pub image: Value,
    pub root: PathBuf,
    files: Scratch,
}

pub struct Container<'a> {
    node: &'a Node<'a>,
    name: String,
    pub daemon: Daemon,
}

impl<'a> Node<'a> {
    pub fn new(hub: &'a ApiServer) -> Self {
        let files = Scratch::new();
        let buildah = |args: &[&str]| {
            let mut buildah = tool("buildah");
            buildah.args([
                "--storage-driver=vfs",
                "--root",
                &files.join("images"),
                "--runroot",
                &files.join("run"),
            ]);
            finish(buildah.args(args), "").success().trim().to_owned()
        };
        buildah(&[
            "from",
            "--quiet",
            "--name=unpacked",
            &format!("oci-archive:{}", native("oci.tar")),
        ]);
        let mut image: Value = serde_json::from_str(&buildah(&[
            "inspect",
            "--type=image",
            &format!("{}:{VERSION}", *IMAGE),
        ]))
        .unwrap();
        Self {
            hub,
            image: image["OCIv1"].take(),
            root: buildah(&["mount", "unpacked"]).into(),
            files,
        }
    }

    pub fn run(&'a self, pod: &Value) -> Container<'a> {
        let name = text(&pod["metadata"]["name"]);
        let container = &pod["spec"]["containers"][0];
        assert_eq!(container["image"], format!("{}:{VERSION}", *IMAGE));
        let security = &container["securityContext"];
        assert_eq!(security["capabilities"], json!({"drop": ["ALL"]}));
        assert_eq!(
            pod["spec"]["securityContext"]["seccompProfile"]["type"],
            "RuntimeDefault"
        );

        let variables = self.environment(pod);
        let expand = |arg: &Value| {
            let replace = |arg: String, (name, value): (&String, &String)| {
                arg.replace(&format!("$({name})"), value)
            };
            variables.iter().fold(text(arg).to_owned(), replace)
        };
        let args = items(&self.image["config"]["Entrypoint"])
            .chain(items(&container["args"]))
            .map(expand);
        let config = json!({
            "ociVersion": "1.0.2",
            "hostname": name,
            "root": {"path": self.root, "readonly": security["readOnlyRootFilesystem"]},
            "process": {
                "args": args.into_iter().collect::<Vec<_>>(),
                "env": variables.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>(),
                "cwd": "/",
                "user": {"uid": UID, "gid": 0},
                "capabilities": {},
                "noNewPrivileges": security["allowPrivilegeEscalation"] == false,
            },
            "mounts": self.mounts(pod),
            "linux": {
                "namespaces": [{"type": "pid"}, {"type": "ipc"}, {"type": "uts"}, {"type": "mount"}],
                "seccomp": default_seccomp_profile(),
            },
        });
        self.files
            .write(&format!("{name}/config.json"), config.to_string());
        // Or `Daemon` would add a flag of its own. The container sees nothing of runc's environment.
        let mut runc = self.runc(&["run", "--bundle", &self.files.join(name), name]);
        Container {
            node: self,
            name: name.into(),
            daemon: Daemon::spawn(runc.env("FLEETWATCH_LISTEN", "")),
        }
    }

    /// Where the node keeps what a pod sees at this path.
    pub fn volume(&self, pod: &Value, path: &str) -> String {
        self.files
            .join(&format!("{}{path}", text(&pod["metadata"]["name"])))
    }

    fn runc(&self, args: &[&str]) -> Command {
        let mut runc = tool("runc");
        runc.args(["--root", &self.files.join("containers")])
            .args(args);
        runc
    }

    fn environment(&self, pod: &Value) -> BTreeMap<String, String> {
        let port = self.hub.port.to_string();
        let of_image =
            items(&self.image["config"]["Env"]).map(|entry| text(entry).split_once('=').unwrap());
        let of_node = [
            ("KUBERNETES_SERVICE_HOST", "127.0.0.1"),
            ("KUBERNETES_SERVICE_PORT", &port),
        ];
        let of_pod = items(&pod["spec"]["containers"][0]["env"]).map(|variable| {
            let field = variable["valueFrom"]["fieldRef"]["fieldPath"].as_str();
            let value = field.map_or(&variable["value"], |path| {
                path.split('.').fold(pod, |value, key| &value[key])
            });
            (text(&variable["name"]), text(value))
        });
        of_image
            .chain(of_node)
            .chain(of_pod)
            .map(|(name, value)| (name.into(), value.into()))
            .collect()
    }

    fn mounts(&self, pod: &Value) -> Vec<Value> {
        let namespace = text(&pod["metadata"]["namespace"]);
        let write = |path: &str, content: &[u8]| self.files.write(&self.volume(pod, path), content);
        let bind = |path: &str, read_only: bool| {
            let options = ["rbind", if read_only { "ro" } else { "rw" }];
            json!({"destination": path, "type": "bind", "source": self.volume(pod, path), "options": options})
        };

        let aliases = items(&pod["spec"]["hostAliases"])
            .map(|alias| format!("{} {}\n", text(&alias["ip"]), text(&alias["hostnames"][0])));
        write(
            "/etc/hosts",
            format!(
                "127.0.0.1 localhost\n{}",
                aliases.into_iter().collect::<String>()
            )
            .as_bytes(),
        );
        let search = format!("{namespace}.svc.cluster.local svc.cluster.local cluster.local");
        write(
            "/etc/resolv.conf",
            format!(
                "search {search}\nnameserver {}\noptions ndots:5\n",
                dns::ADDRESS
            )
            .as_bytes(),
        );
        let account = "/var/run/secrets/kubernetes.io/serviceaccount";
        let create_token = [
            "-n",
            namespace,
            "create",
            "token",
            text(&pod["spec"]["serviceAccountName"]),
        ];
        write(
            &format!("{account}/token"),
            finish(&mut self.hub.kubectl(&create_token), "")
                .success()
                .as_bytes(),
        );
        write(
            &format!("{account}/ca.crt"),
            self.hub.authority.pem().as_bytes(),
        );
        write(&format!("{account}/namespace"), namespace.as_bytes());

        let mut mounts = vec![
            json!({"destination": "/proc", "type": "proc", "source": "proc"}),
            json!({"destination": "/dev", "type": "tmpfs", "source": "tmpfs", "options": ["nosuid", "mode=755"]}),
        ];
        mounts.extend(["/etc/hosts", "/etc/resolv.conf", account].map(|path| bind(path, true)));
        for mount in items(&pod["spec"]["containers"][0]["volumeMounts"]) {
            let path = text(&mount["mountPath"]);
            let volume = items(&pod["spec"]["volumes"])
                .find(|volume| volume["name"] == mount["name"])
                .unwrap();
            let directory = self.volume(pod, path);
            fs::create_dir_all(&directory).unwrap();
            if let Some(name) = volume["secret"]["secretName"].as_str() {
                let secret = self
                    .hub
                    .get(&format!("/api/v1/namespaces/{namespace}/secrets/{name}"))
                    .ok()
                    .json();
                for (key, value) in secret["data"].as_object().unwrap() {
                    let file = write(
                        &format!("{path}/{key}"),
                        &BASE64_STANDARD.decode(text(value)).unwrap(),
                    );
                    set_mode(
                        &file,
                        volume["secret"]["defaultMode"].as_u64().unwrap() as u32,
                    );
                }
            } else {
                assert!(volume["emptyDir"].is_object(), "{volume}");
                set_mode(&directory, 0o777);
            }
            mounts.push(bind(path, mount["readOnly"] == true));
        }
        mounts
    }
}

fn set_mode(path: &str, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

/// What CRI-O and Podman allow a process that has no capabilities. The file comes with buildah.
fn default_seccomp_profile() -> Value {
    let profile: Value =
        serde_json::from_slice(&fs::read("/usr/share/containers/seccomp.json").unwrap()).unwrap();
    let applies = |rule: &&Value| {
        let architectures = &rule["includes"]["arches"];
        rule["includes"]["caps"].is_null()
            && (architectures.is_null()
                || items(architectures).any(|architecture| architecture == super::ARCHITECTURE))
    };
    json!({
        "defaultAction": profile["defaultAction"],
        "defaultErrnoRet": profile["defaultErrnoRet"],
        "syscalls": items(&profile["syscalls"]).filter(applies).collect::<Vec<_>>(),
    })
}

impl Container<'_> {
    /// As `kubectl exec`.
    pub fn exec(&self, command: &[&str]) -> Finished {
        finish(self.node.runc(&["exec", &self.name]).args(command), "")
    }

    /// A file of `/proc` about its first process.
    pub fn process_file(&self, name: &str) -> String {
        let state = finish(&mut self.node.runc(&["state", &self.name]), "").json();
        fs::read_to_string(format!("/proc/{}/{name}", state["pid"])).unwrap()
    }
}

impl Drop for Container<'_> {
    /// Killing runc would leave the container running.
    fn drop(&mut self) {
        finish(&mut self.node.runc(&["delete", "--force", &self.name]), "");
    }
}
