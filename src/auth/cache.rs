//! The hub's answers about tokens, and the rules for when an answer may be used again.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use super::{Decision, Refusal};

/// How long an answer is used without asking the hub again.
const ALLOWED_TTL: Duration = Duration::from_secs(60);
const REFUSED_TTL: Duration = Duration::from_secs(10);
/// How long after it was given an answer is used while the hub is unavailable.
const OUTAGE_TTL: Duration = Duration::from_hours(1);
/// A token that is not used for this long is forgotten.
const IDLE_TTL: Duration = Duration::from_mins(10);
/// How long requests wait for a refresh before they use the last answer. A peer's ping times out after 1.5 s.
pub const REFRESH_WAIT: Duration = Duration::from_millis(500);
/// The time between attempts to refresh one answer.
pub const REFRESH_INTERVAL: Duration = Duration::from_secs(10);
const CAPACITY: usize = 4096;

/// A token's digest, and the non-resource URL that it was checked for.
pub type ReviewKey = ([u8; 32], &'static str);

/// What a request must do next.
#[derive(Debug, PartialEq)]
pub enum CacheLookup {
    Use(Decision),
    /// The last answer is old. Start a review in the background, and look again.
    Refresh {
        was_allowed: bool,
    },
    /// A refresh is running. Look again when it ends, or at this time.
    WaitUntil(Instant),
    /// There is no answer to fall back on. Only the hub can decide.
    Miss,
}

struct CachedDecision {
    decision: Decision,
    answered_at: Instant,
    used_at: Instant,
    token_expiry: Option<Instant>,
    refresh: Option<RefreshAttempt>,
}

#[derive(Clone, Copy)]
struct RefreshAttempt {
    started_at: Instant,
    failed: bool,
}

impl CachedDecision {
    fn is_usable(&self, now: Instant) -> bool {
        now < self.answered_at + OUTAGE_TTL
            && now < self.used_at + IDLE_TTL
            && self.token_expiry.is_none_or(|expiry| now < expiry)
    }

    fn is_fresh(&self, now: Instant) -> bool {
        self.is_usable(now)
            && now
                < self.answered_at
                    + if self.decision.is_ok() {
                        ALLOWED_TTL
                    } else {
                        REFUSED_TTL
                    }
    }
}

#[derive(Default)]
pub struct DecisionCache(HashMap<ReviewKey, CachedDecision>);

impl DecisionCache {
    /// Counts as a use of the token. Of concurrent requests, only one gets [`CacheLookup::Refresh`].
    pub fn lookup(&mut self, key: &ReviewKey, now: Instant) -> CacheLookup {
        let Some(cached) = self.0.get_mut(key).filter(|cached| cached.is_usable(now)) else {
            return CacheLookup::Miss;
        };
        cached.used_at = now;
        if cached.is_fresh(now) {
            return CacheLookup::Use(cached.decision);
        }
        match cached
            .refresh
            .filter(|attempt| now < attempt.started_at + REFRESH_INTERVAL)
        {
            Some(RefreshAttempt {
                started_at,
                failed: false,
            }) if now < started_at + REFRESH_WAIT => {
                CacheLookup::WaitUntil(started_at + REFRESH_WAIT)
            }
            Some(_) => CacheLookup::Use(cached.decision),
            None => {
                cached.refresh = Some(RefreshAttempt {
                    started_at: now,
                    failed: false,
                });
                CacheLookup::Refresh {
                    was_allowed: cached.decision.is_ok(),
                }
            }
        }
    }

    /// The answer, if the hub need not be asked again yet.
    pub fn fresh(&self, key: &ReviewKey, now: Instant) -> Option<Decision> {
        self.0
            .get(key)
            .filter(|cached| cached.is_fresh(now))
            .map(|cached| cached.decision)
    }

    pub fn refresh_failed(&mut self, key: &ReviewKey) {
        if let Some(attempt) = self
            .0
            .get_mut(key)
            .and_then(|cached| cached.refresh.as_mut())
        {
            attempt.failed = true;
        }
    }

    pub fn insert(
        &mut self,
        key: ReviewKey,
        decision: Decision,
        token_expiry: Option<Instant>,
        now: Instant,
    ) {
        self.0.remove(&key);
        // Invalid tokens are evicted first, then forbidden ones. An allowed token in use is never evicted.
        if self.is_full() {
            self.0.retain(|_, cached| {
                cached.is_usable(now) && cached.decision != Err(Refusal::Unauthenticated)
            });
        }
        if self.is_full() && decision != Err(Refusal::Unauthenticated) {
            self.0.retain(|_, cached| cached.decision.is_ok());
        }
        if !self.is_full() {
            // An invalid token stays invalid after its expiry.
            let token_expiry = token_expiry.filter(|_| decision != Err(Refusal::Unauthenticated));
            self.0.insert(
                key,
                CachedDecision {
                    decision,
                    answered_at: now,
                    used_at: now,
                    token_expiry,
                    refresh: None,
                },
            );
        }
    }

    fn is_full(&self) -> bool {
        self.0.len() >= CAPACITY
    }
}

#[cfg(test)]
mod tests;
