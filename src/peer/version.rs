//! Versions of values that rarely change, so that a peer is sent only what it does not have yet.

use std::{collections::VecDeque, sync::Arc};

use serde::{Deserialize, Serialize};

/// A client that is further behind than this gets the whole value.
const KEPT_VERSIONS: usize = 8;

/// Names one value of one process. It is random, not a counter, so that a restarted shard does not use it again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct VersionTag(u64);

pub type Versioned<T> = (VersionTag, Arc<T>);

/// The most recent values that a server has sent, newest first.
#[derive(Default)]
pub struct VersionLog<T>(VecDeque<Versioned<T>>);

impl<T: PartialEq> VersionLog<T> {
    /// The version of `value`, which is new unless the log has an equal value.
    pub fn record(&mut self, value: &Arc<T>) -> VersionTag {
        if let Some((version, _)) = self.0.iter().find(|(_, known)| known == value) {
            return *version;
        }

        let version = VersionTag(fastrand::u64(..));
        self.0.truncate(KEPT_VERSIONS - 1);
        self.0.push_front((version, value.clone()));
        version
    }

    pub fn get(&self, version: VersionTag) -> Option<Arc<T>> {
        self.0
            .iter()
            .find(|(known, _)| *known == version)
            .map(|(_, value)| value.clone())
    }
}
