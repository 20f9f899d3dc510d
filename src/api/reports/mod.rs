//! Reports on a range of time: availability, outages and operations.

mod gaps;
mod order;
mod params;
mod request;

use axum::{
    Json,
    extract::State,
    response::{IntoResponse, Response},
};
use gaps::{Gaps, low_coverage};
pub use params::FormatParam;
use params::ReportParams;
use request::{ReportRequest, check_size};

use super::{
    Problem, Shared,
    filter::{FilterParams, Filtered},
    problem::Problems,
};
use crate::{
    document::report::{
        AvailabilityDoc, AvailabilityTotalsDoc, OperationDoc, OperationItem, OperationSummaryDoc,
        OutageDoc, OutageItem, OutageSummaryDoc, Report,
    },
    model::Interval,
    report::{self, Piece, Topic, availability::AvailabilityReport},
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
    let mut request = ReportRequest::new(
        &app,
        Topic::Availability,
        filter,
        &params,
        ["ratioWithoutSilenced"; 2],
    )?;
    let range @ Interval(since, until) = request.reader.query.range;
    let objective = params.objective()?;
    let mut report = if request.is_whole {
        AvailabilityReport::with_periods(range)
    } else {
        AvailabilityReport::default()
    };
    while request
        .reader
        .advance(|name, pieces| report.add(name, pieces))
        .await?
    {
        check_size(report.clusters.len() + report.groups.len())?;
        if !request.is_whole && report.clusters.len() > request.limit {
            break;
        }
    }
    let has_more = !request.is_whole && report.clusters.len() > request.limit;
    report
        .clusters
        .truncate(if has_more { request.limit } else { usize::MAX });
    let items = AvailabilityDoc::rows(&report, &request.reader.query.by, range, objective);
    let mut coverage = request.coverage(!items.is_empty());
    coverage.warnings.extend(low_coverage(&items));
    if request.is_whole {
        return request.respond(
            items,
            AvailabilityTotalsDoc::new(&report, range, objective),
            coverage,
        );
    }
    let next = report
        .clusters
        .last()
        .filter(|_| has_more)
        .map(|(name, ..)| super::params::token(name));
    Ok(Json(Report {
        items,
        next,
        since,
        until,
        totals: None::<()>,
        coverage,
    })
    .into_response())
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
    let mut request = ReportRequest::new(&app, Topic::Outages, filter, &params, ["seconds"; 2])?;
    let mut gaps = Gaps::default();
    // An outage that passes from one group to another counts in each, and once in the totals.
    let mut unsplit = Vec::new();
    let find = |name: &_, pieces: &[Piece]| {
        unsplit.extend(report::outages::outages(name, pieces, false));
        report::outages::outages(name, gaps.count(pieces), true)
    };
    let mut outages = request.collect(find).await?;
    outages.sort_by(|a, b| (&a.group, a.interval.0).cmp(&(&b.group, b.interval.0)));
    let by = &request.reader.query.by;
    let items = if by.is_empty() {
        outages
            .iter()
            .map(|outage| OutageItem::One(OutageDoc::new(outage, request.now)))
            .collect::<Vec<_>>()
    } else {
        (outages.chunk_by(|a, b| a.group == b.group))
            .map(|it| OutageItem::Group(OutageSummaryDoc::new(it, by)))
            .collect()
    };
    let mut coverage = request.coverage(gaps.has_objects());
    coverage.warnings.extend(gaps.warning(Topic::Outages));
    request.respond(items, OutageSummaryDoc::new(&unsplit, &[]), coverage)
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
    let mut request = ReportRequest::new(
        &app,
        Topic::Operations,
        filter,
        &params,
        ["seconds", "successRate"],
    )?;
    let stuck_after = app.config.shard.state.snapshot().stuck_after;
    let mut gaps = Gaps::default();
    let mut records = request
        .collect(|name, pieces| {
            report::operations::operations(name, gaps.count(pieces), &stuck_after)
        })
        .await?;
    records.sort_by_key(|record| record.start);
    let query = &request.reader.query;
    let items = if query.by.is_empty() {
        records
            .iter()
            .map(|record| OperationItem::One(OperationDoc::new(record, query.kind)))
            .collect::<Vec<_>>()
    } else {
        OperationSummaryDoc::all(&records, &query.by)
            .into_iter()
            .map(OperationItem::Group)
            .collect()
    };
    let mut coverage = request.coverage(gaps.has_objects());
    coverage.warnings.extend(gaps.warning(Topic::Operations));
    request.respond(items, OperationSummaryDoc::all(&records, &[]), coverage)
}
