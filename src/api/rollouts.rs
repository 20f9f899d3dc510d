//! Rollouts: each target version, and one in full.

use std::time::Duration;

use axum::{Json, extract::State, http::StatusCode};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    App, Problem, Shared,
    filter::{self, FilterParams, Filtered},
    groups, incidents,
    params::{self, Path},
    problem::Problems,
};
use crate::{
    analysis::rollout::Rollout,
    document::{Page, RolloutDetailDoc, RolloutDoc},
    index::{ObjectFilter, RolloutDetail, RolloutQuery},
    limits,
    model::{InternedString, RolloutKind, parse_duration, version},
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListParams {
    /// All three by default.
    kind: Option<RolloutKind>,
    /// Keys, comma-separated, by which to count each rollout's objects as well.
    by: Option<String>,
    /// How long an object must have run its version to be done. `30m` by default.
    soak: Option<String>,
    /// 500 by default.
    limit: Option<usize>,
    /// From the page before.
    #[serde(rename = "continue")]
    next: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct DetailParams {
    /// HostedCluster by default.
    kind: Option<RolloutKind>,
    /// Keys, comma-separated, by which to count its objects as well.
    by: Option<String>,
    /// How long an object must have run the version to be done. `30m` by default.
    soak: Option<String>,
}

/// Each target version, the active ones first. `targetVersion` picks rollouts, and the other filters pick objects.
#[utoipa::path(get, path = "/api/v1/rollouts", tag = "rollouts", operation_id = "rollouts", params(ListParams, FilterParams), responses((status = OK, description = "A page", body = Page<RolloutDoc>), Problems))]
pub async fn list(
    State(app): Shared,
    Filtered(
        mut filter,
        ListParams {
            kind,
            by,
            soak,
            limit,
            next,
        },
    ): Filtered<ListParams>,
) -> Result<Json<Page<RolloutDoc>>, Problem> {
    let limit = params::page_size(limit)?;
    let skipped = params::position::<usize>(next.as_deref())?.unwrap_or(0);
    let targets = filter.take_target_versions();
    let keys = groups::keys(by.as_deref()).map_err(filter::invalid("by"))?;
    let kinds = match kind {
        Some(kind) => vec![kind],
        None if filter::check_kind(RolloutKind::HostedCluster.objects(), &filter, &keys)
            .is_err() =>
        {
            vec![RolloutKind::NodePool]
        }
        None => RolloutKind::ALL.into(),
    };
    let query = query(&app, &kinds, filter, by, soak).await?;
    let mut fleet = app.fan_out(None).rollouts(&query).await?;
    let is_wanted = |rollout: &&Rollout| {
        targets
            .iter()
            .all(|it| it.matches(version::without_prefix(&rollout.version)))
    };
    let mut rest = fleet.rollouts.iter().filter(is_wanted).skip(skipped);
    let items: Vec<_> = rest.by_ref().take(limit).map(RolloutDoc::from).collect();
    let next = rest.next().map(|_| params::token(&(skipped + limit)));
    if items.is_empty() && skipped == 0 {
        fleet.coverage.warnings.extend(
            targets
                .iter()
                .map(|target| format!("no rollout has {target}; check the spelling")),
        );
    }
    Ok(Json(Page {
        items,
        next,
        coverage: fleet.coverage,
    }))
}

/// One rollout, with its progress over time and the objects that are not done.
#[utoipa::path(
    get, path = "/api/v1/rollouts/{version}", tag = "rollouts", operation_id = "rollout",
    params(("version" = String, Path, description = "A version, or a release image's digest"), DetailParams, FilterParams),
    responses((status = OK, description = "The rollout", body = RolloutDetailDoc), Problems)
)]
pub async fn get(
    State(app): Shared,
    Path(version): Path<String>,
    Filtered(filter, DetailParams { kind, by, soak }): Filtered<DetailParams>,
) -> Result<Json<RolloutDetailDoc>, Problem> {
    let kind = kind.unwrap_or(RolloutKind::HostedCluster);
    let version = wanted_version(&version);
    let detail = RolloutDetail {
        durations: true,
        times: true,
        examples: limits::NAMED_UPGRADES as u64,
    };
    let query = RolloutQuery {
        version: Some(version.clone()),
        detail,
        ..query(&app, &[kind], filter, by, soak).await?
    };
    let fleet = app.fan_out(None).rollouts(&query).await?;
    let absent = format!("there is no {kind} rollout of {version:?}");
    match (fleet.rollouts.first(), fleet.coverage.missing_data()) {
        (Some(rollout), _) => Ok(Json(RolloutDetailDoc::new(rollout, fleet.coverage))),
        (None, None) => Err(Problem::new(StatusCode::NOT_FOUND, absent)),
        (None, Some(missing)) => Err(Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            format!("{absent} in sight: {missing}"),
        )),
    }
}

pub(super) async fn query(
    app: &App,
    kinds: &[RolloutKind],
    filter: ObjectFilter,
    by: Option<String>,
    soak: Option<String>,
) -> Result<RolloutQuery, Problem> {
    let by = groups::keys(by.as_deref()).map_err(filter::invalid("by"))?;
    kinds
        .iter()
        .try_for_each(|kind| filter::check_kind(kind.objects(), &filter, &by))?;
    let soak: Option<Duration> = soak
        .as_deref()
        .map(parse_duration)
        .transpose()
        .map_err(filter::invalid("soak"))?;
    let all = RolloutQuery::new(kinds, incidents::published(app).await.open);
    let detail = RolloutDetail {
        durations: true,
        ..all.detail
    };
    Ok(RolloutQuery {
        filter,
        by,
        soak: soak.unwrap_or(all.soak),
        detail,
        ..all
    })
}

/// A version without its `v`, or the digest of a whole image reference.
pub(super) fn wanted_version(text: &str) -> InternedString {
    version::without_prefix(text.trim().rsplit('@').next().unwrap_or_default()).into()
}
