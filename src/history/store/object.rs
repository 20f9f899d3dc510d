//! The stored form of a last known object, format 1. It is its own type so that the model is free to change.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    health::{Memory, Underway},
    index::{Entry, LastKnownObject},
    model::{Cluster, Condition, Detail, Health, Key, NodeVersion, Object, Operation, Pool, Rollout, Text, Time},
};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    uid: Text,
    created: Option<Time>,
    deleted: Option<Time>,
    platform: Text,
    version: Text,
    desired_version: Text,
    silenced: bool,
    labels: Box<[(Text, Text)]>,
    /// Type, status, reason, message and last transition.
    conditions: Vec<(Text, Text, Text, Text, Option<Time>)>,
    unreadable: Option<Text>,
    detail: StoredDetail,
    health: Health,
    since: Time,
    /// The operation, its start, and whether it is timed.
    underway: Option<(Operation, Time, bool)>,
    served: bool,
    lost_nodes: bool,
    growing: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum StoredDetail {
    Cluster {
        id: Text,
        has_been_available: bool,
        rollout: StoredRollout,
        control_plane_rollout: StoredRollout,
    },
    Pool {
        cluster: Text,
        has_status: bool,
        autoscaled: bool,
        replicas: Option<u32>,
        wanted: Option<u32>,
        nodes: Vec<(Text, u32, u32)>,
    },
}

/// The version, whether it is partial, its start, and whether any ever completed.
type StoredRollout = Option<(Text, bool, Option<Time>, bool)>;

pub fn encode(Entry { object, verdict, .. }: &Entry) -> serde_json::Result<String> {
    let Object {
        uid, created, deleted, platform, version, desired_version, silenced, labels, unreadable, detail, ..
    } = Object::clone(object);
    let Memory { served, lost_nodes, growing } = verdict.memory;
    let condition =
        |it: &Condition| (it.type_.clone(), it.status.clone(), it.reason.clone(), it.message.clone(), it.changed);
    serde_json::to_string(&Stored {
        uid,
        created,
        deleted,
        platform,
        version,
        desired_version,
        silenced,
        labels,
        conditions: object.conditions.iter().map(condition).collect(),
        unreadable,
        detail: detail.into(),
        health: verdict.health,
        since: verdict.since,
        underway: verdict.underway.map(|Underway { operation, since, timed }| (operation, since, timed)),
        served,
        lost_nodes,
        growing,
    })
}

pub fn decode(key: Key, json: &str) -> serde_json::Result<LastKnownObject> {
    let stored: Stored = serde_json::from_str(json)?;
    let conditions = (stored.conditions.iter())
        .map(|(type_, status, reason, message, changed)| Condition::new(type_, status, reason, message, *changed));
    let object = Object {
        key,
        uid: stored.uid,
        created: stored.created,
        deleted: stored.deleted,
        platform: stored.platform,
        version: stored.version,
        desired_version: stored.desired_version,
        silenced: stored.silenced,
        labels: stored.labels,
        conditions: conditions.collect(),
        unreadable: stored.unreadable,
        detail: stored.detail.into(),
    };
    Ok(LastKnownObject {
        object: Arc::new(object),
        health: stored.health,
        since: stored.since,
        underway: stored.underway.map(|(operation, since, timed)| Underway { operation, since, timed }),
        memory: Memory { served: stored.served, lost_nodes: stored.lost_nodes, growing: stored.growing },
    })
}

impl From<Detail> for StoredDetail {
    fn from(detail: Detail) -> Self {
        let stored = |it: Option<Rollout>| it.map(|it| (it.version, it.partial, it.started, it.ever_completed));
        match detail {
            Detail::Cluster(Cluster { id, has_been_available, rollout, control_plane_rollout }) => Self::Cluster {
                id,
                has_been_available,
                rollout: stored(rollout),
                control_plane_rollout: stored(control_plane_rollout),
            },
            Detail::Pool(Pool { cluster, has_status, autoscaled, replicas, wanted, node_versions }) => {
                let nodes = node_versions.into_iter().map(|it| (it.version, it.ready, it.unready)).collect();
                Self::Pool { cluster, has_status, autoscaled, replicas, wanted, nodes }
            }
        }
    }
}

impl From<StoredDetail> for Detail {
    fn from(stored: StoredDetail) -> Self {
        let read = |stored: StoredRollout| {
            stored.map(|(version, partial, started, ever_completed)| Rollout {
                version,
                partial,
                started,
                ever_completed,
            })
        };
        match stored {
            StoredDetail::Cluster { id, has_been_available, rollout, control_plane_rollout } => {
                Self::Cluster(Cluster {
                    id,
                    has_been_available,
                    rollout: read(rollout),
                    control_plane_rollout: read(control_plane_rollout),
                })
            }
            StoredDetail::Pool { cluster, has_status, autoscaled, replicas, wanted, nodes } => {
                let nodes = nodes.into_iter().map(|(version, ready, unready)| NodeVersion { version, ready, unready });
                Self::Pool(Pool { cluster, has_status, autoscaled, replicas, wanted, node_versions: nodes.collect() })
            }
        }
    }
}
