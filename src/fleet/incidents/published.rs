//! Answers from the incidents that the tracker has published. They are found in the background, so a question only reads them.

use std::{cmp::Reverse, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::time::timeout;
use utoipa::ToSchema;

use crate::{
    analysis::{Incident, IncidentStore},
    clock,
    document::{Coverage, IncidentDoc, Page},
    fleet::{
        Error, Fleet, Paging, Scope,
        query::token,
        ranking::{self, Ranked, RankedPosition},
    },
    model::{InternedString, Moment, Time, TimeBound},
    peer::membership::Ping,
    state::{PublishedIncidents, SharedState},
};

/// How long a question to a shard that has just become ready waits for the first analysis.
const FIRST_ANALYSIS_WAIT: Duration = Duration::from_secs(1);
const NEXT_ANALYSIS_WAIT: Duration = Duration::from_secs(2);
/// Incidents that were last checked this long ago are not passed off as current.
const MAX_AGE: Duration = Duration::from_secs(10);
const NOT_ANALYSED: &str = "the fleet has not been analysed yet";

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum IncidentState {
    Open,
    Resolved,
    All,
}

#[derive(Clone, Debug, Default)]
pub struct IncidentsQuery {
    /// The open ones by default, or all with `since`.
    pub state: Option<IncidentState>,
    /// Only those that were open at or after this time.
    pub since: Option<TimeBound>,
}

#[derive(Serialize, Deserialize)]
struct Position {
    /// The latest resolution that the first page knew. An incident that is resolved later keeps its place.
    latest_resolution: Option<Time>,
    ranked: RankedPosition<(Option<Reverse<Time>>, InternedString)>,
}

impl IncidentsQuery {
    pub(in crate::fleet) async fn answer(
        &self,
        fleet: &Arc<Fleet>,
        paging: &Paging,
    ) -> Result<Page<IncidentDoc>, Error> {
        let published = latest(&fleet.local.state).await;
        let (items, next) = self.page(&published.incident_store, paging, clock::now())?;
        // The answer lacks what the fleet lacks now, and what the analysis lacked.
        let mut fan_out = fleet.fan_out(Scope::Fleet);
        let mut coverage = fan_out.send(&Ping { from: None }).await?.coverage(None);
        match analysed_coverage(&published) {
            Ok(analysed) => coverage.merge(analysed.clone()),
            Err(warning) => {
                coverage.complete = false;
                coverage.warnings.push(warning);
            }
        }
        Ok(Page {
            items,
            next,
            coverage,
        })
    }

    /// The page's items, and the token of the next.
    pub(in crate::fleet) fn page(
        &self,
        store: &IncidentStore,
        paging: &Paging,
        now: Time,
    ) -> Result<(Vec<IncidentDoc>, Option<String>), Error> {
        let limit = paging.limit()?;
        let position = paging.position::<Position>()?;
        let latest_resolution = match &position {
            Some(position) => position.latest_resolution,
            None => store
                .incidents
                .iter()
                .filter_map(|incident| incident.until)
                .max(),
        };
        let mut incidents: Vec<_> = store
            .incidents
            .iter()
            .filter(|incident| self.includes(incident, now))
            .collect();
        incidents.sort_by_cached_key(|incident| incident.rank());
        let ranked = incidents.into_iter().map(|incident| {
            let first_id = incident.former_ids.first().unwrap_or(&incident.id);
            let until = incident
                .until
                .filter(|&until| Some(until) <= latest_resolution);
            Ranked {
                item: incident,
                id: ranking::identify(first_id.as_str()),
                key: (until.map(Reverse), first_id.clone()),
                may_move: incident.is_open() || incident.is_lingering,
            }
        });
        let (incidents, next) = ranking::page(
            ranked.collect(),
            position.map(|position| position.ranked),
            limit,
        );
        let next = next.map(|ranked| {
            token(&Position {
                latest_resolution,
                ranked,
            })
        });
        Ok((incidents.into_iter().map(IncidentDoc::from).collect(), next))
    }

    fn includes(&self, incident: &Incident, now: Time) -> bool {
        let state = self.state.unwrap_or(match self.since {
            Some(_) => IncidentState::All,
            None => IncidentState::Open,
        });
        match incident.until {
            None => state != IncidentState::Resolved,
            Some(until) => {
                state != IncidentState::Open
                    && self.since.is_none_or(|since| until >= since.resolve(now))
            }
        }
    }
}

pub async fn find(state: &SharedState, id: &str) -> Result<IncidentDoc, Error> {
    let published = latest(state).await;
    match published.incident_store.find(id) {
        Some(incident) => Ok(incident.into()),
        None if published.checked.is_some() => {
            Err(Error::NotFound(format!("there is no incident {id:?}")))
        }
        None => Err(Error::Unavailable(NOT_ANALYSED.into())),
    }
}

pub async fn latest(state: &SharedState) -> PublishedIncidents {
    if state.topology().ready {
        let mut changes = state.incidents.subscribe();
        let first = changes.wait_for(|published| published.checked.is_some());
        _ = timeout(FIRST_ANALYSIS_WAIT, first).await;
    }
    state.incidents()
}

/// The incidents as of a scan that began after `moment`, or the latest if none comes in time.
pub async fn analysed_after(state: &SharedState, moment: Moment) -> PublishedIncidents {
    let mut changes = state.incidents.subscribe();
    let later = changes.wait_for(|published| {
        let checked = published.checked.as_ref();
        checked.is_some_and(|(at, _)| at.instant >= moment.instant)
    });
    _ = timeout(NEXT_ANALYSIS_WAIT, later).await;
    state.incidents()
}

/// What the analysis saw, or why it is not current.
pub fn analysed_coverage(published: &PublishedIncidents) -> Result<&Coverage, String> {
    let (at, coverage) = published.checked.as_ref().ok_or(NOT_ANALYSED)?;
    let age = clock::moment().since(*at);
    if age > MAX_AGE {
        return Err(format!(
            "the fleet was last analysed {} s ago; check the shards",
            age.as_secs()
        ));
    }
    Ok(coverage)
}
