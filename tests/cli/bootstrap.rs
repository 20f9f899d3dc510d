use std::fs;

use serde_json::Value;

use crate::support::{Scratch, finish, fleetwatch};

fn rbac(flags: &[&str]) -> String {
    finish(fleetwatch(&["bootstrap", "rbac"]).args(flags), "").success()
}

fn kinds(yaml: &str) -> Vec<String> {
    let objects: Vec<Value> = serde_saphyr::from_multiple(yaml).unwrap();
    objects
        .iter()
        .map(|object| object["kind"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn rbac_needs_no_cluster_and_gives_roles_where_namespaces_are_named() {
    let account = ["Namespace", "ServiceAccount", "Secret"];
    assert_eq!(
        kinds(&rbac(&[])),
        [&account[..], &["ClusterRole", "ClusterRoleBinding"]].concat()
    );
    assert_eq!(
        kinds(&rbac(&[
            "--namespace",
            "a",
            "--namespace",
            "b",
            "--namespace",
            "a"
        ])),
        [
            &account[..],
            &["Role", "RoleBinding", "Role", "RoleBinding"]
        ]
        .concat()
    );
    let with_operators = rbac(&["--namespace", "a", "--operators"]);
    assert_eq!(
        kinds(&with_operators)[3..],
        ["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"]
    );
    assert!(with_operators.contains("hypershift-operator-leader-elect"));
}

#[test]
fn a_directory_gets_the_same_objects_in_an_order_that_applies() {
    let files = Scratch::new();
    let flags = ["--namespace", "clusters", "--control-planes"];
    let directory = files.join("new/spoke");
    assert_eq!(
        rbac(&[&flags[..], &["--output-dir", &directory]].concat()),
        ""
    );
    let mut paths: Vec<_> = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    let written: Vec<_> = paths
        .iter()
        .map(|path| fs::read_to_string(path).unwrap())
        .collect();
    assert_eq!(written.join("---\n"), rbac(&flags));
}

#[test]
fn names_that_kubernetes_would_refuse_are_wrong_usage() {
    for args in [
        &["rbac", "--namespace", "../up"][..],
        &["rbac", "--service-account", "no-namespace"],
        &["kubeconfig", "--secret", "Not_A_Name"],
        &["kubeconfig", "--server", "not a url"],
    ] {
        let refusal = finish(fleetwatch(&["bootstrap"]).args(args), "");
        assert!(
            refusal.code == Some(2) && refusal.stderr.contains(args[1]),
            "{refusal:?}"
        );
    }
}
