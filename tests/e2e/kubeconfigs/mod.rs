//! Kubeconfigs as people have them, through `fleetwatch check` against a real API server.

mod certificates;
mod comparison;
mod front;
mod loading;
mod network;
mod plugins;
mod proxy;

use std::{collections::BTreeMap, fs, os::unix::fs::PermissionsExt, process::Command, sync::Arc};

use serde_json::{Value, json};

use self::{certificates::Certificates, comparison::Comparison, front::Front, proxy::Proxy};
use crate::support::{
    ApiServer, Authority, Daemon, Scratch, Shared, eventually, finish, fleetwatch, free_port,
    kubeconfig, objects,
};

/// A server with the cluster `oak`, and the certificates that it serves.
struct Spoke {
    server: ApiServer,
    certificates: Certificates,
}

impl Spoke {
    /// One for all the tests that run at the same time, which must not change it.
    fn shared() -> Arc<Self> {
        static SPOKE: Shared<Spoke> = Shared::new();
        SPOKE.get_or_start(|| {
            let certificates = Certificates::new();
            let server = ApiServer::with_flags(|authority| certificates.serve(authority));
            server.apply(&objects::cluster("clusters", "oak"));
            Self {
                server,
                certificates,
            }
        })
    }
}

#[test]
fn files_are_loaded_as_kubectl_loads_them() {
    let spoke = Spoke::shared();
    let mut cases = Comparison::new();
    loading::add_cases(&mut cases, &spoke.server);
    cases.assert_all();
}

#[test]
fn certificates_are_taken_as_kubectl_takes_them() {
    let Spoke {
        server,
        certificates,
    } = &*Spoke::shared();
    let mut cases = Comparison::new();
    certificates.add_server_cases(&mut cases, server);
    certificates.add_client_cases(&mut cases, server);
    cases.assert_all();
}

#[test]
fn the_systems_bundle_is_trusted_like_a_kubeconfigs() {
    let spoke = Spoke::shared();
    spoke
        .certificates
        .assert_system_bundle_is_trusted(&spoke.server);
}

#[test]
fn plugins_run_as_kubectl_runs_them() {
    let server = &Spoke::shared().server;
    let front = Front::start(server, plugins::id_token(server));
    let mut cases = Comparison::new();
    plugins::add_cases(&mut cases, server);
    plugins::add_oidc_cases(&mut cases, server, &front);
    cases.assert_all();
    plugins::assert_side_effects(&cases, &front);
}

#[test]
fn servers_are_reached_as_kubectl_reaches_them() {
    let server = &Spoke::shared().server;
    let front = Front::start(server, plugins::id_token(server));
    let proxy = Proxy::start(server);
    let mut cases = Comparison::new();
    network::add_cases(&mut cases, server, &front, &proxy);
    cases.assert_all();
}

fn token() -> Value {
    json!({"token": "watcher-token"})
}

fn with(mut cluster: Value, key: &str, value: impl Into<Value>) -> Value {
    cluster[key] = value.into();
    cluster
}

/// A user whose credential comes from this shell script.
fn plugin(files: &Scratch, name: &str, script: &str) -> Value {
    let path = files.write(&format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    let env = json!([{"name": "WHO", "value": "watcher"}]);
    json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": format!("./bin/{name}"), "env": env, "interactiveMode": "Never"}})
}

/// A cluster that only a proxy can reach: nothing listens at its address.
fn behind_a_proxy(server: &ApiServer) -> Value {
    with(
        server.cluster(),
        "server",
        format!("https://127.0.0.1:{}", free_port()),
    )
}

/// The exit code, and each spoke by name.
fn check(command: &mut Command) -> (Option<i32>, BTreeMap<String, Value>) {
    let finished = finish(command.args(["-o", "json"]), "");
    assert!(!format!("{finished:?}").contains("s3cret"), "{finished:?}");
    let items = finished.json()["items"].as_array().unwrap().clone();
    (
        finished.code,
        items
            .into_iter()
            .map(|item| (item["name"].as_str().unwrap().to_owned(), item))
            .collect(),
    )
}

fn check_path(path: &str) -> (Option<i32>, BTreeMap<String, Value>) {
    check(&mut fleetwatch(&["check", "--spoke-kubeconfig", path]))
}

#[test]
fn every_usual_form_works() {
    let server = &Spoke::shared().server;
    let files = Scratch::new();
    let identity = server.authority.issue("watcher");
    files.write("pki/ca.crt", server.authority.pem().replace('\n', "\r\n"));
    files.write("pki/user.crt", &identity.certificate);
    files.write("pki/user.key", &identity.key);
    files.write("pki/token", "\u{feff}watcher-token\r\n");
    let issued = json!({"status": {"clientCertificateData": identity.certificate, "clientKeyData": identity.key}});
    let forms = [
        ("certificate", server.cluster(), identity.user()),
        (
            "token-file",
            server.cluster(),
            json!({"tokenFile": "pki/token"}),
        ),
        (
            "token-with-newline",
            server.cluster(),
            json!({"token": "watcher-token\n"}),
        ),
        (
            "insecure",
            json!({"server": server.url() + "/", "insecure-skip-tls-verify": true}),
            token(),
        ),
        (
            "server-name",
            with(server.cluster(), "tls-server-name", "localhost"),
            token(),
        ),
        (
            "token-plugin",
            server.cluster(),
            plugin(
                &files,
                "token",
                r#"echo "{\"status\": {\"token\": \"$WHO-token\"}}""#,
            ),
        ),
        (
            "agent-plugin",
            server.cluster(),
            plugin(
                &files,
                "agent",
                r#"sleep 20 & echo '{"status": {"token": "watcher-token"}}'"#,
            ),
        ),
        (
            "certificate-plugin",
            server.cluster(),
            plugin(
                &files,
                "certificate",
                &format!("cat <<'END'\n{issued}\nEND"),
            ),
        ),
        (
            "relative-paths",
            json!({"server": server.url(), "certificate-authority": "pki/ca.crt"}),
            json!({"client-certificate": "pki/user.crt", "client-key": "./pki/user.key"}),
        ),
    ];
    files.write("many.json", kubeconfig(&forms));
    let yaml = serde_saphyr::to_string(
        &serde_json::from_str::<Value>(&server.kubeconfig(&["admin"])).unwrap(),
    )
    .unwrap();
    files.write("crlf.yaml", yaml.replace('\n', "\r\n"));
    files.write("marked.conf", format!("\u{feff}{yaml}"));
    files.write(
        "utf16.kubeconfig",
        format!("\u{feff}{yaml}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    files.write(".hidden", "not: [a kubeconfig");

    let (code, spokes) = check_path(&files.join(""));
    for name in forms
        .iter()
        .map(|form| form.0)
        .chain(["crlf", "marked", "utf16"])
    {
        assert_eq!(
            spokes[name]["hostedClusters"]["healthy"], 1,
            "{}",
            spokes[name]
        );
    }
    assert_eq!((code, spokes.len()), (Some(0), forms.len() + 3));
}

#[test]
fn each_fault_names_its_stage_and_no_secret() {
    let server = &Spoke::shared().server;
    let files = Scratch::new();
    let good = || server.cluster();
    let faults = [
        (
            "config",
            "line break",
            good(),
            json!({"token": "s3cret\nmore"}),
        ),
        (
            "config",
            "cannot read tokenFile",
            good(),
            json!({"tokenFile": "absent"}),
        ),
        (
            "config",
            "client-key-data is not PEM",
            good(),
            with(
                server.authority.issue("x").user(),
                "client-key-data",
                "s3cret!",
            ),
        ),
        (
            "config",
            "proxy's URL",
            with(good(), "proxy-url", "ftp://user:s3cret@127.0.0.1:1"),
            token(),
        ),
        ("reach", "refused", behind_a_proxy(server), token()),
        (
            "tls",
            "unknown CA",
            Authority::new().cluster(&server.url()),
            token(),
        ),
        (
            "tls",
            "tls-server-name",
            with(good(), "tls-server-name", "other.example"),
            token(),
        ),
        (
            "tls",
            "client certificate expired",
            good(),
            server.authority.issue_expired("watcher").user(),
        ),
        ("auth", "renew it", good(), json!({"token": "s3cret"})),
        ("auth", "no credential", good(), json!({})),
        (
            "auth",
            "failed (exit status: 3)",
            good(),
            plugin(&files, "fails", "echo s3cret; echo s3cret >&2; exit 3"),
        ),
        (
            "auth",
            "no ExecCredential",
            good(),
            plugin(&files, "prompts", "echo 's3cret?'; read -r answer; exit 0"),
        ),
        (
            "auth",
            "no answer within 30s",
            good(),
            plugin(
                &files,
                "hangs",
                &format!("sleep 600 &\necho $! > {}\nwait", files.join(".child")),
            ),
        ),
        (
            "kinds",
            "check `server`",
            with(good(), "server", server.url() + "/prefix"),
            json!({"token": "admin-token"}),
        ),
        (
            "access",
            "cannot list hostedclusters",
            good(),
            json!({"token": "alice-token"}),
        ),
    ];
    files.write(
        "many",
        kubeconfig(
            &faults
                .clone()
                .map(|(_, said, cluster, user)| (said, cluster, user)),
        ),
    );
    files.write("empty.yaml", "");
    files.write("invalid.yaml", "users:\n- user: {token: s3cret\n");
    files.write("mistyped.yaml", "users: s3cret\n");
    files.write(
        "no-user.yaml",
        server
            .kubeconfig(&["admin"])
            .replace(r#""user":"admin""#, r#""user":"nobody""#),
    );

    let (code, spokes) = check_path(&files.join(""));
    let child = format!(
        "/proc/{}/cmdline",
        fs::read_to_string(files.join(".child")).unwrap().trim()
    );
    eventually("the hung plugin's child is gone too", || {
        fs::read(&child).unwrap_or_default().is_empty()
    });
    let by_file = [
        ("empty", "it is empty"),
        ("invalid", "not valid YAML"),
        ("mistyped", "users is not a list"),
        ("no-user", "\"nobody\" is not in"),
    ];
    let expected = faults
        .iter()
        .map(|fault| (fault.1, fault.0, fault.1))
        .chain(by_file.map(|(name, said)| (name, "config", said)));
    for (name, stage, said) in expected {
        let error = &spokes[name]["error"];
        assert!(
            error["stage"] == stage && error["message"].as_str().unwrap().contains(said),
            "{name}: {error}"
        );
        assert_eq!(spokes[name]["hostedClusters"], Value::Null);
    }
    assert_eq!(code, Some(1));
}

#[test]
fn kubectls_own_settings_are_followed() {
    let server = &Spoke::shared().server;
    let files = Scratch::new();
    let mut config: Value =
        serde_json::from_str(&server.kubeconfig(&["current", "other"])).unwrap();
    let users = files.write(
        "users",
        json!({"users": config["users"].take()}).to_string(),
    );
    let list = format!(
        "{}:{}:{users}",
        files.write("rest", config.to_string()),
        files.join("absent")
    );
    let (code, spokes) = check(fleetwatch(&["check"]).env("KUBECONFIG", &list));
    assert_eq!(
        (code, spokes.into_keys().collect::<Vec<_>>()),
        (Some(0), vec!["current".to_owned()])
    );
    let (_, spokes) = check(fleetwatch(&["check", "--context", "oth*"]).env("KUBECONFIG", &list));
    assert_eq!(spokes.into_keys().collect::<Vec<_>>(), ["other"]);

    let far = files.write(
        "far",
        kubeconfig(&[("far", behind_a_proxy(server), token())]),
    );
    let clash = finish(
        &mut fleetwatch(&[
            "run",
            &format!(
                "--spoke-kubeconfig=far={}",
                files.write("near", server.kubeconfig(&["near"]))
            ),
            "--spoke-kubeconfig",
            &far,
        ]),
        "",
    );
    assert!(
        clash.code == Some(2)
            && clash.stderr.contains(&far)
            && clash.stderr.contains(&files.join("near")),
        "{clash:?}"
    );
}

#[test]
fn a_credential_near_its_end_is_warned_of() {
    let server = &Spoke::shared().server;
    let lasting = |days: u64| {
        let end = std::time::SystemTime::now() + std::time::Duration::from_hours(days * 24);
        server
            .authority
            .issue_with("watcher", |params| params.not_after = end.into())
            .user()
    };
    let files = Scratch::new();
    let path = files.write(
        "config",
        kubeconfig(&[
            ("soon", server.cluster(), lasting(13)),
            ("later", server.cluster(), lasting(15)),
        ]),
    );
    let finished = finish(&mut fleetwatch(&["check", "--spoke-kubeconfig", &path]), "");
    // This user may not read Leases either, which is another warning.
    let warnings: Vec<_> = finished
        .stderr
        .lines()
        .filter(|line| !line.contains("cannot list leases"))
        .collect();
    assert!(
        matches!(warnings[..], [only] if only.starts_with("warning: soon: the credential expires in 12d")),
        "{finished:?}"
    );
    finished.success();
}

#[test]
fn a_plugins_credential_is_renewed_before_it_runs_out() {
    let server = &Spoke::shared().server;
    let files = Scratch::new();
    let issued = json!({"status": {"token": "watcher-token", "expirationTimestamp": jiff::Timestamp::now()}});
    let user = plugin(
        &files,
        "brief",
        &format!("echo >> {}\necho '{issued}'", files.join("calls")),
    );
    let daemon = Daemon::run(&[
        "--spoke-kubeconfig",
        &files.write("config", kubeconfig(&[("east", server.cluster(), user)])),
    ])
    .ready();
    eventually("the plugin has run again", || {
        fs::read(files.join("calls")).unwrap().len() > 1
    });
    daemon.await_live("east");
    assert!(!daemon.logs().contains("lost"), "{}", daemon.logs());
}
