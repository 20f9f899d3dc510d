//! The gate: may a rollout go on?

use axum::{Json, extract::State};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    Problem, Shared,
    filter::{FilterParams, Filtered},
    params,
    problem::Problems,
};
use crate::{
    analysis::rollout::MaxFailed,
    document::GateDoc,
    fleet::GateQuery,
    model::{InternedString, Kind},
};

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
    Filtered(filter, params): Filtered<GateParams>,
) -> Result<Json<GateDoc>, Problem> {
    let query = GateQuery {
        filter,
        operator_version: params.operator_version,
        kind: params.kind,
        max_failed: params.max_failed,
        soak: params::soak(params.soak.as_deref())?,
        min_objects: params.min_clusters,
        counts_rollbacks: params.count_rollbacks,
    };
    Ok(Json(app.fleet.gate(query).await?))
}
