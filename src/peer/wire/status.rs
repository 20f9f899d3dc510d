//! A shard's status, whole or as the changes since an earlier one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{PROTOCOL, same_fields};
use crate::{
    model::{InternedString, Source, SpokeName, SpokeState, Time},
    peer::membership::Ping,
    shard::{Index, ReplicaStatus, ShardStatus},
};

#[derive(Serialize, Deserialize)]
pub struct PingV1 {
    #[serde(default)]
    from: Option<Index>,
}

same_fields!(Ping, PingV1 { from });

/// `known` and `held` have only the entries that differ from a base status. A whole status has the empty base.
#[derive(Serialize, Deserialize)]
pub struct ShardStatusV1 {
    pub protocol: u32,
    index: Index,
    totals: Option<u32>,
    copies: u32,
    #[serde(default, rename = "narrowing")]
    watch_scope: InternedString,
    draining: bool,
    discovered: bool,
    /// An entry of the base that is gone is null.
    known: BTreeMap<SpokeName, Option<Source>>,
    held: BTreeMap<SpokeName, Option<ReplicaStatusV1>>,
}

#[derive(Serialize, Deserialize)]
struct ReplicaStatusV1 {
    state: SpokeState,
    listed: bool,
    leaving: bool,
    exporting: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    partial: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lost_since: Option<Time>,
}

same_fields!(
    ReplicaStatus,
    ReplicaStatusV1 {
        state,
        listed,
        leaving,
        exporting,
        partial,
        lost_since
    }
);

impl ShardStatusV1 {
    pub fn diff(base: &ShardStatus, status: &ShardStatus) -> Self {
        Self {
            protocol: PROTOCOL,
            index: status.index,
            totals: status.totals,
            copies: status.copies,
            watch_scope: status.watch_scope.clone(),
            draining: status.draining,
            discovered: status.discovered,
            known: diff(&base.known, &status.known),
            held: diff(&base.held, &status.held),
        }
    }

    pub fn apply(self, base: &ShardStatus) -> ShardStatus {
        let Self {
            protocol: _,
            index,
            totals,
            copies,
            watch_scope,
            draining,
            discovered,
            known,
            held,
        } = self;
        let known = apply(&base.known, known);
        let held = apply(&base.held, held);
        ShardStatus {
            index,
            totals,
            copies,
            watch_scope,
            draining,
            discovered,
            known,
            held,
        }
    }
}

type BySpoke<V> = BTreeMap<SpokeName, V>;

fn diff<V: Copy + PartialEq, W: From<V>>(
    base: &BySpoke<V>,
    new: &BySpoke<V>,
) -> BySpoke<Option<W>> {
    let changed = new
        .iter()
        .filter(|&(name, value)| base.get(name) != Some(value));
    let removed = base
        .keys()
        .filter(|name| !new.contains_key(name))
        .map(|name| (name.clone(), None));
    changed
        .map(|(name, &value)| (name.clone(), Some(value.into())))
        .chain(removed)
        .collect()
}

fn apply<V: Clone + From<W>, W>(base: &BySpoke<V>, changes: BySpoke<Option<W>>) -> BySpoke<V> {
    let mut map = base.clone();
    for (name, change) in changes {
        match change {
            Some(value) => map.insert(name, value.into()),
            None => map.remove(&name),
        };
    }
    map
}
