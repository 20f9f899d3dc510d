//! The objects of one spoke that readers see.

use std::sync::{Arc, OnceLock};

use imbl::OrdMap;

use super::{Entry, ViewCounts, columns::ColumnCache, digest};
use crate::model::{InternedString, Key, Kind, PerKind};

/// A spoke's objects, with counts that are kept up to date so that no summary has to walk them.
///
/// The maps are persistent: a change copies only the path to its entry, and snapshots share the rest.
#[derive(Clone, Debug, Default)]
pub struct View {
    pub entries: PerKind<OrdMap<Key, Arc<Entry>>>,
    pub counts: ViewCounts,
    pub unreadable: PerKind<u64>,
    pub condition_bytes: usize,
    /// The entries that could be members of an incident.
    pub(super) failing: OrdMap<(Kind, Key), Arc<Entry>>,
    /// Sums of a digest of each entry, which show cheaply whether anything has changed.
    pub(super) failures_digest: u64,
    pub(super) profiles_digest: PerKind<u64>,
    /// Built by the first search, and shared by every snapshot until a name or id changes.
    search_text: PerKind<Arc<OnceLock<Box<str>>>>,
    /// Shared until an object comes, goes, or changes its profile.
    pub(super) profile_columns: PerKind<Arc<ColumnCache>>,
    /// Shared until an object changes in any way.
    pub(super) status_columns: PerKind<Arc<ColumnCache>>,
}

impl View {
    pub fn len(&self) -> usize {
        Kind::ALL.iter().map(|&kind| self.entries[kind].len()).sum()
    }

    /// Sets or removes one entry, and returns the one that was there.
    pub(super) fn set(
        &mut self,
        kind: Kind,
        key: &Key,
        entry: Option<Arc<Entry>>,
    ) -> Option<Arc<Entry>> {
        let after = entry.clone();
        let before = match entry {
            Some(entry) => self.entries[kind].insert(key.clone(), entry),
            None => self.entries[kind].remove(key),
        };
        if before.as_ref().map(|before| &before.id) != after.as_ref().map(|after| &after.id) {
            self.search_text[kind] = Arc::default();
        }
        if before.as_ref().map(|before| &before.profile)
            != after.as_ref().map(|after| &after.profile)
        {
            self.profile_columns[kind] = Arc::default();
        }
        self.status_columns[kind] = Arc::default();
        if let Some(before) = &before {
            self.count(before, -1);
        }
        if let Some(after) = &after {
            self.count(after, 1);
        }
        before
    }

    /// Every name and id in one string, which is much faster to search than the entries are.
    pub fn search_text(&self, kind: Kind) -> &str {
        let all = || {
            self.entries[kind]
                .iter()
                .flat_map(|(key, entry)| [&*key.name, "\n", &entry.id, "\n"])
        };
        self.search_text[kind].get_or_init(|| all().collect::<String>().into())
    }

    fn count(&mut self, entry: &Arc<Entry>, by: i64) {
        let kind = entry.object.kind();
        let key = &entry.object.key;
        let add = |sum: &mut u64, digest: u64| {
            *sum = sum.wrapping_add(digest.wrapping_mul(by.cast_unsigned()));
        };
        let profile = digest((key, &entry.profile));
        add(&mut self.profiles_digest[kind], profile);
        if let Some(cause) = entry.incident_cause() {
            add(
                &mut self.failures_digest,
                digest((profile, cause, entry.verdict.health)),
            );
            match by {
                1.. => self.failing.insert((kind, key.clone()), entry.clone()),
                _ => self.failing.remove(&(kind, key.clone())),
            };
        }
        self.counts.add(entry, by);
        let bytes = entry.object.conditions.bytes().cast_signed() * by as isize;
        self.condition_bytes = self.condition_bytes.saturating_add_signed(bytes);
        if entry.object.unreadable.is_some() {
            let unreadable = &mut self.unreadable[kind];
            *unreadable = unreadable.saturating_add_signed(by);
        }
    }

    pub fn pools_of<'a>(&'a self, cluster: &'a Key) -> impl Iterator<Item = &'a Arc<Entry>> {
        let first = Key {
            namespace: cluster.namespace.clone(),
            name: InternedString::default(),
        };
        let pools = self.entries[Kind::NodePool].range(first..);
        let beside = pools
            .take_while(|(key, _)| key.namespace == cluster.namespace)
            .map(|(_, pool)| pool);
        beside.filter(|entry| {
            entry
                .object
                .pool()
                .is_some_and(|pool| pool.cluster == cluster.name)
        })
    }
}
