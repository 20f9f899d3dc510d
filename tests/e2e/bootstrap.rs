//! What `bootstrap` prints is enough for a real API server, and no more than enough.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::support::{
    ApiServer, Finished, Process, Scratch, eventually, eventually_eq, finish, fleetwatch, objects,
};

/// A spoke with one cluster, and the controller that issues its accounts' tokens.
fn spoke() -> (ApiServer, Process) {
    let spoke = ApiServer::start();
    spoke.install_crd("controlplanecomponents");
    spoke.apply(&objects::cluster("clusters", "oak"));
    let controllers = spoke.controllers("serviceaccount-token");
    (spoke, controllers)
}

fn apply_rbac(spoke: &ApiServer, flags: &[&str]) -> Vec<Value> {
    let manifests = finish(fleetwatch(&["bootstrap", "rbac"]).args(flags), "").success();
    finish(&mut spoke.kubectl(&["apply", "-f", "-"]), &manifests).success();
    serde_saphyr::from_multiple(&manifests).unwrap()
}

fn kubeconfig(spoke: &ApiServer, flags: &[&str]) -> Finished {
    let admin = spoke.admin_kubeconfig();
    finish(
        fleetwatch(&["bootstrap", "kubeconfig", "--kubeconfig", &admin]).args(flags),
        "",
    )
}

/// What `check` finds wrong with the one spoke of a kubeconfig, if anything.
fn check(kubeconfig: &str, flags: &[&str]) -> Option<String> {
    let files = Scratch::new();
    let path = files.write("kubeconfig", kubeconfig);
    let checked = finish(
        fleetwatch(&["check", "--spoke-kubeconfig", &path]).args(flags),
        "",
    );
    (checked.code != Some(0)).then_some(checked.stdout + &checked.stderr)
}

#[test]
fn taking_away_any_verb_is_named() {
    let (spoke, _controllers) = &spoke();
    let manifests = apply_rbac(spoke, &["--control-planes"]);
    let printed = kubeconfig(spoke, &[]).success();
    assert!(!printed.contains("admin-token"));
    let checked = || check(&printed, &["--control-planes"]);
    eventually_eq(checked, None);

    let mut taken = 0;
    for role in manifests
        .iter()
        .filter(|object| object["kind"] == "ClusterRole")
    {
        for (index, rule) in role["rules"].as_array().unwrap().iter().enumerate() {
            // A spoke works without the rules that name objects: see operators.rs.
            if !rule["resourceNames"].is_null() {
                continue;
            }
            for verb in rule["verbs"].as_array().unwrap() {
                let mut lesser = role.clone();
                let rules = lesser["rules"].as_array_mut().unwrap();
                rules[index]["verbs"]
                    .as_array_mut()
                    .unwrap()
                    .retain(|kept| kept != verb);
                rules.retain(|rule| rule["verbs"] != json!([]));
                spoke.apply(&lesser);
                let right = format!("cannot {verb} {}", rule["resources"][0]).replace('"', "");
                eventually(&right, || {
                    checked().is_some_and(|fault| fault.contains(&right))
                });
                taken += 1;
            }
        }
        spoke.apply(role);
    }
    assert_eq!(taken, 10);
}

#[test]
fn roles_reach_only_their_namespace() {
    let (spoke, _controllers) = &spoke();
    let account = ["--service-account", "narrow/reader"];
    let missing = kubeconfig(spoke, &account);
    assert!(
        missing.code == Some(1) && missing.stderr.contains("bootstrap rbac"),
        "{missing:?}"
    );

    apply_rbac(
        spoke,
        &[&account[..], &["--namespace", "clusters"]].concat(),
    );
    let printed = kubeconfig(spoke, &account).success();
    eventually_eq(|| check(&printed, &["--namespace", "clusters"]), None);
    assert!(check(&printed, &[]).unwrap().contains("cannot list"));
}

#[test]
fn spokes_share_one_secret() {
    let (spoke, _controllers) = &spoke();
    apply_rbac(spoke, &[]);
    for name in ["east", "west"] {
        let secret = kubeconfig(spoke, &["--name", name, "--secret", "spokes"]).success();
        let apply = [
            "-n",
            "default",
            "apply",
            "--server-side",
            "--field-manager",
            name,
            "-f",
            "-",
        ];
        finish(&mut spoke.kubectl(&apply), secret).success();
    }
    let secret = spoke
        .get("/api/v1/namespaces/default/secrets/spokes")
        .ok()
        .json();
    for key in ["east.yaml", "west.yaml"] {
        let held = BASE64_STANDARD
            .decode(secret["data"][key].as_str().unwrap())
            .unwrap();
        eventually_eq(|| check(str::from_utf8(&held).unwrap(), &[]), None);
    }
}
