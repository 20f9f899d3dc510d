//! HostedClusters and NodePools.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::ControlPlaneDoc;
use crate::{
    health::{Finding, RootCause},
    index::{Entry, ViewContext},
    model::{
        Attribute, Cause, Condition, Health, InternedString, Kind, NodeVersion, Operation, Owner,
        SpokeName, Time,
    },
};

/// A HostedCluster or a NodePool, with its verdict.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = FleetObject)]
pub struct ObjectDoc {
    pub kind: Kind,
    /// Null for an object that was read from a file.
    pub spoke: Option<SpokeName>,
    pub namespace: InternedString,
    pub name: InternedString,
    /// The cluster's `spec.clusterID`; a pool has its cluster's.
    pub id: Option<InternedString>,
    pub platform: Option<InternedString>,
    pub version: Option<InternedString>,
    pub desired_version: Option<InternedString>,
    /// The release that the spec asks for, even if it was refused. An image whose version is not known is named by its digest.
    pub target_version: Option<InternedString>,
    pub health: Health,
    /// When it came to have this health. For a stale object, the last contact with its spoke.
    pub since: Time,
    pub available: Option<bool>,
    pub progressing: Option<bool>,
    pub degraded: Option<bool>,
    /// What is under way, and what `stuck` refers to.
    pub operation: Option<Operation>,
    pub stuck: bool,
    pub paused: bool,
    pub silenced: bool,
    /// Its spoke is not live, so nothing current is known of it.
    pub stale: bool,
    pub last_known_health: Option<Health>,
    pub cause: Option<CauseDoc>,
    /// The id of the open incident that it is a member of.
    pub incident: Option<InternedString>,
    /// Its Kubernetes labels, and the values of `--metric-label`. A pool has its cluster's too.
    #[schema(value_type = BTreeMap<String, String>)]
    pub labels: BTreeMap<InternedString, InternedString>,
    /// How many labels are left out for being over the limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropped_labels: Option<u32>,
    /// Its value for each key of `where` and `by`, but for labels and the verdict.
    pub attributes: BTreeMap<String, String>,
    #[serde(flatten)]
    pub pool: Option<PoolDoc>,
}

/// The condition to look at first.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Cause)]
pub struct CauseDoc {
    #[serde(rename = "type")]
    pub type_: InternedString,
    pub status: InternedString,
    pub reason: InternedString,
    /// The reason as one word, by which causes are grouped. A pool's `reason` may join those of several machines.
    pub short_reason: InternedString,
    pub message: InternedString,
    /// False if it only says what an ordinary install, change or deletion is waiting for.
    pub fault: bool,
    /// The kind of fault, such as `quota` or `registry`. Null for a change, and for a fault of no known kind.
    pub code: Option<InternedString>,
    /// Null if there is nothing to fix.
    pub owner: Option<Owner>,
}

impl CauseDoc {
    fn new(root: &RootCause, is_fault: bool) -> Self {
        let RootCause {
            cause:
                Cause {
                    type_,
                    status,
                    reason,
                    message,
                    code,
                    owner,
                },
            short_reason,
        } = root.clone();
        Self {
            type_,
            status,
            reason,
            short_reason,
            message,
            fault: is_fault,
            code,
            owner,
        }
    }
}

/// How many of a pool's nodes run one version.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = NodeVersion)]
pub struct NodeVersionDoc {
    pub version: InternedString,
    pub ready: u32,
    pub unready: u32,
}

impl From<NodeVersion> for NodeVersionDoc {
    fn from(
        NodeVersion {
            version,
            ready,
            unready,
        }: NodeVersion,
    ) -> Self {
        Self {
            version,
            ready,
            unready,
        }
    }
}

/// The fields that only a NodePool has.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = NodePoolFields)]
pub struct PoolDoc {
    pub hosted_cluster: InternedString,
    /// Nodes that are available.
    pub replicas: Option<u32>,
    pub desired_replicas: Option<u32>,
    /// Nodes by version, where the operator reports them.
    pub node_versions: Vec<NodeVersionDoc>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Condition)]
pub struct ConditionDoc {
    #[serde(rename = "type")]
    pub type_: InternedString,
    pub status: InternedString,
    pub reason: InternedString,
    pub message: InternedString,
    pub last_transition_time: Option<Time>,
    /// Null if the condition is as it should be.
    pub shows: Option<Finding>,
}

/// One object in full.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = FleetObjectDetail)]
pub struct DetailDoc {
    #[serde(flatten)]
    pub object: ObjectDoc,
    /// Those that stand out come first, best cause first. Empty while the object is stale.
    pub conditions: Vec<ConditionDoc>,
    /// What a stale object last said.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_known_conditions: Option<Vec<ConditionDoc>>,
    /// A cluster's pools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_pools: Option<Vec<ObjectDoc>>,
    /// A cluster's failing workloads. Null without `--control-planes`, and while it is healthy, stale or not read yet.
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        deserialize_with = "present"
    )]
    #[schema(value_type = Option<ControlPlaneDoc>)]
    pub control_plane: Option<Option<ControlPlaneDoc>>,
    /// For a cluster: whether control planes are read on its spoke, which takes `--control-planes` and direct access.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reads_control_plane: Option<bool>,
}

/// Keeps a field that is null apart from one that is absent.
fn present<'de, T: Deserialize<'de>, D: serde::Deserializer<'de>>(
    field: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}

impl ViewContext<'_> {
    pub fn object(&self, entry: &Entry) -> ObjectDoc {
        let object = &entry.object;
        let verdict = self.current(entry).map(|entry| &entry.verdict);
        let judged = verdict.filter(|_| object.unreadable.is_none());
        ObjectDoc {
            kind: object.kind(),
            spoke: self.spoke.name.present(),
            namespace: object.key.namespace.clone(),
            name: object.key.name.clone(),
            id: entry.id.present(),
            platform: object.platform.present(),
            version: object.version.present(),
            desired_version: object.desired_version.present(),
            target_version: entry
                .profile
                .attributes
                .get(Attribute::TargetVersion)
                .cloned(),
            health: self.health(entry),
            since: self.since(entry),
            available: judged.and_then(|verdict| verdict.available),
            progressing: judged.map(|verdict| verdict.progressing),
            degraded: judged.map(|verdict| verdict.degraded),
            operation: judged.and_then(|verdict| Some(verdict.underway?.operation)),
            stuck: self.stuck(entry).is_some(),
            paused: judged.is_some_and(|verdict| verdict.paused),
            silenced: entry.silenced,
            stale: verdict.is_none(),
            last_known_health: verdict.is_none().then_some(entry.verdict.health),
            cause: verdict.and_then(|verdict| {
                Some(CauseDoc::new(
                    verdict.cause.as_ref()?,
                    entry.fault().is_some(),
                ))
            }),
            incident: self.incident(entry).cloned(),
            labels: entry.profile.labels().cloned().collect(),
            dropped_labels: Some(object.dropped_labels).filter(|&dropped| dropped > 0),
            attributes: self
                .attributes(entry)
                .map(|(key, value)| (key.to_string(), value.into()))
                .collect(),
            pool: object.pool().map(|pool| PoolDoc {
                hosted_cluster: pool.cluster.clone(),
                replicas: judged.and(pool.replicas),
                desired_replicas: judged.and(pool.wanted),
                node_versions: judged
                    .map(|_| pool.node_versions.iter().cloned().map(Into::into).collect())
                    .unwrap_or_default(),
            }),
        }
    }

    pub fn detail(&self, entry: &Entry) -> DetailDoc {
        let (conditions, last_known_conditions) = match self.current(entry) {
            Some(_) => (conditions(entry), None),
            None => (Vec::new(), Some(conditions(entry))),
        };
        let view = self
            .spoke
            .view
            .as_ref()
            .filter(|_| entry.object.kind() == Kind::HostedCluster);
        let node_pools = view.map(|view| {
            view.pools_of(&entry.object.key)
                .map(|pool| self.object(pool))
                .collect()
        });
        let control_plane = view.map(|_| {
            self.spoke
                .control_planes
                .get(&entry.object.key)
                .map(|report| (&**report).into())
        });
        let reads_control_plane = view.map(|_| self.spoke.reads_control_planes);
        DetailDoc {
            object: self.object(entry),
            conditions,
            last_known_conditions,
            node_pools,
            control_plane,
            reads_control_plane,
        }
    }
}

fn conditions(entry: &Entry) -> Vec<ConditionDoc> {
    let all = &entry.object.conditions;
    let doc = |condition: Condition, shows| ConditionDoc {
        type_: condition.type_.clone(),
        status: condition.status.clone(),
        reason: condition.reason.clone(),
        message: condition.message.clone(),
        last_transition_time: condition.changed,
        shows,
    };
    let mut ordinary: Vec<_> = all.iter().map(Some).collect();
    let findings = entry.verdict.findings.iter();
    let mut docs: Vec<_> = findings
        .filter_map(|&(at, finding)| Some(doc(ordinary.get_mut(at)?.take()?, Some(finding))))
        .collect();
    docs.extend(
        ordinary
            .into_iter()
            .flatten()
            .map(|condition| doc(condition, None)),
    );
    docs
}
