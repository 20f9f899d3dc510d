//! The list of spokes, and the summary of the fleet.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{
    FanOut, ListRequest, LocalShard, MergedResponse, ReadError,
    merge::{Merged, SortedRun, merge},
    pager::ListChunk,
    request::{BaselineFilters, PeerRequest},
    wire,
};
use crate::{
    document::{CauseGroup, FailureDoc, FleetDoc, SourceDoc, SpokeCounts, SpokeDoc},
    history::query::Order,
    index::{Snapshot, SourceStatus},
    limits,
    model::{Counts, Kind, Source, SpokeName, SpokeState, Stage, Text},
    shard::Placement,
};

/// Asks for the state and counts of every spoke that a shard holds.
#[derive(Clone)]
pub struct ListSpokes;

#[derive(Debug)]
pub struct SpokeSummary {
    pub spoke: SpokeDoc,
    /// How many objects have each kind, condition type and reason as their cause.
    pub causes: Vec<(Kind, Text, Text, u64)>,
}

impl PeerRequest for ListSpokes {
    const ROUTE: &str = "spokes";
    const BASELINE_FILTERS: Option<BaselineFilters> = Some(BaselineFilters { pointer: "", fields: &[] });
    type Body = Vec<SpokeSummary>;
    type RequestV1 = wire::ListSpokesV1;
    type BodyV1 = wire::SpokeSummariesV1;

    async fn execute(&self, _: &LocalShard, snapshot: &Snapshot) -> Result<Self::Body, ReadError> {
        let summaries = snapshot.spokes.iter().map(|spoke| {
            let source = snapshot.topology.known.get(&spoke.name).copied().unwrap_or(Source::Kubeconfig);
            let causes = spoke.view.iter().filter(|_| spoke.is_live()).flat_map(|view| &view.causes);
            SpokeSummary {
                spoke: SpokeDoc::new(spoke, source, Some(snapshot.topology.index)),
                causes: causes
                    .map(|((kind, type_, reason), &count)| (*kind, type_.clone(), reason.clone(), count))
                    .collect(),
            }
        });
        Ok(summaries.collect())
    }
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
        Ok(ListChunk { merged: response.merge(after.as_ref()), coverage: response.coverage(None) })
    }
}

impl MergedResponse<Vec<SpokeSummary>> {
    /// The summary of each spoke from its preferred holder.
    fn summaries(&self) -> impl Iterator<Item = &SpokeSummary> {
        self.responses.iter().flat_map(move |response| {
            response.body.iter().filter(move |summary| self.is_preferred(response.status.index, &summary.spoke.name))
        })
    }

    /// The spokes that no responding shard holds. They count as lost.
    fn unheld(&self) -> impl Iterator<Item = SpokeDoc> {
        let placement = Placement::new(self.totals().unwrap_or(0), 1);
        self.spokes().iter().filter(|(_, spoke)| spoke.holder.is_none()).map(move |(name, spoke)| SpokeDoc {
            name: name.clone(),
            source: spoke.source,
            shard: placement.holders(name).first().copied(),
            state: SpokeState::Lost,
            last_contact: None,
            error: Some(FailureDoc {
                stage: Stage::Reach,
                message: "no shard that holds this spoke answered; check the shards and --peer-url".into(),
            }),
            credential_expiry: None,
            operator: Default::default(),
            hosted_clusters: None,
            node_pools: None,
        })
    }

    fn docs(&self) -> impl Iterator<Item = SpokeDoc> {
        self.summaries().map(|summary| summary.spoke.clone()).chain(self.unheld())
    }

    fn merge(&self, after: Option<&SpokeName>) -> Merged<SpokeName, SpokeDoc> {
        let items = self.docs().map(|doc| (doc.name.clone(), doc)).collect();
        merge([SortedRun { items, more: false }], Order::Oldest, after)
    }

    pub fn spoke(&self, name: &SpokeName) -> Option<SpokeDoc> {
        self.docs().find(|doc| doc.name == *name)
    }

    pub fn summary(&self, sources: &[SourceStatus]) -> FleetDoc {
        let in_state = |state| {
            let holders = self.spokes().values().map(|spoke| spoke.holder);
            holders.filter(|holder| holder.map_or(SpokeState::Lost, |(_, replica)| replica.state) == state).count()
        };
        let (mut hosted_clusters, mut node_pools) = (Counts::default(), Counts::default());
        let mut groups = BTreeMap::<_, (u64, Vec<SpokeName>)>::new();
        for SpokeSummary { spoke, causes } in self.summaries() {
            hosted_clusters += spoke.hosted_clusters.unwrap_or_default();
            node_pools += spoke.node_pools.unwrap_or_default();
            for (kind, type_, reason, count) in causes {
                let (total, spokes) = groups.entry((*kind, type_, reason)).or_default();
                *total += count;
                spokes.push(spoke.name.clone());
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
            totals: self.totals(),
            spokes: SpokeCounts {
                connecting: in_state(SpokeState::Connecting) as u64,
                live: in_state(SpokeState::Live) as u64,
                lost: in_state(SpokeState::Lost) as u64,
            },
            hosted_clusters,
            node_pools,
            causes,
            sources: sources.iter().map(SourceDoc::from).collect(),
        }
    }
}
