//! Most of a fleet says the same few things, at different times. So conditions are shared whole, with their times apart.

use std::{cmp::Reverse, num::NonZeroU32};

use internment::ArcIntern;

use super::{
    InternedString, Time,
    recent::{LONGEST, Recent},
};

/// What a condition says.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Statement {
    type_: InternedString,
    status: InternedString,
    reason: InternedString,
    message: InternedString,
}

impl Statement {
    fn parts(&self) -> [&str; 4] {
        [&self.type_, &self.status, &self.reason, &self.message]
    }

    fn shared(parts: [&str; 4]) -> ArcIntern<Self> {
        thread_local!(static RECENT: Recent<ArcIntern<Statement>> = Recent::new());
        let intern = || {
            let [type_, status, reason, message] = parts.map(InternedString::from);
            ArcIntern::new(Self {
                type_,
                status,
                reason,
                message,
            })
        };
        if parts.iter().any(|part| part.len() > LONGEST) {
            return intern();
        }
        RECENT.with(|recent| recent.get_or_intern(parts, |known| known.parts() == parts, intern))
    }
}

/// One of an object's [`Conditions`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition<'a> {
    pub type_: &'a InternedString,
    /// Free text on a NodePool, so not always `True`, `False` or `Unknown`.
    pub status: &'a InternedString,
    pub reason: &'a InternedString,
    pub message: &'a InternedString,
    pub changed: Option<Time>,
}

impl<'a> Condition<'a> {
    /// `None` for `Unknown` and for any odd status.
    pub fn truth(self) -> Option<bool> {
        match self.status.as_str() {
            "True" => Some(true),
            "False" => Some(false),
            _ => None,
        }
    }

    /// The status as one of three values, fit for a label.
    pub fn status_label(self) -> &'static str {
        match self.truth() {
            Some(true) => "True",
            Some(false) => "False",
            None => "Unknown",
        }
    }

    /// A NodePool joins its machines' reasons with commas.
    pub fn reasons(self) -> impl Iterator<Item = &'a str> {
        self.reason
            .split(',')
            .map(str::trim)
            .filter(|part| !part.is_empty())
    }
}

/// The `lastTransitionTime` of each condition.
#[derive(Clone, Debug, PartialEq, Eq)]
enum TransitionTimes {
    /// Since 1970. A controller writes whole seconds.
    Seconds(Box<[Option<NonZeroU32>]>),
    Exact(Box<[Option<Time>]>),
}

impl TransitionTimes {
    fn new(times: impl Iterator<Item = Option<Time>> + Clone) -> Self {
        let seconds = |time: Time| NonZeroU32::new((time.millis() / 1000).try_into().ok()?);
        let fits = |time: Time| time.millis().is_multiple_of(1000) && seconds(time).is_some();
        if times.clone().flatten().all(fits) {
            Self::Seconds(times.map(|time| time.and_then(seconds)).collect())
        } else {
            Self::Exact(times.collect())
        }
    }

    fn get(&self, at: usize) -> Option<Time> {
        match self {
            Self::Seconds(all) => {
                all[at].map(|seconds| Time::from_millis(u64::from(seconds.get()) * 1000))
            }
            Self::Exact(all) => all[at],
        }
    }
}

/// An object's conditions: one of each type, sorted by type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conditions {
    statements: ArcIntern<Box<[ArcIntern<Statement>]>>,
    times: TransitionTimes,
}

impl Conditions {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Condition<'_>> + Clone {
        (0..self.statements.len()).map(|at| self.at(at))
    }

    /// How much text they hold, were none of it shared.
    pub fn bytes(&self) -> usize {
        self.statements
            .iter()
            .flat_map(|condition| condition.parts())
            .map(str::len)
            .sum()
    }

    pub fn have_types_of(&self, other: &Self) -> bool {
        self.iter()
            .map(|condition| condition.type_)
            .eq(other.iter().map(|condition| condition.type_))
    }

    /// Each condition, with the one of its type in `other`.
    pub fn beside<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (Condition<'a>, Option<Condition<'a>>)> {
        // Types seldom come or go, so the same position mostly has it.
        let find = |at, type_: &InternedString| {
            other
                .get_index(at)
                .filter(|condition| condition.type_ == type_)
                .or_else(|| other.get(type_))
        };
        self.iter()
            .enumerate()
            .map(move |(at, condition)| (condition, find(at, condition.type_)))
    }

    pub fn get(&self, type_: &str) -> Option<Condition<'_>> {
        self.statements
            .binary_search_by(|statement| statement.type_.as_str().cmp(type_))
            .ok()
            .map(|at| self.at(at))
    }

    pub fn get_index(&self, at: usize) -> Option<Condition<'_>> {
        (at < self.statements.len()).then(|| self.at(at))
    }

    pub fn truth(&self, type_: &str) -> Option<bool> {
        self.get(type_)?.truth()
    }

    fn at(&self, at: usize) -> Condition<'_> {
        let Statement {
            type_,
            status,
            reason,
            message,
        } = &*self.statements[at];
        Condition {
            type_,
            status,
            reason,
            message,
            changed: self.times.get(at),
        }
    }
}

impl Default for Conditions {
    fn default() -> Self {
        std::iter::empty().collect()
    }
}

/// From each one's type, status, reason and message, and its time.
impl<'a> FromIterator<([&'a str; 4], Option<Time>)> for Conditions {
    /// Of two with one type the later transition wins, and their content breaks a tie: order never matters.
    fn from_iter<I: IntoIterator<Item = ([&'a str; 4], Option<Time>)>>(conditions: I) -> Self {
        let mut all: Vec<_> = conditions
            .into_iter()
            .filter(|([type_, ..], _)| !type_.is_empty())
            .collect();
        all.sort_unstable_by_key(|&(parts, changed)| (parts[0], Reverse(changed), parts));
        all.dedup_by_key(|([type_, ..], _)| *type_);
        Self {
            statements: ArcIntern::new(
                all.iter()
                    .map(|&(parts, _)| Statement::shared(parts))
                    .collect(),
            ),
            times: TransitionTimes::new(all.iter().map(|&(_, changed)| changed)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_times(times: [Option<&str>; 2]) -> Conditions {
        let parts = [
            ["Available", "True", "AsExpected", ""],
            ["Degraded", "False", "AsExpected", ""],
        ];
        parts
            .into_iter()
            .zip(times.map(|time| time.and_then(Time::parse)))
            .collect()
    }

    #[test]
    fn every_time_is_kept_exactly_and_apart_from_what_is_said() {
        let usual = Some("2026-03-04T10:00:00Z");
        for time in [
            None,
            usual,
            Some("2026-03-04T10:00:00.25Z"),
            Some("9999-01-01T00:00:00Z"),
        ] {
            let conditions = with_times([usual, time]);
            let kept: Vec<_> = conditions
                .iter()
                .map(|condition| condition.changed.map(|time| time.to_string()))
                .collect();
            assert_eq!(kept, [usual, time].map(|time| time.map(String::from)));
            assert_eq!(conditions.statements, with_times([None, None]).statements);
            assert_eq!(conditions == with_times([usual, usual]), time == usual);
        }
    }
}
