//! Keeps a spoke's verdicts true as its objects come and go. A cluster's verdict depends on its pools.

mod recheck;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use super::{Entry, LastKnownObject, Profile, entry::AvailabilityTime, view::View};
use crate::{
    health::{Catalogue, ClusterContext, Pools, Workers, control_plane, judge},
    model::{InternedString, Key, Kind, Object, PerKind, Time},
};

#[derive(Debug)]
pub enum Update {
    Put(Arc<Object>),
    Delete(Kind, Key),
}

impl Update {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Put(object) => object.kind(),
            Self::Delete(kind, _) => *kind,
        }
    }
}

/// Which of a spoke's objects fleetwatch can see.
#[derive(Clone, Copy, Debug, Default)]
pub struct Visibility {
    /// A selector picks the clusters, so a pool is shown only beside its cluster.
    pub selected: bool,
    /// A cluster may have pools that are not visible.
    pub pools_unknown: bool,
}

/// An entry before and after a change.
pub(super) type EntryChange = (Option<Arc<Entry>>, Option<Arc<Entry>>);

#[derive(Debug)]
pub(super) struct Objects {
    /// Shared with the published snapshot, and copied on write.
    pub view: Arc<View>,
    /// Pools whose cluster the selector leaves out.
    hidden: BTreeMap<Key, Arc<Entry>>,
    /// The pools that name each cluster, shown or hidden.
    members: BTreeMap<Key, Vec<Key>>,
    /// When each shown object's next grace period ends.
    rechecks: BTreeSet<(Time, Kind, Key)>,
    /// The namespaces whose control-plane operator has stopped, each with its last renewal.
    stopped_operators: BTreeMap<String, Time>,
    visibility: Visibility,
    catalogue: Arc<Catalogue>,
}

/// One call of [`Objects::apply`].
struct Batch {
    now: Time,
    observed_time: Duration,
    /// The clusters to judge again, each as it now is.
    clusters: BTreeMap<Key, Option<Arc<Object>>>,
    changes: Vec<EntryChange>,
}

impl Batch {
    fn new(now: Time, observed_time: Duration) -> Self {
        Self {
            now,
            observed_time,
            clusters: BTreeMap::new(),
            changes: Vec::new(),
        }
    }
}

impl Objects {
    pub fn new(visibility: Visibility, catalogue: Arc<Catalogue>) -> Self {
        Self {
            view: Arc::default(),
            hidden: BTreeMap::new(),
            members: BTreeMap::new(),
            rechecks: BTreeSet::new(),
            stopped_operators: BTreeMap::new(),
            visibility,
            catalogue,
        }
    }

    pub fn len(&self) -> usize {
        self.view.len() + self.hidden.len()
    }

    /// The updates that turn the present objects into `listed`.
    pub fn difference(&self, listed: Vec<Arc<Object>>) -> Vec<Update> {
        let mut kept = PerKind::<BTreeSet<&Key>>::default();
        for object in &listed {
            kept[object.kind()].insert(&object.key);
        }
        let shown = Kind::ALL
            .into_iter()
            .flat_map(|kind| self.view.entries[kind].keys().map(move |key| (kind, key)));
        let present = shown.chain(self.hidden.keys().map(|key| (Kind::NodePool, key)));
        let gone = present.filter(|&(kind, key)| !kept[kind].contains(key));
        let mut updates: Vec<_> = gone
            .map(|(kind, key)| Update::Delete(kind, key.clone()))
            .collect();
        updates.extend(listed.into_iter().map(Update::Put));
        updates
    }

    /// Applies `updates` as one step, and says what it changed in the view.
    pub fn apply(
        &mut self,
        updates: Vec<Update>,
        now: Time,
        observed_time: Duration,
    ) -> Vec<EntryChange> {
        let mut batch = Batch::new(now, observed_time);
        let mut pools = BTreeMap::new();
        for update in updates {
            let (kind, key, object) = match update {
                Update::Put(object) => (object.kind(), object.key.clone(), Some(object)),
                Update::Delete(kind, key) => (kind, key, None),
            };
            let target = if kind == Kind::NodePool {
                &mut pools
            } else {
                &mut batch.clusters
            };
            if self.get(kind, &key).map(|entry| &entry.object) == object.as_ref() {
                target.remove(&key);
            } else {
                target.insert(key, object);
            }
        }
        let changed = batch.clusters.iter().filter(|(key, after)| {
            self.get(Kind::HostedCluster, key)
                .map(|before| Profile::inheritance(&before.object))
                != after.as_deref().map(Profile::inheritance)
        });
        for key in changed
            .filter_map(|(cluster, _)| self.members.get(cluster))
            .flatten()
        {
            let present = || {
                self.get(Kind::NodePool, key)
                    .map(|entry| entry.object.clone())
            };
            pools.entry(key.clone()).or_insert_with(present);
        }
        self.rejudge(pools, batch)
    }

    /// Starts from what an earlier process knew, judged again by today's rules as of `now`.
    pub fn restore(&mut self, last_known: Vec<LastKnownObject>, now: Time) {
        let mut batch = Batch::new(now, Duration::ZERO);
        let mut pools = BTreeMap::new();
        for known in last_known {
            let verdict = known.verdict(&self.catalogue, now);
            let object = known.object;
            let kind = object.kind();
            let key = object.key.clone();
            let target = if kind == Kind::NodePool {
                &mut pools
            } else {
                &mut batch.clusters
            };
            target.insert(key.clone(), Some(object.clone()));
            self.stopped_operators.extend(
                verdict
                    .state
                    .operator_stopped
                    .map(|at| (control_plane::namespace(&key), at)),
            );
            let entry = Entry {
                object,
                verdict,
                id: InternedString::default(),
                silenced: false,
                profile: Profile::default(),
                availability_time: AvailabilityTime::default(),
            };
            self.set(kind, &key, Some(Arc::new(entry)));
        }
        self.rejudge(pools, batch);
    }

    /// Pools come first, as a cluster's verdict depends on theirs.
    fn rejudge(
        &mut self,
        pools: BTreeMap<Key, Option<Arc<Object>>>,
        mut batch: Batch,
    ) -> Vec<EntryChange> {
        for (key, object) in pools {
            self.rejudge_pool(&key, object, &mut batch);
        }
        for (key, object) in std::mem::take(&mut batch.clusters) {
            self.rejudge_cluster(&key, object, &mut batch);
        }
        batch.changes
    }

    fn get(&self, kind: Kind, key: &Key) -> Option<&Arc<Entry>> {
        let hidden = || self.hidden.get(key).filter(|_| kind == Kind::NodePool);
        self.view.entries[kind].get(key).or_else(hidden)
    }

    fn rejudge_pool(&mut self, key: &Key, object: Option<Arc<Object>>, batch: &mut Batch) {
        let before = self.get(Kind::NodePool, key).cloned();
        if let Some(before) = &before {
            let cluster = before.object.cluster_key();
            self.touch(&cluster, batch);
            self.members
                .entry(cluster.clone())
                .or_default()
                .retain(|member| member != key);
            if self.members.get(&cluster).is_some_and(Vec::is_empty) {
                self.members.remove(&cluster);
            }
            self.hidden.remove(key);
        }
        let shown = object.and_then(|object| {
            let cluster = self.touch(&object.cluster_key(), batch);
            self.members
                .entry(object.cluster_key())
                .or_default()
                .push(key.clone());
            let entry = self.judged(
                object,
                before.as_ref(),
                cluster.as_deref(),
                Workers::Unknown.into(),
                batch,
            );
            if self.visibility.selected && cluster.is_none() {
                self.hidden.insert(key.clone(), entry);
                return None;
            }
            Some(entry)
        });
        self.show(Kind::NodePool, key, shown, batch);
    }

    /// Marks a cluster to be judged again, and returns it as it now is.
    fn touch(&self, cluster: &Key, batch: &mut Batch) -> Option<Arc<Object>> {
        let present = || {
            self.get(Kind::HostedCluster, cluster)
                .map(|entry| entry.object.clone())
        };
        batch
            .clusters
            .entry(cluster.clone())
            .or_insert_with(present)
            .clone()
    }

    fn rejudge_cluster(&mut self, key: &Key, object: Option<Arc<Object>>, batch: &mut Batch) {
        let entry = object.map(|object| {
            let members = self.members.get(key).map_or(&[][..], Vec::as_slice);
            let pools = members
                .iter()
                .filter_map(|pool| self.get(Kind::NodePool, pool));
            let pools = if members.is_empty() && self.visibility.pools_unknown {
                Workers::Unknown.into()
            } else {
                Pools::of(pools.map(|pool| (&*pool.object, &pool.verdict)))
            };
            let context = ClusterContext {
                pools,
                operator_stopped: self.operator_stopped(key),
            };
            self.judged(
                object.clone(),
                self.get(Kind::HostedCluster, key),
                Some(&object),
                context,
                batch,
            )
        });
        self.show(Kind::HostedCluster, key, entry, batch);
    }

    /// The entry for `object`: `before` itself, if nothing about it has changed.
    fn judged(
        &self,
        object: Arc<Object>,
        before: Option<&Arc<Entry>>,
        cluster: Option<&Object>,
        context: ClusterContext,
        batch: &Batch,
    ) -> Arc<Entry> {
        let before = before.filter(|before| before.object.uid == object.uid);
        let earlier = before.map(|before| (&*before.object, &before.verdict));
        let verdict = judge(&object, earlier, context, &self.catalogue, batch.now);
        let silenced = object.silenced || cluster.is_some_and(|cluster| cluster.silenced);
        let id = cluster.and_then(Object::id).cloned().unwrap_or_default();
        let profile = Profile::new(&object, cluster.filter(|_| object.kind() == Kind::NodePool));
        let same = |before: &&Arc<Entry>| {
            Arc::ptr_eq(&before.object, &object)
                && (
                    &before.verdict,
                    &before.id,
                    before.silenced,
                    &before.profile,
                ) == (&verdict, &id, silenced, &profile)
        };
        before.filter(same).cloned().unwrap_or_else(|| {
            let entry = Entry {
                object,
                verdict,
                id,
                silenced,
                profile,
                availability_time: AvailabilityTime::starting(batch.observed_time),
            };
            Arc::new(entry.continuing(before.map(Arc::as_ref), batch.observed_time))
        })
    }

    fn set(&mut self, kind: Kind, key: &Key, after: Option<Arc<Entry>>) -> Option<Arc<Entry>> {
        let recheck = |entry: &Option<Arc<Entry>>| {
            Some((entry.as_ref()?.verdict.recheck_at?, kind, key.clone()))
        };
        let next = recheck(&after);
        let before = Arc::make_mut(&mut self.view).set(kind, key, after);
        if let Some(previous) = recheck(&before) {
            self.rechecks.remove(&previous);
        }
        self.rechecks.extend(next);
        before
    }

    fn show(&mut self, kind: Kind, key: &Key, after: Option<Arc<Entry>>, batch: &mut Batch) {
        if self.view.entries[kind].get(key).map(Arc::as_ptr) == after.as_ref().map(Arc::as_ptr) {
            return;
        }
        let before = self.set(kind, key, after.clone());
        if before
            .as_ref()
            .zip(after.as_ref())
            .is_some_and(|(before, after)| before.object.uid != after.object.uid)
        {
            batch.changes.extend([(before, None), (None, after)]);
        } else {
            batch.changes.push((before, after));
        }
    }
}
