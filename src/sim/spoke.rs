//! One simulated management cluster, as a test or a scenario drives it.

use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{
    Cluster, ClusterPhase, Fault, Platform, Pool, Resource, Target, now,
    objects::{SimObject, uuid},
    store::{NamespacedName, Table},
};

/// What a spoke has been asked so far. Requests that got a fault count too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Requests {
    pub total: u64,
    /// First pages of lists, apart from probes that ask for a single item and reads of the operators' Leases and version.
    pub lists: u64,
    pub watches: u64,
    pub open_connections: u64,
}

/// A spoke's objects and resourceVersion at one moment.
#[derive(Clone)]
pub struct Backup(u64, Vec<Table>);

pub struct Spoke {
    name: String,
    /// Open watches are the receivers.
    pub(super) state: watch::Sender<SpokeStore>,
    pub(super) requests: Mutex<Requests>,
    pub(super) last_token: Mutex<Option<String>>,
}

pub(super) struct SpokeStore {
    /// One counter for all resources, as etcd has.
    pub version: u64,
    pub tables: Vec<Table>,
    pub fault: Option<(Target, Fault)>,
    pub page_size: usize,
    pub latency: Duration,
    /// Open watches break when this counter changes.
    pub breaks: u64,
    /// Open watches end cleanly when this counter changes.
    pub farewells: u64,
}

impl SpokeStore {
    pub fn table(&self, resource: Resource) -> Option<&Table> {
        self.tables.iter().find(|table| table.resource == resource)
    }

    pub fn fault(&self, request: Target) -> Option<Fault> {
        let (target, fault) = self.fault?;
        target.covers(request).then_some(fault)
    }

    fn object(&self, resource: Resource, key: &NamespacedName) -> Option<&SimObject> {
        Some(&self.table(resource)?.objects.get(key)?.object)
    }

    pub fn objects(&self, resource: Resource) -> impl Iterator<Item = &SimObject> {
        let tables = self.table(resource).into_iter();
        tables.flat_map(|table| table.objects.values().map(|stored| &stored.object))
    }

    fn serve(&mut self, resource: Resource) -> &mut Table {
        let known = self.tables.iter().position(|t| t.resource == resource);
        let index = known.unwrap_or_else(|| {
            self.tables.push(Table::new(resource, self.version));
            self.tables.len() - 1
        });
        &mut self.tables[index]
    }

    fn write(&mut self, resource: Resource, key: NamespacedName, object: Option<SimObject>) {
        self.version += 1;
        let version = self.version;
        self.serve(resource).write(version, key, object);
    }
}

impl Spoke {
    pub(super) fn new(name: &str) -> Self {
        let version = 1000;
        let resources = [Resource::HOSTED_CLUSTERS, Resource::NODE_POOLS];
        Self {
            name: name.to_owned(),
            state: watch::Sender::new(SpokeStore {
                version,
                tables: resources.map(|r| Table::new(r, version)).into(),
                fault: None,
                page_size: usize::MAX,
                latency: Duration::ZERO,
                breaks: 0,
                farewells: 0,
            }),
            requests: Mutex::default(),
            last_token: Mutex::default(),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn requests(&self) -> Requests {
        *self.requests.lock()
    }

    /// The bearer token of the latest request. Any token is accepted.
    pub fn last_token(&self) -> Option<String> {
        self.last_token.lock().clone()
    }

    /// Makes every request wait this long for its response, as a distant server or a full queue does.
    pub fn set_latency(&self, latency: Duration) {
        self.state.send_modify(|state| state.latency = latency);
    }

    /// Adds healthy clusters with two pools each.
    pub fn populate(&self, clusters: usize, platform: Platform, rng: &mut Rng) {
        for _ in 0..clusters {
            let cluster = self.new_cluster(platform, rng);
            for pool in cluster.pools() {
                self.put_pool(pool);
            }
            self.put_cluster(cluster);
        }
        self.compact();
    }

    /// A healthy cluster whose name is free here.
    pub(super) fn new_cluster(&self, platform: Platform, rng: &mut Rng) -> Cluster {
        loop {
            let cluster = Cluster::random(platform, rng, now()).placed_on(&self.name);
            let state = self.state.borrow();
            if (state.object(Resource::HOSTED_CLUSTERS, &cluster.key())).is_none() {
                return cluster;
            }
        }
    }

    pub fn put_cluster(&self, cluster: Cluster) {
        let key = cluster.key();
        self.put(Resource::HOSTED_CLUSTERS, key, SimObject::Cluster(cluster));
    }

    pub fn put_pool(&self, pool: Pool) {
        self.put(Resource::NODE_POOLS, pool.key(), SimObject::Pool(pool));
    }

    /// Creates or replaces any object, unchecked. One without a UID keeps its predecessor's.
    pub fn put_json(&self, resource: Resource, mut object: Value) {
        let metadata = &mut object["metadata"];
        let text = |field: &str| metadata[field].as_str().unwrap_or_default().into();
        let key: NamespacedName = (text("namespace"), text("name"));
        if metadata["uid"].is_null() {
            metadata["uid"] = match self.state.borrow().object(resource, &key) {
                Some(before) => before.to_json()["metadata"]["uid"].take(),
                None => json!(uuid(fastrand::u64(..)).to_string()),
            };
        }
        self.put(resource, key, SimObject::Json(object));
    }

    fn put(&self, resource: Resource, key: NamespacedName, object: SimObject) {
        (self.state).send_modify(|state| state.write(resource, key, Some(object)));
    }

    /// Removes an object, and says whether it was there.
    pub fn delete(&self, resource: Resource, namespace: &str, name: &str) -> bool {
        let key = (namespace.into(), name.into());
        self.state.send_if_modified(|state| {
            let present = state.object(resource, &key).is_some();
            if present {
                state.write(resource, key, None);
            }
            present
        })
    }

    /// The objects of a resource, ready to be created on a real API server.
    pub fn objects(&self, resource: Resource) -> Vec<Value> {
        let state = self.state.borrow();
        state.objects(resource).map(SimObject::to_json).collect()
    }

    /// One object of a resource, in the form of [`Self::objects`].
    pub fn object(&self, resource: Resource, namespace: &str, name: &str) -> Option<Value> {
        self.state
            .borrow()
            .object(resource, &(namespace.into(), name.into()))
            .map(SimObject::to_json)
    }

    /// The generated clusters.
    pub fn clusters(&self) -> Vec<Cluster> {
        let state = self.state.borrow();
        let objects = state.objects(Resource::HOSTED_CLUSTERS);
        objects.filter_map(SimObject::as_cluster).cloned().collect()
    }

    /// Sends one event: a generated cluster breaks, or a broken one recovers. Returns it.
    pub fn churn(&self, rng: &mut Rng) -> Option<Cluster> {
        let mut cluster = {
            let state = self.state.borrow();
            let table = state.table(Resource::HOSTED_CLUSTERS)?;
            rng.choice(table.objects.values())?
                .object
                .as_cluster()?
                .clone()
        };
        let phase = match cluster.phase() {
            ClusterPhase::Ready => rng.choice(ClusterPhase::FAULTS)?,
            _ => ClusterPhase::Ready,
        };
        cluster.enter(phase, now());
        self.put_cluster(cluster.clone());
        Some(cluster)
    }

    /// Serves a resource even while it has no objects.
    pub fn install(&self, resource: Resource) {
        self.state.send_modify(|state| {
            state.serve(resource);
        });
    }

    /// Forgets a resource and its objects, as when its CRD is deleted.
    pub fn uninstall(&self, resource: Resource) {
        (self.state).send_modify(|state| state.tables.retain(|t| t.resource != resource));
    }

    /// Answers lists in pages of at most this many objects, whatever their `limit`.
    pub fn set_page_size(&self, size: usize) {
        (self.state).send_modify(|state| state.page_size = size.max(1));
    }

    /// Misbehaves from now on, in place of any earlier fault.
    pub fn inject(&self, target: Target, fault: Fault) {
        (self.state).send_modify(|state| state.fault = Some((target, fault)));
    }

    /// Answers new requests properly again. Those that hang go on hanging.
    pub fn heal(&self) {
        self.state.send_modify(|state| state.fault = None);
    }

    /// Breaks the connection of every open watch.
    pub fn disconnect(&self) {
        self.state.send_modify(|state| state.breaks += 1);
    }

    /// Ends every open watch cleanly, as a server that shuts down does.
    pub fn end_watches(&self) {
        self.state.send_modify(|state| state.farewells += 1);
    }

    /// Forgets history, so that every earlier version and `continue` token gets a 410.
    pub fn compact(&self) {
        self.state.send_modify(|state| {
            for table in &mut state.tables {
                table.compact(state.version);
            }
        });
    }

    pub fn backup(&self) -> Backup {
        let state = self.state.borrow();
        Backup(state.version, state.tables.clone())
    }

    /// Goes back to a backup, resourceVersion and all. Open watches stay open, at a resourceVersion in the future.
    pub fn restore(&self, backup: &Backup) {
        self.state
            .send_modify(|state| Backup(state.version, state.tables) = backup.clone());
    }
}
