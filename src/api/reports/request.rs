//! What the reports have in common: checking a request, walking the timelines, and sending a page or CSV.

use axum::{
    Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Serialize;

use super::{
    order::RowOrder,
    params::{FormatParam, ReportParams, ReportPosition},
};
use crate::{
    api::{App, Problem, filter, groups, params},
    clock, csv,
    document::{
        Coverage,
        report::{self, Report},
    },
    fleet::reports::TimelineReader,
    index::ObjectFilter,
    limits,
    model::{Interval, Kind, Time},
    report::{ObjectName, Piece, ReportQuery, Topic},
};

pub struct ReportRequest {
    pub reader: TimelineReader,
    /// The end of the range, if that is the present.
    pub now: Option<Time>,
    /// False for a plain list of clusters, which is read only as far as its page goes.
    pub is_whole: bool,
    keys: Vec<String>,
    order: Option<RowOrder>,
    top: Option<usize>,
    format: FormatParam,
    skipped: usize,
    pub limit: usize,
}

impl ReportRequest {
    /// `worst` is the field that `top` goes by, without and with `by`.
    pub fn new(
        app: &App,
        topic: Topic,
        filter: ObjectFilter,
        params: &ReportParams,
        worst: [&str; 2],
    ) -> Result<Self, Problem> {
        let by = groups::keys(params.by.as_deref()).map_err(filter::invalid("by"))?;
        let kind = params.kind.unwrap_or(Kind::HostedCluster);
        if kind == Kind::NodePool && topic != Topic::Operations {
            return Err(Problem::bad_request(format!(
                "only HostedClusters have {topic}"
            )));
        }
        filter::check_kind(kind, &filter, &by)?;
        filter::check_recorded(&filter, &by, false)?;
        if params.top == Some(0) {
            return Err(Problem::bad_request("top must be at least 1"));
        }
        let keys: Vec<_> = by.iter().map(ToString::to_string).collect();
        let format = params.format.unwrap_or_default();
        let known: Vec<_> = keys
            .iter()
            .map(String::as_str)
            .chain(report::fields(topic, !by.is_empty()))
            .collect();
        let order = params
            .sort_by
            .as_deref()
            .or(params.top.map(|_| worst[usize::from(!by.is_empty())]));
        let order = order
            .map(|text| RowOrder::parse(text, &known))
            .transpose()
            .map_err(filter::invalid("sortBy"))?;
        let is_whole = topic != Topic::Availability
            || !by.is_empty()
            || order.is_some()
            || params.totals == Some(true)
            || format == FormatParam::Csv;

        let now = clock::now();
        let token = params.next.as_deref();
        let limit = params::page_size(params.limit)?;
        let mut range = params.range(now)?;
        let mut after = None;
        let mut skipped = 0;
        let mut is_current = range.1 == now;
        if !is_whole {
            after = params::position(token)?;
        } else if let Some(position) = params::position::<ReportPosition>(token)? {
            (range, is_current, skipped) = (
                Interval(position.since, position.until.min(now)),
                position.is_current,
                position.skipped,
            );
        }
        let slice_limit = if is_whole {
            limits::PEER_ITEMS
        } else {
            limit.min(limits::PEER_ITEMS)
        };
        let query = ReportQuery {
            topic,
            kind,
            range,
            filter,
            by,
            after,
            limit: slice_limit,
        };
        let reader = TimelineReader::new(app.fan_out(params.scope), query);
        let now = is_current.then_some(range.1);
        Ok(Self {
            reader,
            now,
            is_whole,
            keys,
            order,
            top: params.top,
            format,
            skipped,
            limit,
        })
    }

    /// What `find` finds in the timelines of all objects.
    pub async fn collect<T>(
        &mut self,
        mut find: impl FnMut(&ObjectName, &[Piece]) -> Vec<T>,
    ) -> Result<Vec<T>, Problem> {
        let mut all = Vec::new();
        while self
            .reader
            .advance(|name, pieces| all.extend(find(name, pieces)))
            .await?
        {
            check_size(all.len())?;
        }
        Ok(all)
    }

    /// The coverage of the answer, which also says where the history begins.
    pub fn coverage(&self, has_items: bool) -> Coverage {
        let TimelineReader {
            query,
            coverage,
            begins,
            unrecorded_until,
            ..
        } = &self.reader;
        let mut coverage = coverage.clone();
        coverage.warnings.extend(match *begins {
            None => Some("there is no history yet".into()),
            Some(begins) if begins > query.range.0 => Some(format!(
                "the history begins at {begins}, after the start of the range"
            )),
            Some(_) => None,
        });
        coverage.warnings.extend(unrecorded_until.map(|until| {
            format!("the history before {until} was recorded by an earlier release, with no causes, silences, labels or attributes, so a filter or a key on those misses that time")
        }));
        let is_filtered = query.filter != ObjectFilter::default()
            && begins.is_some_and(|begins| begins < query.range.1);
        coverage.warnings.extend(
            (is_filtered && !has_items)
                .then(|| "nothing matched the filters in this range; check the spelling".into()),
        );
        coverage
    }

    /// Sorts all items, and sends the page that was asked for.
    pub fn respond<T: Serialize>(
        self,
        mut items: Vec<T>,
        totals: impl Serialize,
        coverage: Coverage,
    ) -> Result<Response, Problem> {
        let ReportQuery {
            topic,
            range: Interval(since, until),
            ..
        } = self.reader.query;
        if let Some(order) = &self.order {
            items = order.sort(items);
        }
        items.truncate(self.top.unwrap_or(usize::MAX));
        if self.format == FormatParam::Csv {
            let items = items
                .iter()
                .map(|item| serde_json::to_value(item).unwrap_or_default());
            let body = csv::report(
                &self.keys,
                &report::fields(topic, !self.keys.is_empty()),
                items,
            );
            let body = body.map_err(|error| {
                Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
            })?;
            let mut response =
                ([(header::CONTENT_TYPE, "text/csv; charset=utf-8")], body).into_response();
            let warnings = coverage.missing_data().into_iter().chain(coverage.warnings);
            for warning in warnings.filter_map(|text| {
                HeaderValue::try_from(format!("299 - \"{}\"", text.escape_default())).ok()
            }) {
                response.headers_mut().append(header::WARNING, warning);
            }
            return Ok(response);
        }
        let end = self.skipped.saturating_add(self.limit);
        let next = (end < items.len()).then(|| ReportPosition {
            since,
            until,
            is_current: self.now.is_some(),
            skipped: end,
        });
        let items = items
            .into_iter()
            .skip(self.skipped)
            .take(self.limit)
            .collect();
        let next = next.as_ref().map(params::token);
        let totals = Some(totals);
        Ok(Json(Report {
            items,
            next,
            since,
            until,
            totals,
            coverage,
        })
        .into_response())
    }
}

pub fn check_size(rows: usize) -> Result<(), Problem> {
    if rows > limits::REPORT_ROWS {
        Err(Problem::bad_request(format!(
            "the report has over {} rows; shorten the range, or filter",
            limits::REPORT_ROWS
        )))
    } else {
        Ok(())
    }
}
