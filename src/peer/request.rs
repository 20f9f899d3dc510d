//! What shards ask each other, how each answers from its own state, and how the answers are merged.
//!
//! These types are on the wire under `/peer/v1/`: add fields with defaults, and never change one.

use std::{cmp::Reverse, collections::BTreeMap, ops::Bound};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::MergedResponse;
use crate::{
    document::{CauseGroup, DetailDoc, FailureDoc, FleetDoc, ObjectDoc, SourceDoc, SpokeCounts, SpokeDoc},
    index::{ObjectFilter, Snapshot, SourceStatus, SpokeSnapshot, ViewContext},
    model::{Counts, Key, Kind, Source, SpokeName, SpokeState, Stage, Text},
    shard::{Index, Placement},
};

pub trait PeerRequest: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The last part of its route.
    const NAME: &str;
    type Answer: Serialize + DeserializeOwned + Send + 'static;
}

/// A question that a snapshot alone can answer.
pub trait FromSnapshot: PeerRequest {
    fn answer(&self, snapshot: &Snapshot) -> Self::Answer;
}

/// Asks for nothing but the roster that comes with every reply.
#[derive(Serialize, Deserialize)]
pub struct Ping {
    /// Who asks. A shard hears of those beyond its own totals in no other way.
    #[serde(default)]
    pub from: Option<Index>,
}

impl PeerRequest for Ping {
    const NAME: &str = "ping";
    type Answer = ();
}

/// Asks for each spoke's state and counts.
#[derive(Serialize, Deserialize)]
pub struct SpokesRequest {}

#[derive(Debug, Serialize, Deserialize)]
pub struct SpokeSummary {
    spoke: SpokeDoc,
    causes: Vec<(Kind, Text, Text, u64)>,
}

impl PeerRequest for SpokesRequest {
    const NAME: &str = "spokes";
    type Answer = Vec<SpokeSummary>;
}

impl FromSnapshot for SpokesRequest {
    fn answer(&self, snapshot: &Snapshot) -> Self::Answer {
        let summary = |spoke: &SpokeSnapshot| {
            let source = snapshot.topology.known.get(&spoke.name).copied().unwrap_or(Source::Kubeconfig);
            let causes = spoke.view.iter().filter(|_| spoke.is_live()).flat_map(|view| &view.causes);
            SpokeSummary {
                spoke: SpokeDoc::new(spoke, source, Some(snapshot.topology.index)),
                causes: causes
                    .map(|((kind, type_, reason), &count)| (*kind, type_.clone(), reason.clone(), count))
                    .collect(),
            }
        };
        snapshot.spokes.iter().map(summary).collect()
    }
}

impl MergedResponse<Vec<SpokeSummary>> {
    fn summaries(&self) -> impl Iterator<Item = &SpokeSummary> {
        self.replies.iter().flat_map(move |reply| {
            reply.answer.iter().filter(move |summary| self.speaks_for(reply.roster.index, &summary.spoke.name))
        })
    }

    /// Every spoke in scope, by name. One that no answering shard holds is lost.
    pub fn spoke_docs(&self) -> Vec<SpokeDoc> {
        let own = self.replies.first().map(|reply| &reply.roster);
        let placement = Placement::new(own.and_then(|own| own.totals).unwrap_or(0), 1);
        let unheld =
            self.spokes.iter().filter(|(_, (_, holder))| holder.is_none()).map(|(name, &(source, _))| SpokeDoc {
                name: name.clone(),
                source,
                shard: placement.holders(name).first().copied(),
                state: SpokeState::Lost,
                last_contact: None,
                error: Some(FailureDoc {
                    stage: Stage::Reach,
                    message: "no shard that holds this spoke answered; check the shards and --peer-url".into(),
                }),
                credential_expiry: None,
                hosted_clusters: None,
                node_pools: None,
            });
        let mut docs: Vec<_> = self.summaries().map(|summary| summary.spoke.clone()).chain(unheld).collect();
        docs.sort_by(|a, b| a.name.cmp(&b.name));
        docs
    }

    pub fn fleet(&self, sources: Vec<SourceStatus>) -> FleetDoc {
        let in_state = |state| {
            let states =
                self.spokes.values().map(|(_, holder)| holder.map_or(SpokeState::Lost, |(_, claim)| claim.state));
            states.filter(|&each| each == state).count() as u64
        };
        let (mut hosted_clusters, mut node_pools) = (Counts::default(), Counts::default());
        let mut groups = BTreeMap::<_, (u64, Vec<SpokeName>)>::new();
        for SpokeSummary { spoke, causes } in self.summaries() {
            hosted_clusters += spoke.hosted_clusters.unwrap_or_default();
            node_pools += spoke.node_pools.unwrap_or_default();
            for (kind, type_, reason, count) in causes {
                let group = groups.entry((*kind, type_, reason)).or_default();
                group.0 += count;
                group.1.push(spoke.name.clone());
            }
        }
        let mut causes: Vec<_> = (groups.into_iter())
            .map(|((kind, type_, reason), (count, mut spokes))| {
                spokes.sort();
                CauseGroup { kind, type_: type_.clone(), reason: reason.clone(), count, spokes }
            })
            .collect();
        causes.sort_by_key(|group| Reverse(group.count));
        FleetDoc {
            coverage: self.coverage(None),
            totals: self.replies.first().and_then(|own| own.roster.totals),
            spokes: SpokeCounts {
                connecting: in_state(SpokeState::Connecting),
                live: in_state(SpokeState::Live),
                lost: in_state(SpokeState::Lost),
            },
            hosted_clusters,
            node_pools,
            causes,
            sources: sources.iter().map(SourceDoc::from).collect(),
        }
    }
}

/// A place in the order of all objects of one kind.
pub type Position = (SpokeName, Key);

/// Asks for the first `limit` matching objects after a position.
#[derive(Serialize, Deserialize)]
pub struct ListRequest {
    pub kind: Kind,
    pub filter: ObjectFilter,
    pub after: Option<Position>,
    pub limit: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ObjectSlice {
    items: Vec<ObjectDoc>,
    more: bool,
}

impl PeerRequest for ListRequest {
    const NAME: &str = "list";
    type Answer = ObjectSlice;
}

impl FromSnapshot for ListRequest {
    fn answer(&self, snapshot: &Snapshot) -> ObjectSlice {
        let after = self.after.as_ref();
        let spokes = snapshot.spokes.iter().filter(|spoke| after.is_none_or(|(name, _)| spoke.name >= *name));
        let mut found = spokes.filter(|spoke| self.filter.may_match(spoke, self.kind)).flat_map(|spoke| {
            let context = ViewContext::new(snapshot, spoke);
            let mut matches = self.filter.matcher(context);
            let start =
                after.filter(|(name, _)| *name == spoke.name).map_or(Bound::Unbounded, |(_, key)| Bound::Excluded(key));
            let entries =
                spoke.view.iter().flat_map(move |view| view.entries[self.kind].range((start, Bound::Unbounded)));
            entries.filter(move |(key, entry)| matches(key, entry)).map(move |(_, entry)| context.object(entry))
        });
        ObjectSlice { items: found.by_ref().take(self.limit).collect(), more: found.next().is_some() }
    }
}

fn position(doc: &ObjectDoc) -> Position {
    (doc.spoke.clone().unwrap_or_default(), Key { namespace: doc.namespace.clone(), name: doc.name.clone() })
}

impl MergedResponse<ObjectSlice> {
    /// The merged page, and where the next begins.
    pub fn page(mut self, limit: usize) -> (Vec<ObjectDoc>, Option<Position>) {
        // Past the end of a slice that was cut short, that shard may have objects that were not sent.
        let cut_short = self.replies.iter().filter(|reply| reply.answer.more);
        let horizon = cut_short.filter_map(|reply| reply.answer.items.last()).map(position).min();
        let mut items = Vec::new();
        for reply in std::mem::take(&mut self.replies) {
            let placed = reply.answer.items.into_iter().map(|doc| (position(&doc), doc));
            items.extend(placed.filter(|(at, _)| {
                self.speaks_for(reply.roster.index, &at.0) && horizon.as_ref().is_none_or(|horizon| at <= horizon)
            }));
        }
        items.sort_by(|(a, _), (b, _)| a.cmp(b));
        let next =
            if items.len() > limit { items.get(limit.saturating_sub(1)).map(|(at, _)| at.clone()) } else { horizon };
        (items.into_iter().take(limit).map(|(_, doc)| doc).collect(), next)
    }
}

/// Asks for one object in full.
#[derive(Serialize, Deserialize)]
pub struct GetRequest {
    pub kind: Kind,
    pub spoke: SpokeName,
    pub key: Key,
}

impl PeerRequest for GetRequest {
    const NAME: &str = "get";
    type Answer = Option<DetailDoc>;
}

impl FromSnapshot for GetRequest {
    fn answer(&self, snapshot: &Snapshot) -> Self::Answer {
        let spoke = snapshot.spoke(&self.spoke)?;
        let entry = spoke.view.as_ref()?.entries[self.kind].get(&self.key)?;
        Some(ViewContext::new(snapshot, spoke).detail(entry))
    }
}

impl MergedResponse<Option<DetailDoc>> {
    pub fn detail(&self, spoke: &SpokeName) -> Option<DetailDoc> {
        self.replies.iter().find(|reply| self.speaks_for(reply.roster.index, spoke))?.answer.clone()
    }
}
