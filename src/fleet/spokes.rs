//! The list of spokes.

use serde::{Deserialize, Serialize};

use super::{
    Error, FanOut, ListRequest, LocalShard, MergedResponse, ReadError,
    merge::{SortedRun, merge},
    pager::ListChunk,
    request::ShardRequest,
};
use crate::{
    document::{FailureDoc, SpokeDoc},
    history::query::Order,
    index::{CauseKey, ObjectFilter, Snapshot, Topology, ViewContext, ViewCounts},
    limits,
    model::{Counts, Kind, LabelSelector, Labels, PerKind, Source, SpokeName, SpokeState, Stage},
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
                None => view.counts.clone(),
            });
            let view_counts = view_counts.map(|view_counts| {
                if spoke.is_live() {
                    view_counts
                } else {
                    view_counts.all_unknown()
                }
            });
            let [hosted_clusters, node_pools] =
                Kind::ALL.map(|kind| Some(view_counts.as_ref()?.by_health[kind]));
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
    for kind in Kind::ALL {
        for entry in filter.select(context, kind, None) {
            view_counts.add(entry, 1);
        }
    }
    view_counts
}

/// Which spokes a list holds.
#[derive(Clone, Default)]
pub struct SpokeSelector {
    filter: ObjectFilter,
    /// Whether a spoke is not live, or has an error.
    failing: Option<bool>,
}

impl SpokeSelector {
    /// The filter is applied to the spokes' own names and labels.
    pub fn new(filter: ObjectFilter, failing: Option<bool>) -> Result<Self, Error> {
        if !filter.applies_to_spokes() {
            let message = "spokes take spoke, name and labelSelector, and no filter on objects";
            return Err(Error::Invalid(message.into()));
        }
        Ok(Self { filter, failing })
    }

    fn misspellings(
        &self,
        response: &MergedResponse<Vec<SpokeSummary>>,
        is_empty: bool,
    ) -> Vec<String> {
        let name = self.filter.name.clone().map(SpokeName::from);
        let named: Vec<_> = name.iter().chain(&self.filter.spokes).collect();
        let selector = LabelSelector(self.filter.label_terms().cloned().collect());
        if named.is_empty() && is_empty && !selector.0.is_empty() {
            return vec![format!(
                "no spoke has the labels {selector}; check the spelling"
            )];
        }
        let is_known_absent = |name: &&SpokeName| response.coverage(Some(name)).complete;
        let absent = named.into_iter().filter(is_known_absent);
        absent
            .filter_map(|name| response.absence_of(name))
            .collect()
    }
}

impl ListRequest for SpokeSelector {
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
        let response = fan_out.send(&ListSpokes::default()).await?;
        let mut items: Vec<_> = response
            .docs(&fan_out.topology())
            .filter(|spoke| self.filter.matches_spoke(&spoke.name, &spoke.labels))
            .map(|spoke| (spoke.name.clone(), spoke))
            .collect();
        let mut coverage = response.coverage(None);
        coverage
            .warnings
            .extend(self.misspellings(&response, items.is_empty()));
        if let Some(failing) = self.failing {
            items.retain(|(_, spoke)| {
                failing == (spoke.state != SpokeState::Live || spoke.error.is_some())
            });
        }
        let merged = merge(
            [SortedRun { items, more: false }],
            Order::Oldest,
            after.as_ref(),
        );
        Ok(ListChunk { merged, coverage })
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

    pub fn spoke(&self, name: &SpokeName, topology: &Topology) -> Result<SpokeDoc, Error> {
        match self.docs(topology).find(|doc| doc.name == *name) {
            Some(spoke) => Ok(spoke),
            None if self.coverage(Some(name)).complete => {
                Err(Error::NotFound(self.absence_of(name).unwrap_or_default()))
            }
            None => Err(Error::Unavailable(format!(
                "whether there is a spoke {name:?} is not known yet"
            ))),
        }
    }
}
