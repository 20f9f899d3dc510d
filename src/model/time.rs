use std::{
    fmt,
    num::NonZeroU64,
    ops::{Add, Sub},
    str::FromStr,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// One reading of both clocks. Users see `time`. Deadlines use `instant`, because the wall clock can be set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    pub time: Time,
    pub instant: Instant,
}

impl Moment {
    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        self.instant.saturating_duration_since(earlier.instant)
    }

    pub fn min(self, other: Self) -> Self {
        if self.instant <= other.instant {
            self
        } else {
            other
        }
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self {
            time: self.time + span,
            instant: self.instant + span,
        }
    }
}

/// A wall-clock time after 1970, to the millisecond. Eight bytes, in an `Option` too: every condition has one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "Timestamp", into = "Timestamp")]
pub struct Time(NonZeroU64);

impl Time {
    pub fn from_millis(millis: u64) -> Self {
        Self(NonZeroU64::new(millis).unwrap_or(NonZeroU64::MIN))
    }

    /// Reads RFC 3339. Go's zero time, and anything else up to 1970, means "not set".
    pub fn parse(text: &str) -> Option<Self> {
        let time: Timestamp = text.parse().ok()?;
        (time.as_millisecond() > 0).then(|| time.into())
    }

    pub fn millis(self) -> u64 {
        self.0.get()
    }

    pub fn seconds(self) -> f64 {
        self.millis() as f64 / 1000.0
    }

    /// Zero if `earlier` is in fact later, as it can be when two clocks disagree.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.millis().saturating_sub(earlier.millis()))
    }
}

/// A duration as a user writes it, of ten years at most.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let span = humantime::parse_duration(text)
        .ok()
        .filter(|&span| span <= Duration::from_hours(24 * 3660));
    span.ok_or_else(|| "write a duration such as 30s, 5m or 30d".into())
}

/// The value at a percentile of sorted values, by the nearest rank.
pub fn percentile<T: Copy>(sorted: &[T], percent: usize) -> Option<T> {
    sorted
        .get((sorted.len() * percent).div_ceil(100).checked_sub(1)?)
        .copied()
}

/// A time as a user writes it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TimeBound {
    At(Time),
    /// An age. A client sends it as it is, because events are stamped by the server's clock.
    Ago(Duration),
}

impl TimeBound {
    pub fn resolve(self, now: Time) -> Time {
        match self {
            Self::At(time) => time,
            Self::Ago(age) => now - age,
        }
    }
}

impl FromStr for TimeBound {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let time = text
            .parse::<Timestamp>()
            .or_else(|_| format!("{text}T00:00:00Z").parse());
        let age = || humantime::parse_duration(text).ok().map(Self::Ago);
        let bound = time.ok().map(|time| Self::At(time.into())).or_else(age);
        bound.ok_or("write a time such as 2026-03-04T10:00:00Z, a date such as 2026-03-04, or an age such as 1h")
    }
}

impl fmt::Display for TimeBound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::At(time) => write!(f, "{time}"),
            Self::Ago(age) => write!(f, "{}ms", age.as_millis()),
        }
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(
            self.0
                .saturating_add(span.as_millis().try_into().unwrap_or(u64::MAX)),
        )
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self::from_millis(
            self.millis()
                .saturating_sub(span.as_millis().try_into().unwrap_or(u64::MAX)),
        )
    }
}

impl From<Timestamp> for Time {
    fn from(time: Timestamp) -> Self {
        Self::from_millis(time.as_millisecond().try_into().unwrap_or(0))
    }
}

impl From<Time> for Timestamp {
    fn from(time: Time) -> Self {
        let millis = time.millis().try_into().unwrap_or(i64::MAX);
        Self::from_millisecond(millis).unwrap_or(Self::MAX)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Timestamp::from(*self).fmt(f)
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
