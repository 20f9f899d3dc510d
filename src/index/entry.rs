//! An object with its verdict.

use std::{sync::Arc, time::Duration};

use super::Profile;
use crate::{
    health::{RootCause, Underway, Verdict},
    model::{Health, InternedString, Object, Operation, Time},
};

/// An object and its verdict.
#[derive(Clone, Debug)]
pub struct Entry {
    pub object: Arc<Object>,
    pub verdict: Verdict,
    /// A pool has its cluster's id, and is silenced with it.
    pub id: InternedString,
    pub silenced: bool,
    pub profile: Profile,
    pub(super) availability_time: AvailabilityTime,
}

/// A cluster's availability up to one reading of its spoke's observed time. In nanoseconds, which take half of a `Duration`.
#[derive(Clone, Copy, Debug, Default)]
pub struct AvailabilityTime {
    observed: u64,
    unavailable: u64,
    at: u64,
}

impl AvailabilityTime {
    pub(super) fn starting(at: Duration) -> Self {
        Self {
            at: at.as_nanos() as u64,
            ..Self::default()
        }
    }

    pub fn observed(self) -> Duration {
        Duration::from_nanos(self.observed)
    }

    pub fn unavailable(self) -> Duration {
        Duration::from_nanos(self.unavailable)
    }
}

impl Entry {
    /// Whether it serves; `None` while that says nothing of its availability.
    pub fn serving(&self) -> Option<bool> {
        self.verdict
            .available
            .filter(|_| self.verdict.health != Health::Provisioning)
    }

    /// Its cause, unless that only says what an ordinary install, change or deletion is waiting for.
    pub fn fault(&self) -> Option<&RootCause> {
        let is_failing = matches!(
            self.verdict.health,
            Health::Degraded | Health::Unavailable | Health::Unknown
        );
        self.verdict
            .cause
            .as_deref()
            .filter(|_| is_failing || self.verdict.degraded)
    }

    /// Its availability, brought up to a later observed time.
    pub fn availability_time(&self, at: Duration) -> AvailabilityTime {
        let at = at.as_nanos() as u64;
        let counted = |counts: bool| {
            if counts {
                at.saturating_sub(self.availability_time.at)
            } else {
                0
            }
        };
        AvailabilityTime {
            observed: self.availability_time.observed + counted(self.serving().is_some()),
            unavailable: self.availability_time.unavailable
                + counted(self.serving() == Some(false)),
            at,
        }
    }

    /// Takes over the availability of the entry that it replaces at this observed time.
    ///
    /// That time is used only if [`Self::serving`] changes. Such a change is a proof, and another may not be.
    pub(super) fn continuing(self, before: Option<&Self>, at: Duration) -> Self {
        let Some(before) = before else { return self };
        let availability_time = if before.serving() == self.serving() {
            before.availability_time
        } else {
            before.availability_time(at)
        };
        Self {
            availability_time,
            ..self
        }
    }

    /// The operation that has taken too long, if any.
    pub fn stuck(&self, limits: &StuckAfter, now: Time) -> Option<Operation> {
        let Underway {
            operation, since, ..
        } = self.verdict.underway?;
        self.stuck_at(operation, since, limits)
            .filter(|&at| at <= now)
            .map(|_| operation)
    }

    /// When an operation that began at `since` has taken too long. A pause holds up all but a deletion, and its end
    /// starts the time again.
    pub(super) fn stuck_at(
        &self,
        operation: Operation,
        since: Time,
        limits: &StuckAfter,
    ) -> Option<Time> {
        let resumed = match self.object.conditions.get("ReconciliationActive") {
            _ if operation == Operation::Delete => None,
            _ if self.verdict.paused => return None,
            active => active.and_then(|active| active.changed),
        };
        Some(resumed.map_or(since, |resumed| resumed.max(since)) + limits.of(operation))
    }
}

/// How long each [`Operation`] may take.
#[derive(Clone, Copy, Debug)]
pub struct StuckAfter([Duration; Operation::ALL.len()]);

impl StuckAfter {
    pub fn new(overrides: &[(Operation, Duration)]) -> Self {
        let mut limits = Operation::ALL.map(|operation| match operation {
            Operation::Provision => Duration::from_mins(45),
            Operation::Upgrade => Duration::from_hours(3),
            Operation::Delete => Duration::from_hours(1),
        });
        for &(operation, limit) in overrides {
            limits[operation as usize] = limit;
        }
        Self(limits)
    }

    pub fn of(&self, operation: Operation) -> Duration {
        self.0[operation as usize]
    }
}

impl Default for StuckAfter {
    fn default() -> Self {
        Self::new(&[])
    }
}
