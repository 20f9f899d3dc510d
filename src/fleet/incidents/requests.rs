//! What the leader asks every shard, and what a follower asks the leader.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    analysis::Incident,
    clock,
    document::Coverage,
    fleet::{LocalShard, ReadError, request::ShardRequest},
    index::{CountQuery, FailingObject, Snapshot, ViewContext, digest},
    model::{InternedString, Kind, SpokeName},
    shard::Index,
    state::PublishedIncidents,
};

/// The longest that a request waits for the incident store to change.
pub const MAX_WAIT: Duration = Duration::from_secs(1);

/// Asks whether anything has changed that could change an incident.
#[derive(Clone, Serialize, Deserialize)]
pub struct GetDigests {
    /// What each shard last answered.
    pub known: BTreeMap<Index, u64>,
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct SpokeDigest {
    pub spoke: SpokeName,
    pub failures: u64,
    /// For each [`Kind`]: how many objects there are, and the digest of their profiles.
    pub populations: [(u64, u64); 2],
}

/// The digest of the shard's live spokes, and each of them. `None` if that digest is known.
pub type ShardDigests = Option<(u64, Vec<SpokeDigest>)>;

impl ShardRequest for GetDigests {
    const ROUTE: &str = "digests";
    type Body = ShardDigests;

    async fn execute(
        &self,
        _: &LocalShard,
        snapshot: &Snapshot,
    ) -> Result<ShardDigests, ReadError> {
        let spokes: Vec<_> = snapshot
            .spokes
            .iter()
            .filter(|spoke| spoke.is_live())
            .map(|spoke| {
                let context = ViewContext::new(snapshot, spoke);
                let population = |kind| {
                    (
                        spoke.counts(kind).map_or(0, |counts| counts.total()),
                        context.population_digest(kind),
                    )
                };
                SpokeDigest {
                    spoke: spoke.name.clone(),
                    failures: context.failures_digest(),
                    populations: Kind::ALL.map(population),
                }
            })
            .collect();
        let all = digest(&spokes);
        Ok((self.known.get(&snapshot.topology.index) != Some(&all)).then_some((all, spokes)))
    }
}

/// Asks for the failing objects of some spokes.
#[derive(Clone, Serialize, Deserialize)]
pub struct ListFailing {
    pub spokes: Vec<SpokeName>,
}

impl ShardRequest for ListFailing {
    const ROUTE: &str = "failing";
    /// A list for each spoke. `None` if the shard lacks one of them.
    type Body = Option<Vec<Vec<FailingObject>>>;

    async fn execute(&self, _: &LocalShard, snapshot: &Snapshot) -> Result<Self::Body, ReadError> {
        let failing =
            |name| Some(ViewContext::new(snapshot, snapshot.spoke(name)?).failing_objects());
        Ok(tokio::task::block_in_place(|| {
            self.spokes.iter().map(failing).collect()
        }))
    }
}

impl ShardRequest for CountQuery {
    const ROUTE: &str = "count";
    type Body = Option<Vec<u64>>;

    async fn execute(&self, _: &LocalShard, snapshot: &Snapshot) -> Result<Self::Body, ReadError> {
        Ok(tokio::task::block_in_place(|| self.count(snapshot)))
    }
}

/// Asks for the incidents, or for what has changed since a revision.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct GetIncidents {
    pub known: Option<IncidentsRevision>,
    /// How long to wait for a change, if there is none yet.
    pub wait: Duration,
}

/// The time of the latest change to any incident in milliseconds, and a digest of the rest.
pub type IncidentsRevision = (u64, u64);

#[derive(Serialize, Deserialize)]
pub struct IncidentsUpdate {
    pub revision: IncidentsRevision,
    /// Every id in order, and the incidents that have changed. `None` if the revision is the known one.
    pub changes: Option<(Vec<InternedString>, Vec<Incident>)>,
    /// How long ago the leader looked at the fleet, and what it could not see.
    pub checked: Option<(Duration, Coverage)>,
}

fn revision(published: &PublishedIncidents) -> IncidentsRevision {
    let incidents = &published.incident_store.incidents;
    let latest = incidents
        .iter()
        .map(|incident| incident.updated.millis())
        .max()
        .unwrap_or(0);
    let is_complete = published
        .checked
        .as_ref()
        .map(|(_, coverage)| coverage.complete);
    (
        latest,
        digest((
            incidents
                .iter()
                .map(|incident| (&incident.id, incident.updated))
                .collect::<Vec<_>>(),
            is_complete,
        )),
    )
}

impl ShardRequest for GetIncidents {
    const ROUTE: &str = "incidents";
    type Body = IncidentsUpdate;

    async fn execute(
        &self,
        shard: &LocalShard,
        _: &Snapshot,
    ) -> Result<IncidentsUpdate, ReadError> {
        let mut changes = shard.state.incidents.subscribe();
        let has_changed = |published: &PublishedIncidents| Some(revision(published)) != self.known;
        _ = tokio::time::timeout(self.wait.min(MAX_WAIT), changes.wait_for(has_changed)).await;
        let published = shard.state.incidents();
        let incidents = &published.incident_store.incidents;
        let since = self.known.map_or(0, |(latest, _)| latest);
        let changes = has_changed(&published).then(|| {
            let changed = incidents
                .iter()
                .filter(|incident| incident.is_open() || incident.updated.millis() >= since);
            (
                incidents
                    .iter()
                    .map(|incident| incident.id.clone())
                    .collect(),
                changed.cloned().collect(),
            )
        });
        let checked = published
            .checked
            .clone()
            .map(|(at, coverage)| (clock::moment().since(at), coverage));
        Ok(IncidentsUpdate {
            revision: revision(&published),
            changes,
            checked,
        })
    }
}
