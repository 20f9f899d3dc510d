//! Turns what an API server sends into HostedClusters and NodePools.
//!
//! A spoke is read either [`direct`]ly or through [`ocm`]. Both give the same [`SourceEvent`]s.

pub mod control_plane;
pub mod decode;
pub mod direct;
pub mod ocm;
pub mod operators;
mod scope;

use std::sync::Arc;

pub use scope::WatchScope;

use crate::{
    index::{SpokeIndex, Update},
    limits,
    model::{Failure, Moment, Object},
};

/// A [`ReflectorEvent`](crate::k8s::ReflectorEvent), in terms of HostedClusters and NodePools.
pub enum SourceEvent {
    Listed {
        objects: Vec<Arc<Object>>,
        blind_spot: Option<Failure>,
        contact: Moment,
    },
    Changed {
        updates: Vec<Update>,
        blind_spot: Option<Failure>,
        resource_version: String,
        contact: Moment,
    },
    Contact(Moment),
    Failed(Failure),
}

impl SourceEvent {
    /// Fails if the spoke has grown past a limit. It must then be listed again.
    pub fn apply_to(self, index: &mut SpokeIndex, now: Moment) -> Result<(), Failure> {
        match self {
            Self::Listed {
                objects,
                blind_spot,
                contact,
            } => {
                limits::check_spoke(objects.len(), 0)?;
                index.blind_spot = blind_spot;
                index.replace(objects, contact, now);
            }
            Self::Changed {
                updates,
                blind_spot,
                resource_version,
                contact,
            } => {
                index.blind_spot = blind_spot;
                index.apply(updates, &resource_version, now);
                index.check_limits()?;
                index.contact(contact, now);
            }
            Self::Contact(contact) => index.contact(contact, now),
            Self::Failed(failure) => index.fail(failure, now),
        }
        Ok(())
    }
}
