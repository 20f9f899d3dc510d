//! A spoke that is read from the status feedback of its ManifestWorks on the hub.
//!
//! [`work`] pairs a work's [`manifests`] with its [`entries`] and decodes each pair as a direct spoke's object would
//! be. The [`WorkIndex`] turns what all the works say into one view.

mod entries;
mod manifests;
mod status;
#[cfg(test)]
mod tests;
mod work;
mod work_index;

use std::sync::Arc;

use work::Work;
pub use work::WorkDecoder;
pub use work_index::WorkIndex;

use super::{SourceEvent, WatchScope, decode::Decoder};
use crate::{
    k8s::{Collection, Decode, ReflectorEvent, WatchAction},
    model::{Failure, Key, Kind, Stage},
};

type ObjectId = (Kind, Key);

const HYPERSHIFT: &str = "hypershift.openshift.io";
const WORK: &str = "ManifestWork";

impl WorkDecoder {
    pub fn new(decoder: Arc<Decoder>, scope: &WatchScope) -> Result<Self, Failure> {
        let selector = scope.selector.as_deref().unwrap_or_default().parse();
        // No API server can apply a selector to the objects inside a work.
        let selector = selector.map_err(|error| Failure::config(format!("--selector: {error}")))?;
        Ok(Self {
            decoder,
            namespaces: scope.namespaces.clone(),
            selector,
        })
    }
}

impl Decode for WorkDecoder {
    type Item = Work;

    fn decode(&self, collection: &Collection, json: &str) -> Result<(Work, String), Failure> {
        let unnamed = || {
            Failure::new(
                Stage::Watch,
                format!("one of the {collection} has no readable metadata"),
            )
        };
        self.read(json).ok_or_else(unnamed)
    }

    fn text_bytes(work: &Work) -> usize {
        work.reports
            .values()
            .map(|report| report.object.conditions.bytes())
            .sum()
    }
}

/// Applies an event to the works, and says what that does to their objects.
pub fn translate(works: &mut WorkIndex, event: ReflectorEvent<Work>) -> SourceEvent {
    match event {
        ReflectorEvent::Listed { items, contact } => SourceEvent::Listed {
            objects: works.replace(items),
            blind_spot: works.blind_spot(),
            contact,
        },
        ReflectorEvent::Changed {
            action,
            item,
            resource_version,
            contact,
        } => {
            let updates = match action {
                WatchAction::Apply => works.put(item),
                WatchAction::Delete => works.remove(&item.uid),
            };
            SourceEvent::Changed {
                updates,
                blind_spot: works.blind_spot(),
                resource_version,
                contact,
            }
        }
        ReflectorEvent::Contact(contact) => SourceEvent::Contact(contact),
        ReflectorEvent::Failed(failure) => SourceEvent::Failed(failure),
    }
}
