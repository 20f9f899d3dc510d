//! The time that a report is about.

use std::time::Duration;

use jiff::{ToSpan, civil::Date, tz::TimeZone};

use crate::{
    fleet::Error,
    model::{Interval, Time, TimeBound},
};

const LONGEST_RANGE: Duration = Duration::from_hours(3660 * 24);

/// With no `until`, it ends now.
#[derive(Clone, Copy, Debug)]
pub enum ReportRange {
    /// The calendar month of this date, in UTC.
    Month(Date),
    Since {
        since: TimeBound,
        until: Option<TimeBound>,
    },
    Window {
        length: Duration,
        until: Option<TimeBound>,
    },
}

impl ReportRange {
    pub const DEFAULT_WINDOW: Duration = Duration::from_hours(30 * 24);

    /// It ends no later than `now`.
    pub fn resolve(self, now: Time) -> Result<Interval, Error> {
        let end = |until: Option<TimeBound>| until.map_or(now, |until| until.resolve(now));
        let range = match self {
            Self::Month(date) => {
                month(date).map_err(|_| Error::Invalid("that month is out of range".into()))?
            }
            Self::Since { since, until } => Interval(since.resolve(now), end(until)),
            Self::Window { length, until } => Interval(end(until) - length, end(until)),
        };
        check(range, now)
    }
}

/// Cuts a range off at `now`, and refuses one that is empty or too long.
pub fn check(Interval(since, until): Interval, now: Time) -> Result<Interval, Error> {
    let message = if since >= now {
        format!("the range begins in the future, at {since}")
    } else if since >= until {
        format!("since, which is {since}, must be before until, which is {until}")
    } else if until.min(now).since(since) > LONGEST_RANGE {
        "the range must be 10 years or less".into()
    } else {
        return Ok(Interval(since, until.min(now)));
    };
    Err(Error::Invalid(message))
}

fn month(date: Date) -> Result<Interval, jiff::Error> {
    let first = date.first_of_month().to_zoned(TimeZone::UTC)?;
    let next = first.checked_add(1.month())?;
    Ok(Interval(first.timestamp().into(), next.timestamp().into()))
}
