//! `--auth kubernetes`: decides from the cache where it can, and limits what is asked of the hub.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::anyhow;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, Semaphore},
    time::{Instant, timeout, timeout_at},
};

use super::{
    Decision, Refusal, Token,
    cache::{CacheLookup, DecisionCache},
    hub::Authorizer,
};
use crate::{clock, k8s::Session};

/// For each of the two semaphores. A flood of wrong tokens must not become a flood on the hub.
const MAX_IN_FLIGHT: usize = 8;
/// For getting a permit, and again for the hub's answer.
const REVIEW_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Reviewer<A = Session> {
    hub: A,
    cache: Mutex<DecisionCache>,
    /// Tokens that were allowed last time have permits of their own, so that other tokens cannot starve them.
    allowed_permits: Semaphore,
    other_permits: Semaphore,
    refresh_ended: Notify,
    hub_is_down: AtomicBool,
}

impl<A: Authorizer> Reviewer<A> {
    pub fn new(hub: A) -> Arc<Self> {
        Arc::new(Self {
            hub,
            cache: Mutex::default(),
            allowed_permits: Semaphore::new(MAX_IN_FLIGHT),
            other_permits: Semaphore::new(MAX_IN_FLIGHT),
            refresh_ended: Notify::new(),
            hub_is_down: AtomicBool::new(false),
        })
    }

    /// Whether the token's owner may get this non-resource URL.
    pub async fn decide(self: &Arc<Self>, token: &Token, url: &'static str) -> Decision {
        let key = (token.digest(), url);
        loop {
            let refresh_ended = self.refresh_ended.notified();
            let lookup = self.cache.lock().lookup(&key, Instant::now().into_std());
            match lookup {
                CacheLookup::Use(decision) => return decision,
                CacheLookup::Refresh { was_allowed } => {
                    tokio::spawn(self.clone().refresh(token.clone(), url, was_allowed));
                }
                CacheLookup::WaitUntil(deadline) => {
                    // Either way, the cache is asked again.
                    timeout_at(deadline.into(), refresh_ended).await.ok();
                }
                CacheLookup::Miss => {
                    return self
                        .review(token, url, &self.other_permits)
                        .await
                        .unwrap_or(Err(Refusal::HubUnavailable));
                }
            }
        }
    }

    async fn refresh(self: Arc<Self>, token: Token, url: &'static str, was_allowed: bool) {
        let permits = if was_allowed {
            &self.allowed_permits
        } else {
            &self.other_permits
        };
        if self.review(&token, url, permits).await.is_none() {
            self.cache.lock().refresh_failed(&(token.digest(), url));
        }
        self.refresh_ended.notify_waiters();
    }

    /// Asks the hub and caches its answer. `None` if there is no answer in time.
    async fn review(
        &self,
        token: &Token,
        url: &'static str,
        permits: &Semaphore,
    ) -> Option<Decision> {
        let key = (token.digest(), url);
        let _permit = timeout(REVIEW_TIMEOUT, permits.acquire()).await.ok()?;
        // Another request may have had the same token reviewed while this one waited.
        if let Some(decision) = self.cache.lock().fresh(&key, Instant::now().into_std()) {
            return Some(decision);
        }
        let answer = timeout(REVIEW_TIMEOUT, self.hub.authorize(token, url)).await;
        let answer = answer.unwrap_or_else(|_| Err(anyhow!("no answer within {REVIEW_TIMEOUT:?}")));
        self.log_outage(answer.as_ref().err(), token);

        let decision = answer.ok()?;
        let now = Instant::now().into_std();
        let token_expiry = token
            .expiry()
            .and_then(|expiry| now.checked_add(expiry.since(clock::now())));
        self.cache.lock().insert(key, decision, token_expiry, now);
        Some(decision)
    }

    /// Logs the start and the end of an outage, once each.
    fn log_outage(&self, error: Option<&anyhow::Error>, token: &Token) {
        match (
            self.hub_is_down.swap(error.is_some(), Ordering::Relaxed),
            error,
        ) {
            (false, Some(error)) => tracing::warn!(
                error = error.to_string().replace(token.expose(), "<token>"),
                "the hub cannot review tokens; tokens in recent use keep their last answer, and others are refused",
            ),
            (true, None) => tracing::info!("the hub reviews tokens again"),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests;
