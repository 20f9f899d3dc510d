//! Reports on a range of time: availability, outages and operations.

mod params;

use axum::{extract::State, response::Response};
pub use params::FormatParam;
use params::ReportParams;
use serde::Serialize;

use super::{
    Problem, Shared,
    filter::{FilterParams, Filtered},
    problem::Problems,
    respond,
};
use crate::{
    document::{
        report::{
            AvailabilityDoc, AvailabilityTotalsDoc, OperationItem, OperationSummaryDoc, OutageItem,
            OutageSummaryDoc, Report,
        },
        table::Row,
    },
    fleet::{ReportPage, ReportRequest},
};

/// The availability of each cluster that existed in the range, by spoke, namespace and name, or of groups of them.
#[utoipa::path(
    get, path = "/api/v1/availability", tag = "history", params(ReportParams, FilterParams),
    responses((status = OK, description = "A page", body = Report<AvailabilityDoc, AvailabilityTotalsDoc>), Problems)
)]
pub async fn availability(
    State(app): Shared,
    Filtered(filter, params): Filtered<ReportParams>,
) -> Result<Response, Problem> {
    let request = ReportRequest {
        objective: params.objective()?,
        ..params.request(filter)?
    };
    Ok(print(app.fleet.availability(request).await?, params.format))
}

/// Each time that a cluster was unavailable, oldest first, or the sums for groups of them.
#[utoipa::path(
    get, path = "/api/v1/outages", tag = "history", params(ReportParams, FilterParams),
    responses((status = OK, description = "A page", body = Report<OutageItem, OutageSummaryDoc>), Problems)
)]
pub async fn outages(
    State(app): Shared,
    Filtered(filter, params): Filtered<ReportParams>,
) -> Result<Response, Problem> {
    let request = params.request(filter)?;
    Ok(print(app.fleet.outages(request).await?, params.format))
}

/// Each install, upgrade and deletion that was under way in the range, oldest first, or the sums for groups of them.
#[utoipa::path(
    get, path = "/api/v1/operations", tag = "history", params(ReportParams, FilterParams),
    responses((status = OK, description = "A page", body = Report<OperationItem, Vec<OperationSummaryDoc>>), Problems)
)]
pub async fn operations(
    State(app): Shared,
    Filtered(filter, params): Filtered<ReportParams>,
) -> Result<Response, Problem> {
    let request = params.request(filter)?;
    Ok(print(app.fleet.operations(request).await?, params.format))
}

fn print<T, Totals>(page: ReportPage<T, Totals>, format: Option<FormatParam>) -> Response
where
    T: Row + Serialize + Send + 'static,
    Totals: Serialize + Send + 'static,
{
    match format.unwrap_or_default() {
        FormatParam::Json => respond::report_json(page),
        FormatParam::Csv => respond::report_csv(page),
    }
}
