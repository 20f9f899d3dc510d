//! Whether a spoke is connecting, live or lost.

use std::time::Duration;

use crate::model::{Failure, Severity, SpokeState, Stage, Time};

#[derive(Clone, Debug)]
pub struct Connection {
    pub state: SpokeState,
    /// The latest moment up to which the view is proven whole.
    pub last_contact: Option<Time>,
    stale_after: Duration,
    /// The latest failure since the last contact, and when the first one came.
    trouble: Option<(Failure, Time)>,
    /// Why no contact counts for now, and the latest one that otherwise would.
    barred: Option<(Failure, Option<Time>)>,
}

impl Connection {
    pub fn new(stale_after: Duration) -> Self {
        Self { state: SpokeState::Connecting, last_contact: None, stale_after, trouble: None, barred: None }
    }

    /// Why the spoke is lost. A break that has not yet cost anything is not shown.
    pub fn error(&self) -> Option<&Failure> {
        let trouble = self.trouble.as_ref().map(|(failure, _)| failure);
        self.barred.as_ref().map(|(why, _)| why).or(trouble).filter(|_| self.state == SpokeState::Lost)
    }

    /// Keeps the spoke lost however well its watches do, until it is called with `None`.
    pub fn bar(&mut self, why: Option<Failure>, now: Time) {
        let proof = match self.barred.take() {
            Some((earlier, proof)) => proof.filter(|_| earlier.severity != Severity::Final),
            None => self.last_contact.filter(|_| self.state == SpokeState::Live),
        };
        match (why, proof) {
            (Some(why), _) => {
                self.fail(why.clone().fatal(), now);
                self.barred = Some((why, proof));
            }
            (None, Some(proof)) => self.contact(proof, now),
            (None, None) => {}
        }
    }

    /// The API server proved that the view was current at `at`.
    pub fn contact(&mut self, at: Time, now: Time) {
        if let Some((_, proof)) = &mut self.barred {
            *proof = Some(at);
            return;
        }
        self.last_contact = Some(at);
        if now.since(at) < self.stale_after {
            self.state = SpokeState::Live;
            self.trouble = None;
        }
    }

    pub fn fail(&mut self, failure: Failure, now: Time) {
        if let Some((_, proof)) = &mut self.barred {
            *proof = None;
        }
        let first = self.trouble.as_ref().map_or(now, |&(_, first)| first);
        let ridden_out = match failure.severity {
            Severity::Break => true,
            Severity::Refusal => now.since(first) < self.stale_after / 3,
            Severity::Final => false,
        };
        if self.state != SpokeState::Live || !ridden_out {
            self.state = SpokeState::Lost;
        }
        self.trouble = Some((failure, first));
    }

    /// Turns a live spoke lost once its last contact is too old.
    pub fn expire(&mut self, now: Time) {
        // A clock that was set back must not buy the view more time.
        self.last_contact = self.last_contact.map(|at| at.min(now));
        if self.state == SpokeState::Live && self.last_contact.is_none_or(|at| now.since(at) >= self.stale_after) {
            self.state = SpokeState::Lost;
            self.trouble.get_or_insert_with(|| {
                let silence = humantime::format_duration(self.stale_after);
                let message = format!("no word from the API server for {silence}; check the network path to it");
                (Failure::new(Stage::Reach, message), now)
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: u64) -> Time {
        Time::from_millis((1000 + seconds) * 1000)
    }

    fn live() -> Connection {
        let mut link = Connection::new(Duration::from_secs(30));
        link.contact(at(0), at(0));
        link
    }

    #[test]
    fn a_spoke_that_was_never_live_is_lost_at_its_first_failure() {
        let mut link = Connection::new(Duration::from_secs(30));
        link.fail(Failure::new(Stage::Reach, "refused"), at(0));
        assert_eq!(link.state, SpokeState::Lost);
    }

    #[test]
    fn a_break_shows_only_once_the_view_is_too_old() {
        let mut link = live();
        link.fail(Failure::new(Stage::Reach, "refused"), at(1));
        link.expire(at(29));
        assert_eq!((link.state, link.error()), (SpokeState::Live, None));
        link.expire(at(30));
        assert_eq!((link.state, link.error().unwrap().message.as_str()), (SpokeState::Lost, "refused"));
    }

    #[test]
    fn a_refusal_is_believed_after_a_third_of_the_limit() {
        let mut link = live();
        link.fail(Failure::new(Stage::Auth, "401"), at(1));
        assert_eq!(link.state, SpokeState::Live);
        link.fail(Failure::new(Stage::Auth, "401"), at(11));
        assert_eq!(link.state, SpokeState::Lost);
    }

    #[test]
    fn a_barred_spoke_is_lost_despite_contact_and_live_again_only_on_fresh_proof() {
        for (lifted, state) in [(40, SpokeState::Live), (70, SpokeState::Lost)] {
            let mut link = live();
            link.bar(Some(Failure::new(Stage::Reach, "unavailable")), at(1));
            link.contact(at(35), at(35));
            assert_eq!((link.state, link.last_contact), (SpokeState::Lost, Some(at(0))));
            link.bar(None, at(lifted));
            assert_eq!(link.state, state);
        }
    }

    #[test]
    fn proof_that_is_already_too_old_revives_nothing() {
        let mut link = live();
        link.expire(at(100));
        link.contact(at(10), at(100));
        assert_eq!(link.state, SpokeState::Lost);
        link.contact(at(99), at(100));
        assert_eq!(link.state, SpokeState::Live);
    }
}
