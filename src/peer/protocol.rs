//! What surrounds every request and response, and how a response leaves out the status that the client already has.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    PeerError,
    version::{VersionLog, VersionTag, Versioned},
};
use crate::{
    model::{SpokeName, Time},
    shard::ShardStatus,
};

/// Raise this in each release that changes a type that shards exchange. Shards of two protocols count each other as
/// missing.
const PROTOCOL: u32 = 2;

pub fn path(route: &str) -> String {
    format!("/peer/v{PROTOCOL}/{route}")
}

/// One shard's response, with its status at that same moment.
#[derive(Debug)]
pub struct ShardResponse<B> {
    pub status: Arc<ShardStatus>,
    pub body: B,
}

#[derive(Serialize, Deserialize)]
pub struct RequestEnvelope<R> {
    pub request: R,
    /// An earlier moment, to read in place of the present.
    pub at: Option<Time>,
    /// How long the client waits. Without it, the server waits for nothing.
    #[serde(default)]
    pub timeout: Duration,
    /// The version of the server's status that the client has.
    pub known_status: Option<VersionTag>,
}

#[derive(Serialize, Deserialize)]
pub struct ResponseEnvelope<B> {
    pub status: StatusUpdate,
    pub body: B,
}

/// A shard's status names every spoke and rarely changes, so it is sent relative to the client's version.
#[derive(Serialize, Deserialize)]
pub enum StatusUpdate {
    Unchanged,
    Whole(VersionTag, Arc<ShardStatus>),
    Patch {
        version: VersionTag,
        /// Its `known` and `held` have only the entries that are new or differ.
        changed: ShardStatus,
        no_longer_known: Vec<SpokeName>,
        no_longer_held: Vec<SpokeName>,
    },
}

impl StatusUpdate {
    /// What a client that has the version `known` lacks of `status`.
    pub fn new(
        sent: &mut VersionLog<ShardStatus>,
        known: Option<VersionTag>,
        status: Arc<ShardStatus>,
    ) -> Self {
        let base = known.and_then(|version| sent.get(version));
        let version = sent.record(&status);
        match base {
            None => Self::Whole(version, status),
            Some(_) if known == Some(version) => Self::Unchanged,
            Some(base) => {
                let mut changed = Arc::unwrap_or_clone(status);
                Self::Patch {
                    version,
                    no_longer_known: keep_differences(&mut changed.known, &base.known),
                    no_longer_held: keep_differences(&mut changed.held, &base.held),
                    changed,
                }
            }
        }
    }

    /// `known` is the status whose version the request named.
    pub fn apply(
        self,
        known: Option<Versioned<ShardStatus>>,
    ) -> Result<Versioned<ShardStatus>, PeerError> {
        match self {
            Self::Whole(version, status) => Ok((version, status)),
            Self::Unchanged => known.ok_or(PeerError::UnknownVersion),
            Self::Patch {
                version,
                changed: mut status,
                no_longer_known,
                no_longer_held,
            } => {
                let (_, base) = known.ok_or(PeerError::UnknownVersion)?;
                status.known = patched(&base.known, status.known, &no_longer_known);
                status.held = patched(&base.held, status.held, &no_longer_held);
                Ok((version, Arc::new(status)))
            }
        }
    }
}

type BySpoke<V> = BTreeMap<SpokeName, V>;

/// Leaves in `new` only what differs from `base`, and returns the keys that only `base` has.
fn keep_differences<V: PartialEq>(new: &mut BySpoke<V>, base: &BySpoke<V>) -> Vec<SpokeName> {
    let removed = base.keys().filter(|name| !new.contains_key(name));
    let removed = removed.cloned().collect();
    new.retain(|name, value| base.get(name) != Some(value));
    removed
}

fn patched<V: Clone>(base: &BySpoke<V>, changed: BySpoke<V>, removed: &[SpokeName]) -> BySpoke<V> {
    let mut map = base.clone();
    map.extend(changed);
    for name in removed {
        map.remove(name);
    }
    map
}
