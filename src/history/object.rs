//! The stored form of a last known object. It is its own type so that the model is free to change.
//!
//! A field with a default may be absent. Give each new field one, and stored rows need no migration.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    health::{PoolUpgrade, Underway, VerdictState},
    index::{Entry, LastKnownObject},
    model::{
        Attribute, AutoNode, Cluster, Condition, Detail, Health, InternedString, Key, NodeVersion,
        Object, Operation, Pool, Time, UnobservedSpec, VersionHistory,
    },
};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    uid: InternedString,
    created: Option<Time>,
    deleted: Option<Time>,
    platform: InternedString,
    version: InternedString,
    desired_version: InternedString,
    release_digest: Option<InternedString>,
    silenced: bool,
    #[serde(rename = "labels")]
    metric_labels: Vec<(InternedString, InternedString)>,
    #[serde(default, rename = "objectLabels")]
    labels: Vec<(InternedString, InternedString)>,
    #[serde(default)]
    dropped_labels: u32,
    #[serde(default)]
    attributes: Vec<(Attribute, InternedString)>,
    /// Type, status, reason, message and last transition.
    conditions: Vec<(
        InternedString,
        InternedString,
        InternedString,
        InternedString,
        Option<Time>,
    )>,
    unreadable: Option<InternedString>,
    detail: StoredDetail,
    health: Health,
    since: Time,
    /// The operation, its start, and whether it is timed.
    underway: Option<(Operation, Time, bool)>,
    served: bool,
    lost_nodes: bool,
    growing: bool,
    #[serde(default)]
    filling: bool,
    #[serde(default)]
    emptying: bool,
    progressed: Option<Time>,
    spec_changed: Option<Time>,
    unrequested_roll: Option<Time>,
    /// The previous version, and the start.
    pool_upgrade: Option<(InternedString, Option<Time>)>,
    /// The generation, the observed generation, and when the spec was written.
    unobserved: Option<(u64, u64, Option<Time>)>,
    unobserved_since: Option<Time>,
    operator_stopped: Option<Time>,
    #[serde(default)]
    abnormal_since: Box<[(InternedString, Time)]>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum StoredDetail {
    Cluster {
        id: InternedString,
        has_been_available: bool,
        rollout: Option<StoredHistory>,
        control_plane_rollout: Option<StoredHistory>,
        /// Karpenter's nodes and claims.
        #[serde(default)]
        auto_node: (u32, u32),
        #[serde(default)]
        operator_scaled_down: bool,
        #[serde(default)]
        has_control_plane_release: bool,
    },
    Pool {
        cluster: InternedString,
        has_status: bool,
        generation: Option<u64>,
        spec_written: Option<Time>,
        autoscaled: bool,
        #[serde(default)]
        user_provisioned: bool,
        replicas: Option<u32>,
        wanted: Option<u32>,
        nodes: Vec<(InternedString, u32, u32)>,
    },
}

/// The version, whether it is partial, its start, whether any ever completed, its completion, the start of its first
/// attempt, and the previous version.
#[derive(Serialize, Deserialize)]
struct StoredHistory(
    InternedString,
    bool,
    Option<Time>,
    bool,
    #[serde(default)] Option<Time>,
    #[serde(default)] Option<Time>,
    #[serde(default)] Option<InternedString>,
);

impl From<VersionHistory> for StoredHistory {
    fn from(history: VersionHistory) -> Self {
        Self(
            history.version,
            history.partial,
            history.started,
            history.ever_completed,
            history.completed,
            history.first_attempt,
            history.previous_version,
        )
    }
}

impl From<StoredHistory> for VersionHistory {
    fn from(
        StoredHistory(
            version,
            partial,
            started,
            ever_completed,
            completed,
            first_attempt,
            previous_version,
        ): StoredHistory,
    ) -> Self {
        Self {
            version,
            partial,
            started,
            completed,
            first_attempt,
            ever_completed,
            previous_version,
        }
    }
}

pub fn encode(
    Entry {
        object, verdict, ..
    }: &Entry,
) -> serde_json::Result<String> {
    let Object {
        uid,
        created,
        deleted,
        platform,
        version,
        desired_version,
        silenced,
        unreadable,
        detail,
        ..
    } = Object::clone(object);
    let VerdictState {
        served,
        lost_nodes,
        growing,
        filling,
        emptying,
        progressed,
        spec_changed,
        unrequested_roll,
        pool_upgrade,
        unobserved_since,
        operator_stopped,
        abnormal_since,
    } = VerdictState::clone(&verdict.state);
    let condition = |condition: Condition| {
        (
            condition.type_.clone(),
            condition.status.clone(),
            condition.reason.clone(),
            condition.message.clone(),
            condition.changed,
        )
    };
    serde_json::to_string(&Stored {
        uid,
        created,
        deleted,
        platform,
        version,
        desired_version,
        silenced,
        release_digest: object.release_digest.clone(),
        metric_labels: object.metric_labels.to_vec(),
        labels: object.labels.to_vec(),
        dropped_labels: object.dropped_labels,
        attributes: object.attributes.iter().collect(),
        conditions: object.conditions.iter().map(condition).collect(),
        unreadable,
        detail: detail.into(),
        health: verdict.health,
        since: verdict.since,
        underway: verdict.underway.map(
            |Underway {
                 operation,
                 since,
                 timed,
             }| (operation, since, timed),
        ),
        served,
        lost_nodes,
        growing,
        filling,
        emptying,
        progressed,
        spec_changed,
        unrequested_roll,
        pool_upgrade: pool_upgrade.map(|upgrade| (upgrade.previous_version, upgrade.started)),
        unobserved: object
            .unobserved
            .as_ref()
            .map(|spec| (spec.generation, spec.observed_generation, spec.written)),
        unobserved_since,
        operator_stopped,
        abnormal_since,
    })
}

pub fn decode(key: Key, json: &str) -> serde_json::Result<LastKnownObject> {
    let mut stored: Stored = serde_json::from_str(json)?;
    if let StoredDetail::Pool {
        user_provisioned, ..
    } = &mut stored.detail
    {
        // Nothing provisions the nodes of that platform, whether or not the field is there.
        *user_provisioned |= stored.platform == "None";
    }
    let conditions = (stored.conditions.iter()).map(|(type_, status, reason, message, changed)| {
        (
            [type_, status, reason, message].map(InternedString::as_str),
            *changed,
        )
    });
    let object = Object {
        key,
        uid: stored.uid,
        created: stored.created,
        deleted: stored.deleted,
        platform: stored.platform,
        version: stored.version,
        desired_version: stored.desired_version,
        release_digest: stored.release_digest,
        silenced: stored.silenced,
        attributes: stored.attributes.into_iter().collect(),
        labels: stored.labels.into_iter().collect(),
        dropped_labels: stored.dropped_labels,
        metric_labels: stored.metric_labels.into_iter().collect(),
        conditions: conditions.collect(),
        unreadable: stored.unreadable,
        unobserved: (stored.unobserved).map(|(generation, observed_generation, written)| {
            Box::new(UnobservedSpec {
                generation,
                observed_generation,
                written,
            })
        }),
        detail: stored.detail.into(),
    };
    Ok(LastKnownObject {
        object: Arc::new(object),
        health: stored.health,
        since: stored.since,
        underway: stored.underway.map(|(operation, since, timed)| Underway {
            operation,
            since,
            timed,
        }),
        state: VerdictState {
            served: stored.served,
            lost_nodes: stored.lost_nodes,
            growing: stored.growing,
            filling: stored.filling,
            emptying: stored.emptying,
            progressed: stored.progressed,
            spec_changed: stored.spec_changed,
            unrequested_roll: stored.unrequested_roll,
            pool_upgrade: (stored.pool_upgrade).map(|(previous_version, started)| {
                Box::new(PoolUpgrade {
                    previous_version,
                    started,
                })
            }),
            unobserved_since: stored.unobserved_since,
            operator_stopped: stored.operator_stopped,
            abnormal_since: stored.abnormal_since,
        },
    })
}

impl From<Detail> for StoredDetail {
    fn from(detail: Detail) -> Self {
        match detail {
            Detail::Cluster(Cluster {
                id,
                has_been_available,
                rollout,
                control_plane_rollout,
                auto_node,
                operator_scaled_down,
                has_control_plane_release,
            }) => Self::Cluster {
                id,
                has_been_available,
                rollout: rollout.map(Into::into),
                control_plane_rollout: control_plane_rollout.map(Into::into),
                auto_node: (auto_node.nodes, auto_node.claims),
                operator_scaled_down,
                has_control_plane_release,
            },
            Detail::Pool(Pool {
                cluster,
                has_status,
                generation,
                spec_written,
                autoscaled,
                user_provisioned,
                replicas,
                wanted,
                node_versions,
            }) => {
                let nodes = node_versions
                    .into_iter()
                    .map(|nodes| (nodes.version, nodes.ready, nodes.unready))
                    .collect();
                Self::Pool {
                    cluster,
                    has_status,
                    generation,
                    spec_written,
                    autoscaled,
                    user_provisioned,
                    replicas,
                    wanted,
                    nodes,
                }
            }
        }
    }
}

impl From<StoredDetail> for Detail {
    fn from(stored: StoredDetail) -> Self {
        match stored {
            StoredDetail::Cluster {
                id,
                has_been_available,
                rollout,
                control_plane_rollout,
                auto_node: (nodes, claims),
                operator_scaled_down,
                has_control_plane_release,
            } => Self::Cluster(Cluster {
                id,
                has_been_available,
                rollout: rollout.map(Into::into),
                control_plane_rollout: control_plane_rollout.map(Into::into),
                auto_node: AutoNode { nodes, claims },
                operator_scaled_down,
                has_control_plane_release,
            }),
            StoredDetail::Pool {
                cluster,
                has_status,
                generation,
                spec_written,
                autoscaled,
                user_provisioned,
                replicas,
                wanted,
                nodes,
            } => {
                let nodes = nodes
                    .into_iter()
                    .map(|(version, ready, unready)| NodeVersion {
                        version,
                        ready,
                        unready,
                    });
                Self::Pool(Pool {
                    cluster,
                    has_status,
                    generation,
                    spec_written,
                    autoscaled,
                    user_provisioned,
                    replicas,
                    wanted,
                    node_versions: nodes.collect(),
                })
            }
        }
    }
}
