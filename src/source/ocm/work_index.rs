//! Which works report which objects. Several works may report one object, which exists while any of them does.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    ObjectId,
    entries::NO_FEEDBACK,
    work::{ObjectReport, Work},
};
use crate::{
    index::Update,
    model::{Conditions, Detail, Failure, InternedString, Object, Stage},
};

#[derive(Default)]
pub struct WorkIndex {
    /// By UID.
    works: BTreeMap<InternedString, Work>,
    objects: BTreeMap<ObjectId, Reporters>,
    /// What is wrong with each work that may hold objects and names none.
    unreadable: BTreeMap<InternedString, String>,
}

struct Reporters {
    /// The UID of the first work. It serves as the object's UID, so that the identity is the same whichever work is used.
    first: InternedString,
    works: BTreeSet<InternedString>,
}

impl WorkIndex {
    /// Replaces all works, and returns all objects.
    pub fn replace(&mut self, works: Vec<Work>) -> Vec<Arc<Object>> {
        let listed: BTreeSet<_> = works.iter().map(|work| &work.uid).collect();
        let gone: Vec<_> = self
            .works
            .keys()
            .filter(|uid| !listed.contains(uid))
            .cloned()
            .collect();
        for uid in gone {
            self.remove(&uid);
        }
        for work in works {
            self.put(work);
        }
        self.objects
            .keys()
            .filter_map(|id| self.object(id))
            .collect()
    }

    pub fn put(&mut self, mut work: Work) -> Vec<Update> {
        let uid = work.uid.clone();
        let before = self.works.remove(&uid);
        keep_missing_as_unknown(&mut work, before.as_ref());
        let unreadable = work
            .incomplete
            .as_ref()
            .filter(|&reason| work.reports.is_empty() && reason != NO_FEEDBACK);
        if self.unreadable.remove(&uid).is_none() && unreadable.is_some() {
            tracing::warn!(
                work = work.name,
                error = unreadable,
                "cannot tell which objects a work holds"
            );
        }
        self.unreadable
            .extend(unreadable.map(|reason| (uid.clone(), format!("{}: {reason}", work.name))));
        for id in work.reports.keys() {
            let new = || Reporters {
                first: uid.clone(),
                works: BTreeSet::new(),
            };
            self.objects
                .entry(id.clone())
                .or_insert_with(new)
                .works
                .insert(uid.clone());
        }
        let held: BTreeSet<_> = work.reports.keys().cloned().collect();
        self.works.insert(uid.clone(), work);
        let dropped = before
            .into_iter()
            .flat_map(|before| before.reports.into_keys())
            .filter(|id| !held.contains(id));
        let mut updates: Vec<_> = dropped.map(|id| self.withdraw(&uid, id)).collect();
        updates.extend(held.into_iter().map(|id| self.update(id)));
        updates
    }

    pub fn remove(&mut self, uid: &InternedString) -> Vec<Update> {
        self.unreadable.remove(uid);
        let reported = self
            .works
            .remove(uid)
            .into_iter()
            .flat_map(|work| work.reports.into_keys());
        reported.map(|id| self.withdraw(uid, id)).collect()
    }

    pub fn blind_spot(&self) -> Option<Failure> {
        let count = self.unreadable.len();
        let first = self.unreadable.values().next()?;
        Some(Failure::new(
            Stage::Watch,
            format!("objects may be missing, as {count} of its works cannot be read; {first}"),
        ))
    }

    fn withdraw(&mut self, work: &InternedString, id: ObjectId) -> Update {
        if let Some(reporters) = self.objects.get_mut(&id) {
            reporters.works.remove(work);
            if reporters.works.is_empty() {
                self.objects.remove(&id);
            }
        }
        self.update(id)
    }

    fn update(&self, id: ObjectId) -> Update {
        self.object(&id)
            .map_or(Update::Delete(id.0, id.1), Update::Put)
    }

    /// Takes the status from the work with the latest transition (then with the most conditions), and the spec from a
    /// work that delivers the object.
    fn object(&self, id: &ObjectId) -> Option<Arc<Object>> {
        let Reporters { first, works } = self.objects.get(id)?;
        let reports = || {
            works
                .iter()
                .filter_map(|uid| Some((uid, self.works.get(uid)?.reports.get(id)?)))
        };
        let is_not_deleted = |report: &ObjectReport| report.object.deleted.is_none();
        let (_, best) = reports().max_by_key(|(_, report)| {
            let Object {
                unreadable,
                conditions,
                ..
            } = &*report.object;
            let changed = conditions
                .get(id.0.headline())
                .and_then(|headline| headline.changed);
            (
                unreadable.is_none(),
                changed,
                conditions.iter().len(),
                report.has_spec,
                is_not_deleted(report),
            )
        })?;
        let (work, owner) = reports().max_by_key(|(_, report)| {
            (
                report.has_spec,
                is_not_deleted(report),
                std::ptr::eq(*report, best),
            )
        })?;
        let mut object = combine(best, &owner.object);
        if object.uid == *work {
            object.uid = first.clone();
        }
        owner.selected.then(|| {
            if object == *best.object {
                best.object.clone()
            } else {
                Arc::new(object)
            }
        })
    }
}

fn combine(best: &ObjectReport, owner: &Object) -> Object {
    let mut object = Object {
        uid: owner.uid.clone(),
        created: owner.created,
        deleted: owner.deleted,
        ..Object::clone(&best.object)
    };
    if !best.has_spec {
        object.platform = owner.platform.clone();
        object.labels = owner.labels.clone();
        object.metric_labels = owner.metric_labels.clone();
        object.dropped_labels = owner.dropped_labels;
        object.release_digest = owner.release_digest.clone();
        object.attributes = owner
            .attributes
            .iter()
            .chain(best.object.attributes.iter())
            .collect();
        object.silenced |= owner.silenced;
        object.desired_version = object
            .desired_version
            .present()
            .unwrap_or_else(|| owner.desired_version.clone());
        match (&mut object.detail, &owner.detail) {
            (Detail::Cluster(cluster), Detail::Cluster(spec)) => cluster.id = spec.id.clone(),
            (Detail::Pool(pool), Detail::Pool(spec)) => {
                pool.cluster = spec.cluster.clone();
                pool.wanted = spec.wanted;
            }
            _ => {}
        }
    }
    object
}

/// When a work becomes unreadable, the objects that it reported before turn unknown. They are not deleted.
fn keep_missing_as_unknown(work: &mut Work, before: Option<&Work>) {
    let Some(reason) = &work.incomplete else {
        return;
    };
    for (id, report) in before.into_iter().flat_map(|before| &before.reports) {
        work.reports.entry(id.clone()).or_insert_with(|| {
            let unreadable = Some(format!("{}: {reason}", work.name).into());
            let mut object = Object {
                unreadable,
                conditions: Conditions::default(),
                ..Object::clone(&report.object)
            };
            if let Detail::Pool(pool) = &mut object.detail {
                pool.replicas = None;
                pool.node_versions = Box::default();
            }
            ObjectReport {
                object: Arc::new(object),
                ..*report
            }
        });
    }
}
