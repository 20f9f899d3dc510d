//! Incidents. They are found in the background, so a request only reads them.

use std::time::Duration;

use axum::{Json, extract::State, http::StatusCode};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::{
    App, Problem, Shared, filter,
    params::{self, Path, Query},
    problem::Problems,
};
use crate::{
    analysis::Incident,
    clock,
    document::{Coverage, IncidentDoc, Page},
    model::TimeBound,
    peer::membership::Ping,
    state::PublishedIncidents,
};

/// How long a request to a shard that has just become ready waits for the first analysis.
const FIRST_ANALYSIS_WAIT: Duration = Duration::from_secs(1);
/// Incidents that were last checked this long ago are not passed off as current.
const MAX_AGE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = IncidentState)]
pub enum StateParam {
    Open,
    Resolved,
    All,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct IncidentParams {
    /// `open` by default, or `all` with `since`.
    state: Option<StateParam>,
    /// Only those that were open at or after this time: RFC 3339, a date (UTC), or an age such as `1h`.
    since: Option<String>,
    /// 500 by default.
    limit: Option<usize>,
    /// From the page before.
    #[serde(rename = "continue")]
    next: Option<String>,
}

pub(super) async fn published(app: &App) -> PublishedIncidents {
    let state = &app.config.shard.state;
    if state.topology().ready {
        _ = tokio::time::timeout(
            FIRST_ANALYSIS_WAIT,
            state
                .incidents
                .subscribe()
                .wait_for(|it| it.checked.is_some()),
        )
        .await;
    }
    state.incidents()
}

/// What the fleet lacks now, and what the analysis lacked.
async fn coverage(app: &App, published: &PublishedIncidents) -> Result<Coverage, Problem> {
    let mut coverage = app
        .fan_out(None)
        .send(&Ping { from: None })
        .await?
        .coverage(None);
    coverage.merge(match analysed_coverage(published) {
        Ok(seen) => seen.clone(),
        Err(warning) => Coverage {
            complete: false,
            warnings: vec![warning],
            ..Coverage::complete()
        },
    });
    Ok(coverage)
}

/// What the analysis saw, or why it is not current.
pub(super) fn analysed_coverage(published: &PublishedIncidents) -> Result<&Coverage, String> {
    let (at, seen) = published
        .checked
        .as_ref()
        .ok_or("the fleet has not been analysed yet")?;
    match clock::moment().since(*at) {
        age if age > MAX_AGE => Err(format!(
            "the fleet was last analysed {} s ago; check the shards",
            age.as_secs()
        )),
        _ => Ok(seen),
    }
}

/// Open incidents worst first, and then resolved ones latest first.
#[utoipa::path(get, path = "/api/v1/incidents", tag = "incidents", params(IncidentParams), responses((status = OK, description = "A page", body = Page<IncidentDoc>), Problems))]
pub async fn list(
    State(app): Shared,
    Query(IncidentParams {
        state,
        since,
        limit,
        next,
    }): Query<IncidentParams>,
) -> Result<Json<Page<IncidentDoc>>, Problem> {
    let since = since
        .map(|since| since.parse::<TimeBound>().map_err(String::from))
        .transpose()
        .map_err(filter::invalid("since"))?;
    let since = since.map(|since| since.resolve(clock::now()));
    let state = state.unwrap_or(if since.is_some() {
        StateParam::All
    } else {
        StateParam::Open
    });
    let limit = params::page_size(limit)?;
    let skipped = params::position::<usize>(next.as_deref())?.unwrap_or(0);
    let is_wanted = |incident: &&Incident| match incident.until {
        None => state != StateParam::Resolved,
        Some(until) => state != StateParam::Open && Some(until) >= since,
    };
    let published = published(&app).await;
    let mut rest = IncidentDoc::ranked(published.incident_store.incidents.iter().filter(is_wanted))
        .into_iter()
        .skip(skipped);
    let items: Vec<_> = rest.by_ref().take(limit).collect();
    let next = rest.next().map(|_| params::token(&(skipped + limit)));
    Ok(Json(Page {
        items,
        next,
        coverage: coverage(&app, &published).await?,
    }))
}

/// One incident, open or resolved.
#[utoipa::path(
    get, path = "/api/v1/incidents/{id}", tag = "incidents",
    params(("id" = String, Path)),
    responses((status = OK, description = "The incident", body = IncidentDoc), Problems)
)]
pub async fn get(State(app): Shared, Path(id): Path<String>) -> Result<Json<IncidentDoc>, Problem> {
    let published = published(&app).await;
    published
        .incident_store
        .find(&id)
        .map(|incident| Json(incident.into()))
        .ok_or_else(|| match published.checked {
            Some(_) => Problem::new(
                StatusCode::NOT_FOUND,
                format!("there is no incident {id:?}"),
            ),
            None => Problem::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "the fleet has not been analysed yet",
            ),
        })
}
