//! The list of spokes.

use serde::{Deserialize, Serialize};

use super::{
    FanOut, ListRequest, LocalShard, MergedResponse, ReadError,
    merge::{Merged, SortedRun, merge},
    pager::ListChunk,
    request::ShardRequest,
};
use crate::{
    document::{FailureDoc, SpokeDoc},
    history::query::Order,
    index::{CauseKey, ObjectFilter, Snapshot, Topology, ViewContext, ViewCounts},
    limits,
    model::{Counts, Kind, Labels, PerKind, Source, SpokeName, SpokeState, Stage},
    shard::Placement,
};

/// Asks for the state and counts of every spoke that a shard holds.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ListSpokes {
    /// Which objects to count. The counts of all objects are kept ready, so they are much faster.
    pub filter: Option<ObjectFilter>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SpokeSummary {
    pub spoke: SpokeDoc,
    pub silenced: PerKind<Counts>,
    pub causes: Vec<(CauseKey, u64)>,
}

impl ShardRequest for ListSpokes {
    const ROUTE: &str = "spokes";
    type Body = Vec<SpokeSummary>;

    async fn execute(&self, _: &LocalShard, snapshot: &Snapshot) -> Result<Self::Body, ReadError> {
        let summaries = snapshot.spokes.iter().map(|spoke| {
            let source = snapshot
                .topology
                .known
                .get(&spoke.name)
                .copied()
                .unwrap_or(Source::Kubeconfig);
            let view_counts = spoke.view.as_ref().map(|view| match &self.filter {
                Some(filter) => view_counts(filter, ViewContext::new(snapshot, spoke)),
                None => view.view_counts.clone(),
            });
            let view_counts = view_counts.map(|view_counts| {
                if spoke.is_live() {
                    view_counts
                } else {
                    view_counts.all_unknown()
                }
            });
            let [hosted_clusters, node_pools] =
                Kind::ALL.map(|kind| Some(view_counts.as_ref()?.counts[kind]));
            let spoke = SpokeDoc {
                hosted_clusters,
                node_pools,
                ..SpokeDoc::new(spoke, source, Some(snapshot.topology.index))
            };
            let ViewCounts {
                silenced, causes, ..
            } = view_counts.unwrap_or_default();
            SpokeSummary {
                spoke,
                silenced,
                causes: causes
                    .iter()
                    .map(|(key, &count)| (key.clone(), count))
                    .collect(),
            }
        });
        Ok(summaries.collect())
    }
}

fn view_counts(filter: &ObjectFilter, context: ViewContext) -> ViewCounts {
    let mut view_counts = ViewCounts::default();
    Kind::ALL
        .into_iter()
        .flat_map(|kind| filter.select(context, kind, None))
        .for_each(|entry| view_counts.add(entry, 1));
    view_counts
}

impl ListRequest for ListSpokes {
    type Key = SpokeName;
    type Item = SpokeDoc;
    /// A shard always sends all of its spokes, so a smaller chunk would only fetch them again.
    const MAX_CHUNK_ITEMS: usize = limits::PAGE_ITEMS;

    async fn fetch(
        self,
        fan_out: &mut FanOut,
        after: Option<SpokeName>,
        _: usize,
    ) -> Result<ListChunk<SpokeName, SpokeDoc>, ReadError> {
        let response = fan_out.send(&self).await?;
        Ok(ListChunk {
            merged: response.merge(after.as_ref(), &fan_out.topology()),
            coverage: response.coverage(None),
        })
    }
}

impl MergedResponse<Vec<SpokeSummary>> {
    /// The summary of each spoke from its preferred holder.
    pub(super) fn summaries(&self) -> impl Iterator<Item = &SpokeSummary> {
        self.responses.iter().flat_map(move |response| {
            response.body.iter().filter(move |summary| {
                self.is_preferred(response.status.index, &summary.spoke.name)
            })
        })
    }

    /// The spokes that no responding shard holds. They count as lost.
    fn unheld(&self) -> impl Iterator<Item = SpokeDoc> {
        let placement = Placement::new(self.totals().unwrap_or(0), 1);
        self.spokes()
            .iter()
            .filter(|(_, spoke)| spoke.holder.is_none())
            .map(move |(name, spoke)| SpokeDoc {
                name: name.clone(),
                source: spoke.source,
                shard: placement.holders(name).first().copied(),
                state: SpokeState::Lost,
                last_contact: None,
                error: Some(FailureDoc {
                    stage: Stage::Reach,
                    message:
                        "no shard that holds this spoke answered; check the shards and --peer-url"
                            .into(),
                }),
                credential_expiry: None,
                operator: Default::default(),
                labels: Default::default(),
                capacity: None,
                hosted_clusters: None,
                node_pools: None,
            })
    }

    /// Labels and capacity come from this shard's own configuration, which covers spokes that nobody holds too.
    fn docs(&self, topology: &Topology) -> impl Iterator<Item = SpokeDoc> {
        self.summaries()
            .map(|summary| summary.spoke.clone())
            .chain(self.unheld())
            .map(|doc| SpokeDoc {
                labels: topology
                    .spoke_labels
                    .get(&doc.name)
                    .map(Labels::to_map)
                    .unwrap_or_default(),
                capacity: topology.spoke_capacity,
                ..doc
            })
    }

    fn merge(&self, after: Option<&SpokeName>, topology: &Topology) -> Merged<SpokeName, SpokeDoc> {
        let items = self
            .docs(topology)
            .map(|doc| (doc.name.clone(), doc))
            .collect();
        merge([SortedRun { items, more: false }], Order::Oldest, after)
    }

    pub fn spoke(&self, name: &SpokeName, topology: &Topology) -> Option<SpokeDoc> {
        self.docs(topology).find(|doc| doc.name == *name)
    }
}
