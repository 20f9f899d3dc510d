//! Keeps a spoke's verdicts true as its objects come and go. Clusters and pools bear on each other.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use super::{Entry, LastKnownObject, entry::Meter, view::View};
use crate::{
    health::{Catalogue, Pools, Workers, judge},
    model::{Key, Kind, Object, PerKind, Text, Time},
};

#[derive(Debug)]
pub enum Update {
    Put(Arc<Object>),
    Delete(Kind, Key),
}

/// How much of a spoke is in sight.
#[derive(Clone, Copy, Debug, Default)]
pub struct Visibility {
    /// A selector picks the clusters, so a pool is shown only beside its cluster.
    pub selected: bool,
    /// A cluster with no pool in sight may have some all the same.
    pub pools_unknown: bool,
}

/// An entry before and after a change.
pub(super) type Step = (Option<Arc<Entry>>, Option<Arc<Entry>>);

#[derive(Debug)]
pub(super) struct Objects {
    /// Copied on the first write after a reader took it, so that readers never hold up a watch.
    pub view: Arc<View>,
    /// Pools whose cluster the selector leaves out.
    hidden: BTreeMap<Key, Arc<Entry>>,
    /// The pools that name each cluster, shown or hidden.
    members: BTreeMap<Key, Vec<Key>>,
    scope: Visibility,
    catalogue: Arc<Catalogue>,
}

/// One call of [`Objects::apply`].
struct Pass {
    now: Time,
    stopwatch: Duration,
    /// The clusters to judge again, each as it now is.
    clusters: BTreeMap<Key, Option<Arc<Object>>>,
    steps: Vec<Step>,
}

impl Objects {
    pub fn new(scope: Visibility, catalogue: Arc<Catalogue>) -> Self {
        Self { view: Arc::default(), hidden: BTreeMap::new(), members: BTreeMap::new(), scope, catalogue }
    }

    pub fn len(&self) -> usize {
        Kind::ALL.iter().map(|&kind| self.view.entries[kind].len()).sum::<usize>() + self.hidden.len()
    }

    /// The updates that turn the present objects into `listed`.
    pub fn difference(&self, listed: Vec<Arc<Object>>) -> Vec<Update> {
        let mut kept = PerKind::<BTreeSet<&Key>>::default();
        for object in &listed {
            kept[object.kind()].insert(&object.key);
        }
        let shown = Kind::ALL.into_iter().flat_map(|kind| self.view.entries[kind].keys().map(move |key| (kind, key)));
        let present = shown.chain(self.hidden.keys().map(|key| (Kind::NodePool, key)));
        let gone = present.filter(|&(kind, key)| !kept[kind].contains(key));
        let mut updates: Vec<_> = gone.map(|(kind, key)| Update::Delete(kind, key.clone())).collect();
        updates.extend(listed.into_iter().map(Update::Put));
        updates
    }

    /// Applies `updates` as one step, and says what it changed in the view.
    pub fn apply(&mut self, updates: Vec<Update>, now: Time, stopwatch: Duration) -> Vec<Step> {
        let mut pass = Pass { now, stopwatch, clusters: BTreeMap::new(), steps: Vec::new() };
        let mut pools = BTreeMap::new();
        for update in updates {
            let (kind, key, object) = match update {
                Update::Put(object) => (object.kind(), object.key.clone(), Some(object)),
                Update::Delete(kind, key) => (kind, key, None),
            };
            let target = if kind == Kind::NodePool { &mut pools } else { &mut pass.clusters };
            if self.get(kind, &key).map(|entry| &entry.object) == object.as_ref() {
                target.remove(&key);
            } else {
                target.insert(key, object);
            }
        }
        // Pools take nothing from their cluster but this.
        let passed_on = |cluster: &Object| (cluster.id().cloned(), cluster.silenced);
        let bearing = pass.clusters.iter().filter(|(key, after)| {
            self.get(Kind::HostedCluster, key).map(|before| passed_on(&before.object))
                != after.as_deref().map(passed_on)
        });
        for key in bearing.filter_map(|(cluster, _)| self.members.get(cluster)).flatten() {
            let present = || self.get(Kind::NodePool, key).map(|entry| entry.object.clone());
            pools.entry(key.clone()).or_insert_with(present);
        }
        self.settle(pools, pass)
    }

    /// Starts from what an earlier process knew, judged again by today's rules.
    pub fn restore(&mut self, remembered: Vec<LastKnownObject>, now: Time) {
        let mut pass = Pass { now, stopwatch: Duration::ZERO, clusters: BTreeMap::new(), steps: Vec::new() };
        let mut pools = BTreeMap::new();
        for each in remembered {
            let (verdict, object) = (each.verdict(&self.catalogue, now), each.object);
            let (kind, key) = (object.kind(), object.key.clone());
            let target = if kind == Kind::NodePool { &mut pools } else { &mut pass.clusters };
            target.insert(key.clone(), Some(object.clone()));
            let entry = Entry { object, verdict, id: Text::default(), silenced: false, meter: Meter::default() };
            Arc::make_mut(&mut self.view).set(kind, &key, Some(Arc::new(entry)));
        }
        self.settle(pools, pass);
    }

    /// Pools come first, as a cluster's verdict depends on theirs.
    fn settle(&mut self, pools: BTreeMap<Key, Option<Arc<Object>>>, mut pass: Pass) -> Vec<Step> {
        for (key, object) in pools {
            self.settle_pool(&key, object, &mut pass);
        }
        for (key, object) in std::mem::take(&mut pass.clusters) {
            self.settle_cluster(&key, object, &mut pass);
        }
        pass.steps
    }

    fn get(&self, kind: Kind, key: &Key) -> Option<&Arc<Entry>> {
        let hidden = || self.hidden.get(key).filter(|_| kind == Kind::NodePool);
        self.view.entries[kind].get(key).or_else(hidden)
    }

    fn settle_pool(&mut self, key: &Key, object: Option<Arc<Object>>, pass: &mut Pass) {
        let before = self.get(Kind::NodePool, key).cloned();
        if let Some(before) = &before {
            let cluster = before.object.cluster_key();
            self.touch(&cluster, pass);
            self.members.entry(cluster.clone()).or_default().retain(|member| member != key);
            if self.members.get(&cluster).is_some_and(Vec::is_empty) {
                self.members.remove(&cluster);
            }
            self.hidden.remove(key);
        }
        let shown = object.and_then(|object| {
            let cluster = self.touch(&object.cluster_key(), pass);
            self.members.entry(object.cluster_key()).or_default().push(key.clone());
            let entry = self.judged(object, before.as_ref(), cluster.as_deref(), Workers::Unknown.into(), pass);
            if self.scope.selected && cluster.is_none() {
                self.hidden.insert(key.clone(), entry);
                return None;
            }
            Some(entry)
        });
        self.show(Kind::NodePool, key, shown, pass);
    }

    /// Marks a cluster to be judged again, and returns it as it now is.
    fn touch(&self, cluster: &Key, pass: &mut Pass) -> Option<Arc<Object>> {
        let present = || self.get(Kind::HostedCluster, cluster).map(|entry| entry.object.clone());
        pass.clusters.entry(cluster.clone()).or_insert_with(present).clone()
    }

    fn settle_cluster(&mut self, key: &Key, object: Option<Arc<Object>>, pass: &mut Pass) {
        let entry = object.map(|object| {
            let members = self.members.get(key).map_or(&[][..], Vec::as_slice);
            let pools = members.iter().filter_map(|pool| self.get(Kind::NodePool, pool));
            let pools = if members.is_empty() && self.scope.pools_unknown {
                Workers::Unknown.into()
            } else {
                Pools::of(pools.map(|pool| (&*pool.object, &pool.verdict)))
            };
            self.judged(object.clone(), self.get(Kind::HostedCluster, key), Some(&object), pools, pass)
        });
        self.show(Kind::HostedCluster, key, entry, pass);
    }

    /// The entry for `object`: `before` itself, if nothing about it has changed.
    fn judged(
        &self,
        object: Arc<Object>,
        before: Option<&Arc<Entry>>,
        cluster: Option<&Object>,
        pools: Pools,
        pass: &Pass,
    ) -> Arc<Entry> {
        let before = before.filter(|before| before.object.uid == object.uid);
        let earlier = before.map(|before| (&*before.object, &before.verdict));
        let verdict = judge(&object, earlier, pools, &self.catalogue, pass.now);
        let silenced = object.silenced || cluster.is_some_and(|cluster| cluster.silenced);
        let id = cluster.and_then(Object::id).cloned().unwrap_or_default();
        let same = |before: &&Arc<Entry>| {
            Arc::ptr_eq(&before.object, &object)
                && (&before.verdict, &before.id, before.silenced) == (&verdict, &id, silenced)
        };
        before.filter(same).cloned().unwrap_or_else(|| {
            let meter = before.map_or(Meter::starting(pass.stopwatch), |before| before.meter(pass.stopwatch));
            Arc::new(Entry { object, verdict, id, silenced, meter })
        })
    }

    fn show(&mut self, kind: Kind, key: &Key, after: Option<Arc<Entry>>, pass: &mut Pass) {
        if self.view.entries[kind].get(key).map(Arc::as_ptr) == after.as_ref().map(Arc::as_ptr) {
            return;
        }
        let before = Arc::make_mut(&mut self.view).set(kind, key, after.clone());
        if before.as_ref().zip(after.as_ref()).is_some_and(|(before, after)| before.object.uid != after.object.uid) {
            pass.steps.extend([(before, None), (None, after)]);
        } else {
            pass.steps.push((before, after));
        }
    }
}
