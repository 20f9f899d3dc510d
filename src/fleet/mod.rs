//! Answers every question about the fleet, for a lone shard too. [`Fleet`] is the only way in.
//!
//! A [`FanOut`] sends one [`request`] to the [`LocalShard`] and to each peer. [`objects`], [`groups`], [`rollouts`],
//! [`spokes`], [`events`] and [`reports`] each define their requests and combine the responses with the one [`merge`].
//! A [`pager`] repeats that until a page is full. [`incidents`] runs the analysis on one shard, and copies its result to
//! the others. Whatever can be large is paid for from the [`budget`].

mod budget;
mod cache;

mod error;
pub mod events;
mod fan_out;
mod gate;
mod groups;
mod history;
mod history_coverage;
mod incidents;
mod inventory;
mod local;
mod lookup;
mod merge;
mod misspellings;
mod names;
mod objects;
mod pager;
mod past;
mod query;
mod ranking;
mod read_ahead;
mod reports;
mod request;
mod response;
mod rollouts;
mod shared_history;
mod spokes;
mod summary;
#[cfg(test)]
pub mod tests;

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::instrument;

pub use self::{
    budget::Held,
    error::{Error, ReadError},
    gate::GateQuery,
    groups::GroupsQuery,
    incidents::{
        IncidentTracker,
        published::{IncidentState, IncidentsQuery},
    },
    local::ShardMetrics,
    pager::{ListPart, Listing},
    query::{Paging, Scope, Selection},
    reports::{ReportPage, ReportRange, ReportRequest},
    request::PeerRoutes,
    rollouts::RolloutsQuery,
};
use self::{
    events::{EventFeed, EventSelector},
    fan_out::{FanOut, Fetch, FetchPermits},
    incidents::published,
    local::LocalShard,
    names::NameList,
    objects::{GetObject, ObjectSelector},
    pager::ListRequest,
    reports::{
        Reporter,
        topics::{Availability, Operations, Outages},
    },
    response::MergedResponse,
    spokes::{ListSpokes, SpokeSelector},
};
use crate::{
    clock,
    document::{
        DetailDoc, FleetDoc, GateDoc, GroupDoc, IncidentDoc, InventoryDoc, LookupDoc, NameDoc,
        ObjectDoc, Page, RolloutDetailDoc, RolloutDoc, SpokeDoc,
        report::{
            AvailabilityDoc, AvailabilityTotalsDoc, OperationItem, OperationSummaryDoc, OutageItem,
            OutageSummaryDoc,
        },
    },
    health::Catalogue,
    history::{Event, History},
    index::ObjectFilter,
    model::{AttributeKey, Key, Kind, SpokeName},
    peer::{PeerClient, PeerError, ShardResponse},
    shard::Index,
    state::SharedState,
};

/// The one door for readers. It has a method for each question, which returns a document or an [`Error`].
///
/// Dropping a method's future stops its work, on the other shards too.
pub struct Fleet {
    local: LocalShard,
    peers: Option<Arc<PeerClient>>,
    fetches: FetchPermits,
    /// When a request to each peer last timed out.
    timeouts: Mutex<BTreeMap<Index, Instant>>,
    /// The open event streams own their feed.
    feeds: Mutex<HashMap<Scope, Weak<EventFeed>>>,
    availability: Reporter<Availability>,
    outages: Reporter<Outages>,
    operations: Reporter<Operations>,
}

impl Fleet {
    pub fn new(
        state: Arc<SharedState>,
        history: Arc<History>,
        catalogue: Arc<Catalogue>,
        peers: Option<Arc<PeerClient>>,
    ) -> Arc<Self> {
        let local = LocalShard::new(state, history, catalogue);
        Arc::new(Self {
            availability: Reporter::new(&local.budget.history),
            outages: Reporter::new(&local.budget.history),
            operations: Reporter::new(&local.budget.history),
            local,
            peers,
            fetches: FetchPermits::default(),
            timeouts: Mutex::default(),
            feeds: Mutex::default(),
        })
    }

    /// The selected objects in counts, with their causes grouped.
    #[instrument(level = "debug", skip_all)]
    pub async fn summary(self: &Arc<Self>, selection: Selection) -> Result<FleetDoc, Error> {
        let (filter, mut fan_out) = self.select(selection, &[])?;
        Ok(summary::read(&mut fan_out, filter).await?)
    }

    /// Spokes, by name. The filter is applied to their own names and labels.
    #[instrument(level = "debug", skip_all)]
    pub async fn spokes(
        self: &Arc<Self>,
        selection: Selection,
        failing: Option<bool>,
        paging: &Paging,
    ) -> Result<Listing<SpokeDoc>, Error> {
        let (filter, fan_out) = self.select(selection, &[])?;
        pager::list(fan_out, SpokeSelector::new(filter, failing)?, paging).await
    }

    #[instrument(level = "debug", skip(self))]
    pub async fn spoke(
        self: &Arc<Self>,
        scope: Scope,
        name: &SpokeName,
    ) -> Result<SpokeDoc, Error> {
        let response = self.fan_out(scope).send(&ListSpokes::default()).await?;
        response.spoke(name, &self.local.state.topology())
    }

    /// Objects, by spoke, namespace and name.
    #[instrument(level = "debug", skip(self, selection, paging))]
    pub async fn objects(
        self: &Arc<Self>,
        kind: Kind,
        selection: Selection,
        paging: &Paging,
    ) -> Result<Listing<ObjectDoc>, Error> {
        query::check_keys(kind, &selection.filter, &[])?;
        let (filter, fan_out) = self.select(selection, &[])?;
        pager::list(fan_out, ObjectSelector { kind, filter }, paging).await
    }

    /// The same, with only their names.
    #[instrument(level = "debug", skip(self, selection, paging))]
    pub async fn names(
        self: &Arc<Self>,
        kind: Kind,
        selection: Selection,
        paging: &Paging,
    ) -> Result<Listing<NameDoc>, Error> {
        query::check_keys(kind, &selection.filter, &[])?;
        let (filter, fan_out) = self.select(selection, &[])?;
        pager::list(fan_out, NameList(ObjectSelector { kind, filter }), paging).await
    }

    /// Among the selected objects: the one with a name, or else those with a cluster's id.
    #[instrument(level = "debug", skip(self, selection, paging))]
    pub async fn look_up(
        self: &Arc<Self>,
        reference: &str,
        kind: Kind,
        selection: Selection,
        paging: &Paging,
    ) -> Result<Held<LookupDoc>, Error> {
        query::check_keys(kind, &selection.filter, &[])?;
        let (filter, fan_out) = self.select(selection, &[])?;
        lookup::answer(
            fan_out,
            &reference.into(),
            &ObjectSelector { kind, filter },
            paging,
        )
        .await
    }

    /// How versions are spread, which pools lag, and how full each spoke is.
    #[instrument(level = "debug", skip_all)]
    pub async fn inventory(
        self: &Arc<Self>,
        selection: Selection,
        paging: &Paging,
    ) -> Result<Held<InventoryDoc>, Error> {
        let (filter, fan_out) = self.select(selection, &[])?;
        inventory::answer(&fan_out, &filter, paging).await
    }

    /// One object in full.
    #[instrument(level = "debug", skip(self))]
    pub async fn object(
        self: &Arc<Self>,
        scope: Scope,
        kind: Kind,
        spoke: SpokeName,
        key: Key,
    ) -> Result<DetailDoc, Error> {
        let request = GetObject { kind, spoke, key };
        self.fan_out(scope).send(&request).await?.detail(&request)
    }

    /// Counts by health for each combination of values, ordered by those values.
    #[instrument(level = "debug", skip_all)]
    pub async fn groups(
        self: &Arc<Self>,
        query: GroupsQuery,
        paging: &Paging,
    ) -> Result<Held<Page<GroupDoc>>, Error> {
        query.answer(self, paging).await
    }

    /// Open incidents worst first, and then resolved ones latest first.
    #[instrument(level = "debug", skip_all)]
    pub async fn incidents(
        self: &Arc<Self>,
        query: IncidentsQuery,
        paging: &Paging,
    ) -> Result<Page<IncidentDoc>, Error> {
        query.answer(self, paging).await
    }

    /// One incident, by its id or an earlier one.
    #[instrument(level = "debug", skip(self))]
    pub async fn incident(&self, id: &str) -> Result<IncidentDoc, Error> {
        published::find(&self.local.state, id).await
    }

    /// Each target version, the active ones first.
    #[instrument(level = "debug", skip_all)]
    pub async fn rollouts(
        self: &Arc<Self>,
        query: RolloutsQuery,
        paging: &Paging,
    ) -> Result<Held<Page<RolloutDoc>>, Error> {
        query.list(self, paging).await
    }

    /// One rollout in full. `version` may be a release image, or its digest.
    #[instrument(level = "debug", skip(self, query))]
    pub async fn rollout(
        self: &Arc<Self>,
        version: &str,
        query: RolloutsQuery,
    ) -> Result<Held<RolloutDetailDoc>, Error> {
        query.detail(self, version).await
    }

    /// Whether the rollout of one version may go on.
    #[instrument(level = "debug", skip_all)]
    pub async fn gate(self: &Arc<Self>, query: GateQuery) -> Result<GateDoc, Error> {
        query.answer(self).await
    }

    #[instrument(level = "debug", skip_all)]
    pub async fn events(
        self: &Arc<Self>,
        scope: Scope,
        selector: EventSelector,
        paging: &Paging,
    ) -> Result<Listing<Event>, Error> {
        pager::list(self.fan_out(scope), selector, paging).await
    }

    /// What to [subscribe](events::subscribe) to for a stream of events.
    #[instrument(level = "debug", skip(self))]
    pub async fn event_feed(self: &Arc<Self>, scope: Scope) -> Result<Arc<EventFeed>, Error> {
        self.local
            .history
            .progress()
            .await
            .map_err(ReadError::from)?;
        let mut feeds = self.feeds.lock();
        let open = feeds.get(&scope).and_then(Weak::upgrade);
        let feed = open.unwrap_or_else(|| Arc::new(EventFeed::new(self.clone(), scope)));
        feeds.insert(scope, Arc::downgrade(&feed));
        Ok(feed)
    }

    /// Each cluster that existed in the range, by spoke, namespace and name, or groups of them.
    #[instrument(level = "debug", skip_all)]
    pub async fn availability(
        self: &Arc<Self>,
        request: ReportRequest,
    ) -> Result<ReportPage<AvailabilityDoc, AvailabilityTotalsDoc>, Error> {
        self.availability.answer(self, request).await
    }

    /// Each time that a cluster was unavailable, oldest first, or the sums for groups of them.
    #[instrument(level = "debug", skip_all)]
    pub async fn outages(
        self: &Arc<Self>,
        request: ReportRequest,
    ) -> Result<ReportPage<OutageItem, OutageSummaryDoc>, Error> {
        self.outages.answer(self, request).await
    }

    /// Each install, upgrade and deletion that was under way in the range, oldest first, or the sums for groups of them.
    #[instrument(level = "debug", skip_all)]
    pub async fn operations(
        self: &Arc<Self>,
        request: ReportRequest,
    ) -> Result<ReportPage<OperationItem, Vec<OperationSummaryDoc>>, Error> {
        self.operations.answer(self, request).await
    }

    /// What this shard's series are made from.
    pub fn metrics(&self) -> ShardMetrics {
        self.local.metrics()
    }

    /// Fails if this process must be restarted.
    pub fn liveness(&self) -> Result<(), Error> {
        local::liveness(self.local.state.is_controller_stuck())
    }

    /// Fails if this shard should get no requests.
    pub fn readiness(&self) -> Result<(), Error> {
        self.local.readiness()
    }

    /// The routes on which other shards ask this one.
    pub fn peer_routes<S: Clone + Send + Sync + 'static>(&self) -> PeerRoutes<S> {
        PeerRoutes::new(&self.local, self.peers.clone())
    }

    /// A filter as a person typed it, with its spokes, condition and incident named as the fleet names them.
    fn normalize(&self, mut filter: ObjectFilter) -> ObjectFilter {
        let state = &self.local.state;
        filter.normalize(&self.local.catalogue, &state.topology());
        if let Some(id) = &mut filter.incident
            && let Some(incident) = state.incidents().incident_store.find(id)
        {
            *id = incident.id.clone();
        }
        filter
    }

    /// The filter to send, and the shards to send it to. `by` are the other keys that the question uses.
    fn select(
        self: &Arc<Self>,
        selection: Selection,
        by: &[AttributeKey],
    ) -> Result<(ObjectFilter, FanOut), Error> {
        let filter = self.normalize(selection.filter);
        let mut fan_out = self.fan_out(selection.scope);
        let now = clock::now();
        if let Some(at) = selection.at.map(|at| at.resolve(now)) {
            if at > now {
                return Err(Error::Invalid(format!(
                    "at is in the future: it is {now} now"
                )));
            }
            query::check_recorded(&filter, by, true)?;
            fan_out.at = Some(at);
        }
        Ok((filter, fan_out))
    }

    fn fan_out(self: &Arc<Self>, scope: Scope) -> FanOut {
        FanOut::new(self.clone(), scope)
    }
}
