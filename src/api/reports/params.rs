//! The parameters that every report has.

use jiff::civil::Date;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use crate::{
    api::{Problem, params},
    fleet::{Paging, ReportRange, ReportRequest, Scope},
    index::ObjectFilter,
    model::{Kind, parse_duration},
};

#[derive(Clone, Copy, Default, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = ReportFormat)]
pub enum FormatParam {
    #[default]
    Json,
    Csv,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct ReportParams {
    /// A calendar month in UTC, as `YYYY-MM`. In place of `since`, `until` and `window`.
    month: Option<String>,
    /// RFC 3339, a date (UTC), or an age such as `7d`.
    since: Option<String>,
    /// The same, and not itself in the range. Now by default, and at the latest.
    until: Option<String>,
    /// How far back from `until`, in place of `since`; `30d` by default.
    window: Option<String>,
    /// Keys, comma-separated. Each item is then a group, by the values that objects had at the time.
    by: Option<String>,
    /// A field or a key, worst first. `FIELD:asc` and `FIELD:desc` choose the direction.
    #[serde(alias = "sort-by")]
    sort_by: Option<String>,
    /// Only this many items, the worst unless `sortBy` says otherwise.
    top: Option<usize>,
    /// For availability: a percentage, `99.95` by default.
    objective: Option<String>,
    /// For availability: add `totals`, which takes reading every cluster. `by`, `sortBy` and `top` add them too.
    totals: Option<bool>,
    /// For operations: HostedCluster by default.
    kind: Option<Kind>,
    /// `csv` is every item in one response, with the warnings in `Warning` headers.
    #[serde(alias = "output", alias = "o")]
    pub format: Option<FormatParam>,
    /// `shard` answers from this shard alone.
    scope: Option<Scope>,
    /// 500 by default.
    limit: Option<usize>,
    /// From the page before.
    #[serde(rename = "continue")]
    token: Option<String>,
}

impl ReportParams {
    pub fn request(&self, filter: ObjectFilter) -> Result<ReportRequest, Problem> {
        let paging = Paging {
            limit: self.limit,
            token: self.token.clone(),
        };
        Ok(ReportRequest {
            scope: self.scope.unwrap_or_default(),
            kind: self.kind.unwrap_or(Kind::HostedCluster),
            by: params::keys(self.by.as_deref())?,
            range: self.range()?,
            filter,
            sort_by: self.sort_by.clone(),
            top: self.top,
            objective: None,
            with_totals: self.totals.unwrap_or(false),
            paging: (self.format != Some(FormatParam::Csv)).then_some(paging),
        })
    }

    fn range(&self) -> Result<ReportRange, Problem> {
        let bound = |name, text: &Option<String>| {
            text.as_deref()
                .map(|text| params::time_bound(name, text))
                .transpose()
        };
        let until = bound("until", &self.until)?;
        let range = match (&self.month, bound("since", &self.since)?, &self.window) {
            (Some(month), None, None) if until.is_none() => parse_month(month)
                .map(ReportRange::Month)
                .ok_or("month must read YYYY-MM, as in 2026-03"),
            (Some(_), ..) => Err("give month, or else since, until and window"),
            (None, Some(_), Some(_)) => Err("give since or window, not both"),
            (None, Some(since), None) => Ok(ReportRange::Since { since, until }),
            (None, None, window) => match window
                .as_deref()
                .map_or(Ok(ReportRange::DEFAULT_WINDOW), parse_duration)
            {
                Ok(length) if length.as_secs() >= 1 => Ok(ReportRange::Window { length, until }),
                _ => Err("window must be a duration from 1s to 10y, such as 12h or 30d"),
            },
        };
        range.map_err(Problem::bad_request)
    }

    /// As a ratio. No objective is 1% or less, so such a number is a ratio already.
    pub fn objective(&self) -> Result<Option<f64>, Problem> {
        let Some(text) = &self.objective else {
            return Ok(None);
        };
        let number: f64 = text.trim_end_matches('%').parse().map_err(|_| {
            Problem::bad_request("objective must be a percentage below 100, such as 99.95")
        })?;
        let is_percentage = number > 1.0 || text.ends_with('%');
        Ok(Some(if is_percentage {
            (number * 1e7).round() / 1e9
        } else {
            number
        }))
    }
}

fn parse_month(text: &str) -> Option<Date> {
    format!("{text}-01")
        .parse()
        .ok()
        .filter(|_| text.len() == 7)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        api::params::parse,
        model::{Interval, Time},
    };

    fn range(query: &str) -> Result<String, String> {
        let range = parse::<ReportParams>(query)?
            .range()
            .map_err(|problem| format!("{problem:?}"))?;
        let now = Time::parse("2028-03-10T12:00:00Z").unwrap();
        let Interval(since, until) = range.resolve(now).map_err(|error| error.to_string())?;
        Ok(format!("{since} {until}"))
    }

    #[test]
    fn a_range_is_a_month_two_times_or_a_window_and_ends_by_now() {
        for (query, expected) in [
            ("month=2028-02", "2028-02-01T00:00:00Z 2028-03-01T00:00:00Z"),
            ("month=2027-12", "2027-12-01T00:00:00Z 2028-01-01T00:00:00Z"),
            ("month=2028-03", "2028-03-01T00:00:00Z 2028-03-10T12:00:00Z"),
            (
                "since=2028-03-09&until=1h",
                "2028-03-09T00:00:00Z 2028-03-10T11:00:00Z",
            ),
            (
                "until=2028-03-02&window=1d",
                "2028-03-01T00:00:00Z 2028-03-02T00:00:00Z",
            ),
            ("", "2028-02-09T12:00:00Z 2028-03-10T12:00:00Z"),
        ] {
            assert_eq!(range(query).unwrap(), expected);
        }
    }

    #[test]
    fn a_range_that_is_reversed_unclear_or_to_come_is_an_error() {
        for (query, error) in [
            ("since=1h&until=2h", "must be before until"),
            ("since=1h&until=1h", "must be before until"),
            ("month=2028-04", "in the future"),
            ("month=2028-13", "YYYY-MM"),
            ("month=2028-2", "YYYY-MM"),
            ("month=2028-02&until=1h", "give month, or else"),
            ("since=1h&window=1h", "not both"),
            ("since=1999-01-01", "10 years"),
        ] {
            assert!(
                range(query).is_err_and(|message| message.contains(error)),
                "{query}"
            );
        }
    }
}
