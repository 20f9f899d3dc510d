//! Where the chart keeps history, and what its notes say of that.

use serde_json::{Value, json};

use super::{
    CHART, helm,
    render::{only, render},
    with_values,
};

fn pod(values: &Value) -> Value {
    only("StatefulSet", &render(CHART, values))["spec"]["template"]["spec"].take()
}

fn history_args(values: &Value) -> Vec<String> {
    let mut args: Vec<String> =
        serde_json::from_value(pod(values)["containers"][0]["args"].take()).unwrap();
    args.retain(|arg| {
        ["database", "state-dir", "retention"]
            .iter()
            .any(|word| arg.contains(word))
    });
    args
}

fn notes(values: &Value) -> String {
    let output = with_values(
        &mut helm(&["install", "fleetwatch", CHART, "--dry-run=client"]),
        values,
    )
    .success();
    output.split_once("\nNOTES:\n").unwrap().1.to_owned()
}

#[test]
fn the_database_is_passed_as_files_with_the_retention() {
    let url = "--database-url-file=/etc/fleetwatch/database/url";
    for (values, expected) in [
        (json!({}), &[][..]),
        // `--reuse-values` gives no value that the earlier chart lacked.
        (json!({"database": null}), &[]),
        (
            json!({"database": {"existingSecret": "db", "key": null}}),
            &[url],
        ),
        (
            json!({"database": {"existingSecret": "db"}, "persistence": {"retention": "90d"}}),
            &[url, "--retention=90d"],
        ),
        (
            json!({"database": {"existingSecret": "db", "key": "uri", "passwordSecret": "role"}}),
            &[
                "--database-url-file=/etc/fleetwatch/database/uri",
                "--database-password-file=/etc/fleetwatch/database-password/password",
            ],
        ),
    ] {
        assert_eq!(history_args(&values), expected, "{values}");
    }
}

#[test]
fn the_databases_secrets_are_mounted_whole_so_that_they_rotate() {
    let pod = pod(&json!({"database": {"existingSecret": "db", "passwordSecret": "role"}}));
    let has = |list: &Value, item: Value| {
        assert!(
            list.as_array().unwrap().contains(&item),
            "no {item} in {list}"
        );
    };
    for (name, secret) in [("database", "db"), ("database-password", "role")] {
        has(
            &pod["volumes"],
            json!({"name": name, "secret": {"secretName": secret}}),
        );
        let mount =
            json!({"name": name, "mountPath": format!("/etc/fleetwatch/{name}"), "readOnly": true});
        has(&pod["containers"][0]["volumeMounts"], mount);
    }
}

#[test]
fn the_notes_say_when_history_will_not_last_and_how_to_import_it() {
    let import = "exec fleetwatch-0 -- fleetwatch history import --database-url-file=/etc/fleetwatch/database/url /var/";
    let phrases @ [memory, hidden, kept, _] = [
        "history will not last",
        "Scaling down hides",
        "History is kept",
        import,
    ];
    let claims = json!({"enabled": true});
    let database = json!({"existingSecret": "db"});
    for (values, expected) in [
        (json!({}), &[memory][..]),
        (json!({"database": null}), &[memory]),
        (json!({"persistence": claims}), &[hidden]),
        (json!({"persistence": claims, "replicas": null}), &[hidden]),
        (json!({"persistence": claims, "replicas": 1}), &[]),
        (json!({"database": database}), &[kept]),
        (
            json!({"database": database, "persistence": claims}),
            &[kept, import],
        ),
    ] {
        let notes = notes(&values);
        assert_eq!(
            phrases
                .into_iter()
                .filter(|phrase| notes.contains(phrase))
                .collect::<Vec<_>>(),
            expected,
            "{notes}"
        );
    }
}
