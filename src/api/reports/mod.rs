//! Reports on a range of time: availability, outages and operations.

mod order;
mod params;
mod request;

use axum::{
    Json,
    extract::State,
    response::{IntoResponse, Response},
};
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
        AvailabilityDoc, AvailabilityTotalsDoc, OperationDoc, OperationItem, OperationSummaryDoc, OutageDoc,
        OutageItem, OutageSummaryDoc, Report,
    },
    model::{Interval, list_at_most},
    report::{self, Piece, Topic, availability::AvailabilityReport},
};

/// With less of its time observed than this, a ratio gets a warning.
const LOW_COVERAGE: f64 = 0.99;

/// The availability of each cluster that existed in the range, by spoke, namespace and name, or of groups of them.
#[utoipa::path(
    get, path = "/api/v1/availability", tag = "history", params(ReportParams, FilterParams),
    responses((status = OK, description = "A page", body = Report<AvailabilityDoc, AvailabilityTotalsDoc>), Problems)
)]
pub async fn availability(
    State(app): Shared,
    Filtered(filter, params): Filtered<ReportParams>,
) -> Result<Response, Problem> {
    let mut request = ReportRequest::new(&app, Topic::Availability, filter, &params, ["ratioWithoutSilenced"; 2])?;
    let (range @ Interval(since, until), objective) = (request.reader.query.range, params.objective()?);
    let mut report =
        if request.is_whole { AvailabilityReport::with_periods(range) } else { AvailabilityReport::default() };
    while request.reader.advance(|name, pieces| report.add(name, pieces)).await? {
        check_size(report.clusters.len() + report.groups.len())?;
        if !request.is_whole && report.clusters.len() > request.limit {
            break;
        }
    }
    let has_more = !request.is_whole && report.clusters.len() > request.limit;
    report.clusters.truncate(if has_more { request.limit } else { usize::MAX });
    let items = AvailabilityDoc::rows(&report, &request.reader.query.by, range, objective);
    let mut coverage = request.coverage(!items.is_empty());
    coverage.warnings.extend(low_coverage(&items));
    if request.is_whole {
        return request.respond(items, AvailabilityTotalsDoc::new(&report, range, objective), coverage);
    }
    let next = report.clusters.last().filter(|_| has_more).map(|(name, ..)| super::params::token(name));
    Ok(Json(Report { items, next, since, until, totals: None::<()>, coverage }).into_response())
}

fn low_coverage(rows: &[AvailabilityDoc]) -> Option<String> {
    // An install or a deletion that was watched is no gap.
    let is_low = |row: &&AvailabilityDoc| {
        let gaps = row.unobserved_seconds - row.absent_seconds - row.provisioning_or_deleting_seconds;
        gaps > (1.0 - LOW_COVERAGE) * (gaps + row.available_seconds + row.unavailable_seconds).max(1.0)
    };
    let mut low = Vec::from_iter(rows.iter().filter(is_low).filter_map(|row| Some((row.coverage?, row))));
    low.sort_by(|a, b| a.0.total_cmp(&b.0));
    let name = |&(coverage, row): &(f64, &AvailabilityDoc)| {
        let values = row
            .key
            .iter()
            .flatten()
            .map(|(key, value)| format!("{key}={}", if value.is_empty() { "<none>" } else { value }));
        let name = row.name.as_ref().map_or_else(|| Vec::from_iter(values).join(","), ToString::to_string);
        format!("{name} ({}%)", (coverage * 1000.0).floor() / 10.0)
    };
    let names = Vec::from_iter(low.iter().map(name));
    (!names.is_empty()).then(|| {
        format!(
            "low coverage: only a part of the time was observed for {}, and a ratio says nothing of the rest",
            list_at_most(&names, 3)
        )
    })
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
    let (mut request, mut gaps) =
        (ReportRequest::new(&app, Topic::Outages, filter, &params, ["seconds"; 2])?, Gaps::default());
    // An outage that passes from one group to another counts in each, and once in the totals.
    let mut unsplit = Vec::new();
    let find = |name: &_, pieces: &[Piece]| {
        unsplit.extend(report::outages::outages(name, pieces, false));
        report::outages::outages(name, gaps.count(pieces), true)
    };
    let mut outages = request.collect(find).await?;
    outages.sort_by(|a, b| (&a.group, a.interval.0).cmp(&(&b.group, b.interval.0)));
    let by = &request.reader.query.by;
    let items = match by.is_empty() {
        true => Vec::from_iter(outages.iter().map(|outage| OutageItem::One(OutageDoc::new(outage, request.now)))),
        false => (outages.chunk_by(|a, b| a.group == b.group))
            .map(|it| OutageItem::Group(OutageSummaryDoc::new(it, by)))
            .collect(),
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
    let mut request = ReportRequest::new(&app, Topic::Operations, filter, &params, ["seconds", "successRate"])?;
    let (stuck_after, mut gaps) = (app.config.shard.state.snapshot().stuck_after, Gaps::default());
    let mut records =
        request.collect(|name, pieces| report::operations::operations(name, gaps.count(pieces), &stuck_after)).await?;
    records.sort_by_key(|record| record.start);
    let query = &request.reader.query;
    let items = match query.by.is_empty() {
        true => Vec::from_iter(records.iter().map(|record| OperationItem::One(OperationDoc::new(record, query.kind)))),
        false => OperationSummaryDoc::all(&records, &query.by).into_iter().map(OperationItem::Group).collect(),
    };
    let mut coverage = request.coverage(gaps.has_objects());
    coverage.warnings.extend(gaps.warning(Topic::Operations));
    request.respond(items, OperationSummaryDoc::all(&records, &[]), coverage)
}

/// For how long the objects of a report existed, and how much of that nobody watched, in milliseconds.
#[derive(Default)]
struct Gaps {
    present: u128,
    unobserved: u128,
}

impl Gaps {
    fn count<'p, 's>(&mut self, pieces: &'p [Piece<'s>]) -> &'p [Piece<'s>] {
        for piece in pieces.iter().filter(|piece| piece.state.is_some_and(|state| state.group.is_some())) {
            let length = piece.interval.length().as_millis();
            self.present += length;
            self.unobserved += if piece.is_observed { 0 } else { length };
        }
        pieces
    }

    fn has_objects(&self) -> bool {
        self.present > 0
    }

    fn warning(&self, topic: Topic) -> Option<String> {
        let coverage = 1.0 - self.unobserved as f64 / self.present.max(1) as f64;
        let percent = (coverage * 1000.0).floor() / 10.0;
        (coverage < LOW_COVERAGE)
            .then(|| format!("low coverage: only {percent}% of the time was observed, so {topic} may be missing"))
    }
}
