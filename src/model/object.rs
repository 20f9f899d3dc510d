use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

use super::{Attribute, Attributes, Conditions, InternedString, Labels, Time, string_enum};

string_enum! {
    /// The two kinds that fleetwatch judges.
    Kind {
        HostedCluster = "HostedCluster",
        NodePool = "NodePool",
    }
}

impl Kind {
    /// The type of the condition that says whether it serves.
    pub fn headline(self) -> &'static str {
        match self {
            Self::HostedCluster => "Available",
            Self::NodePool => "Ready",
        }
    }
}

/// One `T` for each [`Kind`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PerKind<T>([T; 2]);

impl<T> Index<Kind> for PerKind<T> {
    type Output = T;

    fn index(&self, kind: Kind) -> &T {
        &self.0[kind as usize]
    }
}

impl<T> IndexMut<Kind> for PerKind<T> {
    fn index_mut(&mut self, kind: Kind) -> &mut T {
        &mut self.0[kind as usize]
    }
}

/// Names an object of one kind on one spoke.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub namespace: InternedString,
    pub name: InternedString,
}

/// What is kept of a HostedCluster or a NodePool. Absent text is empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub key: Key,
    pub uid: InternedString,
    pub created: Option<Time>,
    pub deleted: Option<Time>,
    pub platform: InternedString,
    pub version: InternedString,
    pub desired_version: InternedString,
    /// The digest by which its spec names its release image, if it names it by one.
    pub release_digest: Option<InternedString>,
    pub silenced: bool,
    /// What its own spec and status give. A pool inherits more.
    pub attributes: Attributes,
    /// Its Kubernetes labels, and the values of `--metric-label`.
    pub labels: Labels,
    /// How many labels are left out for being over the limit.
    pub dropped_labels: u32,
    /// Extra labels for the `_info` series.
    pub metric_labels: Labels,
    pub conditions: Conditions,
    /// Why the rest of this object could not be read, if it could not.
    pub unreadable: Option<InternedString>,
    /// Set while `metadata.generation` is ahead of what the operator has read.
    pub unobserved: Option<Box<UnobservedSpec>>,
    pub detail: Detail,
}

#[derive(Clone, Debug, PartialEq)]
pub struct UnobservedSpec {
    pub generation: u64,
    /// Zero if the operator has never read the object.
    pub observed_generation: u64,
    /// When the spec was last written, if `managedFields` says so.
    pub written: Option<Time>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Detail {
    Cluster(Cluster),
    Pool(Pool),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cluster {
    pub id: InternedString,
    /// HyperShift's own note that the cluster was once available.
    pub has_been_available: bool,
    /// From `status.version`, which completes only once there are workers.
    pub rollout: Option<VersionHistory>,
    /// From `status.controlPlaneVersion`, which older operators do not write.
    pub control_plane_rollout: Option<VersionHistory>,
    /// `spec.controlPlaneRelease` is set, so the two histories need not reach the same version.
    pub has_control_plane_release: bool,
    pub auto_node: AutoNode,
    /// An annotation tells HyperShift to scale the control-plane operator to zero.
    pub operator_scaled_down: bool,
}

/// Karpenter's nodes, which no NodePool counts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct AutoNode {
    pub nodes: u32,
    /// The nodes that it has or wants.
    pub claims: u32,
}

/// A version history, reduced to its newest entry and whether any entry ever completed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct VersionHistory {
    pub version: InternedString,
    pub partial: bool,
    pub started: Option<Time>,
    pub completed: Option<Time>,
    /// When an earlier attempt at the same version began, if no higher version came in between.
    pub first_attempt: Option<Time>,
    pub ever_completed: bool,
    /// The latest other version in the history.
    pub previous_version: Option<InternedString>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pool {
    pub cluster: InternedString,
    pub has_status: bool,
    /// `None` through OCM.
    pub generation: Option<u64>,
    /// When its spec was last written, by `managedFields`. It is read only while the pool is not at rest.
    pub spec_written: Option<Time>,
    pub autoscaled: bool,
    /// HyperShift makes no machines for it, as on platform None and IBM Cloud UPI.
    pub user_provisioned: bool,
    /// Available machines. `None` where partial feedback leaves it out.
    pub replicas: Option<u32>,
    /// `None` where the spec is not known.
    pub wanted: Option<u32>,
    pub node_versions: Box<[NodeVersion]>,
}

/// How many of a pool's nodes run one version.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeVersion {
    pub version: InternedString,
    pub ready: u32,
    pub unready: u32,
}

impl Object {
    /// An object of which only the name is known.
    pub fn bare(kind: Kind, key: Key) -> Self {
        Self {
            key,
            uid: InternedString::default(),
            created: None,
            deleted: None,
            platform: InternedString::default(),
            version: InternedString::default(),
            desired_version: InternedString::default(),
            release_digest: None,
            silenced: false,
            attributes: Attributes::default(),
            labels: Labels::default(),
            dropped_labels: 0,
            metric_labels: Labels::default(),
            conditions: Conditions::default(),
            unreadable: None,
            unobserved: None,
            detail: match kind {
                Kind::HostedCluster => Detail::Cluster(Cluster::default()),
                Kind::NodePool => Detail::Pool(Pool::default()),
            },
        }
    }

    pub fn kind(&self) -> Kind {
        match self.detail {
            Detail::Cluster(_) => Kind::HostedCluster,
            Detail::Pool(_) => Kind::NodePool,
        }
    }

    /// The release that it asks for, as far as the object alone tells.
    pub fn target_version(&self) -> &InternedString {
        let desired = Some(&self.desired_version).filter(|desired| !desired.is_empty());
        self.attributes
            .get(Attribute::TargetVersion)
            .or(desired)
            .unwrap_or(&self.version)
    }

    /// A cluster's id.
    pub fn id(&self) -> Option<&InternedString> {
        match &self.detail {
            Detail::Cluster(cluster) => Some(&cluster.id),
            Detail::Pool(_) => None,
        }
    }

    pub fn pool(&self) -> Option<&Pool> {
        match &self.detail {
            Detail::Pool(pool) => Some(pool),
            Detail::Cluster(_) => None,
        }
    }

    /// The cluster that this object is, or belongs to. That cluster need not exist.
    pub fn cluster_key(&self) -> Key {
        let name = self.pool().map_or(&self.key.name, |pool| &pool.cluster);
        Key {
            namespace: self.key.namespace.clone(),
            name: name.clone(),
        }
    }
}
