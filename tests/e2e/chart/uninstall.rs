//! What `docs/install.md` removes is all that it installs.

use std::{collections::BTreeSet, thread};

use serde_json::json;

use super::{
    kubelet::Kubelet,
    manual::{Shell, blocks},
};
use crate::support::{ApiServer, eventually_eq, objects};

const PAGE: &str = include_str!("../../../docs/install.md");
/// Between them, these make every object that `bootstrap rbac` can.
const RBAC_FLAGS: [&str; 2] = [
    "--control-planes",
    "--namespace clusters,default --operators",
];

/// The first command on the page that has these words.
fn command(words: &str) -> String {
    let joined = PAGE.replace("\\\n", "");
    let mut commands = joined.split("```").skip(1).step_by(2).flat_map(str::lines);
    commands
        .find(|line| line.contains(words))
        .unwrap_or_else(|| panic!("no command has {words:?}"))
        .to_owned()
}

/// Every object on the server, less events and what the server keeps for itself.
fn inventory(shell: &Shell) -> BTreeSet<String> {
    let resources = shell.run("kubectl api-resources --verbs list,delete -o name");
    let resources = resources
        .lines()
        .filter(|name| !name.starts_with("events"))
        .collect::<Vec<_>>()
        .join(",");
    shell
        .objects(&resources)
        .into_iter()
        .filter(|object| !object.contains(" kube-system/"))
        .collect()
}

#[track_caller]
fn assert_unchanged(shell: &Shell, before: &BTreeSet<String>) {
    let after = inventory(shell);
    let left = &after - before;
    let lost = before - &after;
    assert!(
        left.is_empty() && lost.is_empty(),
        "left behind: {left:?}; wrongly deleted: {lost:?}"
    );
}

fn grant_everything(shell: &Shell, account_flag: &str) {
    for flags in RBAC_FLAGS {
        shell.run(
            &command("bootstrap rbac |").replace("rbac", &format!("rbac {account_flag} {flags}")),
        );
    }
}

/// A new flag may make an object that the documented removal does not find.
fn every_flag_that_makes_objects_is_tried(shell: &Shell) {
    let help = shell.run("fleetwatch bootstrap rbac --help");
    let lines = help
        .lines()
        .map(str::trim)
        .filter(|line| line.starts_with('-'));
    for flag in lines.filter_map(|line| line.split(' ').find(|word| word.starts_with("--"))) {
        let is_tried = RBAC_FLAGS.iter().any(|flags| flags.contains(flag));
        assert!(
            is_tried || ["--service-account", "--output-dir", "--help"].contains(&flag),
            "{flag} is not tried"
        );
    }
}

fn a_removed_spoke_loses_its_series_and_keeps_its_history(
    hub: &ApiServer,
    shell: &Shell,
    remove_key: &str,
) {
    let mut pod = hub
        .get("/apis/apps/v1/namespaces/fleetwatch/statefulsets/fleetwatch")
        .ok()
        .json();
    let mut pod = pod["spec"]["template"].take();
    pod["metadata"] = json!({"namespace": "fleetwatch", "name": "fleetwatch-0"});
    let kubelet = Kubelet::new(hub);
    let shard = kubelet.run(&pod).ready();
    let oak = objects::cluster("clusters", "oak");
    for (cluster, health) in [
        (&oak, "healthy"),
        (&objects::broken(oak.clone()), "unavailable"),
        (&oak, "healthy"),
    ] {
        hub.set_status(cluster);
        shard.await_health("east/clusters/oak", health);
    }
    let changes = || {
        shard.column(
            "/api/v1/events?spoke=east&name=oak&change=health,deleted",
            "change",
        )
    };
    eventually_eq(changes, ["health"; 2]);

    shell.run(remove_key);
    kubelet.mount(&pod);
    eventually_eq(|| shard.column("/api/v1/spokes", "name"), ["west"]);
    eventually_eq(
        || {
            shard
                .get("/metrics")
                .ok()
                .text()
                .contains(r#"spoke="east""#)
        },
        false,
    );
    assert_eq!(shard.column("/api/v1/hostedclusters", "spoke"), ["west"]);
    assert_eq!(changes(), ["health"; 2]);
    assert_eq!(shard.column("/api/v1/outages?spoke=east", "name"), ["oak"]);
}

/// The server is the hub and a spoke at once, and has the account of another installation.
#[test]
fn the_documented_removal_leaves_nothing_behind() {
    let (hub, _controllers) = &super::install::hub();
    let shell = &Shell::new(hub);
    every_flag_that_makes_objects_is_tried(shell);
    let [remove_key, remove_account, remove_namespace] =
        blocks(PAGE, "## Remove a spoke", "sh")[..]
    else {
        panic!()
    };
    let at_first = inventory(shell);
    grant_everything(shell, "--service-account clusters/other");
    let with_other_account = inventory(shell);

    shell.run(&command("helm install"));
    let adding = blocks(PAGE, "## Add a spoke", "sh");
    shell.run(&[adding[0], &adding[0].replace(" east ", " west "), adding[1]].concat());
    grant_everything(shell, "");
    a_removed_spoke_loses_its_series_and_keeps_its_history(hub, shell, remove_key);

    shell.run(&format!(
        "touch url ca.crt; {}",
        command("create secret generic fleetwatch-database")
    ));
    shell.run(
        "kubectl -n fleetwatch delete statefulset fleetwatch
        helm upgrade fleetwatch charts/fleetwatch -n fleetwatch --reuse-values --set 'discovery.sources={capi,ocm}' \
            --set discovery.namespace=clusters,auth.mode=kubernetes,persistence.enabled=true",
    );
    eventually_eq(
        || {
            shell
                .objects("pvc -l app.kubernetes.io/instance=fleetwatch")
                .len()
        },
        2,
    );

    // Each waits for its namespace to go.
    thread::scope(|scope| {
        scope.spawn(|| shell.run(&[remove_account, remove_namespace].concat()));
        shell.run(blocks(PAGE, "## Uninstall", "sh")[0]);
    });
    assert_unchanged(shell, &with_other_account);
    shell.run(&remove_account.replace(
        "=fleetwatch-spoke account=fleetwatch",
        "=clusters account=other",
    ));
    assert_unchanged(shell, &at_first);
}
