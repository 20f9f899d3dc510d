//! Asks the hub whose token this is, and whether they may read.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout},
};

use super::{Refusal, Token};
use crate::{
    access::{self, Access},
    k8s::Session,
};

/// A token for this audience is of no use against the hub itself.
const AUDIENCE: &str = "fleetwatch";
const REMEMBER_YES: Duration = Duration::from_secs(60);
const REMEMBER_NO: Duration = Duration::from_secs(10);
const MAX_REMEMBERED: usize = 4096;
/// Strangers' requests must not become a flood on the hub.
const MAX_IN_FLIGHT: usize = 8;
const DEADLINE: Duration = Duration::from_secs(5);

type Decision = Result<(), Refusal>;
/// A token's digest, and the non-resource URL that it was checked for.
type ReviewKey = ([u8; 32], &'static str);

#[derive(Default)]
struct Decisions(HashMap<ReviewKey, (Decision, Instant)>);

impl Decisions {
    fn recall(&self, key: &ReviewKey, now: Instant) -> Option<Decision> {
        self.0.get(key).filter(|(_, expiry)| now < *expiry).map(|(decision, _)| *decision)
    }

    fn remember(&mut self, key: ReviewKey, decision: Decision, now: Instant) {
        if self.0.len() >= MAX_REMEMBERED {
            // Refusals go first, so that wrong tokens cannot push out right ones.
            self.0.retain(|_, (decision, expiry)| decision.is_ok() && now < *expiry);
        }
        if self.0.len() < MAX_REMEMBERED {
            let lifetime = if decision.is_ok() { REMEMBER_YES } else { REMEMBER_NO };
            self.0.insert(key, (decision, now + lifetime));
        }
    }
}

pub struct Reviewer {
    hub: Session,
    decisions: Mutex<Decisions>,
    turns: Semaphore,
    failing: AtomicBool,
}

impl Reviewer {
    pub fn new(hub: Session) -> Self {
        let turns = Semaphore::new(MAX_IN_FLIGHT);
        Self { hub, decisions: Mutex::default(), turns, failing: AtomicBool::new(false) }
    }

    /// Whether the token's owner may get this non-resource URL.
    pub async fn decide(&self, token: &Token, url: &'static str) -> Decision {
        let key = (token.digest(), url);
        let recall = || self.decisions.lock().recall(&key, Instant::now());
        if let Some(decision) = recall() {
            return decision;
        }
        let asking = async {
            let _turn = self.turns.acquire().await;
            // Whoever had the turn before may have asked the same.
            if let Some(decision) = recall() {
                return Ok(decision);
            }
            let decision = self.ask(token, url).await?;
            self.decisions.lock().remember(key, decision, Instant::now());
            Ok(decision)
        };
        let outcome: Result<Decision> =
            timeout(DEADLINE, asking).await.unwrap_or_else(|_| Err(anyhow!("the hub is too slow")));
        let was_failing = self.failing.swap(outcome.is_err(), Ordering::Relaxed);
        outcome.unwrap_or_else(|error| {
            if !was_failing {
                let error = error.to_string().replace(token.expose(), "<token>");
                tracing::warn!(error, "refusing tokens, since they cannot be reviewed");
            }
            Err(Refusal::Undecided)
        })
    }

    async fn ask(&self, token: &Token, url: &'static str) -> Result<Decision> {
        let Some(user) = self.identify(token).await? else {
            return Ok(Err(Refusal::Unknown));
        };
        let spec = json!({
            "user": user["username"], "uid": user["uid"], "groups": user["groups"], "extra": user["extra"],
            "nonResourceAttributes": {"verb": "get", "path": url},
        });
        let status = self.review(&access::SUBJECT_ACCESS_REVIEWS, spec).await?;
        Ok(if status["allowed"] == true { Ok(()) } else { Err(Refusal::Forbidden(url)) })
    }

    /// The owner of a token that is meant for the hub itself, or else for us.
    async fn identify(&self, token: &Token) -> Result<Option<Value>> {
        for audiences in [&[][..], &[AUDIENCE]] {
            let spec = json!({"token": token.expose(), "audiences": audiences});
            let mut status = self.review(&access::TOKEN_REVIEWS, spec).await?;
            let confirmed = status["audiences"].as_array().map_or(&[][..], Vec::as_slice);
            let is_for_us = audiences.iter().all(|ours| confirmed.iter().any(|one| one == ours));
            if status["authenticated"] == true && is_for_us {
                return Ok(Some(status["user"].take()));
            }
        }
        Ok(None)
    }

    async fn review(&self, kind: &'static Access, spec: Value) -> Result<Value> {
        let review = self.hub.create(kind, &json!({"spec": spec})).await?;
        review.get("status").cloned().context("the hub's answer has no status")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(number: usize) -> ReviewKey {
        (Token::new(number.to_string().as_bytes()).unwrap().digest(), "/metrics")
    }

    #[test]
    fn a_no_is_forgotten_sooner_than_a_yes() {
        let (mut decisions, start) = (Decisions::default(), Instant::now());
        decisions.remember(key(0), Ok(()), start);
        decisions.remember(key(1), Err(Refusal::Unknown), start);
        let recalled = |after| [0, 1].map(|n| decisions.recall(&key(n), start + after));
        assert_eq!(recalled(Duration::ZERO), [Some(Ok(())), Some(Err(Refusal::Unknown))]);
        assert_eq!(recalled(REMEMBER_NO), [Some(Ok(())), None]);
        assert_eq!(recalled(REMEMBER_YES), [None, None]);
    }

    #[test]
    fn many_wrong_tokens_neither_grow_the_memory_nor_push_out_a_right_one() {
        let (mut decisions, now) = (Decisions::default(), Instant::now());
        decisions.remember(key(0), Ok(()), now);
        for number in 1..2 * MAX_REMEMBERED {
            decisions.remember(key(number), Err(Refusal::Unknown), now);
        }
        assert!(decisions.0.len() <= MAX_REMEMBERED);
        assert_eq!(decisions.recall(&key(0), now), Some(Ok(())));
    }
}
