//! The parameters that every report has.

use std::time::Duration;

use jiff::{ToSpan, civil::Date, tz::TimeZone};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    api::{
        Problem,
        params::{ScopeParam, parse_time},
    },
    model::{Interval, Kind, Time, parse_duration},
};

const DEFAULT_WINDOW: Duration = Duration::from_hours(30 * 24);
const LONGEST_RANGE: Duration = Duration::from_hours(3660 * 24);
const DEFAULT_OBJECTIVE: f64 = 0.9995;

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
    pub by: Option<String>,
    /// A field or a key, worst first. `FIELD:asc` and `FIELD:desc` choose the direction.
    #[serde(alias = "sort-by")]
    pub sort_by: Option<String>,
    /// Only this many items, the worst unless `sortBy` says otherwise.
    pub top: Option<usize>,
    /// For availability: a percentage, `99.95` by default.
    objective: Option<String>,
    /// For availability: add `totals`, which takes reading every cluster. `by`, `sortBy` and `top` add them too.
    pub totals: Option<bool>,
    /// For operations: HostedCluster by default.
    pub kind: Option<Kind>,
    /// `csv` is every item in one response, with the warnings in `Warning` headers.
    #[serde(alias = "output", alias = "o")]
    pub format: Option<FormatParam>,
    /// `shard` answers from this shard alone.
    pub scope: Option<ScopeParam>,
    /// 500 by default.
    pub limit: Option<usize>,
    /// From the page before.
    #[serde(rename = "continue")]
    pub next: Option<String>,
}

/// Where a page of a whole report begins. It holds the range, so that every page is of the same one.
#[derive(Serialize, Deserialize)]
pub struct ReportPosition {
    pub since: Time,
    pub until: Time,
    /// The range reached up to the present.
    pub is_current: bool,
    pub skipped: usize,
}

impl ReportParams {
    pub fn range(&self, now: Time) -> Result<Interval, Problem> {
        let time = |name, text: &Option<String>| {
            text.as_deref()
                .map(|text| parse_time(name, text, now))
                .transpose()
        };
        let since = time("since", &self.since)?;
        let until = time("until", &self.until)?;
        let range = match (&self.month, since, &self.window) {
            (Some(month), None, None) if until.is_none() => parse_month(month)
                .ok_or_else(|| Problem::bad_request("month must read YYYY-MM, as in 2026-03"))?,
            (Some(_), ..) => {
                return Err(Problem::bad_request(
                    "give month, or else since, until and window",
                ));
            }
            (None, Some(_), Some(_)) => {
                return Err(Problem::bad_request("give since or window, not both"));
            }
            (None, Some(since), None) => Interval(since, until.unwrap_or(now)),
            (None, None, window) => {
                let length = window
                    .as_deref()
                    .map_or(Ok(DEFAULT_WINDOW), parse_duration)
                    .ok()
                    .filter(|it| it.as_secs() >= 1);
                let length = length.ok_or_else(|| {
                    Problem::bad_request(
                        "window must be a duration from 1s to 10y, such as 12h or 30d",
                    )
                })?;
                Interval(until.unwrap_or(now) - length, until.unwrap_or(now))
            }
        };
        let Interval(since, until) = range;
        Err(Problem::bad_request(match () {
            () if since >= now => format!("the range begins in the future, at {since}"),
            () if range.is_empty() => {
                format!("since, which is {since}, must be before until, which is {until}")
            }
            () if until.min(now).since(since) > LONGEST_RANGE => {
                "the range must be 10 years or less".into()
            }
            () => return Ok(Interval(since, until.min(now))),
        }))
    }

    /// As a ratio. No objective is 1% or less, so such a number is a ratio already.
    pub fn objective(&self) -> Result<f64, Problem> {
        let Some(text) = &self.objective else {
            return Ok(DEFAULT_OBJECTIVE);
        };
        let number = text.trim_end_matches('%').parse::<f64>().ok();
        let ratio = number.map(|it| {
            if it > 1.0 || text.ends_with('%') {
                (it * 1e7).round() / 1e9
            } else {
                it
            }
        });
        (ratio.filter(|&ratio| ratio > 0.0 && ratio < 1.0)).ok_or_else(|| {
            Problem::bad_request("objective must be a percentage below 100, such as 99.95")
        })
    }
}

fn parse_month(text: &str) -> Option<Interval> {
    let first: Date = Some(text)
        .filter(|text| text.len() == 7)
        .and_then(|text| format!("{text}-01").parse().ok())?;
    let midnight = |date: Date| Some(Time::from(date.to_zoned(TimeZone::UTC).ok()?.timestamp()));
    Some(Interval(
        midnight(first)?,
        midnight(first.checked_add(1.month()).ok()?)?,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::params::parse;

    fn range(query: &str) -> Result<String, String> {
        let range =
            parse::<ReportParams>(query)?.range(Time::parse("2028-03-10T12:00:00Z").unwrap());
        range
            .map(|Interval(since, until)| format!("{since} {until}"))
            .map_err(|problem| format!("{problem:?}"))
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
