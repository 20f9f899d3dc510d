//! Takes the clusters of [`objects`](super::objects) through an upgrade. Times are in minutes before the first of them was made.

use std::{sync::LazyLock, time::Duration};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::objects::set_condition;

pub fn ago(minutes: u64) -> String {
    static NOW: LazyLock<Timestamp> = LazyLock::new(Timestamp::now);
    format!("{:.0}", *NOW - Duration::from_mins(minutes))
}

pub fn image(version: &str) -> String {
    format!("registry.example.com/ocp-release:{version}-multi")
}

/// The spec names this image, and the status is as it was.
pub fn asked_for(mut object: Value, image: &str) -> Value {
    object["spec"]["release"]["image"] = image.into();
    object
}

/// The status has taken on the spec's image, which is this version.
pub fn accepted(mut cluster: Value, version: &str, started: u64, completed: Option<u64>) -> Value {
    let image = cluster["spec"]["release"]["image"].clone();
    let status = &mut cluster["status"]["version"];
    status["desired"] = json!({"image": image, "version": version});
    let entry = json!({
        "state": if completed.is_some() { "Completed" } else { "Partial" },
        "version": version, "image": image, "verified": false,
        "startedTime": ago(started), "completionTime": completed.map(ago),
    });
    status["history"].as_array_mut().unwrap().insert(0, entry);
    cluster
}

pub fn upgrading(cluster: Value, version: &str, started: u64) -> Value {
    accepted(asked_for(cluster, &image(version)), version, started, None)
}

/// The upgrade took 20 minutes.
pub fn upgraded(cluster: Value, version: &str, completed: u64) -> Value {
    accepted(
        asked_for(cluster, &image(version)),
        version,
        completed + 20,
        Some(completed),
    )
}

pub fn refused(cluster: Value, image: &str) -> Value {
    with_condition(
        asked_for(cluster, image),
        ["ValidReleaseImage", "False", "InvalidImage"],
        5,
    )
}

/// Degraded by a cluster operator. It has workers, as that is ordinary without any.
pub fn degraded(cluster: Value, since: u64) -> Value {
    let cluster = with_condition(
        cluster,
        ["DataPlaneConnectionAvailable", "True", "AsExpected"],
        24 * 60,
    );
    with_condition(
        cluster,
        [
            "ClusterVersionSucceeding",
            "False",
            "ClusterOperatorDegraded",
        ],
        since,
    )
}

pub fn with_condition(mut object: Value, [name, status, reason]: [&str; 3], since: u64) -> Value {
    set_condition(&mut object, name, status, reason)["lastTransitionTime"] = ago(since).into();
    object
}
