//! What stopped operators, and the spoke's own definition, do to a spoke whose watches work.

use super::SpokeIndex;
use crate::{
    index::{OperatorReading, Origin},
    model::{Failure, Moment, OperatorState, Stage},
};

impl SpokeIndex {
    /// Whether the watches work, even if a stopped operator keeps the spoke lost.
    pub fn is_watching(&self) -> bool {
        self.connection.is_live()
            || self
                .connection
                .error()
                .is_some_and(|error| error.stage == Stage::Operator)
    }

    pub fn observe_operators(&mut self, reading: OperatorReading, now: Moment) {
        let OperatorReading {
            hypershift,
            control_planes,
            version,
            is_version_read,
            stale_after,
        } = reading;
        self.is_operator_version_read |= is_version_read;
        let was_stopped = self.operator.state == OperatorState::Stopped;
        self.hypershift_leases.observe(hypershift, stale_after);
        self.operator = self
            .hypershift_leases
            .operator(version)
            .map(|(_, operator)| operator)
            .unwrap_or_default();
        if was_stopped != (self.operator.state == OperatorState::Stopped) {
            self.update_forced_loss(now);
        }
        self.control_plane_leases
            .observe(control_planes, stale_after);
        let stopped = self.control_plane_leases.stopped();
        let observed_time = self.observed_time.reading_at(now.instant);
        let changes = self
            .objects
            .set_stopped_operators(stopped, now.time, observed_time);
        // Each copy reads the Leases at its own times.
        self.record(
            changes,
            &Origin::Elapsed,
            Some(now.time - stale_after / 2),
            now,
        );
    }

    /// See [`Connection::force_lost`](crate::model::Connection::force_lost).
    pub fn force_lost(&mut self, reason: Option<Failure>, now: Moment) {
        self.lost_reason = reason;
        self.update_forced_loss(now);
    }

    fn update_forced_loss(&mut self, now: Moment) {
        let stopped = self
            .hypershift_leases
            .operator(None)
            .filter(|(_, operator)| operator.state == OperatorState::Stopped);
        let reason = self.lost_reason.clone().or(stopped.map(|(namespace, _)| {
            let message = format!(
                "the HyperShift operator has stopped renewing its Lease, so no status on this spoke is current; \
                 check its pods in the namespace {namespace}"
            );
            Failure::new(Stage::Operator, message)
        }));
        if let Some(Failure { stage, .. }) = reason
            && self
                .connection
                .error()
                .is_none_or(|error| error.stage != stage)
        {
            self.errors[stage as usize] += u64::from(self.exporting);
        }
        self.change_connection(now, |connection| connection.force_lost(reason, now));
    }
}
