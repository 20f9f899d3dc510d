//! What a spoke holds of one resource: its objects, and enough history to serve watches and pages.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use super::objects::SimObject;

/// How many changes a table remembers. A version older than these is gone.
const HISTORY: usize = 1024;

/// A namespaced kind that a spoke can serve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource {
    /// `group/version`, or `v1` for the core group.
    pub api_version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
}

impl Resource {
    pub const HOSTED_CLUSTERS: Self = Self {
        api_version: "hypershift.openshift.io/v1beta1",
        kind: "HostedCluster",
        plural: "hostedclusters",
    };
    pub const NODE_POOLS: Self = Self {
        api_version: "hypershift.openshift.io/v1beta1",
        kind: "NodePool",
        plural: "nodepools",
    };
    pub const COMPONENTS: Self = Self {
        kind: "ControlPlaneComponent",
        plural: "controlplanecomponents",
        ..Self::HOSTED_CLUSTERS
    };
    pub const DEPLOYMENTS: Self = Self {
        api_version: "apps/v1",
        kind: "Deployment",
        plural: "deployments",
    };
    pub const STATEFUL_SETS: Self = Self {
        api_version: "apps/v1",
        kind: "StatefulSet",
        plural: "statefulsets",
    };
    pub const PODS: Self = Self {
        api_version: "v1",
        kind: "Pod",
        plural: "pods",
    };
    pub const LEASES: Self = Self {
        api_version: "coordination.k8s.io/v1",
        kind: "Lease",
        plural: "leases",
    };
    pub const CONFIG_MAPS: Self = Self {
        api_version: "v1",
        kind: "ConfigMap",
        plural: "configmaps",
    };

    /// Unless a spoke stores objects of one of these, its lists are generated from the clusters.
    pub(super) const GENERATED: [Self; 8] = [
        Self::LEASES,
        Self::CONFIG_MAPS,
        Self::COMPONENTS,
        Self::DEPLOYMENTS,
        Self::STATEFUL_SETS,
        Self::PODS,
        Self {
            api_version: "apps/v1",
            kind: "DaemonSet",
            plural: "daemonsets",
        },
        Self {
            api_version: "batch/v1",
            kind: "CronJob",
            plural: "cronjobs",
        },
    ];
}

/// Namespace and name.
pub(super) type NamespacedName = (Arc<str>, Arc<str>);

pub(super) struct VersionedObject {
    pub version: u64,
    pub object: SimObject,
}

#[derive(Clone)]
pub(super) struct LoggedWrite {
    pub version: u64,
    pub key: NamespacedName,
    pub before: Option<Arc<VersionedObject>>,
    pub after: Option<Arc<VersionedObject>>,
}

#[derive(Clone)]
pub(super) struct Table {
    pub resource: Resource,
    pub objects: BTreeMap<NamespacedName, Arc<VersionedObject>>,
    history: VecDeque<LoggedWrite>,
    /// The oldest version from which every later change is still known.
    oldest: u64,
}

impl Table {
    pub fn new(resource: Resource, version: u64) -> Self {
        Self {
            resource,
            objects: BTreeMap::new(),
            history: VecDeque::new(),
            oldest: version,
        }
    }

    /// Stores an object, or with `None` removes it.
    pub fn write(&mut self, version: u64, key: NamespacedName, object: Option<SimObject>) {
        let after = object.map(|object| Arc::new(VersionedObject { version, object }));
        let before = match &after {
            Some(stored) => self.objects.insert(key.clone(), stored.clone()),
            None => self.objects.remove(&key),
        };
        if self.history.len() == HISTORY
            && let Some(forgotten) = self.history.pop_front()
        {
            self.oldest = forgotten.version;
        }
        self.history.push_back(LoggedWrite {
            version,
            key,
            before,
            after,
        });
    }

    pub fn compact(&mut self, version: u64) {
        self.history = VecDeque::new();
        self.oldest = version;
    }

    /// The changes after `version`, oldest first, unless some are forgotten.
    pub fn since(&self, version: u64) -> Option<impl DoubleEndedIterator<Item = &LoggedWrite>> {
        let first = self.history.partition_point(|c| c.version <= version);
        (version >= self.oldest).then(|| self.history.range(first..))
    }

    /// The objects as they were at `version`, unless it is forgotten.
    pub fn at(&self, version: u64) -> Option<BTreeMap<&NamespacedName, &Arc<VersionedObject>>> {
        let mut objects: BTreeMap<_, _> = self.objects.iter().collect();
        for change in self.since(version)?.rev() {
            match &change.before {
                Some(stored) => objects.insert(&change.key, stored),
                None => objects.remove(&change.key),
            };
        }
        Some(objects)
    }
}
