//! Whether a spoke, or the hub, is connecting, live or lost.

use std::time::{Duration, Instant};

use super::{Failure, Moment, Severity, SpokeState, Stage, Time};

#[derive(Clone, Debug)]
pub struct Connection {
    pub state: SpokeState,
    stale_after: Duration,
    /// The latest moment up to which no change can have been missed.
    contact: Option<Moment>,
    /// The same, from before this process started.
    restored_contact: Option<Time>,
    failing: Option<Failing>,
    forced: Option<ForcedLost>,
}

/// The failures since the last contact.
#[derive(Clone, Debug)]
struct Failing {
    latest: Failure,
    since: Moment,
}

/// The connection is lost however well its watches work, as when a ManagedCluster is unavailable.
#[derive(Clone, Debug)]
struct ForcedLost {
    reason: Failure,
    /// The contact that will count when this ends.
    contact: Option<Moment>,
}

impl Connection {
    pub fn new(stale_after: Duration) -> Self {
        Self {
            state: SpokeState::Connecting,
            stale_after,
            contact: None,
            restored_contact: None,
            failing: None,
            forced: None,
        }
    }

    pub fn is_live(&self) -> bool {
        self.state == SpokeState::Live
    }

    pub fn last_contact(&self) -> Option<Time> {
        self.contact
            .map(|contact| contact.time)
            .or(self.restored_contact)
    }

    /// When a live connection turns lost, unless there is contact before.
    pub fn expires_at(&self) -> Option<Instant> {
        self.contact
            .filter(|_| self.is_live())?
            .instant
            .checked_add(self.stale_after)
    }

    /// Why the connection is lost. Failures are not shown while it is still live.
    pub fn error(&self) -> Option<&Failure> {
        let failure = self.failing.as_ref().map(|failing| &failing.latest);
        // A Lease cannot be read while the watches fail, so their failure is the more recent news.
        let forced = self
            .forced
            .as_ref()
            .filter(|forced| forced.reason.stage != Stage::Operator || forced.contact.is_some());
        forced
            .map(|forced| &forced.reason)
            .or(failure)
            .filter(|_| self.state == SpokeState::Lost)
    }

    /// Shows an earlier process's last contact. That proves nothing about the present.
    pub fn restore(&mut self, last_contact: Option<Time>) {
        self.restored_contact = last_contact;
    }

    /// The API server proved that no change up to `at` was missed.
    pub fn contact(&mut self, at: Moment, now: Moment) {
        if let Some(forced) = &mut self.forced {
            forced.contact = Some(at);
            return;
        }
        self.contact = Some(at);
        if now.since(at) < self.stale_after {
            self.state = SpokeState::Live;
            self.failing = None;
        }
    }

    pub fn fail(&mut self, failure: Failure, now: Moment) {
        let since = self.failing.as_ref().map_or(now, |failing| failing.since);
        let is_tolerated = match failure.severity {
            Severity::Transient => true,
            Severity::Refusal => now.since(since) < self.stale_after / 3,
            Severity::Fatal => false,
        };
        if !(self.is_live() && is_tolerated) {
            self.state = SpokeState::Lost;
        }
        if let Some(forced) = &mut self.forced {
            forced.contact = None;
        }
        self.failing = Some(Failing {
            latest: failure,
            since,
        });
    }

    /// Keeps the connection lost for this reason, until it is called with `None`.
    pub fn force_lost(&mut self, reason: Option<Failure>, now: Moment) {
        let contact = match self.forced.take() {
            // A fatal reason means that nothing was watched, so the contact from before it is void.
            Some(earlier) => earlier
                .contact
                .filter(|_| earlier.reason.severity != Severity::Fatal),
            None => self.contact.filter(|_| self.is_live()),
        };
        match (reason, contact) {
            (Some(reason), _) => {
                self.fail(reason.clone().fatal(), now);
                self.forced = Some(ForcedLost { reason, contact });
            }
            (None, Some(contact)) => self.contact(contact, now),
            (None, None) => {}
        }
    }

    pub fn is_expired(&self, now: Moment) -> bool {
        self.expires_at()
            .is_some_and(|deadline| now.instant >= deadline)
    }

    /// Turns a live connection lost if its last contact is too old.
    pub fn expire(&mut self, now: Moment) {
        if self.is_expired(now) {
            self.state = SpokeState::Lost;
            self.failing.get_or_insert_with(|| {
                let silence = humantime::format_duration(self.stale_after);
                let message = format!(
                    "no contact with the API server for {silence}; it is overloaded or unreachable"
                );
                Failing {
                    latest: Failure::new(Stage::Reach, message),
                    since: now,
                }
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{at, moment};

    fn live() -> Connection {
        let mut connection = Connection::new(Duration::from_secs(30));
        connection.contact(moment(0), moment(0));
        connection
    }

    #[test]
    fn a_spoke_that_was_never_live_is_lost_at_its_first_failure() {
        let mut connection = Connection::new(Duration::from_secs(30));
        connection.fail(Failure::new(Stage::Reach, "refused"), moment(0));
        assert_eq!(connection.state, SpokeState::Lost);
    }

    #[test]
    fn a_transient_failure_shows_only_once_the_last_contact_is_too_old() {
        let mut connection = live();
        connection.fail(Failure::new(Stage::Reach, "refused"), moment(1));
        connection.expire(moment(29));
        assert_eq!(
            (connection.state, connection.error()),
            (SpokeState::Live, None)
        );
        connection.expire(moment(30));
        assert_eq!(
            (
                connection.state,
                connection.error().unwrap().message.as_str()
            ),
            (SpokeState::Lost, "refused")
        );
    }

    #[test]
    fn setting_the_wall_clock_neither_loses_a_spoke_nor_keeps_it_live() {
        let mut connection = live();
        connection.expire(Moment {
            time: at(86_400),
            ..moment(29)
        });
        assert_eq!(connection.state, SpokeState::Live);
        connection.expire(Moment {
            time: at(0) - Duration::from_hours(1),
            ..moment(30)
        });
        assert_eq!(connection.state, SpokeState::Lost);
    }

    #[test]
    fn refusals_lose_a_spoke_after_a_third_of_stale_after() {
        let mut connection = live();
        connection.fail(Failure::new(Stage::Auth, "401"), moment(1));
        assert_eq!(connection.state, SpokeState::Live);
        connection.fail(Failure::new(Stage::Auth, "401"), moment(11));
        assert_eq!(connection.state, SpokeState::Lost);
    }

    #[test]
    fn a_spoke_that_is_forced_lost_is_live_again_only_with_recent_contact() {
        for (ended, state) in [(40, SpokeState::Live), (70, SpokeState::Lost)] {
            let mut connection = live();
            connection.force_lost(Some(Failure::new(Stage::Reach, "unavailable")), moment(1));
            connection.contact(moment(35), moment(35));
            assert_eq!(
                (connection.state, connection.last_contact()),
                (SpokeState::Lost, Some(at(0)))
            );
            connection.force_lost(None, moment(ended));
            assert_eq!(connection.state, state);
        }
    }

    #[test]
    fn contact_that_is_already_too_old_does_not_make_a_spoke_live() {
        let mut connection = live();
        connection.expire(moment(100));
        connection.contact(moment(10), moment(100));
        assert_eq!(connection.state, SpokeState::Lost);
        connection.contact(moment(99), moment(100));
        assert_eq!(connection.state, SpokeState::Live);
    }
}
