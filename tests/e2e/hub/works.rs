//! ManagedClusters, and ManifestWorks as a work agent leaves them.

use serde_json::{Map, Value, json};

use crate::support::objects::{self, condition};

pub fn managed_cluster(name: &str, available: &str) -> Value {
    json!({
        "apiVersion": "cluster.open-cluster-management.io/v1", "kind": "ManagedCluster",
        "metadata": {"name": name},
        "spec": {"hubAcceptsClient": true},
        "status": {"conditions": [condition("ManagedClusterConditionAvailable", available, "LeaseChecked")]},
    })
}

/// A work that delivers these objects, and reports what `feedback` makes of each one's status.
pub fn work(spoke: &str, name: &str, objects: &[Value], feedback: fn(&Value) -> Value) -> Value {
    let manifest = |object: &Value| {
        let mut manifest = object.clone();
        manifest.as_object_mut().unwrap().remove("status");
        manifest
    };
    let entry = |(ordinal, object): (usize, &Value)| {
        let group = object["apiVersion"].as_str().unwrap().split('/').next();
        let metadata = &object["metadata"];
        json!({
            "resourceMeta": {
                "ordinal": ordinal, "group": group, "kind": object["kind"],
                "namespace": metadata["namespace"], "name": metadata["name"],
            },
            "conditions": (["Applied", "Available", "StatusFeedbackSynced"].map(|name| condition(name, "True", "Done"))),
            "statusFeedback": {"values": feedback(&object["status"])},
        })
    };
    json!({
        "apiVersion": "work.open-cluster-management.io/v1", "kind": "ManifestWork",
        "metadata": {"namespace": spoke, "name": name},
        "spec": {"workload": {"manifests": objects.iter().map(manifest).collect::<Vec<_>>()}},
        "status": {"resourceStatus": {"manifests": objects.iter().enumerate().map(entry).collect::<Vec<_>>()}},
    })
}

pub fn whole(status: &Value) -> Value {
    json!([{"name": "status", "fieldValue": {"type": "JsonRaw", "jsonRaw": status.to_string()}}])
}

pub fn flat(status: &Value) -> Value {
    let value =
        |(name, value)| json!({"name": name, "fieldValue": {"type": "String", "string": value}});
    flat_map(status).into_iter().map(value).collect()
}

fn flat_map(status: &Value) -> Map<String, Value> {
    let mut map = Map::new();
    for condition in status["conditions"].as_array().into_iter().flatten() {
        for (part, field) in [
            ("Status", "status"),
            ("Reason", "reason"),
            ("LastTransitionTime", "lastTransitionTime"),
        ] {
            map.insert(
                format!("{}-{part}", condition["type"].as_str().unwrap()),
                condition[field].clone(),
            );
        }
    }
    if let Some(newest) = status.pointer("/version/history/0") {
        map.insert("Version-Current".into(), newest["version"].clone());
        map.insert("Version-Status".into(), newest["state"].clone());
    }
    map
}

/// One cluster as Maestro's performance harness reports it: a work in a work, with flat maps at the leaves, times
/// with no zone, a placeholder for the version's state, and entries that are named after the inner work.
pub fn maestro(spoke: &str, name: &str) -> Value {
    let feedback = |status: &Value| {
        let mut map = flat_map(status);
        for (name, value) in &mut map {
            if name.ends_with("Time") {
                *value = json!("2026-03-04 10:00:00");
            } else if name == "Version-Status" {
                *value = json!("equals");
            }
        }
        whole(&map.into())
    };
    let secret = json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": name, "name": "pull"}, "data": {"key": "c2VjcmV0"},
    });
    let inner_name = format!("{name}-hypershift");
    let delivered = [
        secret,
        objects::cluster(name, name),
        objects::pool(name, name, name),
    ];
    let mut inner = work(spoke, &inner_name, &delivered, feedback);
    for entry in inner["status"]["resourceStatus"]["manifests"]
        .as_array_mut()
        .unwrap()
    {
        entry["resourceMeta"]["namespace"] = json!(inner_name);
        entry["resourceMeta"]["name"] = json!(inner_name);
    }
    work(spoke, name, &[inner], |status| {
        whole(&status["resourceStatus"])
    })
}
