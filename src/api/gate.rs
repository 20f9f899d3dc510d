//! The gate: may a rollout go on?

use std::time::Duration;

use axum::{Json, extract::State};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    App, Problem, Shared,
    filter::{FilterParams, Filtered},
    incidents,
    problem::Problems,
    rollouts,
};
use crate::{
    analysis::rollout::{Decision, Gate, MaxFailed},
    clock,
    document::GateDoc,
    fleet::rollouts::FleetRollouts,
    index::{ObjectFilter, RolloutDetail, RolloutQuery},
    model::{InternedString, Kind, Moment, RolloutKind, UpgradeState},
    state::PublishedIncidents,
};

/// How long a `go` or a `stop` waits for an analysis that has seen its failures.
const ANALYSIS_WAIT: Duration = Duration::from_secs(2);
/// The objects of each state that a spoke names, which is as many as the reasons can.
const EXAMPLES: u64 = 10;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct GateParams {
    /// The HyperShift operator's version to decide on. Give this or the filter `targetVersion`.
    operator_version: Option<InternedString>,
    /// What `targetVersion` is the target of. HostedCluster by default.
    kind: Option<Kind>,
    /// More failures than this number, or this percentage of the targeted, is `stop`. `5%` by default, written `5%25`.
    #[param(value_type = Option<String>)]
    max_failed: Option<MaxFailed>,
    /// How long each must have run the version. `30m` by default.
    soak: Option<String>,
    /// Fewer targeted objects is `wait`. 1 by default.
    min_clusters: Option<u64>,
    /// Whether an object that was rolled back from the version counts as failed.
    count_rollbacks: Option<bool>,
}

/// Whether the rollout of one version may go on, within the filters. Every decision has the status 200.
#[utoipa::path(get, path = "/api/v1/gate", tag = "rollouts", params(GateParams, FilterParams), responses((status = OK, description = "The decision", body = GateDoc), Problems))]
pub async fn gate(
    State(app): Shared,
    Filtered(mut filter, params): Filtered<GateParams>,
) -> Result<Json<GateDoc>, Problem> {
    let (kind, version) = subject(&mut filter, &params)?;
    let mut query = RolloutQuery {
        version: Some(version.clone()),
        detail: RolloutDetail {
            durations: true,
            times: false,
            examples: EXAMPLES,
        },
        ..rollouts::query(&app, &[kind], filter, None, params.soak).await?
    };
    let gate = Gate {
        kind,
        version,
        max_failed: params.max_failed.unwrap_or(MaxFailed::DEFAULT),
        soak: query.soak,
        min_objects: params.min_clusters.unwrap_or(1),
        counts_rollbacks: params.count_rollbacks.unwrap_or(false),
    };
    let mut fan_out = app.fan_out(None);
    let mut fleet = fan_out.rollouts(&query).await?;

    // A spoke that failed a moment ago is in no incident yet, and its clusters would pass for the release's failures.
    let has_failures = fleet
        .rollouts
        .iter()
        .any(|rollout| rollout.count(UpgradeState::Failed) > 0);
    if has_failures
        && matches!(
            gate.decide(fleet.gate_input()).0,
            Decision::Go | Decision::Stop
        )
    {
        let published = analysis_after(&app, clock::moment()).await;
        if published.open != query.incidents {
            query.incidents = published.open.clone();
            fleet = fan_out.rollouts(&query).await?;
        }
        fleet
            .blind_spots
            .extend(incidents::analysed_coverage(&published).err());
    }
    let (decision, mut reasons) = gate.decide(fleet.gate_input());
    reasons.extend(uncounted_incidents(&app, &fleet));
    let FleetRollouts {
        rollouts, coverage, ..
    } = fleet;
    let warnings: Vec<_> = coverage
        .warnings
        .iter()
        .filter(|warning| !reasons.contains(warning))
        .cloned()
        .collect();
    reasons.extend(warnings);
    Ok(Json(GateDoc {
        decision,
        reasons,
        rollout: rollouts.first().map(Into::into),
        coverage,
    }))
}

fn subject(
    filter: &mut ObjectFilter,
    params: &GateParams,
) -> Result<(RolloutKind, InternedString), Problem> {
    let targets: Vec<_> = filter
        .take_target_versions()
        .into_iter()
        .flat_map(|target| target.values)
        .collect();
    let (kind, version) = match (targets.as_slice(), &params.operator_version, params.kind) {
        ([version], None, Some(Kind::NodePool)) => (RolloutKind::NodePool, version),
        ([version], None, _) => (RolloutKind::HostedCluster, version),
        ([], Some(_), Some(Kind::NodePool)) => {
            return Err(Problem::bad_request(
                "an operator is judged by its spoke's clusters, so give no kind",
            ));
        }
        ([], Some(version), _) => (RolloutKind::Operator, version),
        _ => {
            return Err(Problem::bad_request(
                "give one version, as targetVersion or as operatorVersion",
            ));
        }
    };
    let version = rollouts::wanted_version(version).present();
    Ok((
        kind,
        version.ok_or_else(|| Problem::bad_request("the version is empty"))?,
    ))
}

/// The incidents as of a look at the fleet that began after `moment`, or the latest if none comes in time.
async fn analysis_after(app: &App, moment: Moment) -> PublishedIncidents {
    let state = &app.config.shard.state;
    let is_later = |it: &PublishedIncidents| {
        it.checked
            .as_ref()
            .is_some_and(|(at, _)| at.instant >= moment.instant)
    };
    _ = tokio::time::timeout(
        ANALYSIS_WAIT,
        state.incidents.subscribe().wait_for(is_later),
    )
    .await;
    state.incidents()
}

/// The incidents that name the version but have objects of the other kind, as when a new operator rolls every pool.
fn uncounted_incidents(app: &App, fleet: &FleetRollouts) -> Vec<String> {
    let Some(rollout) = fleet.rollouts.first() else {
        return Vec::new();
    };
    let incident_store = app.config.shard.state.incidents().incident_store;
    let term = (rollout.kind.attribute().into(), rollout.version.clone());
    let others = incident_store
        .open()
        .filter(|it| it.membership.cause.kind != rollout.kind.objects());
    let named =
        others.filter(|it| it.suspects.contains(&term) && !it.membership.factor.0.is_empty());
    named
        .map(|it| format!("not counted: incident {}, in which {}", it.id, it.summary()))
        .collect()
}
