//! A spoke that is read from the status feedback of its ManifestWorks on the hub.
//!
//! [`work`] pairs a work's [`manifests`] with its [`entries`] and decodes each pair as a direct spoke's object would
//! be. The [`WorkIndex`] turns what all the works say into one view.

mod entries;
mod manifests;
mod selector;
mod status;
#[cfg(test)]
mod tests;
mod work;
mod work_index;

use std::sync::Arc;

use parking_lot::Mutex;
use work::{Work, WorkDecoder};
use work_index::WorkIndex;

use super::{WatchScope, decode::Decoder};
use crate::{
    index::Update,
    k8s::{
        Collection, Mirror, Verb,
        list::{too_many, within_limits},
    },
    limits,
    model::{Failure, Key, Kind, Stage, Time},
    state::SharedSpoke,
};

type ObjectId = (Kind, Key);

const HYPERSHIFT: &str = "hypershift.openshift.io";
const WORK: &str = "ManifestWork";

pub struct Feedback {
    spoke: SharedSpoke,
    reader: WorkDecoder,
    work_index: Mutex<WorkIndex>,
}

impl Feedback {
    pub fn new(spoke: SharedSpoke, decoder: Arc<Decoder>, watch_scope: &WatchScope) -> Result<Self, Failure> {
        let selector = selector::parse(watch_scope.selector.as_deref().unwrap_or_default())?;
        let reader = WorkDecoder { decoder, namespaces: watch_scope.namespaces.clone(), selector };
        Ok(Self { spoke, reader, work_index: Mutex::default() })
    }
}

impl Mirror for Feedback {
    type Item = Work;

    fn decode(&self, collection: &Collection, json: &str) -> Result<(Work, String), Failure> {
        let unnamed = || Failure::new(Stage::Watch, format!("one of the {collection} has no readable metadata"));
        self.reader.read(json).ok_or_else(unnamed)
    }

    fn weight(work: &Work) -> usize {
        work.reports.values().map(|report| report.object.conditions.bytes()).sum()
    }

    fn replace(&self, works: Vec<Work>, as_of: Time) -> Result<(), Failure> {
        let objects = self.work_index.lock().replace(works);
        if objects.len() > limits::SPOKE_OBJECTS {
            return Err(too_many());
        }
        self.spoke.with(|spoke, now| {
            spoke.blind_spot = self.work_index.lock().blind_spot();
            spoke.replace(objects, as_of, now);
        });
        Ok(())
    }

    fn apply(&self, verb: Verb, work: Work, version: &str) -> Result<(), Failure> {
        let updates = match verb {
            Verb::Put => self.work_index.lock().put(work),
            Verb::Delete => self.work_index.lock().remove(&work.uid),
        };
        let kind_of = |update: &Update| match update {
            Update::Put(object) => object.kind(),
            Update::Delete(kind, _) => *kind,
        };
        self.spoke.with(|spoke, now| {
            let touched = Kind::ALL.into_iter().filter(|&kind| updates.iter().any(|update| kind_of(update) == kind));
            touched.for_each(|kind| spoke.count_event(kind));
            spoke.blind_spot = self.work_index.lock().blind_spot();
            spoke.apply(updates, version, now);
            within_limits(spoke)
        })
    }

    fn contact(&self, at: Time) {
        self.spoke.with(|spoke, now| spoke.contact(at, now));
    }

    fn fail(&self, failure: Failure) {
        self.spoke.with(|spoke, now| spoke.fail(failure, now));
    }

    fn credential_expires(&self, at: Option<Time>) {
        self.spoke.with(|spoke, _| spoke.credential_expiry = at);
    }
}
