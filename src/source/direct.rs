//! A spoke that is watched through its own API server.

use std::sync::Arc;

use super::{SourceEvent, decode::Decoder};
use crate::{
    access,
    index::Update,
    k8s::{Collection, Decode, ReflectorEvent, WatchAction},
    model::{Failure, Kind, Object, Stage},
};

pub(super) fn kind_of(collection: &Collection) -> Kind {
    if *collection.access == access::HOSTED_CLUSTERS {
        Kind::HostedCluster
    } else {
        Kind::NodePool
    }
}

impl Decode for Arc<Decoder> {
    type Item = Arc<Object>;

    fn decode(
        &self,
        collection: &Collection,
        json: &str,
    ) -> Result<(Arc<Object>, String), Failure> {
        let (object, resource_version) =
            Decoder::decode(self, kind_of(collection), json).map_err(|why| {
                Failure::new(
                    Stage::Watch,
                    format!("one of the {collection} cannot be read, or even named: {why}"),
                )
            })?;
        Ok((Arc::new(object), resource_version))
    }

    fn text_bytes(object: &Arc<Object>) -> usize {
        object.conditions.bytes()
    }
}

pub fn translate(event: ReflectorEvent<Arc<Object>>) -> SourceEvent {
    match event {
        ReflectorEvent::Listed { items, contact } => SourceEvent::Listed {
            objects: items,
            blind_spot: None,
            contact,
        },
        ReflectorEvent::Changed {
            action,
            item,
            resource_version,
            contact,
        } => {
            let update = match action {
                WatchAction::Apply => Update::Put(item),
                WatchAction::Delete => Update::Delete(item.kind(), item.key.clone()),
            };
            SourceEvent::Changed {
                updates: vec![update],
                blind_spot: None,
                resource_version,
                contact,
            }
        }
        ReflectorEvent::Contact(contact) => SourceEvent::Contact(contact),
        ReflectorEvent::Failed(failure) => SourceEvent::Failed(failure),
    }
}
