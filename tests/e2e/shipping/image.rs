//! The manifests and the packaged chart on a real API server, and their pods under runc.

use std::{collections::BTreeSet, env, fs, os::unix::fs::PermissionsExt, path::Path, thread};

use base64::{Engine, prelude::BASE64_STANDARD};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::{Value, json};

use super::{
    ARCHITECTURE, RELEASE, RELEASE_VARIABLE, REPOSITORY, VERSION, artifact, dns, finish_slowly,
    items,
    node::{Container, Node, UID},
    unpack,
};
use crate::support::{
    ApiServer, Scratch, eventually_eq, eventually_some, finish, kubeconfig, objects, tool,
};

const CA_BUNDLE: &str = "etc/ssl/certs/ca-certificates.crt";

/// Runs the calling test again in a network of its own, which has only loopback. Ports 8080 and 53 are free there.
fn in_a_private_network(test: impl FnOnce()) {
    const INSIDE: &str = "FLEETWATCH_TEST_PRIVATE_NETWORK";
    if env::var_os(INSIDE).is_some() {
        finish(tool("ip").args(["link", "set", "lo", "up"]), "").success();
        return test();
    }
    let mut unshare = tool("unshare");
    if !rustix::process::geteuid().is_root() {
        unshare.args(["--map-root-user", "--map-auto"]);
    }
    unshare
        .args(["--net", "--mount"])
        .arg(env::current_exe().unwrap());
    unshare
        .args(["--exact", thread::current().name().unwrap()])
        .env(INSIDE, "1")
        .env(RELEASE_VARIABLE, &*RELEASE);
    assert!(finish_slowly(&mut unshare).success().contains(" 1 passed"));
}

fn pod(hub: &ApiServer, namespace: &str, name: &str) -> Value {
    let path = format!("/api/v1/namespaces/{namespace}/pods/{name}");
    eventually_some("the pod is admitted", || {
        Some(hub.get(&path))
            .filter(|reply| reply.status == 200)
            .map(|reply| reply.json())
    })
}

fn await_probes(container: &Container, pod: &Value) {
    for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
        let path = super::text(&pod["spec"]["containers"][0][probe]["httpGet"]["path"]);
        eventually_eq(
            || {
                container
                    .daemon
                    .http
                    .get(&format!("http://127.0.0.1:8080{path}"))
                    .status
            },
            200,
        );
    }
}

fn check_image(node: &Node) {
    let config = &node.image["config"];
    assert_eq!(
        [
            &node.image["os"],
            &node.image["architecture"],
            &config["User"]
        ],
        ["linux", ARCHITECTURE, "65532:65532"]
    );
    assert_eq!(
        config["Labels"]["org.opencontainers.image.version"],
        VERSION
    );
    assert_eq!(
        config["Labels"]["org.opencontainers.image.source"],
        *REPOSITORY
    );
    // For a container with a writable root and no volume.
    assert!(
        items(&config["Env"]).any(|variable| variable == "HOME=/tmp"),
        "{config}"
    );
    assert_eq!(
        fs::metadata(node.root.join("tmp"))
            .unwrap()
            .permissions()
            .mode()
            & 0o7777,
        0o1777
    );

    let certificates = |path: &Path| {
        CertificateDer::pem_file_iter(path)
            .unwrap()
            .map(|certificate| certificate.unwrap().to_vec())
            .collect::<Vec<_>>()
    };
    let mozilla = fs::read_dir("/usr/share/ca-certificates/mozilla").unwrap();
    let mozilla: BTreeSet<_> = mozilla
        .flat_map(|entry| certificates(&entry.unwrap().path()))
        .collect();
    assert!(
        mozilla.len() > 50
            && mozilla
                == certificates(&node.root.join(CA_BUNDLE))
                    .into_iter()
                    .collect::<BTreeSet<_>>()
    );
}

fn run_manifests(hub: &ApiServer, node: &Node) {
    let kubectl = |args: &[&str]| finish(&mut hub.kubectl(args), "").success();
    let files = unpack(&artifact("-manifests.tar.gz"));
    let base = format!("fleetwatch-{VERSION}-manifests");
    let install = fs::read_to_string(RELEASE.join("install.yaml")).unwrap();
    assert_eq!(kubectl(&["kustomize", &files.join(&base)]), install);
    assert!(!install.to_lowercase().contains("helm"), "{install}");

    let overlay = json!({"resources": [base], "namespace": "moved", "replicas": [{"name": "fleetwatch", "count": 1}]});
    files.write("kustomization.yaml", overlay.to_string());
    kubectl(&["apply", "--validate=strict", "--kustomize", &files.join("")]);
    let pod = pod(hub, "moved", "fleetwatch-0");
    let container = node.run(&pod);
    await_probes(&container, &pod);
    container
        .daemon
        .await_health("local/clusters/oak", "healthy");
    assert_eq!(container.daemon.json("/api/v1/fleet")["totals"], 1);
    assert!(
        container
            .process_file("cmdline")
            .contains(".fleetwatch-peers.moved.svc:8080")
    );
    assert!(
        container
            .exec(&["fleetwatch", "get", "hc"])
            .success()
            .contains("oak")
    );

    let status = container.process_file("status");
    for line in [
        &format!("Uid:\t{UID}\t"),
        "CapBnd:\t0000000000000000",
        "NoNewPrivs:\t1",
        "Seccomp:\t2",
    ] {
        assert!(status.contains(line), "{line} is not in {status}");
    }
    let mounts = container.process_file("mountinfo");
    assert!(
        mounts.lines().any(|mount| mount.contains(" / ro,")),
        "{mounts}"
    );
    drop(container);

    // It takes over the overlay's cluster-wide objects, so it comes last.
    finish(
        &mut hub.kubectl(&["apply", "--validate=strict", "-f", "-"]),
        install,
    )
    .success();
    self::pod(hub, "fleetwatch", "fleetwatch-1");
}

/// Spokes that each need something else of the image.
fn spokes(hub: &ApiServer) -> String {
    let token = || json!({"token": "watcher-token"});
    let named = |host: &str| {
        let mut cluster = hub
            .authority
            .cluster(&format!("https://{host}:{}", hub.port));
        cluster["tls-server-name"] = json!("localhost");
        cluster
    };
    let api_version = "client.authentication.k8s.io/v1";
    let credential =
        json!({"apiVersion": api_version, "kind": "ExecCredential", "status": token()});
    let script = r#"echo "$0" >"$HOME/cache" && read -r cached <"$HOME/cache" && echo "$cached""#;
    let exec = json!({
        "apiVersion": api_version, "interactiveMode": "Never",
        "command": "/plugins/sh", "args": ["-c", script, credential.to_string()],
    });
    kubeconfig(&[
        ("by-dns", named("api.spokes.svc"), token()),
        ("by-hosts", named("alias.test"), token()),
        ("by-plugin", hub.cluster(), json!({"exec": exec})),
        ("by-system-roots", json!({"server": hub.url()}), token()),
    ])
}

fn run_chart(hub: &ApiServer, node: &Node) {
    let secret = |name: &str, key: &str, content: &[u8]| {
        let metadata = json!({"namespace": "watch", "name": name});
        let data = json!({key: BASE64_STANDARD.encode(content)});
        hub.apply(
            &json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}),
        );
    };
    secret("spokes", "all.yaml", spokes(hub).as_bytes());
    // A program that needs the C library, as many plugins do.
    secret("plugins", "sh", &fs::read("/bin/dash").unwrap());
    let values = json!({
        "replicas": 1,
        "spokeSecrets": ["spokes"],
        "extraVolumes": [{"name": "plugins", "secret": {"secretName": "plugins", "defaultMode": 0o555}}],
        "extraVolumeMounts": [{"name": "plugins", "mountPath": "/plugins", "readOnly": true}],
    });
    let mut helm = tool("helm");
    let cache = Scratch::new();
    helm.args([
        "install",
        "packaged",
        &artifact(".tgz"),
        "--namespace=watch",
        "--values=-",
    ]);
    helm.env("KUBECONFIG", hub.admin_kubeconfig())
        .env("KUBECACHEDIR", cache.path());
    let notes = finish(&mut helm, values.to_string()).success();
    assert!(!notes.contains("image.repository"), "{notes}");

    let mut pod = pod(hub, "watch", "packaged-fleetwatch-0");
    pod["spec"]["hostAliases"] = json!([{"ip": "127.0.0.1", "hostnames": ["alias.test"]}]);
    dns::serve("api.spokes.svc.cluster.local");
    let mut container = node.run(&pod);
    await_probes(&container, &pod);
    for spoke in ["by-dns", "by-hosts", "by-plugin"] {
        container
            .daemon
            .await_health(&format!("{spoke}/clusters/oak"), "healthy");
    }
    assert!(
        fs::read_to_string(node.volume(&pod, "/tmp/cache"))
            .unwrap()
            .contains("ExecCredential")
    );
    container.daemon.await_lost("by-system-roots", "tls");

    // runc passes the signal on. The first process of a container dies of none that it does not handle.
    container.daemon.signal("TERM");
    assert_eq!(container.daemon.wait().code(), Some(0));
    drop(container);

    let bundle = node.root.join(CA_BUNDLE);
    fs::write(
        &bundle,
        fs::read_to_string(&bundle).unwrap() + &hub.authority.pem(),
    )
    .unwrap();
    node.run(&pod)
        .daemon
        .await_health("by-system-roots/clusters/oak", "healthy");
}

fn on_a_node(test: fn(&ApiServer, &Node)) {
    in_a_private_network(|| {
        let hub = ApiServer::start();
        let _controllers = hub.controllers("statefulset");
        hub.apply(&objects::cluster("clusters", "oak"));
        test(&hub, &Node::new(&hub));
    });
}

#[test]
fn the_image_says_what_it_is_and_trusts_only_public_roots() {
    on_a_node(|_, node| check_image(node));
}

#[test]
fn the_manifests_run_in_the_namespace_of_an_overlay() {
    on_a_node(run_manifests);
}

#[test]
fn the_chart_runs_and_reaches_spokes_by_all_that_the_image_provides() {
    on_a_node(run_chart);
}
